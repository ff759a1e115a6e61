"""What a presentation is made of. Every renderer draws every kind of block.

All text is final, and is never markup. In an array, NaN marks a place with nothing to draw.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TypeVar

import numpy as np
import orjson
from pydantic import BaseModel

from unsmear.foundation.arrays import Floats
from unsmear.results.wording import settings

Tone = Literal["good", "warn", "bad"]
Ink = Tone | Literal["main", "second", "data"]
"""What a curve stands for."""
COLOURS: dict[Ink, str] = {
    "good": "#1d7044",
    "warn": "#a35a00",
    "bad": "#b3261e",
    "main": "#1f5fa8",
    "second": "#c4560c",
    "data": "#1c2733",
}
PALETTE = (
    COLOURS["main"],
    COLOURS["second"],
    "#009e73",
    "#8e44ad",
    "#b8860b",
    "#cc79a7",
    "#56b4e9",
)
"""For curves that stand for equals."""


@dataclass(frozen=True)
class Block:
    kind: str = field(init=False)
    placement: Literal["open", "folded", "appendix"] = field(default="open", kw_only=True)
    """The page folds the last two away under their titles. The report ends with its appendix."""
    excerpt: str | None = field(default=None, kw_only=True)
    """If this is only a part, or none, of something large: the offer to load the whole."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", type(self).__name__)


@dataclass(frozen=True)
class Note(Block):
    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Table(Block):
    """Each row is a name and its figures."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    style: Literal["plain", "first_stressed"] = "plain"


@dataclass(frozen=True)
class Facts(Block):
    """Each row is a name and its value."""

    title: str
    rows: Sequence[tuple[str, str]]
    style: Literal["plain", "hashes", "settings"] = "plain"

    @classmethod
    def of(cls, model: BaseModel, title: str = "The method’s figures") -> Self:
        """Each single value in a model, under its name in the API."""
        rows = list(settings(model.model_dump(), lists=False))
        return cls(title, rows, "settings", placement="folded")


@dataclass(frozen=True)
class Scale:
    """One axis of a chart. Without ``limits``, it fits the data."""

    title: str
    spacing: Literal["linear", "log", "whole", "named"] = "linear"
    limits: tuple[float, float] | None = None
    labels: Sequence[str] = ()
    """What to call each point. With ``named`` spacing, these stand at 0, 1, 2 and so on."""

    @classmethod
    def around(cls, title: str, values: Floats, top: float = 0) -> Self:
        """From zero or, if that suits, logarithmic. It reaches at least to ``top``."""
        top = max(top, float(values.max()))
        if spans_decades(values):
            return cls(title, "log", (float(values[values > 0].min()) / 3, 3 * top))
        return cls(title, limits=(0, 1.06 * top) if values.min() >= 0 < top else None)


def spans_decades(values: Floats) -> bool:
    """Whether a linear axis would flatten a good part of the values, few of which are zero."""
    positive = values[values > 0]
    if len(positive) < max(0.8 * np.isfinite(values).sum(), 2):
        return False
    return bool(np.quantile(positive, 0.2) < positive.max() / 200)


@dataclass(frozen=True)
class Series:
    name: str
    style: Literal["steps", "line", "dots", "cloud", "dashes", "bars"]
    """A cloud is too many dots to tell apart."""
    x: Floats
    """For steps, the edges: one more than there are values."""
    y: Floats
    ink: Ink = "main"
    interval: tuple[Floats, Floats] | None = None
    """The ends of a band around steps or a line, or of the error bars on dots."""
    interval_name: str = ""
    in_legend: bool = True
    dashed: bool = False
    colour: str | None = None
    """In place of the ink's, where there are more curves than inks."""


@dataclass(frozen=True)
class Chart(Block):
    title: str
    x: Scale
    y: Scale
    series: Sequence[Series]
    marks: Mapping[str, float] = field(default_factory=dict)
    """Upright lines, by name."""
    gaps: Mapping[str, Sequence[tuple[float, float]]] = field(default_factory=dict)
    """Shaded stretches of the x axis, by name."""
    tolerance: float | None = None
    """Shaded on both sides of y = 0."""
    other_y: Scale | None = None
    """The y axis that a reader may switch to: logarithmic for a linear one, and the reverse."""
    below: "Chart | None" = None
    """A low chart on the same x axis."""


@dataclass(frozen=True)
class Views(Block):
    """Charts of one thing, by the names on a switch. Paper has only the ``usual`` one."""

    charts: Mapping[str, Chart]
    usual: str


@dataclass(frozen=True)
class CellMap(Block):
    """A value at each of some points in several dimensions."""

    title: str
    coordinates: Mapping[str, Floats]
    values: Floats
    grid: tuple[Floats, Floats] | None = None
    """The edges, if the cells are rectangles in a plane. The second axis runs fastest."""


@dataclass(frozen=True)
class Correlations(Block):
    """A square matrix of values from −1 to 1."""

    title: str
    axis_title: str
    places: Floats
    values: Floats


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Banner:
    tone: Tone
    headline: str
    detail: str
    fit_in_brief: str


@dataclass(frozen=True)
class KeyFigure:
    title: str
    value: str
    unit: str
    interval_name: str
    interval: str
    warning: str


Plot = Chart | Views | CellMap | Correlations
_B = TypeVar("_B", bound=Block)


@dataclass(frozen=True)
class Presentation:
    origin: str
    """What it takes, beside the inputs, to get the same numbers again."""
    filing: Sequence[tuple[str, str]]
    """What tells the job from others, on paper."""
    banners: Sequence[Banner]
    key_figures: Sequence[KeyFigure]
    sections: Mapping[str, Section]
    """In the report's order. A renderer may pick some by name, for a place of their own."""

    def blocks(self, section: str, kind: type[_B]) -> list[_B]:
        found = self.sections[section].blocks if section in self.sections else ()
        return [block for block in found if isinstance(block, kind)]

    def to_json(self) -> bytes:
        return orjson.dumps(self, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY)
