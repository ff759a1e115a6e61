"""Two results over each other."""

import numpy as np

from unsmear.axes.units import axis_factor
from unsmear.results.blocks import Block, Ink, Note, Presentation, Section, Table
from unsmear.results.presentation import origin
from unsmear.results.presentation.integrals import integral_rows
from unsmear.results.presentation.spectrum import (
    NO_FIGURES,
    Curve,
    has_figures,
    spectrum_views,
    upper_limits,
)
from unsmear.results.presentation.verdict import VERDICTS, verdict_banner
from unsmear.results.record import Record
from unsmear.results.result import Result
from unsmear.results.wording import interval_name, rounded, unit_text


def overlay(a: Result, b: Result, record_a: Record, record_b: Record) -> Presentation:
    names = f"A: {record_a.name}", f"B: {record_b.name}"
    leads = (a, "A · "), (b, "B · ")
    banners = [verdict_banner(result, lead) for result, lead in leads if result.verdict != "ok"]
    sections = {
        "spectra": Section("Spectra with their intervals", _spectra(a, b, names)),
        "ratios": Section("Side by side", [_side_by_side(a, b)]),
    }
    return Presentation("", [(names[0], origin(a)), (names[1], origin(b))], banners, [], sections)


def _spectra(a: Result, b: Result, names: tuple[str, str]) -> list[Block]:
    if not np.array_equal(np.asarray(a.centroids), np.asarray(b.centroids)):
        return [Note("These results have different cells, so they cannot be overlaid.", "warn")]
    if bool(a.energy_unit) != bool(b.energy_unit):
        return [Note("Only one result states its energy unit, so they share no axis.", "warn")]
    if not (has_figures(a) and has_figures(b)):
        return [Note(NO_FIGURES, "warn")]
    same_unit = a.unit == b.unit

    def curve(result: Result, name: str, ink: Ink) -> Curve:
        if result.verdict != "ok":
            name += f" ({VERDICTS[result.verdict].name.lower()})"
        limits = upper_limits(result)
        share = 1 if same_unit else 1 / ((result.spectrum if limits is None else limits).sum() or 1)
        to_a = axis_factor("energy_unit", result.energy_unit, a.energy_unit)
        return Curve(result, name, ink, content_factor=share, energy_factor=to_a)

    curves = [curve(a, names[0], "main"), curve(b, names[1], "second")]
    if same_unit:
        return [spectrum_views(curves, a.unit)]
    units = " and ".join(unit_text(result.unit) or "none" for result in (a, b))
    warning = Note(f"The units differ ({units}), so each is scaled to a total of 1.", "warn")
    return [warning, spectrum_views(curves, "share of the total")]


def _side_by_side(a: Result, b: Result) -> Table:
    columns = integral_rows(a), integral_rows(b)
    rows = []
    for name in columns[0] | columns[1]:
        ours, theirs = (column.get(name) for column in columns)
        cells = [f"{r.value} {r.unit}\n{r.interval}".strip() if r else "–" for r in (ours, theirs)]
        ratio = "–"
        if ours and theirs and "upper_limit" not in (a.verdict, b.verdict):
            first, second = a.integrals[name], b.integrals[name]
            if first.value and (ours.title, first.unit) == (theirs.title, second.unit):
                ratio = rounded(second.value / first.value, 3)
        titles = dict.fromkeys(each.title for each in (ours, theirs) if each)
        rows.append([" / ".join(titles), *cells, ratio])
    levels = [f"A, {interval_name(a.ci_alpha)}", f"B, {interval_name(b.ci_alpha)}"]
    return Table("Integrals", ["Quantity", *levels, "B / A"], rows)
