"""System identification by impulses and weighted least squares (Eq. 7 of the method's paper)."""

from typing import cast

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from unsmear.arrays import Floats, Indices
from unsmear.errors import InputError
from unsmear.identification.cells import Cells

_FEWEST_IMPULSES = 200
_IMPULSES_PER_BIN = 10
_MOST_TABLE_CELLS = 20_000_000


def fit_impulses(
    truth: Floats,
    bins: Indices,
    outcomes: Indices,
    weights: Floats | None,
    cells: Cells,
    migration: Floats,
) -> Floats:
    """Each outcome's probability in each bin. The entries may still be negative.

    The events all lie in the true range. ``outcomes`` are their channels, with one more for a
    lost event, and ``migration`` has a row for each outcome.
    """
    wanted = max(_FEWEST_IMPULSES, _IMPULSES_PER_BIN * cells.size) * cells.dimensions**2
    if wanted * len(migration) > _MOST_TABLE_CELLS:
        raise InputError(
            "options.identification", "there are too many bins for 'impulses'; take 'migration'"
        )
    mass = np.ones(len(bins)) if weights is None else weights
    places = _places(truth, cells) * np.ceil((wanted / 2) ** (1 / cells.dimensions))
    # Two grids of windows, half a window apart, overlap by 50%.
    tallies = [
        _tally(_windows(places + shift), bins, outcomes, mass, migration.shape)
        for shift in (0.0, 0.5)
    ]
    signals = sparse.vstack([tally[0] for tally in tallies], format="csr")
    outputs, events = (np.concatenate([tally[part] for tally in tallies]) for part in (1, 2))
    # An empty cell's own variance is zero, so the variances come from the migration matrix.
    expected = np.clip(signals @ migration.T, 0, 1)
    precision = events[:, None] / (expected * (1 - expected) + 1 / (events[:, None] + 1))
    return migration + _least_squares(signals, outputs - signals @ migration.T, precision).T


def _places(truth: Floats, cells: Cells) -> Floats:
    """From 0 to 1 along each axis. On one axis every bin gets an equal part, however narrow."""
    if cells.edges is not None:
        return np.interp(truth, cells.edges, np.linspace(0, 1, len(cells.edges)))
    low = truth.min(axis=0)
    return cast(Floats, (truth - low) / np.maximum(truth.max(axis=0) - low, 1e-300))


def _windows(places: Floats) -> Indices:
    steps = places.astype(np.intp)
    return cast(Indices, np.ravel_multi_index(tuple(steps.T), tuple(steps.max(axis=0) + 1)))


def _tally(
    windows: Indices, bins: Indices, outcomes: Indices, mass: Floats, shape: tuple[int, ...]
) -> tuple[sparse.csr_array, Floats, Floats]:
    """For each window with events: its shares by bin and by outcome, and its effective events."""
    totals = np.bincount(windows, mass)
    filled = np.flatnonzero(totals > 0)
    by_bin = sparse.csr_array((mass, (windows, bins)), shape=(len(totals), shape[1]))
    by_outcome = np.bincount(windows * shape[0] + outcomes, mass, len(totals) * shape[0])
    return (
        sparse.diags_array(1 / totals[filled]) @ by_bin[filled],
        by_outcome.reshape(len(totals), -1)[filled] / totals[filled, None],
        totals[filled] ** 2 / np.bincount(windows, mass**2)[filled],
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
