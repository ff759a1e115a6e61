"""A job that made a detector: by identification, or by calibration in a known field."""

import numpy as np

from unsmear.inputs.calibration import Calibration
from unsmear.results.blocks import Banner, Block, Chart, Facts, Note, Scale, Section, Series, Table
from unsmear.results.presentation.fit import FEW_CHANNELS
from unsmear.results.presentation.integrals import COVERAGE_FACTOR, EXPANDED, STANDARD
from unsmear.results.presentation.verdict import calibration_doubts
from unsmear.results.result import DetectorResult
from unsmear.results.wording import exact, rounded, to_uncertainty, unit_text


def detector_section(result: DetectorResult) -> Section:
    channels, bins = result.detector.response.shape
    size = Note(f"It has {channels:,} channels and {bins:,} bins.")
    if (calibration := result.detector.calibration) is None:
        return Section("A detector was stored", [size, *result.panels()])
    blocks = [_field(calibration), _factors(calibration), *_chart(calibration), *result.panels()]
    return Section("Calibration factors", blocks)


def calibration_banners(result: DetectorResult) -> list[Banner]:
    if result.detector.calibration is None:
        return []
    if result.verdict == "ok":
        return [Banner("good", "Calibrated", "Nothing in the readings speaks against it.", "")]
    doubts = calibration_doubts([result])
    return [Banner("bad", "DOUBTFUL CALIBRATION: do not rely on it", doubts, "")]


def _field(calibration: Calibration) -> Facts:
    common = f"{rounded(100 * calibration.common_uncertainty, 2)}%"
    rows = [
        ("Known field", calibration.field or "the given spectrum"),
        ("Its total", f"{exact(calibration.fluence_rate)} {unit_text(calibration.unit)}"),
        ("Uncertainty common to all channels", common),
    ]
    return Facts("The known field", rows)


def _factors(calibration: Calibration) -> Table:
    rows = []
    names = calibration.channels or ["All"]
    for name, factor, own in zip(
        names, calibration.factors, calibration.uncertainties, strict=True
    ):
        standard = factor * np.hypot(own, calibration.common_uncertainty)
        expanded = COVERAGE_FACTOR * standard
        rows.append(
            [
                name + " (not calibrated)" * (name in calibration.uncalibrated),
                to_uncertainty(factor, expanded),
                rounded(standard, 2),
                rounded(expanded, 2),
                f"{rounded(100 * own, 2)}%",
            ]
        )
    note = (
        "Each factor is the net reading over the predicted one. Its uncertainties hold both its "
        "own part and the part that is common to all channels."
    )
    headings = ["Channel", "Factor", STANDARD, EXPANDED, "Its own part"]
    return Table("Calibration factors", headings, rows, note)


def _chart(calibration: Calibration) -> list[Block]:
    names, factors = calibration.channels or [], calibration.factors
    if not 1 < len(names) <= FEW_CHANNELS:
        return []
    errors = factors * calibration.uncertainties
    places, ends = np.arange(len(names), dtype=np.float64), (factors - errors, factors + errors)
    dots = Series("Factor, with its own uncertainty", "dots", places, factors, "main", ends)
    x = Scale("Channel", "named", (-0.6, len(names) - 0.4), names)
    y = Scale("Factor", limits=(0.95 * float(ends[0].min()), 1.05 * float(ends[1].max())))
    return [Chart("The factor of each channel", x, y, [dots])]
