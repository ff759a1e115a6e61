"""What a simulation says beyond the response matrix."""

from typing import Self

import numpy as np
from pydantic import model_validator

from unsmear.arrays import Matrix, Vector, require_non_negative
from unsmear.errors import InputError
from unsmear.model import Model, NonNegative, Positive


class Origin(Model):
    """The simulation behind an identified detector."""

    generated: Vector
    """The simulated weight in each true bin."""
    effective_events: Vector
    """The number of unweighted events that each true bin's column is worth."""
    effective_measured: Positive
    """The number of unweighted events that all the measured ones are worth."""
    fake_shares: Vector
    """For each channel, its fakes as a share of all measured events."""
    outside_shares: Vector
    """For each channel, its events from outside the true range, as a share of all measured."""
    outside_lost_share: NonNegative = 0.0
    """The lost events from outside the true range, for each measured event."""
    mean_truth: Matrix | None = None
    """The mean true value in each bin: a row per bin, a column per true axis."""
    shifts: Matrix | None = None
    """For each true axis in turn, a row per channel and one for the lost events: how far their
    events' mean true value lies from each bin's. It tells how the response depends on the
    spectrum's slope inside a bin."""
    true_scales: Vector | None = None
    """In several dimensions, what each true axis is divided by before distances are taken."""
    channel_scales: Vector | None = None
    """The same for the measured axes."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_non_negative("fake_shares", self.fake_shares)
        require_non_negative("outside_shares", self.outside_shares)
        for field in ("generated", "effective_events", "true_scales", "channel_scales"):
            values = getattr(self, field)
            if values is not None and (values <= 0).any():
                raise InputError(field, "must all be above zero")
        return self

    def check_sizes(self, channels: int, bins: int, channel_axes: int, true_axes: int) -> None:
        """Require that this describes a detector of the given shape."""
        for field, size in {
            "generated": bins,
            "effective_events": bins,
            "fake_shares": channels,
            "outside_shares": channels,
            "true_scales": true_axes,
            "channel_scales": channel_axes,
        }.items():
            values = getattr(self, field)
            if values is not None and len(values) != size:
                raise InputError(f"origin.{field}", f"needs {size} values, but has {len(values)}")
        if self.shifts is not None or self.mean_truth is not None:
            for field, shape in {
                "mean_truth": (bins, true_axes),
                "shifts": (true_axes * (channels + 1), bins),
            }.items():
                if np.shape(getattr(self, field)) != shape:
                    raise InputError(f"origin.{field}", f"needs {shape[0]} rows of {shape[1]}")
