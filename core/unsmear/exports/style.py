"""The colours and the typefaces of the plot and the report."""

import threading
import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

from unsmear.results.blocks import COLOURS as COLOURS
from unsmear.results.wording import escaped, printable, shortened

INK = COLOURS["data"]
MUTED = "#5d6b7a"
RULE = "#d5dbe1"
SHADE = "#f1f4f7"

# DejaVu comes with Matplotlib, and covers the Latin, Greek and Cyrillic scripts.
FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
# Chinese, Japanese and Korean. It has TrueType outlines, the only kind that ReportLab embeds.
EAST_ASIAN = Path(__file__).parents[1] / "data" / "fonts" / "DroidSansFallback.ttf"

DRAWING = threading.Lock()
"""Matplotlib and ReportLab both keep state in their fonts, which all threads share."""


def drawable(text: str, most: int | None = None) -> str:
    """What both typefaces lack is spelled out, since an empty box would lose it."""
    line = "".join(
        c if c in _western() or is_east_asian(c) else escaped(c)
        for c in printable(unicodedata.normalize("NFC", text))
    )
    return line if most is None else shortened(line, most)


def is_east_asian(character: str) -> bool:
    """Whether only the second typeface has it."""
    return character not in _western() and character in _characters(EAST_ASIAN)


@cache
def _western() -> frozenset[str]:
    return _characters(FONTS / "DejaVuSans.ttf") & _characters(FONTS / "DejaVuSans-Bold.ttf")


@cache
def _characters(font: Path) -> frozenset[str]:
    # ReportLab maps no character beyond the basic plane back to text.
    return frozenset(chr(code) for code in FT2Font(str(font)).get_charmap() if code <= 0xFFFF)
