"""What a simulation says beyond the response matrix."""

from itertools import product
from math import prod
from typing import Self

import numpy as np
from pydantic import model_validator

from unsmear.foundation.arrays import (
    Floats,
    Matrix,
    Vector,
    require_increasing,
    require_non_negative,
)
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model, NonNegative, Positive
from unsmear.inputs.binning_options import Range

# The stretches of the true axis beyond its ends, in widths of the bin at that end: where they meet,
# and about how far each lies from that bin. The blur may span many bins, so they reach far.
_STEPS = np.array([1, 2, 3, 4.5, 6, 8, 11, 15, 20, 26, 33, 42, 54, 70, 90, 120, 160])
_CENTRES = (np.append(0, _STEPS) + np.append(_STEPS, 210) + 1) / 2
STRETCH_BOUNDS = np.concatenate([-_STEPS[::-1], [0], _STEPS])
STRETCH_PLACES = np.concatenate([-_CENTRES[::-1], _CENTRES])
# In several dimensions, each slice has a stretch in each shell around the range. A whole cell's
# would wrap around a corner, over which a correlated spectrum changes severalfold. These are where
# the shells meet, in the cells' usual spacing.
SHELL_BOUNDS = np.array([0.75, 1.75, 3.25, 5.5, 9])
SHELLS = len(SHELL_BOUNDS) + 1


def orthants(dimensions: int) -> Floats:
    """The sign on each axis of each slice of a cell, in the order of ``inner_parts``."""
    return np.array(list(product((-1.0, 1.0), repeat=dimensions)))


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
    """The last two by where the events came from: a row per channel and one for the lost events,
    and a column for each stretch beyond the range."""
    outside_places: Matrix | None = None
    """In several dimensions, the mean true value in each of those stretches, shell by shell.
    A shell has one for each slice, or else one for each bin."""
    inner_parts: Matrix | None = None
    """For each entry of the response, and for the lost events in a last row, the shares that came
    from each slice of the bin: equal slices on one axis, and orthants on several."""
    mean_truth: Matrix | None = None
    """The mean true value in each bin: a row per bin, a column per true axis."""
    shifts: Matrix | None = None
    """In place of `inner_parts`, for each true axis in turn, a row per channel and one for the
    lost events: how far their events' mean true value lies from each bin's."""
    channel_ranges: list[Range] | None = None
    """For each measured axis, the ends beyond which an event is lost. Null is open: the outer
    channel then takes whatever lies beyond it."""
    true_scales: Vector | None = None
    """In several dimensions, what each true axis is divided by before distances are taken."""
    channel_scales: Vector | None = None
    """The same for the measured axes."""
    true_axes: list[Vector] | None = None
    """If the cells are rectangular, the edges along each true axis. The last runs fastest."""
    channel_axes: list[Vector] | None = None
    """The same for the channels."""
    open_ended: list[bool] | None = None
    """For each true axis, whether its last edge only stands in for infinity."""
    purity: Vector | None = None
    """Of the events that are measured in each true bin, the share that truly belong there."""
    stability: Vector | None = None
    """Of each true bin's measured events, the share that are measured in it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_non_negative("fake_shares", self.fake_shares)
        require_non_negative("outside_shares", self.outside_shares)
        for field in ("outside_parts", "inner_parts"):
            if (values := getattr(self, field)) is not None:
                require_non_negative(field, values)
        for field in ("generated", "effective_events", "true_scales", "channel_scales"):
            values = getattr(self, field)
            if values is not None and (values <= 0).any():
                raise InputError(field, "must all be above zero")
        return self

    @property
    def slices(self) -> int:
        """How many parts of each bin the simulation tells apart."""
        if self.inner_parts is not None:
            return int(self.inner_parts.shape[1]) // len(self.generated)
        return 1 if self.shifts is None else 2 ** (len(self.shifts) // (len(self.fake_shares) + 1))

    @property
    def channel_box(self) -> Floats | None:
        """The lowest and the highest corner of ``channel_ranges``."""
        if self.channel_ranges is None:
            return None
        ends = np.array(self.channel_ranges, dtype=np.float64)
        return np.where(np.isnan(ends), [-np.inf, np.inf], ends).T

    def slice_shares(self, sizes: Floats) -> Floats:
        """Outcomes × bins × slices. ``sizes`` has each bin's extent along each true axis."""
        shape = len(self.fake_shares) + 1, len(self.generated), -1
        if self.inner_parts is not None:
            return self.inner_parts.reshape(shape)
        if self.shifts is None:
            return np.ones((*shape[:2], 1))
        # The halves of a bin lie a quarter of its extent to either side.
        leanings = (4 * self.shifts.reshape(-1, *shape[:2]) / sizes.T[:, None]).clip(-1, 1)
        signs = orthants(len(leanings)).T[:, None, None]
        return np.asarray(((1 + signs * leanings[..., None]) / 2).prod(axis=0))

    def with_stretches(self, count: int) -> Self:
        """In several dimensions, with neighbouring stretches joined until there are so many."""
        if self.outside_parts is None or self.outside_places is None:
            return self
        parts = self.outside_parts.reshape(len(self.outside_parts), count, -1)
        amounts = parts.sum(axis=0)[..., None] + 1e-300
        places = (self.outside_places.reshape(*parts.shape[1:], -1) * amounts).sum(axis=1)
        joined = {
            "outside_parts": parts.sum(axis=2),
            "outside_places": places / amounts.sum(axis=1),
        }
        return self.model_copy(update=joined)

    def check_sizes(self, channels: int, bins: int, channel_axes: int, true_axes: int) -> None:
        """Require that this describes a detector of the given shape."""
        stretches = len(STRETCH_PLACES)
        if self.outside_places is not None:
            is_sliced = len(self.outside_places) != SHELLS * bins
            stretches = SHELLS * bins * (self.slices if is_sliced else 1)
        if self.outside_parts is not None and (self.outside_places is None) != (true_axes == 1):
            raise InputError("origin.outside_places", "go with 'outside_parts' on several axes")
        for field, shape in {
            "generated": (bins,),
            "effective_events": (bins,),
            "fake_shares": (channels,),
            "outside_shares": (channels,),
            "outside_parts": (channels + 1, stretches),
            "outside_places": (stretches, true_axes),
            "inner_parts": (channels + 1, bins * (self.slices if true_axes == 1 else 2**true_axes)),
            "mean_truth": (bins, true_axes),
            "shifts": (true_axes * (channels + 1), bins),
            "true_scales": (true_axes,),
            "channel_scales": (channel_axes,),
            "purity": (bins,),
            "stability": (bins,),
        }.items():
            values = getattr(self, field)
            if values is not None and values.shape != shape:
                raise InputError(f"origin.{field}", f"needs the shape {shape}, not {values.shape}")
        for field, grid, size, count in (
            ("true_axes", self.true_axes, bins, true_axes),
            ("channel_axes", self.channel_axes, channels, channel_axes),
        ):
            for edges in grid or ():
                require_increasing(f"origin.{field}", edges)
            if grid is not None and (
                not 1 < len(grid) == count or prod(len(edges) - 1 for edges in grid) != size
            ):
                raise InputError(f"origin.{field}", f"must make the {size} cells, on several axes")
        if self.open_ended is not None and len(self.open_ended) != true_axes:
            raise InputError("origin.open_ended", f"needs an entry for each of {true_axes} axes")
        if self.channel_ranges is not None and len(self.channel_ranges) != channel_axes:
            raise InputError("origin.channel_ranges", f"needs one for each of {channel_axes} axes")
