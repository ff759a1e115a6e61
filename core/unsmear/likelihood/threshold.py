"""A discriminator threshold that the response does not know of."""

import numpy as np
import scipy

from unsmear.likelihood.observation import Observation

# In σ. The test is made once, on the sum of the lowest channels, and must not fire by chance.
_CLEAR = 5.0


def channels_below_threshold(observation: Observation) -> int:
    """How many of the lowest channels have lost counts that any spectrum would give them.

    No spectrum puts less into them, for each count past the rise, than the least of the response's
    columns does. A threshold's tail reaches past the maximum by about as much as its rise lies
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
    half = int(np.argmax(density > density[peak] / 2))
    end, (channels, bins) = 2 * peak - half + 1, observation.response.shape
    # A line may be sharper than its bin's column. Neither stretch may cut that column's peak.
    below = slice(max((half + 1) // 2, 1))
    above = slice(max(half, 1), end + 2 * channels // bins)
    reached = observation.response[above].sum(axis=0)
    if not peak or 2 * end >= channels or not reached.any():
        return 0
    reaches = reached > 1e-12 * reached.max()
    # Half of it, since the ratio also changes within a bin.
    least = (observation.response[below].sum(axis=0)[reaches] / reached[reaches]).min() / 2
    variances = np.maximum(observation.counts, 1) / observation.exposure**2
    variances += (observation.response_uncertainty * net) ** 2
    deviation = np.sqrt(variances[below].sum() + least**2 * variances[above].sum())
    return end if least * net[above].sum() - net[below].sum() > _CLEAR * deviation else 0
