"""Bringing a table of readings into one shape: a row for each channel, with units in headings."""

import numpy as np

from unsmear.formats.files import shown
from unsmear.formats.findings import Notes
from unsmear.formats.headings import READINGS, heading, is_sphere, split_channels
from unsmear.formats.tables.corrections import CORRECTION_ROLES
from unsmear.formats.tables.repeats import SURVEY
from unsmear.formats.tables.table import SKIP, Column, InputTable
from unsmear.foundation.errors import listing


def upright(table: InputTable, notes: Notes) -> InputTable:
    labels = next((column for column in table.unread() if column.cells), None)
    is_across = labels and len(table) <= 16 and not table.unread(*READINGS[:3])
    if labels and is_across and any(heading(cell).likely in READINGS for cell in labels.cells):
        return table.transposed(labels, notes)
    if len(table) == 1 and not labels and not table.is_headed:
        return table.transposed(None, notes)
    columns = [column for column in table.unread() if not column.is_remarks]
    parts = dict(zip(columns, split_channels([column.text for column in columns]), strict=True))
    channels = [column for column in columns if is_sphere(parts[column][0])]
    if len(channels) > 1 and len(table) > 1 and not table.unread("repeat"):
        cause = f"{SURVEY}: it has a column for each sphere and {len(table)} rows. Send it as a"
        rest = "survey, or label the rows, such as counts and live_time, or number them as 'repeat'"
        raise table.file.error(f"{cause} {rest}")
    if len(channels) < 2:
        unknown = [column for column in columns if column.heading.likely in {None, "name"}]
        is_row = len(table) == 1 and not labels and not table.unread(*READINGS)
        channels = unknown if is_row and len(unknown) > 2 else []
    return from_rows(table, {c: parts[c] for c in channels}, notes) if channels else table


def from_rows(table: InputTable, parts: dict[Column, tuple[str, str]], notes: Notes) -> InputTable:
    """Rows such as ``run, counts_3in, counts_5in, live_time`` with a row for each reading."""
    groups: dict[str, dict[str, Column]] = {}
    for column, (name, rest) in parts.items():
        if groups.setdefault(rest or "reading", {}).setdefault(name, column) is not column:
            raise table.file.error(f"the channel {shown(name)} is there twice")
    names = list(dict.fromkeys(name for name, _ in parts.values()))
    for rest, group in groups.items():
        if absent := [shown(name) for name in names if name not in group]:
            raise table.file.error(f"has no column {shown(rest)} for {listing(absent)}")
    rests = sorted(
        groups, key=lambda x: heading(x).likely not in READINGS or heading(x).is_background
    )
    readings = [groups[rests[0]][name] for name in names]
    # A channel whose reading is empty was not measured that time.
    rows, at = np.nonzero(~np.isnan([table.numbers(c, gaps=True) for c in readings]).T)
    if not len(rows):
        raise table.file.error("has no readings", int(table.lines[0]))
    measured = {*at.tolist()}
    if unmeasured := [shown(name) for index, name in enumerate(names) if index not in measured]:
        where = table.file.base_name
        notes.assume("columns_not_read", f"Empty in {where}, and left out: {listing(unmeasured)}.")
    line, columns = int(table.lines[0]), [Column.of_names([names[index] for index in at])]
    for rest, group in groups.items():
        values = np.array([table.numbers(group[name], gaps=True) for name in names])[at, rows]
        for gap in np.flatnonzero(np.isnan(values))[:1]:
            raise table.error("has no value", rows[gap], group[names[at[gap]]])
        columns.append(Column(rest, values, line))
    for column in table.columns:
        is_date = column.heading.role == "clock" and column.reading != SKIP
        if column not in parts and (column.reading is None or is_date):  # It holds for them all.
            cells = [column.cells[row] for row in rows] if column.cells else []
            shared = Column(column.text, column.values[rows], line, cells, column.fault, column.key)
            if len(table) == 1 and column.heading.role in {"monitor", *CORRECTION_ROLES}:
                shared.place = 0  # It is one number, whose error is common to the channels.
                table.numbers(column)
            if column.fault and not cells:
                table.numbers(column)  # which says what is wrong, and where
            columns.append(shared)
    return table.turned(columns, [readings[index] for index in at], notes)


def apply_unit_columns(table: InputTable) -> None:
    """Give the unit that a column repeats to the numbers on its left."""
    for units in table.unread("unit"):
        numeric = table.numeric()
        if not (units.cells and numeric):
            continue
        unit = units.use().cells[0]
        for row, other in enumerate(units.cells):
            if other != unit:
                cause = f"{shown(other)} differs from {shown(unit)}; use one unit in a column"
                raise table.error(cause, row, units)
        left = [column for column in numeric if column.place < units.place] or numeric[:1]
        is_shared = left[-1].heading.role == "error" and "%" not in unit
        for column in left[-1 - is_shared :]:
            column.unit = unit if column.given is None else ""
