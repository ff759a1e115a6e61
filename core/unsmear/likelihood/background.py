"""What a background run says about the channels of a measurement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from unsmear.axes.channels import neighbour_order
from unsmear.axes.grids import between, rebin, same_edges
from unsmear.axes.units import axis_factor
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError, input_errors, listing
from unsmear.foundation.models import Assumption
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement, Reading
from unsmear.likelihood.conventions import Conventions
from unsmear.likelihood.matching import Groups, MeasuredAxis
from unsmear.likelihood.tally import Factor, Tally, tally

_ENOUGH_COUNTS = 100
# A monitor that counts this many times more slowly than in the measurement sees no source.
_SOURCE_OFF = 20
_CONSTANT_ALONG_AN_AXIS = {
    "seconds": "live_time",
    "live": "dead_time",
    "monitor": "monitor",
    "corrections": "corrections",
    "monitor_error": "monitor_uncertainty",
    "correction_error": "correction_uncertainty",
}


@dataclass(frozen=True)
class Subtracted:
    """One background, scaled to the measurement, for each channel of the fit."""

    name: str
    reading: Reading
    read: Tally
    """Over the measurement's channels, and not scaled."""
    scale: Floats
    expected: Floats
    variance: Floats
    level: Floats
    counted: bool


@dataclass(frozen=True)
class Background:
    """All backgrounds together."""

    expected: Floats
    variance: Floats
    """Of ``expected``."""
    level: Floats
    """A steadier estimate than ``expected``, for the variance that it adds to the gross counts."""
    ratio: Floats
    """What one of its counts is scaled by; 0 where it was not counted."""
    parts: Sequence[Subtracted] = ()


def background_for(
    measurement: Measurement,
    read: Tally,
    detector: Detector,
    axis: MeasuredAxis,
    groups: Groups,
    assumptions: list[Assumption],
    conventions: Conventions,
) -> Background:
    parts = []
    pooled = len(groups.starts) > limits.MAX_FEW_CHANNELS
    pooled |= axis.edges is not None and conventions.steadies_weights
    for name, path, given in measurement.named_backgrounds():
        with input_errors(path):
            run = _with_the_same_equipment(given, measurement)
            run_tally = _on_axis(run, measurement, detector, axis, groups, assumptions)
            parts.append(
                _scaled(name, run, run_tally, read, detector, axis, groups, assumptions, pooled)
            )
    nothing = np.zeros(len(groups.starts))
    if not parts:
        return Background(nothing, nothing, nothing, nothing)
    expected, variance, level = np.sum([(p.expected, p.variance, p.level) for p in parts], axis=0)
    counted = np.any([part.counted & (part.scale > 0) for part in parts], axis=0)
    ratio = variance / np.where(counted, level, np.inf)
    return Background(expected, variance, level, ratio, parts)


def during(exposure: Tally, whole: Tally, part: Subtracted, groups: Groups) -> Floats:
    """What one of the exposures in ``whole`` has of a background, as a multiple of the whole's."""
    if part.read.monitor is None:
        return groups.mean(exposure.duration) / groups.mean(whole.duration)
    return groups.mean(cast(Floats, exposure.monitor)) / groups.mean(cast(Floats, whole.monitor))


def _with_the_same_equipment(run: Reading, measurement: Measurement) -> Reading:
    """Unless it says otherwise, a background was taken with the same counter and monitor."""
    taken_over = {}
    if measurement.dead_time is not None and run.dead_time is None and not run.allows_for_dead_time:
        taken_over["dead_time"] = measurement.dead_time
    if run.monitor is not None:
        if measurement.monitor is None:
            raise InputError("monitor", "the measurement has none, so the two cannot be compared")
        if len({run.monitor_unit, measurement.monitor_unit} - {None}) > 1:
            raise InputError("monitor_unit", f"is not the measurement's {measurement.monitor_unit}")
        if (run.rates is None) != (measurement.rates is None):
            cause = "cannot scale rates to counts; give both runs as counts, or both as rates"
            raise InputError("monitor", cause)
        if run.monitor_uncertainty is None and measurement.monitor_uncertainty is not None:
            taken_over["monitor_uncertainty"] = measurement.monitor_uncertainty
    return run.model_copy(update=taken_over) if taken_over else run


def _scaled(
    name: str,
    run: Reading,
    run_tally: Tally,
    read: Tally,
    detector: Detector,
    axis: MeasuredAxis,
    groups: Groups,
    assumptions: list[Assumption],
    pooled: bool,
) -> Subtracted:
    ratio = _exposure_ratio(read, run_tally, groups, assumptions)
    if run_tally.corrections is not None:
        own = groups.mean(run_tally.corrections)
        if read.corrections is not None and _is_copy(own, groups.mean(read.corrections)):
            cause = "would be applied twice: the measurement's are the same, and act on the net"
            raise InputError("corrections", f"{cause} readings. Leave the background's out")
        ratio = ratio * own
    if (
        unused := np.flatnonzero(np.isnan(read.values) & ~np.isnan(run_tally.values))
    ).size and isinstance(run.values, dict):
        names = listing(axis.names[i] for i in unused)
        message = f"The background for {names} was not used: the measurement lacks those channels."
        assumptions.append(Assumption(code="field_not_used", message=message))
    values = groups.total(run_tally.values)
    absent = np.isnan(values)
    if absent.any():
        names = listing(axis.names[i] for i in groups.first[absent])
        message = f"There is no background run for {names}; their background was taken as zero."
        assumptions.append(Assumption(code="background_missing", message=message))
    ratio, values = np.where(absent, 0, ratio), np.where(absent, 0, values)
    counted = run_tally.variances is None and run.rates is None
    if counted:
        # Half a count stands for what an empty run may have missed.
        level = variance = values + 0.5
        if pooled:
            on_axis = axis.edges is not None
            order = (
                np.arange(len(values))
                if on_axis
                else neighbour_order(detector.response[groups.first])
            )
            level[order] = _steady_counts(values[order])
    else:
        stated = (
            np.full(len(values), np.nan)
            if run_tally.variances is None
            else groups.total(run_tally.variances)
        )
        level, variance = np.maximum(values, 0), np.nan_to_num(stated)
        exact = np.isnan(stated) & ~absent
        if exact.any():
            names = listing(axis.names[i] for i in groups.first[exact])
            message = (
                f"The background has no uncertainty for {names}, and was taken as exact there."
            )
            assumptions.append(Assumption(code="background_exact", message=message))
    scaled = ratio * values, ratio**2 * variance, ratio * level
    return Subtracted(name, run, run_tally, ratio, *scaled, counted)


