"""What a simulation says beyond the response matrix."""

from typing import Self

import numpy as np
from pydantic import model_validator

from unsmear.arrays import Matrix, Vector, require_non_negative
from unsmear.errors import InputError
from unsmear.model import Model, NonNegative, Positive

# The stretches of the true axis beyond its ends, in widths of the bin at that end: where they meet,
# and about how far each lies from that bin.
_STEPS = np.array([1, 2, 3, 4.5, 6, 8, 11, 15])
_CENTRES = np.array([1, 2, 3, 4.25, 5.75, 7.5, 10, 13.5, 18])
STRETCH_BOUNDS = np.concatenate([-_STEPS[::-1], [0], _STEPS])
STRETCH_PLACES = np.concatenate([-_CENTRES[::-1], _CENTRES])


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
    outside_parts: Matrix | None = None
    """In one dimension, the last two by where the events came from: a row per channel and one for
    the lost events, and a column for each stretch of the axis beyond the range."""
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
        if self.outside_parts is not None:
            require_non_negative("outside_parts", self.outside_parts)
        for field in ("generated", "effective_events", "true_scales", "channel_scales"):
            values = getattr(self, field)
            if values is not None and (values <= 0).any():
                raise InputError(field, "must all be above zero")
        return self

    def check_sizes(self, channels: int, bins: int, channel_axes: int, true_axes: int) -> None:
        """Require that this describes a detector of the given shape."""
        for field, shape in {
            "generated": (bins,),
            "effective_events": (bins,),
            "fake_shares": (channels,),
            "outside_shares": (channels,),
            "outside_parts": (channels + 1, len(STRETCH_PLACES)),
            "mean_truth": (bins, true_axes),
            "shifts": (true_axes * (channels + 1), bins),
            "true_scales": (true_axes,),
            "channel_scales": (channel_axes,),
        }.items():
            values = getattr(self, field)
            if values is not None and values.shape != shape:
                raise InputError(f"origin.{field}", f"needs the shape {shape}, not {values.shape}")
