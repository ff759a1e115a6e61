"""Choosing the channels to fit, and bringing the response onto the measurement's axis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from unsmear.axes.cells import Cells, as_table, closed_bins, open_bins
from unsmear.axes.grids import EDGE_TOLERANCE, between, rebin, same_edges
from unsmear.axes.units import axis_factor
from unsmear.foundation.arrays import Floats, Indices, Mask
from unsmear.foundation.errors import InputError
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Reading
from unsmear.inputs.options import UnfoldingOptions


@dataclass(frozen=True)
class MeasuredAxis:
    """The measurement's own channels."""

    names: list[str]
    edges: Floats | None
    """In the measurement's unit."""
    foreign_edges: Floats | None
    """In the detector's unit, if they are not the detector's own."""


def measured_axis(reading: Reading, detector: Detector) -> MeasuredAxis:
    edges, target = reading.channel_edges, detector.channel_edges
    if edges is None:
        return MeasuredAxis(detector.channel_names, target, None)
    if target is None:
        if len(edges) - 1 != len(detector.response):
            raise InputError(
                "channel_edges",
                f"describes {len(edges) - 1} channels and the detector has "
                f"{len(detector.response)}; to match them, the detector needs 'channel_edges' too",
            )
        return MeasuredAxis(detector.channel_names, edges, None)
    converted = edges * axis_factor("channel_unit", reading.channel_unit, detector.channel_unit)
    if same_edges(converted, target):
        return MeasuredAxis(detector.channel_names, edges, None)
    spans = np.ptp(converted) / np.ptp(target)
    if None in (reading.channel_unit, detector.channel_unit) and not 0.02 < spans < 50:
        raise InputError(
            "channel_unit",
            f"the measurement spans {edges[0]:g} to {edges[-1]:g} and the detector {target[0]:g} "
            f"to {target[-1]:g}, so their units seem to differ; state the 'channel_unit' of both",
        )
    return MeasuredAxis([str(index) for index in range(len(edges) - 1)], edges, converted)


def in_range(axis: MeasuredAxis, options: UnfoldingOptions) -> Mask:
    """Which channels the options keep."""
    keep = np.ones(len(axis.names), dtype=bool)
    if options.channel_range is not None:
        first, last = options.channel_range
        if max(first, last or 0) >= len(keep):
            raise InputError("options.channel_range", f"the channels run from 0 to {len(keep) - 1}")
        keep[:first] = False
        keep[len(keep) if last is None else last + 1 :] = False
    if options.measured_range is not None:
        if axis.edges is None:
            raise InputError(
                "options.measured_range", "needs 'channel_edges'; without them use 'channel_range'"
            )
        keep &= between(axis.edges, *options.measured_range)
        if not keep.any():
            raise InputError(
                "options.measured_range",
                f"holds no whole channel of the axis from {axis.edges[0]:g} to {axis.edges[-1]:g}",
            )
    return keep


@dataclass(frozen=True)
class Groups:
    """The channels of the fit: each is one of the measurement's, or a run of them."""

    members: Indices
    starts: Indices
    """Where each group begins in ``members``."""

    @cached_property
    def first(self) -> Indices:
        return self.members[self.starts]

    @property
    def last(self) -> Indices:
        return np.append(self.members[self.starts[1:] - 1], self.members[-1])

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self.members], self.starts)

    def mean(self, values: Floats) -> Floats:
        if len(self.starts) == len(self.members):
            return values[self.members]
        return self.total(values) / (self.last - self.first + 1)


def group_channels(used: Mask, axis: MeasuredAxis, detector: Detector) -> Groups:
    """Merge neighbours that are far finer than the response, which says nothing between them."""
    members = used.nonzero()[0]
    if axis.foreign_edges is None or detector.channel_edges is None:
        return Groups(members, np.arange(len(members)))
    low, high = axis.foreign_edges[members], axis.foreign_edges[members + 1]
    host = np.searchsorted(detector.channel_edges[1:-1], (low + high) / 2)
    fine = high - low <= (0.5 + EDGE_TOLERANCE) * np.diff(detector.channel_edges)[host]
    joins = fine[1:] & fine[:-1] & (np.diff(host) == 0) & (np.diff(members) == 1)
    return Groups(members, np.flatnonzero(np.append(True, ~joins)))


def rows_for(
    table: Floats, groups: Groups, axis: MeasuredAxis, detector: Detector, *, smooth: bool = False
) -> Floats:
    """A table with a row per detector channel, shared among the fit's channels by overlap.

    With ``smooth``, each row slopes towards its neighbours, and still keeps its sum.
    """
    if axis.foreign_edges is None or detector.channel_edges is None:
        first, last = groups.members[[0, -1]]
        unbroken = last - first + 1 == len(groups.members)
        return table[first : last + 1] if unbroken else table[groups.members]
    cuts = np.union1d(groups.first, groups.last + 1)
    old, new = detector.channel_edges, axis.foreign_edges[cuts]
    if smooth:
        # Summed from the top, since that is where a response is faint.
        above = np.concatenate([np.cumsum(table[::-1], axis=0)[::-1], np.zeros_like(table[:1])])
        at_cuts = scipy.interpolate.PchipInterpolator(old, above)(new.clip(*old[[0, -1]]))
        shared = np.maximum(-np.diff(at_cuts, axis=0), 0)
    else:
        shared = rebin(table, old, new)
    return shared[np.searchsorted(cuts, groups.first)]


def channel_of(detector: Detector, events: Floats) -> Indices:
    """Each event's channel, or −1 beyond the measured axis."""
    edges, origin = detector.channel_edges, detector.origin
    if origin is not None and origin.channel_axes is not None:
        cells = open_bins(origin.channel_axes)
    elif detector.channel_centroids is not None:
        scales = None if origin is None else origin.channel_scales
        cells = Cells(centroids=detector.channel_centroids, scales=scales)
    elif edges is None:
        raise InputError("events", "cannot be binned: the detector has no 'channel_edges'")
    else:
        cells = closed_bins([edges])
    if origin is not None:
        cells = replace(cells, box=origin.channel_box)
    dimensions = as_table(events).shape[1]
    if dimensions != cells.dimensions:
        raise InputError(
            "events", f"have {dimensions} dimensions, but the detector measures {cells.dimensions}"
        )
    channels = cells.locate(events)
    channels[channels == cells.size] = -1
    return channels
