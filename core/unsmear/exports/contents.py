"""The numbers that every file for other programs holds, with every digit.

Where nothing was detected, what was fitted is noise. It is withheld here, for all of them.
"""

from collections.abc import Iterator

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.results.presentation.integrals import is_undetermined
from unsmear.results.presentation.spectrum import has_figures
from unsmear.results.presentation.verdict import VERDICTS
from unsmear.results.record import Record
from unsmear.results.result import Integral, Result

Cell = str | float | None


def description(result: Result, record: Record) -> Iterator[tuple[Cell, ...]]:
    """Rows that say what the numbers are. The first cell of each names its kind."""
    yield "unsmear", result.provenance.version
    yield "verdict", result.verdict, VERDICTS[result.verdict].headline
    facts = {
        "job": record.job_id,
        "project": record.project,
        "laboratory": record.laboratory.name if record.laboratory else None,
        "ended_at": record.ended_at.isoformat() if record.ended_at else None,
        "method": result.method,
        "recipe": result.recipe,
        "seed": result.provenance.seed,
        "unit": result.unit,
        "normalized": "true" if result.normalized else None,
        "energy_unit": result.energy_unit,
        "ci_alpha": result.ci_alpha,
        "chi2": result.fit.chi2,
        "degrees_of_freedom": result.fit.degrees_of_freedom,
        "p_value": result.fit.p_value,
    }
    yield from ((key, value) for key, value in facts.items() if value is not None)
    yield from (
        ("open_axis", at) for at, is_open in enumerate(result.open_ended or (), 1) if is_open
    )
    yield from (("label", key, value) for key, value in record.labels.items())
    yield from (("input", *entry) for entry in result.provenance.input_hashes.items())
    yield from (("assumption", note.code, note.message) for note in result.assumptions)


def bin_figures(result: Result) -> dict[str, Floats]:
    """By their names in the result."""
    names = ["spectrum", "ci_low", "ci_high", "bootstrap_mean", "bootstrap_std"]
    if result.verdict == "upper_limit":
        return (
            {"upper_limit": result.ci_high}
            if result.ci_high is not None and has_figures(result)
            else {}
        )
    return {name: values for name in names if (values := getattr(result, name)) is not None}


def constrained(result: Result) -> Floats:
    """0 where no channel responds to the bin, and else 1."""
    flags = np.ones(len(result.spectrum))
    flags[result.unconstrained_bins] = 0
    return flags


def integral_figures(result: Result, name: str, integral: Integral) -> dict[str, float | None]:
    """By their names in an integral, and in its unit."""
    names = ("value", "standard_uncertainty", "ci_low", "ci_high", "bounds_low", "bounds_high")
    figures = {each: getattr(integral, each) for each in names}
    if is_undetermined(result, name):
        return dict.fromkeys(names)
    if result.verdict == "upper_limit":
        figures |= {"value": None, "standard_uncertainty": None}
        figures["ci_low"] = None if integral.ci_high is None else 0.0
    return figures


def every_integral(result: Result) -> Iterator[tuple[str | None, str, Integral]]:
    """With its energy group, if it is confined to one, and its name."""
    for group, integrals in [(None, result.integrals), *result.groups.items()]:
        yield from ((group, name, integral) for name, integral in integrals.items())


def covariance_factor(result: Result) -> Floats | None:
    return None if result.verdict == "upper_limit" else result.covariance_factor


def shifts(result: Result) -> dict[str, Floats]:
    """For each source, rows S such that SᵀS is its part of the covariance."""
    return {} if result.verdict == "upper_limit" else dict(result.shifts or {})


def named_shifts(result: Result) -> list[tuple[str, Floats]]:
    """Those rows one by one. They are numbered where a source has several."""
    return [
        (source if len(rows) == 1 else f"{source} ({number})", row)
        for source, rows in shifts(result).items()
        for number, row in enumerate(rows, 1)
    ]


def covariances(result: Result, most_bins: int) -> dict[str, Floats]:
    """The whole matrix, and the part that no source with a shift accounts for."""
    factor = covariance_factor(result)
    if factor is None or len(result.spectrum) > most_bins:
        return {}
    whole = factor.T @ factor
    if not (by_source := shifts(result)):
        return {"covariance": whole}
    rows = np.vstack(list(by_source.values()))
    return {"covariance": whole, "covariance_other": whole - rows.T @ rows}


def other_deviations(result: Result) -> Floats | None:
    """For each bin, the root of the variance that no source with a shift accounts for."""
    if (factor := covariance_factor(result)) is None:
        return None
    named = sum((rows**2).sum(axis=0) for rows in shifts(result).values())
    return np.asarray(np.sqrt(np.maximum((factor**2).sum(axis=0) - named, 0)))


def further_columns(result: Result) -> dict[str, Floats]:
    """What the checks and the other methods say of each bin."""
    if result.verdict == "upper_limit":
        return {}
    columns = {
        f"cross_check_{name}": each.spectrum for name, each in (result.cross_checks or {}).items()
    }
    found: dict[str, Floats | None] = {}
    if (checks := result.checks) is not None:
        found |= {"purity": checks.purity, "stability": checks.stability}
    if result.smearing is not None:
        found["smearing_offset"] = result.smearing.offset
    return columns | {name: values for name, values in found.items() if values is not None}


def smearing_matrix(result: Result) -> Floats | None:
    if result.smearing is None or result.verdict == "upper_limit":
        return None
    return result.smearing.matrix
