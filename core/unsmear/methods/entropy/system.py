"""A posed problem as the counts and the matrix that the entropy solver takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from unsmear.axes.grids import has_lethargy_bins, lethargy_axis
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError, listing
from unsmear.likelihood.lost_events import PROBABILITY_ROUNDING
from unsmear.likelihood.observation import Observation
from unsmear.likelihood.problem import Problem
from unsmear.methods.entropy.solver import Solver
from unsmear.priors.hint import without_gaps

MOST_BINS = 2_000
_SMALLEST_SHARE = 1e-36


@dataclass(frozen=True)
class System:
    """counts ~ Poisson(response · contents + offset), over the bins that some channel sees.

    The rows are the observation's channels, then a row for each stated number of lost events.
    """

    response: Floats
    counts: Floats
    offset: Floats
    scale: float
    """``contents`` are the spectrum times this, which makes them numbers of events."""
    dispersion: Floats
    """Each row's variance over its Poisson variance. The row has been divided by it."""

    @cached_property
    def solver(self) -> Solver:
        return Solver(self.response, self.offset)

    def dispersed(self, factors: Floats | float) -> Self:
        """Counts that are noisier than Poisson are worth fewer counts."""
        each = np.broadcast_to(factors, self.counts.shape)
        return replace(
            self,
            response=self.response / each[:, None],
            counts=self.counts / each,
            offset=self.offset / each,
            dispersion=self.dispersion * each,
        )

    def information(self, contents: Floats) -> tuple[Floats, Floats]:
        """The expected counts, and their derivatives by ln(contents) in standard deviations."""
        expected = np.maximum(self.solver.expected(contents), 1e-100)
        return expected, self.response * contents / np.sqrt(expected)[:, None]


def system_of(problem: Problem, observation: Observation) -> System:
    """``observation`` is over the bins, and ends with the rows of the lost events."""
    exposure, counts = observation.exposure, observation.counts
    response = observation.response[:, problem.seen] * exposure[:, None]
    probabilities = problem.detectors[0].response_unit is None
    scale = float(exposure.max() if probabilities else response.sum(axis=0).max())
    # A count below zero keeps its distance from the offset, and the problem stays convex.
    deficit = np.maximum(-counts, 0)
    response /= scale
    return System(
        response, counts + deficit, observation.offset + deficit, scale, np.ones(len(counts))
    )


def flat_shape(problem: Problem) -> Floats:
    """Of constant density: per lethargy on a logarithmic grid, else per unit of the axis."""
    edges = problem.bins.edges
    logarithmic = edges is not None and has_lethargy_bins(edges)
    sizes = np.diff(lethargy_axis(cast(Floats, edges))) if logarithmic else problem.bins.volumes
    return shares(sizes[problem.seen])


def known_shape(problem: Problem) -> Floats | None:
    """The caller's ``initial_spectrum``, or else the shape that was simulated."""
    if problem.start is not None:
        return shares(without_gaps(problem.start.contents[problem.seen]))
    for detector in problem.detectors:
        if detector.origin is not None:
            return shares(detector.origin.generated[problem.bins.columns][problem.seen])
    return None


def shares(contents: Floats) -> Floats:
    """Each column over its sum, with none so small that its square would vanish."""
    floored = np.maximum(contents, _SMALLEST_SHARE * contents.max(axis=0))
    return cast(Floats, floored / floored.sum(axis=0))


def require_solvable(problem: Problem) -> None:
    if problem.bins.size > MOST_BINS:
        raise InputError(
            "method",
            f"entropy-mise takes at most {MOST_BINS:,} bins, and there are {problem.bins.size:,}; "
            "narrow 'true_range', or take mlem-bs",
        )
    for (path, _), detector in zip(problem.request.pairs(), problem.detectors, strict=True):
        if detector.response_unit is not None:
            continue
        # A factor above 1 may be a luminosity's, and says nothing against the probabilities.
        sums = detector.response.sum(axis=0) * min(detector.calibration_factor, 1)
        above = np.flatnonzero(sums > 1 + PROBABILITY_ROUNDING)
        if above.size:
            raise InputError(
                f"{path}.detector.response".lstrip("."),
                f"entropy-mise needs probabilities, but columns {listing(above, 5)} sum above 1 "
                f"(up to {sums.max():.4g}); divide each by its generated events, or state the "
                "'response_unit' if it has one",
            )
