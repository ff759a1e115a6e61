"""System identification by impulses and weighted least squares (Eq. 7 of the method's paper)."""

from typing import cast

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from unsmear.axes.cells import Cells
from unsmear.foundation.arrays import Floats, Indices
from unsmear.foundation.errors import InputError

_FEWEST_IMPULSES = 200
_IMPULSES_PER_BIN = 10
_MOST_TABLE_CELLS = 20_000_000
_BLOCK = 500_000  # Events.


def fit_impulses(
    truth: Floats,
    bins: Indices,
    outcomes: Indices,
    weights: Floats | None,
    cells: Cells,
    migration: Floats,
) -> Floats:
    """Each outcome's probability in each bin. The entries may still be negative.

    ``outcomes`` are the events' channels, with one more for a lost event, and ``migration`` has a
    row for each outcome. Events whose ``bins`` lie past the last are left out.
    """
    wanted = max(_FEWEST_IMPULSES, _IMPULSES_PER_BIN * cells.size) * cells.dimensions**2
    # Each of the two grids has a window more along every axis, for its offset.
    affordable = int((_MOST_TABLE_CELLS / 2 / max(migration.shape)) ** (1 / cells.dimensions)) - 1
    per_axis = min(int(np.ceil((wanted / 2) ** (1 / cells.dimensions))), affordable)
    if per_axis**cells.dimensions < 2 * cells.size:
        raise InputError(
            "options.identification", "there are too many bins for 'impulses'; take 'migration'"
        )
    windows = _Windows(per_axis, cells, len(migration))
    box = np.array([np.nanmin(truth, axis=0), np.nanmax(truth, axis=0)])
    for first in range(0, len(bins), _BLOCK):
        inside = first + np.flatnonzero(bins[first : first + _BLOCK] < cells.size)
        places = _places(truth.take(inside, axis=0), cells, box if cells.box is None else cells.box)
        mass = np.ones(len(inside)) if weights is None else weights[inside]
        windows.add(places, bins[inside], outcomes[inside], mass)
    signals, outputs, events = windows.shares()
    # An empty cell's own variance is zero, so the variances come from the migration matrix.
    expected = np.clip(signals @ migration.T, 0, 1)
    precision = events[:, None] / (expected * (1 - expected) + 1 / (events[:, None] + 1))
    return migration + _least_squares(signals, outputs - expected, precision).T


def _places(truth: Floats, cells: Cells, box: Floats) -> Floats:
    """From 0 to 1 along each axis. On a grid every bin gets an equal part, however narrow."""
    if (grid := cells.grid) is not None:
        return np.minimum(cells.positions(truth) / [len(edges) - 1 for edges in grid], 1)
    return cast(Floats, (truth - box[0]) / np.maximum(box[1] - box[0], 1e-300))


class _Windows:
    """Two grids of windows, half a window apart, so that they overlap by 50%."""

    def __init__(self, per_axis: int, cells: Cells, outcomes: int) -> None:
        self._per_axis, self._grids = per_axis, (2, *[per_axis + 1] * cells.dimensions)
        count = int(np.prod(self._grids))
        self._by_bin = np.zeros((count, cells.size))
        self._by_outcome = np.zeros((count, outcomes))
        self._squares = np.zeros(count)

    def add(self, places: Floats, bins: Indices, outcomes: Indices, mass: Floats) -> None:
        for grid in (0, 1):
            steps = (places * self._per_axis + grid / 2).astype(np.intp)
            windows = np.ravel_multi_index((grid, *steps.T), self._grids)
            for table, columns in ((self._by_bin, bins), (self._by_outcome, outcomes)):
                np.add.at(table.ravel(), windows * table.shape[1] + columns, mass)
            np.add.at(self._squares, windows, mass**2)

    def shares(self) -> tuple[sparse.csr_array, Floats, Floats]:
        """For each window with events: its shares by bin and by outcome, and its weight."""
        totals = self._by_outcome.sum(axis=1)
        filled = np.flatnonzero(totals > 1e-9 * np.sqrt(self._squares))
        return (
            sparse.csr_array(self._by_bin[filled] / totals[filled, None]),
            self._by_outcome[filled] / totals[filled, None],
            totals[filled] ** 2 / self._squares[filled],
        )


def _least_squares(signals: sparse.csr_array, outputs: Floats, precision: Floats) -> Floats:
    """Every column of ``outputs`` against ``signals`` at once, each with its own weights."""
    shape = (signals.shape[1], outputs.shape[1])
    scale = np.maximum(signals.power(2).T @ precision, 1e-300) ** -0.5

    def normal(vector: Floats) -> Floats:
        folded = signals @ (scale * vector.reshape(shape))
        return cast(Floats, (scale * (signals.T @ (precision * folded))).ravel())

    operator = LinearOperator((scale.size, scale.size), normal, dtype=np.float64)
    target = scale * (signals.T @ (precision * outputs))
    solution, _ = cg(operator, target.ravel(), rtol=1e-10, maxiter=200)
    return cast(Floats, scale * solution.reshape(shape))
