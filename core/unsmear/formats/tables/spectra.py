"""A start spectrum from a table."""

import re

import numpy as np

from unsmear.axes.units import axis_factor
from unsmear.formats.files import shown
from unsmear.formats.findings import FoundSpectrum, Notes
from unsmear.formats.forms import SpectrumForm
from unsmear.formats.headings import Heading, heading
from unsmear.formats.tables.corrections import relative_errors
from unsmear.formats.tables.covariances import StatedMatrix
from unsmear.formats.tables.stated_axis import StatedAxis, pass_row_numbers, take_axis
from unsmear.formats.tables.table import SKIP, Column, InputTable

_VALUES = ("spectrum", "values", "counts")
_OFFER: tuple[str, ...] = (
    "energy (MeV)",
    "low (MeV)",
    "high (MeV)",
    "fluence per bin",
    "fluence per lethargy",
)
_OFFER += ("relative uncertainty", "percent uncertainty", "absolute uncertainty")
_UNCERTAINTY = r"unc|uncert.*|unsicher.*|incert.*"
_STATISTICAL = r"stat|statist.*|estad.*|poisson"


def read(
    table: InputTable,
    axis: StatedAxis | None,
    form: SpectrumForm,
    notes: Notes,
    matrix: StatedMatrix | None = None,
) -> FoundSpectrum:
    file, table.offer = table.file, _OFFER
    if len(table) == 1 and not table.is_headed:
        table = table.transposed(None, notes)
    if table.unread("sphere"):
        raise file.error("has a row for each sphere, but a start spectrum has one for each bin")
    pass_row_numbers(table)
    columns = table.numeric()
    if axis is None and len(columns) == 2 and not table.is_headed:
        is_axis = (np.diff(columns[0].values) > 0).all() and not columns[0].counts_up
        axis = take_axis(table, columns[:1] * bool(is_axis))
    axis = axis or take_axis(table)
    errors = _uncertainty_column(table, form, notes, has_matrix=matrix is not None)
    column = _value_column(table, form, notes)
    shares = None if errors is None else relative_errors(table, errors, column)
    table.settle(notes)
    title = column.heading if column.heading.role else Heading()
    if not (title.per or form.per):
        text = f"The values in {file.base_name} were read as bin contents; give 'per' if they are"
        notes.assume("values_per_bin", f"{text} densities.")
    per, values = title.per or form.per or "bin", table.numbers(column, signed=False)
    notes.record(file, "per", per)
    unit = (axis and axis.unit) or form.energy_unit or title.energy_unit or _exported_unit(table)
    factor = axis_factor("file", unit, title.energy_unit)
    order = axis.order if axis else slice(None)
    found = FoundSpectrum(
        name=file.base_name, values=values[order] * factor, per=per, energy_unit=unit
    )
    if matrix:
        stated = matrix.covariance(None, len(values), None if shares is None else shares * values)
        # The file's is absolute, and a spectrum's is relative.
        scales = np.where(values > 0, values, np.inf)
        found.covariance = (stated / scales / scales[:, None])[order, order]
    elif shares is not None:
        found.uncertainty = shares[order]
    if axis is None:
        return found
    if not axis.fits(len(values)) and len(axis.points) != len(values):
        raise file.error(f"has {len(values)} values, but there are {len(axis.points)} energies")
    if axis.side == "measured":
        raise file.error("has a measured axis, but a start spectrum needs true energies")
    found.edges = axis.edges(file, len(values), form.energies_are, notes)
    return found


def _uncertainty_column(
    table: InputTable, form: SpectrumForm, notes: Notes, has_matrix: bool
) -> Column | None:
    """How far the real field may differ. A transport code's `error` is far smaller than that."""
    errors = table.unread("error")
    meant = [c for c in errors if c.heading.has(_UNCERTAINTY) and not c.heading.has(_STATISTICAL)]
    meant = errors if has_matrix else meant * (form.uncertainty is None)
    if len(meant) > 1:
        raise table.ask(f"is a second uncertainty beside {shown(meant[0].text)}", meant[1], SKIP)
    others = [column for column in table.unread("error", "statistic") if column not in meant]
    why = "as only a column headed 'uncertainty' says how far the real field may differ"
    table.leave_out(others, why, notes)
    return meant[0].use() if meant else None


def _exported_unit(table: InputTable) -> str | None:
    stated = re.search(r"^# energy_unit\W(\w+)", "\n".join(table.title), re.MULTILINE)
    return heading(f"energy ({stated[1]})").energy_unit if stated and table.is_export else None


def _value_column(table: InputTable, form: SpectrumForm, notes: Notes) -> Column:
    columns = [c for c in table.numeric() if c.heading.likely in (None, *_VALUES)]
    known = table.unread(*_VALUES) or [column for column in columns if not column.text]
    if len(known) == 1 and form.object is None:
        return known[0].use("spectrum")
    # Headings that are not understood may name the spectra of a collection.
    if not table.is_headed or not (form.object or form.per or len(columns) > 1):
        table.settle(notes)
        raise table.ask("has no column of values")
    names = [column.use(SKIP).text for column in columns]
    chosen = notes.choose(table.file, "object", form.object, names, "column of values")
    return columns[chosen].use("spectrum")
