"""Whether a measurement shows anything beyond its background."""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.observation import Observation

_GROUPS = 8
# The largest of the correlated scores below passes this in about 1% of background-only runs.
_THRESHOLD = 2.7


def is_only_background(observation: Observation) -> bool:
    return significance(observation) < _THRESHOLD


def significance(observation: Observation) -> float:
    """The highest score, in σ, of a signal from any eighth of the true axis or from all of it."""
    if not observation.offset.any():
        return np.inf
    size = observation.response.shape[1]
    starts = np.unique(np.arange(_GROUPS) * size // _GROUPS)
    signals = np.add.reduceat(observation.response, starts, axis=1) * observation.exposure[:, None]
    signals = np.column_stack([signals, signals.sum(axis=1)])
    signals = signals[:, signals.any(axis=0)]
    signals /= signals.max(axis=0)
    variances = _variances_without_signal(observation)
    weights = _weigh(observation, variances, signals)
    spread = np.sqrt(np.maximum(np.einsum("ij,ij->j", weights, signals), 1e-300))
    scores = (observation.counts - observation.offset) @ weights / spread
    # Few counts against a long background run have a long upper tail (Cornish–Fisher).
    ratio = observation.background_ratio
    skew = np.where(ratio > 0, np.maximum(1 - ratio, 0), 0) * variances @ (weights / spread) ** 3
    return float((scores - skew.clip(0, 3) * (_THRESHOLD**2 - 1) / 6).max())


def _weigh(observation: Observation, variances: Floats, signals: Floats) -> Floats:
    """Σ⁻¹ times each signal. What an uncertain background may add is no signal."""
    variances, shared = variances * observation.independent, []
    for error in observation.errors:
        if error.shared:
            shared.append(error.fixed)
        else:
            variances = variances + (error.fixed**2).sum(axis=1)
    weights = signals / variances[:, None]
    if not shared:
        return weights
    shifts = np.hstack(shared)
    scaled = shifts / variances[:, None]
    fitted = np.linalg.solve(np.eye(shifts.shape[1]) + shifts.T @ scaled, shifts.T @ weights)
    return np.asarray(weights - scaled @ fitted)


def _variances_without_signal(observation: Observation) -> Floats:
    """Both runs are pooled, since a weight from one alone follows that run's own fluctuation."""
    ratio, gross = observation.background_ratio, observation.counts - observation.zero
    background = observation.offset - observation.zero
    pooled = np.maximum(ratio * gross + background, np.minimum(ratio, 1))
    stated = np.where(observation.offset > 0, observation.offset, observation.counts + 1)
    if any(error.background_variance is not None for error in observation.errors):
        # The counts are then the better guide to how much background there is.
        pooled, stated = (np.maximum(each, observation.counts) for each in (pooled, stated))
    return np.where(ratio > 0, pooled, stated)
