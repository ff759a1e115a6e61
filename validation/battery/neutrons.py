"""Spheres and foils in neutron fields. The rooms are the compendium's, unseen by the prior."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from unsmear import Detector, sphere_set
from unsmear.foundation.arrays import Floats
from unsmear.quantities.doses import DOSES, bin_averages, interpolate
from validation.battery.scoring import Family, Trial
from validation.compendium import Compendium

SETS = ("gsf", "ptb", "lanl")
RESPONSE_ERROR = 0.02
Random = np.random.Generator


def line(edges: Floats, energy: float) -> Floats:
    return np.histogram([energy], edges)[0].astype(float)


def shaped(edges: Floats, density: Callable[[Floats], Floats]) -> Floats:
    """From a density per lethargy, summing to 1."""
    points = np.exp(np.linspace(np.log(edges[:-1]), np.log(edges[1:]), 21)[1::2])
    contents = density(points).mean(axis=0) * np.diff(np.log(edges))
    return contents / contents.sum()


def maxwellian(edges: Floats, temperature: float, power: float = 2) -> Floats:
    return shaped(edges, lambda e: (e / temperature) ** power * np.exp(-e / temperature))


def slowing_down(edges: Floats, top: float, slope: float = 0) -> Floats:
    return shaped(edges, lambda e: e**slope * np.exp(-e / top) / (1 + (1.5e-7 / e) ** 3))


def measure(
    detector: Detector, field: Floats, random: Random, highest: float = 30_000, **options: Any
) -> Trial:
    """The protocol: a log-normal error on each sphere, and Poisson noise."""
    truth = field * highest / (detector.response @ field).max()
    errors = random.lognormal(0, RESPONSE_ERROR, len(detector.response))
    counts = random.poisson(detector.response @ truth * errors)
    request = {"detector": detector, "measurement": {"counts": counts}}
    return Trial(request | {"response_uncertainty": RESPONSE_ERROR} | options, truth)


class Rooms:
    """The compendium's spectra on one set's grid, in the order of their folds."""

    def __init__(self, compendium: Compendium, name: str, low: float = 0, high: float = 0.01):
        """Those that have from ``low`` to ``high`` of their fluence above 20 MeV."""
        self.detector, self._compendium = sphere_set(name), compendium
        self.edges = self.detector.bin_edges
        above = compendium.on(np.array([20, 1e4]))[:, 0]
        order = np.argsort(compendium.folds, kind="stable")
        self._chosen = order[((above >= low) & (above < high))[order]]
        self._spectra = compendium.on(self.edges)

    def __len__(self) -> int:
        return len(self._chosen)

    def family(
        self, name: str, trial: Callable[[Floats, Random], Trial], times: int = 2, **more: Any
    ) -> Family:
        def draw(random: Random, done: float) -> Trial:
            index = self._chosen[int(done * len(self) + 1e-9)]
            prior = self._compendium.held_out_priors[self._compendium.folds[index]]
            room = self._spectra[index]
            return trial(room / room.sum(), random)._replace(prior=prior)

        return Family(f"{self.detector.name}: {name}", draw, times * len(self), **more)

    def plain(self, name: str, times: int = 2, **options: Any) -> Family:
        return self.family(name, partial(measure, self.detector, **options), times)

    def with_line(self, share: float, energy: float, **options: Any) -> Family:
        def trial(room: Floats, random: Random) -> Trial:
            field = (1 - share) * room + share * line(self.edges, energy)
            return measure(self.detector, field, random, **options)

        named = "".join(f", {value}" for value in options.values())
        return self.family(f"a room with {share:.0%} at {energy:g} MeV{named}", trial)


def workplace_rooms(compendium: Compendium, name: str) -> Rooms:
    """A set without lead gets only the spectra with under 1% of their fluence above 20 MeV."""
    return Rooms(compendium, name, 0, 1 if name == "lanl" else 0.01)


def families(compendium: Compendium) -> Iterator[Family]:
    for name in SETS:
        yield workplace_rooms(compendium, name).plain("workplaces", 8)
        yield Rooms(compendium, name).plain("workplaces, named", 4, prior="workplace")
    gsf, ptb = Rooms(compendium, "gsf"), Rooms(compendium, "ptb")
    for share, energy in ((0.1, 14), (0.3, 14), (0.3, 5), (0.5, 0.024)):
        yield ptb.with_line(share, energy)
    yield gsf.with_line(0.1, 14, prior="generator")
    for name in ("gsf", "ptb"):
        yield Family(f"{name}: thermal, 0.3–1% fission", partial(_thermal, sphere_set(name)), 150)
        yield Family(f"{name}: a bare line", partial(_bare_line, sphere_set(name)), 150)
    hard = Rooms(compendium, "gsf", 0.05, 1)
    yield hard.plain("over 5% above 20 MeV, named", 4, prior="high_energy")
    yield ptb.family("hint with a third of the 14 MeV peak", partial(_weak_peak, ptb, 14))
    lanl = Rooms(compendium, "lanl", 0.05, 1)
    yield lanl.family("hint with a third of the cascade", partial(_weak_peak, lanl, None), 4)
    yield gsf.family("read four times", partial(_repeated, gsf.detector))
    yield gsf.family("beside a set with 30% calibration", partial(_two_sets, gsf.detector))
    for highest in (300, 3e6):
        yield gsf.plain(f"{highest:,.0f} counts", highest=highest)
    yield gsf.family("five spheres", partial(_five_spheres, gsf.detector))
    yield ptb.family("background as large as the signal", partial(_background, ptb.detector))
    yield gsf.family("the 15 or 18 inch sphere off", partial(_large_fault, gsf), correct=False)
    yield from sources()
    yield Family("Foils in a reactor", partial(_foils, False), 100)
    yield Family("Foils at a fusion source", partial(_foils, True), 100)


def sources() -> Iterator[Family]:
    """Generators and accelerator targets, in rooms that are made of simple shapes."""
    ptb, lanl, jinr = map(sphere_set, ("ptb", "lanl", "jinr"))
    yield Family("lanl: a broad peak at 15–35 MeV", partial(_beryllium, lanl, "auto"), 150)
    named = partial(_beryllium, jinr, "high_energy")
    yield Family("jinr: a broad peak at 15–35 MeV, named", named, 150)
    yield Family("jinr: a quasi-monoenergetic beam, named", partial(_lithium, jinr), 150)
    yield Family("ptb: D–D with some D–T", partial(_d_d, ptb, False), 150)
    yield Family("ptb: D–D with D–T that the hint lacks", partial(_d_d, ptb, True), 150)
    yield Family("ptb: a Maxwellian of 25 keV", partial(_stellar, ptb), 150)
    # No mix of the table's columns is quite such a line's response.
    yield Family("ptb: a line off its bin's centre", partial(_off_centre, ptb), 150, correct=False)


def _simple_room(edges: Floats, random: Random) -> Floats:
    parts = [
        maxwellian(edges, 2.6e-8),
        slowing_down(edges, random.uniform(0.1, 1), random.uniform(0, 0.15)),
        maxwellian(edges, random.uniform(0.3, 1.4), 1.5),
    ]
    return np.asarray(random.dirichlet([1, 1.5, 2]) @ parts)


def _log_normal(edges: Floats, energy: float, width: float) -> Floats:
    return shaped(edges, lambda e: np.exp(-((np.log(e / energy) / width) ** 2) / 2))


def _beryllium(detector: Detector, prior: str, random: Random, done: float) -> Trial:
    edges = detector.bin_edges
    field = _log_normal(edges, random.uniform(15, 35), 0.4) + 0.1 * _simple_room(edges, random)
    return measure(detector, field, random, prior=prior)


def _lithium(detector: Detector, random: Random, done: float) -> Trial:
    edges, energy = detector.bin_edges, 10 ** random.uniform(1.5, 2.3)
    field = _log_normal(edges, energy, 0.05) + shaped(edges, lambda e: e * (e < energy))
    return measure(detector, field, random, prior="high_energy")


def _d_d(detector: Detector, hinted: bool, random: Random, done: float) -> Trial:
    edges = detector.bin_edges
    known = line(edges, 2.45) + 0.3 * _simple_room(edges, random)
    field = known + 0.05 * 8 ** random.random() * line(edges, 14.1)
    return measure(detector, field, random, initial_spectrum=known if hinted else None)


def _stellar(detector: Detector, random: Random, done: float) -> Trial:
    return measure(detector, maxwellian(detector.bin_edges, 0.025), random)


def _off_centre(detector: Detector, random: Random, done: float) -> Trial:
    return exact_line(detector, random.choice([0.144, 0.565, 1.2, 14.8]), random)


def exact_line(detector: Detector, energy: float, random: Random) -> Trial:
    """With the response and the dose of that very energy, not its bin's, and 2% from a room."""
    edges, at, curve = detector.bin_edges, np.array([energy]), DOSES["h10"].curve
    column = np.hstack([interpolate(at, detector.bin_centres, row) for row in detector.response])
    own, room = line(edges, energy), 0.02 * _simple_room(edges, random)
    exact = detector.replace(response=np.where(own, column[:, None], detector.response))
    trial = measure(exact, own + room, random)
    doses = np.where(own, interpolate(at, *curve), bin_averages(*curve, edges))
    return trial._replace(request=trial.request | {"detector": detector}, dose=doses @ trial.truth)


