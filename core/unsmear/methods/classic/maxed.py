"""MAXED."""

from importlib import import_module
from typing import Literal

from unsmear.inputs.request import UnfoldingRequest
from unsmear.methods.classic.models import Chi2StopOptions, StopResult
from unsmear.methods.method import Method
from unsmear.methods.task import AnyTask


class MaxedRequest(UnfoldingRequest):
    """Unfold with MAXED: the spectrum of greatest entropy, relative to the start, at a given χ²."""

    method: Literal["maxed"]
    options: Chi2StopOptions = Chi2StopOptions()


class MaxedResult(StopResult):
    method_title = "MAXED"

    method: Literal["maxed"] = "maxed"


def plan(request: MaxedRequest) -> AnyTask:
    from unsmear.methods.classic.maxed_solver import Maxed
    from unsmear.methods.classic.task import plan_classic

    solver = Maxed(request.options.max_iterations, request.options.chi2_per_channel)
    return plan_classic(request, MaxedResult, solver, assumes_response_uncertainty=True)


def warm_up() -> None:
    import_module("unsmear.methods.classic.maxed_solver")
    import_module("unsmear.methods.classic.task")


METHOD = Method(MaxedRequest, MaxedResult, plan, warm_up)
