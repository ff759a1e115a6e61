"""Spectra with their bands: per lethargy, per energy and per bin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unsmear.axes.grids import has_lethargy_bins, lethargy_axis
from unsmear.foundation.arrays import Floats
from unsmear.results.blocks import Chart, Ink, Scale, Series, Views, spans_decades
from unsmear.results.result import Result
from unsmear.results.wording import with_unit

_LETHARGY, _BIN = "Per lethargy", "Per bin"
NO_FIGURES = "Nothing was detected, and limits on the bins need intervals and no 'normalize'."


class Curve(NamedTuple):
    """A result's spectrum, and how to show it."""

    result: Result
    name: str
    ink: Ink
    interval_name: str = ""
    content_factor: float = 1
    energy_factor: float = 1
    colour: str | None = None
    dashed: bool = False

    @property
    def edges(self) -> Floats:
        """Cells in several dimensions stand side by side, at their numbers."""
        if self.result.edges is None:
            return np.arange(-0.5, len(self.result.spectrum), dtype=np.float64)
        return self.result.edges * self.energy_factor


def upper_limits(result: Result) -> Floats | None:
    """The upper ends of the intervals, if they are to be shown in place of the contents."""
    return result.ci_high if result.verdict == "upper_limit" else None


def has_figures(result: Result) -> bool:
    """Where nothing was detected, what was fitted is noise, and only limits may be shown."""
    return result.verdict != "upper_limit" or not (result.ci_high is None or result.normalized)


def with_gaps(result: Result, contents: Floats) -> Floats:
    """NaN in the bins that no channel responds to."""
    shown = contents.copy()
    shown[result.unconstrained_bins] = np.nan
    return shown


def axis_titles(result: Result) -> list[str]:
    if result.centroids is not None:
        return [f"True coordinate {at + 1}" for at in range(result.centroids.shape[1])]
    return [with_unit("Energy", result.energy_unit) if result.energy_unit else "True value"]


def spectrum_views(
    curves: Sequence[Curve], unit: str, title: str = "The spectrum with its interval"
) -> Views:
    """The first curve decides the axes."""
    first = curves[0].result
    unit = "share" if first.normalized else unit
    if first.edges is None:
        cells = _chart(curves, title, _BIN, Scale("Cell", "whole"), with_unit("Content", unit))
        return Views({_BIN: cells}, _BIN)
    energy_unit = first.energy_unit
    positive = all(curve.edges[0] >= 0 for curve in curves)
    log_bins = positive and has_lethargy_bins(first.edges)
    density = "Per energy" if energy_unit else "Density"
    titles = {density: f"Per {energy_unit or 'unit of the true axis'}", _BIN: _BIN}
    if log_bins or (positive and energy_unit):
        titles = {_LETHARGY: "Per unit lethargy"} | titles
    (x_title,) = axis_titles(first)
    charts = {}
    for view, y_title in titles.items():
        x = Scale(x_title, "log" if log_bins or view == _LETHARGY else "linear")
        charts[view] = _chart(curves, title, view, x, with_unit(y_title, unit))
    return Views(charts, _LETHARGY if log_bins else density)


def _chart(curves: Sequence[Curve], title: str, view: str, x: Scale, y_title: str) -> Chart:
    series = [_steps(curve, view, x.spacing == "log") for curve in curves]
    lines = np.concatenate([item.y for item in series])
    lows, highs = np.concatenate([item.interval or (item.y, item.y) for item in series], axis=1)
    peak = float(np.nanmax(lines, initial=0))
    top = float(np.nanmax(highs, initial=peak))
    # A barely seen bin's band may run off the top, rather than flatten the whole spectrum.
    reach = 1.06 * min(top, 3 * peak or top) or 1
    y = Scale(y_title, limits=(1.06 * float(np.nanmin(lines, initial=0)), reach))
    other_y = None
    if peak > 0:
        floor = peak * (1e-20 if x.spacing == "log" else 1e-8)
        other_y = Scale(y_title, "log", (max(lines[lines > 0].min() / 3, floor), 2 * top))
        spread = view != _LETHARGY and all(spans_decades(item.y) for item in series)
        if spread and (lows > 0).sum() > 0.8 * np.isfinite(lows).sum():
            y, other_y = other_y, y
    limits = (min(item.x[0] for item in series), max(item.x[-1] for item in series))
    gaps = {"Not measured": sorted({gap for item in series for gap in _gaps(item)})}
    x = Scale(x.title, x.spacing, limits)
    first = curves[0].result
    is_open = first.edges is not None and first.open_ended
    marks = {"Start of the open bin": float(series[0].x[-2])} if is_open else {}
    return Chart(title, x, y, series, marks, gaps, other_y=other_y)


def _steps(curve: Curve, view: str, log_x: bool) -> Series:
    result, edges = curve.result, curve.edges
    widths = 1 if view == _BIN else np.diff(lethargy_axis(edges) if view == _LETHARGY else edges)

    def shown(contents: Floats) -> Floats:
        return with_gaps(result, contents * curve.content_factor / widths)

    limits, low, high = upper_limits(result), result.ci_low, result.ci_high
    return Series(
        curve.name,
        "steps",
        np.exp(lethargy_axis(edges)) if log_x else edges,
        shown(result.spectrum if limits is None else limits),
        curve.ink,
        None if low is None or high is None else (shown(low * (limits is None)), shown(high)),
        curve.interval_name,
        dashed=limits is not None or curve.dashed,
        colour=curve.colour,
    )


def _gaps(steps: Series) -> list[tuple[float, float]]:
    ends = steps.x[np.diff(np.isnan(steps.y), prepend=False, append=False)].tolist()
    return list(zip(ends[::2], ends[1::2], strict=True))
