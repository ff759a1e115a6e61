"""Doses and other sums over the spectrum, rounded to their uncertainty."""

from collections.abc import Sequence
from typing import NamedTuple

from unsmear.quantities.doses import DOSES
from unsmear.results.blocks import KeyFigure, Section, Table
from unsmear.results.result import Integral, Result
from unsmear.results.wording import (
    exact,
    interval_name,
    limit,
    rounded,
    span,
    to_uncertainty,
    unit_text,
)

COVERAGE_FACTOR = 2
STANDARD, EXPANDED = "Standard uncertainty", f"Expanded uncertainty (k = {COVERAGE_FACTOR})"

# These describe the spectrum's shape, of which a measurement with no signal says nothing.
_SHAPES = {
    "mean_energy": "Mean energy",
    "dose_mean_energy": "Dose-mean energy",
    "h10_per_fluence": "H*(10) per fluence",
    "thermal_fraction": "Thermal fraction",
    "epithermal_fraction": "Epithermal fraction",
    "fast_fraction": "Fast fraction",
}
_TITLES = {name: dose.title for name, dose in DOSES.items()} | {"total": "Total"} | _SHAPES
_KEY_FIGURES = ("h10", "effective_dose_ap", "total", "mean_energy")
_SURVEY_METER_UNITS = {"pSv/s": (3600e-6, "µSv/h"), "pSv": (1e-6, "µSv")}


class IntegralRow(NamedTuple):
    title: str
    value: str
    interval: str
    unit: str
    standard: str = ""
    expanded: str = ""


def integral_rows(result: Result) -> dict[str, IntegralRow]:
    """By name. Doses come first."""
    names = sorted(result.integrals, key=lambda name: name not in DOSES)
    return {name: integral_row(result, name, result.integrals[name]) for name in names}


def main_quantities(result: Result) -> list[str]:
    """The key figures, and the weighting curves, which the caller asked for."""
    own = [name for name in result.integrals if name not in _TITLES]
    return [name for name in _KEY_FIGURES if name in result.integrals] + own


def is_undetermined(result: Result, name: str) -> bool:
    return result.verdict == "upper_limit" and name in _SHAPES


def shown_unit(integral: Integral) -> tuple[float, str]:
    """The factor to the unit that people read, and that unit: a survey meter's, for a dose."""
    return _SURVEY_METER_UNITS.get(integral.unit) or (1, unit_text(integral.unit))


def precision(integral: Integral) -> float | None:
    """What to round it to: the expanded uncertainty, unless a long tail has inflated that."""
    low, high, standard = integral.ci_low, integral.ci_high, integral.standard_uncertainty
    if low is None or high is None:
        return None
    width = high - low
    step = width / 2 if standard is None else min(COVERAGE_FACTOR * standard, width)
    return step * shown_unit(integral)[0]


def integral_row(result: Result, name: str, integral: Integral) -> IntegralRow:
    """Of one of the result's own integrals, or of a group's or a cross-check's."""
    title, (factor, unit) = _title(name, integral), shown_unit(integral)
    low, high = integral.ci_low, integral.ci_high
    if is_undetermined(result, name):
        return IntegralRow(title, "not determined", "", "")
    if result.verdict == "upper_limit":
        if high is None:
            return IntegralRow(title, "not detected", "", "")
        top = limit(high * factor)
        return IntegralRow(title, f"< {top}", f"0 to {top}", unit)
    step = precision(integral)
    value = to_uncertainty(integral.value * factor, step)
    if low is None or high is None:
        return IntegralRow(title, value, "not computed", unit)
    interval = span(low * factor, high * factor, step)
    if (deviation := integral.standard_uncertainty) is None:
        return IntegralRow(title, value, interval, unit)
    standard = deviation * factor
    expanded = rounded(COVERAGE_FACTOR * standard, 2)
    return IntegralRow(title, value, interval, unit, rounded(standard, 2), expanded)


def _title(name: str, integral: Integral) -> str:
    """A dose says which energies it covers. A weighting curve keeps the name its user gave it."""
    low, high = integral.energy_range or (None, None)
    ends = [f"{word} {_energy(end)}" for word, end in (("from", low), ("up to", high)) if end]
    return " ".join([_TITLES.get(name, name), *ends])


def _energy(mev: float) -> str:
    factor, unit = (1, "MeV") if mev >= 0.1 else (1e3, "keV") if mev >= 1e-4 else (1e6, "eV")
    return f"{exact(float(f'{mev * factor:.3g}'))} {unit}"


def key_figures(result: Result) -> list[KeyFigure]:
    level = interval_name(result.ci_alpha)
    warning = "unreliable" if result.verdict == "poor_fit" else ""
    return [
        KeyFigure(row.title, row.value, row.unit, level, row.interval, warning)
        for row in map(integral_rows(result).get, _KEY_FIGURES)
        if row
    ]


def integrals_section(result: Result) -> Section:
    rows = list(integral_rows(result).values())
    doses = [DOSES[name] for name in result.integrals if name in DOSES]
    notes = [f"{dose.title.partition(',')[0]}: coefficients of {dose.source}." for dose in doses]
    if result.verdict == "upper_limit" and any(row.interval for row in rows):
        level = interval_name(result.ci_alpha)
        notes.insert(0, f"Each limit is the upper end of the {level}, rounded up.")
    headings, *cells = figures_table(result, rows)
    table = Table("Integrals", headings, cells, " ".join(dict.fromkeys(notes)), "first_stressed")
    return Section("Doses and integrals" if doses else "Integrals", [table])


def figures_table(result: Result, rows: Sequence[IntegralRow]) -> list[Sequence[str]]:
    """Headings, and then the rows, without the columns that none of them fills."""
    limits = result.verdict == "upper_limit"
    columns = {
        "Quantity": [row.title for row in rows],
        "Upper limit" if limits else "Value": [row.value for row in rows],
        STANDARD: [row.standard for row in rows],
        EXPANDED: [row.expanded for row in rows],
        interval_name(result.ci_alpha): [] if limits else [row.interval for row in rows],
        "Unit": [row.unit for row in rows],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    return [list(filled), *map(list, zip(*filled.values(), strict=True))]
