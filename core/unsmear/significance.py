"""Whether a measurement shows anything beyond its background."""

import numpy as np

from unsmear.observation import Observation

_GROUPS = 8
# The largest of the correlated scores below passes this in about 1% of background-only runs.
_THRESHOLD = 2.7


def is_only_background(observation: Observation) -> bool:
    """Score tests for a signal from each eighth of the true axis, and from all of it."""
    if not observation.offset.any():
        return False
    size = observation.response.shape[1]
    starts = np.unique(np.arange(_GROUPS) * size // _GROUPS)
    signals = np.add.reduceat(observation.response, starts, axis=1) * observation.gain[:, None]
    signals = np.column_stack([signals, signals.sum(axis=1)])
    signals = signals[:, signals.any(axis=0)]
    signals /= signals.max(axis=0)
    variances = np.where(observation.offset > 0, observation.offset, observation.counts + 1)
    scores = (observation.counts - observation.offset) / variances @ signals
    return bool((scores < _THRESHOLD * np.sqrt(1 / variances @ signals**2)).all())
