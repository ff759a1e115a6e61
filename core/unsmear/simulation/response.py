"""A binned simulation as a detector, with every event accounted for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from unsmear.axes.cells import Cells, as_table
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats, Indices, Mask
from unsmear.foundation.errors import InputError, input_errors, listing
from unsmear.foundation.models import Assumption
from unsmear.inputs.binning_options import Identification
from unsmear.inputs.detector import Detector
from unsmear.inputs.origin import Origin
from unsmear.inputs.simulation import Simulation, missing
from unsmear.inputs.variations import require_affordable
from unsmear.simulation.impulses import fit_impulses
from unsmear.simulation.tallies import Binned
from unsmear.simulation.variations import notes_on_weights, varied_responses

# A few stray events join a neighbouring channel; more mean that the simulation is not of this data.
_MOST_STRAY_SHARE = 0.01
_MOST_STRAY_EVENTS = 3


def reached_channels(
    channels: Cells,
    outcomes: Indices,
    weights: Floats | None,
    events: Floats,
    notes: list[Assumption],
) -> Cells:
    """K-means channels, with those that the simulation never fills joined to their neighbours."""
    mass = None if weights is None else np.abs(weights)
    reached = np.bincount(outcomes, mass, channels.size + 1)[:-1] > 0
    if reached.all():
        return channels
    counts = np.bincount(channels.locate(events), minlength=channels.size)
    strays = int(counts[~reached].sum())
    if not strays:
        return channels
    if strays > max(_MOST_STRAY_EVENTS, _MOST_STRAY_SHARE * len(events)) or not reached.any():
        raise InputError(
            "measurement.events",
            f"{strays:,} of them lie where the simulation measures nothing, in channels "
            f"{_named(channels, ~reached)}; check their unit, or set 'measured_range'",
        )
    message = (
        f"{strays:,} measured events lie where the simulation measures nothing, and were "
        "counted in a neighbouring channel."
    )
    notes.append(Assumption(code="events_beyond_simulation", message=message))
    if channels.edges is None:
        return replace(channels, centroids=cast(Floats, channels.centroids)[reached])
    inner = channels.edges[:-1][reached][1:]
    return replace(channels, edges=np.concatenate([channels.edges[:1], inner, channels.edges[-1:]]))


def identified(
    simulation: Simulation,
    cells: Cells,
    channels: Cells,
    outcomes: Indices,
    method: Identification,
    notes: list[Assumption],
) -> Detector:
    """``outcomes`` holds each simulated event's channel, or ``channels.size`` if it was lost."""
    require_size(simulation, cells.size * channels.size)
    bins = cells.locate(simulation.truth)
    bins[missing(simulation.truth)] = cells.size + 1
    binned = Binned(as_table(simulation.truth), simulation.weights, cells, channels, bins, outcomes)
    table = binned.tally(binned.weights)
    if (weights := _without_fatal_signs(binned, table, notes)) is not None:
        binned, table = replace(binned, weights=weights), binned.tally(weights)
    _require_filled(table, cells)
    if (table < 0).any():
        message = "Negative weights outweigh the others in some entries, which were set to zero."
        notes.append(Assumption(code="negative_weights_clipped", message=message))
    shares = _probabilities(table[:, :-2] / table[:, :-2].sum(axis=0))
    if method == "impulses":
        shares = _by_impulses(binned, shares)
    origin = _origin(binned, table, simulation.measured)
    notes += [*_accounts(origin), *notes_on_weights(simulation)]
    return Detector(
        name=simulation.name,
        response=shares[:-1],
        edges=cells.edges,
        centroids=cells.centroids,
        volumes=cells.volumes,
        channel_edges=channels.edges,
        channel_centroids=channels.centroids,
        energy_unit=simulation.energy_unit,
        channel_unit=simulation.channel_unit,
        origin=origin,
        variations=varied_responses(simulation, binned, shares[:-1]),
    )


def require_size(simulation: Simulation, entries: int) -> None:
    if entries > limits.MAX_RESPONSE_CELLS:
        raise InputError(
            "options", f"these bins make over {limits.MAX_RESPONSE_CELLS:,} response entries"
        )
    with input_errors("simulation"):
        require_affordable(len(simulation.varied()), entries)


def _without_fatal_signs(binned: Binned, table: Floats, notes: list[Assumption]) -> Floats | None:
    """Other weights, if negative ones would by chance leave a whole bin or channel without a
    response. The sizes of its events' weights are then the best guess at it."""
    weights = binned.weights
    if weights is None or table.min() >= 0 <= weights.min():
        return None
    inside, sizes = table[:, :-2], binned.tally(np.abs(weights))[:, :-2]
    bins = (inside.sum(axis=0) <= 0) | ((inside[:-1].sum(axis=0) <= 0) & sizes[:-1].any(axis=0))
    channels = (inside[:-1, ~bins].max(axis=1, initial=0) <= 0) & sizes[:-1].any(axis=1)
    fatal = np.append(bins, [False, False])[binned.bins]
    fatal |= np.append(channels, False)[binned.outcomes] & (binned.bins < binned.cells.size)
    if not (count := np.count_nonzero(fatal & (weights < 0))):
        return None
    message = (
        f"Negative weights cancel all others in {bins.sum()} true bins and {channels.sum()} "
        f"channels, so {count:,} weights there were taken without their sign."
    )
    notes.append(Assumption(code="negative_weights_unsigned", message=message))
    return np.where(fatal, np.abs(weights), weights)


