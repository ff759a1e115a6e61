"""A measurement as one value and one variance per channel, whatever form it came in."""

from dataclasses import dataclass

import numpy as np

from unsmear.arrays import ChannelValues, Floats
from unsmear.channels import spread
from unsmear.detector import Detector
from unsmear.errors import InputError, listing
from unsmear.identification.cells import channel_of
from unsmear.measurement import Reading
from unsmear.model import Assumption
from unsmear.units import axis_factor


@dataclass(frozen=True)
class Tally:
    """NaN marks a value that was not given."""

    values: Floats
    variances: Floats | None
    """None for Poisson counts, and for rates that state no uncertainty."""
    seconds: Floats | None
    """What the values were counted over: 1 for rates, None if not stated."""
    monitor: Floats | None


def tally(
    reading: Reading, detector: Detector, names: list[str], assumptions: list[Assumption]
) -> Tally:
    """Lay a reading out over the channels called ``names``."""
    if reading.events is not None:
        values, variances = _histogram(reading, reading.events, detector, assumptions)
    else:
        values, variances = spread(reading.kind, reading.values, names), None
    present = ~np.isnan(values)

    def companion(field: str) -> Floats | None:
        given: ChannelValues | None = getattr(reading, field)
        if given is None:
            return None
        if isinstance(given, np.ndarray) and isinstance(reading.values, dict) and not present.all():
            raise InputError(
                field, f"must be a map or one number, since '{reading.kind}' leaves channels out"
            )
        full = spread(field, given, names)
        lacking = np.flatnonzero(np.isnan(full) & present)
        if lacking.size and field != "uncertainties":
            raise InputError(field, f"has no value for {listing(names[i] for i in lacking)}")
        return full

    uncertainties = companion("uncertainties")
    return Tally(
        values=values,
        variances=variances if uncertainties is None else uncertainties**2,
        seconds=np.ones(len(names)) if reading.rates is not None else companion("live_time"),
        monitor=companion("monitor"),
    )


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
