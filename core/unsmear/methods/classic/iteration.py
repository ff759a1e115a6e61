"""Methods that multiply each bin by a factor, again and again: GRAVEL and iterative Bayes."""

from abc import abstractmethod

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.methods.classic.models import StopDiagnostics, StopReason
from unsmear.methods.classic.system import FLOPS, Estimate, Solver, System, Tick

TINY = 1e-100
# A fit that stops at a χ² seldom needs more.
_USUAL_ITERATIONS = 200
# The derivative is exact over as many iterations as this much arithmetic pays for.
_EXACT_FLOPS, _FEWEST_EXACT = 1e10, 8


class Step:
    """One iteration on one system."""

    @abstractmethod
    def advance(self, contents: Floats, nets: Floats) -> Floats:
        """For one spectrum, or for each row of many."""

    @abstractmethod
    def slopes(self, contents: Floats) -> tuple[Floats, Floats]:
        """The next iterate's derivatives by this one, and by the measured counts."""


class Iteration(Solver):
    weighs_channels_alone = True

    def __init__(self, most: int, chi2_per_channel: float | None, stops_at_chi2: bool) -> None:
        self._most, self._per_channel, self._stops = most, chi2_per_channel, stops_at_chi2

    @abstractmethod
    def step_for(self, system: System) -> Step: ...

    def counts_of(self, system: System) -> Floats:
        """Those that it iterates towards."""
        return system.corrected

    def solve(self, system: System, tick: Tick) -> Estimate:
        step, contents, counts = self.step_for(system), system.start, self.counts_of(system)
        target = system.target(self._per_channel) if self._stops else None
        history = [system.chi2(contents)]
        best = (history[0] if system.is_fitted else np.inf), 0, contents
        reason: StopReason = "max_iterations"
        for count in range(1, self._most + 1):
            tick()
            contents = _flushed(step.advance(contents, counts))
            history.append(system.chi2(contents))
            if target is not None and history[-1] <= target:
                reason = "chi2"
                break
            if history[-1] < best[0]:
                best = history[-1], count, contents
        # Neither method minimises this χ², so the last iterate may be far from the best.
        chosen_by_us = self._per_channel is None and system.usual_chi2 is not None
        if reason != "chi2" and chosen_by_us and best[1] < count:
            reason, (_, count, contents) = "lowest_chi2", best
        diagnostics = StopDiagnostics(
            start=system.on_all_bins(system.start),
            iterations=count,
            stop_reason=reason,
            chi2_target=target,
            chi2_history=np.array(history[: count + 1]),
        )
        return Estimate(contents, diagnostics)

    def gain(self, system: System, estimate: Estimate, tick: Tick) -> Floats:
        """Through every iteration. The iterates change ever more slowly, so on a large system the
        later ones share their slopes, in runs that double in length."""
        step, contents, counts = self.step_for(system), system.start, self.counts_of(system)
        channels, bins = system.matrix.shape
        exact = max(int(_EXACT_FLOPS / (4 * channels * bins**2)), _FEWEST_EXACT)
        gain, done, total = np.zeros((bins, channels)), 0, iterations_of(estimate)
        while done < total:
            doublings = min(2 * done // exact or 1, total - done).bit_length() - 1
            for index in range(2**doublings):
                tick()
                if index == 2**doublings // 2:
                    by_contents, by_counts = step.slopes(contents)
                contents = _flushed(step.advance(contents, counts))
            for _ in range(doublings):
                tick()
                by_counts = by_counts + by_contents @ by_counts
                by_contents = _flushed(by_contents @ by_contents)
            gain = _flushed(by_counts + by_contents @ gain)
            done += 2**doublings
        return gain

    def seconds(self, channels: int, bins: int) -> tuple[float, float]:
        count = self.expected_iterations
        solving = count * (4e-5 + 3e-9 * channels * bins)
        each = 4 * channels * bins**2
        runs = min(count * each, 4 * max(_EXACT_FLOPS, 2 * _FEWEST_EXACT * each))
        return solving, 2 * solving + runs / FLOPS

    @property
    def expected_iterations(self) -> int:
        stops_early = self._stops and self._per_channel is None
        return (
            min(self._most, max(_USUAL_ITERATIONS, self._most // 5)) if stops_early else self._most
        )


def iterations_of(estimate: Estimate) -> int:
    assert isinstance(estimate.diagnostics, StopDiagnostics)
    return estimate.diagnostics.iterations


def _flushed(values: Floats) -> Floats:
    """What keeps shrinking would end as denormal numbers, which are very slow."""
    values[np.abs(values) < TINY] = 0
    return values
