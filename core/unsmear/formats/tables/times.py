"""How long an exposure lasted, from columns and from lines such as ``Live time: 10 min``."""

import re
from collections.abc import Mapping

import numpy as np

from unsmear.formats.files import shown
from unsmear.formats.findings import FoundReading, Notes
from unsmear.formats.forms import MeasurementForm
from unsmear.formats.headings import READINGS, TIMES, heading
from unsmear.formats.tables.corrections import CORRECTION_ROLES, add_corrections, is_per_count
from unsmear.formats.tables.numerals import is_ambiguous
from unsmear.formats.tables.table import SKIP, Column, InputTable
from unsmear.foundation.arrays import Floats

EXPOSURE_ROLES = (*TIMES, "dead_time", "monitor", *CORRECTION_ROLES)
_CLOCK = re.compile(r"(\d{1,5}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
STATEMENT = re.compile(r"\W*(\D+?)[\s:=,;|]+(\d.*?)[\s,;|]*")
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)*)[\s,;]*(\D*)")


def add_stated_columns(table: InputTable, form: MeasurementForm, notes: Notes) -> None:
    """Add a column for each line around the table that states a time or a monitor's reading."""
    headed = [column.heading for column in table.unread(*EXPOSURE_ROLES)]
    has_time = any(title.role in TIMES and not title.is_background for title in headed)
    for line in dict.fromkeys(table.title):
        key, value = match.groups() if (match := STATEMENT.fullmatch(line)) else (line, "")
        clock, amount, whole = _CLOCK.fullmatch(value), _AMOUNT.fullmatch(value), heading(line)
        column = Column(key, np.full(len(table), np.nan), key=key)
        column.unit = amount[2] if amount else ""
        title = column.heading
        notes.answered.add(key)
        is_plain = title.senses == {"time"}  # Without more to it, "Time" may be the time of day.
        if table.answers.get(key) == SKIP or (is_plain and not value.isdigit()):
            continue
        is_second = has_time and title.likely in TIMES and not title.is_background
        number = None
        is_told = form.live_time is not None and title.role in TIMES and not title.is_background
        if amount and is_told and is_ambiguous(amount[1]):
            amount = None
        if title.role in EXPOSURE_ROLES and not (is_second or is_plain) and (clock or amount):
            place = f"in {shown(line)}"
            number = table.number_in(amount[1], place) if amount else _duration(table, value, place)
        if number:
            column.values[:] = number
            table.columns.append(column)
            notes.assume("time_in_title", f"The line {shown(line)} was read as the {title}.")
        elif value and title.likely == "live_time" and not has_time and form.live_time is None:
            cause = f"the time in the line {shown(line)} is not understood; give 'live_time'"
            raise table.file.error(cause, field="live_time")
        elif whole.span or (value and title.likely in (*EXPOSURE_ROLES, *READINGS)):
            notes.assume("title_not_read", f"The line {shown(line)} was not read.")


def time_events(
    found: FoundReading, table: InputTable, form: MeasurementForm, notes: Notes
) -> None:
    """Give lists of events the times and monitor readings in a ``table`` of one row."""
    add_stated_columns(table, form, notes)
    for run in filter(None, (found, found.background)):
        stated = table.unread(*EXPOSURE_ROLES)
        mine = [c.use() for c in stated if c.heading.is_background == (run is not found)]
        by_role = {str(column.heading.role): column for column in mine}
        run.live_time, run.real_time, run.monitor = exposure_of(table, by_role, notes)
        add_corrections(table, by_role, run, notes)
    table.settle(notes)


def exposure_of(
    table: InputTable, run: Mapping[str, Column], notes: Notes
) -> list[Floats | float | None]:
    """The live time, real time and monitor reading: one number each, unless a column has it."""
    live, real, plain = (_seconds(table, run[role]) if role in run else None for role in TIMES)
    for column in (column for column in run.values() if column.heading.span):
        stated = next((time for time in (live, plain, real) if time is not None), None)
        plain = np.full(len(table), column.heading.span)
        if stated is not None and not np.allclose(stated, plain):
            raise table.ask("states another time than the column of times", column)
    dead = None if is_per_count(run.get("dead_time")) else run.get("dead_time")
    unused: list[Column] = []
    if live is not None:
        unused = [column for column in (run.get("time"), dead) if column]
        table.leave_out(unused, "beside the live time", notes)
    elif dead:
        if (real := plain if real is None else real) is None:
            raise table.ask("needs the real time beside it", dead)
        live = real * (1 - table.numbers(dead, signed=False) / 100)
    elif (live := real if plain is None else plain) is not None:
        name = table.file.base_name
        notes.assume("time_is_live", f"The times in {name} were read as live times.")
    for column in (run[role] for role in TIMES if role in run and run[role] not in unused):
        _note_seconds(table, column, notes)
    monitor = table.numbers(run["monitor"], signed=False) if "monitor" in run else None
    are_times_single = not any(c.place for role, c in run.items() if role in TIMES or c is dead)
    times = [float(x[0]) if are_times_single and x is not None else x for x in (live, real)]
    is_single = monitor is not None and not run["monitor"].place
    return [*times, float(run["monitor"].values[0]) if is_single else monitor]


def _note_seconds(table: InputTable, column: Column, notes: Notes) -> None:
    """Times in minutes would make every rate sixty times too high. A heading that is the name of
    a field has that field's unit, and a line around the table has a note of its own."""
    title = column.heading
    has_unit = title.seconds or column.cells or title.has("hms")
    if column.place and not has_unit and not column.text.endswith(("live_time", "real_time")):
        where = f"{shown(column.text)} in {table.file.base_name}"
        notes.assume("time_in_seconds", f"The column {where} has no unit, and was read as seconds.")


def _seconds(table: InputTable, column: Column) -> Floats:
    if not (column.cells or column.heading.has("hms")):
        return table.numbers(column, signed=False) * (column.heading.seconds or 1)
    if not column.cells or (column.heading.senses == {"time"} and ":" in column.cells[0]):
        raise table.ask("may be a duration or the time of day", column, "live time")
    seconds = [_duration(table, cell, f"under {shown(column.text)}") for cell in column.cells]
    for row in (row for row, each in enumerate(seconds) if each is None):
        raise table.error(f"{shown(column.cells[row])} is not a length of time", row, column)
    durations = np.array(seconds, dtype=np.float64)
    # Excel takes 10:00, typed for ten minutes, as ten hours.
    if column.heading.seconds == 60 and ":" in column.cells[0] and durations.min() >= 3600:
        raise table.ask("is headed as minutes, but its cells hold hours", column)
    return durations


def _duration(table: InputTable, text: str, place: str) -> float | None:
    """The seconds in a text such as ``5 min`` or ``0:05:00``."""
    if clock := _CLOCK.fullmatch(text):
        return 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3].replace(",", "."))
    unit = heading(amount[2]) if (amount := _AMOUNT.fullmatch(text)) else heading("")
    seconds = unit.seconds if len(unit.words) == 1 and unit.likely != "rates" else None
    number = table.number_in(amount[1], place) if amount and seconds else None
    return None if number is None or seconds is None else number * seconds
