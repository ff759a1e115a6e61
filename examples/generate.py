"""Write the example files. All are synthetic, so their true spectra are known.

Run it from anywhere: python examples/generate.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import gammainc, ndtr

from unsmear import sphere_set
from unsmear.foundation.arrays import Floats
from unsmear.quantities.doses import DOSES, bin_averages


def _moderated_fission(thermal: float, slowing: float, fast: float) -> Floats:
    """The GSF spheres' rates, for so many neutrons of each kind per cm² and second."""
    detector = sphere_set("gsf")
    energy = detector.energies
    assert energy is not None
    parts = (
        (thermal, (energy / 2.53e-8) ** 2 * np.exp(-energy / 2.53e-8)),
        (slowing, (energy > 1e-7) * np.exp(-energy / 0.5)),
        (fast, energy**1.5 * np.exp(-energy / 1.42)),
    )
    return detector.response @ sum(fluence * shape / shape.sum() for fluence, shape in parts)


def spheres(rng: np.random.Generator) -> dict[str, str]:
    """The GSF spheres in a moderated fission field of 100 neutrons per cm² and second."""
    times = np.array([600, 600, 300, 300, 300, 300, 300, 300, 600, 1200])
    counts = rng.poisson(_moderated_fission(20, 20, 60) * times)
    rows = zip(sphere_set("gsf").channel_names, counts, times, strict=True)
    return {"spheres.csv": _csv("sphere,counts,live_time_s", [list(row) for row in rows])}


def survey(rng: np.random.Generator) -> dict[str, str]:
    """The same spheres at three places in such fields, at one in none, and in the background."""
    places = [
        ("Door", "Bunker", (20, 20, 60), 10),
        ("Maze", "Bunker", (12, 6, 2), 20),
        ("Roof", "Outside", (1, 2, 3), 30),
        ("Office", "Annex", (0, 0, 0), 90),
        ("Background", "", (0, 0, 0), 600),
    ]
    rows: list[list[object]] = [
        [name, room, *rng.poisson((_moderated_fission(*field) + 0.002) * 60 * minutes), minutes]
        for name, room, field, minutes in places
    ]
    names = ",".join(sphere_set("gsf").channel_names)
    return {"survey.csv": _csv(f"position,room,{names},live_time_min", rows)}


def scintillator(rng: np.random.Generator) -> dict[str, str]:
    """A proton-recoil scintillator that sees 400,000 neutrons in peaks at 2.5 and 5.5 MeV."""
    edges, channels = np.linspace(1, 8, 29), np.linspace(0.1, 4.1, 81)
    energies = (edges[1:] + edges[:-1]) / 2
    protons = energies[:, None] * np.linspace(0.0025, 0.9975, 200)
    light = 0.8 * protons - 2.9 * (1 - np.exp(-0.25 * protons))
    below = ndtr((channels[:, None, None] - light) / (0.07 * np.sqrt(light))).mean(axis=2)
    response = np.round(np.diff(below, axis=0) * 0.6 * energies**-0.3, 6)
    truth = np.diff(0.6 * ndtr((edges - 2.5) / 0.4) + 0.4 * ndtr((edges - 5.5) / 0.7))
    counts = rng.poisson(response @ truth * 400_000)
    axis = np.column_stack([channels[:-1], channels[1:]])
    headings = "light_low_MeVee,light_high_MeVee"
    return {
        "scintillator_response.csv": _csv(
            headings + "".join(f",{energy:g} MeV" for energy in energies),
            np.column_stack([axis, response]).tolist(),
        ),
        "scintillator_counts.csv": _csv(
            f"{headings},counts", np.column_stack([axis, counts]).tolist()
        ),
    }


def particles(rng: np.random.Generator) -> dict[str, str]:
    """Two peaks, at 8 and 12, through a detector that smears events and loses one in five."""

    def detected(truth: Floats) -> Floats:
        measured = truth + rng.normal(0, 0.7, len(truth))
        return np.where(rng.random(len(truth)) < 0.8, measured, np.nan).round(2)

    simulated = rng.uniform(4, 16, 10_000).round(2)
    events = detected(rng.normal(rng.choice([8, 12], 3_000, p=[0.6, 0.4]), 1.0))
    pairs = np.column_stack([simulated, detected(simulated)])
    return {
        "simulation.csv": _csv("truth,measured", pairs.tolist()),
        "events.csv": _csv("measured", events[~np.isnan(events), None].tolist()),
    }


