"""What was measured: counts, corrected counts, rates or single events."""

from datetime import datetime
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, JsonValue, Tag, model_validator

from unsmear.foundation import limits
from unsmear.foundation.arrays import (
    ChannelValues,
    Events,
    Floats,
    Matrix,
    PerChannel,
    PerChannelWithGaps,
    Vector,
    flat_values,
    require_increasing,
)
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Input, Model, Name, NonNegative, Summary, Text
from unsmear.inputs.covariance import check_covariance
from unsmear.inputs.detector import RelativeUncertainty
from unsmear.inputs.simulation import check_events, check_weights, describe_events

Kind = Literal["counts", "net_counts", "rates", "events"]
_KINDS: tuple[Kind, ...] = ("counts", "net_counts", "rates", "events")
_TIME_ROUNDING = 0.05
_COMPANIONS = ("uncertainties", "live_time", "real_time", "monitor", "dead_time", "corrections")
# A result reports a background's scale under its name, beside these.
_OTHER_NUISANCES = {
    "background",
    "calibration",
    "corrections",
    "fakes",
    "gain",
    "monitor",
    "outside_range",
    "resolution",
}


def _check_scale(size: float) -> float:
    if size > 1:
        raise ValueError("is relative, so it must not exceed 1: write 0.2 for 20%, or 'free'")
    return size


Labels = Annotated[dict[Name, Text], Field(max_length=limits.MAX_LABELS)]
ScaleUncertainty = Annotated[
    Annotated[NonNegative, AfterValidator(_check_scale), Tag("<number>")]
    | Annotated[Literal["free"], Tag("<word>")],
    Discriminator(lambda value: "<word>" if isinstance(value, str) else "<number>"),
]


class Repeat(Model):
    """A further exposure of some of the channels. It takes over what it does not state."""

    counts: PerChannel | None = None
    """If the first exposure has `counts`."""
    net_counts: PerChannel | None = None
    """If the first has `net_counts`."""
    rates: PerChannel | None = None
    """If the first has `rates`."""
    uncertainties: PerChannelWithGaps | None = None
    """Needed if the first has them."""
    live_time: PerChannel | None = None
    """Seconds."""
    real_time: PerChannel | None = None
    """Seconds on the clock. It is not taken over."""
    dead_time: PerChannel | None = None
    """Seconds per count."""
    monitor: PerChannel | None = None
    """Needed if the first has one."""
    monitor_uncertainty: RelativeUncertainty | None = None
    """Relative, and independent of the other exposures'."""
    corrections: PerChannel | None = None
    """A factor on each net reading."""
    measured_at: datetime | None = None
    """When this exposure began. It is not taken over."""


