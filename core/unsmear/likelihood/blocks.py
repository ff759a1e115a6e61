"""Groups of bins that share no channel, as when two histograms are laid end to end."""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unsmear.foundation.arrays import Floats, Indices

# With fewer bins, a group is only a sharp detector's bin. With fewer channels, it is a wide channel
# over fine bins, which needs its neighbours to give it a shape.
_SMALLEST = 3


def blocks_of(responses: Sequence[Floats], bins: Indices, places: Floats) -> Indices:
    """For each of the ``bins``, which lie at the ``places``, its block's number from 0.

    A bin in too small a group joins the block that is nearest.
    """
    size, one = len(bins), np.zeros(len(bins), np.intp)
    # Most detectors have a channel that sees nearly everything.
    some = responses[0][:: 1 + len(responses[0]) // 8][:, bins]
    if size < 2 * _SMALLEST or np.count_nonzero(some, axis=1).max() > size - _SMALLEST:
        return one
    links = np.vstack([(each > 0)[:, bins] for each in responses])
    # The nodes are the bins, and then the channels.
    channels, seen = links.nonzero()
    shape = (size + links.shape[0],) * 2
    graph = sparse.csr_array((np.ones(len(seen)), (size + channels, seen)), shape=shape)
    count, groups = connected_components(graph, directed=False)
    sizes = [np.bincount(side, minlength=count) for side in (groups[:size], groups[size:])]
    large = (np.minimum(*sizes) >= _SMALLEST)[groups[:size]]
    if not large.any():
        return one
    nearest = np.asarray(scipy.spatial.KDTree(places[large]).query(places)[1])
    return np.unique(groups[:size][large][nearest], return_inverse=True)[1]
