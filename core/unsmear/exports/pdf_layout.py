"""The report's pages, and the pieces that fill them. All text goes in as text, never as markup."""

import io
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any
from xml.sax.saxutils import escape

from matplotlib.figure import Figure
from reportlab import rl_config
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import (
    BaseDocTemplate,
    CondPageBreak,
    Flowable,
    Frame,
    KeepTogether,
    PageTemplate,
    Paragraph,
    Table,
)

from unsmear.exports.canvas import picture
from unsmear.exports.style import (
    EAST_ASIAN,
    FONTS,
    INK,
    MUTED,
    RULE,
    SHADE,
    drawable,
    is_east_asian,
)
from unsmear.results.record import Laboratory

Piece = Any  # A ReportLab flowable, which has no types.

REGULAR, BOLD, MONO = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono"
_MARGIN = 18 * mm
_WIDTH = A4[0] - 2 * _MARGIN
_SIZE, _PADDING = 8, 4
_UNBREAKABLE = re.compile(r" (?==)|(?<=[=²]) ")  # The spaces in "k = 2" and "cm² s".
_ALL = ((0, 0), (-1, -1))
_CELL_RULES = (
    ("FONT", *_ALL, REGULAR, _SIZE, 1.35 * _SIZE),
    ("TEXTCOLOR", *_ALL, INK),
    ("VALIGN", *_ALL, "TOP"),
    *((f"{side}PADDING", *_ALL, _PADDING) for side in ("LEFT", "RIGHT")),
    ("TOPPADDING", *_ALL, 1.5),
    ("BOTTOMPADDING", *_ALL, 1),
)

for _font in (REGULAR, BOLD, MONO):
    registerFont(TTFont(_font, str(FONTS / f"{_font}.ttf")))
# ASCII85 makes pictures a quarter larger, and is encoded in pure Python.
rl_config.useA85 = 0


def text(
    content: str, font: str = REGULAR, size: float = _SIZE, colour: str = INK, **style: float
) -> Piece:
    look = ParagraphStyle(
        "", fontName=font, fontSize=size, leading=1.35 * size, textColor=colour, **style
    )
    runs = (
        (other, escape("".join(run))) for other, run in groupby(drawable(content), is_east_asian)
    )
    markup = (f'<font name="{_east_asian()}">{run}</font>' if other else run for other, run in runs)
    return Paragraph(_UNBREAKABLE.sub("&nbsp;", "".join(markup)), look)


@cache
def _east_asian() -> str:
    """The typeface is large, so only a report that needs it reads it."""
    registerFont(TTFont(EAST_ASIAN.stem, str(EAST_ASIAN)))
    return EAST_ASIAN.stem


def letterhead(title: str, laboratory: Laboratory | None) -> list[Piece]:
    """The title, and across from it who answers for the document."""
    headline = text(title, BOLD, 19)
    if laboratory is None:
        return [headline]
    address = filter(str.strip, laboratory.address.splitlines())
    sender = [text(laboratory.name, BOLD, 9, alignment=TA_RIGHT)]
    sender += [text(line, colour=MUTED, alignment=TA_RIGHT) for line in address]
    rules = [("VALIGN", *_ALL, "TOP"), ("LEFTPADDING", *_ALL, 0), ("RIGHTPADDING", *_ALL, 0)]
    return [Table([[headline, sender]], _widths([1, 1]), style=rules, splitInRow=1)]


def note(content: str) -> Piece:
    return text(content, size=7, colour=MUTED, spaceBefore=3, spaceAfter=3)


def heading(title: str, room: float = 25, size: float = 10.5) -> list[Piece]:
    """A heading, which starts a new page unless ``room`` millimetres are left on this one."""
    return [CondPageBreak(room * mm), heading_text(title, size)]


def heading_text(title: str, size: float = 10.5) -> Piece:
    return text(title, BOLD, size, spaceBefore=12, spaceAfter=4)


def together(pieces: list[Piece]) -> Piece:
    return KeepTogether(pieces)


def banner(headline: str, detail: str, colour: str, loud: bool) -> Piece:
    lines = [
        [text(headline, BOLD, 12, "#ffffff" if loud else colour)],
        [text(detail, colour="#ffffff" if loud else INK)],
    ]
    rules = [
        ("BACKGROUND", *_ALL, colour if loud else SHADE),
        ("LINEBEFORE", (0, 0), (0, -1), 3, colour, "butt"),
        ("LEFTPADDING", *_ALL, 10),
        ("TOPPADDING", (0, 0), (-1, 0), 7),
        ("TOPPADDING", (0, 1), (-1, 1), 0),
        ("BOTTOMPADDING", (0, -1), (-1, -1), 7),
    ]
    return Table(lines, [_WIDTH], style=rules, spaceBefore=8, spaceAfter=8, splitInRow=1)


def table(lines: Sequence[Sequence[str]], strong_rows: int) -> Piece:
    """A heading row and figures. Headings wrap between words, so that figures need not."""
    widths = _widths([_column_width(cells) for cells in zip(*lines, strict=True)])
    cells = [
        [
            _figure_cell(content, width, BOLD if row <= strong_rows else REGULAR, column > 0)
            for column, (content, width) in enumerate(zip(line, widths, strict=True))
        ]
        for row, line in enumerate(lines)
    ]
    rules = [
        *_CELL_RULES,
        ("FONT", (0, 0), (-1, strong_rows), BOLD, _SIZE, 1.35 * _SIZE),
        ("VALIGN", (0, 0), (-1, 0), "BOTTOM"),
        ("ALIGN", (1, 0), (-1, -1), "RIGHT"),
        ("LINEBELOW", (0, 0), (-1, 0), 0.7, INK),
        ("ROWBACKGROUNDS", (0, 1), (-1, -1), [None, SHADE]),
    ]
    return Table(cells, widths, style=rules, repeatRows=1, spaceBefore=6)


