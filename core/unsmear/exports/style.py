"""The colours and the typeface of the plot and the report."""

import threading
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

DRAWING = threading.Lock()
"""Matplotlib and ReportLab both keep state in their fonts, which all threads share."""


def drawable(text: str, most: int | None = None) -> str:
    """Text for the typeface. What it lacks is spelled out, since an empty box would lose it."""
    glyphs = _glyphs()
    line = "".join(c if ord(c) in glyphs else escaped(c) for c in printable(text))
    return line if most is None else shortened(line, most)


@cache
def _glyphs() -> frozenset[int]:
    regular, bold = (
        FT2Font(str(FONTS / name)).get_charmap()
        for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")
    )
    # ReportLab maps no character beyond the basic plane back to text.
    return frozenset(code for code in regular.keys() & bold.keys() if code <= 0xFFFF)
