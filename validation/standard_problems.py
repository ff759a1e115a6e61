"""Every method on the standard problems of particle physics, by ISE and by coverage.

    python -m validation.standard_problems [--trials 40] [PROBLEM ...]

Each trial draws fresh data and a fresh simulation, and every method unfolds that same pair.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.special import ndtr

import unsmear
from unsmear.foundation.arrays import Floats
from validation.battery.scoring import print_table

Random = np.random.Generator
Draw = Callable[[Random, int], tuple[Floats, Floats]]
"""The true and the measured values of so many events, with NaN for a fake and for a lost event."""

METHODS = {
    "`entropy-mise`": {"method": "entropy-mise"},
    "`mlem-bs`": {"method": "mlem-bs"},
    "`iterative-bayes`": {"method": "iterative-bayes"},
    "`tikhonov`": {"method": "tikhonov"},
    "`tikhonov`, global correlation": {"method": "tikhonov", "criterion": "global_correlation"},
    "`tikhonov`, τ = 0": {"method": "tikhonov", "regularization": 0},
    "`gravel`": {"method": "gravel"},
    "`maxed`": {"method": "maxed"},
    "`iterative-bayes`, published": {"method": "iterative-bayes", "recipe": "published"},
    "`tikhonov`, published": {"method": "tikhonov", "recipe": "published"},
}


@dataclass(frozen=True)
class Problem:
    real: Draw
    events: int
    simulated: Draw
    simulated_events: int
    true_edges: tuple[float, ...]
    measured_edges: tuple[float, ...]
    relative: bool = False
    """Whether errors count relative to each bin, as they must on a spectrum that spans decades."""
    weights: Callable[[Floats], Floats] | None = None
    """Of the simulated events, by their true value."""
    expected: Callable[[], tuple[Floats, Floats]] | None = None
    """The shares of the true bins and of the channels, where events are too many to draw."""


def _from_density(density: Callable[[Floats], Floats], grid: Floats, draws: Floats) -> Floats:
    cumulative = np.append(0, np.cumsum(density((grid[1:] + grid[:-1]) / 2) * np.diff(grid)))
    return np.interp(draws, cumulative / cumulative[-1], grid)


def _blobel_density(x: Floats) -> Floats:
    peaks = (1, 0.4, 2), (10, 0.8, 0.2), (5, 1.5, 0.2)
    return sum(height * width**2 / ((x - at) ** 2 + width**2) for height, at, width in peaks)


def _blobel(density: Callable[[Floats], Floats], random: Random, count: int):
    truth = _from_density(density, np.linspace(0, 2, 2001), random.random(count))
    accepted = random.random(count) < 1 - (truth - 1) ** 2 / 2
    return truth, np.where(accepted, random.normal(truth - 0.05 * truth**2, 0.1), np.nan)


def _roounfold(real: bool, random: Random, count: int):
    # ROOT's Breit–Wigner takes the full width, 2.5.
    truth = random.normal(0, 2, count) if real else 0.3 + 1.25 * random.standard_cauchy(count)
    accepted = random.random(count) < 0.3 + 0.035 * (truth + 10)
    return truth, np.where(accepted, random.normal(truth - 2.5, 0.2), np.nan)


def _tunfold(background: float, mass: float, width: float, random: Random, count: int):
    lowest = np.arctan(-mass / width)
    signal = mass + width * np.tan(random.uniform(lowest, np.pi / 2, count))
    fake = random.random(count) < background
    values = np.where(fake, 2.4 * random.pareto(1.9, count), signal)
    wide = random.random(count) < 0.1
    measured = random.normal(values + 0.03 * wide, np.where(wide, 0.5, 0.1))
    return np.where(fake, np.nan, values), measured


_JET_GRID = np.geomspace(60, 4000, 4001)
_JET_EDGES, _JET_CHANNELS = np.geomspace(100, 2500, 21), np.geomspace(100, 2500, 41)


def _jet_density(power: float, momenta: Floats) -> Floats:
    return momenta**-power * (1 - momenta / 6500) ** 6


def _jet_blur(momenta: Floats) -> Floats:
    return np.hypot(0.04, 0.7 / np.sqrt(momenta))


def _jets(random: Random, count: int):
    """Flat in the logarithm, and weighted to the spectrum, as jets are simulated."""
    truth = np.exp(random.uniform(*np.log(_JET_GRID[[0, -1]]), count))
    measured = truth * np.exp(_jet_blur(truth) * random.standard_normal(count))
    return truth, np.where(random.random(count) < 0.95, measured, np.nan)


@cache
def _jet_shares() -> tuple[Floats, Floats]:
    points = np.sqrt(_JET_GRID[1:] * _JET_GRID[:-1])
    shares = _jet_density(4.4, points) * points
    below = np.interp(_JET_EDGES, _JET_GRID, np.append(0, np.cumsum(shares)))
    response = np.diff(ndtr(np.log(_JET_CHANNELS[:, None] / points) / _jet_blur(points)), axis=0)
    return np.diff(below) / np.ptp(below), 0.95 * response @ shares / np.ptp(below)


def _even(low: float, high: float, bins: int) -> tuple[float, ...]:
    return tuple(np.linspace(low, high, bins + 1))


PROBLEMS = {
    "Blobel": Problem(
        partial(_blobel, _blobel_density),
        5_000,
        partial(_blobel, np.ones_like),
        100_000,
        _even(0, 2, 20),
        _even(0, 2, 40),
    ),
    "RooUnfold": Problem(
        partial(_roounfold, True),
        10_000,
        partial(_roounfold, False),
        100_000,
        # Below −7.5, the shift takes nearly every event out of the measured range.
        _even(-7.5, 10, 35),
        _even(-10, 10, 40),
    ),
    "testUnfold1": Problem(
        partial(_tunfold, 0.4, 3.8, 0.15),
        100_000,
        partial(_tunfold, 0.3, 4.0, 0.2),
        1_000_000,
        _even(0, 10, 100),
        _even(0, 10, 250),
    ),
    "Jets": Problem(
        _jets,
        20_000_000,
        _jets,
        2_000_000,
        tuple(_JET_EDGES),
        tuple(_JET_CHANNELS),
        relative=True,
        weights=lambda truth: truth * _jet_density(4.1, truth),
        expected=_jet_shares,
    ),
}


@cache
def shares(problem: Problem) -> tuple[Floats, Floats]:
    """Of nature's events, in each true bin and in each channel."""
    if problem.expected is not None:
        return problem.expected()
    random, size, rounds = np.random.default_rng(0), 1_000_000, 1 + problem.events // 5_000
    edges, found = (problem.true_edges, problem.measured_edges), [0, 0]
    for _ in range(rounds):
        for axis, values in enumerate(problem.real(random, size)):
            found[axis] += np.histogram(values[~np.isnan(values)], edges[axis])[0]
    return found[0] / (size * rounds), found[1] / (size * rounds)


