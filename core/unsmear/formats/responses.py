"""A response from a table: either way round, or with a row for each channel and energy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unsmear import limits
from unsmear.arrays import Floats
from unsmear.errors import listing
from unsmear.formats.axes import Axis, table_and_axis, take_axis
from unsmear.formats.files import File, Found, Notes, shown
from unsmear.formats.forms import DetectorForm
from unsmear.formats.headings import AXIS_ROLES, heading, is_sphere
from unsmear.formats.table import Table
from unsmear.formats.tables import ask_for_columns

_LABELS = ("sphere", "name", "channel")
_LONG_EXAMPLE = "sphere_inch, upper_energy_mev, response_cm2, -"


class _Margin(NamedTuple):
    """What a table says about its rows, or about its columns."""

    size: int
    names: list[str] | None
    axis: Axis | None
    is_channels: bool = False
    """Whether a heading calls them channels."""


def read(files: Sequence[File], form: DetectorForm, notes: Notes) -> Found:
    table, given = table_and_axis(files, form, notes)
    if given is None and form.edges is not None:
        given = Axis(form.edges, "edges")
    if given is None and form.energies is not None:
        given = Axis(form.energies, "centres")
    file = table.file
    file.check_size(len(table) * table.values.shape[1], limits.MAX_RESPONSE_CELLS, "cells")
    area = any(_is_area(text) for text in table.headings[:16])
    if given is None and _is_long(table):
        table = _widened(table, notes)
    rows, columns, matrix = _margins(_without_extras(table, notes), given is not None)
    if not _channels_are_rows(file, rows, columns, given, form):
        rows, columns, matrix = columns, rows, matrix.T
    axis = _true_axis(file, columns, given)
    if form.particle and not (axis.unit or form.energy_unit):
        cause = "does not state its energy unit; give 'energy_unit': eV, keV or MeV"
        raise file.error(cause, field="energy_unit")
    found = axis.resolved(columns.size, form, notes) | {
        "name": file.base_name,
        "response": matrix[:, axis.order],
        "energy_unit": axis.unit,
        "response_unit": "cm2" if area else None,
    }
    if rows.axis is not None and (rows.axis.unit or rows.axis.kind or rows.axis.side):
        edges = rows.axis.edges(rows.size, form.replace(energies_are=None), notes)
        found["response"] = found["response"][rows.axis.order]
        return found | {"channel_edges": edges, "channel_unit": rows.axis.unit}
    numbers = rows.axis and [f"{point:g}" for point in rows.axis.points]
    return found | {"channels": form.channels or rows.names or numbers}


def _is_area(text: str) -> bool:
    words = heading(text).words
    return words[-2:] == ("cm", "2") and "/" not in words and "-2" not in text


def _is_long(table: Table) -> bool:
    """Whether the same energies come again for each channel."""
    if len(table.headings) > 8 or len(table) < 4:
        return False
    if any(table.headings):
        repeats = [len(set(table.values[:, i])) < len(table) for i in table.find(*AXIS_ROLES)]
        return bool(table.find("response", "values") and table.find(*_LABELS)) and any(repeats)
    keys = [table.texts.get(i) or table.values[:, i].tolist() for i in range(len(table.headings))]
    sizes = [len(set(column)) for column in keys[:2]]
    if len(keys) > 2 and min(sizes) > 1 and sizes[0] * sizes[1] == len(table):
        cause = "seems to have a row for each channel and energy, but has no header"
        raise ask_for_columns(table, cause, _LONG_EXAMPLE)
    return False


def _widened(table: Table, notes: Notes) -> Table:
    """A long table with a column for each channel."""
    axes, values = table.find(*AXIS_ROLES), table.find("response", "values")
    if len(values) > 1:
        raise ask_for_columns(table, "has more than one column of responses", _LONG_EXAMPLE)
    if table.find("error"):
        _note_errors(table, notes)
    names = table.names(table.find(*_LABELS)[0])
    responses = table.column(values[0], signed=False)
    _, firsts, bins = np.unique(table.column(axes[0]), return_index=True, return_inverse=True)
    channels = {name: index for index, name in enumerate(dict.fromkeys(names))}
    table.file.check_size(len(firsts) * len(channels), limits.MAX_RESPONSE_CELLS, "entries")
    matrix = np.full((len(firsts), len(channels)), np.nan)
    for row, (name, place) in enumerate(zip(names, bins, strict=True)):
        if not np.isnan(matrix[place, channels[name]]):
            raise table.error(f"{shown(name)} has this energy twice", row, axes[0])
        matrix[place, channels[name]] = responses[row]
    for place, channel in np.argwhere(np.isnan(matrix))[:1]:
        cause = (
            f"{shown(list(channels)[channel])} has no row for this energy; is the file cut short?"
        )
        raise table.error(cause, firsts[place], axes[0])
    wide = Table.of(table.file, np.column_stack([table.numbers(axes)[firsts], matrix]))
    headings = [*(f"true {table.headings[index]}" for index in axes), *channels]
    return replace(wide, headings=headings, rows=table.rows[firsts])


def _note_errors(table: Table, notes: Notes) -> None:
    columns = listing(shown(table.headings[index]) for index in table.find("error"))
    notes["response_errors_unused"] = (
        f"The errors of single entries ({columns}) were not used; 'response_uncertainty' gives "
        "each channel's as a whole."
    )


def _without_extras(table: Table, notes: Notes) -> Table:
    if table.find("error"):
        _note_errors(table, notes)
    numbering = [index for index in table.find("index") if table.counts_up(index)]
    if table.find(*AXIS_ROLES) and not table.headings[0] and table.counts_up(0):
        numbering.append(0)
    return table.without([*table.find("error", "total"), *numbering])


def _margins(table: Table, has_energies: bool) -> tuple[_Margin, _Margin, Floats]:
    """Take the labels and axes off both sides of the matrix."""
    rows, table = _margin(table, has_energies)
    labels = rows.names
    if labels and heading(labels[0]).role in (*_LABELS, None) and _is_corner(labels[0], labels[1:]):
        labels = [f"energy {heading(labels[0]).energy_unit or ''}", *labels[1:]]
    turned = _without_extras(table.transposed(labels), {})
    axes = turned.find(*AXIS_ROLES)
    columns, turned = _margin(turned, has_energies or rows.axis is not None, axes)
    matrix = turned.numbers(turned.numeric, signed=False).T
    names = [_channel_name(turned.headings[index]) for index in turned.numeric] if labels else None
    return rows._replace(size=len(matrix), names=names), columns, matrix


def _is_corner(first: str, others: list[str]) -> bool:
    """Whether the first row's label heads the labels below it, so that the row holds energies."""
    title = heading(first)
    if title.role in _LABELS:
        return not title.has(r"\d+") and not any(
            heading(o).role == title.role == "name" for o in others[:1]
        )
    return first == ""


