"""An unfolding request as arrays: the true bins, the observation and the start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from unsmear.axes.units import IN_MEV
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import InputError, input_errors, listing
from unsmear.foundation.models import Assumption
from unsmear.inputs.binning_options import BinningOptions
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.options import UnfoldingOptions
from unsmear.inputs.request import UnfoldingRequest
from unsmear.inputs.spectrum import Spectrum
from unsmear.inputs.true_bins import Bins, common_bins
from unsmear.likelihood.conventions import Conventions
from unsmear.likelihood.observation import Observation, calibrated, observe
from unsmear.likelihood.sight import Sight, sight_of
from unsmear.likelihood.start import Start
from unsmear.quantities.doses import HIGH_ENERGY_MEV, THERMAL_MEV, dosed_particle
from unsmear.quantities.integrals import Dosimetry, Integrands, integrands_for

_SIMULATION_OPTIONS = [field for field in BinningOptions.model_fields if field != "true_range"]
# Of the best seen bin's response. What is fainter is the tail of a formula, and no measurement.
_FAINT = 1e-12
_RARE = 1e-4


@dataclass(frozen=True)
class Problem:
    """What every unfolding starts from."""

    request: UnfoldingRequest
    """With its seed, and the identification of its simulations, chosen."""
    conventions: Conventions
    detectors: list[Detector]
    measurements: list[Measurement]
    bins: Bins
    by_input: list[Observation]
    observation: Observation
    """Those, one after another."""
    sight: Sight
    omits_high_energies: bool
    """Whether the doses leave out the neutrons above 20 MeV."""
    seen: Mask
    """The bins to which some channel responds."""
    start: Start | None
    unit: str
    integrands: Integrands
    assumptions: list[Assumption]


def pose(request: UnfoldingRequest, conventions: Conventions) -> Problem:
    """Check that the parts of a request fit together. Its inputs are objects, not ids."""
    simulated = any(pair.simulation is not None for _, pair in request.pairs())
    seed = request.options.random_state
    request = request.with_options(
        random_state=request.seed() if seed is None else seed,
        identification=request.options.identification
        or (conventions.identification if simulated else None),
    )
    options = request.options
    assumptions = request.input_notes()
    detectors = [calibrated(each, options) for each in _detectors(request, assumptions)]
    measurements = [cast(Measurement, pair.measurement) for _, pair in request.pairs()]
    # Identification has cut a simulation to the range already.
    bins = common_bins(detectors, None if simulated else options.true_range)
    parts = []
    for index, (path, _) in enumerate(request.pairs()):
        with input_errors(path):
            part = observe(
                detectors[index],
                measurements[index],
                options,
                conventions,
                assumptions,
                source=index,
            )
            part = _within(part, bins, assumptions)
            parts.append(_without_blind_channels(part, detectors[index], assumptions))
    parts, seen = _without_faint_bins(parts)
    observation = Observation.join(parts)
    if options.bootstrap_ci and options.n_bootstrap * bins.size > limits.MAX_REPLICATE_CELLS:
        raise InputError(
            "options.n_bootstrap",
            f"with {bins.size:,} bins, the limit is {limits.MAX_REPLICATE_CELLS // bins.size:,}",
        )
    per = _exposure_unit(measurements)
    with input_errors("options.initial_spectrum"):
        start = _start(options, detectors[0], bins, seen, conventions, assumptions)
    if not conventions.takes_every_error and any(detector.variations for detector in detectors):
        message = "The published recipe has no place for 'variations', so they were not used."
        assumptions.append(Assumption(code="field_not_used", message=message))
    assumptions += _unused_errors(detectors, options, conventions, assumptions)
    assumptions += _why_no_dose(detectors[0]) + _overridden_calibration(detectors, options)
    unit = _spectrum_unit(detectors, per)
    sight = sight_of(observation.response, bins.neutron_edges)
    whole = sight.sees_high_energies or options.prior == "high_energy"
    omits = conventions.uses_prior and sight.moderates and not whole
    dosimetry = _dosimetry(detectors[0], bins, seen, omits, whole)
    integrands = integrands_for(bins, seen, unit, per, options, dosimetry)
    return Problem(
        request,
        conventions,
        detectors,
        measurements,
        bins,
        parts,
        observation,
        sight,
        omits,
        seen,
        start,
        unit,
        integrands,
        assumptions,
    )


def _detectors(request: UnfoldingRequest, assumptions: list[Assumption]) -> list[Detector]:
    pairs = [pair for _, pair in request.pairs()]
    if any(pair.simulation is not None for pair in pairs):
        # Only a simulation needs the clustering libraries.
        from unsmear.simulation.identify import detectors_for

        return detectors_for(request, assumptions)
    for field in _SIMULATION_OPTIONS:
        if getattr(request.options, field) is not None:
            raise InputError(f"options.{field}", "bins a 'simulation'; a detector has its own bins")
    return [cast(Detector, pair.detector) for pair in pairs]


def _within(part: Observation, bins: Bins, assumptions: list[Assumption]) -> Observation:
    if part.response.shape[1] == bins.size:
        return part
    inside = part.response[:, bins.columns]
    if np.count_nonzero(inside) < np.count_nonzero(part.response):
        message = (
            "The spectrum was taken to be zero outside 'true_range', though the channels respond "
            "there. If it is not, unfold the whole axis."
        )
        assumptions.append(Assumption(code="zero_outside_true_range", message=message))
    return replace(part, response=inside)


def _without_blind_channels(
    part: Observation, detector: Detector, assumptions: list[Assumption]
) -> Observation:
    """Drop the channels that respond to nothing, unless they counted what nothing explains."""
    responds = part.response @ np.ones(part.response.shape[1]) > 0
    if not responds.all():
        unexplained = np.flatnonzero(
            ~responds
            & (part.counts > _missed_by_chance(part, detector))
            & (part.offset + part.fakes == 0)
        )
        if unexplained.size:
            raise InputError(
                "measurement",
                f"there are counts in channels that have no response: "
                f"{listing(part.labels[i] for i in unexplained)}; leave them out, with "
                "'measured_range' or 'channel_range' if need be, or give their 'background'",
            )
        if not responds.any():
            raise InputError("measurement", "none of its channels has any response")
        blind = listing(part.labels[i] for i in np.flatnonzero(~responds))
        message = f"These channels have no response, and were left out: {blind}."
        assumptions.append(Assumption(code="channels_without_response", message=message))
        part = part.select(responds)
    if not (part.counts.any() or part.offset.any()):
        raise InputError("measurement", "there are no counts at all in the channels used")
    return part


def _missed_by_chance(part: Observation, detector: Detector) -> float:
    """The most counts in a channel that a simulation of this size may well have left empty."""
    if detector.origin is None:
        return 0.0
    # Each event of the two samples is one of the measurement's with the same chance.
    odds = detector.origin.effective_measured / max(part.counts.sum(), 1)
    return float(-np.log(_RARE) / np.log1p(odds))


def _without_faint_bins(parts: list[Observation]) -> tuple[list[Observation], Mask]:
    """Also which bins are seen."""
    sensitivity = np.sum([part.exposure @ part.response for part in parts], axis=0)
    seen = sensitivity > _FAINT * sensitivity.max()
    if sensitivity[~seen].any():
        parts = [replace(part, response=part.response * seen) for part in parts]
    return parts, seen


def _dosimetry(
    detector: Detector, bins: Bins, seen: Mask, omits_high: bool, whole: bool
) -> Dosimetry | None:
    particle = dosed_particle(detector.particle)
    if particle is None or bins.edges is None or not (bins.energy_unit and bins.is_fluence):
        return None
    edges = bins.edges * IN_MEV[bins.energy_unit]
    low, high = edges[:-1][seen][0], edges[1:][seen][-1]
    high = min(high, HIGH_ENERGY_MEV) if omits_high else high
    covered = None if low < THERMAL_MEV else float(low), None if whole else float(high)
    return Dosimetry(particle, covered)


def _why_no_dose(detector: Detector) -> list[Assumption]:
    """Only for a detector that looks as if it was meant to give one."""
    needs = {
        "a 'particle' of 'neutron' or 'photon'": dosed_particle(detector.particle) is not None,
        "an 'energy_unit'": detector.energy_unit is not None,
        "'response_unit': 'cm2'": detector.response_unit == "cm2",
    }
    lacking = [need for need, met in needs.items() if not met]
    if not lacking or not (detector.particle == "neutron" or detector.response_unit == "cm2"):
        return []
    message = f"There is no dose: for that, the detector needs {' and '.join(lacking)}."
    return [Assumption(code="no_dose", message=message)]


def _unused_errors(
    detectors: Sequence[Detector],
    options: UnfoldingOptions,
    conventions: Conventions,
    noted: list[Assumption],
) -> list[Assumption]:
    serves_for_rates = any(note.code == "rates_without_uncertainties" for note in noted)

    def is_stated(name: str) -> bool:
        if name == "response_uncertainty" and serves_for_rates:
            return False
        given = getattr(options, name)
        values = [getattr(each, name) for each in detectors] if given is None else [given]
        return any(np.any([*v.values()] if isinstance(v, dict) else v) for v in values)

    stated = [f"'{name}'" for name in conventions.unused_detector_errors if is_stated(name)]
    if not (stated and options.bootstrap_ci):
        return []
    message = (
        f"The published recipe leaves the detector's {listing(stated)} out of its intervals and "
        "uncertainties, so they are too small. The calibrated recipe takes every stated error."
    )
    return [Assumption(code="detector_errors_unused", message=message)]


def _overridden_calibration(
    detectors: Sequence[Detector], options: UnfoldingOptions
) -> list[Assumption]:
    """The result still names the calibration, so it must say what of that no longer holds."""
    effects = {
        "calibration_factor": "changes its scale",
        "calibration_uncertainty": "changes its uncertainty",
        "response_uncertainty": "replaces the uncertainties of its factors",
    }
    return [
        Assumption(
            code="calibration_overridden",
            message=f"The calibration is not used as it was made: the option '{name}' {effect}.",
        )
        for name, effect in effects.items()
        if getattr(options, name) is not None and any(each.calibration for each in detectors)
    ]


def _start(
    options: UnfoldingOptions,
    detector: Detector,
    bins: Bins,
    seen: Mask,
    conventions: Conventions,
    assumptions: list[Assumption],
) -> Start | None:
    if options.initial_spectrum is None:
        return None
    start = Start(cast(Floats | Spectrum, options.initial_spectrum), detector, bins)
    if not (inside := start.contents @ seen):
        raise InputError("", "is zero wherever the detector responds")
    if (share := 1 - inside / (start.contents.sum() + sum(start.beyond))) > 0.01:
        message = f"{share:.0%} of the initial spectrum lies outside the bins that are seen."
        assumptions.append(Assumption(code="initial_spectrum_beyond_axis", message=message))
    if start.changes is not None and not conventions.uses_prior:
        message = "'options.initial_spectrum.uncertainty' was not used: this recipe has no prior."
        assumptions.append(Assumption(code="field_not_used", message=message))
    return start


def _exposure_unit(measurements: Sequence[Measurement]) -> str | None:
    """What the spectrum is per."""
    units: set[str | None] = set()
    for measurement in measurements:
        if measurement.monitor is not None:
            units.add(measurement.monitor_unit or "monitor unit")
        else:
            timed = measurement.live_time is not None or measurement.rates is not None
            units.add("s" if timed else None)
    if len(units) > 1:
        raise InputError(
            "inputs", "give every measurement a live time, or the same monitor, or neither"
        )
    return units.pop()


def _spectrum_unit(detectors: Sequence[Detector], per: str | None) -> str:
    unit = detectors[0].response_unit
    if unit is None:
        return "counts" if per is None else f"counts/{per}"
    if unit.replace("2", "").isalpha():
        return f"1/{unit}" if per is None else f"1/({unit} {per})"
    return f"1/({unit})" if per is None else f"1/(({unit}) {per})"
