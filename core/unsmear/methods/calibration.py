"""Readings in a known field in, a stored detector out."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from unsmear.axes.channels import spread
from unsmear.foundation import limits
from unsmear.foundation.errors import InputError, listing
from unsmear.foundation.models import Assumption, Model, Positive
from unsmear.inputs.calibration import Calibration
from unsmear.inputs.detector import Detector, Relative, RelativeUncertainty
from unsmear.inputs.options import ChannelRange, Interval, StartSpectrum, UnfoldingOptions
from unsmear.inputs.reference_fields import reference_field
from unsmear.inputs.request import BaseRequest, DetectorOrId, MeasurementOrId, UnfoldingRequest
from unsmear.inputs.spectrum import Spectrum
from unsmear.likelihood.conventions import Conventions
from unsmear.likelihood.goodness import ACCEPTABLE_P_VALUE
from unsmear.likelihood.observation import DEFAULT_FEW_CHANNEL_UNCERTAINTY
from unsmear.likelihood.problem import Problem, pose
from unsmear.likelihood.readings import ReadingRow
from unsmear.likelihood.tally import is_spectrometer
from unsmear.methods.method import Method
from unsmear.methods.task import OneStepTask
from unsmear.results.provenance import provenance_of
from unsmear.results.result import DetectorResult, Provenance

if TYPE_CHECKING:
    from unsmear.likelihood.factors import Factors

# No counter of a set is this many times as sensitive as its design, against the others.
_ODD_CHANNEL = 1.5
# Counters differ by their gas and its pressure, but a response in cm² is never off by this.
_ODD_SCALE = 30.0
# Of the field. A detector would count more than this, where its response's table stops.
_NEGLIGIBLE = 0.01


class CalibrationOptions(Model):
    initial_spectrum: StartSpectrum
    """The known field: `Cf-252`, `Am-Be`, bin contents, a spectrum, or an upload's id."""
    fluence_rate: Positive | None = None
    """The field's total at the detector, per second or per unit of the measurement's monitor. A
    built-in field needs it. Without it, the spectrum's own values are absolute."""
    calibration_uncertainty: Relative | None = None
    """The relative uncertainty of that total. It goes into the detector's."""
    response_uncertainty: RelativeUncertainty | None = None
    """Overrides the detector's. One field cannot check how a response varies with energy, so this
    stays, and each factor's own uncertainty is added to it."""
    measured_range: Interval | None = None
    """Use only the channels inside this range, in the unit of `channel_edges`. Null is open."""
    channel_range: ChannelRange | None = None
    """The first and last channel to use, from 0, inclusive."""


class CalibrationRequest(BaseRequest):
    """Turn readings in a known field into a stored, calibrated detector."""

    method: Literal["calibration"]
    detector: DetectorOrId
    """A built-in name, an id, or the object."""
    measurement: MeasurementOrId
    """An id, or the object."""
    options: CalibrationOptions


class CalibrationResult(DetectorResult):
    method_title = "Calibration"

    method: Literal["calibration"] = "calibration"


def plan(request: CalibrationRequest) -> OneStepTask[CalibrationResult]:
    """Checking the request already does the work, which is little."""
    options = request.options
    shared = {"initial_spectrum", "response_uncertainty", "measured_range", "channel_range"}
    unfolding = UnfoldingRequest(
        method=request.method,
        detector=request.detector,
        measurement=request.measurement,
        options=UnfoldingOptions(bootstrap_ci=False, **{k: v for k, v in options if k in shared}),
    )
    problem = pose(unfolding, Conventions())
    irrelevant = {"no_dose", "calibration_overridden", "calibration_doubtful"}
    assumptions = [note for note in problem.assumptions if note.code not in irrelevant]
    total = _total_fluence(problem, options)
    factors = _measure(problem, options, total, assumptions)
    doubts = _doubts(problem, factors)
    provenance = provenance_of(request, None)
    result = CalibrationResult(
        verdict="poor_fit" if doubts else "ok",
        detector=_calibrated(problem, factors, total, provenance, doubts),
        readings=[ReadingRow(**row) for row in problem.by_input[0].readings()],
        assumptions=[*assumptions, *doubts],
        provenance=provenance,
    )
    return OneStepTask(request, lambda _: result)