def require_detected(detectors: list[Detector], cells: Cells) -> None:
    detected = np.any([detector.response.any(axis=0) for detector in detectors], axis=0)
    if not detected.all():
        raise InputError(
            "simulation.measured",
            f"the simulation never detects an event from true bins {_named(cells, ~detected)}; "
            "take wider bins or a narrower 'true_range'",
        )


def _require_filled(table: Floats, cells: Cells) -> None:
    empty = table[:, :-2].sum(axis=0) <= 0
    if empty.any():
        raise InputError(
            "simulation.truth",
            f"the simulation never fills true bins {_named(cells, empty)}; "
            "take wider bins or a narrower 'true_range'",
        )
    if table[:-1, :-2].sum() <= 0 or table[:-1].sum() <= 0:
        raise InputError("simulation.measured", "it never detects an event from the true range")


def _by_impulses(binned: Binned, migration: Floats) -> Floats:
    truth, weights = binned.truth, binned.weights
    fitted = fit_impulses(truth, binned.bins, binned.outcomes, weights, binned.cells, migration)
    # An impulse that straddles two bins must not lend one of them an outcome that it never had.
    fitted = np.where(migration > 0, fitted, 0)
    return _probabilities(np.where(fitted[:-1].sum(axis=0) > 0, fitted, migration))


def _origin(binned: Binned, table: Floats, measured_values: Floats) -> Origin:
    weights = binned.weights
    purity, stability = binned.agreement(measured_values) or (None, None)
    squares = table if weights is None else binned.tally(weights**2)
    inside, measured = table[:, :-2], table[:-1].sum()
    generated, outside = inside.sum(axis=0), _clipped(table[:-1, -2])
    parts, places = _outside_parts(binned, np.append(outside, max(table[-1, -2], 0)))
    return Origin(
        generated=generated,
        effective_events=generated**2 / squares[:, :-2].sum(axis=0),
        effective_measured=measured**2 / squares[:-1].sum(),
        outside_shares=outside / measured,
        fake_shares=_clipped(table[:-1, -1]) / measured,
        outside_lost_share=max(table[-1, -2], 0) / measured,
        outside_parts=None if parts is None else parts / measured,
        outside_places=places,
        inner_parts=_inner_parts(binned),
        true_scales=binned.cells.scales,
        channel_scales=binned.channels.scales,
        true_axes=binned.cells.axes,
        channel_axes=binned.channels.axes,
        channel_ranges=binned.channels.ranges,
        open_ended=binned.cells.open_ended,
        purity=purity,
        stability=stability,
    )


def _inner_parts(binned: Binned) -> Floats | None:
    if binned.slices == 1:
        return None
    rows, count = binned.channels.size + 1, binned.cells.size * binned.slices
    entries = binned.outcomes * (count + 1) + np.minimum(binned.parts, count)
    sums = np.bincount(entries, binned.weights, rows * (count + 1)).reshape(rows, -1)[:, :-1]
    table = np.maximum(sums.reshape(rows, -1, binned.slices), 0) + 1e-100
    return cast(Floats, table / table.sum(axis=2, keepdims=True)).reshape(rows, -1)


def _outside_parts(binned: Binned, totals: Floats) -> tuple[Floats | None, Floats | None]:
    """Each outcome's ``totals`` from outside the range, shared among the stretches beyond it; and,
    in several dimensions, where those lie."""
    cells, weights, count = binned.cells, binned.weights, binned.stretches
    if not totals[:-1].any() or count == 1:
        return None, None
    outside = binned.bins == cells.size
    truth, stretches = binned.truth[outside], binned.parts[outside] - cells.size * binned.slices
    mass = np.ones(len(truth)) if weights is None else np.abs(weights[outside])
    parts = np.bincount(binned.outcomes[outside] * count + stretches, mass, len(totals) * count)
    table = parts.reshape(-1, count)
    places = None
    if cells.edges is None:
        sums = np.array([np.bincount(stretches, mass * values, count) for values in truth.T])
        places = (sums / np.maximum(table.sum(axis=0), 1e-300)).T
    return table * (totals / np.maximum(table.sum(axis=1), 1e-300))[:, None], places


def _probabilities(shares: Floats) -> Floats:
    """Non-negative columns that sum to 1. The last row, the lost events, keeps its share."""
    detected, lost = _clipped(shares[:-1]), np.maximum(shares[-1], 0)
    columns = np.vstack([detected, lost])
    return cast(Floats, columns / columns.sum(axis=0))


def _clipped(table: Floats) -> Floats:
    """Without negative entries, but with the same sum down each column."""
    positive = np.maximum(table, 0)
    kept = np.maximum(table.sum(axis=0), 0) / np.maximum(positive.sum(axis=0), 1e-300)
    return cast(Floats, positive * kept)


def _accounts(origin: Origin) -> Iterator[Assumption]:
    def message(shares: Floats, what: str) -> str:
        return (
            f"In the simulation, {shares.sum():.3%} of the measured events {what}. "
            "They are not part of the spectrum."
        )

    if origin.fake_shares.any():
        yield Assumption(code="fakes_subtracted", message=message(origin.fake_shares, "are fakes"))
    if origin.outside_shares.any():
        outside = message(origin.outside_shares, "come from outside the true range")
        yield Assumption(code="outside_range_subtracted", message=outside)


def _named(cells: Cells, which: Mask) -> str:
    return listing((cells.describe(index) for index in np.flatnonzero(which).tolist()), 5)
