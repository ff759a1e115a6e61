"""Thousands of small Gaussian models at once, compiled.

Model k says that the compressed readings are normal around aₖ zₖ, with the covariance aₖ² Hₖ + C.
Symmetric matrices are packed row by row.
"""

import numpy as np
from numba import njit

from unsmear.foundation.arrays import Floats

_AT_ONCE = 64
_index = np.uint64  # An index that cannot be negative lets a loop vectorise.


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def weigh_fields(
    readings: Floats,
    covariances: Floats,
    scales: Floats,
    measured: Floats,
    noise: Floats,
    faults: Floats,
    fault_variances: Floats,
) -> tuple[Floats, Floats]:
    """Each field's likelihood as exp(exponent) · factor: a row as the readings
    are, and then one for each fault.

    A fault moves the readings along a row of ``faults``, by its last entry give or take the root
    of its variance. Cholesky's method runs on many fields side by side, with the residuals and the
    faults as further rows.
    """
    size, total, extra = len(measured), len(scales), len(faults) + 1
    exponents, factors = np.empty((extra, total)), np.empty((extra, total))
    work = np.ones((size + extra, size, _AT_ONCE))
    scale, running = np.zeros(_AT_ONCE), np.zeros(_AT_ONCE)
    chi2, volume, length = np.zeros(_AT_ONCE), np.zeros(_AT_ONCE), np.zeros(_AT_ONCE)
    for first in range(0, total, _AT_ONCE):
        lanes = min(_AT_ONCE, total - first)
        for k in range(lanes):
            scale[k], chi2[k], volume[k] = scales[_index(first + k)], 0, 1
        for i in range(size + extra):
            for j in range(min(i + 1, size)):
                if i < size:
                    row, added = i * (i + 1) // 2 + j, noise[i, j]
                    for k in range(lanes):
                        entry = covariances[row, _index(first + k)]
                        running[k] = scale[k] * scale[k] * entry + added
                elif i == size:
                    for k in range(lanes):
                        running[k] = measured[j] - scale[k] * readings[j, _index(first + k)]
                else:
                    for k in range(lanes):
                        running[k] = faults[i - size - 1, j]
                for before in range(j):
                    for k in range(lanes):
                        running[k] -= work[i, before, k] * work[j, before, k]
                if i != j:
                    for k in range(lanes):
                        running[k] *= work[j, j, k]
                else:
                    # The diagonal holds its reciprocal. Only rounding could take it below zero.
                    least, unit = 1e-13 * noise[j, j], np.sqrt(noise[j, j])
                    for k in range(lanes):
                        running[k] = 1 / np.sqrt(max(running[k], least))
                        volume[k] *= running[k] * unit
                for k in range(lanes):
                    work[i, j, k] = running[k]
        for j in range(size):
            for k in range(lanes):
                chi2[k] += work[size, j, k] ** 2
        for k in range(lanes):
            exponents[0, _index(first + k)], factors[0, _index(first + k)] = -chi2[k] / 2, volume[k]
        for fault in range(1, extra):
            for k in range(lanes):
                running[k] = length[k] = 0
            for j in range(size):
                for k in range(lanes):
                    running[k] += work[size + fault, j, k] * work[size, j, k]
                    length[k] += work[size + fault, j, k] ** 2
            shift, variance = faults[fault - 1, size], fault_variances[fault - 1]
            for k in range(lanes):
                shrink, left = 1 / (1 + variance * length[k]), running[k] - shift * length[k]
                moved = shift * (running[k] + left) + variance * left**2 * shrink
                exponents[fault, _index(first + k)] = (moved - chi2[k]) / 2
                factors[fault, _index(first + k)] = volume[k] * np.sqrt(shrink)
    return exponents, factors


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def condition_fields(
    centres: Floats,
    looseness: Floats,
    variation: Floats,
    rows: Floats,
    misses: Floats,
    noises: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each field given its ``misses``, which are of the first of ``rows`` and have ``noises``.

    Returns the means; the variances of the bins and then of the other rows' sums; G, such that the
    covariance is the prior's less GᵀG; and how many parameters the readings fix.
    """
    (count, size), rank = centres.shape, misses.shape[1]
    means, learnt = centres.copy(), np.empty((count, rank, size))
    variances, fixed = np.empty((count, size + len(rows) - rank)), np.zeros(count)
    effects, crossed = np.empty(rows.shape), np.empty(rows.shape)
    lower, whitened = np.empty((rank, rank)), np.empty(rank)
    for k in range(count):
        loose = looseness[k] ** 2
        for i in range(len(rows)):
            for n in range(size):
                effects[i, n] = rows[i, n] * centres[k, n]
        np.dot(effects, variation, crossed)
        for i in range(len(rows)):
            # The scale is as uncertain as it is large.
            total = 0.0
            for n in range(size):
                total += effects[i, n]
            for n in range(size):
                crossed[i, n] = (loose * crossed[i, n] + total) * centres[k, n]
        for n in range(size):
            variances[k, n] = (loose * variation[n, n] + 1) * centres[k, n] ** 2
        for i in range(rank):
            whitened[i] = misses[k, i]
            for n in range(size):
                learnt[k, i, n] = crossed[i, n]
            for j in range(i + 1):
                entry = noises[k, i, j]
                for n in range(size):
                    entry += crossed[i, n] * rows[j, n]
                whole = entry
                for before in range(j):
                    entry -= lower[i, before] * lower[j, before]
                if j == i:
                    lower[i, i] = np.sqrt(max(entry, 1e-13 * whole))
                    break
                lower[i, j] = entry = entry / lower[j, j]
                whitened[i] -= entry * whitened[j]
                for n in range(size):
                    learnt[k, i, n] -= entry * learnt[k, j, n]
            whitened[i] /= lower[i, i]
            for n in range(size):
                learnt[k, i, n] /= lower[i, i]
                means[k, n] += learnt[k, i, n] * whitened[i]
                variances[k, n] -= learnt[k, i, n] ** 2
        fixed[k] = _trace_of_gain(lower, learnt[k], rows)
        for i in range(rank, len(rows)):
            variance = 0.0
            for n in range(size):
                variance += crossed[i, n] * rows[i, n]
            for j in range(rank):
                along = 0.0
                for n in range(size):
                    along += learnt[k, j, n] * rows[i, n]
                variance -= along**2
            variances[k, size + i - rank] = variance
    return means, np.maximum(variances, 0), learnt, fixed


@njit(inline="always")
def _trace_of_gain(lower: Floats, learnt: Floats, rows: Floats) -> float:
    """Of L⁻ᵀ G Zᵀ, which is how the fitted readings follow the measured ones."""
    rank, trace = len(lower), 0.0
    column = np.empty(rank)
    for j in range(rank):
        for i in range(rank - 1, j - 1, -1):
            entry = 0.0
            for n in range(learnt.shape[1]):
                entry += learnt[i, n] * rows[j, n]
            for later in range(i + 1, rank):
                entry -= lower[later, i] * column[later]
            column[i] = entry / lower[i, i]
        trace += column[j]
    return trace
