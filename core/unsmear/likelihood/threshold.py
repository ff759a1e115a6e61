"""A discriminator threshold that the response does not know of."""

import numpy as np
import scipy

from unsmear.likelihood.observation import Observation

# In σ. The test is made once, on the sum of the lowest channels, and must not fire by chance.
_CLEAR = 5.0


def channels_below_threshold(observation: Observation) -> int:
    """How many of the lowest channels have lost counts that any spectrum would give them.

    No spectrum puts less into them, for each count at the maximum, than the least of the response's
    columns does. A threshold's tail reaches past that maximum by about as much as its rise lies
    before it.
    """
    if observation.low is None or observation.high is None:
        return 0
    net = (observation.counts - observation.offset) / observation.exposure
    # The median keeps a hot channel from being taken for the maximum.
    density = scipy.ndimage.median_filter(
        net / (observation.high - observation.low), 3, mode="nearest"
    )
    peak = int(density.argmax())
    at_peak = observation.response[peak]
    if not peak or not at_peak.any():
        return 0
    half = int(np.argmax(density > density[peak] / 2))
    below = slice(max(half, 1))
    reaches = at_peak > 1e-12 * at_peak.max()
    least = (observation.response[below].sum(axis=0)[reaches] / at_peak[reaches]).min()
    variances = np.maximum(observation.counts, 1) / observation.exposure**2
    variances += (observation.response_uncertainty * net) ** 2
    level = density[peak] * (observation.high - observation.low)[peak]
    deviation = np.sqrt(variances[below].sum() + least**2 * variances[peak])
    if least * level - net[below].sum() < _CLEAR * deviation:
        return 0
    end = 2 * peak - half + 1
    return end if 2 * end < len(net) else 0
