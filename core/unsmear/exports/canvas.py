"""Figures and axes in one style, made without pyplot's global state."""

import math
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from unsmear.exports.style import EAST_ASIAN, INK, MUTED, RULE, drawable, is_east_asian
from unsmear.results.blocks import Scale
from unsmear.results.wording import power_of_ten, typeset

WIDTH = 7.0  # inches
LEFT, RIGHT = 0.78, 6.88

# Under a name of our own, since a system may have another cut of this typeface.
_FAMILIES = ["DejaVu Sans", "Unsmear East Asian"]
fontManager.ttflist.append(
    FontEntry(str(EAST_ASIAN), name=_FAMILIES[1], weight=400, size="scalable")
)


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), dpi=200, facecolor="white")


def picture(figure: Figure) -> Image.Image:
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombuffer("RGBA", size, pixels).convert("RGB")


def new_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Placed in inches: a layout engine would draw everything twice."""
    tall = figure.get_figheight()
    axes = figure.add_axes((left / WIDTH, bottom / tall, width / WIDTH, height / tall))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(color=MUTED, linewidth=0.6)
    axes.tick_params(color=MUTED, labelcolor=INK, labelsize=7, length=2.5, width=0.6)
    axes.grid(color=RULE, linewidth=0.4)
    axes.set_axisbelow(True)
    return axes


def as_plain(text: Text, size: float = 8, colour: str = INK) -> Text:
    """So that a dollar sign in users' text starts no formula, and every script has glyphs."""
    text.set(fontsize=size, color=colour, parse_math=False)
    if any(map(is_east_asian, text.get_text())):
        text.set_fontfamily(_FAMILIES)
    return text


def set_scale(axes: Axes, which: Literal["x", "y"], scale: Scale) -> None:
    """Labels need no formula typesetting, which is slow."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    as_plain(axis.set_label_text(drawable(scale.title, 80 if which == "x" else 44)))
    if scale.spacing == "log":
        axes.set(**{f"{which}scale": "log"})
        axis.set_major_locator(LogLocator(numticks=16 if which == "x" else 8))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_decade))
    elif scale.spacing == "named":
        names = [drawable(name, 11) for name in scale.labels]
        axis.set_ticks(range(len(names)), names)
        axis.grid(False)
        crowded = len(names) * (max(map(len, names)) + 1) > 143 * axes.get_position().width
        for label in axis.get_ticklabels():
            as_plain(label, 6 if crowded else 7)
            if crowded:
                label.set(rotation=40, ha="right", rotation_mode="anchor")
    else:
        whole = scale.spacing == "whole"
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(FuncFormatter(tick))
    if scale.limits:
        axes.set(**{f"{which}lim": scale.limits})


def tick(value: float, _position: int | None = None) -> str:
    return typeset(f"{value / 1e5:.6g}e5" if 1e5 <= abs(value) < 1e6 else f"{value:.6g}")


def _decade(value: float, _position: int | None = None) -> str:
    exponent = math.log10(value)
    return power_of_ten(round(exponent)) if abs(exponent - round(exponent)) < 1e-9 else tick(value)
