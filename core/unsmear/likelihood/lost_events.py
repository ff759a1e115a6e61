"""The events that no channel counted, as one more channel."""

from dataclasses import replace

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError
from unsmear.likelihood.matching import channel_of, measured_axis
from unsmear.likelihood.observation import Observation
from unsmear.likelihood.problem import Problem
from unsmear.likelihood.tally import tally

# Printed probabilities are rounded, so their sum may pass 1 by a little.
PROBABILITY_ROUNDING = 0.005


def lost_events(
    problem: Problem,
    index: int,
    part: Observation,
    response: Floats,
    *,
    outside_in_response: bool = False,
) -> list[Observation]:
    """A row for one input's ``n_lost``, if it is stated and any event can be lost.

    ``part`` has that input's channels, and ``response`` every channel of its detector.
    """
    detector, measurement = problem.detectors[index], problem.measurements[index]
    lost, field = measurement.n_lost, "measurement.n_lost"
    if lost is None or not problem.request.fits_lost_events:
        return []
    chances = 1 / detector.calibration_factor - response.sum(axis=0)
    if detector.response_unit is not None or chances.min() < -PROBABILITY_ROUNDING:
        raise InputError(field, "needs a response of probabilities, with no 'response_unit'")
    exposure = part.exposure
    if measurement.kind not in {"counts", "events"} or np.ptp(exposure) > 1e-9 * exposure.max():
        raise InputError(field, "goes with 'events', or with 'counts' from one exposure")
    if measurement.events is not None:
        beyond = channel_of(detector, measurement.events) < 0
        lost += beyond.sum() if measurement.weights is None else measurement.weights[beyond].sum()
    chances[chances < 1e-9] = 0
    origin = None if outside_in_response else detector.origin
    share = 0.0 if origin is None else origin.outside_lost_share
    offset = share * measured_events(problem, index) / part.count_size[:1]
    if not chances.any():
        if lost and not offset:
            raise InputError(field, f"is {lost:g}, but the response loses no event at all")
        return []
    row, nothing = part.select(np.arange(len(exposure)) == 0), np.zeros(1)
    return [
        replace(
            row,
            labels=["lost"],
            response=chances[None],
            counts=lost / row.count_size,
            offset=offset,
            fakes=offset,
            zero=nothing,
            background_variance=nothing,
            background_ratio=nothing,
            response_uncertainty=nothing,
            errors=(),
        )
    ]


def measured_events(problem: Problem, index: int) -> float:
    """Of one input, in the channels left out too: net of any background, but with the fakes."""
    part, detector = problem.by_input[index], problem.detectors[index]
    measurement = problem.measurements[index]
    gross = tally(measurement, detector, measured_axis(measurement, detector).names, []).values
    background = (part.offset - part.zero - part.fakes) @ part.count_size
    return max(float(np.nansum(gross) - background), 0.0)
