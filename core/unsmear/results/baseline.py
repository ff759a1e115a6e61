"""The spectrum that a result is drawn against."""

from typing import Literal

from unsmear.foundation.arrays import ResultVector
from unsmear.foundation.models import Frozen
from unsmear.likelihood.problem import Problem


class Baseline(Frozen):
    """A spectrum that was known before the measurement."""

    source: Literal["initial_spectrum", "simulation"]
    """The first, if the request has one."""
    spectrum: ResultVector
    """On the result's bins, at the scale that it came in."""


def baseline_of(problem: Problem) -> Baseline | None:
    if problem.start is not None:
        return Baseline(source="initial_spectrum", spectrum=problem.start.contents)
    for detector in problem.detectors:
        if detector.origin is not None:
            generated = detector.origin.generated[problem.bins.columns]
            return Baseline(source="simulation", spectrum=generated)
    return None
