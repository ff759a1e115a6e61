"""Doses and other sums over the spectrum: as key figures, as a table, and their budget."""

from typing import NamedTuple

from unsmear.quantities.doses import DOSES
from unsmear.results.blocks import KeyFigure, Section, Table
from unsmear.results.result import Integral, Result
from unsmear.results.wording import exact, interval_name, rounded, span, titled, typeset, unit_text

# These describe the spectrum's shape, of which a measurement with no signal says nothing.
_SHAPES = ("mean_energy", "thermal_fraction", "epithermal_fraction", "fast_fraction")
_KEY_FIGURES = ("h10", "effective_dose_ap", "total", "mean_energy")
_SURVEY_METER_UNITS = {"pSv/s": (3600e-6, "µSv/h"), "pSv": (1e-6, "µSv")}


class IntegralRow(NamedTuple):
    title: str
    value: str
    interval: str
    unit: str


def integral_rows(result: Result) -> dict[str, IntegralRow]:
    """By name. Doses come first, in the unit that survey meters show."""
    names = sorted(result.integrals, key=lambda name: name not in DOSES)
    return {name: _row(result, name, convert=name in DOSES) for name in names}


def _title(result: Result, name: str) -> str:
    """A dose says which neutrons it covers. A weighting curve keeps the name its user gave it."""
    if name not in DOSES:
        return titled(name) if name in ("total", *_SHAPES) else name
    low, high = result.integrals[name].energy_range or (None, None)
    ends = [f"{word} {_energy(end)}" for word, end in (("from", low), ("up to", high)) if end]
    return " ".join([DOSES[name].title, *ends])


def _energy(mev: float) -> str:
    factor, unit = (1, "MeV") if mev >= 0.1 else (1e3, "keV") if mev >= 1e-4 else (1e6, "eV")
    return f"{exact(float(f'{mev * factor:.3g}'))} {unit}"


def _is_undetermined(result: Result, name: str) -> bool:
    return result.verdict == "upper_limit" and name in _SHAPES


def _shown_unit(integral: Integral, convert: bool) -> tuple[float, str]:
    return (convert and _SURVEY_METER_UNITS.get(integral.unit)) or (1, integral.unit)


def _row(result: Result, name: str, convert: bool) -> IntegralRow:
    if _is_undetermined(result, name):
        return IntegralRow(_title(result, name), "not determined", "", "")
    integral = result.integrals[name]
    factor, unit = _shown_unit(integral, convert)
    value, interval = rounded(integral.value * factor), "not computed"
    if integral.ci_low is not None and integral.ci_high is not None:
        interval = span(integral.ci_low * factor, integral.ci_high * factor)
    if result.verdict == "upper_limit":
        limit = integral.ci_high
        value = "not detected" if limit is None else f"< {rounded(limit * factor)}"
    return IntegralRow(_title(result, name), value, interval, unit_text(unit))


def key_figures(result: Result) -> list[KeyFigure]:
    level = interval_name(result.ci_alpha)
    warning = "unreliable" if result.verdict == "poor_fit" else ""
    return [
        KeyFigure(row.title, row.value, row.unit, level, row.interval, warning)
        for row in map(integral_rows(result).get, _KEY_FIGURES)
        if row
    ]


def integrals_section(result: Result) -> Section:
    level, rows = interval_name(result.ci_alpha), list(integral_rows(result).values())
    doses = [DOSES[name] for name in result.integrals if name in DOSES]
    notes = [f"{dose.title.partition(',')[0]}: coefficients of {dose.source}." for dose in doses]
    if result.verdict == "upper_limit":
        notes.insert(0, f"Each limit is the upper end of the {level}.")
    headings, note = ["Quantity", "Value", level, "Unit"], " ".join(dict.fromkeys(notes))
    table = Table("Integrals", headings, [list(row) for row in rows], note, "first_stressed")
    return Section("Doses and integrals" if doses else "Integrals", [table])


def bounds_section(result: Result) -> Section:
    """What holds with no prior at all, and what the data made of the prior and the nuisances."""
    bounds = []
    for name, row in integral_rows(result).items():
        integral = result.integrals[name]
        if (low := integral.bounds_low) is not None:
            factor, high = _shown_unit(integral, name in DOSES)[0], integral.bounds_high
            top = "none" if high is None else rounded(high * factor)
            bounds.append([row.title, rounded(low * factor), top, row.unit])
    weights = [[titled(name), f"{weight:.0%}"] for name, weight in (result.prior or {}).items()]
    nuisances = [
        [titled(name), typeset(f"{fitted.value:+.2%}"), f"{fitted.uncertainty:.2%}"]
        for name, fitted in result.nuisances.items()
    ]
    tables = [
        Table(
            "Bounds",
            ["Quantity", "Lower bound", "Upper bound", "Unit"],
            bounds,
            "The least and the greatest value of any spectrum that fits the data, at the level of "
            "the intervals. They need no prior.",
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


def budget_section(result: Result) -> Section:
    budgets = [
        (row.title, budget)
        for name, row in integral_rows(result).items()
        if (budget := result.integrals[name].budget) and not _is_undetermined(result, name)
    ]
    sources = list({source: 0 for _, budget in budgets for source in budget if budget[source]})
    rows = [[title, *(f"{budget.get(s, 0):.0%}" for s in sources)] for title, budget in budgets]
    headings, note = ["Quantity", *map(titled, sources)], "Each source’s share of the variance."
    table = Table("Budget", headings, rows, note, "percentages")
    return Section("Uncertainty budget", [table] if rows else [])
