"""The cells of an Excel workbook's sheet."""

import io
import re
from typing import Any

from unsmear import limits
from unsmear.formats.files import File, choose

_CELL = re.compile(rb"""r\s*=\s*["']([A-Za-z]+)(\d+)""")
# A sheet with no cell like the first is small, and one with no cell like the second narrow.
_FAR_CELLS = (
    re.compile(rb"""r=["'](?!(?:A[A-Z]{2}|[A-Z]{1,2}+)\d{1,4}+["'])[A-Za-z]++\d"""),
    re.compile(rb"""r=["'](?:[A-Z]{2}|[A-Z]\d{8}|[a-z]+\d)"""),
)


def read_sheet(file: File, wanted: str | None) -> tuple[list[list[Any]], tuple[int, int]]:
    """The rows of the sheet that holds numbers, and the row and column of its first cell."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with file.parsed_as("an Excel workbook"):
        with file.archive() as archive:
            for member in archive.infolist():
                if not member.filename.endswith((".png", ".jpeg", ".emf", "calcChain.xml")):
                    _check_extent(file, archive.read(member))
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
            and (wanted or sheet.visible == SheetVisibleEnum.Visible)
        ]
        if wanted is not None:
            names = [names[choose(file, "sheet", wanted, names, "sheet")]]
        found = {}
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(preserve_errors=True)
            if len(names) == 1 or any(type(cell) in (float, int) for row in rows for cell in row):
                found[name] = rows, sheet.start or (0, 0)
            if len(found) > 1:
                choose(file, "sheet", None, names, "sheet")
        return list(found.values())[choose(file, "sheet", None, list(found), "sheet of numbers")]


def _check_extent(file: File, xml: bytes) -> None:
    """A sheet is laid out in full, so two cells in far corners would take all memory."""
    if not all(pattern.search(xml) for pattern in _FAR_CELLS):
        return
    letters, height = set(), 0
    for match in _CELL.finditer(xml):
        letters.add(match[1].upper()[:8])
        height = max(height, int(match[2][:12]))
    width = 0
    for letter in max(letters, key=lambda text: (len(text), text), default=b""):
        width = 26 * width + letter - ord("A") + 1
    file.check_size(width * height, limits.MAX_RESPONSE_CELLS, "cells between a sheet's corners")