def _total_fluence(problem: Problem, options: CalibrationOptions) -> float:
    given, start, measurement = options.initial_spectrum, problem.start, problem.measurements[0]
    assert start is not None
    total = float(start.contents.sum() + sum(start.beyond))
    if sum(start.beyond) > _NEGLIGIBLE * total:
        raise InputError(
            "options.initial_spectrum",
            f"has {sum(start.beyond) / total:.0%} of its fluence beyond the response's energies, "
            "so the readings cannot be predicted",
        )
    if options.fluence_rate is None:
        if isinstance(given, Spectrum) and given == reference_field(given.name or ""):
            raise InputError("options.fluence_rate", f"is needed, as {given.name} is only a shape")
        return total
    if measurement.rates is None and measurement.live_time is None and measurement.monitor is None:
        raise InputError("measurement.live_time", "is needed to compare with a 'fluence_rate'")
    is_timed = measurement.rates is not None or measurement.live_time is not None
    if is_timed and measurement.monitor is not None and measurement.monitor_unit is None:
        raise InputError(
            "measurement.monitor_unit",
            "with a monitor, 'fluence_rate' is the fluence for each of its units, and not per "
            "second. If that is what you gave, name the unit",
        )
    return options.fluence_rate


def _measure(
    problem: Problem, options: CalibrationOptions, total: float, assumptions: list[Assumption]
) -> "Factors":
    # Only a calibration that is run needs SciPy's linear algebra.
    from unsmear.likelihood.factors import factor_for_each, one_factor
    from unsmear.likelihood.model import forward_model

    start, detector = problem.start, problem.detectors[0]
    assert start is not None
    model = forward_model(problem, problem.seen)
    assumptions += model.assumptions
    common, changes = options.calibration_uncertainty, start.changes
    stated = getattr(options.initial_spectrum, "uncertainty", None)
    if common is None and isinstance(stated, float):
        common, changes = stated, None
        message = f"The field's uncertainty of {stated:.2%} was taken as that of its total."
        assumptions.append(Assumption(code="field_uncertainty_common", message=message))
    elif common is None and changes is None:
        message = "No 'calibration_uncertainty' is given, so the field's total was taken as exact."
        assumptions.append(Assumption(code="field_exact", message=message))
    if changes is None:
        changes = np.diag(start.noise * start.contents)[start.noise > 0]

    contents = np.maximum(start.contents, 1e-30 * start.contents.max())
    scale = total / (start.contents.sum() + sum(start.beyond))
    field = scale * model.parts.spread(contents[model.parts.bins])
    changes = model.parts.weights(changes / contents) * field
    if is_spectrometer(problem.measurements[0], detector):
        factors = one_factor(model, field, changes)
    else:
        if len(detector.response) > limits.MAX_CORRELATED_CHANNELS:
            limit = f"{limits.MAX_CORRELATED_CHANNELS:,}"
            raise InputError("detector", f"has more than the limit of {limit} separate counters")
        rows = [detector.channel_names.index(str(label)) for label in model.observation.labels]
        factors = factor_for_each(model, field, changes, rows, len(detector.response))
    if not factors.measured.all():
        names = listing(np.array(detector.channel_names)[~factors.measured])
        message = (
            f"The field does not calibrate {names} (not read, or too weakly). The mean of the "
            "other factors stands in, with an uncertainty from their scatter."
        )
        assumptions.append(Assumption(code="channels_not_calibrated", message=message))
    common = float(np.hypot(factors.common_uncertainty, common or 0.0))
    return replace(factors, common_uncertainty=min(common, 1.0))


