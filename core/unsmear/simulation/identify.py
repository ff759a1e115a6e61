"""From the simulations of a request to detectors on common true bins."""

from collections.abc import Hashable, Sequence
from threading import Lock
from typing import NamedTuple, cast

import numpy as np
from cachetools import LRUCache, cached

from unsmear.axes.cells import Cells, as_table
from unsmear.foundation.arrays import flat_values
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Assumption
from unsmear.foundation.packing import pack
from unsmear.inputs.binning_options import BinningOptions, Range
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.request import BaseRequest, UnfoldingRequest
from unsmear.inputs.simulation import Simulation
from unsmear.inputs.variations import sides
from unsmear.simulation import binning
from unsmear.simulation.response import identified, reached_channels, require_detected, require_size

# The caches hold results and digests only, never the events.
_CACHE_BYTES = 64 * 2**20
_CACHED_BINNINGS = 32
# With no measurement to go by, a simulation is taken to be this many times its size.
_SIMULATED_PER_MEASURED = 100
# For each event: one pass that sums weights, and the search for the nearest cell along one axis.
_SECONDS_PER_TALLY, _SECONDS_PER_SEARCH = 1e-8, 2e-7
# An identification makes about this many passes.
_TALLIES = 10


class Identified(NamedTuple):
    detector: Detector
    notes: list[Assumption]


def detectors_for(request: UnfoldingRequest, assumptions: list[Assumption]) -> list[Detector]:
    """A detector for each pair of a request in which at least one pair has a simulation."""
    pairs, options = request.pairs(), binning_of(request.options)
    simulations, given = _sources(request)
    notes: list[Assumption] = []
    if given is None:
        measured = sum(_size(cast(Measurement, pair.measurement)) for _, pair in pairs)
        cells = _true_cells(list(simulations.values()), options, measured, notes)
    else:
        cells = binning.cells_of(given)
    detectors = []
    for path, pair in pairs:
        if pair.detector is not None:
            detectors.append(cast(Detector, pair.detector))
            continue
        measurement = cast(Measurement, pair.measurement)
        with input_errors(path):
            detector, detector_notes = _identify(
                simulations[path], measurement, cells, options, request.options.measured_range
            )
        if given is not None:
            detector = detector.replace(particle=given.particle, energy_unit=given.energy_unit)
        detectors.append(detector)
        notes += [_about(path, note) for note in detector_notes]
    if given is None:
        require_detected(detectors, cells)
    assumptions += notes
    return detectors


def check_simulations(request: BaseRequest) -> float:
    """Refuse what is plainly wrong with a request's simulations, without binning their events.

    Its inputs are objects. Returns a rough estimate of the seconds that the binning will take.
    """
    options: BinningOptions = vars(request)["options"]
    if isinstance(request, UnfoldingRequest):
        if all(pair.simulation is None for _, pair in request.pairs()):
            return 0.0
        simulations, given = _sources(request)
        measurements = {path: cast(Measurement, p.measurement) for path, p in request.pairs()}
        measured_range = request.options.measured_range
    elif (simulation := vars(request).get("simulation")) is not None:
        simulations, given, measurements, measured_range = {"": simulation}, None, {}, None
    else:
        return 0.0
    every = list(simulations.values())
    cells = _true_work(every, options) if given is None else _work(binning.cells_of(given), None)
    seconds = cells.placing
    for path, each in simulations.items():
        with input_errors(path):
            found = binning.measured_source(each, measurements.get(path), options, measured_range)
            channels = _work(found, options.n_measured_bins)
            require_size(each, cells.fewest * channels.fewest)
        moved = sum(side.measured is not None for _, side in each.varied())
        per_event = _SECONDS_PER_TALLY * (_TALLIES + len(each.varied()))
        per_event += 2 * cells.locating + (1 + moved) * channels.locating
        seconds += per_event * len(each.truth) + channels.placing
    return seconds


class _Work(NamedTuple):
    """What one side's bins will cost."""

    fewest: int
    placing: float
    """Seconds for K-means."""
    locating: float
    """Seconds for each event."""


def _work(cells: Cells | binning.ToCluster, count: int | None) -> _Work:
    if isinstance(cells, Cells):
        each = _SECONDS_PER_SEARCH if cells.grid is None else _SECONDS_PER_TALLY
        return _Work(cells.size, 0.0, each * cells.dimensions)
    events, dimensions = cells.sample.table.shape
    if dimensions == 1:
        return _Work(count or 2, 3e-8 * events + 2e-4 * (count or 30), _SECONDS_PER_TALLY)
    # In several dimensions it works on a sample that grows with the count.
    placing = 0.2 + 1e-7 * (count or 100) * min(events, 800 * (count or 100), 100_000)
    return _Work(count or 2, placing, _SECONDS_PER_SEARCH * dimensions)


def _work_key(simulations: Sequence[Simulation], options: BinningOptions) -> Hashable:
    return _cells_key(simulations, binning_of(options), 0)


@cached(LRUCache(_CACHED_BINNINGS), key=_work_key, lock=Lock())
def _true_work(simulations: Sequence[Simulation], options: BinningOptions) -> _Work:
    return _work(binning.true_source(simulations, options), options.n_true_bins)


