"""Choosing the true bins and the channels of a simulation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from unsmear.axes.cells import Cells, as_table, closed_bins, in_box, open_bins
from unsmear.axes.voronoi import cell_volumes
from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Assumption
from unsmear.inputs.binning_options import BinningOptions, Range, grid_of
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.simulation import Simulation
from unsmear.simulation.kmeans import cluster_table, cut_axis

MOST_CLUSTERS = 2_000
_MOST_DEFAULT_BINS = 30
_MOST_DEFAULT_CELLS = 100
_SIMULATED_PER_BIN = 100
_MEASURED_PER_CHANNEL = 10
# With fewer events in an outer channel, it may be chance that none lies beyond it.
_EVENTS_AT_A_CUT = 10
_CHANNELS_PER_BIN = 1.5


class Sample(NamedTuple):
    table: Floats
    weights: Floats | None

    def where(self, keep: Mask) -> "Sample":
        if keep.all():
            return self
        weights = None if self.weights is None else self.weights[keep]
        return Sample(self.table.compress(keep, axis=0), weights)


class ToCluster(NamedTuple):
    sample: Sample
    box: Floats


def default_bin_count(measured: float, simulated: int, dimensions: int) -> int:
    """A histogram's best count grows as n^(d / (d + 2)); the factor gives 19 for 3,000 events."""
    if dimensions == 1:
        count = min(1.3 * measured ** (1 / 3), _MOST_DEFAULT_BINS)
    else:
        count = min(measured ** (dimensions / (dimensions + 2)), _MOST_DEFAULT_CELLS)
    return max(round(min(max(count, 4), simulated / _SIMULATED_PER_BIN)), 2)


def true_cells(
    simulations: Sequence[Simulation], options: BinningOptions, count: int, notes: list[Assumption]
) -> Cells:
    """Bins for the simulations together; ``count`` serves if the options give none."""
    if isinstance(found := true_source(simulations, options), Cells):
        return found
    sample, box = found
    cells = _clustered(sample, "simulation.truth", options.n_true_bins, count, box, notes)
    if any(None in pair for pair in options.true_ranges or [(None, None)]):
        spans = " and ".join(f"{low:g} to {high:g}" for low, high in box.T)
        message = f"The true range was taken from the simulation: {spans}."
        notes.append(Assumption(code="true_range_from_simulation", message=message))
    if cells.centroids is None:
        return replace(cells, box=box)
    return replace(cells, box=box, volumes=cell_volumes(cells.centroids, box, cells.scales))


def true_source(simulations: Sequence[Simulation], options: BinningOptions) -> Cells | ToCluster:
    """The caller's bins, or else the events to place them among. This much is cheap."""
    dimensions = as_table(simulations[0].truth).shape[1]
    ranges = options.true_ranges or [(None, None)] * dimensions
    if len(ranges) != dimensions:
        raise InputError(
            "options.true_range", f"needs a range for each of the {dimensions} true dimensions"
        )
    if options.true_edges is not None:
        grid = _grid("true", options.true_edges, dimensions)
        within = [_edges_within(edges, ends) for edges, ends in zip(grid, ranges, strict=True)]
        return _true_bins(within, simulations)
    _require_few("true", options.n_true_bins)
    sample = _pooled(simulations)
    box = _box(sample.table, ranges)
    sample = sample.where(in_box(sample.table, box))
    if not len(sample.table):
        raise InputError("options.true_range", "holds none of the simulated true values")
    if dimensions > 1 and (box[0] == box[1]).any():
        raise InputError("simulation.truth", "one of its dimensions never varies; leave it out")
    return ToCluster(sample, box)


def _true_bins(grid: list[Floats], simulations: Sequence[Simulation]) -> Cells:
    """An open bin gets the edge that puts its centre at the mean of its simulated events."""
    is_open = _open_ends(grid)
    cells = closed_bins([_ended(edges) for edges in grid], is_open)
    if not any(is_open):
        return cells
    table, weights = _pooled(simulations)
    inside, ended = in_box(table, cast(Floats, cells.box)), []
    for edges, values in zip(grid, table.T, strict=True):
        last = np.flatnonzero(inside & (values >= edges[-2]))
        mass = np.ones(len(last)) if weights is None else np.abs(weights[last])
        width = 2 * float((values[last] - edges[-2]) @ mass / (mass.sum() or 1))
        ended.append(_ended(edges, edges[-2] + float(f"{width:.3g}")))
    return closed_bins(ended, is_open)


def _open_ends(grid: Sequence[Floats]) -> list[bool]:
    return [bool(np.isnan(edges[-1])) for edges in grid]