def _margin(
    table: Table, has_energies: bool, axes: list[int] | None = None
) -> tuple[_Margin, Table]:
    axes = table.find(*AXIS_ROLES) if axes is None else axes
    labels = [i for i in table.find(*_LABELS) if not heading(table.headings[i]).has(r"\d+")]
    is_channels = bool(labels) and table.headings[labels[0]] != "name"
    labels = labels[:1] or sorted(
        (index for index in table.texts if index not in axes),
        key=lambda index: -len(set(table.texts[index])),
    )
    names = None
    if labels and labels[0] in table.texts:
        texts = table.texts[labels[0]]
        if len(set(texts)) > len(texts) / 2 and not (
            axes and table.headings[labels[0]] != "name" and not is_channels
        ):
            names = texts if "" in texts[:1] else table.names(labels[0])
    elif labels and not (
        heading(table.headings[labels[0]]).role == "channel" and table.counts_up(labels[0])
    ):
        names = table.names(labels[0])
    # A column of numbers with more mistakes than numbers is still not a column of remarks.
    table.numbers([i for i in table.texts if is_sphere(table.headings[i])])
    dropped = {*labels[:1], *table.texts} - set(axes)
    if not axes and not labels and _first_is_axis(table, has_energies):
        axes = [0]
    axis, rest = take_axis(table.without(dropped), [i - sum(d < i for d in dropped) for i in axes])
    if not rest.numeric:
        raise table.file.error("has energies, but no responses beside them")
    return _Margin(len(rest), names, axis, is_channels), rest


def _first_is_axis(table: Table, has_energies: bool) -> bool:
    """Whether the first column, under no known heading, is an axis all the same."""
    if len(table.headings) > 2 and all(table.headings[1:]):
        first, *others = table.headings
        if not first or ({"/", "\\"} & set(first)):
            return True
        if all(map(is_sphere, others[:2])) and not is_sphere(first) and not has_energies:
            return True
    return not has_energies and Axis(table.values[:, 0]).is_neutron_grid


def _channel_name(text: str) -> str:
    """A heading less the response's unit."""
    return text.rpartition("(")[0].strip() or text if _is_area(text) else text


def _channels_are_rows(
    file: File, rows: _Margin, columns: _Margin, given: Axis | None, form: DetectorForm
) -> bool:
    if form.orientation is not None:
        return form.orientation == "channel_rows"
    if not (given or rows.axis or columns.axis):
        return True  # Refused either way round, for want of energies.

    def evidence(channels: _Margin, bins: _Margin) -> tuple[bool, ...]:
        axis = given or bins.axis
        sides = [margin.axis and margin.axis.side for margin in (channels, bins)]
        named = form.channels is not None and len(form.channels) == channels.size
        return (
            axis is not None and (axis.fits(bins.size) or axis is bins.axis),
            sides[0] == "measured" or sides[1] == "true" or channels.is_channels,
            bool(channels.names),
            bins.axis is not None and bins.axis.is_neutron_grid,
            named or np.size(form.channel_edges) == channels.size + 1,
        )

    as_rows, as_columns = evidence(rows, columns), evidence(columns, rows)
    if as_rows == as_columns and as_rows[0]:
        cause = (
            f"has {rows.size} rows and {columns.size} columns, and either could be the channels; "
            "give 'orientation': channel_rows or channel_columns"
        )
        raise file.error(cause, field="orientation")
    if given and not (as_rows[0] or as_columns[0]):
        cause = f"has {rows.size} rows and {columns.size} columns"
        raise file.error(f"{cause}, but there are {len(given.points)} energies")
    return as_rows > as_columns


def _true_axis(file: File, bins: _Margin, given: Axis | None) -> Axis:
    axis = given or bins.axis
    if axis is None:
        cause = (
            "has no energies; send them as a second file or as 'energies' or 'edges', or name "
            "their column with 'columns', such as energy_mev"
        )
        raise file.error(cause, field="energies")
    if given and not given.fits(bins.size):
        raise file.error(f"has {bins.size} bins, but there are {len(given.points)} energies")
    if given and bins.axis and bins.axis.unit:
        raise file.error("has energies of its own, so it takes no others")
    return axis.in_known_unit()
