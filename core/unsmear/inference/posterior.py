"""What the counts and a prior together say about the spectrum: a mixture of normal components."""

from collections.abc import Callable
from dataclasses import dataclass

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.line_shapes import LineShapes

Gradients = Callable[[Floats], Floats]
"""Near some contents, how each integral changes with each part: a row for each integral."""


@dataclass(frozen=True)
class Posterior:
    contents: Floats
    """The best estimate, which is positive in every part."""
    estimate_root: Floats
    """F, with FᵀF the covariance under the prior that gave that estimate."""
    weights: Floats
    """Of the components."""
    means: Floats
    """A row for each component, and a column for each part."""
    variances: Floats | None
    """Within each component, of the parts and then of the integrals. None for one component."""
    factor: Floats
    """F, with FᵀF the covariance of the whole mixture."""
    families: dict[str, float]
    """Each prior family's weight."""
    fault_chances: Floats
    """For each channel, the probability that it is plain wrong."""
    misfit: Floats
    """The variance that was added to each channel, for a fault or for a poor fit."""
    n_parameters: float
    """How many the data have fixed."""
    line_shapes: LineShapes | None = None
    """Those that the model needed, if any."""
    prior_p_value: float = 1.0
    """Of the data under a prior that the caller vouches for."""
