"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from unsmear.formats.files import File, shown
from unsmear.foundation.errors import InputError

Mark = Literal["point", "comma"]

_GAPS = {"", "-", "–", "—", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}
_SPACES = " \u00a0\u202f\u2009'’"
_NUMBER = re.compile(
    rf"[-+−]?(?:\d+(?:[.,{_SPACES}]\d{{3}})*(?:[.,．]\d*)?|[.,]\d+)(?:[eEdD][-+−]?\d+)?(?:\s?%)?"
    r"|[-+]?\d?\.\d+[-+]\d{3}"  # Fortran drops the letter of an exponent with three digits.
)
_AMOUNT = re.compile(
    r"[~<>]?-?\d+[.,]?\d*( [^\W\d]\D*|[smh'′][\d ms'\"]*|[^\W\dA-Z_]{2,}| ?±.*|:[\d:.,]+)"
    r"|[±×] ?\d[\d.,]*|x10+|PT\d.*"
)
_GROUPED = re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[,{_SPACES}]\d{{3}})+(?:\.\d*)?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_UNGROUP = str.maketrans("", "", "," + _SPACES)


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


def is_amount(cell: str) -> bool:
    """Whether a cell is a number, perhaps with a unit, or a time on the clock."""
    return is_number(cell) or _AMOUNT.fullmatch(cell[:64]) is not None


def is_gap(cell: str) -> bool:
    return cell.casefold() in _GAPS


def is_word(cell: str) -> bool:
    """Whether a cell is text, and not a number, a gap or a spreadsheet's error."""
    failed = cell.startswith("#") and cell.endswith(("!", "?"))
    infinite = cell.casefold().lstrip("+-") in {"inf", "infinity"}
    return not (is_number(cell) or is_gap(cell) or failed or infinite)


def to_number(cell: str, mark: Mark) -> float | None:
    """The value of a cell: NaN for a gap, and ``None`` if it is no number."""
    text = (cell.translate(_SWAP_MARKS) if mark == "comma" else cell).strip()
    text = text.replace("−", "-").replace("．", ".")
    if is_gap(text):
        return float("nan")
    if not is_number(text):
        return None
    if _GROUPED.fullmatch(text):
        text = text.translate(_UNGROUP)
    try:
        return float(re.sub(r"[dD]|(?<=\d)(?=[-+])", "e", text))
    except ValueError:
        return None


def with_points(cells: list[Any]) -> list[Any]:
    """Cells that have a decimal comma, as they would be with a point."""
    if set(map(type, cells)) == {str}:
        swapped = "\n".join(cells).translate(_SWAP_MARKS).split("\n")
        if len(swapped) == len(cells):
            return swapped
    return [cell.translate(_SWAP_MARKS) if type(cell) is str else cell for cell in cells]


def is_ambiguous(cell: str) -> bool:
    """Whether a number's one mark may be a decimal mark, or stand between thousands."""
    return _AMBIGUOUS.fullmatch(cell) is not None


def find_mark(
    file: File, cells: Iterable[tuple[int, str]], is_parted_by_commas: bool, has_tallies: bool
) -> Mark | None:
    """The decimal mark, from the first of some lines' cells that can be read in one way only.

    ``None`` if no cell tells, and none depends on it. With ``has_tallies``, there are counts,
    times or monitor readings, which are often whole and in the thousands.
    """
    doubt, doubts, has_whole, has_ungrouped, are_points = None, 0, False, False, True
    for line, cell in cells:
        if "." not in cell and "," not in cell:
            has_whole |= cell.isdigit()
            has_ungrouped |= cell.isdigit() and len(cell) > 3
        elif is_ambiguous(cell):
            doubt, doubts = doubt or (line, cell), doubts + 1
            are_points &= "." in cell
            # So many numbers in the thousands, with none below, are a format with three decimals.
            if doubts >= 100 and are_points and not (has_whole or has_tallies):
                return "point"
        elif is_number(cell):
            return "point" if to_number(cell.removesuffix("%"), "point") is not None else "comma"
    if doubt is None:
        return None
    # Some spreadsheets part cells by commas in any language, and then group every large number.
    if is_parted_by_commas and are_points and (has_ungrouped or not has_tallies):
        return "point"
    raise ask_mark(file, doubt[1], doubt[0])


def ask_mark(file: File, cell: str, place: int | str) -> InputError:
    either = f"{to_number(cell, 'point'):g} or {to_number(cell, 'comma'):g}"
    cause = f"{shown(cell)} may be {either}; give 'decimal': point or comma"
    return file.ask("decimal", cause, ["point", "comma"], place=place)
