"""The cells of an Excel workbook's sheet."""

import html
import io
import re
import warnings
from typing import TYPE_CHECKING, Any

from unsmear.formats.files import File, shown
from unsmear.formats.findings import Notes
from unsmear.formats.forms import DetectorForm, Form, MeasurementForm, SimulationForm, SpectrumForm
from unsmear.formats.headings import heading
from unsmear.foundation import limits

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_CELL = re.compile(rb"""r\s*=\s*["']([A-Za-z]+)(\d+)""")
# A sheet with no cell like the first is small, and one with no cell like the second narrow.
_FAR_CELLS = (
    re.compile(rb"""r=["'](?!(?:A[A-Z]{2}|[A-Z]{1,2}+)\d{1,4}+["'])[A-Za-z]++\d"""),
    re.compile(rb"""r=["'](?:[A-Z]{2}|[A-Z]\d{8}|[a-z]+\d)"""),
)
# The first is the quick one. A formula whose saved value is an empty text has t="str".
_UNSAVED = (
    re.compile(rb"</f>(<v ?/>|<v></v>)?</c>"),
    re.compile(rb'<c (?![^<>]*t="str")[^<>]*+><f[^<]*+</f>(<v ?/>|<v></v>)?</c>'),
)
_PERCENT = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_FORMAT = re.compile(r'formatCode="([^"]{1,255})"')
_LABEL = re.compile(r'"[^"]*"|(?:\\.)+')
_MOST_CELLS_WITH_FORMATS = 20_000
_NO_DATA = "info|information|notes?|readme|about|cover|meta|metadata|comments|changelog"
_SHEET_WORDS = {
    DetectorForm: "responses?|matrix",
    MeasurementForm: "measurements?|readings?|counts",
    SimulationForm: "simulations?",
    SpectrumForm: "guess|prior",
}

Rows = list[list[Any]]


def is_workbook(file: File) -> bool:
    is_zipped = file.content.startswith(b"PK\3\4") and file.suffix != ".npz"
    return file.suffix in {".xlsx", ".xlsm"} or is_zipped


def sheet_names(file: File) -> list[str]:
    """Those of a workbook's visible sheets."""
    if not is_workbook(file):
        return []
    with file.parsed_as("an Excel workbook"), file.archive():
        return _names(_book(file), hidden_too=False)


def sheets_with_numbers(file: File, form: Form) -> list[str]:
    """Those that may hold this kind of input. ``read_sheet`` must have checked their sizes."""
    with file.parsed_as("an Excel workbook"):
        book = _book(file)
        names = _likely_sheets(file, _names(book, hidden_too=False), form, Notes())
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        return [sheet.name for sheet in sheets if _has_numbers(sheet.to_python())]


def _has_numbers(rows: Rows) -> bool:
    return any(type(cell) in (float, int) for row in rows for cell in row)


def _book(file: File) -> "CalamineWorkbook":
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_filelike(io.BytesIO(file.content))


def _names(book: "CalamineWorkbook", hidden_too: bool) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [s.name for s in sheets if hidden_too or s.visible == SheetVisibleEnum.Visible]


def read_sheet(file: File, form: Form, notes: Notes) -> tuple[Rows, tuple[int, int], list[str]]:
    """The sheet that holds numbers, where it begins, and labels in formats such as ``0 "min"``."""
    with file.parsed_as("an Excel workbook"):
        styles = b""
        with file.archive() as archive:
            for member in archive.infolist():
                if not member.filename.endswith((".png", ".jpeg", ".emf", "calcChain.xml")):
                    _check_extent(file, xml := archive.read(member))
                    if all(pattern.search(xml) for pattern in _UNSAVED):
                        raise file.error("has a formula with no saved value; save it from Excel")
                    styles += xml * ("styles" in member.filename)
        book = _book(file)
        names = _names(book, hidden_too=bool(form.sheet))
        likely = _likely_sheets(file, names, form, notes)
        found = {}
        for name in likely:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(preserve_errors=True)
            if len(likely) == 1 or _has_numbers(rows):
                found[name] = rows, sheet.start or (0, 0)
            if len(found) > 1:
                notes.choose(file, "sheet", None, names, "sheet")
        name = list(found)[notes.choose(file, "sheet", None, list(found), "sheet of numbers")]
        if form.sheet is None and len(names) > 1:
            notes.assume("sheet_assumed", f"Of {file.base_name}, the sheet {shown(name)} was read.")
        rows, start = found[name]
        is_small = sum(map(len, rows)) <= _MOST_CELLS_WITH_FORMATS
        if _PERCENT.search(styles) and is_small and isinstance(form, MeasurementForm):
            _show_percentages(file, name, rows, start)
        codes = map(html.unescape, _FORMAT.findall(styles.decode(errors="replace"))[:250])
        labels = [re.sub(r'["\\]', "", text) for code in codes for text in _LABEL.findall(code)]
        return rows, start, labels


def _likely_sheets(file: File, names: list[str], form: Form, notes: Notes) -> list[str]:
    if form.sheet is not None:
        return [names[notes.choose(file, "sheet", form.sheet, names, "sheet")]]
    others = [words for kind, words in _SHEET_WORDS.items() if not isinstance(form, kind)]
    matrices = {choice.value for choice in notes.choices if choice.subject == "covariance"}
    names = [name for name in names if name not in matrices]
    return [name for name in names if not any(map(heading(name).has, [_NO_DATA, *others]))] or names


def _show_percentages(file: File, name: str, rows: Rows, start: tuple[int, int]) -> None:
    """Put ``1.4%`` where Excel shows that for 0.014."""
    from openpyxl import load_workbook

    top, left = start
    with warnings.catch_warnings(action="ignore"):  # about Excel features that it leaves out
        sheet = load_workbook(io.BytesIO(file.content), read_only=True)[name]
        cells = sheet.iter_rows(top + 1, top + len(rows), left + 1, left + len(rows[0]))
        for row, formatted in zip(rows, cells, strict=False):
            for index, (value, cell) in enumerate(zip(row, formatted, strict=False)):
                # A percent sign in quotes or after a backslash is only a label.
                scaled = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
                row[index] = f"{100 * value:.12g}%" if scaled and type(value) is float else value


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
