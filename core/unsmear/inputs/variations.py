"""What differs in a detector or a simulation if a source of systematic error is one σ off."""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Self, TypeVar, cast

import numpy as np
from pydantic import Field, JsonValue, WrapValidator, model_validator

from unsmear.foundation import limits
from unsmear.foundation.arrays import Events, Floats, Matrix, Vector, require_non_negative
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Model, Name


def compact(values: Floats) -> Floats:
    """In single precision, if that still resolves each column's range to a part in 10,000.

    Varied lists make up nearly all of a large simulation's bytes, and moving those takes the time.
    """
    for column in () if values.dtype == np.float32 or not values.size else np.atleast_2d(values.T):
        low, high = np.fmin.reduce(column), np.fmax.reduce(column)
        if not (1e-20 < (size := max(high, -low)) < 1e30 and high - low > size / 1000):
            return values
    single = values.astype(np.float32, copy=False)
    single.setflags(write=False)
    return cast(Floats, single)


def _kept_compact(value: Any, check: Callable[[Any], Floats]) -> Floats:
    checked = check(value)
    is_compact = isinstance(value, np.ndarray) and value.dtype == np.float32
    return value if is_compact and not value.flags.writeable else compact(checked)


_COMPACT = WrapValidator(_kept_compact)


class VariedEvents(Model):
    """The same events, in the same order, with other weights or other measured values. They are
    kept to about seven digits."""

    weights: Annotated[Vector, _COMPACT] | None = None
    """In place of the simulation's weights, for generated and measured events alike."""
    measured_weights: Annotated[Vector, _COMPACT] | None = None
    """In place of those weights where events are measured, while the generated events keep theirs.
    This is the form for an efficiency's scale factors."""
    measured: Annotated[Events, _COMPACT] | None = None
    """In place of its measured values. Null marks a lost event."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.weights is None and self.measured_weights is None and self.measured is None:
            raise InputError("", "give what differs: 'weights', 'measured_weights' or 'measured'")
        return self


class EventVariation(VariedEvents):
    """What differs in a simulation at +1σ."""

    down: VariedEvents | None = None
    """The same at −1σ. Without it, that is taken to be the opposite change."""


class VariedOrigin(Model):
    """What a varied simulation says beyond its response. Each entry is a change."""

    slices: Matrix | None = None
    """In each channel's response to each slice of each bin, if events have moved."""
    outside_shares: Vector
    """In each channel's events from outside the true range, as a share of all measured."""
    fake_shares: Vector
    """The same for its fakes."""
    noise: Matrix
    """One random half of the events less the other, which is as large as the statistical error of
    the change. A row per channel; a column per bin, and one for each of the two shares."""


class VariedResponse(Model):
    """Another response on the same axes."""

    response: Matrix
    """In place of the detector's."""
    origin: VariedOrigin | None = None
    """For a detector identified from a simulation, what else differs."""


class ResponseVariation(VariedResponse):
    """What differs in a detector at +1σ."""

    down: VariedResponse | None = None
    """The same at −1σ. Without it, that is taken to be the opposite change."""


_FEW = Field(max_length=limits.MAX_VARIATIONS)
EventVariations = Annotated[dict[Name, EventVariation], _FEW]
ResponseVariations = Annotated[dict[Name, ResponseVariation], _FEW]
_Side = TypeVar("_Side", VariedEvents, VariedResponse)


def sides(variations: Mapping[str, _Side] | None) -> Iterator[tuple[str, _Side]]:
    """Each variation and each one's ``down``, with the path to it."""
    for name, variation in (variations or {}).items():
        yield f"variations.{name}", variation
        if (down := vars(variation)["down"]) is not None:
            yield f"variations.{name}.down", down


def require_affordable(count: int, entries: int) -> None:
    """For so many varied responses, of so many entries each."""
    if count * entries > limits.MAX_RESPONSE_CELLS:
        raise InputError(
            "variations",
            f"their {count:,} responses have {count * entries:,} entries in all; the limit is "
            f"{limits.MAX_RESPONSE_CELLS:,}",
        )


def check_responses(variations: ResponseVariations | None, response: Floats, slices: int) -> None:
    """Require that they fit a detector with this response, and these slices in each bin."""
    found: list[tuple[str, VariedResponse]] = list(sides(variations))
    require_affordable(len(found), response.size)
    channels, bins = response.shape
    for path, side in found:
        shapes = {"response": (side.response, response.shape)}
        if (origin := side.origin) is not None:
            shapes["origin.outside_shares"] = origin.outside_shares, (channels,)
            shapes["origin.fake_shares"] = origin.fake_shares, (channels,)
            shapes["origin.noise"] = origin.noise, (channels, bins + 2)
            if origin.slices is not None:
                shapes["origin.slices"] = origin.slices, (channels, bins * slices)
        with input_errors(path):
            for field, (values, shape) in shapes.items():
                if values.shape != shape:
                    raise InputError(field, f"needs the shape {shape}, not {values.shape}")
            require_non_negative("response", side.response)


def described(variations: Mapping[str, _Side] | None) -> JsonValue:
    """For a summary: what each one changes."""
    if not variations:
        return None
    return {
        name: " and ".join(
            field
            for field, value in vars(each).items()
            if field not in {"down", "origin"} and value is not None
        )
        + ", two-sided" * (vars(each)["down"] is not None)
        for name, each in variations.items()
    }
