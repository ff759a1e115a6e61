"""Seeded inputs for the benchmarks. Seed 0 guided the tuning; any other seed is a new set."""

from typing import Any, NamedTuple

import numpy as np

from unsmear import Detector, sphere_set
from unsmear.foundation.arrays import Floats
from unsmear.priors.neutron_fields import neutron_prior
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


def _case(detector: Detector, counts: Floats, options: dict[str, Any]) -> Case:
    start = np.full(detector.response.shape[1], counts.sum() / detector.response.sum())
    return Case(detector, counts, start, options | {"tolerance": 0.0})
