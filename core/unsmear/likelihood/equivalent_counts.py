"""Values with stated uncertainties, as Poisson counts on an offset.

The size of one count says how a channel's variance changes when the fit differs from its value.
That must undo the way in which the stated uncertainty followed the value's own fluctuation. If it
does more or less, the fit leans to one side in every channel, and their sum is far off.
"""

import numpy as np
import scipy

from unsmear.foundation.arrays import Floats, Indices
from unsmear.likelihood.conventions import Conventions

# A value within three standard deviations of zero is taken as nine counts, on an offset.
_FEWEST_COUNTS = 9.0
# With so many counts in each channel for every channel that there is, what the fit still leans by
# adds up to a fifth of a standard deviation.
_ENOUGH_COUNTS = 25.0
# So many channels fix the size of a count to about an eighth.
_NEIGHBOURS = 65


def equivalent_counts(
    net: Floats, variances: Floats, order: Indices | None, conventions: Conventions
) -> tuple[Floats, Floats]:
    """The size of a count, and the offset, that give each net value its variance. A
    spectrometer's channels have an ``order``, in which their neighbours tell that size."""
    sigma = np.sqrt(variances)
    significance = net / sigma
    # As a fraction of a count, a barely positive value would weigh far less than a negative one.
    plain = significance > (np.sqrt(_FEWEST_COUNTS) if conventions.steadies_weights else 0)
    root = np.where(plain, np.maximum(significance, 1e-6), np.sqrt(_FEWEST_COUNTS))
    if order is not None and conventions.steadies_weights and len(net) > 2:
        sizes = _slopes(net[order], variances[order])[np.argsort(order)]
        sizes = np.maximum(sizes, sigma / np.sqrt(_ENOUGH_COUNTS * len(net)))
        root = np.maximum(root, sigma / sizes)
        return sigma / root, root * (root - significance)
    return sigma / root, np.where(plain, 0, root * (root - np.maximum(significance, 0)))


def _slopes(net: Floats, variances: Floats) -> Floats:
    """Of the variance by the value, from how both scatter around their neighbours."""
    moved, grown = (np.pad(np.diff(each, 2), 1, "edge") for each in (net, variances))
    weighted = moved / scipy.ndimage.uniform_filter1d(variances, 3).clip(variances / 3)
    together, alone = scipy.ndimage.uniform_filter1d(weighted * [grown, moved], _NEIGHBOURS)
    return np.asarray(together / np.maximum(alone, 1e-100))
