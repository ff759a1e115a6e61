"""What other methods make of the same input, side by side."""

from itertools import cycle

from unsmear.results.blocks import PALETTE, Block, Section, Table
from unsmear.results.presentation.integrals import integral_row, main_quantities
from unsmear.results.presentation.spectrum import Curve, spectrum_views
from unsmear.results.presentation.verdict import VERDICTS
from unsmear.results.result import CrossCheck, Result
from unsmear.results.wording import interval_name, rounded, with_unit

_QUANTITIES_ACROSS = 3
_SHARED = "†"


def cross_checks_section(result: Result) -> Section:
    checks = list((result.cross_checks or {}).values())
    if not checks:
        return Section("Cross-checks", [])
    blocks: list[Block] = [_table(result, checks)]
    if result.verdict != "upper_limit":
        curves = [Curve(result, result.method_title, "main", interval_name(result.ci_alpha))]
        curves += [
            Curve(_as_result(result, check), _name(check), "second", colour=colour)
            for check, colour in zip(checks, cycle(PALETTE[1:]))
            if check.verdict != "upper_limit"
        ]
        blocks.append(spectrum_views(curves, result.unit, "The spectrum of each method"))
    return Section("Cross-checks", blocks)


def _table(result: Result, checks: list[CrossCheck]) -> Table:
    names = main_quantities(result)[:_QUANTITIES_ACROSS]
    own = [integral_row(result, name, result.integrals[name]) for name in names]
    limits = result.verdict == "upper_limit"

    def line(title: str, each: Result, chi2: float, verdict: str) -> list[str]:
        cells = []
        for name in names:
            row = integral_row(each, name, each.integrals[name])
            has_interval = row.standard and each.verdict != "upper_limit"
            cells.append(f"{row.value}\n{row.interval}" if has_interval else row.value)
        return [title, *cells, _ratio(result, each, names[0]), rounded(chi2, 3), verdict]

    rows = [line(result.method_title, result, result.fit.chi2, VERDICTS[result.verdict].name)]
    rows += [
        line(_name(check), _as_result(result, check), check.chi2, VERDICTS[check.verdict].name)
        for check in checks
    ]
    notes = [
        f"Under each value is its {interval_name(result.ci_alpha)}." * (not limits),
        f"The ratio is of {own[0].title} to that of {result.method_title}." * (not limits),
    ]
    if not limits:
        notes.append(
            "The other methods’ intervals rest on one model and prior, so only their values are "
            "a check."
        )
    if any(check.from_posterior for check in checks):
        notes.append(
            f"{_SHARED} It starts from the same posterior as the default method, so their "
            "agreement says little."
        )
    quantities = [with_unit(row.title, row.unit) for row in own]
    headings = ["Method", *quantities, "Ratio", "χ²", "Verdict"]
    return Table("Cross-checks", headings, rows, " ".join(filter(None, notes)), "first_stressed")


def _ratio(result: Result, other: Result, name: str) -> str:
    own = result.integrals[name].value
    if other.verdict == "upper_limit" or not own:
        return "–"
    return f"{other.integrals[name].value / own:.3f}"


def _name(check: CrossCheck) -> str:
    return f"{check.title} {_SHARED}" if check.from_posterior else check.title


def _as_result(result: Result, check: CrossCheck) -> Result:
    """Where the result is a limit, no other method's figure is a value either."""
    verdict = result.verdict if result.verdict == "upper_limit" else check.verdict
    changes = {"spectrum": check.spectrum, "integrals": check.integrals, "verdict": verdict}
    return result.model_copy(update=changes | {"ci_low": None, "ci_high": None})
