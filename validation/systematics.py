"""Coverage when nature's energy scale, resolution and backgrounds differ as their errors state.

python -m validation.systematics [--trials 200] [--case NAME]

Each trial draws a new simulation, new values of all four nuisances and new data. The simulated
spectrum has another shape than nature's.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import unsmear
from unsmear.foundation.arrays import Floats

SCALE, RESOLUTION = 0.02, 0.1
BACKGROUNDS = {"flat": 0.2, "falling": 0.1}
METHODS: dict[str, dict[str, Any]] = {
    "entropy-mise": {},
    "mlem-bs": {},
    "tikhonov": {"regularization": 0},
}
Draw = Callable[[np.random.Generator, int], Floats]


class Case(NamedTuple):
    nature: Draw
    simulated: Draw
    width: Callable[[Floats], Floats]
    edges: Floats
    channel_edges: Floats
    events: int
    simulated_events: int


def _jets(power: float) -> Draw:
    return lambda random, count: 60 * (1 + random.pareto(power - 1, count))


def _peak(share: float, centre: float) -> Draw:
    def draw(random: np.random.Generator, count: int) -> Floats:
        peak = random.normal(centre, 1.0, count)
        return np.where(random.random(count) < share, peak, 1 + random.exponential(6, count))

    return draw


_JETS = (
    _jets(4.3),
    _jets(4),
    lambda truth: np.hypot(0.8 * np.sqrt(truth), 0.04 * truth),
    np.geomspace(80, 600, 11),
    np.geomspace(80, 600, 21),
)
_PEAK = (
    _peak(0.3, 9.7),
    _peak(0.2, 10),
    lambda truth: 0.5 + 0 * truth,
    np.linspace(4, 16, 13),
    np.linspace(4, 16, 25),
)
CASES = {
    "jets": Case(*_JETS, 100_000, 500_000),
    "peak": Case(*_PEAK, 20_000, 200_000),
    "peak, small simulation": Case(*_PEAK, 100_000, 50_000),
}


def trial(case: Case, random: np.random.Generator) -> tuple[dict[str, Any], Floats, Floats]:
    """The arguments of `unfold`, the true contents, and nature's scale and resolution in σ."""

    def detector(truth: Floats) -> Callable[[float, float], Floats]:
        errors = random.normal(size=len(truth)) * case.width(truth)
        errors[random.random(len(truth)) > 0.85] = np.nan
        return lambda scale, blur: (truth + errors * (1 + RESOLUTION * blur)) * (1 + SCALE * scale)

    simulated = case.simulated(random, case.simulated_events)
    measure = detector(simulated)
    variations = {
        "scale": {"measured": measure(1, 0), "down": {"measured": measure(-1, 0)}},
        "smearing": {"measured": measure(0, 1)},
    }
    nuisances = random.normal(size=2)
    measured = detector(case.nature(random, random.poisson(case.events)))(*nuisances)
    counts = np.histogram(measured[~np.isnan(measured)], case.channel_edges)[0]
    falling = np.geomspace(1, 0.01, len(counts))
    shapes = {"flat": np.full(len(counts), 0.002), "falling": 0.1 * falling / falling.sum()}
    backgrounds = {}
    for name, size in BACKGROUNDS.items():
        expected = 0.3 * case.events * shapes[name]
        counts = counts + random.poisson(expected * max(1 + size * random.normal(), 0))
        backgrounds[name] = {
            "net_counts": expected,
            "uncertainties": 1e-3 * expected,
            "scale_uncertainty": size,
        }
    arguments = {
        "simulation": {"truth": simulated, "measured": measure(0, 0), "variations": variations},
        "measurement": {
            "counts": counts,
            "channel_edges": case.channel_edges,
            "backgrounds": backgrounds,
        },
        "true_edges": case.edges,
        "response_uncertainty": 0,
        "checks": False,
        "smearing": False,
    }
    return arguments, expected_contents(case), nuisances


_EXPECTED: dict[int, Floats] = {}


def expected_contents(case: Case) -> Floats:
    if id(case) not in _EXPECTED:
        random, blocks, size = np.random.default_rng(0), 10, 2_000_000
        counts = sum(np.histogram(case.nature(random, size), case.edges)[0] for _ in range(blocks))
        _EXPECTED[id(case)] = np.asarray(counts) * case.events / (blocks * size)
    return _EXPECTED[id(case)]


def rows(name: str, methods: list[str], trials: int) -> Iterator[str]:
    found: dict[str, list[list[float]]] = {method: [] for method in methods}
    for seed in range(trials):
        arguments, truth, nuisances = trial(CASES[name], np.random.default_rng([1, seed]))
        for method in methods:
            result = unsmear.unfold(method=method, **arguments, **METHODS[method])
            total, scale = result.integrals["total"], result.nuisances["scale"]
            found[method].append(
                [
                    np.mean((result.ci_low <= truth) & (truth <= result.ci_high)),
                    (total.ci_low or 0) <= truth.sum() <= (total.ci_high or 0),
                    abs(scale.value - nuisances[0]) < 1.96 * scale.uncertainty,
                    result.verdict == "poor_fit",
                ]
            )
    for method, values in found.items():
        shares = " | ".join(f"{share:.1%}" for share in np.mean(values, axis=0))
        yield f"| {name} | `{method}` | {shares} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--method", choices=METHODS, action="append")
    given = parser.parse_args()
    print("| Case | Method | Bins | Total | Fitted scale | `poor_fit` |\n" + "| --- " * 6 + "|")
    for name in given.case or CASES:
        print(*rows(name, given.method or list(METHODS), given.trials), sep="\n", flush=True)


if __name__ == "__main__":
    main()
