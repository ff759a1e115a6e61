"""A response from a table: either way round, or with a row for each channel and energy."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unsmear.formats.files import File, shown
from unsmear.formats.findings import FoundDetector, Notes
from unsmear.formats.forms import DetectorForm
from unsmear.formats.headings import AXIS_ROLES, LABEL_ROLES, Heading, heading, split_channels
from unsmear.formats.tables.layout import CORNER
from unsmear.formats.tables.numerals import to_number
from unsmear.formats.tables.stated_axis import StatedAxis, monotonic, pass_row_numbers, take_axis
from unsmear.formats.tables.table import SKIP, Column, InputTable
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import listing

_MOST_SPHERES = 24  # More bare numbers than this are an axis, not diameters.
_NAME_ROLES = (None, "response", "events", "index", "position", "repeat", *LABEL_ROLES)
_CHANNEL_WORDS = "spheres?|diameter|channels?|ch|detectors?"
_ENERGY = re.compile(r"(?:E\s?=?\s?)?([-+\d.．,eE]*\d)\s?[(\[]?([kMGT]?e ?V(?:ee)?)?[)\]]?", re.I)
_OFFER = ("energy (MeV)", "low (MeV)", "high (MeV)", "measured energy (keV)", "name", "response")
_WAYS = ["channel_rows", "channel_columns"]


class _Margin(NamedTuple):
    """What a table says about its rows, or about its columns."""

    size: int
    names: list[str] | None = None
    axis: StatedAxis | None = None
    is_channels: bool = False  # whether a heading calls them that


def read(
    table: InputTable, given: StatedAxis | None, form: DetectorForm, notes: Notes
) -> FoundDetector:
    """The response in a table, whose true axis may be ``given`` apart from it."""
    if given is None and form.edges is not None:
        given = StatedAxis(form.edges, "edges")
    if given is None and form.energies is not None:
        given = StatedAxis(form.energies, "centres")
    file, table.offer = table.file, _OFFER
    first = table.unread()[0]
    if not (table.is_headed or given) and 2 * len({*(first.cells or first.values)}) <= len(table):
        table.settle(notes)  # A name that repeats means a row for each channel and energy.
    if not table.is_headed and first.cells:
        table = table.transposed(first, notes)
    table = _widened(table, notes)
    rows, across = _row_margin(table, given is not None)
    columns, matrix, unit = _column_margin(table, across, notes)
    # A table that was turned over has the file's columns as its rows.
    as_rows = (form.orientation == _WAYS[0]) != table.flipped
    as_rows = as_rows if form.orientation else _are_channels(file, rows, columns, given, form)
    notes.record(file, "orientation", _WAYS[as_rows == table.flipped])
    channels, bins, matrix = (rows, columns, matrix) if as_rows else (columns, rows, matrix.T)
    axis = _true_axis(file, bins, given, form)
    found = FoundDetector(name=file.base_name, response=matrix[:, axis.order], response_unit=unit)
    found.edges, found.energies = axis.resolved(file, bins.size, form.energies_are, notes)
    found.energy_unit = axis.unit
    measured = channels.axis
    if measured is None:
        return replace(found, channels=form.channels or channels.names or None)
    if not (measured.unit or measured.kind or measured.side) and channels.size <= _MOST_SPHERES:
        return replace(found, channels=form.channels or [f"{size:g}" for size in measured.points])
    found.response, found.channel_unit = found.response[measured.order], measured.unit
    return replace(found, channel_edges=measured.edges(file, channels.size, None, notes))


def _widened(table: InputTable, notes: Notes) -> InputTable:
    """A table with a row for each channel and energy, with a column for each channel instead."""
    axes, labels = table.unread(*AXIS_ROLES), table.unread(*LABEL_ROLES)
    values = table.unread("response", "values")
    if not (axes and labels and values):
        return table
    for column in (*axes, values[0], labels[0]):
        column.use()
    _leave_out_errors(table.unread("error"), notes)
    pass_row_numbers(table)
    table.settle(notes)
    names, responses = table.names(labels[0]), table.numbers(values[0], signed=False)
    _, firsts, bins = np.unique(table.numbers(axes[0]), return_index=True, return_inverse=True)
    channels = {name: index for index, name in enumerate(dict.fromkeys(names))}
    table.file.check_size(len(firsts) * len(channels), limits.MAX_RESPONSE_CELLS, "entries")
    matrix = np.full((len(firsts), len(channels)), np.nan)
    for row, (name, place) in enumerate(zip(names, bins, strict=True)):
        if not np.isnan(matrix[place, channels[name]]):
            raise table.error(f"{shown(name)} has this energy twice", row, axes[0])
        matrix[place, channels[name]] = responses[row]
    for place, channel in np.argwhere(np.isnan(matrix))[:1]:
        cause = f"{shown(list(channels)[channel])} has no row for this energy"
        raise table.error(cause, firsts[place], axes[0])
    unit = values[0].heading.unit("area") or ""
    columns = [Column(f"true {c.text}", table.numbers(c)[firsts], c.place) for c in axes]
    columns += [Column(name, matrix[:, i], given=name, unit=unit) for name, i in channels.items()]
    return replace(table, columns=columns, lines=table.lines[firsts], loaded=None)


def _leave_out_errors(errors: list[Column], notes: Notes) -> None:
    if names := listing(shown(column.use(SKIP).text) for column in errors):
        text = f"The errors of single entries ({names}) were not used; 'response_uncertainty'"
        notes.assume("response_errors_unused", f"{text} gives each channel's as a whole.")


def _row_margin(table: InputTable, has_energies: bool) -> tuple[_Margin, Heading]:
    """What a table says about its rows, and what its corner says about its columns."""
    pass_row_numbers(table)
    first, *others = table.unread()
    sides, across = [heading(part) for part in CORNER.split(first.text)], Heading()
    if len(sides) == 2 and all(side.role for side in sides):
        down, across = sides[::-1] if first.cells and sides[0].role in AXIS_ROLES else sides
        first.given = str(down)
    if first.heading.role in AXIS_ROLES and first.is_remarks:
        across, first.given = first.heading, "name"
    axis = take_axis(table)
    titled = [c for c in table.unread(*LABEL_ROLES) if c.cells or (c is first and others)]
    if axis and titled and (titled[0].cells or titled[0].counts_up):
        titled[0].use(SKIP)  # The axis tells the rows apart.
    if label := None if axis else next(iter(titled), first if first.is_remarks else None):
        title = label.heading
        if title.likely in AXIS_ROLES:
            raise table.ask("its heading is not understood", label, str(title))
        names = None if title.role == "channel" and label.counts_up else table.names(label)
        label.use("name")
        return _Margin(len(table), names, None, title.has(_CHANNEL_WORDS)), across
    is_grid = not has_energies and StatedAxis(first.values).is_neutron_grid
    is_corner = table.is_headed and len(others) > 1
    if axis is None and others and not (first.text or first.reading) and (is_grid or is_corner):
        axis = take_axis(table, [first])
    elif axis is None and is_grid and first.text[:1].isalpha() and not first.heading.role:
        raise table.ask("its heading is not understood", first, "energy (?)")
    return _Margin(len(table), None, axis), across


def _column_margin(
    table: InputTable, across: Heading, notes: Notes
) -> tuple[_Margin, Floats, str | None]:
    """What the headings say about the columns, the matrix below them, and its unit."""
    columns = [column for column in table.unread() if not column.is_remarks]
    matches = {column: _ENERGY.fullmatch(column.text[:64]) for column in columns}
    numbers = {c: m for c, m in matches.items() if m and to_number(m[1], table.mark) is not None}
    axis, names, unit = None, [], across.unit("area")
    if [column.text for column in columns] == [str(number) for number in range(len(columns))]:
        columns = [column.use("response") for column in columns]  # as pandas numbers them
    elif 2 * len(numbers) > len(columns) and across.role not in LABEL_ROLES:
        columns = [column.use("response") for column in numbers]
        readings = table.unread("counts", "net_counts", "rates", "values", "error")
        table.leave_out(readings, "as they are no responses", notes)
        points = np.array([to_number(match[1], table.mark) for match in numbers.values()])
        units = {heading(match[2] or "").energy_unit for match in numbers.values()}
        if len(units) > 1:
            raise table.file.error("the energies in its header have different units")
        header = replace(table, lines=np.zeros(len(points), int))
        axis = StatedAxis.under(across, monotonic(header, Column("its header", points)))
        axis = axis._replace(unit=units.pop() or axis.unit)
    else:
        # Any heading may name a channel, unless it says that its column holds something else.
        parts = dict(zip(columns, split_channels([c.text for c in columns]), strict=True))
        # A lone letter is a name, such as U for a uranium foil.
        titles = {c: heading(rest or name * (len(name) > 1)) for c, (name, rest) in parts.items()}
        _leave_out_errors([column for column in columns if titles[column].role == "error"], notes)
        for column in (column for column in columns if not column.reading):
            title, rest = titles[column], parts[column][1]
            if rest and title.role != "response" and title.words != ("cm2",):
                column.question(f"{shown(rest)} in its heading is not understood")
            elif column.given or (title.likely in _NAME_ROLES and title.role != "index"):
                unit = unit or title.unit("area")
                column.use("response")
        columns = [column for column in columns if column.reading == "response"]
        names = [parts[column][0] + (across.unit("length") or "") for column in columns]
    table.settle(notes)
    if not columns:
        raise table.file.error("has no responses beside its energies and names")
    matrix = table.matrix(columns)
    return _Margin(len(columns), names * all(names), axis, across.role in LABEL_ROLES), matrix, unit


def _are_channels(
    file: File, rows: _Margin, columns: _Margin, given: StatedAxis | None, form: DetectorForm
) -> bool:
    """Whether the rows are the channels."""

    def evidence(channels: _Margin, bins: _Margin) -> tuple[bool, ...]:
        axis = given or bins.axis
        sides = [margin.axis and margin.axis.side for margin in (channels, bins)]
        edges = () if form.channel_edges is None else form.channel_edges
        return (
            axis is not None and (axis.fits(bins.size) or axis is bins.axis),
            sides[0] == "measured" or sides[1] == "true" or channels.is_channels,
            bool(channels.names),
            bins.axis is not None and bins.axis.is_neutron_grid,
            channels.size in (len(form.channels or ()), len(edges) - 1),
        )

    as_rows, as_columns = evidence(rows, columns), evidence(columns, rows)
    cause = f"has {rows.size} rows and {columns.size} columns"
    if as_rows == as_columns and as_rows[0]:
        cause += f", and either could be the channels; give 'orientation': {' or '.join(_WAYS)}"
        raise file.ask("orientation", cause, _WAYS)
    if given and not (as_rows[0] or as_columns[0]):
        raise file.error(f"{cause}, but there are {len(given.points)} energies")
    return as_rows > as_columns


def _true_axis(
    file: File, bins: _Margin, given: StatedAxis | None, form: DetectorForm
) -> StatedAxis:
    axis = given or bins.axis
    if axis is None or (axis.side == "measured" and not (given or form.orientation)):
        cause = "has no true energies; send them as a second file or as 'energies' or 'edges', or"
        raise file.error(f"{cause} name their column in 'columns'", field="energies")
    if given and not given.fits(bins.size):
        raise file.error(f"has {bins.size} bins, but there are {len(given.points)} energies")
    if given and bins.axis and (bins.axis.unit or bins.axis.is_neutron_grid):
        raise file.error("has energies of its own, so it takes no others")
    if form.particle and not (axis.unit or form.energy_unit):
        cause = "does not state its energy unit; give 'energy_unit': eV, keV or MeV"
        raise file.ask("energy_unit", cause, ["eV", "keV", "MeV", "GeV", "TeV"])
    if axis.unit == "GeV" and form.energy_unit != "GeV":
        return axis._replace(points=axis.points * 1e3, unit="MeV")
    return axis._replace(unit=axis.unit and axis.unit.removesuffix("ee"))
