"""Tables as the sheets of an Excel workbook, in which text is never taken for a formula."""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from unsmear.results.wording import printable

Cell = str | float | None

_BOLD = Font(bold=True)
_NARROWEST, _WIDEST = 13, 60  # In characters.


@dataclass(frozen=True)
class Sheet:
    title: str
    """Never users' text: Excel allows 31 characters, and none of ``[]:*?/\\``."""
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    """None and NaN leave a cell empty."""


def workbook(sheets: Iterable[Sheet]) -> bytes:
    book = Workbook(write_only=True)
    book.properties.creator = "Unsmear"
    for sheet in sheets:
        page = book.create_sheet(sheet.title)
        page.freeze_panes = "A2"
        for column, width in enumerate(_widths(sheet), 1):
            page.column_dimensions[get_column_letter(column)].width = width
        page.append([_cell(page, heading, bold=True) for heading in sheet.headings])
        for row in sheet.rows:
            page.append([_cell(page, content) for content in row])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _cell(page: Any, content: Cell, bold: bool = False) -> Any:
    if not isinstance(content, str):
        return content if content is not None and math.isfinite(content) else None
    cell = WriteOnlyCell(page, printable(content))
    cell.data_type = "s"
    cell.quotePrefix = True  # It then stays text when someone edits the cell.
    if bold:
        cell.font = _BOLD
    return cell


def _widths(sheet: Sheet) -> list[int]:
    widths = [_NARROWEST] * len(sheet.headings)
    for row in (sheet.headings, *sheet.rows):
        for column, content in enumerate(row[: len(widths)]):
            if isinstance(content, str):
                widths[column] = max(widths[column], min(len(content) + 3, _WIDEST))
    return widths
