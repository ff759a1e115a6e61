"""The true bins of an unfolding, on which all of its detectors must agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import cast

import numpy as np
from cachetools import LRUCache, cached

from unsmear.axes.grids import same_edges
from unsmear.axes.units import IN_MEV, axis_factor
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError
from unsmear.inputs.binning_options import Range
from unsmear.inputs.detector import Detector


@dataclass(frozen=True, eq=False)
class Bins:
    """Edges and centres in one dimension, centroids in several."""

    edges: Floats | None
    centres: Floats | None
    centroids: Floats | None
    volumes: Floats
    """In one dimension, the widths."""
    columns: slice
    """Where these bins stand in the detectors' responses."""
    energy_unit: str | None
    neutron_edges: Floats | None
    """The edges in MeV, if the spectrum is known to be one of neutrons."""
    is_fluence: bool
    axes: list[Floats] | None = None
    """The edges along each axis, if the cells are rectangular. The last axis runs fastest."""
    open_ended: list[bool] | None = None
    """For each axis, whether its last edge only stands in for infinity; None if none does."""

    @property
    def size(self) -> int:
        return len(self.volumes)


def common_bins(detectors: Sequence[Detector], true_range: Range | list[Range] | None) -> Bins:
    first = detectors[0]
    for index, other in enumerate(detectors[1:], 1):
        _require_agreement(f"inputs.{index}.detector", first, other)
    return _bins_of(first, true_range)


@cached(LRUCache(64), key=lambda first, true_range: (first.digest, repr(true_range)), lock=Lock())
def _bins_of(first: Detector, true_range: Range | list[Range] | None) -> Bins:
    """The same object each time, so that what follows from it can be cached too."""
    is_fluence = first.response_unit == "cm2"
    open_ended = None if first.origin is None else first.origin.open_ended
    if first.bin_edges is None or first.bin_centres is None:
        if true_range is not None:
            raise InputError(
                "options.true_range", "cannot cut a detector's cells in several dimensions"
            )
        cells = first.centroids, cast(Floats, first.volumes), slice(None)
        axes = None if first.origin is None else first.origin.true_axes
        return Bins(None, None, *cells, None, None, is_fluence, axes, open_ended)
    columns = _columns(first.bin_centres, true_range)
    edges = first.bin_edges[columns.start : columns.stop + 1]
    unit, neutron_edges = first.energy_unit, None
    if first.particle == "neutron" and unit is not None:
        if edges[0] < 0:
            raise InputError("detector.edges", "neutron energies must not be negative")
        neutron_edges = edges * IN_MEV[unit]
    centres = first.bin_centres[columns]
    open_ended = open_ended if columns.stop == len(first.bin_centres) else None
    bins = edges, centres, None, np.diff(edges), columns
    return Bins(*bins, unit, neutron_edges, is_fluence, open_ended=open_ended)


def _require_agreement(field: str, first: Detector, other: Detector) -> None:
    if first.bin_edges is not None and other.bin_edges is not None:
        factor = axis_factor(field, other.energy_unit, first.energy_unit)
        same = same_edges(other.bin_edges * factor, first.bin_edges)
    else:
        same = np.array_equal(cast(Floats, first.centroids), cast(Floats, other.centroids))
    if not same:
        raise InputError(field, "its true bins differ from those of the first input")
    for name in ("particle", "response_unit"):
        if getattr(first, name) != getattr(other, name):
            raise InputError(f"{field}.{name}", "differs from that of the first input")


def _columns(centres: Floats, true_range: Range | list[Range] | None) -> slice:
    """The bins whose centres lie in the range."""
    if isinstance(true_range, list):
        if len(true_range) != 1:
            raise InputError("options.true_range", "must be one range: the spectrum has one axis")
        true_range = true_range[0]
    low, high = true_range or (None, None)
    start = 0 if low is None else int(np.searchsorted(centres, low))
    stop = len(centres) if high is None else int(np.searchsorted(centres, high, side="right"))
    if start >= stop:
        raise InputError(
            "options.true_range",
            f"holds no bin; their centres run from {centres[0]:g} to {centres[-1]:g}",
        )
    return slice(start, stop)
