"""The smooth prior: a known or a flat shape, bent smoothly, with a few features.

The logarithm of the contents is that of a base shape, plus a Matérn process, plus bumps and steps.
The base, the process's length and amplitude, and the features are all weighed by their evidence.
Their weighted mean is again one Gaussian prior, which the fit then uses.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import ndtr

from unsmear.foundation.arrays import Floats, Indices

# However smooth a spectrum seems, each bin may differ from that shape by this share.
ROUGHNESS = 0.1
# Of the process, in natural logarithms: from a shape that is nearly right, to eight decades off.
_AMPLITUDES = 0.02 * 2.0 ** np.arange(11)
# In usual spacings. At this length neighbouring bins are nearly independent.
_SHORTEST_LENGTH = 0.7
# Of two models that the data cannot tell apart, the one with gentler slopes is likelier: the prior
# falls as this power of the slope, beyond this many natural logarithms over the whole axis.
_SLOPE_POWER, _USUAL_SLOPE = 1.5, 10.0
# In usual spacings. A high bump is far narrower than its logarithm, and a narrower candidate would
# stand in for any peak that the detector blurs. Anything wider is the process's to explain.
_BUMP_WIDTHS = (1.5, 3.0)
# In natural logarithms. A feature's prior is as wide as the feature is high, between these limits.
_FEATURE_HEIGHTS = 0.5, 3.0
# A spectrum with more is rough throughout, which the process describes as well.
_MOST_FEATURES = 20


class Weighed(NamedTuple):
    base_weights: Floats
    mean: Floats
    covariance: Floats


class SmoothPrior:
    amplitudes, least_feature = _AMPLITUDES, _FEATURE_HEIGHTS[0]

    def __init__(
        self, places: Floats, span: float, bases: Floats, blocks: Indices | None = None
    ) -> None:
        """``places`` are in usual spacings, and ``bases`` has the logarithm of a shape in a row.
        Places in different ``blocks`` are independent."""
        self.bases, self._places, self._span = bases, places, max(span, 1.0)
        self._distances = scipy.spatial.distance.cdist(places, places)
        if blocks is not None:
            self._distances[blocks[:, None] != blocks] = np.inf
        doublings = int(np.log2(2 * self._span / _SHORTEST_LENGTH))
        self._lengths = _SHORTEST_LENGTH * 2.0 ** np.arange(doublings + 1)
        slopes = _AMPLITUDES * self._span / self._lengths[:, None]
        self.log_priors = -_SLOPE_POWER / 2 * np.log1p((slopes / _USUAL_SLOPE) ** 2)
        self.kernels = np.array([_matern(self._distances / length) for length in self._lengths])

    def first_guess(self) -> Weighed:
        """Loose enough to bring a fit near any data."""
        weights = np.full(len(self.bases), 1 / len(self.bases))
        return Weighed(weights, weights @ self.bases, 4 * self.kernels[len(self._lengths) // 2])

    def weigh(self, design: Floats, data: Floats, tick: Callable[[], None]) -> Weighed:
        """Given ``data`` ≈ ``design`` · logarithms, with independent errors of variance 1."""
        misses, effects = data - self.bases @ design.T, design @ self.features
        evidence = np.empty((len(self.bases), *self.log_priors.shape))
        information = np.empty((*self.log_priors.shape, effects.shape[1]))
        scores = np.empty((len(self.bases), *information.shape))
        inverses, turned = [], []
        for index, kernel in enumerate(self.kernels):
            tick()
            values, vectors = np.linalg.eigh(design @ kernel @ design.T)
            inverse = 1 / (1 + _AMPLITUDES[:, None] ** 2 * np.maximum(values, 0))
            rotated, columns = misses @ vectors, vectors.T @ effects
            evidence[:, index] = (np.log(inverse).sum(axis=1) - rotated**2 @ inverse.T) / 2
            information[index] = inverse @ columns**2
            scores[:, index] = (rotated[:, None] * inverse) @ columns
            inverses.append(inverse)
            turned.append(columns)
        evidences, variances = _add_features(
            evidence + self.log_priors, scores, information, np.array(inverses), np.array(turned)
        )
        weights = np.exp(evidences - evidences.max())
        weights /= weights.sum()
        base_weights = weights.sum(axis=(0, 2, 3))
        covariance = np.tensordot(weights.sum(axis=(0, 1)) @ _AMPLITUDES**2, self.kernels, 1)
        present = np.cumsum(weights.sum(axis=(1, 2, 3))[::-1])[-2::-1]
        covariance += (self.features * (present @ variances)) @ self.features.T
        mean = base_weights @ self.bases
        covariance += ((self.bases - mean).T * base_weights) @ (self.bases - mean)
        return Weighed(base_weights, mean, covariance)

    def bending(self, logs: Floats) -> Floats:
        """How far these logarithms stray from their mean over a few bins, around each place."""
        near = self.kernels[min(2, len(self.kernels) - 1)]
        near = near / near.sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(near @ (logs - near @ logs) ** 2))

    @cached_property
    def features(self) -> Floats:
        """A column for each candidate."""
        found = [
            np.exp(-(np.minimum(self._distances / width, 12) ** 2) / 2) for width in _BUMP_WIDTHS
        ]
        if self._places.shape[1] == 1:
            # A step rises over a few bins, since a cliff would stand in for any steep flank.
            rise = ndtr(self._places - self._places.T + 0.5)
            found.append((rise - 0.5) * np.isfinite(self._distances))
        return np.hstack(found)


def _add_features(
    evidence: Floats, scores: Floats, information: Floats, inverses: Floats, turned: Floats
) -> tuple[Floats, Floats]:
    """Add the likeliest feature again and again, for every base, length and amplitude at once.

    Returns the log evidences with 0, 1, 2 … features, and for each addition the variance that it
    gives each candidate: one that the data cannot tell from the best keeps its share. One feature
    is expected before the data. The last addition is the first that is too weak to be sure of.
    """
    evidences, variances = [evidence], []
    updates: list[Floats] = []
    candidates = information.shape[-1]
    for _ in range(_MOST_FEATURES):
        information = np.maximum(information, 1e-12)
        slabs = np.clip((scores / information) ** 2, *np.square(_FEATURE_HEIGHTS))
        spreads = 1 / (information + 1 / slabs)
        gains = (scores**2 * spreads + np.log(spreads / slabs)) / 2
        joint = evidence[..., None] + gains
        peak = joint.max()
        chances = np.exp(np.maximum(joint - peak, -100))
        total = chances.sum()
        squares = (chances * (spreads + (scores * spreads) ** 2)).sum(axis=(0, 1, 2))
        variances.append(squares / total)
        by_candidate = chances.sum(axis=(0, 1, 2))
        best = int(by_candidate.argmax())
        before = np.logaddexp.reduce(evidence, axis=None)
        evidence = joint[..., best] + np.log(total / by_candidate[best] / candidates)
        evidences.append(evidence)
        if peak + np.log(by_candidate[best]) - before < np.log(candidates) / 2:
            break
        slab = slabs[..., best].flat[joint[..., best].argmax()]
        overlap = (inverses * turned[:, None, :, best]) @ turned
        overlap -= sum(update * update[..., best, None] for update in updates)
        root = np.sqrt(information[..., best, None] + 1 / slab)
        updates.append(overlap / root)
        scores = scores - updates[-1] * (scores[..., best, None] / root)
        information = information - updates[-1] ** 2
    return np.array(evidences), np.array(variances)


def _matern(distances: Floats) -> Floats:
    """Of order 5/2. The cap keeps the far corners clear of denormal numbers."""
    scaled = np.minimum(np.sqrt(5) * distances, 60)
    return np.asarray((1 + scaled + scaled**2 / 3) * np.exp(-scaled))