def _doubts(problem: Problem, factors: "Factors") -> list[Assumption]:
    """The reasons not to rely on this calibration."""
    detector, typical, reasons = problem.detectors[0], np.median(factors.values), []
    if detector.response_unit == "cm2" and not 1 / _ODD_SCALE < typical < _ODD_SCALE:
        reasons.append(f"The readings are {typical:.3g} times those expected; check the fluence.")
    if (odd := np.abs(np.log(factors.values / typical)) > np.log(_ODD_CHANNEL)).any():
        names = listing(np.array(detector.channel_names)[odd])
        reasons.append(
            f"The factors of {names} are far from the others; check those readings, and that the "
            "room's scatter is subtracted."
        )
    if factors.measured.size > 1 and _only_weak_channels(problem, factors):
        reasons.append("Only counters that hardly respond to this field were read.")
    if factors.p_value < ACCEPTABLE_P_VALUE:
        reasons.append("With one factor, the field does not explain the shape that was measured.")
    if problem.observation.disagrees is not None:
        reasons.append("Repeated readings disagree by more than any other error.")
    return [Assumption(code="calibration_doubtful", message=reason) for reason in reasons]


def _only_weak_channels(problem: Problem, factors: "Factors") -> bool:
    """Foils with sharp resonances all seem weak, which is no reason for doubt."""
    from unsmear.likelihood.factors import sees_well

    assert problem.start is not None
    strong = sees_well(problem.detectors[0].response, problem.start.contents)
    return bool(strong.any() and not strong[factors.measured].any())


def _calibrated(
    problem: Problem,
    factors: "Factors",
    total: float,
    provenance: Provenance,
    doubts: list[Assumption],
) -> Detector:
    detector, measurement = problem.detectors[0], problem.measurements[0]
    each = not is_spectrometer(measurement, detector)
    names = detector.channel_names
    record = Calibration(
        field=provenance.input_names.get("options.initial_spectrum"),
        fluence_rate=total,
        unit=problem.unit,
        measured_at=measurement.measured_at,
        channels=names if each else None,
        factors=factors.values,
        uncertainties=factors.uncertainties,
        common_uncertainty=factors.common_uncertainty,
        uncalibrated=[names[i] for i in np.flatnonzero(~factors.measured)],
        input_names=provenance.input_names,
        input_hashes=provenance.input_hashes,
    )
    where = f"in {record.field or 'a known field'}"
    when = "" if record.measured_at is None else f" on {record.measured_at:%Y-%m-%d}"
    lacking = f" It did not calibrate {listing(record.uncalibrated)}." * bool(record.uncalibrated)
    message = (
        f"The detector was calibrated {where}{when}, to {record.common_uncertainty:.2%} in its "
        f"common scale.{lacking}"
    )
    earlier = {"detector_calibrated", "calibration_doubtful"}
    notes = [note for note in detector.notes or () if note.code not in earlier][:90]
    changes: dict[str, Any] = {
        "name": f"{detector.name or 'detector'}, calibrated {where}"[: limits.MAX_NAME_LENGTH],
        "notes": [*notes, Assumption(code="detector_calibrated", message=message), *doubts],
        "calibration": record,
        "calibration_uncertainty": record.common_uncertainty,
    }
    stated = problem.request.options.response_uncertainty
    stated = detector.response_uncertainty if stated is None else stated
    if not each:
        factor = detector.calibration_factor * float(factors.values[0])
        return detector.replace(calibration_factor=factor, response_uncertainty=stated, **changes)
    usual = DEFAULT_FEW_CHANNEL_UNCERTAINTY
    stated = usual if stated is None else stated
    shape = np.nan_to_num(spread("response_uncertainty", stated, names), nan=usual)
    errors = np.hypot(shape, factors.uncertainties).clip(max=1)
    scaled = detector.scaled(factors.values * detector.calibration_factor)
    return scaled.replace(calibration_factor=1.0, response_uncertainty=errors, **changes)


METHOD = Method(CalibrationRequest, CalibrationResult, plan)
