"""Reading a table from text or a workbook."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from itertools import chain, compress, repeat
from typing import Any

import numpy as np
from fastnumbers import try_array

from unsmear.formats.arrays.numpy_files import read_matrix
from unsmear.formats.files import File, printable, shown
from unsmear.formats.findings import Notes
from unsmear.formats.forms import DetectorForm, Form, MeasurementForm, SurveyForm
from unsmear.formats.headings import LABEL_ROLES, TIMES, heading, is_sphere, split_channels
from unsmear.formats.tables import layout as layouts
from unsmear.formats.tables.layout import BLANKS, Layout, Row, is_heading, split, trimmed
from unsmear.formats.tables.numerals import (
    Mark,
    find_mark,
    is_gap,
    is_number,
    to_number,
    with_points,
)
from unsmear.formats.tables.table import InputTable
from unsmear.formats.tables.titles import units_in
from unsmear.formats.tables.workbooks import is_workbook, read_sheet
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats, Indices
from unsmear.foundation.errors import listing

_MAX_COLUMNS = limits.MAX_CHANNELS + 16
_MAX_CELLS = limits.MAX_RESPONSE_CELLS + 10 * _MAX_COLUMNS
_MAX_SURVEY_CELLS = 5_000_000  # The text of each is kept.
_MAX_WORDED_HEADINGS = 10_000
_CELLS_AT_ONCE = 50_000
_LABELS = (*LABEL_ROLES, "position", "remark", "clock")
_HEAD, _TAIL = 200, 20  # rows looked at to find the layout
_REMARK = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|//|```|%|!|sep=.\s*$)")
_BLANK = re.compile(r'[\s,;|"]*|(?=.*(--|==))[-\s,;|=:+]*')  # or a rule under the header
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|mean|average)( counts| of all.*)?:?", re.I)
_GEANT4_COLUMN = re.compile(r"#column \S+ (\S+)")
_PROSE = re.compile(r"(?i)(?!bare)(end|eof|[^\W\d][^\d ]* [^\d ]+ \D+|(notes?|source|remarks?):.*)")
_SENTENCE = re.compile(r"[^(\[]*[,;:]|(\S+ ){4}|.*\d[-/.]\d\d?[-/.]\d")


@dataclass
class _Source:
    """The rows that are not blank, as lines of text or lists of a sheet's cells."""

    file: File
    items: list[Any]
    lines: Indices
    first_column: int = 1
    separator: str | None = None
    remarks: Sequence[tuple[int, str]] = ()

    def row(self, item: Any) -> Row:
        return list(map(_as_text, item)) if self.separator is None else split(item, self.separator)


def _as_text(cell: object) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    if isinstance(cell, date) and cell.year == 1900:
        # Excel holds 26:00:00 as a time on the first days of its calendar, unless formatted [h].
        cell = datetime.fromisoformat(cell.isoformat()) - datetime(1899, 12, 31 - (cell.month > 2))
    if isinstance(cell, timedelta):
        return f"{round(cell.total_seconds(), 3):.4f} s"
    return str(getattr(cell, "value", cell)).strip()


def read_table(file: File, form: Form, notes: Notes) -> InputTable:
    """A table from text, a workbook or a .npy file, under the headings that the form gives."""
    if file.suffix == ".npy":
        table = InputTable.of(file, *read_matrix(file))
    elif is_workbook(file):
        rows, (top, left), labels = read_sheet(file, form, notes)
        kept = [index for index, row in enumerate(rows) if any(map(_as_text, row))]
        lines = np.array(kept, dtype=np.intp) + top + 1
        table = _table(_Source(file, [rows[i] for i in kept], lines, left + 1), form, notes)
        table.title_units += units_in((f"Cells formatted with the unit {x}" for x in labels), form)
    else:
        table = _table(_text(file, form), form, notes)
    table.columns = [column for column in table.columns if column.label or not column.is_empty]
    if not isinstance(form, DetectorForm):  # whose headings are names
        worded = {c.label.rstrip("0123456789") for c in table.columns if c.label[:1].isalpha()}
        file.check_size(len(worded), _MAX_WORDED_HEADINGS, "differently worded headings")
    notes.headings += [column.label for column in table.columns[:64]]
    notes.tables[file.name] = table
    if not table.answered(form.columns).numeric():
        raise file.error("has no column of numbers")
    return table


