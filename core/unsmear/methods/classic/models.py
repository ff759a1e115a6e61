"""The options and diagnostics that the classic methods share."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from unsmear.foundation import limits
from unsmear.foundation.arrays import ResultVector
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Frozen, NonNegative
from unsmear.inputs.options import UnfoldingOptions
from unsmear.results.blocks import Block, Chart, Facts, Scale, Series
from unsmear.results.result import Result

Iterations = Annotated[int, Field(ge=1, le=limits.MAX_ITERATIONS)]
StopReason = Literal["chi2", "max_iterations", "lowest_chi2"]
Penalty = Literal["curvature", "slope", "size"]
Criterion = Literal["l_curve", "global_correlation"]
MOST_ITERATIONS = 1000
"""Unless the caller says otherwise."""


class ClassicOptions(UnfoldingOptions):
    """Null means that the choice is left to the recipe."""

    calibrated_only = ("prior",)

    fitted_start: bool | None = None
    """Whether to start from the posterior's estimate. By default the calibrated recipe does, if
    there is no `initial_spectrum` or simulation to start from and you have not set the strength."""

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.fitted_start and (self.recipe == "published" or self.sets_strength):
            raise InputError(
                "fitted_start", "needs the 'calibrated' recipe, with the strength left to it"
            )
        return self

    @property
    def sets_strength(self) -> bool:
        """Whether the caller has fixed the regularisation, and so expects the textbook's values."""
        return False


class Chi2StopOptions(ClassicOptions):
    """Null means that the choice is left to the recipe."""

    chi2_per_channel: NonNegative | None = None
    """Stop when χ² has fallen to this, times the number of channels. The published recipe takes 1.
    The calibrated recipe stops at the degrees of freedom, or just above the posterior's χ²."""
    max_iterations: Iterations = MOST_ITERATIONS
    """Stop after this many iterations at the latest."""


class StopDiagnostics(Frozen):
    start: ResultVector
    """The spectrum that it started from, scaled to the counts."""
    iterations: int
    """Behind the estimate."""
    stop_reason: StopReason
    """`lowest_chi2`: the target was out of reach, so the estimate is the best fit that was met."""
    chi2_target: float | None
    """Null if only the number of iterations was set."""
    chi2_history: ResultVector
    """Of the start, and after each iteration up to the estimate."""
    multiplier: float | None = None
    """For MAXED, the μ at which the estimate minimises μ χ² / 2 less the entropy."""


class TikhonovDiagnostics(Frozen):
    reference: ResultVector
    """The shape that the spectrum is divided by in the penalty. Its mean is 1."""
    regularization: float
    """The τ of the fit."""
    effective_parameters: float
    """The trace of the matrix that turns the counts into their fit."""
    regularization_scan: ResultVector | None = None
    """The values of τ that were tried; null if τ was given."""
    chi2_scan: ResultVector | None = None
    """The fit's χ² at each."""
    penalty_scan: ResultVector | None = None
    """The penalty at each, without the factor τ²."""
    global_correlation_scan: ResultVector | None = None
    """The bins' mean global correlation at each, if that was the criterion."""


class StopResult(Result):
    diagnostics: StopDiagnostics

    def panels(self) -> list[Block]:
        found, history = self.diagnostics, self.diagnostics.chi2_history
        if len(history) < 3:
            return [Facts.of(found)]
        steps = np.arange(len(history), dtype=np.float64)
        x, y = Scale("Iteration", "whole", (-0.5, len(steps) - 0.5)), Scale("χ²", "log")
        curve = Series("χ²", "line", steps, history.clip(1e-3), in_legend=False)
        return [Chart("χ² after each iteration", x, y, [curve]), Facts.of(found)]