def _ended(edges: Floats, end: float = -np.inf) -> Floats:
    """With a stand-in for an open end. Failing ``end``, that bin is as wide as the one before."""
    if not np.isnan(edges[-1]):
        return edges
    return np.append(edges[:-1], end if end > edges[-2] else 2 * edges[-2] - edges[-3])


def cells_of(detector: Detector) -> Cells:
    """A detector's true bins, for a simulation that is unfolded beside it."""
    origin = detector.origin
    if detector.bin_edges is not None:
        return closed_bins([detector.bin_edges], None if origin is None else origin.open_ended)
    if origin is not None and origin.true_axes is not None:
        return closed_bins(origin.true_axes, origin.open_ended)
    scales = None if origin is None else origin.true_scales
    return Cells(centroids=detector.centroids, scales=scales, volumes=detector.volumes)


def measured_cells(
    simulation: Simulation,
    measurement: Measurement | None,
    options: BinningOptions,
    measured_range: Range | None,
    bins: int,
    notes: list[Assumption],
) -> Cells:
    """The channels: a histogram's own, the caller's, or K-means on the measured events."""
    found = measured_source(simulation, measurement, options, measured_range)
    if isinstance(found, Cells):
        events = None if measurement is None else measurement.events
        return found if events is None else _ending_with(as_table(events), found, options, notes)
    sample, box = found
    count = min(round(_CHANNELS_PER_BIN * bins), len(sample.table) // _MEASURED_PER_CHANNEL)
    count = min(max(count, 2), MOST_CLUSTERS)
    field = "simulation.measured" if measurement is None else "measurement.events"
    cells = _clustered(sample, field, options.n_measured_bins, count, box, notes)
    if measured_range is None:
        return cells
    # A further channel at each closed end takes the events that the range leaves out.
    edges, width = cast(Floats, cells.edges), np.ptp(box) / cells.size
    below = [] if measured_range[0] is None else [edges[0] - width]
    above = [] if measured_range[1] is None else [edges[-1] + width]
    return Cells(edges=np.concatenate([below, edges, above]))


def _ending_with(
    events: Floats, cells: Cells, options: BinningOptions, notes: list[Assumption]
) -> Cells:
    """The caller's channels. Where the events stop at an outer edge they were cut there, and the
    simulation must be cut too. Elsewhere the outer channel takes whatever lies beyond it."""
    assert options.measured_edges is not None
    box, beyond = np.empty((2, cells.dimensions)), np.zeros(len(events), bool)
    for axis, edges in enumerate(grid_of(options.measured_edges)):
        values = events[:, axis]
        past = values < edges[0], values > edges[-1]
        outer = np.count_nonzero(values < edges[1]), np.count_nonzero(values >= edges[-2])
        is_cut = [
            n >= _EVENTS_AT_A_CUT and not out.any() for n, out in zip(outer, past, strict=True)
        ]
        box[:, axis] = np.where(
            is_cut & ~np.isnan(edges[[0, -1]]), edges[[0, -1]], [-np.inf, np.inf]
        )
        beyond |= past[0] | past[1]
    if beyond.any():
        message = (
            f"{beyond.sum():,} events lie beyond 'measured_edges', and were counted in the outer "
            "channels, as the simulated ones were."
        )
        notes.append(Assumption(code="open_ended_channels", message=message))
    return cells if np.isinf(box).all() else replace(cells, box=box)


def measured_source(
    simulation: Simulation,
    measurement: Measurement | None,
    options: BinningOptions,
    measured_range: Range | None,
) -> Cells | ToCluster:
    """The given channels, or else the events to place them among. This much is cheap."""
    sample = Sample(as_table(simulation.measured), simulation.weights)
    dimensions = sample.table.shape[1]
    if measurement is not None:
        if measurement.events is None:
            return _histogram_cells(measurement, options, dimensions)
        sample = Sample(as_table(measurement.events), measurement.weights)
        if sample.table.shape[1] != dimensions:
            raise InputError(
                "measurement.events",
                f"have {sample.table.shape[1]} dimensions, the simulated ones {dimensions}",
            )
    if options.measured_edges is not None:
        grid = _grid("measured", options.measured_edges, dimensions)
        return open_bins([_ended(edges) for edges in grid])
    _require_few("measured", options.n_measured_bins)
    if measured_range is not None and dimensions > 1:
        raise InputError("options.measured_range", "needs events in one dimension")
    box = _box(sample.table, [measured_range or (None, None)] * dimensions)
    sample = sample.where(in_box(sample.table, box))
    if not len(sample.table):
        raise InputError("options.measured_range", "holds none of the measured events")
    return ToCluster(sample, box)


def _histogram_cells(measurement: Measurement, options: BinningOptions, dimensions: int) -> Cells:
    edges = measurement.channel_edges
    if dimensions > 1 and (options.measured_edges is None or edges is not None):
        raise InputError(
            "measurement",
            f"the simulation measures {dimensions} axes, so this must be 'events', or a histogram "
            "whose bins are in 'measured_edges', with no 'channel_edges'",
        )
    if options.measured_edges is not None:
        grid = _grid("measured", options.measured_edges, dimensions)
        end = -np.inf if edges is None else edges[-1]
        return closed_bins([_ended(each, end) for each in grid], _open_ends(grid))
    if edges is None:
        raise InputError(
            "measurement.channel_edges",
            "are needed to bin the simulation like this histogram; or give the 'events'",
        )
    if options.n_measured_bins not in {None, len(edges) - 1}:
        raise InputError("options.n_measured_bins", "bins 'events'; a histogram has its own bins")
    return closed_bins([edges])


def _clustered(
    sample: Sample,
    field: str,
    asked: int | None,
    default: int,
    box: Floats,
    notes: list[Assumption],
) -> Cells:
    """``field`` is where the request has these values."""
    side = "true" if field == "simulation.truth" else "measured"
    count, weights = asked or default, sample.weights
    with input_errors(f"options.n_{side}_bins" if asked else field):
        if sample.table.shape[1] == 1:
            inner, compressed = cut_axis(sample.table[:, 0], weights, count, at_most=not asked)
            cells = Cells(edges=np.unique(np.concatenate([box[0], inner, box[1]])))
        else:
            centroids, scales = cluster_table(sample.table, weights, count, at_most=not asked)
            cells, compressed = Cells(centroids=centroids, scales=scales), False
    if not asked:
        message = f"The {side} values were put into {cells.size} bins by K-means."
        notes.append(Assumption(code=f"default_{side}_bins", message=message))
    if compressed:
        message = f"The {side} values have such long tails that K-means took an arsinh scale."
        notes.append(Assumption(code="tails_compressed", message=message))
    if cells.scales is not None:
        message = (
            f"The {side} axes differ so much in scale that they were divided by "
            f"{', '.join(f'{scale:.6g}' for scale in cells.scales)} before distances were taken."
        )
        notes.append(Assumption(code="axes_scaled", message=message))
    return cells


def _pooled(simulations: Sequence[Simulation]) -> Sample:
    if len(simulations) == 1:
        return Sample(as_table(simulations[0].truth), simulations[0].weights)
    table = np.concatenate([as_table(simulation.truth) for simulation in simulations])
    if all(simulation.weights is None for simulation in simulations):
        return Sample(table, None)
    # Each simulation's weights have a scale of their own.
    weights = [
        np.ones(len(each.truth)) if each.weights is None else each.weights / each.weights.mean()
        for each in simulations
    ]
    return Sample(table, np.concatenate(weights))


def _box(table: Floats, ranges: Sequence[Range]) -> Floats:
    """The ranges, with each open end at the outermost event."""
    return np.array(
        [
            (np.nanmin(values) if low is None else low, np.nanmax(values) if high is None else high)
            for values, (low, high) in zip(table.T, ranges, strict=True)
        ],
        dtype=np.float64,
    ).T


def _edges_within(edges: Floats, limits: Range) -> Floats:
    """The edges of the bins whose centres lie in a range. An open bin's lies at infinity."""
    centres = np.nan_to_num((edges[1:] + edges[:-1]) / 2, nan=np.inf)
    kept = np.flatnonzero(in_box(centres[:, None], _box(centres[:, None], [limits])))
    if not np.isfinite(centres[kept]).any():
        raise InputError("options.true_range", "holds none of the closed bins of 'true_edges'")
    return edges[kept[0] : kept[-1] + 2]


def _grid(side: str, edges: Floats | list[Floats], dimensions: int) -> list[Floats]:
    if len(grid := grid_of(edges)) != dimensions:
        raise InputError(
            f"options.{side}_edges",
            f"needs a list of edges for each of the {dimensions} {side} dimensions, but has "
            f"{len(grid)}",
        )
    return grid


def _require_few(side: str, count: int | None) -> None:
    if count is not None and count > MOST_CLUSTERS:
        raise InputError(
            f"options.n_{side}_bins",
            f"K-means places at most {MOST_CLUSTERS:,} bins; give the edges",
        )
