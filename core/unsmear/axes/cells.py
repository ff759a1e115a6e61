"""Bins on one axis, rectangles or Voronoi cells on several, and which an event falls in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import scipy

from unsmear.foundation.arrays import Floats, Indices, Mask

# Comparing a cached block with every edge beats a binary search, whose branches cannot be foreseen.
_FEW_EDGES, _BLOCK = 128, 32_768


@dataclass(frozen=True)
class Cells:
    """Either ``edges`` or ``centroids``."""

    edges: Floats | None = None
    centroids: Floats | None = None
    scales: Floats | None = None
    """What each axis is divided by before distances to the centroids are taken."""
    volumes: Floats | None = None
    box: Floats | None = None
    """The lowest and the highest corner. Without it, the outer cells are open-ended."""
    axes: list[Floats] | None = None
    """Beside the ``centroids`` of rectangles: the edges along each axis, the last one fastest."""

    @property
    def open_ended(self) -> list[bool] | None:
        """For each axis, whether the box has no upper end; None if it is closed on all."""
        if self.box is None or np.isfinite(self.box[1]).all():
            return None
        return [bool(end) for end in np.isinf(self.box[1])]

    @property
    def ranges(self) -> list[tuple[float | None, float | None]] | None:
        """The box along each axis, with None for an open end."""
        if self.box is None:
            return None
        low, high = ([None if np.isinf(end) else end for end in row] for row in self.box.tolist())
        return list(zip(low, high, strict=True))

    @property
    def grid(self) -> list[Floats] | None:
        """The edges along each axis, be there one or several; None for Voronoi cells."""
        return self.axes if self.edges is None else [self.edges]

    @property
    def size(self) -> int:
        return len(self.edges) - 1 if self.edges is not None else len(cast(Floats, self.centroids))

    @property
    def dimensions(self) -> int:
        return 1 if self.centroids is None else int(self.centroids.shape[1])

    def locate(self, events: Floats) -> Indices:
        """Each event's cell, or ``size`` if it has no value or lies outside the box."""
        table = as_table(events)
        inside = ~np.isnan(table[:, 0]) if self.box is None else in_box(table, self.box)
        if (grid := self.grid) is not None:
            cells = _edges_below(grid[0][1:-1], table[:, 0])
            for edges, values in zip(grid[1:], table.T[1:], strict=True):
                cells *= len(edges) - 1
                cells += _edges_below(edges[1:-1], values)
            cells[~inside] = self.size
            return cells
        scales = 1.0 if self.scales is None else self.scales
        cells = np.full(len(table), self.size)
        tree = scipy.spatial.KDTree(cast(Floats, self.centroids) / scales)
        cells[inside] = tree.query(table[inside] / scales)[1]
        return cells

    def positions(self, table: Floats) -> Floats:
        """Along each axis of the grid, in bins from its first edge."""
        grid = cast(list[Floats], self.grid)
        return np.column_stack(
            [
                along(values, edges, np.arange(len(edges), dtype=np.float64))
                for values, edges in zip(table.T, grid, strict=True)
            ]
        )

    def describe(self, index: int) -> str:
        if (grid := self.grid) is not None:
            places = np.unravel_index(index, [len(edges) - 1 for edges in grid])
            ends = [edges[at : at + 2].copy() for edges, at in zip(grid, places, strict=True)]
            for pair, edges, is_open in zip(ends, grid, self.open_ended or (), strict=False):
                pair[1] = np.inf if is_open and pair[1] == edges[-1] else pair[1]
            return f"{index} ({', '.join(f'{low:g} to {high:g}' for low, high in ends)})"
        centroid = cast(Floats, self.centroids)[index]
        return f"{index} (around {', '.join(f'{value:g}' for value in centroid)})"


def _edges_below(edges: Floats, values: Floats) -> Indices:
    """How many edges each value has reached."""
    edges = _rounded_like(edges, values)
    if len(edges) > _FEW_EDGES:
        return np.searchsorted(edges, values, side="right")
    counts = np.zeros(len(values), dtype=np.uint8)
    for first in range(0, len(values), _BLOCK):
        block = np.ascontiguousarray(values[first : first + _BLOCK])
        reached = counts[first : first + _BLOCK]
        for edge in edges:
            reached += (block >= edge).view(np.uint8)
    return counts.astype(np.intp)


def _rounded_like(edges: Floats, values: Floats) -> Floats:
    """A value on an edge must stay on it, though it was rounded to single precision."""
    with np.errstate(over="ignore"):
        return edges.astype(np.result_type(values, np.float32), copy=False)


def along(values: Floats, edges: Floats, places: Floats) -> Floats:
    """Interpolated between the edges' ``places``, and continued at the slope of the outer bins."""
    slopes, inside = np.diff(places) / np.diff(edges), values.clip(edges[0], edges[-1])
    beyond = (values - inside) * np.where(values < inside, slopes[0], slopes[-1])
    return np.asarray(np.interp(inside, edges, places) + beyond)


def mesh(axes: Sequence[Floats]) -> Floats:
    """A row for each combination of the axes' values, with the last axis running fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def open_bins(grid: Sequence[Floats]) -> Cells:
    """The outer bins also take whatever lies beyond them."""
    if len(grid) == 1:
        return Cells(edges=grid[0])
    return Cells(
        centroids=mesh([(edges[1:] + edges[:-1]) / 2 for edges in grid]),
        volumes=mesh([np.diff(edges) for edges in grid]).prod(axis=1),
        axes=list(grid),
    )


def closed_bins(grid: Sequence[Floats], open_ended: Sequence[bool] | None = None) -> Cells:
    """They end at their outer edges, but for the upper ends of the ``open_ended`` axes."""
    box = np.array([edges[[0, -1]] for edges in grid]).T
    box[1, list(open_ended or ())] = np.inf
    return replace(open_bins(grid), box=box)


def as_table(events: Floats) -> Floats:
    """A row per event, a column per dimension."""
    return events[:, None] if events.ndim == 1 else events


def in_box(table: Floats, box: Floats) -> Mask:
    inside = np.ones(len(table), dtype=bool)
    for values, low, high in zip(table.T, *_rounded_like(box, table), strict=True):
        inside &= (values >= low) & (values <= high)
    return inside
