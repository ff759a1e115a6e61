"""Tikhonov regularisation."""

from typing import Literal

from unsmear.foundation.errors import InputError
from unsmear.foundation.models import NonNegative
from unsmear.inputs.request import UnfoldingRequest
from unsmear.methods.classic.models import ClassicOptions, Criterion, Penalty, TikhonovDiagnostics
from unsmear.methods.method import Method
from unsmear.methods.task import AnyTask
from unsmear.results.blocks import Block, Chart, Facts, Scale, Series
from unsmear.results.result import Result


class TikhonovOptions(ClassicOptions):
    """Null means that the choice is left to the recipe."""

    regularization: NonNegative | None = None
    """τ, whose square multiplies the penalty. Giving it skips the scan, and 0 is the unregularised
    fit."""
    penalty: Penalty = "curvature"
    """What is penalised of the spectrum over its reference shape: its second differences, its first
    differences (`slope`) or its values (`size`)."""
    criterion: Criterion = "l_curve"
    """How the scan picks τ: at the corner of the L-curve, or at the least mean
    `global_correlation`. With fewer channels than bins it is always the L-curve."""

    @property
    def sets_strength(self) -> bool:
        return self.regularization is not None


class TikhonovRequest(UnfoldingRequest):
    """Unfold by least squares with Tikhonov's penalty, or with none."""

    method: Literal["tikhonov"]
    options: TikhonovOptions = TikhonovOptions()


class TikhonovResult(Result):
    method_title = "Tikhonov"

    method: Literal["tikhonov"] = "tikhonov"
    diagnostics: TikhonovDiagnostics

    def panels(self) -> list[Block]:
        found, facts = self.diagnostics, Facts.of(self.diagnostics)
        strengths, chi2, penalties = found.regularization_scan, found.chi2_scan, found.penalty_scan
        if strengths is None or chi2 is None or penalties is None:
            return [facts]
        if (correlations := found.global_correlation_scan) is not None:
            name, marks = "Mean global correlation", {"Chosen": found.regularization}
            curve = Series(name, "line", strengths, correlations, in_legend=False)
            return [
                Chart(f"{name} at each τ", Scale("τ", "log"), Scale(name), [curve], marks),
                facts,
            ]
        if min(chi2.min(), penalties.min()) <= 0:
            return [facts]
        curve = Series("L-curve", "line", chi2, penalties, in_legend=False)
        marks = {"Chosen": float(chi2[strengths.searchsorted(found.regularization)])}
        return [
            Chart("L-curve", Scale("χ²", "log"), Scale("Penalty", "log"), [curve], marks),
            facts,
        ]


def plan(request: TikhonovRequest) -> AnyTask:
    from unsmear.methods.classic.task import plan_classic
    from unsmear.methods.classic.tikhonov_solver import Tikhonov

    options = request.options
    solver = Tikhonov(options.regularization, options.penalty, options.criterion)
    task = plan_classic(request, TikhonovResult, solver, assumes_response_uncertainty=False)
    channels, bins = len(task.problem.observation.counts), int(task.problem.seen.sum())
    if options.regularization == 0 and channels < bins:
        raise InputError(
            "options.regularization",
            f"0 needs at least as many channels as bins, but there are {channels:,} channels for "
            f"{bins:,} bins; take fewer bins, or leave it out",
        )
    return task


# What spheres and foils cannot resolve, a linear method fills with values below zero.
METHOD = Method(
    TikhonovRequest,
    TikhonovResult,
    plan,
    suits=lambda problem: not problem.sight.integrates_neutrons,
)
