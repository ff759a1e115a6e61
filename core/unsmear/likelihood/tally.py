"""A measurement as one value and one variance per channel, whatever form it came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from unsmear.axes.channels import find_channels, neighbour_order, spread
from unsmear.axes.units import axis_factor
from unsmear.foundation import limits
from unsmear.foundation.arrays import ChannelValues, Floats
from unsmear.foundation.errors import InputError, input_errors, listing
from unsmear.foundation.models import Assumption
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Reading
from unsmear.likelihood.matching import channel_of


@dataclass(frozen=True)
class Factor:
    """How well a monitor or a correction is known."""

    relative: Floats
    shared: bool
    """Whether all channels have the one error."""


@dataclass(frozen=True)
class Tally:
    """NaN marks a value that was not given."""

    values: Floats
    variances: Floats | None
    """None for Poisson counts, and for rates that state no uncertainty."""
    seconds: Floats | None
    """What the values were counted over, less any dead time: 1 for rates, None if not stated."""
    monitor: Floats | None
    """Less what it counted during that dead time."""
    count_size: float | None = None
    """Where the values are Poisson counts on a common scale, the size of one count."""
    live: Floats | None = None
    """With a dead time, the share of the time in which the counter was ready."""
    corrections: Floats | None = None
    correction_error: Factor | None = None
    monitor_error: Factor | None = None
    covariance: Floats | None = None
    repeats: tuple[tuple[Floats, "Tally"], ...] = ()
    """If it is a weighted sum of exposures: each of those, after its weights."""

    @property
    def exposures(self) -> Sequence[tuple[Floats, "Tally"]]:
        return self.repeats or [(np.ones(len(self.values)), self)]

    @property
    def duration(self) -> Floats:
        """In seconds, or else in exposures."""
        if self.seconds is not None:
            return self.seconds
        return np.asarray(sum(weights for weights, _ in self.exposures))

    @property
    def exposure(self) -> Floats:
        """What a net value is divided by to become the corrected reading."""
        exposure = self.duration if self.monitor is None else self.monitor
        return exposure if self.corrections is None else exposure / self.corrections


def tally(
    reading: Reading, detector: Detector, names: list[str], assumptions: list[Assumption]
) -> Tally:
    """Lay a reading out over the channels called ``names``, with its repeats added up."""
    if not reading.repeats:
        return _one_exposure(reading, detector, names, assumptions)
    if is_spectrometer(reading, detector):
        raise InputError(
            "repeats", "are for spheres and foils; add a spectrometer's runs up, or use 'inputs'"
        )
    tallies = []
    for index, exposure in enumerate(reading.exposures()):
        with input_errors(f"repeats.{index - 1}" if index else ""):
            tallies.append(_one_exposure(exposure, detector, names, assumptions))
    return _combined(tallies, reading.kind == "counts")


def is_spectrometer(reading: Reading, detector: Detector) -> bool:
    """Whether the channels are slices of one counter's axis, and not counters of their own."""
    axes = reading.channel_edges, detector.channel_edges, detector.channel_centroids
    if any(axis is not None for axis in axes):
        return True
    timed_apart = not all(
        each is None or isinstance(each, float) for each in (reading.live_time, reading.dead_time)
    )
    many = len(detector.response) > limits.MAX_FEW_CHANNELS
    return many and detector.channels is None and not timed_apart


def _one_exposure(
    reading: Reading, detector: Detector, names: list[str], assumptions: list[Assumption]
) -> Tally:
    if reading.events is not None:
        values, variances = _histogram(reading, reading.events, detector, assumptions)
    else:
        values, variances = spread(reading.kind, reading.values, names), None
    present = ~np.isnan(values)

    def companion(field: str, default: float | None = None) -> Floats | None:
        given: ChannelValues | None = getattr(reading, field)
        if given is None:
            return None
        if default is not None:
            return np.nan_to_num(spread(field, given, names), nan=default)
        if isinstance(given, np.ndarray) and isinstance(reading.values, dict) and not present.all():
            raise InputError(
                field, f"must be a map or one number, since '{reading.kind}' leaves channels out"
            )
        full = spread(field, given, names)
        lacking = np.flatnonzero(np.isnan(full) & present)
        if lacking.size and field != "uncertainties":
            raise InputError(field, f"has no value for {listing(names[i] for i in lacking)}")
        return full

    def error(field: str, factor: ChannelValues | None) -> Factor | None:
        shared = isinstance(factor, float) and isinstance(getattr(reading, field), float)
        relative = companion(field, 0.0)
        return None if relative is None else Factor(relative, shared)

    uncertainties, count_size, covariance = companion("uncertainties"), None, None
    if uncertainties is not None:
        variances = uncertainties**2
        if len(values) > limits.MAX_FEW_CHANNELS:
            on_axis = reading.channel_edges is not None or detector.channel_edges is not None
            order = np.arange(len(values)) if on_axis else neighbour_order(detector.response)
            variances[order], count_size = _recognise_counts(
                values[order], variances[order], assumptions
            )
    elif reading.covariance is not None:
        covariance = _in_channel_order(reading, reading.covariance, names)
        variances = covariance.diagonal()
    elif variances is not None:
        # One scale for all channels: a sparse channel's own weights say too little about it.
        count_size = float(variances.sum() / abs(values.sum())) if values.sum() else 1.0
    seconds = np.ones(len(names)) if reading.rates is not None else companion("live_time")
    read = Tally(
        values,
        variances,
        seconds,
        companion("monitor"),
        count_size,
        corrections=companion("corrections", 1.0),
        correction_error=error("correction_uncertainty", reading.corrections),
        monitor_error=error("monitor_uncertainty", reading.monitor),
        covariance=covariance,
    )
    dead_time = companion("dead_time", 0.0)
    return read if dead_time is None else _less_dead_time(read, dead_time, reading, detector)


