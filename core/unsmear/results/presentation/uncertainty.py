"""What the intervals rest on: the budget, the bounds, the prior and the nuisances."""

from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR

from unsmear.inference.budget import SOURCES
from unsmear.results.blocks import Section, Table
from unsmear.results.presentation.integrals import (
    EXPANDED,
    integral_rows,
    main_quantities,
    precision,
    shown_unit,
)
from unsmear.results.result import FittedNuisance, Integral, Result
from unsmear.results.wording import titled, to_uncertainty, with_unit

_QUANTITIES_ACROSS = 4
# The name `resolution` stands for one thing in a budget, and for another among the nuisances.
_SOURCE_TITLES = {"resolution": "unresolved shape", "blur": "detector’s blur"}
_NUISANCE_TITLES = {"resolution": _SOURCE_TITLES["blur"]}
_UNRESOLVED = (
    " “Unresolved shape” is how much the spectra differ that fit the readings equally well."
)


def contributions(integral: Integral) -> dict[str, float]:
    """The standard uncertainty from each source that has any, in the integral's unit."""
    whole = integral.standard_uncertainty or 0
    shares = integral.budget or {}
    return {source: whole * share**0.5 for source, share in shares.items() if share > 0}


def source_title(name: str, titles: Mapping[str, str] = _SOURCE_TITLES) -> str:
    """A variation or a background keeps the name that its user gave it."""
    path, _, source = name.rpartition(".")
    if path == "variations" or source not in (*SOURCES, "outside_range"):
        return name
    return titled(f"{path} {titles.get(source, source)}".strip())


def budget_section(result: Result) -> Section:
    """An upper limit has no value for an uncertainty to belong to."""
    names = [name for name in main_quantities(result) if result.integrals[name].budget]
    starts = range(0, len(names) * (result.verdict != "upper_limit"), _QUANTITIES_ACROSS)
    tables = [_budget(result, names[at : at + _QUANTITIES_ACROSS]) for at in starts]
    return Section("Uncertainty budget", tables)


def _budget(result: Result, names: list[str]) -> Table:
    rows = integral_rows(result)
    shown, integrals = [rows[name] for name in names], [result.integrals[name] for name in names]
    sources = dict.fromkeys(source for each in integrals for source in contributions(each))
    lines = [
        [source_title(source), *(_part(each, source) for each in integrals)] for source in sources
    ]
    note = "Each source’s share of the variance."
    if all(row.standard for row in shown):
        lines.append(["Combined standard uncertainty", *(row.standard for row in shown)])
        lines.append([EXPANDED, *(row.expanded for row in shown)])
        note = (
            "Each source’s standard uncertainty, and its share of the variance. They add in "
            "quadrature. The workbook has the budget of every quantity."
        )
    note += _UNRESOLVED * ("resolution" in sources)
    headings = [with_unit(row.title, row.standard and row.unit) for row in shown]
    return Table("Budget", ["Source", *headings], lines, note)


def _part(integral: Integral, source: str) -> str:
    share = f"{(integral.budget or {}).get(source, 0):.0%}"
    if integral.standard_uncertainty is None:
        return share
    factor = shown_unit(integral)[0]
    part = contributions(integral).get(source, 0) * factor
    return (
        f"{to_uncertainty(part, max(part, integral.standard_uncertainty * factor / 10))} ({share})"
    )


def bounds_section(result: Result) -> Section:
    """What holds with no prior at all, and what the data made of the prior and the nuisances."""
    weights = [[titled(name), f"{weight:.0%}"] for name, weight in (result.prior or {}).items()]
    nuisances = [
        [source_title(name, _NUISANCE_TITLES), *_change(fitted)]
        for name, fitted in result.nuisances.items()
    ]
    tables = [
        Table(
            "Bounds",
            ["Quantity", "Lower bound", "Upper bound", "Unit"],
            _bounds(result),
            "The least and the greatest value of any spectrum that fits the data, at the level of "
            "the intervals. They need no prior, and are rounded outwards.",
        ),
        Table(
            "Prior", ["Prior family", "Weight"], weights, "Each family’s weight, given the data."
        ),
        Table(
            "Nuisances",
            ["Nuisance", "Fitted change", "Standard uncertainty"],
            nuisances,
            "How far the data put each from its stated value.",
        ),
    ]
    return Section("Bounds and prior", [table for table in tables if table.rows])


def _bounds(result: Result) -> list[list[str]]:
    bounds = []
    for name, row in integral_rows(result).items():
        integral = result.integrals[name]
        if (low := integral.bounds_low) is None:
            continue
        factor, step, top = shown_unit(integral)[0], precision(integral), "none"
        if (high := integral.bounds_high) is not None:
            # A bound far beyond the interval is not known to the interval's last digit.
            coarse = high if result.verdict == "upper_limit" else (high - integral.value) / 10
            top = to_uncertainty(high * factor, max(step or 0, coarse * factor), ROUND_CEILING)
        bounds.append([row.title, to_uncertainty(low * factor, step, ROUND_FLOOR), top, row.unit])
    return bounds


def _change(fitted: FittedNuisance) -> list[str]:
    factor, unit = (1, " σ") if fitted.unit == "sigma" else (100, "%")
    figures = (factor * fitted.value, factor * fitted.uncertainty)
    return [to_uncertainty(figure, figures[1]) + unit for figure in figures]
