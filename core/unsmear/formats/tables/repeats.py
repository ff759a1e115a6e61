"""A channel with several rows was measured several times."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unsmear.axes.channels import channel_key
from unsmear.formats.files import shown
from unsmear.formats.findings import PER_CHANNEL, FoundReading, Notes
from unsmear.formats.headings import names_background
from unsmear.formats.tables.table import Column, InputTable
from unsmear.foundation.errors import listing

SURVEY = "this looks like a survey, not one measurement"
_NOT_OF_A_REPEAT: dict[str, Any] = {"correction_uncertainty": None, "measured_at": None}


def first_rows(names: Sequence[str]) -> list[int]:
    """For each row, the first one of its channel."""
    firsts: dict[str, int] = {}
    return [firsts.setdefault(channel_key(name), row) for row, name in enumerate(names)]


def question_other_fields(table: InputTable, names: Sequence[str]) -> None:
    """Rows that some column tells apart may be of different places, or of the background."""
    firsts = first_rows(names)
    for column in table.unread():
        role, texts = column.heading.role, column.cells or column.values.tolist()
        if role == "repeat" or (role == "position" and len({*texts} - {""}) == 1):
            column.use()
        elif all(texts[row] == texts[first] or row == first for row, first in enumerate(firsts)):
            continue
        elif role == "position":
            cause = f"{SURVEY}: {shown(column.text)} names several positions. Send it as a survey"
            raise table.file.error(cause)
        elif marked := [text for text in column.cells if names_background(text)]:
            cause = f"{shown(marked[0])} marks a row as a background, which is no repeated reading"
            raise table.file.error(f"{cause}. Give the background a column or a file of its own")
        elif column.is_remarks and role not in {"remark", "clock", "time"}:
            doubt = "tells apart the rows of one channel: head it 'repeat', or 'position'"
            column.question(f"{doubt} in a survey")


def fill_backgrounds(names: Sequence[str], columns: Sequence[Column]) -> None:
    """A further row of a channel that leaves the background empty has that of the first."""
    numeric = [column for column in columns if column.place and not column.fault]
    firsts = np.array(first_rows(names))
    is_empty = np.all([np.isnan(column.values) for column in numeric], axis=0)
    for column in numeric:
        column.values = np.where(is_empty, column.values[firsts], column.values)


def with_repeats(table: InputTable, found: FoundReading, notes: Notes) -> FoundReading:
    """Each channel's first row is the reading, and its further rows are the repeats."""
    names = found.channels or []
    repeated = [names[row] for row, rows in Counter(first_rows(names)).items() if rows > 1]
    if not repeated:
        return found
    where = f"Several rows of {table.file.base_name} were read as repeated readings of"
    notes.assume("repeated_readings", f"{where} {listing(repeated)}.")
    background = found.background and _split(table, found.background, once_each=True)
    return replace(_split(table, found, once_each=False), background=background)


def _split(table: InputTable, run: FoundReading, once_each: bool) -> FoundReading:
    """With ``once_each``, rows with the very same figures are one run that was copied."""
    names = run.channels or []
    lists = {
        field: values
        for field in ("values", *PER_CHANNEL)
        if isinstance(values := getattr(run, field, None), np.ndarray)
    }
    firsts, seen, turns = first_rows(names), set(), Counter[int]()
    exposures: dict[int, list[int]] = {}
    for row, first in enumerate(firsts):
        figures = first, *(values[row] for values in lists.values())
        if not (once_each and figures in seen):
            seen.add(figures)
            exposures.setdefault(turns[first], []).append(row)
            turns[first] += 1
    shares = lists.get("correction_uncertainty")
    if shares is not None and (shares != shares[firsts]).any():
        raise table.file.error("repeated readings of a channel share one correction uncertainty")

    def part(rows: list[int]) -> FoundReading:
        channels = [names[firsts[row]] for row in rows]
        taken = {field: values[rows] for field, values in lists.items()}
        return replace(run, channels=channels, background=None, **taken)  # type: ignore[arg-type]

    reading, *repeats = map(part, exposures.values())
    reading.repeats = [replace(each, **_NOT_OF_A_REPEAT) for each in repeats] or None
    return reading
