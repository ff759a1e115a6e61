"""Weighting curves from a table: a column of energies, and one of coefficients for each curve."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from unsmear.axes.units import IN_MEV
from unsmear.formats.dispatch import parse_form
from unsmear.formats.files import File, only, shown
from unsmear.formats.findings import Notes
from unsmear.formats.forms import CurveForm
from unsmear.formats.headings import AXIS_ROLES
from unsmear.formats.tables.loading import read_table
from unsmear.formats.tables.stated_axis import monotonic, pass_row_numbers
from unsmear.formats.tables.table import Column, InputTable
from unsmear.foundation import limits
from unsmear.foundation.errors import InputError
from unsmear.inputs.options import WeightingCurve

_UNIT = re.compile(r"(.*?)[ _]*[(\[]([^()\[\]]*[^\W\d][^()\[\]]*)[)\]]")
_DOSE_UNIT = re.compile(r"(?i)(.*?)[ _/]+([pnµμu]?(?:Sv|Gy|rem)[ _.·*]*cm\^?[2²])")
_AREA = re.compile(r"(?i)[ _.·*×]*cm\^?[2²]$")
_DOSE_UNITS = {unit.lower(): unit for unit in ("pSv", "nSv", "Sv", "pGy", "nGy", "Gy")}
_OFFER = ("energy (MeV)", "energy (keV)", "energy (eV)", "name (pSv cm2)")


def read_curves(files: Sequence[File], fields: Mapping[str, str]) -> dict[str, WeightingCurve]:
    """By name, as the option ``weighting_curves`` takes them."""
    form, notes = parse_form(CurveForm, fields), Notes()
    if not files:
        raise InputError("file", "send a table of energies and coefficients")
    table = read_table(only(files), form, notes)
    table.offer = _OFFER
    pass_row_numbers(table)
    axis = _energy_column(table)
    energies, energy_unit = monotonic(table, axis), _energy_unit(table, axis, form)
    table.leave_out(table.unread("error"), "as a curve has no errors", notes)
    columns = [column for column in table.unread() if not column.is_remarks]
    if not columns:
        raise table.ask("has no column of coefficients")
    if form.object is not None:
        names = [_name_and_unit(column.text)[0] for column in columns]
        columns = [columns[notes.choose(table.file, "object", form.object, names, "curve")]]
    table.file.check_size(len(columns), limits.MAX_CURVES, "curves")
    if len(columns) > 1 and (form.name or not all(column.text for column in columns)):
        raise table.ask("has several curves, so each needs a heading, or pick one with 'object'")
    curves = {}
    for column in columns:
        name, unit = _name_and_unit(column.text)
        name = form.name or name or table.file.stem
        if name in curves:
            raise table.file.error(f"has two curves named {shown(name)}")
        if unit and form.unit and unit != form.unit:
            raise InputError("unit", f"the file says {shown(unit)}; drop this field")
        # A curve may begin later or end sooner than the others.
        values = table.numbers(column, gaps=True)
        stated = values == values
        order = slice(None, None, -1 if energies[0] > energies[-1] else 1)
        points = {"energies": energies[stated][order], "values": values[stated][order]}
        try:
            units = {"unit": unit or form.unit, "energy_unit": energy_unit}
            curves[name] = WeightingCurve.parse(points | units)
        except InputError as error:
            raise table.file.error(str(error), shown(name)) from None
    return curves


def _energy_column(table: InputTable) -> Column:
    headed = table.unread(*AXIS_ROLES)
    if len(headed) > 1 or any(column.heading.role not in {"energy", "centre"} for column in headed):
        doubt = "a curve is interpolated between points, so it needs one column of energies"
        raise table.ask(doubt, headed[-1])
    first = (headed or table.numeric())[0]
    if first.text and not headed:
        raise table.ask("its heading is not understood", first, "energy (?)")
    return first.use("energy")


def _energy_unit(table: InputTable, column: Column, form: CurveForm) -> str | None:
    stated = column.heading.energy_unit
    if stated and form.energy_unit and stated != form.energy_unit:
        raise InputError("energy_unit", f"the file says '{stated}'; drop this field")
    if (unit := stated or form.energy_unit) is None:
        cause = "does not state the unit of its energies; give 'energy_unit'"
        raise table.file.ask(
            "energy_unit", cause, [*IN_MEV, "-"], [""] * len(IN_MEV) + ["the detector's"]
        )
    return None if unit == "-" else unit


def _name_and_unit(text: str) -> tuple[str, str | None]:
    """The unit is the integral's: a coefficient in pSv cm² times a fluence is in pSv."""
    plain = unicodedata.normalize("NFKC", text[:200])
    match = _UNIT.fullmatch(plain) or _DOSE_UNIT.fullmatch(plain)
    if match is None or not _AREA.search(match[2]):
        return text[: limits.MAX_NAME_LENGTH], None
    unit = _AREA.sub("", match[2])
    return match[1][: limits.MAX_NAME_LENGTH], _DOSE_UNITS.get(
        unit.lower().replace(" ", ""), unit
    ) or "1"
