"""The stated variations of the response, as nuisances.

A variation shifts the expected counts. Most of that shift, and nearly all of an energy scale's,
could as well come from another spectrum. The counts say nothing about that part, and a prior must
not seem to: it becomes the nuisance's ``imitation``. Only the remainder can measure the variation,
and only where it stands out from the statistical noise of the simulation that it came from.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.noise import Noise
from unsmear.likelihood.nuisances import Nuisance, Scatter, Shared
from unsmear.likelihood.observation import Observation
from unsmear.likelihood.parts import Parts
from unsmear.likelihood.varied_channels import VariedChannels

# An imitation changes each bin by about this share at most, unless the counts resolve the change.
_FREEDOM = 0.2
# The remainder is what even so many times that freedom would not imitate.
_MARGIN = 5
# A remainder that holds less information than this is too easily overruled by a prior.
_TELLING = 3
# With more parts, neighbours change together, which keeps the decomposition affordable.
_MOST_MODES = 1000
_PILOT_STEPS = 50
# Noise alone passes for a remainder this often.
_FALSE_ALARM = 0.01
_OF_RESPONSE = {"simulation", "response"}
# These are in every budget.
_USUAL_SOURCES = {"counting", "background", "response", "calibration", "resolution", "misfit"}


def variations(inputs: Sequence[VariedChannels], others: Sequence[Nuisance]) -> Iterator[Nuisance]:
    """Inputs that give a variation the same name share it."""
    shifts = _Shifts(inputs)
    split = _Split(shifts, others)
    taken = _USUAL_SOURCES | {each.source for each in others}
    shared = [each for each in others if isinstance(each, Shared)]
    named = {"calibration", *(name for each in shared for name, _ in each.reported)}
    for name, columns in shifts.columns.items():
        first = np.eye(columns.stop - columns.start)[0]
        yield Shared(
            f"variations.{name}" if name in taken else name,
            partial(split.shifts, columns),
            [(f"variations.{name}" if name in named else name, first)],
            partial(split.imitation, columns),
            partial(split.measure, columns),
            of_contents=True,
        )
    if split.scatter.any():
        yield Scatter("simulation", lambda signal, contents: split.scatter)


class _Shifts:
    """A column of counts for each parameter.

    A variation with two sides has a second one, for what both have in common. Its covariance is
    then the mean of the two sides', even if they move a channel the same way.
    """

    def __init__(self, inputs: Sequence[VariedChannels]) -> None:
        self.inputs, self.columns, count = inputs, dict[str, slice](), 0
        for name in dict.fromkeys(name for each in inputs for name in each.changes):
            sides = max(len(each.changes.get(name, ())) for each in inputs)
            self.columns[name], count = slice(count, count + sides), count + sides
        self._shape = len(inputs[0].observation.counts), count

    def at(self, contents: Floats, *, noise: bool = False) -> Floats:
        found = np.zeros(self._shape)
        for each in self.inputs:
            for name, sides in each.shifts(
                each.noises if noise else each.changes, contents
            ).items():
                own = found[:, self.columns[name]]
                own += (sides @ [[0.5, 0.5], [-0.5, 0.5]])[:, : own.shape[1]]
        return found


class _Found(NamedTuple):
    shifts: Floats
    """A column for each parameter."""
    imitations: Floats
    """A row for each."""


class _Split:
    """Into what a spectrum imitates and the remainder, by a linear map that a rough fit settles."""

    def __init__(self, shifts: _Shifts, others: Sequence[Nuisance]) -> None:
        self._shifts = shifts
        observation, parts = shifts.inputs[0].observation, shifts.inputs[0].parts
        pilot = _pilot(observation, parts)
        signal = observation.signal(pilot)
        scatter = [
            (each.source, each.variances(signal, pilot))
            for each in others
            if isinstance(each, Scatter)
        ]
        variances = sum((added for _, added in scatter), np.maximum(signal + observation.offset, 1))
        self._deviations = np.sqrt(variances)[:, None]

        width = -(-len(pilot) // _MOST_MODES)
        sizes = _FREEDOM * np.sqrt(parts.slices) * pilot
        slopes = observation.response * sizes * (observation.exposure[:, None] / self._deviations)
        slopes = np.add.reduceat(slopes, np.arange(0, len(pilot), width), axis=1)
        self._modes, strengths, directions = np.linalg.svd(slopes, full_matrices=False)
        self._imitable = 1 - 1 / (1 + (_MARGIN * strengths[:, None]) ** 2)
        directions = directions.repeat(width, axis=1)[:, : len(pilot)]
        self._changes = directions * sizes * (strengths / (1 + strengths**2))[:, None]

        scores, left = self._parted(shifts.at(pilot))
        noise_scores, noise_left = self._parted(shifts.at(pilot, noise=True))
        self._real_scores = _real_in_blocks(scores, noise_scores)
        # A varied matrix does not tell its noise. It may have as much as the response, of its own.
        own = sum((added for source, added in scatter if source in _OF_RESPONSE), 0 * signal)
        unimitated = (1 - self._modes**2 @ self._imitable).clip(0)
        possible = np.sqrt(2 * (own / variances)[:, None] * unimitated)
        noise_left = np.where(noise_left.any(axis=0), noise_left, possible)
        self._real_left, lost = _real_remainder(left, noise_left)
        self.scatter: Floats = variances * (left**2 @ lost)
        """The variance of the remainders that are there, but too noisy to be fitted."""

        # The other errors leave remainders too, and may look like these.
        rivals = [each.at(signal, pilot) for each in others if isinstance(each, Shared)]
        dense = [each if isinstance(each, np.ndarray) else each.toarray() for each in rivals]
        noise = Noise(1 + left**2 @ lost, [self._parted(each)[1] for each in dense])
        seen = noise.whiten(left * self._real_left)
        self._covariance = np.asarray(np.linalg.inv(np.eye(seen.shape[1]) + seen.T @ seen), float)
        self._measures = self._covariance @ (noise.weigh(seen) / self._deviations).T
        # As far as the remainders measure a parameter, no prior can deceive, and it is fitted.
        after = self._covariance.diagonal()
        self._unmeasured = np.clip((1 + _TELLING) * after, np.sqrt(after), 1)
        # Every nuisance in turn asks about the same contents.
        self._at = lru_cache(maxsize=1)(self._found)

    def shifts(self, columns: slice, contents: Floats) -> Floats:
        return self._at(contents.tobytes()).shifts[:, columns]

    def imitation(self, columns: slice, contents: Floats) -> Floats:
        return self._at(contents.tobytes()).imitations[columns]

    def measure(self, columns: slice, residuals: Floats) -> tuple[Floats, Floats]:
        return self._measures[columns] @ residuals, self._covariance[columns, columns]

    def _parted(self, shifts: Floats) -> tuple[Floats, Floats]:
        """In standard deviations: the shifts along each mode, and the remainders."""
        whitened = shifts / self._deviations
        scores = self._modes.T @ whitened
        return scores, whitened - self._modes @ (self._imitable * scores)

    def _found(self, contents: bytes) -> _Found:
        scores, left = self._parted(self._shifts.at(np.frombuffer(contents)))
        scores = scores * self._real_scores
        shifts = self._modes @ (self._imitable * scores) + left * self._real_left
        return _Found(shifts * self._deviations, (scores * self._unmeasured).T @ self._changes)


def _pilot(observation: Observation, parts: Parts) -> Floats:
    """Positive contents that roughly explain the counts, by expectation maximisation."""
    contents = parts.spread(parts.flat) if parts.simulated is None else parts.simulated
    counts, response = np.maximum(observation.counts, 0), observation.response
    total = max((counts - observation.offset).sum(), np.sqrt(counts.sum()), 1.0)
    contents = contents * (total / observation.signal(contents).sum())
    sensitivity = observation.exposure @ response
    # One count's worth of the start stays, so that no part is emptied.
    floor = contents / total
    for _ in range(_PILOT_STEPS):
        ratios = counts / np.maximum(observation.signal(contents) + observation.offset, 1e-100)
        gains = (ratios * observation.exposure) @ response / np.maximum(sensitivity, 1e-300)
        contents = np.maximum(contents * np.where(sensitivity > 0, gains, 1), floor)
    return np.asarray(contents)


def _real_in_blocks(scores: Floats, noise: Floats) -> Floats:
    """The factors that take the noise's share out of the variance, in ever larger runs of modes."""
    starts = np.append(0, 2 ** np.arange(2, max(int(np.log2(len(scores))), 2)))
    whole, false = (np.add.reduceat(each**2, starts) for each in (scores, noise))
    factors = np.sqrt(np.maximum(1 - false / np.maximum(whole, 1e-300), 0))
    return np.repeat(factors, np.diff(starts, append=len(scores)), axis=0)


def _real_remainder(left: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """For each column: the factor on it that best predicts the real remainder, and the share of
    its square that is real but not in that prediction."""
    whole, false = (left**2).sum(axis=0), (noise**2).sum(axis=0)
    real = np.maximum(1 - false / np.maximum(whole, 1e-300), 0)
    # The number of channels that the noise is spread over, from its kurtosis.
    squares = noise**2 / np.maximum(false, 1e-300)
    freedom = np.clip(3 / np.maximum((squares**2).sum(axis=0), 1e-300) - 2, 1, len(left))
    factors = np.where(whole > fdtri(freedom, freedom, 1 - _FALSE_ALARM) * false, real, 0)
    return factors, real - factors**2
