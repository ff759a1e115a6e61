"""Checking a covariance matrix that the caller states."""

import numpy as np

from unsmear.foundation.arrays import Floats, position
from unsmear.foundation.errors import InputError

# In correlations. Tables print them with two digits, so each may be off by this.
_ROUNDING = 0.005


def check_covariance(matrix: Floats, size: int, what: str, limit: int) -> None:
    """It has a row for each of ``size`` channels or bins, which ``what`` names."""
    if matrix.shape != (size, size):
        rows, columns = matrix.shape
        raise InputError("covariance", f"is {rows} × {columns}, but there are {size} {what}")
    if size > limit:
        raise InputError("covariance", f"has {size:,} {what}; the limit is {limit:,}")
    if (negative := matrix.diagonal() < 0).any():
        raise InputError("covariance", f"has a negative variance in row {position(negative)}")
    _, correlation = standardised(matrix)
    if (uneven := np.abs(correlation - correlation.T) > 2 * _ROUNDING).any():
        cause = f"must be symmetric, but entry {position(uneven)} differs from its mirror image"
        raise InputError("covariance", f"{cause}; give the whole matrix")
    if (large := np.abs(correlation) > 1 + 2 * _ROUNDING).any():
        raise InputError("covariance", f"implies a correlation beyond ±1 at {position(large)}")
    # Independent rounding errors move an eigenvalue by up to about their size times √size.
    if np.linalg.eigvalsh(correlation)[0] < -2 * _ROUNDING * np.sqrt(size):
        raise InputError(
            "covariance", "is not positive semi-definite: some sum would have a negative variance"
        )


def standardised(matrix: Floats) -> tuple[Floats, Floats]:
    """The standard deviations, and the correlations. A row without a variance has none."""
    deviations = np.sqrt(matrix.diagonal())
    scales = np.where(deviations > 0, deviations, np.inf)
    return deviations, matrix / scales / scales[:, None]