def faulty(rooms: Rooms, times: int = 6) -> Family:
    def trial(room: Floats, random: Random) -> Trial:
        found = measure(rooms.detector, room, random)
        counts = found.request["measurement"]["counts"]
        counts[random.integers(len(counts))] *= 2 ** random.uniform(-1, 1)
        return found

    return rooms.family("any sphere off by 0.5 to 2", trial, times, correct=False)


def _thermal(detector: Detector, random: Random, done: float) -> Trial:
    edges, share = detector.bin_edges, random.uniform(0.003, 0.01)
    slow = maxwellian(edges, random.uniform(2.5e-8, 3.5e-8))
    return measure(detector, slow + share * maxwellian(edges, 1.35, 1.5), random)


def _bare_line(detector: Detector, random: Random, done: float) -> Trial:
    energy = random.choice([0.024, 0.144, 0.565, 1.2, 2.5, 5, 14.8])
    return measure(detector, line(detector.bin_edges, energy), random)


def _weak_peak(rooms: Rooms, energy: float | None, room: Floats, random: Random) -> Trial:
    peak = room * (rooms.edges[:-1] > 19) if energy is None else 0.43 * line(rooms.edges, energy)
    rest = room - peak if energy is None else room * rooms.detector.response.any(axis=0)
    return measure(rooms.detector, rest + peak, random, initial_spectrum=rest + peak / 3)


