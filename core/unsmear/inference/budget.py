"""The uncertainty budget: each source of error's share of a variance."""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.model import LEAST_VARIANCE, ForwardModel

SOURCES = {
    "counting": "The Poisson noise of the counts, or the uncertainties stated for the readings. "
    "A longer measurement lowers it.",
    "background": "The noise of the background run. A longer background run lowers it.",
    "response": "The response's uncertainty in each channel.",
    "calibration": "The uncertainty of a detector's scale. No fit can detect it, except as a "
    "difference between detectors.",
    "resolution": "Differences between spectra that the detector cannot tell apart. More counts "
    "hardly lower it; more channels that respond differently do.",
    "misfit": "What was added because the data scatter more than their uncertainties allow, or "
    "because a channel is at fault.",
    "gain": "The uncertainty of the measured axis's scale, from `gain_uncertainty`.",
    "blur": "The uncertainty of the blur along that axis, from `resolution_uncertainty`.",
    "simulation": "The statistical noise of the simulation. More simulated events lower it.",
    "fakes": "The uncertainty of the number of fakes, from `fake_uncertainty`.",
    "monitor": "The uncertainty of the monitor's readings, from `monitor_uncertainty`.",
    "corrections": "The uncertainty of the correction factors, from `correction_uncertainty`.",
    "background_scale": "The uncertainty of the backgrounds' scales, from `scale_uncertainty`.",
    "repeats": "What repeated readings scatter by, beyond their other uncertainties.",
}
_ALWAYS_LISTED = 6


def explained_variances(
    model: ForwardModel, signal: Floats, contents: Floats, misfit: Floats, follows: Floats
) -> dict[str, Floats]:
    """By source, for quantities that change with the counts by each column of ``follows``."""
    observation = model.observation
    background = observation.background_variance * observation.independent
    poisson = np.maximum((signal + observation.offset) * observation.independent - background, 0)
    scatter = model.scatter(signal, contents)
    if model.uncertain_backgrounds:
        others = sum((variances for _, variances in scatter), background)
        poisson = np.maximum(model.noise(signal, contents, LEAST_VARIANCE).variances - others, 0)
    independent = [
        ("counting", poisson * ~observation.noise_is_response),
        ("background", background),
        ("response", poisson * observation.noise_is_response),
        ("misfit", misfit),
        *scatter,
    ]
    found: dict[str, Floats] = {}
    squares = follows**2
    for source, variances in independent:
        found[source] = found.get(source, 0) + variances @ squares
    for each in model.shared:
        effects = model.shifts(each, signal, contents).T @ follows
        found[each.source] = found.get(each.source, 0) + (effects**2).sum(axis=0)
    return found


def budgets(
    explained: dict[str, Floats],
    fitted: Floats,
    scale: Floats,
    estimator: Floats | float,
    inside_bins: Floats | float = 0.0,
) -> list[dict[str, float] | None]:
    """Shares of the posterior's variances, the common scale's, and the estimator's own scatter.

    What no source explains of the posterior's is what the detector cannot resolve, as is
    the variance from ``inside_bins``.
    """
    known = sum(explained.values(), 0 * fitted)
    room = np.minimum(fitted / np.maximum(known, 1e-300), 1)
    found = dict.fromkeys(list(SOURCES)[:_ALWAYS_LISTED], 0 * fitted)
    found |= {source: variances * room for source, variances in explained.items()}
    found["resolution"] = np.maximum(fitted - known, 0) + inside_bins
    found["calibration"] = found["calibration"] + scale
    found["counting"] = found["counting"] + estimator
    table = np.array(list(found.values())).T
    totals = table.sum(axis=1)
    shares = (table / np.where(totals > 0, totals, 1)[:, None]).tolist()
    return [
        dict(zip(found, row, strict=True)) if total > 0 else None
        for row, total in zip(shares, totals.tolist(), strict=True)
    ]
