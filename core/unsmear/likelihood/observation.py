"""Every kind of measurement as one statistical model: shifted Poisson counts.

    counts ~ Poisson(exposure · (response @ spectrum) + offset)

The offset carries all the variance that does not come from the signal. A background run of m
counts, scaled by r, thus enters as n + r²m ~ Poisson(signal + r(1 + r)m), which has the mean and
the variance of both runs together. Nothing is clipped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from unsmear.axes.channels import neighbour_order, spread
from unsmear.axes.grids import between
from unsmear.foundation import limits
from unsmear.foundation.arrays import ChannelValues, Floats, Indices, Mask
from unsmear.foundation.errors import InputError, input_errors, listing
from unsmear.foundation.models import Assumption
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.options import UnfoldingOptions
from unsmear.likelihood.background import Background, background_for
from unsmear.likelihood.conventions import Conventions
from unsmear.likelihood.equivalent_counts import equivalent_counts
from unsmear.likelihood.matching import (
    Groups,
    MeasuredAxis,
    group_channels,
    in_range,
    measured_axis,
    rows_for,
)
from unsmear.likelihood.readings import Ledger
from unsmear.likelihood.relative_covariance import following_the_fit
from unsmear.likelihood.repeats import scatter_of
from unsmear.likelihood.stated_errors import StatedError, stated_errors, stated_variances
from unsmear.likelihood.tally import Tally, is_spectrometer, tally

DEFAULT_FEW_CHANNEL_UNCERTAINTY = 0.03
DEFAULT_SPECTROMETER_UNCERTAINTY = 0.01

# Beyond this, a dead time that is a tenth off moves a reading by over 1%.
_NOTABLE_LOSS = 0.1


@dataclass(frozen=True)
class Observation:
    """The channels that are fitted. Each array has one entry, or row, for each."""

    labels: list[str | int]
    low: Floats | None
    high: Floats | None
    response: Floats
    """In the detector's unit."""
    exposure: Floats
    """Counts per unit of response · spectrum: the live time or monitor, times the calibration
    factor, over ``count_size``."""
    counts: Floats
    """Need not be whole, and may dip below zero where a sparse background fluctuated."""
    offset: Floats
    count_size: Floats
    """One count, in the measurement's unit."""
    zero: Floats
    """The counts that stand for a reading of zero."""
    background_variance: Floats
    """The part of the counts' variance that comes from the background run."""
    background_ratio: Floats
    """For raw counts with a counted background, the ratio of their live times; else 0."""
    fakes: Floats
    """The part of the offset that a simulation puts down to fakes and to values out of range."""
    response_uncertainty: Floats
    """Relative; to be added to the Poisson variance."""
    noise_is_response: Mask
    """Where the Poisson variance itself stands for the response's, as rates gave no other."""
    source: Indices
    """Which of the request's inputs the channel belongs to."""
    errors: Sequence[StatedError] = ()
    """Those that the measurement states beside its counting errors, in counts."""
    disagrees: Mask | None = None
    """Where repeated readings differ by too much for the result to be reported."""
    ledger: Ledger | None = None
    """Of one input: its readings as they were given, and what was done to each."""

    @cached_property
    def independent(self) -> Floats | float:
        """The share of each channel's Poisson variance that is not in the ``errors`` as well."""
        net = self.counts - self.offset
        within = [(each.shifts(net) ** 2).sum(1) for each in self.errors if each.within_variance]
        if not within:
            return 1.0
        whole = np.maximum(np.maximum(self.counts, self.offset), 1e-300)
        return np.asarray(np.maximum(1 - np.sum(within, axis=0) / whole, 1e-9))

    def signal(self, spectrum: Floats) -> Floats:
        """The counts from one spectrum, or from each row of many."""
        return self.exposure * (spectrum @ self.response.T)

    def as_reading(self, counts: Floats) -> Floats:
        return (counts - self.zero) * self.count_size

    def readings(self) -> list[dict[str, Any]]:
        return [] if self.ledger is None else self.ledger.rows(int(self.source[0]))

    def select(self, keep: Mask) -> Self:
        kept: dict[str, Any] = {"labels": [self.labels[i] for i in np.flatnonzero(keep)]}
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                kept[field.name] = value[keep]
        return replace(self, **kept, errors=[each.select(keep) for each in self.errors])

    def extended(self, others: Sequence[Self]) -> Self:
        """With the others' rows after its own."""
        if not others:
            return self
        joined: dict[str, Any] = {}
        for field in fields(self):
            values = [getattr(part, field.name) for part in (self, *others)]
            if field.name == "labels":
                joined["labels"] = [label for labels in values for label in labels]
            elif field.name == "errors":
                ends = np.cumsum([0, *(len(part.counts) for part in (self, *others))])
                joined["errors"] = [
                    each.placed(start, ends[-1])
                    for start, errors in zip(ends, values, strict=False)
                    for each in errors
                ]
            elif field.name == "disagrees" and any(each is not None for each in values):
                joined["disagrees"] = np.concatenate(
                    [
                        np.zeros(len(part.counts), bool) if each is None else each
                        for part, each in zip((self, *others), values, strict=True)
                    ]
                )
            elif field.name != "ledger":
                joined[field.name] = (
                    None if any(v is None for v in values) else np.concatenate(values)
                )
        return type(self)(**joined)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        labels = [f"{i}:{label}" for i, part in enumerate(parts) for label in part.labels]
        return replace(parts[0].extended(parts[1:]), labels=[*labels])


