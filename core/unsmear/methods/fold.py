"""A given spectrum against the counts, with no unfolding."""

from typing import Literal

from unsmear.foundation.errors import InputError
from unsmear.inputs.request import UnfoldingRequest
from unsmear.methods.method import Method
from unsmear.methods.task import AnyTask, OneStepTask
from unsmear.results.result import Result


class FoldRequest(UnfoldingRequest):
    """No unfolding: the fit and the integrals of `initial_spectrum` as it stands."""

    method: Literal["fold"]


class FoldResult(Result):
    method_title = "Fold"

    method: Literal["fold"] = "fold"


def plan(request: FoldRequest) -> AnyTask:
    from unsmear.likelihood.comparison import compare
    from unsmear.likelihood.conventions import AS_TEXTBOOKS, Conventions
    from unsmear.likelihood.model import forward_model
    from unsmear.likelihood.problem import pose
    from unsmear.likelihood.whole import WholeModel
    from unsmear.results.assembly import assemble

    options = request.options
    if options.initial_spectrum is None:
        raise InputError("options.initial_spectrum", "is required: it is the spectrum to fold")
    if options.prior != "auto":
        raise InputError("options.prior", "has no part in a fold")
    # A simulation states its own errors, and an assumed one would let wrong models pass.
    simulated = any(
        pair.simulation is not None or getattr(pair.detector, "origin", None) is not None
        for _, pair in request.pairs()
    )
    calibrated = Conventions(assumes_response_uncertainty=not simulated)
    problem = pose(request, calibrated if options.recipe == "calibrated" else AS_TEXTBOOKS)
    start, model = problem.start, WholeModel.of(forward_model(problem, problem.seen))
    assert start is not None
    changes = start.changes if problem.conventions.uses_prior else None

    def compute(_: object) -> FoldResult:
        fit = compare(model, start.contents, changes)
        return assemble(FoldResult, problem, start.contents, fit, assumptions=model.assumptions)

    task = OneStepTask(problem.request, compute)
    task.problem = problem
    return task


METHOD = Method(FoldRequest, FoldResult, plan, suits=None)
