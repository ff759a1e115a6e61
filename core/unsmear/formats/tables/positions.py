"""A survey's table, cut into a table of readings for each position.

It has a row for each position, a row for each position and channel, or a column for each position.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unsmear.axes.channels import channel_key
from unsmear.formats.files import shown
from unsmear.formats.findings import Notes
from unsmear.formats.headings import (
    AXIS_ROLES,
    READINGS,
    heading,
    is_sphere,
    names_background,
    senses_of,
    split_channels,
)
from unsmear.formats.tables.corrections import CORRECTION_ROLES
from unsmear.formats.tables.numerals import is_amount, is_gap, is_number
from unsmear.formats.tables.reshaping import from_rows
from unsmear.formats.tables.table import SKIP, Column, InputTable
from unsmear.formats.tables.times import EXPOSURE_ROLES
from unsmear.foundation import limits
from unsmear.foundation.errors import listing

LABEL = "label"
_FIGURES = (*READINGS, "error", *EXPOSURE_ROLES)
_BREAK = re.compile(r"[ _]+")
_WORD = re.compile(r"[^\W_]+")
Parts = dict[Column, tuple[str, str]]
"""For some columns, the channel or position in each heading, and the rest of the heading."""


class Cut(NamedTuple):
    name: str | None
    """``None`` if the whole table is one position, and does not name it."""
    labels: dict[str, str]
    table: Callable[[Notes], InputTable]
    """Raises whatever is wrong with this position alone."""


def cut(table: InputTable, notes: Notes) -> list[Cut]:
    table.unknown_as = LABEL
    for column in table.columns:
        column.typed = column.typed or [f"{value:.12g}" for value in column.values]
    places = table.unread("position")
    channel_names = _channel_names(table, has_places=bool(places))
    if channels := _channel_columns(table, channel_names, has_places=bool(places)):
        return _by_row(table, places, channels)
    if not places and channel_names and (columns := _position_columns(table)):
        return _by_column(table, columns)
    places = places or _likely_places(table, channel_names, notes)
    return _by_name(table, places, channel_names)


def _channel_names(table: InputTable, has_places: bool) -> Column | None:
    """The column that says which channel a row belongs to, if there is one."""
    columns = [column for column in table.unread() if column.heading.role != "position"]
    sized = [column for column in columns if any(map(is_sphere, column.cells[:16]))]
    named = [c for c in table.unread("name") if c.given != LABEL and not c.heading.has("id|label")]
    # Beside a column for each sphere, a "name" is the position's.
    is_long = table.unread(*READINGS) or not has_places
    return next(
        iter([*table.unread("sphere"), *sized, *table.unread("channel"), *named * bool(is_long)]),
        None,
    )


def _channel_columns(table: InputTable, names: Column | None, has_places: bool) -> Parts:
    columns = [c for c in table.unread() if not _is_label(c) or is_sphere(c.text)]
    parts = dict(zip(columns, split_channels([column.text for column in columns]), strict=True))
    spheres = {column: part for column, part in parts.items() if is_sphere(part[0])}
    if len({name for name, _ in spheres.values()}) > 1:
        return spheres
    if names or table.unread(*READINGS[:3], *AXIS_ROLES):
        return {}
    others = {c: part for c, part in parts.items() if not c.heading.role and c.text}
    others = {c: part for c, part in others.items() if c.heading.likely not in EXPOSURE_ROLES}
    is_wide = has_places or (table.columns[0].is_remarks and not table.unread(*READINGS))
    return others if is_wide and len(others) > 1 else {}


def _is_label(column: Column) -> bool:
    """Whether it says where or when, and so has no bearing on the result."""
    title = column.heading
    if column.given == LABEL or (column.is_remarks and title.likely not in _FIGURES):
        return title.role != "unit"
    words = [word for word in title.words if word not in {"m", "/m"}]
    senses = [senses_of([word]) for word in words]
    is_place = any("place" in each for each in senses) or title.has("[xyz]")
    known = {"place", "length", "variable", "index", "name", "filler"}
    is_place = is_place and all(each & known for each in senses) and not title.has("pulse")
    is_id = title.likely in {"index", "name"} and len(words) <= 2 and title.has("id|no|nr")
    is_date = title.role == "time" and column.is_remarks
    return is_place or is_id or is_date or title.role in {"position", "clock", "remark", "index"}


def _by_row(table: InputTable, places: list[Column], channels: Parts) -> list[Cut]:
    others = [column for column in table.unread() if column not in channels]
    labelled = [c for c in others if _is_label(c) or c.heading.role == "name"]
    worded = [column for column in labelled if column.heading.role not in {"remark", "clock"}]
    places = places or sorted(worded, key=lambda column: not column.cells)[:1]
    names = [_name(places, row) or f"Line {line}" for row, line in enumerate(table.lines)]
    for column in worded:
        # A row that is the one background is allowed, and is named so where positions are.
        allowed = READINGS if column in places else ()
        for row, text in enumerate(column.cells):
            if len(text) < 4 or any(map(str.isdigit, text)):
                continue  # A code, such as S-1, and not the unit that it may look like.
            title = heading(text)
            if title.role in {*_FIGURES} - {*allowed} and (
                title.role != "values" or title.is_background
            ):
                cause = f"each row is a position, but this one is labelled {shown(text)}. Give such"
                raise table.error(f"{cause} figures a column, or one for each sphere", row, column)
    # Without a column that says so, two rows of one name may well be two places.
    has_repeats = bool(table.unread("repeat"))
    groups = _grouped([name_key(name) if has_repeats else row for row, name in enumerate(names)])
    _set_aside(labelled, places)
    return [
        Cut(
            names[rows[0]],
            _labels(labelled, places, rows),
            partial(_turned, table, channels, rows, names[rows[0]]),
        )
        for rows in groups
    ]


def background_of(name: str) -> str | None:
    """For the name of a background, that of its position: ``P1`` for ``P1 shadow cone``, and
    nothing for ``Background``. ``None`` if it is no such name."""
    if names_background(name):
        return ""
    words = list(_WORD.finditer(name[:200]))
    for before, after in pairwise(words):
        head, tail = name[: before.end()], name[after.start() :].rstrip(")")
        for own, mark in ((head, tail), (tail, head)):
            if names_background(mark):
                return own
    return None


def _rows_of(name: str, table: InputTable, rows: list[int]) -> InputTable:
    """A background has no use for the positions' monitor and factors, and may leave them empty."""
    part = _rows(table, rows)
    if background_of(name) is not None:
        for column in part.unread("monitor", *CORRECTION_ROLES):
            if column.is_empty:
                column.use(SKIP)
    return part