def _is_copy(factors: Floats, others: Floats) -> bool:
    return bool((factors != 1).any() and np.allclose(factors, others))


def _on_axis(
    run: Reading,
    measurement: Measurement,
    detector: Detector,
    axis: MeasuredAxis,
    groups: Groups,
    assumptions: list[Assumption],
) -> Tally:
    """The run, over the measurement's channels."""
    if run.events is not None and axis.foreign_edges is not None:
        raise InputError("events", "must be counts, on the axis of the measurement")
    if run.channel_edges is not None and axis.edges is None:
        message = "The background's 'channel_edges' were not used: the measurement has no axis."
        assumptions.append(Assumption(code="field_not_used", message=message))
    if run.channel_edges is None or axis.edges is None:
        return tally(run, detector, axis.names, assumptions)
    stated_unit = None if measurement.channel_edges is None else measurement.channel_unit
    unit = stated_unit or detector.channel_unit
    edges = run.channel_edges * axis_factor("channel_unit", run.channel_unit, unit)
    run_tally = tally(run, detector, [str(index) for index in range(len(edges) - 1)], assumptions)
    if same_edges(edges, axis.edges):
        return run_tally
    if not between(axis.edges, edges[0], edges[-1])[groups.members].all():
        raise InputError(
            "channel_edges",
            f"cover only {edges[0]:g} to {edges[-1]:g}; keep the fit inside with 'measured_range'",
        )
    if run.covariance is not None:
        raise InputError("covariance", "needs the background on the axis of the measurement")
    moved: dict[str, Any] = {"count_size": None}
    for field in ("values", "variances"):
        if (values := getattr(run_tally, field)) is not None:
            moved[field] = rebin(values, edges, axis.edges)
    for field, stated_as in _CONSTANT_ALONG_AN_AXIS.items():
        if (given := getattr(run_tally, field)) is not None:
            values = given.relative if isinstance(given, Factor) else given
            if np.ptp(values):
                cause = "must be one number when the background has its own axis"
                raise InputError(stated_as, cause)
            values = np.full(len(axis.names), values[0])
            moved[field] = replace(given, relative=values) if isinstance(given, Factor) else values
    return replace(run_tally, **moved)


def _exposure_ratio(
    read: Tally, run: Tally, groups: Groups, assumptions: list[Assumption]
) -> Floats:
    by_time = None
    if read.seconds is not None and run.seconds is not None:
        by_time = groups.mean(read.seconds) / groups.mean(run.seconds)
    if read.monitor is not None and run.monitor is not None:
        by_monitor = groups.mean(read.monitor) / groups.mean(run.monitor)
        if by_time is not None and (by_monitor > _SOURCE_OFF * by_time).any():
            raise InputError(
                "monitor",
                "hardly counted during this run, as when the source is off. Leave it out, and the "
                "background is scaled by the live times",
            )
        return by_monitor
    if by_time is not None:
        return by_time
    if read.seconds is not None or run.seconds is not None:
        lacking = "background" if run.seconds is None else "measurement"
        raise InputError("live_time", f"the {lacking} has none, so the two cannot be compared")
    message = "Neither run states a live time; the background was taken to have lasted as long."
    assumptions.append(Assumption(code="background_same_time", message=message))
    return groups.mean(read.duration) / np.maximum(groups.mean(run.duration), 1e-300)


def _steady_counts(counts: Floats) -> Floats:
    """What each channel's neighbours expect of it, unless it clearly stands out from them.

    Weights taken from a channel's own count favour the channels where that fell short, and over
    many channels invent a signal.
    """
    running = np.concatenate([[0], np.cumsum(counts)])
    places = np.arange(len(counts))
    steady, sparse, reach = counts + 0.5, np.ones(len(counts), bool), 1
    while sparse.any() and 8 * reach < len(counts):
        low, high = np.maximum(places - reach, 0), np.minimum(places + reach + 1, len(counts))
        pooled = np.maximum(running[high] - running[low] - counts, 0)
        steady = np.where(sparse, (pooled + 0.5) / (high - low - 1), steady)
        sparse &= pooled < _ENOUGH_COUNTS
        reach *= 2
    return np.where(np.abs(np.sqrt(counts + 1) - np.sqrt(steady + 1)) > 2.5, counts + 0.5, steady)
