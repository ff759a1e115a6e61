"""The readings against what the spectrum predicts for them."""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.goodness import Fit
from unsmear.results.blocks import Chart, Note, Scale, Section, Series, Table
from unsmear.results.result import Result
from unsmear.results.wording import exact, rounded, to_uncertainty, typeset, with_unit

FEW_CHANNELS = 40  # As many as can be named along an axis.
_WORST_CHANNELS, _MOST_CHANNELS = 10, 500
# Channels whose widths differ by more than this would print through the readings as structure.
_UNEVEN = 1.2
_FIGURES = ("Measured", "Fitted", "Uncertainty σ")


def fit_section(result: Result, in_full: bool) -> Section:
    fit, readings = result.fit, result.readings or ()
    known = fit.uncertainties > 0
    pulls = np.divide(fit.residuals, fit.uncertainties, np.zeros(len(known)), where=known)
    included = any(row.backgrounds for row in readings) * "Fitted values include the background. "
    units = {row.unit for row in readings}
    unit = units.pop() if len(units) == 1 else None
    note = Note(f"{included}The shaded band is ±2 σ.")
    blocks = [_chart(fit, pulls, unit), note, _table(fit, pulls, unit, in_full)]
    return Section("Measured and fitted", blocks)


def _table(fit: Fit, pulls: Floats, unit: str | None, in_full: bool) -> Table:
    size = len(pulls)
    listed = size if size <= FEW_CHANNELS else _MOST_CHANNELS if in_full else _WORST_CHANNELS
    rows = [
        [
            str(fit.channels[index]),
            exact(fit.measured[index]),
            to_uncertainty(fit.expected[index], fit.uncertainties[index]),
            rounded(fit.uncertainties[index], 2),
            typeset(f"{pulls[index]:+.2f}"),
        ]
        for index in np.sort(np.argsort(-np.abs(pulls))[:listed])
    ]
    most = min(size, _MOST_CHANNELS)
    return Table(
        "Channels as a table",
        ["Channel", *(with_unit(title, unit) for title in _FIGURES), "Residual / σ"],
        rows,
        f"Listed are the {listed} worst of {size:,} channels." if listed < size else "",
        placement="folded",
        excerpt=f"Load {most} channels" if listed < most else None,
    )


def _chart(fit: Fit, pulls: Floats, unit: str | None) -> Chart:
    x, x_scale = _channel_axis(fit)
    measured, expected, per = fit.measured, fit.expected, ""
    if x_scale.spacing == "named":
        errors = (measured - fit.uncertainties, measured + fit.uncertainties)
        readings = [
            Series("Measured", "dots", x, measured, "data", errors),
            Series("Fitted", "dashes", x, expected),
        ]
        far = np.abs(pulls) > 3
        residuals = [
            Series("Residual / σ", "bars", x, np.where(far, np.nan, pulls), in_legend=False),
            Series("Residual / σ", "bars", x, np.where(far, pulls, np.nan), "bad", in_legend=False),
        ]
    else:
        if fit.channel_low is not None and fit.channel_high is not None:
            widths = fit.channel_high - fit.channel_low
            if 0 < _UNEVEN * widths.min() < widths.max():
                measured, expected, per = measured / widths, expected / widths, " / width"
        readings = [
            Series(f"Measured{per}", "cloud", x, measured, "data"),
            Series(f"Fitted{per}", "line", x, expected),
        ]
        residuals = [Series("Residual / σ", "cloud", x, pulls, in_legend=False)]
    top = float(np.max([expected, *(readings[0].interval or ())]))
    y_scale = Scale.around(with_unit("Reading", unit) + per, measured, top)
    reach = max(3.5, 1.15 * float(np.abs(pulls).max()))
    pull_scale = Scale("Residual / σ", "whole", (-reach, reach))
    below = Chart("Residuals", Scale(""), pull_scale, residuals, tolerance=2)
    return Chart("Measured and fitted readings", x_scale, y_scale, readings, below=below)


def _channel_axis(fit: Fit) -> tuple[Floats, Scale]:
    """Several detectors' channels, one after another, have no common axis but their order."""
    names = [str(channel) for channel in fit.channels]
    order = np.arange(len(names), dtype=np.float64)
    if len(names) <= FEW_CHANNELS:
        return order, Scale("Channel", "named", (-0.6, len(names) - 0.4), names)
    choices = {}
    if fit.channel_low is not None and fit.channel_high is not None:
        choices["Measured value"] = (fit.channel_low + fit.channel_high) / 2
    if all(isinstance(channel, int) for channel in fit.channels):
        choices["Channel"] = np.array(fit.channels, dtype=np.float64)
    choices["Channels used, in order"] = order
    title, x = next((title, x) for title, x in choices.items() if (np.diff(x) > 0).all())
    margin = (x[-1] - x[0]) / 200
    return x, Scale(title, limits=(x[0] - margin, x[-1] + margin), labels=names)
