"""Correlated errors that the caller worked out as shares of the measured values.

They carry the noise of those values, and a fit that took them as fixed would shrink the whole
spectrum to explain that noise (Peelle's puzzle). They give themselves away: divided by the values,
the covariances are far smoother than that noise would otherwise leave them.
"""

from dataclasses import replace

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.foundation.models import Assumption
from unsmear.likelihood.stated_errors import StatedError

# A correlated error that is a larger share of its value is not taken to scale with it.
_LARGEST_SHARE = 0.5
# In standard deviations. Noise leaves one bend in five below this.
_SMOOTH = 0.25
_FEWEST_CHANNELS = 4


def following_the_fit(
    errors: list[StatedError],
    values: Floats,
    net: Floats,
    variances: Floats | None,
    assumptions: list[Assumption],
) -> list[StatedError]:
    """With such errors as shares of the fitted values. They are unchanged at the ``net`` ones."""
    stated = next((each for each in errors if each.within_variance), None)
    if stated is None or variances is None:
        return errors
    modes = stated.fixed
    correlated = (modes**2).sum(axis=1)
    large = values > np.sqrt(correlated) / _LARGEST_SHARE
    shares = modes / np.where(large, values, np.inf)[:, None]
    noise = (variances - correlated)[large].clip(0) / values[large] ** 2
    if len(noise) < _FEWEST_CHANNELS or not _is_smooth(shares[large], noise):
        return errors
    message = (
        "The correlated errors in the covariance are shares of the measured values, which would "
        "pull a fit low. They were taken as the same shares of the fitted values."
    )
    assumptions.append(Assumption(code="covariance_relative", message=message))
    relative = replace(stated, of_signal=shares, fixed=modes - shares * net[:, None])
    return [relative if each is stated else each for each in errors]


def _is_smooth(shares: Floats, noise: Floats) -> bool:
    """``noise`` is each channel's independent relative variance."""
    covariances = shares @ shares.T
    np.fill_diagonal(covariances, np.nan)
    bends = np.abs(np.diff(covariances, 2, axis=0))
    by_chance = np.sqrt(np.convolve(noise, [1, 4, 1], "valid"))
    by_chance *= np.abs(covariances[1:-1]).sum(axis=1, where=~np.isnan(bends))
    return bool(np.mean(np.nansum(bends, axis=1) < _SMOOTH * by_chance) > 0.5)