def _in_channel_order(reading: Reading, covariance: Floats, names: list[str]) -> Floats:
    if not isinstance(reading.values, dict):
        if len(covariance) != len(names):
            raise InputError("covariance", f"has 1 row, but there are {len(names)} channels")
        return covariance
    if len(names) > limits.MAX_CORRELATED_CHANNELS:
        limit = f"{limits.MAX_CORRELATED_CHANNELS:,}"
        raise InputError("covariance", f"needs a detector of at most {limit} channels")
    places = find_channels(reading.kind, list(reading.values), names)
    ordered = np.zeros((len(names), len(names)))
    ordered[np.ix_(places, places)] = covariance
    return ordered


def _less_dead_time(read: Tally, dead_time: Floats, reading: Reading, detector: Detector) -> Tally:
    """A counter that is dead for τ after each of n counts has counted for t − nτ.

    In that time its counts are Poisson again, so the corrected n / (1 − nτ/t) gets its true
    variance, n / (1 − nτ/t)². A stated uncertainty is propagated through the correction.
    """
    if read.seconds is None:
        raise InputError("live_time", "is needed to correct for the 'dead_time'")
    counted = np.fmax(read.values, 0)
    if reading.events is not None:
        counted = np.full(len(counted), float(len(reading.events)))
    elif is_spectrometer(reading, detector):
        counted = np.full(len(counted), counted.sum())
    live = 1 - np.nan_to_num(dead_time * counted / read.seconds)
    if live.min() <= 0:
        raise InputError(
            "dead_time",
            f"{dead_time[live.argmin()]:g} s for each count is more than the counter's whole time; "
            "it is in seconds, so write 5e-6 for 5 µs",
        )
    stated = read.variances is not None and read.count_size is None
    return replace(
        read,
        variances=cast(Floats, read.variances) / live**2 if stated else read.variances,
        seconds=read.seconds * live,
        monitor=None if read.monitor is None else read.monitor * live,
        live=live,
        covariance=None if read.covariance is None else read.covariance / live / live[:, None],
    )


def _combined(tallies: Sequence[Tally], raw_counts: bool) -> Tally:
    """Counts are added. Other readings are averaged, by their stated precision if they have one."""
    first = tallies[0]
    present = ~np.isnan([each.values for each in tallies])
    weights = 1.0 * present
    if first.variances is not None:
        variances = np.array([each.variances for each in tallies])
        usable = present & (variances > limits.MIN_MAGNITUDE**2)
        exposures = np.array([each.exposure for each in tallies])
        weights = np.where(usable, exposures / np.where(usable, variances, 1), 0)
        # A channel with no uncertainty at all stays, to be left out by name.
        weights = np.where(usable.any(axis=0), weights, present)
    if not raw_counts:
        weights /= np.maximum(weights.sum(axis=0), 1e-300)

    def total(field: str, power: int = 1) -> Floats | None:
        if getattr(first, field) is None:
            return None
        terms = np.where(weights > 0, [getattr(each, field) for each in tallies], 0)
        return np.where(present.any(axis=0), (weights**power * terms).sum(axis=0), np.nan)

    combined = Tally(
        cast(Floats, total("values")),
        total("variances", 2),
        total("seconds"),
        total("monitor"),
        correction_error=first.correction_error,
        repeats=tuple(zip(weights, tallies, strict=True)),
    )
    return replace(combined, corrections=combined.exposure / cast(Floats, total("exposure")))


def _recognise_counts(
    values: Floats, variances: Floats, assumptions: list[Assumption]
) -> tuple[Floats, float | None]:
    """Find a spectrum that is n ± √n on some scale, and keep the 0 ± 0 of its sparse stretches.

    Left out, as other channels without an uncertainty are, they would leave only the upward
    fluctuations. A run of zeros beside full channels is a threshold, and is left out.
    """
    stated = np.flatnonzero((variances > 0) & ~np.isnan(values))
    if len(stated) < 2 or values[stated].min() <= 0:
        return variances, None
    sizes = variances[stated] / values[stated]
    count_size = float(np.median(sizes))
    counts = values[stated] / count_size
    sparse = counts < 10
    if np.ptp(sizes) > 0.02 * count_size or (np.abs(counts - counts.round())[sparse] > 0.05).any():
        return variances, None
    beside_sparse = np.interp(np.arange(len(values)), stated, sparse) > 0.5
    empty = (values == 0) & (variances == 0) & beside_sparse
    if empty.any():
        message = (
            f"The values are n ± √n, so {empty.sum()} channels of 0 ± 0 were taken as no counts."
        )
        assumptions.append(Assumption(code="empty_channels_counted", message=message))
    return np.where(empty, count_size**2, variances), count_size


def _histogram(
    reading: Reading, events: Floats, detector: Detector, assumptions: list[Assumption]
) -> tuple[Floats, Floats | None]:
    factor = axis_factor("channel_unit", reading.channel_unit, detector.channel_unit)
    slots = channel_of(detector, events if factor == 1 else events * factor) + 1
    size = len(detector.response) + 1
    beyond = np.count_nonzero(slots == 0)
    if beyond:
        message = f"{beyond:,} events lie beyond the detector's measured axis and were left out."
        assumptions.append(Assumption(code="events_beyond_axis", message=message))
    values = np.bincount(slots, reading.weights, size)[1:].astype(np.float64)
    if reading.weights is None:
        return values, None
    return values, np.bincount(slots, reading.weights**2, size)[1:].astype(np.float64)
