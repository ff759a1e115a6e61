"""Which channel of a detector an event falls in."""

import numpy as np
from scipy.spatial import KDTree

from unsmear.arrays import Floats, Indices
from unsmear.detector import Detector
from unsmear.errors import InputError


def channel_of(detector: Detector, events: Floats) -> Indices:
    """Each event's channel, or −1 beyond the measured axis."""
    table = events.reshape(len(events), -1)
    centroids, edges = detector.channel_centroids, detector.channel_edges
    dimensions = 1 if centroids is None else centroids.shape[1]
    if table.shape[1] != dimensions:
        raise InputError(
            "events", f"have {table.shape[1]} dimensions, but the detector measures {dimensions}"
        )
    if centroids is not None:
        return np.asarray(KDTree(centroids).query(table)[1], dtype=np.intp)
    if edges is None:
        raise InputError("events", "cannot be binned: the detector has no 'channel_edges'")
    channels = np.searchsorted(edges[1:-1], table[:, 0], side="right")
    # The outer channels of an identified detector are open-ended.
    if detector.origin is None:
        channels[(table[:, 0] < edges[0]) | (table[:, 0] > edges[-1])] = -1
    return channels
