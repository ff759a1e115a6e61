"""Linear algebra that must not fail on a matrix that only rounding makes indefinite."""

from typing import cast

import numpy as np
import scipy
from scipy.linalg import lapack

from unsmear.foundation.arrays import Floats

# Relative to its diagonal entry, a smaller pivot is rounding error.
SMALLEST_PIVOT = 1e-14


def cholesky(matrix: Floats, ridge: float = SMALLEST_PIVOT) -> Floats:
    """The lower factor, with the diagonal raised by ``ridge`` of itself, or more if need be."""
    diagonal = matrix.diagonal().copy()
    while ridge < 1:
        np.fill_diagonal(matrix, diagonal * (1 + ridge))
        factor, failed = lapack.dpotrf(matrix, lower=True)
        if not failed:
            return cast(Floats, factor)
        ridge *= 100
    raise FloatingPointError("the curvature of the fit is not finite")


def root_of(covariance: Floats) -> Floats:
    """F with FᵀF = ``covariance``, and no more rows than its rank."""
    scales = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    upper, order, rank, _ = lapack.dpstrf(covariance / scales / scales[:, None], tol=1e-12)
    return cast(Floats, np.triu(upper)[: max(rank, 1), np.argsort(order)] * scales)


def compacted(factor: Floats) -> Floats:
    """A factor of the same covariance, with no more rows than columns."""
    return np.asarray(np.linalg.qr(factor, mode="r"))


def nearest_above(mean: Floats, factor: Floats, floor: Floats) -> Floats:
    """The likeliest point that is nowhere below ``floor``, for the covariance FᵀF.

    Clipping would also move what the data have fixed. This is Lawson and Hanson's least-distance
    programming.
    """
    if (mean >= floor).all():
        return mean
    deviations = np.sqrt(np.einsum("ij,ij->j", factor, factor)) + 1e-150
    matrix = np.vstack([factor, floor - mean]) / deviations
    target = np.append(np.zeros(len(factor)), 1.0)
    rest = matrix @ scipy.optimize.nnls(matrix, target, maxiter=100 * len(mean))[0] - target
    # With nothing left over, no point within the covariance's reach lies above the floor.
    moved = mean - rest[:-1] @ factor / rest[-1] if rest[-1] < -1e-6 else mean
    return np.maximum(moved, floor)
