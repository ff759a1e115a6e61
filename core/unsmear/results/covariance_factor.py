"""The precision to which a result holds the factor F of its covariance, FᵀF."""

import numpy as np

from unsmear.foundation.arrays import Floats

_BITS = 24


def rounded(factor: Floats) -> Floats:
    """Each column in whole steps of about 2⁻²⁴ of its length, which is its bin's deviation.

    Correlations move by about 10⁻⁷. In return the factor compresses to a quarter, and FᵀF becomes
    sums of integers below 2⁵³: exact in any order, and so the same on every processor.
    """
    exponents = np.frexp(np.linalg.norm(factor, axis=0))[1] - _BITS
    # Adding zero drops the sign of a negative zero.
    return np.asarray(np.ldexp(np.rint(np.ldexp(factor, -exponents)), exponents) + 0.0)
