"""What each variation of a detector does to the channels that are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unsmear.foundation.arrays import Floats, Indices
from unsmear.inputs.detector import Detector
from unsmear.inputs.variations import VariedResponse
from unsmear.likelihood.lost_events import measured_events
from unsmear.likelihood.observation import Observation, observe
from unsmear.likelihood.parts import Parts
from unsmear.likelihood.problem import Problem

# A channel's own events from outside the range say how to scale them once it has about this many.
_FEW_EVENTS = 3


class _Table(NamedTuple):
    """A change of the response. Both have a row per channel."""

    inside: Floats
    """A column for each fitted bin, or for each of their slices."""
    shares: Floats
    """A column for the events from outside the range, and one for the fakes."""


@dataclass(frozen=True)
class VariedChannels:
    """One input's variations, each as one side or two."""

    observation: Observation
    parts: Parts
    rows: Indices
    """The input's channels in the observation, and its lost events if they were counted."""
    changes: dict[str, list[_Table]]
    noises: dict[str, list[_Table]]
    """Laid out alike: one draw of the changes' statistical errors. Zero if they are not known."""
    unit: Floats
    """The counts in each row that all measured events would make."""
    outside_shares: Floats
    few: float

    def shifts(self, tables: dict[str, list[_Table]], contents: Floats) -> dict[str, Floats]:
        """For each name, a column with what its upward side adds to the observation's counts, and
        one for its downward side."""
        parts, exposure = self.parts, self.observation.exposure[self.rows]
        inside = {parts.inside: contents[: parts.inside]}
        inside[len(parts.bins)] = parts.collect(contents)[parts.bins]
        scales = np.column_stack([self._outside_scale(contents), self.unit])
        found = {}
        for name, sides in tables.items():
            columns = np.zeros((len(self.observation.counts), 2))
            for column, side in zip(columns.T, sides, strict=False):
                column[self.rows] = exposure * (side.inside @ inside[side.inside.shape[1]])
                column[self.rows] += (side.shares * scales).sum(axis=1)
            found[name] = columns if len(sides) == 2 else columns[:, :1] * [1, -1]
        return found

    def _outside_scale(self, contents: Floats) -> Floats:
        """Each row's counts from outside the range, for each unit of its simulated share."""
        beyond = slice(self.parts.inside, None)
        fitted = self.observation.response[self.rows, beyond] @ contents[beyond]
        if not fitted.any():
            return self.unit
        counts = fitted * self.observation.exposure[self.rows]
        return (counts + self.few * self.unit) / (self.outside_shares + self.few)


def varied_channels(
    problem: Problem, parts: Parts, index: int, labels: Sequence[str | int], whole: Observation
) -> VariedChannels:
    """For the input whose channels have these ``labels``, and stand in the ``whole``."""
    detector, rows = problem.detectors[index], np.flatnonzero(whole.source == index)
    origin, columns = detector.origin, np.arange(detector.response.shape[1])[problem.bins.columns]
    found = {
        name: [_tables(detector, side, columns[parts.bins], parts) for side in sides if side]
        for name, each in (detector.variations or {}).items()
        for sides in [(each, each.down)]
    }
    outside = np.zeros(len(detector.response)) if origin is None else origin.outside_shares

    def onto_rows(table: Floats) -> Floats:
        """What the channels gain, the lost events lose."""
        fitted = _observed(problem, index, labels, table)
        return np.vstack([fitted, -table.sum(axis=0)]) if len(rows) > len(labels) else fitted

    arrays = [a for sides in found.values() for side in sides for table in side for a in table]
    together = onto_rows(np.column_stack([*arrays, outside]))
    # Fakes are never lost.
    ends = np.cumsum([array.shape[1] for array in arrays])
    together[len(labels) :, ends[1::2] - 1] = 0
    pieces = iter(np.split(together, ends, axis=1))
    changes: dict[str, list[_Table]] = {name: [] for name in found}
    noises: dict[str, list[_Table]] = {name: [] for name in found}
    for name in (name for name, sides in found.items() for _ in sides):
        for tables in (changes, noises):
            tables[name].append(_Table(np.ascontiguousarray(next(pieces)), next(pieces).copy()))
    shares = next(pieces)[:, 0].copy()
    if origin is None:
        return VariedChannels(whole, parts, rows, changes, noises, np.zeros(len(rows)), shares, 1.0)
    shares[len(labels) :] = origin.outside_lost_share
    unit = measured_events(problem, index) / whole.count_size[rows]
    few = _FEW_EVENTS / origin.effective_measured
    return VariedChannels(whole, parts, rows, changes, noises, unit, shares, few)


def _tables(
    detector: Detector, side: VariedResponse, columns: Indices, parts: Parts
) -> tuple[_Table, _Table]:
    """The change and its noise, over the detector's own channels."""
    change, origin = (side.response - detector.response)[:, columns], side.origin
    if origin is None:
        none = np.zeros((len(change), 2))
        return _Table(change, none), _Table(0 * change, none)
    if (
        origin.slices is not None
        and origin.slices.shape[1] == side.response.shape[1] * parts.slices
    ):
        by_bin = origin.slices.reshape(len(change), -1, parts.slices)
        change = by_bin[:, columns].reshape(len(change), -1)
    shares = np.column_stack([origin.outside_shares, origin.fake_shares])
    return _Table(change, shares), _Table(origin.noise[:, columns], origin.noise[:, -2:])


def _observed(problem: Problem, index: int, labels: Sequence[str | int], table: Floats) -> Floats:
    """A table with a row for each of the detector's channels, brought onto these of the fit."""
    # It rides along as a response, which must not be negative.
    carrier = problem.detectors[index].model_copy(
        update={"response": np.hstack([table.clip(0), (-table).clip(0)])}
    )
    options, measurement = problem.request.options, problem.measurements[index]
    part = observe(carrier, measurement, options, problem.conventions, [], source=index)
    places = {label: place for place, label in enumerate(part.labels)}
    gains, losses = np.hsplit(part.response, 2)
    return (gains - losses)[[places[label] for label in labels]]
