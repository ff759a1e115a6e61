"""How the entropy fit follows small changes in its counts and its reference."""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.methods.entropy.recipe import Estimate
from unsmear.methods.entropy.system import System


def content_changes(
    system: System, estimate: Estimate, counts: Floats, reference: Floats | float = 0.0
) -> Floats:
    """For rows of changes in the counts, and of relative changes in the reference's shares.

    It differentiates the two conditions that the solver meets: the forces on each bin balance, and
    the total is what the counts alone ask for. Everything is in relative changes of the contents.
    """
    contents, strength, size = estimate.contents, estimate.strength, len(estimate.contents)
    expected = np.maximum(system.solver.expected(contents), 1e-100)
    shares = system.response * contents / expected[:, None]
    curvature = shares.T @ (shares * system.counts[:, None])
    slope = contents * system.response.sum(axis=0) - system.counts @ shares
    even = contents * estimate.reference.mean() / estimate.reference
    second = strength / 12 / even
    multiplier = (strength / 2 + second - slope).sum() / even.sum()
    bordered = np.zeros((size + 1, size + 1))
    bordered[:size, :size] = curvature + np.diag(strength / 2 + 2 * second)
    bordered[:size, size], bordered[size, :size] = even, slope + curvature.sum(axis=0)
    pushes = counts @ shares
    sides = np.column_stack([pushes + reference * (second + multiplier * even), pushes.sum(axis=1)])
    return np.asarray(np.linalg.solve(bordered, sides.T)[:size].T * contents)