def trial(problem: Problem, seed: int) -> dict[str, object]:
    """The arguments of ``unfold``. What is measured outside the channels is lost."""
    random, edges = np.random.default_rng([seed, problem.events]), problem.measured_edges
    truth, measured = problem.simulated(random, problem.simulated_events)
    measured[(measured < edges[0]) | (measured > edges[-1])] = np.nan
    kept = ~(np.isnan(truth) & np.isnan(measured))
    weights = None if problem.weights is None else problem.weights(truth[kept])
    simulation = unsmear.Simulation(truth=truth[kept], measured=measured[kept], weights=weights)
    counts = random.poisson(problem.events * shares(problem)[1])
    return {
        "simulation": simulation,
        "measurement": {"counts": counts, "channel_edges": edges},
        "true_edges": problem.true_edges,
        "checks": False,
        "smearing": False,
    }


def score(problem: Problem, result: unsmear.Result) -> list[float]:
    """The ISE against the binned truth, how often bins and total are held, and the verdict."""
    seen = np.ones(len(result.spectrum), bool)
    seen[result.unconstrained_bins] = False
    truth = problem.events * shares(problem)[0]
    misses, widths = (result.spectrum - truth)[seen], np.diff(problem.true_edges)[seen]
    if problem.relative:
        error = np.mean((misses / truth[seen]) ** 2)
    else:
        error = (misses / truth.sum()) ** 2 @ (1 / widths)
    held = ((result.ci_low <= truth) & (truth <= result.ci_high))[seen & (truth >= 1)]
    total = result.integrals["total"]
    total_held = total.ci_low <= truth[seen].sum() <= total.ci_high
    return [error, held.mean(), total_held, result.verdict == "ok"]


def column(problem: Problem, trials: int) -> list[str]:
    """A cell for each method."""
    scores = np.empty((trials, len(METHODS), 4))
    for seed in range(trials):
        arguments = trial(problem, seed)
        scores[seed] = [
            score(problem, unsmear.unfold(**arguments, **options)) for options in METHODS.values()
        ]
    return [
        f"{float(f'{1e3 * error:.3g}'):g}; " + ", ".join(f"{100 * share:.0f}" for share in shares)
        for error, *shares in scores.mean(axis=0)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--trials", type=int, default=40)
    given = parser.parse_args()
    columns = [column(PROBLEMS[name], given.trials) for name in given.problems]
    print_table(["Method", *given.problems], list(zip(METHODS, *columns, strict=True)))
