"""What is unknown because spheres and foils say little about where in a bin the fluence lies."""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.quantities.integrals import Integrands


def variances_inside_bins(integrands: Integrands, spectra: Floats) -> Floats:
    """For each row of ``spectra``: of the bins, and then of the integrals."""
    padded = np.zeros((len(spectra), spectra.shape[1] + 4))
    padded[:, 2:-2] = spectra.clip(0)
    # As much as both neighbours hold too fills a bin evenly. The rest may lie anywhere in it.
    uneven = (padded[:, 2:-2] - np.minimum(padded[:, 1:-3], padded[:, 3:-1])).clip(0)
    # A peak of two bins may be one line near the edge between them, wholly on either side of it.
    inner = np.minimum(padded[:, 1:-2], padded[:, 2:-1])
    at_edges = (inner - np.maximum(padded[:, :-3], padded[:, 3:])).clip(0) ** 2
    squares = integrands.gaps**2
    mean_squares = np.trapezoid(squares, axis=0) / (len(squares) - 1)
    # Two equal shares mean a line right at the edge, and that line holds both.
    of_sums = uneven**2 @ mean_squares.T + 4 * at_edges[:, 1:] @ squares[-1].T
    of_bins = at_edges[:, :-1] + at_edges[:, 1:]
    return np.hstack([of_bins, of_sums / integrands.divisors(spectra) ** 2])
