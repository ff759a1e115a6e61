"""A simulation's variations as other responses, each with the noise of its difference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unsmear.foundation.arrays import Floats, Indices
from unsmear.foundation.errors import InputError, listing
from unsmear.foundation.models import Assumption
from unsmear.inputs.simulation import Simulation, missing
from unsmear.inputs.variations import (
    ResponseVariation,
    VariedEvents,
    VariedOrigin,
    VariedResponse,
)
from unsmear.simulation.tallies import Binned

_SAMPLED_LOSSES = 10_000


class _Shares(NamedTuple):
    """Each has a row per channel."""

    columns: Floats
    """The response to each bin, then the shares from outside the range and of the fakes."""
    noise: Floats
    """Of those."""
    slices: Floats


def varied_responses(
    simulation: Simulation, binned: Binned, response: Floats
) -> dict[str, ResponseVariation] | None:
    """``response`` is the one without any variation."""
    if not simulation.variations:
        return None
    varier = _Varier(binned, simulation.weights, response)
    return {
        name: ResponseVariation.model_construct(
            **dict(varier.vary(name, each)),
            down=None if each.down is None else varier.vary(f"{name}.down", each.down),
        )
        for name, each in simulation.variations.items()
    }


def notes_on_weights(simulation: Simulation) -> Iterator[Assumption]:
    """Scale factors that are given as plain weights raise the generated events as well, which
    cancels most of their effect."""
    weighted = {
        name: each.weights
        for name, each in (simulation.variations or {}).items()
        if each.weights is not None and each.measured_weights is None
    }
    if not weighted or not len(lost := np.flatnonzero(missing(simulation.measured))):
        return
    lost = lost[:: 1 + len(lost) // _SAMPLED_LOSSES]
    nominal = 1.0 if simulation.weights is None else simulation.weights[lost]
    if names := [
        name for name, each in weighted.items() if np.allclose(each[lost], nominal, atol=0)
    ]:
        message = (
            f"The weights of {listing(names, 5)} differ only for measured events, yet count for "
            "the generated events too. If they are an efficiency's scale factors, that cancels "
            "most of their effect: give them as 'measured_weights'."
        )
        yield Assumption(code="weights_like_scale_factors", message=message)


class _Varier:
    """A variation changes what becomes of each part's events, and never how many the part has:
    that is for the data to say. So other weights count only relative to their part's sum."""

    def __init__(self, binned: Binned, given: Floats | None, response: Floats) -> None:
        self._binned, self._response = binned, response
        self._inside = binned.cells.size * binned.slices
        self._shape = binned.channels.size + 1, self._inside + binned.stretches + 1, 2
        halves = np.random.default_rng(0).integers(2, size=len(binned.bins), dtype=np.uint8)
        self._columns = 2 * binned.parts + halves
        self._entries = self._entries_of(binned.outcomes)
        # Events whose weights had to lose their sign must lose it in every variation.
        self._signs = None if given is binned.weights else np.where(given == binned.weights, 1, -1)
        table = self._tally(self._entries, binned.weights)
        self._generated = table.sum(axis=(0, 2))[self._inside : -1].clip(0)
        self._measured = table[:-1].sum()
        self._events = np.maximum(np.bincount(binned.bins, None, binned.cells.size + 1), 1)
        self._nominal = self._shares(table, None)

    def vary(self, path: str, side: VariedEvents) -> VariedResponse:
        binned, entries = self._binned, self._entries
        if side.measured is not None:
            entries = self._entries_of(binned.channels.locate(side.measured))
        table = self._tally(entries, self._signed(side.weights))
        if side.measured_weights is not None:
            generated = table.sum(axis=0)
            table = self._tally(entries, self._signed(side.measured_weights))
            table[-1] = generated - table[:-1].sum(axis=0)
        if table[:-1].sum() <= 0:
            raise InputError(
                f"simulation.variations.{path}",
                "none of its events is measured in the channels; check its unit",
            )
        varied = self._shares(table, self._nominal)
        columns, noise, slices = (a - b for a, b in zip(varied, self._nominal, strict=True))
        origin = VariedOrigin(
            slices=slices if side.measured is not None and binned.slices > 1 else None,
            outside_shares=columns[:, -2],
            fake_shares=columns[:, -1],
            noise=noise,
        )
        return VariedResponse(response=(self._response + columns[:, :-2]).clip(0), origin=origin)

    def _signed(self, weights: Floats | None) -> Floats | None:
        if weights is None:
            return self._binned.weights
        return weights if self._signs is None else weights * self._signs

    def _entries_of(self, outcomes: Indices) -> Indices:
        entries = outcomes * (2 * self._shape[1])
        entries += self._columns
        return entries

    def _tally(self, entries: Indices, weights: Floats | None) -> Floats:
        """Outcomes × parts × halves."""
        sums = np.bincount(entries, weights, int(np.prod(self._shape)))
        return np.asarray(sums, np.float64).reshape(self._shape)

    def _shares(self, table: Floats, nominal: _Shares | None) -> _Shares:
        size, slices, inside = self._binned.cells.size, self._binned.slices, self._inside
        # The sum of the halves, and their difference.
        both = np.stack([table[..., 0] + table[..., 1], table[..., 0] - table[..., 1]])
        in_slices = both[:, :, :inside].reshape(2, -1, size, slices)
        in_bins = in_slices.sum(axis=3)
        generated = in_bins[0].sum(axis=0)
        response, noise = _ratio(in_bins, generated)
        if nominal is not None:
            # A bin that the varied weights leave empty says nothing of its response.
            response = np.where(generated > 0, response, nominal.columns[:, :-2])
            noise = np.where(generated > 0, noise, nominal.noise[:, :-2])

        # One event's worth is spread evenly, so that an empty slice responds as its whole bin does.
        even = (generated.clip(1e-100) / self._events[:size] / slices)[:, None]
        filled = in_slices[0].sum(axis=0).clip(0) + even
        by_slice = (in_slices[0, :-1] + even * response[..., None]) / filled

        beyond = both[:, :, inside:-1]
        filled = beyond[0].sum(axis=0)
        one_event = max(filled.sum(), 0) / self._events[size]
        outside = _ratio(beyond, filled.clip(0) + one_event) @ self._generated / self._measured
        measured = both[:, :-1].sum(axis=(1, 2))
        fakes = both[:, :-1, -1] / measured[0]
        fakes[1] -= fakes[0] * measured[1] / measured[0]
        return _Shares(
            np.column_stack([response, outside[0], fakes[0]]),
            np.column_stack([noise, outside[1], fakes[1]]),
            by_slice.reshape(len(response), -1),
        )


def _ratio(both: Floats, totals: Floats) -> Floats:
    """Each channel's share of the ``totals``, and what the halves' difference does to that."""
    shares = both[:, :-1] / np.where(totals > 0, totals, np.inf)
    shares[1] -= shares[0] * both[1].sum(axis=0) / np.where(totals > 0, totals, np.inf)
    return np.asarray(shares)