def calibrated(detector: Detector, options: UnfoldingOptions) -> Detector:
    """With the options' common factor. Factors for each channel are applied by ``observe``."""
    if (given := options.calibration_factor) is None:
        return detector
    common = given if isinstance(given, float) else 1.0
    return detector.model_copy(update={"calibration_factor": common})


def observe(
    detector: Detector,
    measurement: Measurement,
    options: UnfoldingOptions,
    conventions: Conventions,
    assumptions: list[Assumption],
    *,
    source: int = 0,
) -> Observation:
    """Pair a measurement with its detector, noting each choice in ``assumptions``."""
    with input_errors("measurement"):
        axis = measured_axis(measurement, detector)
        read = tally(measurement, detector, axis.names, assumptions)
    used = _usable(read, axis, detector, measurement, options, assumptions)
    _require_more_than_a_remnant(read, used, measurement)
    groups = group_channels(used, axis, detector)
    with input_errors("measurement"):
        background = background_for(
            measurement, read, detector, axis, groups, assumptions, conventions
        )

    assumptions += _on_the_corrections(measurement, read, groups)
    bare_rates = measurement.rates is not None and read.variances is None
    assume = conventions.assumes_response_uncertainty or bare_rates
    relative = _response_uncertainty(detector, options, axis, groups, assumptions, assume)
    if not isinstance(each := options.calibration_uncertainty, float | None):
        field = "options.calibration_uncertainty"
        relative = np.hypot(relative, _per_channel(field, each, detector, axis, groups))
    values = groups.total(read.values)
    fakes = _fakes(detector, groups, axis, read, background)
    variances = stated_variances(read, groups)
    if bare_rates:
        variances = _variances_of_bare_rates(values, relative, assumptions)
    net = values - background.expected - fakes
    response = rows_for(detector.response, groups, axis, detector, smooth=True)
    if variances is None or read.count_size is not None:
        unit = np.full(len(net), read.count_size or 1.0)
        offset = (background.level + fakes) / unit + background.variance / unit**2
    else:
        order = None
        if is_spectrometer(measurement, detector) and not bare_rates:
            order = neighbour_order(response) if axis.edges is None else np.arange(len(net))
        unit, offset = equivalent_counts(net, variances + background.variance, order, conventions)
    scatter = scatter_of(measurement, read, background, groups, axis.names, relative, assumptions)
    errors = stated_errors(read, background, groups, scatter.excess)
    if conventions.rescales_covariance:
        errors = following_the_fit(errors, values, net, variances, assumptions)
        errors = [replace(each, holds_scale=each.within_variance) for each in errors]
    if not conventions.takes_every_error:
        errors = _not_in_the_published_recipe(errors, measurement, assumptions)
    numbered = detector.channels is None or axis.foreign_edges is not None
    observation = Observation(
        labels=[i if numbered else axis.names[i] for i in groups.first.tolist()],
        low=None if axis.edges is None else axis.edges[groups.first],
        high=None if axis.edges is None else axis.edges[groups.last + 1],
        response=response,
        exposure=_calibration(detector, options, axis, groups) * groups.mean(read.exposure) / unit,
        counts=net / unit + offset,
        offset=offset,
        count_size=unit,
        zero=offset - (background.expected + fakes) / unit,
        background_variance=background.variance / unit**2,
        background_ratio=background.ratio * (variances is None),
        fakes=fakes / unit,
        response_uncertainty=relative * (not bare_rates),
        noise_is_response=np.full(len(net), bare_rates),
        source=np.full(len(net), source),
        errors=[each.in_counts(unit, source) for each in errors],
        ledger=Ledger(measurement, read, background, groups, axis.names, detector),
        disagrees=scatter.suspects,
    )
    if max(observation.counts.max(), offset.max()) > limits.MAX_COUNTS:
        raise InputError(
            "measurement", "its uncertainties are below a billionth of its values; check their unit"
        )
    return observation


