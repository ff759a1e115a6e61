"""Simulated events in their bins and channels, and in the finer parts that the fit tells apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from unsmear.axes.cells import Cells, as_table
from unsmear.axes.voronoi import neighbour_distances
from unsmear.foundation.arrays import Floats, Indices
from unsmear.inputs.origin import SHELL_BOUNDS, SHELLS, STRETCH_BOUNDS, STRETCH_PLACES

# Bins are cut into about this many slices in all, and none into more than eight. With more bins
# than this, each is too narrow for the shape inside it to matter.
_SLICES = 120
# Fitting the outside bins of more cells than this would take minutes.
_MOST_CELLS_WITH_OUTSIDE = 200


@dataclass(frozen=True)
class Binned:
    truth: Floats
    """A row per event."""
    weights: Floats | None
    cells: Cells
    channels: Cells
    bins: Indices
    """Each event's bin; one past the last if it is out of range, and two past for a fake."""
    outcomes: Indices
    """Each event's channel; one past the last if it was lost."""

    def tally(self, weights: Floats | None) -> Floats:
        """The rows are the channels, then the lost events. The columns are the true bins, then
        the values out of range, then the fakes."""
        rows, columns = self.channels.size + 1, self.cells.size + 2
        entries = self.outcomes * columns
        entries += self.bins
        sums = np.bincount(entries, weights, rows * columns)
        return sums.reshape(rows, columns).astype(np.float64)

    @property
    def slices(self) -> int:
        """Of each bin."""
        cells = self.cells
        slices = min(_SLICES // cells.size, 8) if cells.dimensions == 1 else 2**cells.dimensions
        return slices if 0 < slices * cells.size <= 4 * _SLICES else 1

    @property
    def stretches(self) -> int:
        """Beyond the range; 1 if they are not told apart."""
        if self.cells.edges is not None:
            return len(STRETCH_PLACES)
        if self.cells.size > _MOST_CELLS_WITH_OUTSIDE:
            return 1
        return SHELLS * self.cells.size * self.slices

    @cached_property
    def parts(self) -> Indices:
        """Each event's part: the slices bin by bin, then the stretches, then one for the fakes."""
        size, slices = self.cells.size, self.slices
        parts = np.full(len(self.bins), size * slices + self.stretches)
        inside, outside = self.bins < size, self.bins == size
        bins = self.bins[inside]
        parts[inside] = bins * slices + self._slice(self.truth.compress(inside, axis=0), bins)
        if outside.any():
            parts[outside] = size * slices + self._stretch(self.truth.compress(outside, axis=0))
        return parts

    def _slice(self, truth: Floats, bins: Indices) -> Indices | int:
        cells, slices = self.cells, self.slices
        if slices == 1:
            return 0
        if cells.edges is None:
            above = truth > cast(Floats, cells.centroids).take(bins, axis=0)
            return cast(Indices, above @ 2 ** np.arange(cells.dimensions)[::-1])
        places = (truth[:, 0] - cells.edges[bins]) * (slices / np.diff(cells.edges))[bins]
        return np.minimum(places, slices - 1).astype(np.intp)

    def _stretch(self, truth: Floats) -> Indices | int:
        cells = self.cells
        if (edges := cells.edges) is not None:
            below = edges[0] + STRETCH_BOUNDS * (edges[1] - edges[0])
            above = edges[-1] + STRETCH_BOUNDS * (edges[-1] - edges[-2])
            return np.searchsorted(np.where(STRETCH_BOUNDS < 0, below, above), truth[:, 0])
        if self.stretches == 1:
            return 0
        nearest = np.clip(truth, *cast(Floats, cells.box))
        if cells.axes is not None:
            distances = np.linalg.norm(cells.positions(truth) - cells.positions(nearest), axis=1)
        else:
            scales = 1.0 if cells.scales is None else cells.scales
            spacing = neighbour_distances(cast(Floats, cells.centroids) / scales).mean()
            distances = np.linalg.norm((truth - nearest) / scales, axis=1) / spacing
        shells: Indices = np.searchsorted(SHELL_BOUNDS, distances)
        bins = cells.locate(nearest)
        return cast(Indices, (shells * cells.size + bins) * self.slices + self._slice(truth, bins))

    def agreement(self, measured: Floats) -> tuple[Floats, Floats] | None:
        """Each bin's purity and stability, among the events that have both values. None unless the
        measured values are estimates of the true ones, in the same unit."""
        size, both = self.cells.size, self.bins <= self.cells.size
        if as_table(measured).shape[1] != self.cells.dimensions:
            return None
        both &= ~np.isnan(as_table(measured)[:, 0])
        true, found = self.bins[both], self.cells.locate(measured.compress(both, axis=0))
        if 2 * np.count_nonzero((true < size) & (found < size)) < np.count_nonzero(true < size):
            return None
        weights = None if self.weights is None else self.weights[both]
        stayed, *totals = (
            np.bincount(bins, weights, size + 1)[:size]
            for bins in (np.where(true == found, true, size), found, true)
        )
        purity, stability = (stayed / np.where(total > 0, total, np.inf) for total in totals)
        return purity.clip(0, 1), stability.clip(0, 1)
