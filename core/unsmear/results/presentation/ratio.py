"""The spectrum over the simulation's or the caller's own, with a panel of their ratio."""

from dataclasses import replace

import numpy as np

from unsmear.results.blocks import Chart, Scale, Series, Views
from unsmear.results.presentation.spectrum import Curve, spectrum_views, with_gaps
from unsmear.results.wording import rounded

_LEAST_REACH, _HIGHEST_RATIO = 0.05, 4.0


def with_ratio(curve: Curve) -> Views | None:
    """None if there is nothing to compare with. Shapes are compared, at equal totals."""
    result, baseline = curve.result, curve.result.baseline
    if baseline is None or result.verdict == "upper_limit":
        return None
    given = with_gaps(result, baseline.spectrum)
    total, given_total = np.nansum(with_gaps(result, result.spectrum)), np.nansum(given)
    if min(total, given_total) <= 0:
        return None
    factor = float(total / given_total)
    model = np.where(given > 0, factor * given, np.nan)
    ratio = result.spectrum / model
    if np.nanmax(np.abs(ratio - 1)) < 1e-9:
        return None
    name = f"Given spectrum × {rounded(factor, 3)}"
    if baseline.source == "simulation":
        name = "Simulation, at the same total"
    changes = {"spectrum": factor * baseline.spectrum, "ci_low": None, "ci_high": None}
    other = Curve(result.model_copy(update=changes), name, "second", dashed=True)
    views = spectrum_views([curve, other], result.unit)
    band = None
    if result.ci_low is not None and result.ci_high is not None:
        band = result.ci_low / model, result.ci_high / model
    # One poorly measured bin must not flatten the others' ratios.
    farthest = np.abs(np.array(band or (ratio,)) - 1).max(axis=0)
    usual = min(np.nanmax(farthest), 4 * np.nanmedian(farthest))
    reach = 1.1 * max(np.nanmax(np.abs(ratio - 1)), usual, _LEAST_REACH)
    lowest = max(1 - reach, min(0, np.nanmin(ratio)))
    y = Scale("Ratio", limits=(float(lowest), float(min(1 + reach, _HIGHEST_RATIO))))

    def panel(chart: Chart) -> Chart:
        x = chart.series[0].x
        series = [
            Series("Ratio", "steps", x, ratio, curve.ink, band, in_legend=False),
            Series(name, "line", x[[0, -1]], np.ones(2), "second", in_legend=False, dashed=True),
        ]
        return replace(chart, below=Chart(f"Ratio to: {name}", Scale(""), y, series))

    return replace(views, charts={view: panel(chart) for view, chart in views.charts.items()})