def _on_the_corrections(
    measurement: Measurement, read: Tally, groups: Groups
) -> Iterator[Assumption]:
    lives = [groups.mean(each.live).min() for _, each in read.exposures if each.live is not None]
    if (lost := 1 - min(lives, default=1)) > _NOTABLE_LOSS:
        message = (
            f"Up to {lost:.0%} of the counts were lost to dead time, which was taken as exact. "
            "Allow for its error in 'correction_uncertainty'."
        )
        yield Assumption(code="large_dead_time", message=message)
    if measurement.rates is not None and measurement.monitor is not None:
        message = "The readings are rates, so the monitor's were taken as rates too."
        yield Assumption(code="monitor_is_rate", message=message)


def _usable(
    read: Tally,
    axis: MeasuredAxis,
    detector: Detector,
    measurement: Measurement,
    options: UnfoldingOptions,
    assumptions: list[Assumption],
) -> Mask:
    used = ~np.isnan(read.values) & in_range(axis, options)
    beyond_axis = partial(Assumption, code="channels_beyond_axis")
    no_uncertainty = partial(Assumption, code="channels_without_uncertainty")
    reasons = []
    if axis.foreign_edges is not None and detector.channel_edges is not None:
        inside = between(axis.foreign_edges, *detector.channel_edges[[0, -1]])
        reasons.append((inside, "lie beyond the response's measured axis", beyond_axis))
        message = "The response was shared among the measurement's channels."
        assumptions.append(Assumption(code="response_rebinned", message=message))
    if measurement.events is None and read.variances is not None:
        stated = read.variances > limits.MIN_MAGNITUDE**2
        reasons.append((stated, "have a missing or zero uncertainty", no_uncertainty))
    elif measurement.rates is not None:
        positive = read.values > limits.MIN_MAGNITUDE
        reason = "have a rate that is not above zero, and no uncertainty"
        reasons.append((positive, reason, no_uncertainty))
    for fine, reason, note in reasons:
        dropped = [axis.names[i] for i in np.flatnonzero(used & ~fine)]
        used &= fine
        if not used.any():
            raise InputError("measurement", f"no channel is left to fit: the last ones {reason}")
        if dropped:
            message = (
                f"{len(dropped)} channels {reason}, and were left out: {listing(dropped, 200)}."
            )
            assumptions.append(note(message=message))
    if not used.any():
        raise InputError("options.channel_range", "holds none of the measured channels")
    return used


