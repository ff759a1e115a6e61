"""Finding a table among the lines of a file: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from unsmear.formats.files import File, printable
from unsmear.formats.headings import LABEL_ROLES, TIMES, heading, is_sphere, is_unit
from unsmear.formats.tables.numerals import is_amount, is_gap, is_number, is_word

Row = list[str]
BLANKS = " "
"""The separator that stands for any run of white space."""
CORNER = re.compile(r"\\|/(?! ?[kMGT]?eV)")
"""What parts a heading such as ``Sphere \\ Energy (MeV)``."""

_PLAIN = (";", "|", "\t", "=")  # Unlike a comma or a blank, these stand in no number.
_UNIT_APART = re.compile(r"""(?<=\S) (?=[(\[]|(?:in|inch|inches|cm|[kMGT]?eV|")(?:\s|$))""", re.I)
_TWO_WORDS = re.compile(r"\b(live|real|dead|net|gross|count) (?=(time|counts|rate)\b)", re.I)
_LONE_NUMBER = re.compile(r"[-+]?\d+(,\d+)*(\.\d+)?([eE][-+]?\d+)?")


class Layout(NamedTuple):
    headings: Row
    header: int  # the index of the row with the headings, or else of the first row of data
    start: int  # the index of the first row of data
    numeric: list[int]  # the columns that hold numbers


def split(line: str, separator: str) -> Row:
    if separator == BLANKS:
        # Blanks also stand inside "5 inch" and "Energy (MeV)".
        glued = _TWO_WORDS.sub("\\1\n", _UNIT_APART.sub("\n", line))
        cells = re.findall(r'"[^"]*"(?!\S)|[^ \t]+', glued)
        unquoted = (cell[1:-1] if cell[0] == cell[-1] == '"' else cell for cell in cells)
        return [cell.replace("\n", " ").strip() for cell in unquoted]
    cells = line.split(separator)
    if '"' in line and line.count('"') % 2 == 0:
        # Cells that are left as they are get reported as not numbers.
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_separator(lines: Sequence[str], decimal: str | None) -> str:
    """The separator under which a sample of the lines looks most like a table of numbers."""
    lines = [line[:500] for line in lines]
    rows = {mark: [split(line, mark) for line in lines] for mark in (*_PLAIN, ",", BLANKS)}
    data = {mark: [row for row in rows[mark] if any(map(is_number, row))] for mark in rows}
    most = max(map(len, data.values()))
    for mark in _PLAIN:
        if 2 * sum(len(row) > 1 for row in data[mark]) > most:
            # Tabs that only line columns up come in runs of any length.
            widths = [len({len(row) for row in data[each]}) for each in (mark, BLANKS)]
            return BLANKS if mark == "\t" and widths[0] > widths[1] == 1 else mark
    if _is_one_column(lines, decimal):
        return "\t"
    headed = any(sum(map(is_heading, row)) > 1 for row in rows[","][:-1])
    has_points = any("." in cell for row in data[","] for cell in row[1:])
    is_parted = headed or (has_points and not any(len(row) > 1 for row in data[BLANKS]))
    if decimal == "comma" and not (is_parted or any('"' in line for line in lines)):
        return BLANKS
    if headed and 2 * sum(len(row) > 1 for row in rows[","][-4:]) > min(len(lines), 4):
        return ","

    def score(mark: str) -> tuple[int, int]:
        width = _usual_width(data[mark])
        table = [row for row in data[mark] if len(row) == width]
        numbers = sum(is_number(cell) - is_word(cell) / 2 for row in table for cell in row)
        return round(2 * numbers), sum(len(row) == width for row in rows[mark])

    return max((",", BLANKS), key=score)


def _is_one_column(lines: Sequence[str], decimal: str | None) -> bool:
    """Whether lines such as ``12,5`` are single numbers, not pairs."""
    first = next((i for i, line in enumerate(lines) if is_number(line.strip())), len(lines))
    numbers = [line.strip() for line in lines[first:] if not is_word(line.strip())]
    if 2 * len(numbers) <= len(lines) - first or not all(map(_LONE_NUMBER.fullmatch, numbers)):
        return False
    rows_above = sum(any(map(is_number, re.split(r"[,\s]", line))) for line in lines[:first])
    if rows_above >= len(numbers):
        return False
    title = lines[first - 1] if first else ""
    if "," in title and is_heading(title.partition(",")[0]):
        return False
    plain = any("," not in text or re.match(r"-?\d+,0\d", text) for text in numbers)
    return plain or decimal == "comma" or is_heading(title)


def is_heading(text: str) -> bool:
    """Whether a text on its own is a known heading, and not a title."""
    known = heading(text)
    return is_word(text) and bool(known.role or (known.likely and len(known.words) <= 2))


def _usual_width(rows: Sequence[Row]) -> int:
    # A tie goes to the wider: a row is cut short more often than it grows.
    tally = Counter(map(len, rows))
    return max(tally, key=lambda width: (tally[width], width), default=0)


def trimmed(row: Row) -> Row:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


def find_layout(file: File, rows: list[Row], lines: Sequence[int], has_corner: bool) -> Layout:
    """Where the table begins among the first ``lines``. The other ``rows`` are its last ones.

    With ``has_corner``, as in a matrix, a header may be numbers beside a first cell that is none.
    """
    with_numbers = [row for row in rows if any(map(is_number, row))]
    if not with_numbers:
        joined = any("±" in cell or "+/-" in cell for row in rows for cell in row)
        hint = "; give each value and its uncertainty in separate columns, without ±" * joined
        raise file.error(f"holds no rows of numbers{hint}")
    width = _usual_width(with_numbers)
    numeric = _numeric_columns([row for row in with_numbers if len(row) == width])
    header, start = _header_and_start(rows[: len(lines)], width, numeric, has_corner)
    if start is None:
        raise file.error("has no table of numbers with rows of one length near its top")
    row = trimmed(rows[header]) if start else []
    if len(row) == width - 1 == len(rows[header]) and 0 not in numeric and not _names_rows(row):
        row = ["", *row]  # R leaves out the heading of the row names.
    if len(row) <= numeric[-1] and sum(map(is_heading, row)) > 1:
        cause = f"has more cells than the {len(row)} headings; is there a comma inside a number?"
        wide = next((i for i in range(start, len(lines)) if any(rows[i][len(row) :])), start)
        raise file.error(cause, lines[wide])
    if len(row) <= numeric[-1] or (width == 1 and not is_heading(row[0])):
        return Layout([""] * width, start, start, numeric)
    above = trimmed(rows[header - 1]) if header and lines[header] == lines[header - 1] + 1 else []
    return Layout(_joined(row, above, rows[header + 1 : start], width), header, start, numeric)


def _names_rows(row: Row) -> bool:
    return heading(row[0]).role in LABEL_ROLES


def _numeric_columns(rows: list[Row]) -> list[int]:
    # The first row may be a header with numbers in it, and the last one a total.
    body = [row for row in rows[len(rows) > 1 :] if heading(row[0]).role != "total"] or rows
    numeric = [
        index
        for index, cells in enumerate(zip(*body, strict=True))
        if sum(map(is_number, cells)) >= max(sum(map(is_word, cells)), 1)
        or (is_number(rows[0][index]) and not any(map(is_word, cells)))
    ]
    if any(is_sphere(row[0]) for row in rows):  # "bare", above plain diameters
        numeric = [index for index in numeric if index]
    return numeric or [len(rows[0]) - 1]


def _header_and_start(
    rows: list[Row], width: int, numeric: list[int], has_corner: bool
) -> tuple[int, int | None]:
    def is_data(row: Row) -> bool:
        if not any(map(is_word, row)):
            return width == 1 or any(map(is_number, row))
        first = next((row[i] for i in numeric if i < len(row) and row[i]), "?")
        fits = numeric[-1] < len(row) and len(trimmed(row)) <= width
        return any(map(is_number, row)) and not is_word(first) and fits

    def is_header(index: int) -> bool:
        row = rows[index]
        if len(row) <= numeric[-1] or (is_sphere(row[0]) and 0 not in numeric):
            return False
        if len(row) == width > 2 and all(row) and heading(row[0]).role == "position":
            return True  # The others may be plain diameters.
        words, is_corner = [is_word(row[i]) for i in numeric], _names_rows(row)
        if has_corner and len(row) == width > 2 and any(map(is_number, row)):
            counts_up = row == [str(number) for number in range(width)]  # as pandas writes one
            return is_corner or counts_up or not row[0] or len(CORNER.split(row[0])) == 2
        is_known = any(is_heading(c) and not is_unit(c) for c in row[:8] + row[-8:])
        return (all(words) or (any(words) and is_corner)) and is_known

    # Above the header, "Operator, 7" is no reading, but "3in, 7" is.
    sure = (i for i, r in enumerate(rows) if is_data(r) and (not is_word(r[0]) or is_sphere(r[0])))
    first = next(filter(is_header, range(next(sure, len(rows) - 1) + 1)), None)
    if first is None:
        start = next((index for index, row in enumerate(rows) if is_data(row)), None)
        last = rows[(start or 1) - 1]
        is_units = width > 1 and all(is_gap(cell) or is_unit(cell) for cell in last)
        return max((start or 0) - 1 - is_units, 0), start
    # Below it, a row with a mistyped number must not pass for a row of units.
    for start, row in enumerate(rows[first + 1 :], first + 1):
        is_other = row[0][:1] in "([-" or is_heading(row[0]) or is_unit(row[0])
        is_named = (width == 1 or 0 not in numeric) and not is_other
        if is_named or any(is_amount(cell) and not is_sphere(cell) for cell in row):
            return max(filter(is_header, range(first, start))), start
    return first, None


def _joined(row: Row, above: Row, below: list[Row], width: int) -> Row:
    """Each heading with the units below it, and with its group's name above."""
    above = above if len(above) > 1 and not any(map(is_number, above)) else [""]
    headings, group = [], ""
    for index in range(max(width, len(row))):
        title, upper, *units = ("".join(each[index : index + 1]) for each in (row, above, *below))
        group = upper or (group if index > 1 else "")
        # A title begins at the left, so unknown words further right belong to the numbers.
        is_group = group and not above[0]
        bears = is_group and heading(title).role in (*TIMES, "counts", "rates", "values")
        tells = is_unit(group) or (heading(group).role and str(heading(group)) != "values")
        if title and not is_number(title) and (bears or tells):
            title = f"{group} {title}"
        unit = " ".join(cell for cell in units if not is_gap(cell)).strip("()[]")
        headings.append(printable((title or upper) + f" ({unit})" * bool(unit)))
    return headings
