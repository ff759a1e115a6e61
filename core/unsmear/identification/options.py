"""How a simulation is binned and turned into a response."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from unsmear import limits
from unsmear.arrays import Vector
from unsmear.model import Model, Real

Range = tuple[Real | None, Real | None]


def _range_form(value: Any) -> str:
    nested = isinstance(value, list | tuple) and any(isinstance(v, list | tuple) for v in value)
    return "<several>" if nested else "<one>"


Ranges = Annotated[
    Annotated[Range, Tag("<one>")] | Annotated[list[Range], Tag("<several>")],
    Discriminator(_range_form),
]


class BinningOptions(Model):
    """Null means that the choice follows from the events."""

    true_range: Ranges | None = None
    """The part of the true axis to unfold; in several dimensions, a range for each."""
    n_true_bins: Annotated[int, Field(ge=2, le=limits.MAX_BINS)] | None = None
    """With a simulation: the number of true bins, placed by K-means."""
    true_edges: Vector | None = None
    """With a simulation: the true bins."""
    n_measured_bins: Annotated[int, Field(ge=2, le=limits.MAX_BINS)] | None = None
    """With a simulation: the number of measured bins, placed by K-means."""
    measured_edges: Vector | None = None
    """With a simulation: the measured bins."""