def _turned(
    table: InputTable, channels: Parts, rows: list[int], name: str, notes: Notes
) -> InputTable:
    part = _rows_of(name, table, rows)
    parts = {
        new: channels[old]
        for old, new in zip(table.columns, part.columns, strict=True)
        if old in channels
    }
    _require_shared_figures(part, [column for column in part.unread() if column not in parts])
    return from_rows(part, parts, notes)


def _by_name(table: InputTable, places: list[Column], channel_names: Column | None) -> list[Cut]:
    labelled = [c for c in table.unread() if c is not channel_names and _is_label(c)]
    labelled = [c for c in labelled if c.heading.role != "index" or not c.counts_up or c in places]
    if channel_names is None:  # Then a column of words may name the channels.
        labelled = [c for c in labelled if c in places or not c.cells or c.heading.role]
    for column in places:
        _fill_down(column)
    # Position 1 of one room is not that of the next.
    rooms = [c for c in labelled if c.heading.has("room|building|hall|raum|salle|sala") and places]
    for column in rooms:
        _fill_down(column)
    names = [_name(places, row) for row in range(len(table))]
    channels = channel_names.typed if channel_names else []
    every = {channel_key(channel): channel for channel in channels}

    def absent(rows: list[int]) -> list[str]:
        if not 0 < len(every) <= limits.MAX_FEW_CHANNELS:
            return []
        own = {channel_key(channels[row]) for row in rows}
        return [shown(channel) for key, channel in every.items() if key not in own]

    groups = _grouped(
        [(name_key(name), name_key(_name(rooms, row))) for row, name in enumerate(names)]
    )
    return [
        Cut(
            names[rows[0]] or (f"Line {table.lines[rows[0]]}" if places else None),
            _labels(labelled, places, rows),
            partial(_with_rows, table, labelled, places, rows, absent(rows)),
        )
        for rows in groups
    ]


def _with_rows(
    table: InputTable,
    labelled: list[Column],
    places: list[Column],
    rows: list[int],
    absent: list[str],
    notes: Notes,
) -> InputTable:
    if absent:
        where = f"Only other positions in {table.file.base_name} have a row for"
        notes.assume("columns_not_read", f"{where} {listing(absent)}.")
    part = _rows_of(_name(places, rows[0]), table, rows)
    for old, new in zip(table.columns, part.columns, strict=True):
        # Words that differ within a position are left to the reader of its table to judge.
        texts = _texts(old, rows)
        is_one = len(texts) < 2 and not any(map(names_background, texts))
        if old in places or (old in labelled and (is_one or not old.cells)):
            new.use("position" if old in places else LABEL)
    return part


def _likely_places(table: InputTable, channel_names: Column | None, notes: Notes) -> list[Column]:
    """A column under some other heading, within each of whose values no channel is repeated."""
    keys = [channel_key(text) for text in channel_names.typed] if channel_names else []
    if len({*keys}) == len(keys) or table.unread("repeat"):
        return []
    for column in table.unread():
        is_named = _is_label(column) or column.heading.role == "name"
        if column is channel_names or not is_named or column.heading.role in {"clock", "remark"}:
            continue
        texts = _filled(column.typed)
        is_apart = len({*zip(texts, keys, strict=True)}) == len(keys) >= 2 * len({*texts})
        if is_apart and not any(
            heading(text).role in _FIGURES
            for text in {*texts} - {""}
            if not heading(text).is_background
        ):
            text = f"The column {shown(column.text)} was read as naming the positions."
            notes.assume("position_column", text)
            return [column]
    return []


