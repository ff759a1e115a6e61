"""An unfolding's result, from a spectrum and how uncertain it is."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import TypeVar

import numpy as np

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import listing
from unsmear.foundation.models import Assumption, Frozen
from unsmear.inference.shares import spread_of_shares
from unsmear.inference.spread import Spread
from unsmear.likelihood.goodness import Fit
from unsmear.likelihood.problem import Problem
from unsmear.likelihood.significance import is_only_background
from unsmear.results.baseline import baseline_of
from unsmear.results.covariance_factor import rounded
from unsmear.results.provenance import provenance_of
from unsmear.results.result import FittedNuisance, Integral, Result, correlation_of

ResultT = TypeVar("ResultT", bound=Result)


def assemble(
    model: type[ResultT],
    problem: Problem,
    spectrum: Floats,
    fit: Fit,
    spread: Spread | None = None,
    *,
    diagnostics: Frozen | None = None,
    prior: Mapping[str, float] | None = None,
    nuisances: Mapping[str, tuple[float, float]] | None = None,
    assumptions: Sequence[Assumption] = (),
) -> ResultT:
    options, bins = problem.request.options, problem.bins
    upper_limit = is_only_background(problem.observation)
    unconstrained = (~problem.seen).nonzero()[0].tolist()
    noted = [*problem.assumptions, *assumptions, *problem.integrands.assumptions(spectrum)]
    if unconstrained:
        message = f"No channel responds to bins {listing(unconstrained)}, so they are not measured."
        noted.append(Assumption(code="unconstrained_bins", message=message))
    if spread is not None and spread.n_replicates and spread.n_replicates * options.ci_alpha < 2:
        message = f"{spread.n_replicates} replicates are too few, so the intervals are too narrow."
        noted.append(Assumption(code="few_replicates", message=message))
    groups = _integrals(problem, spectrum, spread, upper_limit)
    if options.normalize:
        spread = None if spread is None else spread_of_shares(spread, spectrum)
        spectrum = spectrum / (spectrum.sum() or 1)
    return model.model_validate(
        {
            "recipe": options.recipe,
            "verdict": "poor_fit" if not fit.acceptable else "upper_limit" if upper_limit else "ok",
            "edges": bins.edges,
            "centroids": bins.centroids,
            "volumes": None if bins.centroids is None else bins.volumes,
            "axes": bins.axes,
            "open_ended": bins.open_ended,
            "energy_unit": bins.energy_unit,
            "spectrum": spectrum,
            "unit": "" if options.normalize else problem.unit,
            "normalized": options.normalize or None,
            "ci_alpha": options.ci_alpha,
            "unconstrained_bins": unconstrained,
            "baseline": baseline_of(problem),
            "fit": fit,
            "readings": [row for part in problem.by_input for row in part.readings()],
            "integrals": groups.pop(None),
            "groups": groups,
            "prior": prior,
            "nuisances": _nuisances(problem, nuisances or {}),
            "assumptions": noted,
            "provenance": provenance_of(problem.request, options.random_state),
            **({} if spread is None else _per_bin(spread, len(spectrum), upper_limit)),
            **({} if diagnostics is None else {"diagnostics": diagnostics}),
        }
    )


def _nuisances(
    problem: Problem, fitted: Mapping[str, tuple[float, float]]
) -> dict[str, FittedNuisance]:
    names = {name for detector in problem.detectors for name in detector.variations or ()}
    # A variation goes by its path where another nuisance has its name.
    varied = {path if (path := f"variations.{name}") in fitted else name for name in names}
    return {
        name: FittedNuisance(
            value=value, uncertainty=error, unit="sigma" if name in varied else None
        )
        for name, (value, error) in fitted.items()
    }


def _integrals(
    problem: Problem, spectrum: Floats, spread: Spread | None, upper_limit: bool
) -> dict[str | None, dict[str, Integral]]:
    """By energy group. The whole spectrum is the group None."""
    integrands = problem.integrands
    columns: dict[str, Sequence[object]] = {"value": integrands.values(spectrum).tolist()}
    if spread is not None:
        sums = slice(len(spectrum), None)
        low, high = spread.low[sums], spread.high[sums]
        if upper_limit and problem.sight.moderates and problem.conventions.uses_prior:
            # With no signal, the shape is the prior's guess alone, and a limit must not rest on it.
            high = np.where(np.isfinite(spread.bounds[1]), np.fmax(high, spread.bounds[1]), high)
        columns |= {
            "ci_low": np.where(upper_limit & ~integrands.is_mean, low.clip(max=0), low).tolist(),
            "ci_high": high.tolist(),
            "standard_uncertainty": spread.deviation[sums].tolist(),
        }
        # Free bins fit some of a background's noise, which is no evidence of a signal.
        bounds = spread.bounds[0] * (not upper_limit), spread.bounds[1]
        for name, ends in zip(("bounds_low", "bounds_high"), bounds, strict=True):
            columns[name] = [end if isfinite(end) else None for end in ends.tolist()]
        if spread.budgets is not None:
            columns["budget"] = spread.budgets
    groups: dict[str | None, dict[str, Integral]] = {}
    for item, *row in zip(integrands.items, *columns.values(), strict=True):
        fields = dict(
            zip(columns, row, strict=True), unit=item.unit, energy_range=item.energy_range
        )
        groups.setdefault(item.group, {})[item.name] = Integral.model_validate(fields)
    return groups


def _per_bin(spread: Spread, size: int, upper_limit: bool) -> dict[str, object]:
    factor, inline = rounded(spread.factor), size <= limits.MAX_INLINE_CORRELATION
    return {
        "ci_low": spread.low[:size] * (not upper_limit),
        "ci_high": spread.high[:size],
        "bootstrap_mean": spread.mean[:size],
        "bootstrap_std": spread.deviation[:size],
        "covariance_factor": factor,
        "shifts": spread.shifts,
        "correlation": correlation_of(factor.T @ factor) if inline else None,
    }
