"""A binned simulation as a detector, with every event accounted for."""

from dataclasses import replace
from typing import cast

import numpy as np

from unsmear import limits
from unsmear.arrays import Floats, Indices, Mask
from unsmear.detector import Detector
from unsmear.errors import InputError, listing
from unsmear.identification.cells import Cells, as_table
from unsmear.identification.impulses import fit_impulses
from unsmear.identification.options import Identification
from unsmear.identification.origin import Origin
from unsmear.model import Assumption
from unsmear.simulation import Simulation, missing

# A few stray events join a neighbouring channel; more mean that the simulation is not of this data.
_MOST_STRAY_SHARE = 0.01
_MOST_STRAY_EVENTS = 3


def reached_channels(
    channels: Cells, outcomes: Indices, events: Floats, notes: list[Assumption]
) -> Cells:
    """K-means channels, with those that the simulation never fills joined to their neighbours."""
    reached = np.bincount(outcomes, minlength=channels.size + 1)[:-1] > 0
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
    if cells.size * channels.size > limits.MAX_RESPONSE_CELLS:
        raise InputError(
            "options", f"these bins make over {limits.MAX_RESPONSE_CELLS:,} response entries"
        )
    # The columns are the true bins, then the values out of range, then the fakes.
    bins = cells.locate(simulation.truth)
    bins[missing(simulation.truth)] = cells.size + 1
    shape = (channels.size + 1, cells.size + 2)
    weights = simulation.weights
    table = np.bincount(outcomes * shape[1] + bins, weights, shape[0] * shape[1])
    table = table.reshape(shape).astype(np.float64)
    generated = table[:, :-2].sum(axis=0)
    if (generated <= 0).any():
        raise InputError(
            "simulation.truth",
            f"the simulation never fills true bins {_named(cells, generated <= 0)}"
            f"{'' if weights is None else ', or their weights sum to zero or less'}; "
            "take wider bins or a narrower 'true_range'",
        )
    measured = table[:-1].sum()
    if table[:-1, :-2].sum() <= 0 or measured <= 0:
        raise InputError("simulation.measured", "it never detects an event from the true range")
    shares = _probabilities(table[:, :-2] / generated)
    if (table < 0).any():
        message = "Negative weights outweigh the others in some entries, which were set to zero."
        notes.append(Assumption(code="negative_weights_clipped", message=message))
    if method == "impulses":
        inside = bins < cells.size
        events = (as_table(simulation.truth)[inside], bins[inside], outcomes[inside])
        fitted = fit_impulses(*events, None if weights is None else weights[inside], cells, shares)
        # An impulse that straddles two bins must not lend one of them an outcome it never had.
        fitted = np.where(shares > 0, fitted, 0)
        shares = _probabilities(np.where((fitted[:-1] > 0).any(axis=0), fitted, shares))
    if weights is None:
        squares, measured_squares = generated, measured
    else:
        squares = np.bincount(bins, weights**2)[: cells.size]
        measured_squares = (weights[outcomes < channels.size] ** 2).sum()
    origin = Origin(
        generated=generated,
        effective_events=generated**2 / squares,
        effective_measured=measured**2 / measured_squares,
        outside_shares=_clipped(table[:-1, -2:-1])[:, 0] / measured,
        fake_shares=_clipped(table[:-1, -1:])[:, 0] / measured,
        outside_lost_share=max(table[-1, -2], 0) / measured,
        true_scales=cells.scales,
        channel_scales=channels.scales,
    )
    notes += _accounts(origin)
    return Detector(
        name=simulation.name,
        response=shares[:-1],
        edges=cells.edges,
        centroids=cells.centroids,
        volumes=cells.volumes,
        channel_edges=channels.edges,
        channel_centroids=channels.centroids,
        origin=origin,
    )


def require_detected(detectors: list[Detector], cells: Cells) -> None:
    detected = np.any([detector.response.any(axis=0) for detector in detectors], axis=0)
    if not detected.all():
        raise InputError(
            "simulation.measured",
            f"the simulation never detects an event from true bins {_named(cells, ~detected)}; "
            "take wider bins or a narrower 'true_range'",
        )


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


def _accounts(origin: Origin) -> list[Assumption]:
    return [
        Assumption(
            code=code,
            message=f"In the simulation {shares.sum():.3%} of the measured events {what}, and "
            "the same share of any measurement is put down to them.",
        )
        for shares, code, what in (
            (origin.fake_shares, "fakes_subtracted", "are fakes"),
            (origin.outside_shares, "outside_range_subtracted", "come from outside the true range"),
        )
        if shares.any()
    ]


def _named(cells: Cells, which: Mask) -> str:
    return listing((cells.describe(index) for index in np.flatnonzero(which).tolist()), 5)