def _position_columns(table: InputTable) -> Parts:
    """Headings such as ``Door``, or ``Door counts`` and ``Door time``."""
    if any(not column.heading.is_background for column in table.unread(*READINGS)):
        return {}
    columns = [c for c in table.unread() if c.text and not (c.cells or c.heading.role)]
    parts = {column: _split_position(column.text) for column in columns if column.given != LABEL}
    read = {name for name, rest in parts.values() if heading(rest).role in READINGS}
    return (
        {column: part for column, part in parts.items() if part[0] in read} if len(read) > 1 else {}
    )


def _split_position(text: str) -> tuple[str, str]:
    splits = [(text[: at.start()], text[at.end() :]) for at in _BREAK.finditer(text[:200])]
    for name, rest in splits + [split[::-1] for split in reversed(splits)]:
        if heading(rest).role in _FIGURES:
            return name, rest
    return text, "reading"


def _by_column(table: InputTable, parts: Parts) -> list[Cut]:
    def own(name: str, _: Notes) -> InputTable:
        mine = [column for column in table.columns if parts.get(column, (name,))[0] == name]
        readings = [c for c in mine if c in parts and heading(parts[c][1]).role in READINGS]
        rows = [row for row in range(len(table)) if not is_gap(readings[0].typed[row])]
        if not rows:
            raise table.file.error(f"has no readings under {shown(readings[0].text)}")
        part = _rows(replace(table, columns=mine), rows)
        for old, new in zip(mine, part.columns, strict=True):
            new.given = parts[old][1] if old in parts else new.given
        return part

    names = dict.fromkeys(name for name, _ in parts.values())
    return [Cut(name, {}, partial(own, name)) for name in names]


def _rows(table: InputTable, rows: list[int]) -> InputTable:
    """Some rows, whose columns have only the faults that lie in them."""

    def part(column: Column) -> Column:
        values, typed = column.values[rows], [column.typed[row] for row in rows]
        words = ((at, t) for at, t in enumerate(typed) if np.isnan(values[at]) and not is_gap(t))
        fault = next(words, None) if column.fault else None
        is_text = bool(column.cells and (fault or not any(map(is_number, typed))))
        if column.heading.role in _FIGURES and not column.is_remarks:
            is_text = bool(column.cells and fault and is_amount(fault[1]))  # such as "10 min"
        return replace(
            column, values=values, typed=typed, cells=typed if is_text else [], fault=fault
        )

    return replace(table, columns=[*map(part, table.columns)], lines=table.lines[rows], loaded=None)


def _require_shared_figures(table: InputTable, columns: Sequence[Column]) -> None:
    """A time that the other positions have is missing here, not absent."""
    for column in columns:
        if column.heading.role in _FIGURES and not column.fault:
            table.numbers(column)


def _set_aside(labelled: Sequence[Column], places: Sequence[Column]) -> None:
    for column in labelled:
        column.use("position" if column in places else LABEL)


def _filled(texts: list[str]) -> list[str]:
    filled: list[str] = []
    for text in texts:
        filled.append(text or (filled[-1] if filled else ""))
    return filled


def _fill_down(column: Column) -> None:
    """People write a position's name once, or merge its cells."""
    column.typed = _filled(column.typed)


def _grouped(keys: Sequence[object]) -> list[list[int]]:
    groups: dict[object, list[int]] = {}
    for row, key in enumerate(keys):
        groups.setdefault(key, []).append(row)
    return list(groups.values())


def _name(places: Sequence[Column], row: int) -> str:
    return ", ".join(filter(None, (column.typed[row] for column in places)))


def name_key(name: str) -> str:
    """One spelling for ``Door``, ``door`` and ``Door.``, lest a position fall in two."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _texts(column: Column, rows: list[int]) -> list[str]:
    return list(dict.fromkeys(filter(None, (column.typed[row] for row in rows))))


def _labels(labelled: list[Column], places: list[Column], rows: list[int]) -> dict[str, str]:
    def pairs() -> Iterator[tuple[str, str]]:
        for column in labelled:
            texts = _texts(column, rows)
            if texts and (
                column not in places or len(places) > 1 or column.heading.role != "position"
            ):
                # A column with a text for each reading, such as its clock time, is no one label.
                is_one = len(texts) == 1 or column.heading.role == "remark"
                key = (column.label or column.key)[: limits.MAX_NAME_LENGTH]
                yield (
                    key,
                    ("; ".join(texts) if is_one else f"{texts[0]} … {texts[-1]}")[
                        : limits.MAX_TEXT_LENGTH
                    ],
                )

    return dict(pairs())