class Reading(Input):
    """One exposure. A per-channel field is one number, a list, or a map by channel name."""

    counts: PerChannel | None = None
    """Raw Poisson counts."""
    net_counts: PerChannel | None = None
    """Counts already corrected, with `uncertainties`; they may be negative."""
    rates: PerChannel | None = None
    """Per second. Without `uncertainties`, the response's is their only error."""
    events: Events | None = None
    """Measured values, not binned: a number each, or a list in several dimensions."""
    uncertainties: PerChannelWithGaps | None = None
    """Standard uncertainties of `net_counts` or `rates`. Null or zero leaves a channel out."""
    covariance: Matrix | None = None
    """Of `net_counts` or `rates`, in place of `uncertainties`: in their unit squared, with its
    rows in the order in which they are written."""
    weights: Vector | None = None
    """A weight for each of the `events`."""
    n_lost: NonNegative | None = None
    """How many events went undetected, if that is known."""
    live_time: PerChannel | None = None
    """Seconds."""
    real_time: PerChannel | None = None
    """Seconds on the clock, from which the dead time is reported."""
    dead_time: PerChannel | None = None
    """Seconds per count, non-paralysable. `live_time` is then the time for which the counter ran.
    The channels of a spectrometer share one counter, so their total rate decides."""
    monitor: PerChannel | None = None
    """A monitor's reading during each exposure. The result is then per monitor unit."""
    monitor_uncertainty: RelativeUncertainty | None = None
    """Relative. If this and `monitor` are one number each, all channels share the error.
    Otherwise each reading has its own."""
    monitor_unit: Name | None = None
    """What the monitor counts."""
    corrections: PerChannel | None = None
    """A factor on each net reading, such as for distance or air attenuation. A map may leave out
    the channels that need none."""
    correction_uncertainty: RelativeUncertainty | None = None
    """Relative. If this and `corrections` are one number each, all channels share the error.
    Otherwise each channel has its own."""
    repeats: Annotated[list[Repeat], Field(max_length=limits.MAX_REPEATS)] | None = None
    """Further exposures of the same spheres. They are combined, and their scatter is checked."""
    scale_uncertainty: ScaleUncertainty | None = None
    """Only in a background: the relative uncertainty of its normalisation, or `free` to leave
    that to the fit. Without it, the background is subtracted as it stands."""
    channel_edges: Vector | None = None
    """The measured axis, if it is not the detector's."""
    channel_unit: Name | None = None
    """The unit of `channel_edges` or `events`, if it is not the detector's."""
    measured_at: datetime | None = None
    """When the exposure began."""

    @property
    def kind(self) -> Kind:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def values(self) -> ChannelValues:
        """Whichever of the four was given."""
        values: ChannelValues = getattr(self, self.kind)
        return values

    def exposures(self) -> list["Reading"]:
        """Itself without its repeats, and then each of those as a reading of its own."""
        if not self.repeats:
            return [self]
        first = {name: getattr(self, name) for name in Reading.model_fields} | {"repeats": None}
        shared = first | dict.fromkeys((*_KINDS, "real_time", "measured_at"))
        stated = [{k: v for k, v in each if v is not None} for each in self.repeats]
        return [Reading.model_construct(**each) for each in (first, *(shared | s for s in stated))]

    @property
    def allows_for_dead_time(self) -> bool:
        """Whether its values or its live time are corrected for dead time already."""
        return self.net_counts is not None or bool((self._dead_time_fractions() > 0).any())

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [kind for kind in _KINDS if getattr(self, kind) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise InputError("", f"give exactly one of {', '.join(_KINDS)}; found {found}")
        if flat_values(self.values).size == 0:
            raise InputError(self.kind, "is empty")
        self._check_combinations()
        self._check_signs()
        self._check_forms()
        self._check_dead_time()
        self._check_covariance()
        self._check_repeats()
        if self.events is not None:
            check_events("events", self.events)
            check_weights(self.weights, len(self.events))
            if np.isnan(self.events).any():
                raise InputError("events", "must not hold null or NaN; count those in 'n_lost'")
        return self

    def _check_combinations(self) -> None:
        if self.rates is not None and self.live_time is not None:
            raise InputError(
                "live_time", "'rates' are per second already; drop it or give 'counts'"
            )
        if self.net_counts is not None and self.uncertainties is None and self.covariance is None:
            raise InputError("uncertainties", "'net_counts' need their uncertainties")
        stated = "uncertainties" if self.covariance is None else "covariance"
        if getattr(self, stated) is not None and self.kind in {"counts", "events"}:
            raise InputError(
                stated,
                f"'{self.kind}' have Poisson errors; use 'net_counts' or 'rates' to state your own",
            )
        if self.weights is not None and self.events is None:
            raise InputError("weights", "only 'events' take weights")
        if self.channel_edges is not None and self.events is not None:
            raise InputError("channel_edges", "'events' are binned by the detector or the options")
        if self.monitor_unit is not None and self.monitor is None:
            raise InputError("monitor_unit", "needs a 'monitor'")

    def _check_signs(self) -> None:
        for field in ("counts", *_COMPANIONS):
            given = getattr(self, field)
            if given is None:
                continue
            numbers = flat_values(given)
            may_be_zero = field in {"counts", "uncertainties", "dead_time"}
            wrong = (numbers < (0 if may_be_zero else limits.MIN_MAGNITUDE)).nonzero()[0]
            if wrong.size:
                channel = list(given)[wrong[0]] if isinstance(given, dict) else wrong[0]
                found = "it" if isinstance(given, float) else f"channel {channel}"
                rule = "must not be negative" if may_be_zero else "must be above zero"
                hint = "; use 'net_counts' for corrected counts" * (field == "counts")
                raise InputError(field, f"{rule}, but {found} is {numbers[wrong[0]]:g}{hint}")
        if self.counts is None:
            return
        counts = flat_values(self.counts)
        if counts.sum() > limits.MAX_COUNTS:
            raise InputError("counts", f"sum to more than the limit of {limits.MAX_COUNTS:g}")
        # The far tail of a folded spectrum is fractional too; rates have no large value at all.
        fractions = counts[(counts > 0) & (counts < 1)]
        if fractions.size and counts.max() < 100:
            raise InputError(
                "counts",
                f"{fractions[0]:g} is a fraction below 1, so these are not Poisson counts; "
                "give readings per second as 'rates'",
            )

    def _check_forms(self) -> None:
        require_increasing("channel_edges", self.channel_edges)
        if self.channel_edges is None:
            return
        if isinstance(self.values, dict):
            raise InputError(self.kind, "must be a list when 'channel_edges' are given")
        if np.size(self.values) != len(self.channel_edges) - 1:
            raise InputError(
                "channel_edges",
                f"describes {len(self.channel_edges) - 1} channels, "
                f"but '{self.kind}' has {np.size(self.values)}",
            )

    def _check_dead_time(self) -> None:
        # Analysers round the two times differently.
        if self.real_time is not None and (self._dead_time_fractions() < -_TIME_ROUNDING).any():
            raise InputError("live_time", "is longer than the 'real_time'; are the two swapped?")
        if self.dead_time is not None and self.allows_for_dead_time:
            cause = "a 'live_time' below the 'real_time' allows for it already"
            cause = cause if self.net_counts is None else "'net_counts' are corrected already"
            raise InputError("dead_time", f"would be applied twice, since {cause}")

    def _check_covariance(self) -> None:
        if self.covariance is None:
            return
        if self.uncertainties is not None:
            raise InputError("covariance", "stands in place of 'uncertainties'; give only one")
        size = flat_values(self.values).size
        check_covariance(self.covariance, size, "channels", limits.MAX_CORRELATED_CHANNELS)

    def _check_repeats(self) -> None:
        if not self.repeats:
            return
        for field in ("events", "covariance", "n_lost"):
            if getattr(self, field) is not None:
                raise InputError("repeats", f"do not go with '{field}'; use 'inputs' instead")
        for index, exposure in enumerate(self.exposures()[1:]):
            with input_errors(f"repeats.{index}"):
                for field in (*_KINDS[:3], "uncertainties", "monitor", "live_time"):
                    first, own = getattr(self, field), getattr(self.repeats[index], field)
                    if first is None and own is not None:
                        raise InputError(field, "is not stated for the first exposure")
                    if first is not None and own is None and field != "live_time":
                        raise InputError(field, "is needed, since the first exposure has it")
                exposure.replace()

    def unused_fields(self) -> dict[str, str]:
        """The fields that are given but have no effect on any unfolding, each with the reason."""
        unused = {}
        if self.real_time is not None and self.live_time is None:
            unused["real_time"] = "only a 'live_time' turns counts into rates"
        if self.monitor_uncertainty is not None and self.monitor is None:
            unused["monitor_uncertainty"] = "there is no 'monitor'"
        if self.channel_unit and self.channel_edges is None and self.events is None:
            unused["channel_unit"] = "there are no 'channel_edges' or 'events' that it could be of"
        return unused

    def summary(self) -> Summary:
        """Every field, with an event list reduced to its size and range, and the dead time."""
        long = {"events", "weights", "covariance", "background", "backgrounds"}
        fields = self.model_dump(mode="json", exclude=long)
        if self.covariance is not None:
            fields["covariance_shape"] = list(self.covariance.shape)
        if self.events is not None:
            fields |= describe_events(self.events)
        return fields | {"dead_time_fraction": self._dead_time_fraction()}

    def _dead_time_fractions(self) -> Floats:
        fractions = self._dead_time_fraction()
        values = list(fractions.values()) if isinstance(fractions, dict) else fractions or 0
        return np.asarray(values, float)

    def _dead_time_fraction(self) -> JsonValue:
        live, real = self.live_time, self.real_time
        if live is None or real is None:
            return None
        if isinstance(live, dict) and isinstance(real, dict):
            return {name: 1 - live[name] / real[name] for name in live if name in real}
        if isinstance(live, dict) or isinstance(real, dict) or np.shape(live) != np.shape(real):
            return None
        fraction: JsonValue = (1 - np.divide(live, real)).tolist()
        return fraction


class Measurement(Reading):
    """An exposure, with exactly one of `counts`, `net_counts`, `rates` and `events`."""

    background: Reading | None = None
    """A run without the source, or behind a shadow cone. It is scaled by the ratio of the monitors
    if it has a `monitor`, and else by that of the live times. It may be all zero."""
    backgrounds: Annotated[dict[Name, Reading], Field(max_length=limits.MAX_BACKGROUNDS)] | None = (
        None
    )
    """Several such backgrounds, by name. All are subtracted."""
    labels: Labels | None = None
    """In a batch, added to the batch's labels for this measurement's job."""

    def named_backgrounds(self) -> list[tuple[str, str, Reading]]:
        """Each background's name, its path in the measurement, and the background."""
        found = [] if self.background is None else [("background", "background", self.background)]
        named = (self.backgrounds or {}).items()
        return found + [(name, f"backgrounds.{name}", run) for name, run in named]

    @model_validator(mode="after")
    def _check_measurement(self) -> Self:
        if self.counts is not None and not self.named_backgrounds():
            counted = (flat_values(each.values).any() for each in self.exposures())
            if not any(counted):
                raise InputError(
                    "counts",
                    "there are no counts at all; add the 'background' to get an upper limit",
                )
        if self.scale_uncertainty is not None:
            raise InputError(
                "scale_uncertainty",
                "belongs to a background; for the readings, give 'correction_uncertainty'",
            )
        for name in _OTHER_NUISANCES.intersection(self.backgrounds or ()):
            if name != "background" or self.background is not None:
                raise InputError(
                    f"backgrounds.{name}", "is the name of another nuisance; choose a different one"
                )
        return self

    def unused_fields(self) -> dict[str, str]:
        unused, backgrounds = super().unused_fields(), self.named_backgrounds()
        timed = self.dead_time is not None or any(run.monitor is None for *_, run in backgrounds)
        if self.monitor is not None and self.live_time is not None and not timed:
            unused["live_time"] = "the result is per unit of the monitor"
        for _, path, run in backgrounds:
            if run.n_lost is not None:
                unused[f"{path}.n_lost"] = "only a background's detected events are subtracted"
            unused |= {f"{path}.{field}": why for field, why in run.unused_fields().items()}
        return unused

    def summary(self) -> Summary:
        background = None if self.background is None else self.background.summary()
        named: Summary = {name: run.summary() for name, run in (self.backgrounds or {}).items()}
        return super().summary() | {"background": background, "backgrounds": named or None}