def _require_more_than_a_remnant(read: Tally, used: Mask, measurement: Measurement) -> None:
    """A cut may well drop most of a measurement, as noise; it then still leaves many counts."""
    if measurement.rates is not None:
        return
    counts = np.fmax(read.values, 0) / (read.count_size or 1)
    kept = counts @ used
    whole = counts.sum() if measurement.events is None else len(measurement.events)
    if kept < min(whole / 20, 100):
        raise InputError(
            "measurement",
            f"only {kept:,.0f} of its {whole:,.0f} counts lie in the channels that are used; check "
            "its unit against the detector's, and any 'measured_range' or 'channel_range'",
        )


def _response_uncertainty(
    detector: Detector,
    options: UnfoldingOptions,
    axis: MeasuredAxis,
    groups: Groups,
    assumptions: list[Assumption],
    assume: bool,
) -> Floats:
    size = len(groups.starts)
    field, given = "options.response_uncertainty", options.response_uncertainty
    if given is None:
        field, given = "detector.response_uncertainty", detector.response_uncertainty
    if given is None and assume:
        few = len(detector.response) <= limits.MAX_FEW_CHANNELS
        given = DEFAULT_FEW_CHANNEL_UNCERTAINTY if few else DEFAULT_SPECTROMETER_UNCERTAINTY
        message = f"The detector states no response uncertainty; {given:.0%} a channel was taken."
        assumptions.append(Assumption(code="default_response_uncertainty", message=message))
    if given is None or isinstance(given, float):
        return np.full(size, given or 0.0)
    return _per_channel(field, given, detector, axis, groups)


def _calibration(
    detector: Detector, options: UnfoldingOptions, axis: MeasuredAxis, groups: Groups
) -> Floats | float:
    if options.calibration_factor is None or isinstance(options.calibration_factor, float):
        return detector.calibration_factor
    field = "options.calibration_factor"
    return _per_channel(field, options.calibration_factor, detector, axis, groups)


def _per_channel(
    field: str, given: ChannelValues, detector: Detector, axis: MeasuredAxis, groups: Groups
) -> Floats:
    """A value for each of the detector's channels, as one for each of the fit's."""
    stated = spread(field, given, detector.channel_names)
    weights = rows_for(np.ones(len(stated)), groups, axis, detector)
    relative = rows_for(stated, groups, axis, detector) / weights
    if np.isnan(relative).any():
        lacking = (axis.names[i] for i in groups.first[np.isnan(relative)])
        raise InputError(field, f"has no value for {listing(lacking)}")
    return relative


def _not_in_the_published_recipe(
    errors: list[StatedError], measurement: Measurement, assumptions: list[Assumption]
) -> list[StatedError]:
    for _, path, run in measurement.named_backgrounds():
        if run.scale_uncertainty == "free":
            cause = "the 'published' recipe fits no background's scale; take 'calibrated'"
            raise InputError(f"measurement.{path}.scale_uncertainty", cause)
    if errors:
        message = (
            f"The published recipe has no place for the errors of "
            f"{listing(dict.fromkeys(each.subject for each in errors))}, so they were not used."
        )
        assumptions.append(Assumption(code="field_not_used", message=message))
    return []


def _fakes(
    detector: Detector, groups: Groups, axis: MeasuredAxis, read: Tally, background: Background
) -> Floats:
    if detector.origin is None:
        return np.zeros(len(groups.starts))
    shares = detector.origin.fake_shares + detector.origin.outside_shares
    events = max(float(np.nansum(read.values) - background.expected.sum()), 0)
    return rows_for(shares, groups, axis, detector) * events


def _variances_of_bare_rates(
    rates: Floats, relative: Floats, assumptions: list[Assumption]
) -> Floats:
    if not relative.all():
        raise InputError(
            "measurement.uncertainties", "are needed for 'rates' when the response's own is zero"
        )
    message = "The rates have no uncertainties, so the response's is taken as their only error."
    assumptions.append(Assumption(code="rates_without_uncertainties", message=message))
    return (relative * rates) ** 2
