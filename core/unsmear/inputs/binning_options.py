"""How a simulation is binned and turned into a response."""

from math import prod
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats, require_increasing, to_array
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Model, Real

Range = tuple[Real | None, Real | None]
Identification = Literal["migration", "impulses"]


def _range_form(value: Any) -> str:
    nested = isinstance(value, list | tuple) and any(isinstance(v, list | tuple) for v in value)
    return "<several>" if nested else "<one>"


Ranges = Annotated[
    Annotated[Range, Tag("<one>")] | Annotated[list[Range], Tag("<several>")],
    Discriminator(_range_form),
]


def _to_axis(value: Any) -> Floats:
    """An open end, which is null or infinity, becomes NaN."""
    is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    if (
        is_list
        and len(value)
        and isinstance(value[-1], float | np.floating)
        and value[-1] == np.inf
    ):
        value = [*value[:-1], None]
    if not is_list:
        raise InputError("", "must be a list of numbers")
    edges = to_array(value, gaps=True)
    if np.isnan(edges[:-1]).any():
        raise InputError("", "only the last edge may be null, for an open last bin")
    require_increasing("", edges[~np.isnan(edges)])
    return edges


def _to_edges(value: Any) -> Floats | list[Floats]:
    is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 2
    if not (is_list and len(value) and isinstance(value[0], list | tuple | np.ndarray)):
        value = [value]
    if len(value) > limits.MAX_DIMENSIONS:
        raise ValueError(f"has {len(value):,} axes; the limit is {limits.MAX_DIMENSIONS}")
    axes = []
    for index, axis in enumerate(value):
        with input_errors(str(index) if len(value) > 1 else ""):
            axes.append(_to_axis(axis))
    if prod(len(edges) - 1 for edges in axes) > limits.MAX_BINS:
        raise ValueError(f"the limit is {limits.MAX_BINS:,} bins")
    return axes if len(axes) > 1 else axes[0]


def _edges_as_json(edges: Floats | list[Floats]) -> list[Any]:
    if isinstance(edges, list):
        return [_edges_as_json(axis) for axis in edges]
    return [None if np.isnan(edge) else edge for edge in edges.tolist()]


def grid_of(edges: Floats | list[Floats]) -> list[Floats]:
    """The edges along each axis, be there one or several. An open end is NaN."""
    return edges if isinstance(edges, list) else [edges]


_AXIS = {"type": "array", "items": {"anyOf": [{"type": "number"}, {"type": "null"}]}}
Edges = Annotated[
    Floats | list[Floats],
    PlainValidator(_to_edges),
    PlainSerializer(_edges_as_json, when_used="json"),
    WithJsonSchema({"anyOf": [_AXIS, {"type": "array", "items": _AXIS}]}),
]


class BinningOptions(Model):
    """Null means that the choice follows from the events."""

    true_range: Ranges | None = None
    """The part of the true axis to unfold; in several dimensions, a range for each. With a
    detector, the spectrum is taken to be zero outside it."""
    n_true_bins: Annotated[int, Field(ge=2, le=limits.MAX_BINS)] | None = None
    """With a simulation: the number of true bins, placed by K-means."""
    true_edges: Edges | None = None
    """With a simulation: the true bins. A last edge of null leaves the last bin open. In several
    dimensions, a list of edges for each: rectangular bins, with the last axis running fastest."""
    n_measured_bins: Annotated[int, Field(ge=2, le=limits.MAX_BINS)] | None = None
    """With a simulation: the number of measured bins, placed by K-means."""
    measured_edges: Edges | None = None
    """With a simulation: the measured bins, in the same form."""
    identification: Identification | None = None
    """With a simulation: how it becomes a response. The `published` recipe takes `impulses`,
    and everything else the `migration` matrix."""

    @model_validator(mode="after")
    def _check_binning(self) -> Self:
        for side in ("true", "measured"):
            edges, count = getattr(self, f"{side}_edges"), getattr(self, f"n_{side}_bins")
            if edges is not None and count is not None:
                raise InputError(f"n_{side}_bins", f"give this or '{side}_edges', not both")
        for low, high in self.true_ranges:
            if low is not None and high is not None and low >= high:
                raise InputError("true_range", "out of order: give the lower end first")
        return self

    @property
    def true_ranges(self) -> list[Range]:
        """A range for each axis, or none at all."""
        if self.true_range is None:
            return []
        return self.true_range if isinstance(self.true_range, list) else [self.true_range]
