"""Bounds on a linear integral that assume nothing but a spectrum that is nowhere negative.

They are its least and its greatest value among the spectra whose χ² lies within a quantile of the
lowest. Each is found by non-negative least squares with one more row, which pulls the integral
towards a target; Newton's method moves the target until χ² has risen by the quantile.
"""

import numpy as np
from numba import njit
from scipy.linalg import solve_triangular
from scipy.special import chdtri, ndtri

from unsmear.axes.channels import neighbour_order
from unsmear.foundation.arrays import Floats, Indices, Mask
from unsmear.inference.linear import cholesky
from unsmear.likelihood.model import ForwardModel
from unsmear.likelihood.noise import Noise
from unsmear.likelihood.problem import Problem

# Of the root of the quantile. The last Newton step, which is not checked, leaves far less.
_PRECISION = 0.02
# The pull outweighs the data by this, so that the integral nearly reaches its target.
_PULL = 10.0
# In σ. A bin that adds less than this to the readings may be fitting their noise.
_NOISE = 3.0
# More channels are summed in runs. That only drops information, so the bounds stay true.
_MOST_CHANNELS = 40


def integral_bounds(
    problem: Problem, model: ForwardModel, contents: Floats, misfit: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """For each integral; NaN for a ratio, or for weights of both signs.

    ``contents`` serve only to say how noisy the channels are.
    """
    observation, alpha = model.observation, problem.request.options.ci_alpha
    signal = observation.signal(contents)
    variances = model.noise(signal, contents, 1.0, misfit).variances
    # With no prior to deceive, the nuisances can enter whole.
    noise = Noise(variances, [each.at(signal, contents) for each in model.shared])
    if len(signal) <= _MOST_CHANNELS:
        sums = noise.whiten(np.eye(len(signal)))
    else:
        on_axis = observation.low is not None
        order = np.arange(len(signal)) if on_axis else neighbour_order(observation.response)
        # Each channel counts by what its signal is worth, so that a noisy one cannot swamp a run.
        sums = np.zeros((_MOST_CHANNELS, len(signal)))
        precisions = (signal + 1) / noise.variances
        sums[np.arange(len(order)) * _MOST_CHANNELS // len(order), order] = precisions[order]
        sums = solve_triangular(cholesky(noise.covariance_of(sums)), sums, lower=True)
    linear = problem.integrands.is_positive & ~problem.integrands.is_mean
    weights = model.parts.weights(problem.integrands.weights[linear])
    matrix = (sums * observation.exposure) @ observation.response
    ends = np.full((2, len(linear)), np.nan)
    gaps: Floats | float = 0.0
    if problem.sight.integrates_neutrons:
        gaps = model.parts.weights(problem.integrands.gaps.max(axis=0)[linear])
    ends[:, linear] = bounds(matrix, sums @ model.net, weights, alpha, gaps)
    scale = np.exp(-ndtri(alpha / 2) * model.scale_uncertainty)
    return ends[0] / scale, ends[1] * scale


def bounds(
    matrix: Floats, data: Floats, integrands: Floats, alpha: float, gaps: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """For each row of ``integrands``, which has no negative entry. Infinite where there is none.

    The errors of ``data`` ≈ ``matrix`` · spectrum are independent, and of variance 1. Each weight
    may be off by its entry in ``gaps``.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    seen = lengths > 0
    columns = np.zeros((seen.sum(), len(data) + 1))
    columns[:, :-1] = (matrix[:, seen] / lengths[seen]).T
    least_and_most = np.array([np.maximum(integrands - gaps, 0), integrands + gaps])
    weights = np.ascontiguousarray(least_and_most[..., seen] / lengths[seen])
    data, best = np.append(data, 0), np.zeros(len(columns))
    lowest = _fit(columns, data, best)
    # In a corner of the spectra that are nowhere negative, one degree of freedom is too few: a bare
    # line needs two, and each bin that the best fit fills with mere noise adds another.
    freedom = 2 + np.count_nonzero((best > 0) & (best < _NOISE))
    low, high = _search(columns, data, weights, best, lowest, np.sqrt(chdtri(freedom, alpha)))
    return low, np.where(integrands[:, ~seen].any(axis=1), np.inf, high)


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    columns: Floats, data: Floats, weights: Floats, best: Floats, lowest: float, reach: float
) -> Floats:
    size = np.sqrt(data @ data) + reach
    found = np.zeros(weights.shape[:2])
    for side, sign in enumerate((-1, 1)):
        # Neighbouring integrals are alike, so each starts where the last one ended.
        contents = best.copy()
        for index in range(weights.shape[1]):
            row = weights[side, index]
            if not row.any():
                continue
            inside, outside = row @ best, max(sign * np.inf, 0.0)
            scale = max(inside, reach * np.median(row[row > 0]))
            target = row @ contents
            if sign * (target - inside) <= 0:
                target = max(inside + sign * scale / 4, 0.0)
            for _ in range(100):
                pull = _PULL * size / max(target, scale)
                columns[:, -1], data[-1] = pull * row, pull * target
                rise = np.sqrt(max(_fit(columns, data, contents) - lowest, 1e-12))
                value = row @ contents
                if rise < reach:
                    inside = value
                else:
                    outside = value
                slope = pull**2 * (target - value) / rise
                step = (reach - rise) / slope if sign * slope > 0 else sign * np.inf
                if abs(rise - reach) < _PRECISION * reach and np.isfinite(step):
                    outside = max(value + step, 0.0)
                    break
                if target == 0 and rise < reach:
                    break
                aim = value + step + (target - value) * reach / rise
                if rise < _PRECISION * reach or not min(inside, outside) < aim < max(
                    inside, outside
                ):
                    aim = 4 * max(inside, scale) if outside == np.inf else (inside + outside) / 2
                    aim *= outside > 0
                target = aim
            found[side, index] = outside
    return found


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _fit(columns: Floats, data: Floats, contents: Floats) -> float:
    """Lawson and Hanson's method, from ``contents`` and into it. The χ² leaves the last row out."""
    count, rows = columns.shape
    basis, triangle = np.empty((rows + 1, rows)), np.zeros((rows + 1, rows + 1))
    active, trial = np.empty(rows + 1, np.intp), np.empty(rows + 1)
    start = np.flatnonzero(contents)
    size, ready = len(start), 0
    active[:size] = start
    barred, residual = np.zeros(count, np.bool_), data.copy()
    lengths = np.sqrt(1 + columns[:, -1] ** 2)
    for _ in range(100 * rows):
        size = _orthogonalise(columns, active, ready, size, basis, triangle, contents, barred)
        residual[:], ready = data, size
        for k in range(size):
            trial[k] = _take_out(basis[k], residual)
        for k in range(size - 1, -1, -1):
            for later in range(k + 1, size):
                trial[k] -= triangle[later, k] * trial[later]
            trial[k] /= triangle[k, k]
        share, leaving = 1.0, -1
        for k in range(size):
            now = contents[active[k]]
            if trial[k] <= 0 and now <= share * (now - trial[k]):
                share, leaving = now / (now - trial[k] + 1e-300), k
        for k in range(size):
            contents[active[k]] += share * (trial[k] - contents[active[k]])
        if leaving >= 0:
            barred[active[leaving]], contents[active[leaving]] = share == 0, 0
            size, ready = size - 1, leaving
            active[leaving:size] = active[leaving + 1 : size + 1].copy()
            continue
        steepest, entering = 1e-7, -1
        for j in range(count):
            slope = 0.0
            for i in range(rows):
                slope += columns[j, i] * residual[i]
            if slope > steepest * lengths[j] and contents[j] == 0 and not barred[j]:
                steepest, entering = slope / lengths[j], j
        if entering < 0 or size == rows:
            break
        active[size], size = entering, size + 1
    return float(residual[:-1] @ residual[:-1])


@njit(inline="always")
def _orthogonalise(
    columns: Floats,
    active: Indices,
    ready: int,
    size: int,
    basis: Floats,
    triangle: Floats,
    contents: Floats,
    barred: Mask,
) -> int:
    """Extend the QR factors over the active columns, and drop those that add nothing."""
    for column in active[ready:size]:
        basis[ready] = columns[column]
        for k in range(ready):
            triangle[ready, k] = _take_out(basis[k], basis[ready])
        length = np.sqrt((basis[ready] ** 2).sum())
        if length > 1e-10:
            basis[ready] /= length
            triangle[ready, ready], active[ready], ready = length, column, ready + 1
        else:
            contents[column], barred[column] = 0, True
    return ready


@njit(inline="always")
def _take_out(direction: Floats, vector: Floats) -> float:
    along = 0.0
    for i in range(len(vector)):
        along += direction[i] * vector[i]
    for i in range(len(vector)):
        vector[i] -= along * direction[i]
    return along