def laboratory(rng: np.random.Generator) -> dict[str, str]:
    """Spheres that are each up to 12% off the GSF set: at a Cf-252 source, and at a workplace.

    The source gives 250 neutrons per cm² and second. The workplace's H*(10) is 80 µSv/h.
    """
    detector, dead_time = sphere_set("gsf"), 4e-6
    names, edges = detector.channel_names, detector.bin_edges
    assert edges is not None
    response = detector.response * rng.uniform(0.88, 1.12, (len(names), 1))
    direct = 250 * np.diff(gammainc(1.5, edges / 1.42))

    def counted(field: Floats, seconds: float) -> Floats:
        rates = response @ field
        return rng.poisson(seconds * rates / (1 + dead_time * rates)).astype(float)

    scatter = _room(edges, 15, 15, 10)
    rows = zip(names, counted(direct + scatter, 1200), counted(scatter, 1200), strict=True)
    at_source = [[name, counts, 1200, 4, cone, 1200] for name, counts, cone in rows]
    field = _room(edges, 25, 25, 50)
    field *= 80e6 / 3600 / (bin_averages(*DOSES["h10"].curve, edges) @ field)
    first, again = (dict(zip(names, counted(field, 600), strict=True)) for _ in range(2))
    readings = [*first.items(), *((name, again[name]) for name in ("5in", "10in"))]
    columns = "sphere,counts,live time (s),dead time (us)"
    return {
        "calibration.csv": _csv(
            f"{columns},shadow cone counts,shadow cone live time (s)", at_source
        ),
        "workplace.csv": _csv(columns, [[name, counts, 600, 4] for name, counts in readings]),
    }


def foils(rng: np.random.Generator) -> dict[str, str]:
    """Six foils in a reactor's 10⁹ neutrons per cm² and second, and a calculation that is off.

    The cross sections are made up: they only have the shapes of capture and threshold reactions.
    """
    edges = np.geomspace(1e-9, 20, 51)
    energy = np.sqrt(edges[1:] * edges[:-1])

    def capture(thermal: float, resonance: float, peak: float) -> Floats:
        line = np.exp(-0.5 * (np.log(energy / resonance) / 0.3) ** 2)
        return np.asarray(thermal * np.sqrt(2.53e-8 / energy) + peak * line)

    barns = {
        "gold": capture(99, 4.9e-6, 2000),
        "gold in cadmium": capture(99, 4.9e-6, 2000) * (energy > 5e-7),
        "manganese": capture(13, 3.4e-4, 12),
        "indium": 0.33 * ndtr(np.log(energy / 1.4) / 0.4),
        "nickel": 0.6 * ndtr(np.log(energy / 3.5) / 0.35),
        "aluminium": 0.12 * ndtr(np.log(energy / 9) / 0.2),
    }
    response = 1e-24 * np.array(list(barns.values())).round(6)
    rates = response @ _room(edges, 3e8, 3e8, 4e8) * rng.normal(1, 0.03, len(barns))
    groups = edges[:-1], edges[1:]
    return {
        "foil_response.csv": _csv(
            ",".join(["low (MeV),high (MeV)", *barns]), np.array([*groups, *response]).T.tolist()
        ),
        "foil_rates.csv": _csv(
            "foil,rate (1/s),uncertainty",
            [[name, rate, 0.03 * rate] for name, rate in zip(barns, rates, strict=True)],
        ),
        "foil_calculation.csv": _csv(
            "low (MeV),high (MeV),fluence",
            np.array([*groups, _room(edges, 0.38, 0.27, 0.35)]).T.tolist(),
        ),
    }


def _room(edges: Floats, thermal: float, slowing: float, fission: float) -> Floats:
    """With these fluences in its three parts."""
    energy = np.sqrt(edges[1:] * edges[:-1])
    slope = (energy > 1e-7) * np.exp(-energy / 0.5) * np.diff(np.log(edges))
    peaks = np.diff(gammainc([[2], [1.5]], edges / np.array([[2.53e-8], [1.42]])))
    return np.asarray([thermal, fission] @ peaks + slowing * slope / slope.sum())


def _csv(header: str, rows: list[list[object]]) -> str:
    def text(cell: object) -> str:
        return cell if isinstance(cell, str) else f"{cell:g}".replace("nan", "")

    return "".join(f"{line}\n" for line in [header, *(",".join(map(text, row)) for row in rows)])


def main(folder: Path) -> None:
    for seed, make in enumerate((spheres, scintillator, particles, laboratory, foils, survey)):
        for name, text in make(np.random.default_rng(seed)).items():
            (folder / name).write_text(text, newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
