"""Quantiles of a mixture of skewed normal distributions, compiled.

A component is m + s (z + κ z² / 2) for a standard normal z. For a quantity that cannot be negative,
κ = s / 2√(m² + s²): that makes its square root normal while s is small, as a count's is, and stays
finite where s dwarfs m.
"""

import numpy as np
from numba import njit
from scipy.special import ndtri

from unsmear.foundation.arrays import Floats, Mask

# Halvings end when the bracket is this share of the way from the quantile to the mixture's mean.
_PRECISION = 0.05


def central_interval(
    weights: Floats, means: Floats, deviations: Floats, positive: Mask, alpha: float
) -> tuple[Floats, Floats]:
    """``means`` and ``deviations`` have a row for each component and a column for each quantity."""
    means, deviations = np.ascontiguousarray(means.T), np.ascontiguousarray(deviations.T)
    is_zero = ~(means.any(axis=1) | deviations.any(axis=1))
    deviations = np.maximum(deviations, 1e-15 * np.abs(means) + 1e-150)
    skews = positive[:, None] * deviations / (2 * np.sqrt(means**2 + deviations**2))
    ends = []
    for level in (alpha / 2, 1 - alpha / 2):
        score = np.maximum(ndtri(level), -1 / np.maximum(skews, 1e-9))
        each = means + deviations * score * (1 + skews * score / 2)
        ends.append(_solve(weights, means, 1 / deviations, skews, each.min(1), each.max(1), level))
    low, high = np.where(is_zero, 0.0, ends)
    return np.where(positive, np.maximum(low, 0), low), high


@njit(inline="always", fastmath=True, error_model="numpy")
def _share_below(value: float, weights: Floats, means: Floats, sharpness: Floats, skews: Floats):  # type: ignore[no-untyped-def]
    total = 0.0
    for k in range(len(weights)):
        distance = (value - means[k]) * sharpness[k]
        root = 1 + 2 * skews[k] * distance
        score = 2 * distance / (1 + np.sqrt(max(root, 0.0)))
        # Abramowitz and Stegun 26.2.19, which needs no exponential and so runs in vector lanes.
        x = min(abs(score), 10.0)
        p = 0.0032776263 + x * (0.0000380036 + x * (0.0000488906 + x * 0.0000053830))
        tail = 0.5 / (1 + x * (0.0498673470 + x * (0.0211410061 + x * p))) ** 16
        total += weights[k] * (1 - tail if score > 0 else tail)
    return total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve(
    weights: Floats,
    means: Floats,
    sharpness: Floats,
    skews: Floats,
    lows: Floats,
    highs: Floats,
    level: float,
) -> Floats:
    """The mixture's quantile lies between the lowest and the highest of its components'."""
    found = np.empty(len(lows))
    for j in range(len(lows)):
        low, high, centre = lows[j], highs[j], weights @ means[j]
        below, above = 0.0, 1.0
        for _ in range(60):
            middle = (low + high) / 2
            close = high - low <= _PRECISION * abs(middle - centre)
            if high == low or (close and below > 0 and above < 1):
                break
            share = _share_below(middle, weights, means[j], sharpness[j], skews[j])
            if share < level:
                low, below = middle, share
            else:
                high, above = middle, share
        found[j] = low + (high - low) * (level - below) / (above - below)
    return found
