"""The matrix that turns a true spectrum into the expected estimate, for any method."""

from collections.abc import Callable

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.inference.belief import Belief
from unsmear.likelihood.model import LEAST_VARIANCE
from unsmear.methods.shared_posterior import SharedPosterior
from unsmear.results.checks import Smearing

Respond = Callable[[Floats], Floats]
"""From rows of changes in the counts to the changes in the estimate, to first order."""
Onward = Callable[[Floats, Floats], Floats]
"""The same, given also a row of changes in the spectrum that the method starts from."""


def smearing_of(matrix: Floats, net: Floats, spectrum: Floats, respond: Respond) -> Smearing:
    """``matrix`` has the counts that each bin gives, and ``net`` those that were measured."""
    changes = respond(np.vstack([matrix.T, net]))
    return Smearing(matrix=changes[:-1].T, offset=spectrum - changes[-1])


def posterior_changes(
    posterior: SharedPosterior, belief: Belief, changes: Floats
) -> tuple[Floats, Floats]:
    """What rows of changes in the counts do to the posterior's estimate, and to the counts of its
    ``poisson`` observation. The estimate follows them by C Aᵀ Σ⁻¹."""
    model, root = belief.adapt(posterior.model), belief.estimate_root
    observation, signal = model.observation, model.observation.signal(belief.contents)
    noise = model.noise(signal, belief.contents, LEAST_VARIANCE, belief.misfit)
    followed = noise.whiten(observation.signal(root).T)
    whitened = noise.whiten(changes.T)
    scores = followed.T @ whitened
    moved = model.parts.collect(scores.T @ root)
    left = noise.weigh(whitened - followed @ scores).T
    expected = np.maximum(signal + observation.offset, LEAST_VARIANCE)
    return moved, posterior.poisson(belief).signal(moved) + left * expected


def smearing_from_posterior(
    posterior: SharedPosterior, belief: Belief, spectrum: Floats, onward: Onward
) -> Smearing:
    """For a method that moves on from the posterior's estimate, on its ``poisson`` observation."""

    def respond(changes: Floats) -> Floats:
        moved, counts = posterior_changes(posterior, belief, changes)
        return np.where(posterior.problem.seen, onward(counts, moved), moved)

    observation = belief.adapt(posterior.model).over_bins(belief.contents)
    matrix = observation.response * observation.exposure[:, None]
    return smearing_of(matrix, observation.counts - observation.offset, spectrum, respond)