def _table(source: _Source, form: Form, notes: Notes) -> InputTable:
    file, layout = source.file, _layout(source, form)
    start, end = layout.start, _end(source, layout, notes)
    most = _MAX_SURVEY_CELLS if isinstance(form, SurveyForm) else _MAX_CELLS
    file.check_size((end - start) * len(layout.headings), most, "cells")
    values = np.empty((end - start, len(layout.headings)))
    table = InputTable.of(file, values, layout.headings, source.first_column)
    around = source.items[: layout.header] + source.items[end:]
    around = [item if source.separator else " ".join(source.row(item)) for item in around]
    around += [text for _, text in source.remarks]
    table.title = [printable(line[: limits.MAX_NAME_LENGTH].replace('"', "")) for line in around]
    if not table.is_export:
        table.title_units += units_in(table.title, form)
    table.lines = source.lines[start:end]
    mark = form.decimal or _decimal_mark(source, layout, end, form)
    table.mark, table.is_mark_known = mark or "point", mark is not None
    notes.record(file, "decimal", table.mark)
    notes.record(file, "lines", f"{table.lines[0]} to {table.lines[-1]}")
    _note_remarked_rows(source, layout, notes)
    _fill(table, values, source, layout, keep_typed=isinstance(form, SurveyForm))
    return table


def _note_remarked_rows(source: _Source, layout: Layout, notes: Notes) -> None:
    """A row that begins with ``#`` may have been struck out, or be that of a channel ``#1``."""
    top, width = source.lines[layout.header], len(layout.headings)
    rows = [(line, source.row(text.lstrip("#%!/ "))) for line, text in source.remarks if line > top]
    if lines := [n for n, row in rows if len(row) == width and any(map(is_number, row))]:
        where = f"In {source.file.base_name}, these lines are marked as remarks"
        notes.assume("title_not_read", f"{where} and were not read: {listing(lines)}.")


def _text(file: File, form: Form) -> _Source:
    lines = file.lines()
    if max(map(len, lines)) > _MAX_COLUMNS:
        for mark in (*",;\t|=", None):
            most = max(len(line.split(mark, _MAX_COLUMNS)) for line in lines)
            file.check_size(most, _MAX_COLUMNS, "columns or more")
    # Nearly every line of a large table starts with a digit, and needs no closer look.
    doubtful = [index for index, line in enumerate(lines) if not "0" <= line < ":"]
    doubtful = [index for index in doubtful if not "0" <= lines[index].lstrip(' -"') < ":"]
    remarks = [(index + 1, lines[index]) for index in doubtful if _REMARK.match(lines[index])]
    kept = np.ones(len(lines), dtype=bool)
    kept[[number - 1 for number, _ in remarks]] = False
    kept[[index for index in doubtful if _BLANK.fullmatch(lines[index])]] = False
    places = np.flatnonzero(kept)
    sample = [*places[: 2 * _TAIL], *places[2 * _TAIL :][-2 * _TAIL :]]
    mark = layouts.find_separator([lines[index] for index in sample], form.decimal)
    for at in [i for i, x in enumerate(lines) if x.count('"') % 2] if b'"' in file.content else ():
        if kept[at]:
            # A quoted cell may run over several lines. An inch mark opens none.
            rows = csv.reader(lines[at : at + _TAIL], delimiter=mark, strict=True)
            with suppress(csv.Error):
                next(rows)
                lines[at] = " ".join(lines[at : at + rows.line_num])
                kept[at + 1 : at + rows.line_num] = False
    items = list(compress(lines, kept.tolist()))
    return _Source(file, items, np.flatnonzero(kept) + 1, 1, mark, remarks[:_HEAD])


