"""Coverage with each error that a measurement can state: python -m validation.laboratory [TRIALS]

Nature draws the error from its stated size. Each family is unfolded with the error stated, and
again without it, to show that the error matters.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import unsmear
from unsmear.foundation.arrays import Floats
from unsmear.inputs.reference_fields import reference_field
from validation.battery.neutrons import maxwellian, slowing_down
from validation.battery.scoring import Trial, print_table, score
from validation.entropy_cases import bump, smearing

Random = np.random.Generator
Draw = Callable[[Random], tuple[Trial, dict[str, Any]]]
"""Also gives what changes in the request if the error is not stated."""

GSF = unsmear.sphere_set("gsf")
EDGES = np.linspace(0, 10, 11)
CHANNELS = np.linspace(0, 10, 31)
BLUR = {"response": 0.8 * smearing(EDGES, CHANNELS, 0.5), "edges": EDGES, "channel_edges": CHANNELS}
_PLACES = (CHANNELS[1:] + CHANNELS[:-1]) / 2
TEMPLATES = {"falling": 3000 * np.exp(-_PLACES / 3), "peaking": 1500 * bump(_PLACES, 6, 1.5) + 50}


def room(random: Random, detector: unsmear.Detector = GSF, highest: float = 30_000) -> Floats:
    """A thermal peak, a slope and a fast peak, in any proportion."""
    edges, temperature = detector.bin_edges, random.uniform(0.3, 1.5)
    parts = [
        maxwellian(edges, 2.5e-8),
        slowing_down(edges, temperature, random.uniform(-0.05, 0.2)),
        maxwellian(edges, temperature, 1.5),
    ]
    field = random.dirichlet([1, 2, 2]) @ np.array(parts)
    return field * highest / (detector.response @ field).max()


def readings(random: Random, field: Floats, detector: unsmear.Detector = GSF) -> Floats:
    """Before counting, with the 3% by which the built-in responses may be off."""
    return detector.response @ field * random.lognormal(0, 0.03, len(detector.response))


def spheres(field: Floats, fields: dict[str, Any], *errors: str) -> tuple[Trial, dict[str, Any]]:
    without = {name: value for name, value in fields.items() if name not in errors}
    return Trial({"detector": GSF, "measurement": fields}, field), {"measurement": without}


def dead_time(random: Random) -> tuple[Trial, dict[str, Any]]:
    """Each counter is followed count by count. The fullest loses a third."""
    field, dead = room(random, highest=600), 1 / 1200
    waits = dead + random.exponential(1 / readings(random, field), (700, len(GSF.response)))
    counts = (np.cumsum(waits, axis=0) - dead < 1).sum(axis=0)
    return spheres(field, {"counts": counts, "live_time": 1, "dead_time": dead}, "dead_time")


def factor(name: str, error: str, each: bool, random: Random) -> tuple[Trial, dict[str, Any]]:
    field, size = room(random), len(GSF.response) if each else None
    stated = random.uniform(0.7, 1.4, size)
    true = stated * random.lognormal(0, 0.1, size)
    counts = random.poisson(readings(random, field) * true ** (1 if name == "monitor" else -1))
    return spheres(field, {"counts": counts, name: stated, error: 0.1}, error)


def shadow_cone(random: Random) -> tuple[Trial, dict[str, Any]]:
    field, size = room(random), len(GSF.response)
    scattered = GSF.response @ room(random, highest=20_000)
    monitor, cone_monitor = random.lognormal(0, 0.05, (2, size))
    cone = {"counts": random.poisson(scattered * cone_monitor / 2), "monitor": np.full(size, 0.5)}
    counts = random.poisson((readings(random, field) + scattered) * monitor)
    fields = {"counts": counts, "monitor": np.ones(size), "monitor_uncertainty": 0.05}
    return spheres(field, fields | {"background": cone}, "monitor_uncertainty")


def repeats(unsteady: float, random: Random) -> tuple[Trial, dict[str, Any]]:
    field = room(random)
    drift = random.lognormal(0, unsteady, (3, len(GSF.response)))
    counts = random.poisson(readings(random, field) * drift)
    fields = {"counts": counts[0], "repeats": [{"counts": each} for each in counts[1:]]}
    summed = {"counts": counts.sum(axis=0), "live_time": 3}
    return spheres(field, fields)[0], {"measurement": summed}


def calibrated(name: str, other: str | None, random: Random) -> tuple[Trial, dict[str, Any]]:
    """Each sphere is up to 15% off, and its response is also tilted and bent along the energy."""
    nominal = unsmear.sphere_set(name)
    size, places = len(nominal.response), np.linspace(-1, 1, nominal.response.shape[1])
    shapes = random.normal(0, 0.03, (size, 2)) @ [places, np.cos(np.pi * places)]
    true = nominal.response * random.uniform(0.85, 1.15, (size, 1)) * np.exp(shapes)
    on_bins = partial(_field, nominal)
    counts = random.poisson(true @ on_bins("Cf-252") * 3e5 * random.lognormal(0, 0.02))
    detector = unsmear.calibrate(
        nominal,
        {"counts": counts, "live_time": 1000},
        initial_spectrum="Cf-252",
        fluence_rate=300,
        calibration_uncertainty=0.02,
    )
    field = room(random, nominal) if other is None else 1e5 * on_bins(other)
    request = {"detector": detector, "measurement": {"counts": random.poisson(true @ field)}}
    return Trial(request, field), {"detector": nominal}


def _field(detector: unsmear.Detector, name: str) -> Floats:
    return reference_field(name).contents_on(detector.bin_edges, "MeV")


def _signal(random: Random) -> Floats:
    centres = EDGES[1:] - 0.5
    peak = bump(centres, random.uniform(3, 7), random.uniform(1, 2))
    return 3000 * (np.exp(-centres / random.uniform(3, 10)) + peak)


def backgrounds(free: bool, method: str, random: Random) -> tuple[Trial, dict[str, Any]]:
    """A free one needs channels that the signal leaves empty, as a sideband is."""
    truth, detector = _signal(random), BLUR | {"response_uncertainty": 0}
    scales = random.normal(1, 0.2, 2).clip(0)
    sizes: list[float | str] = [0.2, 0.2]
    if free:
        scales[0], sizes[0] = np.exp(random.uniform(-1, 1)), "free"
        truth = truth[3:]
        detector |= {"response": BLUR["response"][:, 3:], "edges": EDGES[3:]}
    counts = random.poisson(detector["response"] @ truth + scales @ np.array([*TEMPLATES.values()]))
    runs = {
        name: {"counts": random.poisson(5 * template), "live_time": 5}
        for name, template in TEMPLATES.items()
    }
    stated = {
        name: run | {"scale_uncertainty": size}
        for (name, run), size in zip(runs.items(), sizes, strict=True)
    }
    fields = {"counts": counts, "live_time": 1}
    request = {"method": method, "detector": detector}
    trial = Trial(request | {"measurement": fields | {"backgrounds": stated}}, truth)
    return trial, {"measurement": fields | {"backgrounds": runs}}


def covariance(method: str, random: Random) -> tuple[Trial, dict[str, Any]]:
    truth = _signal(random)
    signal = BLUR["response"] @ truth
    nearness = np.exp(-np.abs(_PLACES - _PLACES[:, None]) / 3)
    matrix = np.diag(signal) + 0.05**2 * np.outer(signal, signal) * nearness
    values = random.multivariate_normal(signal, matrix)
    request = {"method": method, "detector": BLUR | {"response_uncertainty": 0}}
    trial = Trial(request | {"measurement": {"net_counts": values, "covariance": matrix}}, truth)
    return trial, {"measurement": {"net_counts": values, "uncertainties": matrix.diagonal() ** 0.5}}


_MONITOR = partial(factor, "monitor", "monitor_uncertainty")
_CORRECTION = partial(factor, "corrections", "correction_uncertainty")
FAMILIES: dict[str, Draw] = {
    "Dead time, up to a third lost": dead_time,
    "A correction for each sphere, 10%": partial(_CORRECTION, True),
    "One correction for all, 10%": partial(_CORRECTION, False),
    "A monitor reading for each sphere, 10%": partial(_MONITOR, True),
    "One monitor reading for all, 10%": partial(_MONITOR, False),
    "A shadow cone with its own monitor, 5%": shadow_cone,
    "Three repeats, steady": partial(repeats, 0.0),
    "Three repeats, unsteady by 10%": partial(repeats, 0.1),
    "`gsf` calibrated in Cf-252; rooms": partial(calibrated, "gsf", None),
    "`ptb` calibrated in Cf-252; rooms": partial(calibrated, "ptb", None),
    "`gsf` calibrated in Cf-252; Am-Be": partial(calibrated, "gsf", "Am-Be"),
}
for _method in ("mlem-bs", "entropy-mise"):
    FAMILIES[f"Two backgrounds of 20%, `{_method}`"] = partial(backgrounds, False, _method)
    FAMILIES[f"One of 20% and one free, `{_method}`"] = partial(backgrounds, True, _method)
    FAMILIES[f"Channels correlated at 5%, `{_method}`"] = partial(covariance, _method)


def coverage(name: str, trials: int, variant: str = "stated") -> dict[str, float]:
    """The share of trials that hold the truth, whatever their verdict, and that are `ok`.

    With the variant `shape known`, no prior adds to an interval, so the errors alone set its width.
    """
    random, found = np.random.default_rng(list(name.encode())), []
    for _ in range(trials):
        trial, without = FAMILIES[name](random)
        known = {"initial_spectrum": {"values": trial.truth, "uncertainty": 0.001}}
        changes = {"stated": {}, "not stated": without, "shape known": known}[variant]
        found.append(score(*trial.run(**changes)))
    ok, dose, total, bins, *_ = np.mean(found, axis=0)
    return {"dose": dose, "total": total, "bins": bins, "ok": ok}


def main(trials: int = 400, only: str = "") -> None:
    rows = []
    for name in (name for name in FAMILIES if only in name):
        stated, plain = coverage(name, trials), coverage(name, trials // 4, "not stated")
        figures = [*stated.values(), coverage(name, trials, "shape known")["total"], plain["total"]]
        rows.append([name, *("" if np.isnan(each) else f"{each:.0%}" for each in figures)])
    titles = ["H\\*(10)", "Total", "Bins", "`ok`", "Total, shape known", "Total, not stated"]
    print_table(["Error", *titles], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:3])