def facts(rows: Iterable[tuple[str, str]], columns: int = 1, font: str = REGULAR) -> list[Piece]:
    """Names and values, running down one column or several."""
    pairs = list(rows)
    if not pairs:
        return []
    widths = _widths([1, 3] if columns == 1 else [5, 3] * columns)
    depth = -(-len(pairs) // columns)
    cells: list[list[Piece]] = [[] for _ in range(depth)]
    for index in range(depth * columns):
        name, value = pairs[index] if index < len(pairs) else ("", "")
        cells[index % depth] += [text(name, colour=MUTED), _cell(value, widths[1], font)]
    rules = [*_CELL_RULES, ("FONTNAME", *_ALL, font), ("LINEBELOW", *_ALL, 0.3, RULE)]
    return [Table(cells, widths, style=rules, splitInRow=1)]


def signatures(*roles: str) -> Piece:
    """For each role, lines to write a name, a date and a signature on."""
    labels = ("Name", "", "Date", "", "Signature")
    cells: list[list[Piece]] = []
    rules: list[Any] = [
        ("LEFTPADDING", *_ALL, 0),
        ("TOPPADDING", *_ALL, 1),
        ("NOSPLIT", *_ALL),
        ("VALIGN", *_ALL, "TOP"),
    ]
    for role in roles:
        cells += [[text(role, BOLD)], [text(label, size=7, colour=MUTED) for label in labels]]
        row = len(cells) - 1
        rules += [("LINEABOVE", (at, row), (at, row), 0.5, MUTED) for at in (0, 2, 4)]
    heights = [14 * mm, 9 * mm] * len(roles)
    return Table(cells, _widths([12, 1, 6, 1, 14]), heights, style=rules, spaceBefore=2 * mm)


class Picture(Flowable):  # type: ignore[misc]
    """A figure across the page."""

    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.image = ImageReader(picture(figure))
        self.width = _WIDTH
        self.height = _WIDTH * figure.get_figheight() / figure.get_figwidth()

    def draw(self) -> None:
        self.canv.drawImage(self.image, 0, 0, self.width, self.height)


def document(pieces: list[Piece], title: str, footer: str, warning: str, colour: str) -> bytes:
    """Every page has the footer and the warning, since pages get parted."""

    def finish_page(canvas: Any, _template: Any) -> None:
        line = text(drawable(footer, 140), size=6.5, colour=MUTED)
        _, height = line.wrap(_WIDTH - 60, _MARGIN)
        line.drawOn(canvas, _MARGIN, 10 * mm + 6.5 - height)
        canvas.setFont(REGULAR, 6.5)
        canvas.setFillColor(MUTED)
        canvas.drawRightString(_MARGIN + _WIDTH - 22, 10 * mm, f"Page {canvas.getPageNumber()}")
        canvas.doForm("page_count")
        canvas.setFont(BOLD, 8)
        canvas.setFillColor(colour)
        canvas.drawRightString(_MARGIN + _WIDTH, A4[1] - 10 * mm, warning)

    content = io.BytesIO()
    frame = Frame(_MARGIN, 16 * mm, _WIDTH, A4[1] - 31 * mm, 0, 0, 0, 0)
    pages = BaseDocTemplate(
        content,
        pagesize=A4,
        pageTemplates=[PageTemplate(frames=[frame], onPageEnd=finish_page)],
        title=title,
        author="",
        subject="",
        creator="Unsmear",
        initialFontName=REGULAR,
    )
    pages.build([*pieces, _PageCount()])
    return content.getvalue()


class _PageCount(Flowable):  # type: ignore[misc]
    """Placed last, it fills in the count that every page's footer refers to."""

    def draw(self) -> None:
        self.canv.beginForm("page_count")
        self.canv.setFont(REGULAR, 6.5)
        self.canv.setFillColor(MUTED)
        self.canv.drawString(_MARGIN + _WIDTH - 20, 10 * mm, f"of {self.canv.getPageNumber()}")
        self.canv.endForm()


def _widths(shares: Sequence[float]) -> list[float]:
    return [_WIDTH * share / sum(shares) for share in shares]


def _column_width(cells: Sequence[str]) -> float:
    """Roughly, in digits."""
    title, *figures = cells
    longest = max(map(len, [*title.split(), *"\n".join(figures).split("\n")]), default=0)
    return min(max(longest, len(title) / 2), 30) + 3


def _figure_cell(content: str, width: float, font: str, right: bool) -> Piece:
    """What follows a line break is an aside, such as an interval."""
    first, *asides = content.split("\n")
    if not asides:
        return _cell(content, width, font, right)
    side = TA_RIGHT if right else TA_LEFT
    smaller = [text(aside, size=7, colour=MUTED, alignment=side) for aside in asides]
    return [text(first, font, alignment=side), *smaller]


def _cell(content: str, width: float, font: str, right: bool = False) -> Piece:
    """A plain string where it fits on one line, which is many times quicker to lay out."""
    line = drawable(content)
    fits = stringWidth(line, font, _SIZE) <= width - 2 * _PADDING
    if fits and not any(map(is_east_asian, line)):
        return line
    return text(content, font, alignment=TA_RIGHT if right else TA_LEFT)
