"""When a table says that its readings were taken."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from unsmear.formats.findings import Notes
from unsmear.formats.headings import heading
from unsmear.formats.tables.table import SKIP, InputTable
from unsmear.formats.tables.times import STATEMENT

# In 03/04/2026, the day and the month may stand either way round.
_DATE = re.compile(
    r"(?:(\d{4})[-/](\d\d?)[-/](\d\d?)|(\d\d?)\.(\d\d?)\.(\d{4}))(?:,? ?T?(\d\d?:.*))?"
)


def first_moment(table: InputTable, notes: Notes) -> datetime | None:
    """The earliest in a column or a line such as ``Date: 2026-03-04``."""
    for texts in _stated(table):
        moments = [_moment(text) for text in texts]
        if moments and None not in moments:
            first = min(filter(None, moments), key=lambda moment: moment.replace(tzinfo=None))
            notes.record(table.file, "measured_at", first.isoformat())
            return first
    return None


def _stated(table: InputTable) -> Iterator[set[str]]:
    for column in table.columns:
        if column.cells and column.given != SKIP and _is_date(column.text):
            yield {*column.cells} - {""}
    for line in table.title:
        if (match := STATEMENT.fullmatch(line)) and _is_date(match[1]):
            yield {match[2]}


def _is_date(text: str) -> bool:
    title = heading(text)
    return title.role == "clock" and not title.has("stop|end|uhrzeit|heure|hora")


def _moment(text: str) -> datetime | None:
    if match := _DATE.fullmatch(text):
        year, month, day = match.group(1, 2, 3) if match[1] else match.group(6, 5, 4)
        hour, colon, rest = (match[7] or "0").partition(":")
        with suppress(ValueError):
            return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{colon}{rest}")
    return None