def detector_from(simulation: Simulation, options: BinningOptions) -> Identified:
    """A detector to store, with its channels placed among the simulation's measured values."""
    notes: list[Assumption] = []
    measured = len(simulation.truth) / _SIMULATED_PER_MEASURED
    cells = _true_cells([simulation], options, measured, notes)
    detector, detector_notes = _identify(simulation, None, cells, options, None)
    require_detected([detector], cells)
    if detector.channel_edges is not None:
        message = (
            "The first and the last channel are open-ended, so a histogram for this detector must "
            "count its underflow and overflow in them."
        )
        notes.append(Assumption(code="open_ended_channels", message=message))
    return Identified(detector, notes + detector_notes)


def binning_of(options: BinningOptions) -> BinningOptions:
    """Only the options that identification reads, with its method chosen."""
    fields = {name: getattr(options, name) for name in BinningOptions.model_fields}
    fields["identification"] = options.identification or "migration"
    return BinningOptions(**fields)


def _true_cells(
    simulations: Sequence[Simulation],
    options: BinningOptions,
    measured: float,
    notes: list[Assumption],
) -> Cells:
    fewest = min(len(simulation.truth) for simulation in simulations)
    count = binning.default_bin_count(measured, fewest, as_table(simulations[0].truth).shape[1])
    distinct = list({simulation.digest: simulation for simulation in simulations}.values())
    cells, cell_notes = _cached_cells(distinct, options, options.n_true_bins or count)
    notes += cell_notes
    return cells


def _cells_key(simulations: Sequence[Simulation], options: BinningOptions, count: int) -> Hashable:
    return (*(simulation.digest for simulation in simulations), options.digest, count)


@cached(LRUCache(_CACHED_BINNINGS), key=_cells_key, lock=Lock())
def _cached_cells(
    simulations: Sequence[Simulation], options: BinningOptions, count: int
) -> tuple[Cells, list[Assumption]]:
    notes: list[Assumption] = []
    return binning.true_cells(simulations, options, count, notes), notes


def _detector_key(
    simulation: Simulation,
    measurement: Measurement | None,
    cells: Cells,
    options: BinningOptions,
    measured_range: Range | None,
) -> Hashable:
    bins = pack(cells)
    measured = None if measurement is None else measurement.digest
    return (simulation.digest, measured, options.digest, measured_range, bins)


def _bytes_held(found: Identified) -> int:
    varied = len(list(sides(found.detector.variations)))
    return 4 * (1 + varied) * found.detector.response.nbytes + 2**19


@cached(LRUCache(_CACHE_BYTES, getsizeof=_bytes_held), key=_detector_key, lock=Lock())
def _identify(
    simulation: Simulation,
    measurement: Measurement | None,
    cells: Cells,
    options: BinningOptions,
    measured_range: Range | None,
) -> Identified:
    notes: list[Assumption] = []
    channels = binning.measured_cells(
        simulation, measurement, options, measured_range, cells.size, notes
    )
    outcomes = channels.locate(simulation.measured)
    events = None if measurement is None else measurement.events
    if events is not None and options.measured_edges is None and measured_range is None:
        reached = reached_channels(channels, outcomes, simulation.weights, events, notes)
        if reached is not channels:
            channels, outcomes = reached, reached.locate(simulation.measured)
    method = options.identification or "migration"
    return Identified(identified(simulation, cells, channels, outcomes, method, notes), notes)


def _sources(request: UnfoldingRequest) -> tuple[dict[str, Simulation], Detector | None]:
    """The simulations by their path, and a detector whose true bins they must take."""
    pairs = request.pairs()
    given = next((cast(Detector, pair.detector) for _, pair in pairs if pair.detector), None)
    simulations = {path: cast(Simulation, p.simulation) for path, p in pairs if p.simulation}
    first = next(iter(simulations.values()))
    dimensions, unit = as_table(first.truth).shape[1], first.energy_unit
    if given is not None:
        dimensions, unit = binning.cells_of(given).dimensions, given.energy_unit
        for field in ("true_range", "n_true_bins", "true_edges"):
            if getattr(request.options, field) is not None:
                cause = "cannot be set: beside a 'detector', the true bins are its own"
                raise InputError(f"options.{field}", cause)
    for path, simulation in simulations.items():
        if len({simulation.energy_unit, unit} - {None}) > 1:
            raise InputError(
                f"{path}.simulation.energy_unit",
                f"is {simulation.energy_unit}, but the spectrum of the other inputs is in {unit}",
            )
        unit = unit or simulation.energy_unit
        found = as_table(simulation.truth).shape[1]
        if found != dimensions:
            raise InputError(
                f"{path}.simulation.truth",
                f"has {found} dimensions, but the spectrum of the other inputs has {dimensions}",
            )
    return simulations, given


def _size(measurement: Measurement) -> float:
    """About how many events a measurement stands for."""
    if measurement.events is not None:
        return len(measurement.events)
    total = float(np.abs(flat_values(measurement.values)).sum())
    if measurement.counts is not None:
        return total
    stated = measurement.uncertainties
    variance = 0.0 if stated is None else float(np.nansum(flat_values(stated) ** 2))
    return total**2 / variance if variance else np.inf


def _about(path: str, note: Assumption) -> Assumption:
    return note.replace(message=f"{path}: {note.message}") if path else note


def forget_binnings() -> None:
    """Free the memory of the cells and responses that were kept for the next request."""
    _cached_cells.cache_clear()
    _identify.cache_clear()
