"""Goodness of fit: how well a spectrum explains the counts."""

from collections.abc import Sequence

import numpy as np
import scipy

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats, ResultVector
from unsmear.foundation.models import Frozen
from unsmear.likelihood.observation import Observation

# A fit is unacceptable if a correct detector would give a worse one less often than this.
ACCEPTABLE_P_VALUE = 0.01


class Fit(Frozen):
    """How well the spectrum explains the channels that were used."""

    channels: list[str | int]
    """Their names, or else their numbers from 0."""
    channel_low: ResultVector | None = None
    """The lower edge of each on the measured axis, where there is one."""
    channel_high: ResultVector | None = None
    """The upper edge of each."""
    measured: ResultVector
    """In the measurement's unit."""
    expected: ResultVector
    """What the spectrum predicts, background included, in the same unit."""
    residuals: ResultVector
    """Measured minus expected, in the same unit."""
    uncertainties: ResultVector
    """The standard uncertainty that each residual is judged by, in the same unit."""
    chi2: float
    """The sum of the squares of residuals over uncertainties, allowing for errors that channels
    share."""
    degrees_of_freedom: float
    """Channels, less the effective number of fitted parameters."""
    p_value: float
    """The chance of a χ² this high if the detector is as described."""
    acceptable: bool
    """False if `p_value` is below 1%, or if a channel is likely to be at fault."""
    worst_channels: list[str | int] = []
    """The channels that a poor fit misses most, worst first."""
    suspect_channels: list[str | int] = []
    """Channels that disagree with what the others predict for them, or with their own repeats."""


def judge_fit(
    observation: Observation,
    signal: Floats,
    variances: Floats,
    degrees_of_freedom: float,
    *,
    chi2: float | None = None,
    p_value: float | None = None,
    acceptable: bool | None = None,
    suspects: Sequence[int] = (),
) -> Fit:
    """Compare the counts with ``signal`` plus offset. The verdict is χ²'s unless one is given."""
    expected = signal + observation.offset
    residuals = observation.counts - expected
    deviations = np.sqrt(variances)
    pulls = np.abs(residuals) / np.maximum(deviations, limits.MIN_MAGNITUDE)
    chi2 = float(pulls @ pulls) if chi2 is None else chi2
    if p_value is None:
        p_value = float(scipy.special.chdtrc(max(degrees_of_freedom, 1), chi2))
    if acceptable is None:
        acceptable = p_value >= ACCEPTABLE_P_VALUE
    if observation.disagrees is not None and observation.disagrees.any():
        acceptable = False
        suspects = list(dict.fromkeys([*suspects, *np.flatnonzero(observation.disagrees)]))
    worst = [] if acceptable else (-pulls).argsort()[:5].tolist()
    return Fit(
        channels=observation.labels,
        channel_low=observation.low,
        channel_high=observation.high,
        measured=observation.as_reading(observation.counts),
        expected=observation.as_reading(expected),
        residuals=residuals * observation.count_size,
        uncertainties=deviations * observation.count_size,
        chi2=chi2,
        degrees_of_freedom=degrees_of_freedom,
        p_value=p_value,
        acceptable=acceptable,
        worst_channels=[observation.labels[i] for i in worst if i == worst[0] or pulls[i] > 2],
        suspect_channels=[observation.labels[i] for i in suspects],
    )
