"""Iterative Bayesian unfolding."""

from typing import Literal

from unsmear.foundation.models import NonNegative
from unsmear.inputs.request import UnfoldingRequest
from unsmear.methods.classic.models import MOST_ITERATIONS, ClassicOptions, Iterations, StopResult
from unsmear.methods.method import Method
from unsmear.methods.task import AnyTask

_PUBLISHED_ITERATIONS = 4


class BayesOptions(ClassicOptions):
    """Null means that the choice is left to the recipe."""

    max_iterations: Iterations | None = None
    """The number of iterations. The published recipe takes 4. The calibrated recipe stops when χ²
    has fallen to the degrees of freedom, or to just above the posterior's."""
    chi2_per_channel: NonNegative | None = None
    """Stop sooner, when χ² has fallen to this, times the number of channels."""

    @property
    def sets_strength(self) -> bool:
        return self.max_iterations is not None


class BayesRequest(UnfoldingRequest):
    """Unfold with D'Agostini's iterative Bayesian method."""

    method: Literal["iterative-bayes"]
    options: BayesOptions = BayesOptions()


class BayesResult(StopResult):
    method_title = "Iterative Bayes"

    method: Literal["iterative-bayes"] = "iterative-bayes"


def plan(request: BayesRequest) -> AnyTask:
    from unsmear.methods.classic.bayes_solver import IterativeBayes
    from unsmear.methods.classic.task import plan_classic

    most, per_channel = request.options.max_iterations, request.options.chi2_per_channel
    if most is None and per_channel is None and request.options.recipe == "published":
        most = _PUBLISHED_ITERATIONS
        request = request.with_options(max_iterations=most)
    stops = most is None or per_channel is not None
    solver = IterativeBayes(most or MOST_ITERATIONS, per_channel, stops_at_chi2=stops)
    return plan_classic(request, BayesResult, solver, assumes_response_uncertainty=False)


METHOD = Method(BayesRequest, BayesResult, plan)
