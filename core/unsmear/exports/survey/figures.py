"""The summary's numbers, unrounded. A column of values holds only those of acceptable fits."""

from collections.abc import Iterator

from unsmear.results.presentation.integrals import COVERAGE_FACTOR, is_undetermined, shown_unit
from unsmear.results.presentation.survey import detector_name, quantity_names, remark
from unsmear.results.result import Integral, Result
from unsmear.results.survey import SurveyResult

Cell = str | float | None


def summary_table(survey: SurveyResult, every_quantity: bool) -> tuple[list[str], list[list[Cell]]]:
    """Headings, and a row for each position. A quantity's columns have its unit in brackets."""
    names = quantity_names(survey)
    if every_quantity:
        names += [name for each in survey.results for name in each.integrals]
    names = list(dict.fromkeys(names))
    heads, figures, labels, tails = [], [], [], []
    for number, position in enumerate(survey.positions, 1):
        result = position.result
        head: dict[str, Cell] = {"number": number, "position": position.name}
        heads.append(head | {"verdict": position.verdict})
        figures.append(dict(_figures(result, names, every_quantity)) if result else {})
        own = {k: v for k, v in position.labels.items() if (k, v) != ("position", position.name)}
        labels.append({f"label: {key}": text for key, text in own.items()})
        tail: dict[str, Cell] = dict.fromkeys(("chi2", "p_value", "ci_alpha", "seed"))
        if result:
            tail |= {"chi2": result.fit.chi2, "p_value": result.fit.p_value}
            tail |= {"ci_alpha": result.ci_alpha, "seed": str(result.provenance.seed)}
        tail["detector"] = detector_name(survey)
        tails.append(tail | {"job_id": position.job_id, "remark": remark(position) or None})
    parts = heads, figures, labels, tails
    headings = list(dict.fromkeys(key for part in parts for row in part for key in row))
    rows = [{**a, **b, **c, **d} for a, b, c, d in zip(*parts, strict=True)]
    return headings, [[row.get(heading) for heading in headings] for row in rows]


def _figures(result: Result, names: list[str], of_groups_too: bool) -> Iterator[tuple[str, Cell]]:
    for name in names:
        if name in result.integrals:
            yield from _cells(result, name, name, result.integrals[name])
    for group, integrals in (result.groups or {}).items() if of_groups_too else ():
        for name in filter(integrals.__contains__, names):
            yield from _cells(result, name, f"{group}: {name}", integrals[name])


def _cells(result: Result, name: str, title: str, integral: Integral) -> Iterator[tuple[str, Cell]]:
    factor, unit = shown_unit(integral)
    deviation = integral.standard_uncertainty
    values = {
        "": integral.value,
        " standard uncertainty": deviation,
        f" expanded uncertainty k={COVERAGE_FACTOR}": deviation and COVERAGE_FACTOR * deviation,
        " ci_low": integral.ci_low,
        " ci_high": integral.ci_high,
    }
    is_limit = result.verdict == "upper_limit" and not is_undetermined(result, name)
    figures = {part: value if result.verdict == "ok" else None for part, value in values.items()}
    figures[" upper limit"] = integral.ci_high if is_limit else None
    for part, figure in figures.items():
        yield title + part + f" ({unit})" * bool(unit), None if figure is None else figure * factor
    for part, end in zip((" from", " up to"), integral.energy_range or (), strict=False):
        if end is not None:
            yield f"{title}{part} (MeV)", end
