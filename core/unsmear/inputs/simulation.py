"""Simulated events: each one's true value beside what the detector made of it."""

from typing import Self

import numpy as np
from pydantic import model_validator

from unsmear.axes.units import EnergyUnit
from unsmear.foundation import limits
from unsmear.foundation.arrays import Events, Floats, Mask, Vector, position
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Input, Name, Summary
from unsmear.inputs.variations import EventVariations, VariedEvents, described, sides


class Simulation(Input):
    """Two lists of equal length. An event is a number, or a list in several dimensions."""

    truth: Events
    """The true values. Null marks a fake: an event measured with no true value."""
    measured: Events
    """The measured values. Null marks a lost event."""
    weights: Vector | None = None
    """A weight for each event."""
    channel_unit: Name | None = None
    """The unit of `measured`, such as `keV`. Measured events must be in the same."""
    energy_unit: EnergyUnit | None = None
    """The unit of `truth`, if that is one energy or momentum."""
    variations: EventVariations | None = None
    """Systematic errors, by name: what differs if each is one standard deviation higher."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.truth) != len(self.measured):
            raise InputError(
                "measured",
                f"has {len(self.measured):,} events but 'truth' has {len(self.truth):,}; the lists "
                "must be of equal length, with null for a lost event or a fake",
            )
        check_events("truth", self.truth)
        check_events("measured", self.measured)
        check_weights(self.weights, len(self.truth))
        if (missing(self.truth) | missing(self.measured)).all():
            raise InputError("measured", "no event has both a true and a measured value")
        if self.energy_unit is not None and self.truth.size > len(self.truth):
            raise InputError("energy_unit", "is for true values in one dimension")
        self._check_variations()
        return self

    def _check_variations(self) -> None:
        for path, side in self.varied():
            with input_errors(path):
                check_weights(side.weights, len(self.truth))
                check_weights(side.measured_weights, len(self.truth), "measured_weights")
                if (measured := side.measured) is None:
                    continue
                if (len(measured), measured.size) != (len(self.measured), self.measured.size):
                    raise InputError(
                        "measured",
                        f"has the shape {measured.shape}, and the simulation's own "
                        f"{self.measured.shape}; give the same events, with null for a lost one",
                    )
                check_events("measured", measured)

    def varied(self) -> list[tuple[str, VariedEvents]]:
        """Each variation and each one's `down`, with the path to it."""
        return list(sides(self.variations))

    def summary(self) -> Summary:
        """The size and range of both lists."""
        lists = {"truth", "measured", "weights", "variations"}
        return self.model_dump(mode="json", exclude=lists) | {
            "variations": described(self.variations),
            "n_events": len(self.truth),
            "n_lost": int(missing(self.measured).sum()),
            "n_fakes": int(missing(self.truth).sum()),
            "weighted": self.weights is not None,
            "truth": describe_events(self.truth),
            "measured": describe_events(self.measured),
        }


def missing(events: Floats) -> Mask:
    """Which events have no value."""
    return np.isnan(events if events.ndim == 1 else events[:, 0])


def check_events(field: str, events: Floats) -> None:
    if events.size == 0:
        raise InputError(field, "is empty")
    if events.size > limits.MAX_EVENT_VALUES:
        raise InputError(
            field, f"has {events.size:,} values; the limit is {limits.MAX_EVENT_VALUES:,}"
        )
    if events.ndim == 1:
        return
    if events.shape[1] > limits.MAX_DIMENSIONS:
        raise InputError(
            field,
            f"has {events.shape[1]:,} dimensions; the limit is {limits.MAX_DIMENSIONS}. "
            "Give a row per event, not a row per dimension",
        )
    gaps = np.isnan(events)
    if any((column != gaps[:, 0]).any() for column in gaps.T[1:]):
        partial = gaps != gaps[:, :1]
        raise InputError(
            field, f"event {position(partial.any(axis=1))} lacks some of its coordinates"
        )


def check_weights(weights: Floats | None, n_events: int, field: str = "weights") -> None:
    if weights is None:
        return
    if len(weights) != n_events:
        raise InputError(field, f"has {len(weights):,} values for {n_events:,} events")
    if weights.sum() <= 0:
        raise InputError(field, "must sum to more than zero")


def describe_events(events: Floats) -> Summary:
    table = events.reshape(len(events), -1)
    return {
        "n_events": int((~missing(events)).sum()),
        "dimensions": table.shape[1],
        "minimum": np.nanmin(table, axis=0).tolist(),
        "maximum": np.nanmax(table, axis=0).tolist(),
    }