def _layout(source: _Source, form: Form) -> Layout:
    rows, budget = [], _CELLS_AT_ONCE // 5
    for item in source.items[:_HEAD]:
        rows.append(source.row(item))
        if (budget := budget - len(rows[-1])) < 0 and len(rows) >= 8:
            break
    lines = source.lines[: len(rows)].tolist()
    rows += map(source.row, source.items[len(rows) :][-min(_TAIL, len(rows) // 4) :])
    layout = layouts.find_layout(source.file, rows, lines, isinstance(form, DetectorForm))
    width, start = len(rows[layout.start]), layout.start
    if source.separator == BLANKS and len(layout.headings) > width > layout.numeric[-1]:
        # Blanks inside headings have parted them, so none is known to stand over its column.
        layout = layout._replace(headings=[""] * width, header=start)
    if layout.header < start:
        return layout
    declared = [match[1] for _, text in source.remarks if (match := _GEANT4_COLUMN.match(text))]
    if len(declared) == width:
        return layout._replace(headings=[printable(name) for name in declared])
    # NumPy writes a header as a remark, and people type one with other separators than the rows.
    typed = [x if source.separator else " ".join(rows[start - 1]) for x in source.items[:start]]
    noted = [text.lstrip("#%!/ ") for line, text in source.remarks if line < lines[start]]
    is_spaced = width == 1 or source.separator == BLANKS
    for text in typed[-1:] + noted[-1:]:
        spaced = re.split(r"\s{2,}", text.strip())
        for row in (spaced, *(trimmed(split(text, mark)) for mark in (",", ";", "\t", BLANKS))):
            known = sum(is_heading(cell) or is_sphere(cell) for cell in row[:16])
            if len(row) == width and 2 * known >= len(row[:16]):
                return layout._replace(headings=[printable(cell) for cell in row])
        # Right above the only numbers, a few words are their heading, and a sentence is a title.
        title, is_near = heading(text), text in typed and lines[start] == lines[start - 1] + 1
        is_label = is_near and not _SENTENCE.match(text) and (is_spaced or title.likely)
        is_scaled = title.likely == "rates" or (title.likely == "counts" and title.has("10+"))
        if len(layout.numeric) == 1 and (is_label or is_scaled):
            layout.headings[layout.numeric[0]] = printable(text)
            break
    return layout


def _end(source: _Source, layout: Layout, notes: Notes) -> int:
    """The end of the data, above any totals and closing remarks."""
    end, start, width = len(source.items), layout.start, len(layout.headings)
    while end > max(start + 1, len(source.items) - _TAIL):
        row, line = trimmed(source.row(source.items[end - 1])) or [""], source.lines[end - 1]
        # Below an empty line, any words will do, such as "Checked 2024-03-01".
        is_apart = line - source.lines[start] >= end - start and width > len(row) == 1
        is_words = is_apart and re.match(r"[^\W\d_]{4,}:? ", row[0]) and not is_sphere(row[0])
        is_prose = (len(row) == 1 or source.separator == BLANKS) and _PROSE.fullmatch(" ".join(row))
        is_time = len(row) == 2 and heading(row[0]).likely in TIMES and end - start > 2
        if total := next((cell for cell in (row[0], row[-1]) if _TOTAL.fullmatch(cell)), None):
            where = f"Line {line} of {source.file.base_name}, {shown(total)},"
            notes.assume("total_row", f"{where} was not read as data.")
        elif not (is_words or is_prose or is_time):
            break
        end -= 1
    return end


def _decimal_mark(source: _Source, layout: Layout, end: int, form: Form) -> Mark | None:
    marks = re.compile('[."]' if source.separator == "," else "[.,]")
    is_measurement = isinstance(form, MeasurementForm)
    texts = layout.headings[:64] * is_measurement
    roles = [heading(text).likely for text in texts]
    # People type a sphere "2.5" or a room "1.104" whatever their spreadsheet's mark is.
    labels = {index for index, role in enumerate(roles) if role in _LABELS}
    labels -= {index for index, text in enumerate(texts) if not heading(text).role}
    tallied = {"counts", "net_counts", "monitor", *TIMES}
    has_tallies = any(heading(rest).likely in tallied for _, rest in split_channels(texts))
    has_tallies |= bool(tallied & {*roles}) or sum(map(is_sphere, texts)) > 1

    def cells(index: int, item: Any) -> list[str]:
        if source.separator is None:
            has_text = str in map(type, item)
            row = [c.strip() if type(c) is str else "" for c in item] if has_text else []
        elif (index < _HEAD and len(item) < 1000) or marks.search(item):
            row = split(item, source.separator)
        else:
            return []
        return [cell for at, cell in enumerate(row) if at not in labels] if labels else row

    # A header's energies are numbers too, but its spheres are labels.
    is_headed = layout.header < layout.start and not is_measurement
    rows = chain(range(layout.start, end), [layout.header] * is_headed)
    found = ((int(source.lines[i]), cell) for i in rows for cell in cells(i, source.items[i]))
    has_commas = source.separator == "," and len(layout.headings) > 1
    return find_mark(source.file, found, has_commas, has_tallies)


def _fill(
    table: InputTable, values: Floats, source: _Source, layout: Layout, keep_typed: bool
) -> None:
    width, items = len(table.columns), source.items[layout.start : layout.start + len(table)]
    # These hold text, unless every cell below the sampled rows turns out a number or a gap.
    others = {*range(width)} - {*layout.numeric}
    others |= {i for i, c in enumerate(table.columns[:64]) if c.heading.role in {"sphere", "name"}}
    others |= {i for i, cell in enumerate(source.row(items[0])[:width]) if cell.endswith("%")}
    texts: dict[int, list[str]] = {index: [] for index in (range(width) if keep_typed else others)}
    clean = lru_cache(maxsize=1024, typed=True)(lambda cell: printable(_as_text(cell)))
    step = max(_CELLS_AT_ONCE // width, 1)
    for start in range(0, len(items), step):
        cells = _flat_cells(table, source, items[start : start + step], start, layout.numeric[-1])
        for index, column_cells in texts.items():
            column_cells += map(clean, cells[index::width])
        values[start : start + step] = _numbers(table, cells, start)
    for index, cells in texts.items():
        column = table.columns[index]
        column.typed = cells if keep_typed else []
        if index not in others:
            continue
        column.cells = cells if column.fault else []
        if column.fault and all(cell.endswith("%") or is_gap(cell) for cell in cells):
            shares = [to_number(cell.removesuffix("%"), table.mark) for cell in cells]
            if None not in shares:
                column.values, column.unit = np.array(shares), "%"
                column.cells, column.fault = [], None


def _flat_cells(
    table: InputTable, source: _Source, block: list[Any], at: int, last: int
) -> list[Any]:
    """The cells of some rows in one list. Each row must reach the column ``last``."""
    width, separator = len(table.columns), source.separator
    if separator is None:
        cells = list(chain.from_iterable(block))
        plain = set(map(type, cells)) == {float}
        return cells if plain else [c if type(c) is float else _as_text(c) for c in cells]
    # Without quotes, CSV is no more than its separators, and splitting is the quickest parser.
    text = separator.join(block)
    if '"' not in text and separator == BLANKS:
        if all(len(line.split()) == width for line in block):
            return text.split()
    elif '"' not in text and set(map(str.count, block, repeat(separator))) == {width - 1}:
        return text.split(separator)
    elif separator != BLANKS:
        with suppress(csv.Error):
            rows = list(csv.reader(block, delimiter=separator, skipinitialspace=True))
            if len(rows) == len(block) and set(map(len, rows)) == {width}:
                return list(chain.from_iterable(rows))
    cells = []
    for row, line in zip(map(source.row, block), table.lines[at:], strict=False):
        if len(row) <= last or any(row[width:]):
            is_cut = line == source.lines[-1] and not table.file.text().endswith(("\n", "\r"))
            hint = "is the file cut short?" if is_cut else "is one missing?"
            hint = hint if len(row) < width else "is a separator inside a cell?"
            cause = f"has {len(row)} cells where the table has {width}; {hint}"
            raise table.file.error(cause, int(line))
        cells += row[:width] + [""] * (width - len(row))
    return cells


def _numbers(table: InputTable, cells: list[Any], start: int) -> Floats:
    """The cells' numbers. Each column keeps its first cell that is neither number nor gap."""
    width = len(table.columns)
    spelled = with_points(cells) if table.mark == "comma" else cells
    words: set[str] = set()

    @cache
    def unusual(cell: str) -> float:
        number = to_number(cell, "point")
        if number is None:
            words.add(cell)
        return np.nan if number is None else number

    block = try_array(spelled, dtype=np.float64, on_fail=unusual).reshape(-1, width)
    for index in np.flatnonzero(np.isnan(block).any(axis=0)).tolist() if words else ():
        wrong = (row for row, cell in enumerate(spelled[index::width]) if cell in words)
        if table.columns[index].fault is None and (row := next(wrong, None)) is not None:
            table.columns[index].fault = start + row, _as_text(cells[row * width + index])
    return block
