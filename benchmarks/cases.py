"""Seeded inputs for the benchmarks. Seed 0 guided the tuning; any other seed is a new set."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from unsmear import Detector, sphere_set
from unsmear.foundation.arrays import Floats
from unsmear.priors.neutron_fields import neutron_prior
from validation.battery.spectrometers import gamma_continuum
from validation.entropy_cases import HIGH, LOW, probabilities
from validation.scintillators import SHAPES, scintillator


class Case(NamedTuple):
    detector: Detector
    counts: Floats
    start: Floats
    """Flat. Both sides get it, so that they run the same iterations."""
    options: dict[str, Any]


def sphere_readings(seed: int, highest: float = 30_000, spheres: str = "gsf") -> Floats:
    """Counts of a built-in set in a plausible field."""
    detector, random = sphere_set(spheres), np.random.default_rng(seed)
    expected = (
        detector.response @ neutron_prior().fields_on(np.log(detector.bin_edges), "workplace")[seed]
    )
    return random.poisson(expected * highest / expected.max()).astype(float)


def sphere_case(seed: int, spheres: str = "gsf") -> Case:
    # With this many counts K_S falls all the way, so that the peer runs to its last iteration.
    return _case(sphere_set(spheres), sphere_readings(seed, 1e9, spheres), {})


def large_case(seed: int, scale: float = 1.0, total: float = 1e10) -> Case:
    """2,048 channels × 1,000 bins, or ``scale`` times as many entries."""
    channels, bins = round(2048 * scale**0.5), round(1000 * scale**0.5)
    detector = scintillator(channels, bins, top=12.0 + seed)
    shape = SHAPES[list(SHAPES)[(seed + 1) % len(SHAPES)]](detector.bin_centres)
    expected = detector.response @ shape
    counts = np.random.default_rng(seed).poisson(expected * total / expected.sum()).astype(float)
    return _case(detector, counts, {"n_basis": 200})


def default_job(detector: Detector | str, counts: Floats) -> dict[str, Any]:
    return {"method": "mlem-bs", "detector": detector, "measurement": {"counts": counts}}


def lanthanum_job(seed: int, size: int = 2000) -> dict[str, Any]:
    """Twelve lines on a continuum, in bins of 1.5 keV. A peak is 2.9% wide at 662 keV: 13 bins."""
    random, edges = np.random.default_rng(seed), np.linspace(30, 30 + 1.5 * size, size + 1)
    energies = (edges[1:] + edges[:-1]) / 2
    sigmas = 0.029 / 2.355 * np.sqrt(662 * energies)
    peaks = np.diff(ndtr((edges[:, None] - energies) / sigmas), axis=0)
    in_peak = np.minimum((energies / 200) ** -0.7, 0.95)
    compton_edge = energies / (1 + 255.5 / energies)
    continuum = ndtr((compton_edge - energies[:, None]) / sigmas) * 1.5 / compton_edge
    response = 0.6 * (peaks * in_peak + continuum * (1 - in_peak))
    detector = Detector(
        response=np.where(response > 1e-12, response, 0),
        edges=edges,
        channel_edges=edges,
        energy_unit="keV",
        channel_unit="keV",
    )
    truth = gamma_continuum(size, random)
    places = random.choice(np.arange(50, size - 50), 12, replace=False)
    truth[places] += 10 ** random.uniform(4.5, 6.5, len(places))
    return default_job(detector, random.poisson(detector.response @ truth))


def entropy_job(seed: int, size: int = 2000) -> dict[str, Any]:
    """Two peaks with 10⁶ events, blurred over three bins, in as many channels."""
    edges = np.linspace(LOW, HIGH, size + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    blur = np.diff(ndtr((edges[:, None] - centres) / (3 * (edges[1] - edges[0]))), axis=0)
    detector = Detector(response=np.where(blur > 1e-12, 0.9 * blur, 0), edges=edges)
    expected = 1e6 * detector.response @ probabilities("two peaks", edges)
    counts = np.random.default_rng(seed).poisson(expected)
    return default_job(detector, counts) | {"method": "entropy-mise"}


def _case(detector: Detector, counts: Floats, options: dict[str, Any]) -> Case:
    start = np.full(detector.response.shape[1], counts.sum() / detector.response.sum())
    return Case(detector, counts, start, options | {"tolerance": 0.0})