def _repeated(detector: Detector, room: Floats, random: Random) -> Trial:
    truth = measure(detector, room, random).truth
    expected = detector.response @ truth * random.lognormal(0, RESPONSE_ERROR, 10)
    tiled = detector.replace(response=np.tile(detector.response, (4, 1)), channels=None)
    request = {"detector": tiled, "measurement": {"counts": random.poisson(np.tile(expected, 4))}}
    return Trial(request | {"response_uncertainty": RESPONSE_ERROR}, truth)


def _two_sets(detector: Detector, room: Floats, random: Random) -> Trial:
    first = measure(detector, room, random)
    inputs = []
    for error in (0.01, 0.3):
        counts = measure(detector, room, random).request["measurement"]["counts"]
        inputs.append(
            {
                "detector": detector.replace(calibration_uncertainty=error),
                "measurement": {"counts": np.round(counts * random.lognormal(0, error))},
            }
        )
    return Trial({"inputs": inputs, "response_uncertainty": RESPONSE_ERROR}, first.truth)


def _five_spheres(detector: Detector, room: Floats, random: Random) -> Trial:
    trial = measure(detector, room, random)
    counts = dict(zip(detector.channels, trial.request["measurement"]["counts"], strict=True))
    kept = {name: counts[name] for name in ("0in", "3in", "5in", "8in", "12in")}
    return trial._replace(request=trial.request | {"measurement": {"counts": kept}})


def _background(detector: Detector, room: Floats, random: Random) -> Trial:
    trial = measure(detector, room, random)
    measurement, floor = trial.request["measurement"], detector.response @ trial.truth
    measurement["counts"] += random.poisson(floor)
    measurement["background"] = {"counts": random.poisson(floor)}
    return trial


def _large_fault(rooms: Rooms, room: Floats, random: Random) -> Trial:
    trial = measure(rooms.detector, room, random)
    trial.request["measurement"]["counts"][random.choice([-1, -2])] *= random.choice([0.7, 2])
    return trial


def foils(random: Random, count: int) -> Detector:
    """Captures with a resonance, some under cadmium, and threshold reactions."""
    edges = np.append(np.geomspace(1e-9, 1, 46), np.linspace(1.5, 20, 38))
    energies, rows = np.sqrt(edges[1:] * edges[:-1]), []
    for index in range(count):
        if index % 3:
            threshold = 10 ** random.uniform(-0.3, 1.1)
            rise = 1 - np.exp(-np.maximum(energies / threshold - 1, 0) * random.uniform(1, 4))
            rows.append(rise / (1 + (energies / (threshold + random.uniform(8, 30))) ** 4))
        else:
            resonance = np.exp(-(np.log(energies / 10 ** random.uniform(-6, -3)) ** 2) / 0.3)
            covered = energies > 5e-7 * (index % 2)
            rows.append((np.sqrt(2.5e-8 / energies) + random.uniform(0.1, 2) * resonance) * covered)
    units = {"particle": "neutron", "energy_unit": "MeV", "response_unit": "cm2"}
    return Detector(response=rows, edges=edges, **units)


def _foils(fusion: bool, random: Random, done: float) -> Trial:
    # Each set serves for several fields, as it would in a laboratory.
    stage = int(12 * done)
    detector = foils(np.random.default_rng(stage), 6 + stage)
    edges = detector.bin_edges
    parts = [
        maxwellian(edges, random.uniform(2.5e-8, 5e-8)),
        slowing_down(edges, random.uniform(0.1, 1), random.uniform(-0.05, 0.4)),
        maxwellian(edges, 10 ** random.uniform(-1.3, -0.3)),
        line(edges, 14.1) if fusion else maxwellian(edges, random.uniform(1.2, 1.5), 1.5),
    ]
    return measure(detector, random.dirichlet([0.5, 1, 0.5, 1.5]) @ parts, random, 1e6)
