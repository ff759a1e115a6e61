"""GRAVEL."""

from typing import Literal

from unsmear.inputs.request import UnfoldingRequest
from unsmear.methods.classic.models import Chi2StopOptions, StopResult
from unsmear.methods.method import Method
from unsmear.methods.task import AnyTask


class GravelRequest(UnfoldingRequest):
    """Unfold with GRAVEL, which iterates until χ² has fallen to a target."""

    method: Literal["gravel"]
    options: Chi2StopOptions = Chi2StopOptions()


class GravelResult(StopResult):
    method_title = "GRAVEL"

    method: Literal["gravel"] = "gravel"


def plan(request: GravelRequest) -> AnyTask:
    from unsmear.methods.classic.gravel_solver import Gravel
    from unsmear.methods.classic.task import plan_classic

    options = request.options
    solver = Gravel(options.max_iterations, options.chi2_per_channel, stops_at_chi2=True)
    return plan_classic(request, GravelResult, solver, assumes_response_uncertainty=True)


METHOD = Method(GravelRequest, GravelResult, plan)
