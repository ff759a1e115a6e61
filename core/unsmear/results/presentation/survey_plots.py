"""A survey's doses side by side, and its spectra over each other."""

import colorsys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsmear.results.blocks import Block, Chart, Note, Scale, Series
from unsmear.results.presentation.integrals import integral_row, shown_unit
from unsmear.results.presentation.spectrum import Curve, spectrum_views
from unsmear.results.result import Result
from unsmear.results.survey import SurveyResult
from unsmear.results.wording import interval_name, shortened, with_unit

# Colours that stay apart for most readers who are colour-blind.
_DISTINCT = ("#1f5fa8", "#e69f00", "#009e73", "#cc79a7", "#1c2733", "#56b4e9", "#b3261e", "#8c8c8c")
_MOST_GROUPS = 6
_MOST_DRAWN_BINS = 200_000


def _numbered(survey: SurveyResult, *verdicts: str) -> dict[int, Result]:
    """The results with some verdicts, in the unit that most of those have."""
    found = {
        number: position.result
        for number, position in enumerate(survey.positions, 1)
        if position.result is not None and position.verdict in verdicts
    }
    usual = [unit for unit, _ in Counter(r.unit for r in found.values()).most_common(1)]
    return {number: result for number, result in found.items() if result.unit in usual}


def dose_chart(survey: SurveyResult, name: str) -> list[Block]:
    results = {
        n: r for n, r in _numbered(survey, "ok", "upper_limit").items() if name in r.integrals
    }
    if not results:
        return []
    first = next(iter(results.values()))
    factor, unit = shown_unit(first.integrals[name])
    x = np.array([*results], dtype=np.float64)
    value, low, high = factor * np.array(
        [
            [getattr(r.integrals[name], part) for r in results.values()]
            for part in ("value", "ci_low", "ci_high")
        ],
        dtype=np.float64,
    )
    ok = np.array([result.verdict == "ok" for result in results.values()])
    limited = ~ok & np.isfinite(high)
    figures = np.concatenate([value[ok], high[limited]])
    if not figures.size:
        return []
    interval = (low[ok], high[ok]) if np.isfinite(high[ok]).all() else None
    title = "Value" + f", with its {interval_name(first.ci_alpha)}" * bool(interval)
    series = [Series(title, "dots", x[ok], value[ok], interval=interval)] * bool(ok.any())
    if limited.any():
        series.append(
            Series("Upper limit, not a value", "dashes", x[limited], high[limited], "warn")
        )
    quantity = integral_row(first, name, first.integrals[name]).title
    top = float(np.nanmax(high, initial=0))
    y = Scale.around(with_unit(quantity.partition(" up to")[0], unit), figures, top)
    if figures.min() > 0 and figures.max() > 30 * figures.min():
        y = Scale(y.title, "log", (figures.min() / 3, 3 * max(top, figures.max())))
    places = Scale("Position", "whole", (0.4, len(survey.positions) + 0.6))
    return [Chart(quantity, places, y, series)]


def spectra_charts(survey: SurveyResult) -> list[Block]:
    """All in one chart, and then a few at a time, with their names."""
    results = _numbered(survey, "ok")
    if not results:
        return []
    if sum(len(result.spectrum) for result in results.values()) > _MOST_DRAWN_BINS:
        return [Note("These spectra are too large to draw together; see each position's report.")]
    names = {n: shortened(f"{n}. {survey.positions[n - 1].name or ''}", 22) for n in results}
    numbers, size = list(results), len(_DISTINCT)

    def chart(some: Sequence[int], colours: Sequence[str], title: str, of_shapes: bool) -> Chart:
        curves = [
            Curve(
                results[n],
                names[n],
                "main",
                content_factor=1 / (results[n].spectrum.sum() or 1) if of_shapes else 1,
            )
            for n in some
        ]
        views = spectrum_views(curves, "share" if of_shapes else results[some[0]].unit)
        usual = views.charts[views.usual]
        series = [
            replace(each, colour=colour, interval=None, in_legend=len(some) <= size)
            for each, colour in zip(usual.series, colours, strict=False)
        ]
        gaps = {} if of_shapes else usual.gaps
        return _scaled(replace(usual, title=title, series=series, gaps=gaps))

    left_out = len(survey.positions) - len(results)
    text = "The intervals of each spectrum are in its position's own report."
    text += f" Not drawn, having no value or another unit: {left_out} of the positions." * bool(
        left_out
    )
    if len(numbers) <= size:
        return [chart(numbers, _DISTINCT, "All spectra", False), Note(text)]
    ramp = [_hue(number / len(survey.positions)) for number in numbers]
    blocks: list[Block] = [chart(numbers, ramp, "All spectra", False)]
    blocks.append(Note(f"All spectra, from blue at the first position to red at the last. {text}"))
    groups = np.array_split(numbers, -(-len(numbers) // size))
    for group in map(np.ndarray.tolist, groups if len(groups) <= _MOST_GROUPS else ()):
        title = f"Positions {group[0]} to {group[-1]}, each scaled to a total of 1"
        blocks += [chart(group, _DISTINCT, title, True), Note(f"{title}.")]
    return blocks


def _scaled(chart: Chart) -> Chart:
    """Logarithmic where the strongest spectrum would flatten the weakest."""
    peaks = [float(np.nanmax(series.y, initial=0)) for series in chart.series]
    top, least = max(peaks), min(filter(None, peaks), default=0)
    if not least or chart.y.spacing == "log":
        return chart
    linear = replace(chart.y, limits=(min(chart.y.limits or (0,)), 1.06 * top))
    logarithmic = Scale(chart.y.title, "log", (least / 100, 2 * top))
    y, other = (logarithmic, linear) if top > 10 * least else (linear, logarithmic)
    return replace(chart, y=y, other_y=other)


def _hue(share: float) -> str:
    red, green, blue = colorsys.hsv_to_rgb(0.66 * (1 - share), 0.85, 0.75)
    return f"#{round(255 * red):02x}{round(255 * green):02x}{round(255 * blue):02x}"
