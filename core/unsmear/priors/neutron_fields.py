"""Plausible neutron spectra, in named families: what is expected before the readings.

A field is a slow peak, a slowing-down slope, two fast peaks and a cascade peak. The distribution of
those parts was fitted to workplace spectra; the other families add lines to it, or widen it.
"""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from unsmear.axes.grids import rebin
from unsmear.foundation.arrays import Floats
from unsmear.quantities.doses import HIGH_ENERGY_MEV

# The logarithm of the energy in MeV.
GRID = np.log(10) * np.linspace(-11, 5, 401)
_POINTS = (GRID[1:] + GRID[:-1]) / 2

N_PARTS = 5
# The square root of each part's share; each peak's log energy and log sharpness; the slope's
# exponent, and the log energies at which it begins and ends.
LOWEST = np.array([*[0] * N_PARTS, -20, -1.2, -7, -1.2, -2, -0.7, 3, -0.5, -0.4, -20, -8])
HIGHEST = np.array([*[1] * N_PARTS, -9, 2.5, 1, 3, 3, 4, 6, 3, 0.5, -9, 3])

# The slow peak of neutrons at room temperature.
_MAXWELLIAN = np.log([5e-8, 2])

# Enough that ten readings leave dozens of fields standing; a job's time grows with them.
_SIZES = {"workplace": 2400, "generator": 2750, "high_energy": 1240, "broad": 4000}
# How a real field differs from the nearest of these: relative standard deviations, each with its
# correlation length in lethargy. They were chosen by cross-validation on workplace spectra.
_VARIATIONS = ((0.45, 3.0), (0.45, 0.7), (0.3, 0.05))
SHORTEST_VARIATION = min(length for _, length in _VARIATIONS)
# What that is multiplied by. The more varied a family, the further is any field from the nearest.
LOOSENESS = {"workplace": 1.0, "generator": 1.8, "high_energy": 1.25, "broad": 2.0}
# In MeV: the reference lines of ISO 8529, from filtered beams and accelerator targets.
_USUAL_LINES = np.array([0.002, 0.024, 0.144, 0.25, 0.565, 1.2, 2.5, 2.8, 5.0, 14.8, 19.0])
# In MeV: what the two fusion reactions give, from backward to forward angles.
_D_T, _D_D = (13.5, 15), (2.2, 3)
# The shares of lines that are from D–T, from D–D, a reference line, or anywhere.
_LINE_KINDS = (0.32, 0.1, 0.32, 0.26)
# The log sharpness of a line that is 3% wide, which is narrower than a step of the grid.
_SHARPEST = 7
# Of the fluence. A weaker source is within the variation of its room.
_LEAST_SHARE = 0.05


def variation(places: Floats) -> Floats:
    """The covariance of a field's relative changes at these lethargies."""
    squares = (places - places[:, None]) ** 2
    terms = [
        size**2 * np.exp(-np.minimum(squares / length**2, 60) / 2) for size, length in _VARIATIONS
    ]
    return np.asarray(np.sum(terms, axis=0))


def peak(points: Floats, centre: Floats, log_sharpness: Floats) -> Floats:
    """Eᵃ exp(−E/T) per lethargy, at height 1: a is 2 for evaporation, 1.5 for fission."""
    distance = np.minimum(points - centre, 20)
    height: Floats = np.exp(
        np.maximum(np.exp(log_sharpness) * (distance - np.expm1(distance)), -60)
    )
    return height


def parts_of(parameters: Floats, edges: Floats) -> Floats:
    """For each row of parameters, the content that each part puts in each bin."""
    points = (edges[1:] + edges[:-1]) / 2
    columns = parameters.T[N_PARTS:, :, None]
    peaks = [peak(points, columns[k], columns[k + 1]) for k in range(0, 8, 2)]
    exponent, begin, end = columns[8:]
    cut_offs = np.exp(np.minimum(points - end, 4)) + np.log1p(np.exp(2 * (begin - points)))
    parts = np.stack(
        [*peaks, np.exp(np.maximum(exponent * points - cut_offs, -60))], axis=1
    ) * np.diff(edges)
    shares = parameters[:, :N_PARTS, None] ** 2
    return np.asarray(shares * parts / parts.sum(axis=2, keepdims=True))


@dataclass(frozen=True, eq=False)
class NeutronPrior:
    """A Gaussian mixture over the parameters of a field."""

    weights: Floats
    means: Floats
    deviations: Floats

    def fields_on(self, log_edges: Floats, family: str, weight: float = 1.0) -> Floats:
        """Equally likely spectra, one to a row. Each sums to 1 over all energies.

        A family with little ``weight`` only supplies the tails, for which fewer will do.
        """
        fields = self._families[family]
        fields = fields[: round(len(fields) * min(0.1 + 5 * weight, 1))]
        spectra = rebin(fields.T, GRID, log_edges).T
        if family != "workplace":
            spectra[1::2] = fields[1::2] @ _shared_by_neighbours(log_edges)
        return spectra

    @cached_property
    def _families(self) -> dict[str, Floats]:
        # NumPy promises that this generator's stream never changes, so neither do the fields.
        random = np.random.RandomState(0)
        fitted = _fields_of(self._parameters(random, 2 * _SIZES["workplace"]))
        # Below a percent, neutrons above 20 MeV hardly change a reading.
        high = fitted[:, np.log(HIGH_ENERGY_MEV) < _POINTS].sum(axis=1) > 0.01
        rooms = fitted[~high]
        beams = _with_beams(random, rooms[: _SIZES["high_energy"] // 3])
        hard = np.vstack([fitted[high][: 2 * len(beams)], beams])
        found = {
            "workplace": rooms,
            "generator": _with_lines(
                random, rooms[random.randint(len(rooms), size=_SIZES["generator"])]
            ),
            "high_energy": random.permutation(hard),
            "broad": _varied_fields(random, _SIZES["broad"]),
        }
        return {name: found[name][:size] for name, size in _SIZES.items()}

    def _parameters(self, random: np.random.RandomState, count: int) -> Floats:
        clusters = random.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        spread = self.deviations[clusters] * random.standard_normal((count, len(LOWEST)))
        parameters = np.clip(self.means[clusters] + spread, LOWEST, HIGHEST)
        # Heavy tails: in one field of eight, any part may be a hundred times weaker or stronger.
        unusual = random.random(count) < 1 / 8
        parameters[unusual, :N_PARTS] *= random.lognormal(0, 1.15, (unusual.sum(), N_PARTS))
        # In a quarter of those the slow peak rules, as at a thermal column.
        thermal = np.flatnonzero(unusual)[::4]
        parameters[thermal, N_PARTS : N_PARTS + 2] = _MAXWELLIAN
        parameters[thermal, 0] = random.lognormal(2, 1, len(thermal))
        return np.asarray(parameters)


@cache
def neutron_prior() -> NeutronPrior:
    stored = json.loads((files("unsmear") / "data" / "neutron_prior.json").read_bytes())
    return NeutronPrior(*(np.array(stored[name]) for name in ("weights", "means", "deviations")))


def _shared_by_neighbours(log_edges: Floats) -> Floats:
    """For each step of the grid, its share in each bin, by how near it is to the bin's centre.

    That is how a detector reads a line that lies off the centre.
    """
    steps, places = np.eye(len(_POINTS)), np.arange(len(log_edges))
    moved = [np.interp(places + shift, places, log_edges) for shift in np.arange(-3, 4, 2) / 8]
    for edges in moved:
        edges[[0, -1]] = log_edges[[0, -1]]
    return np.asarray(np.mean([rebin(steps, GRID, edges).T for edges in moved], axis=0))


def _fields_of(parameters: Floats) -> Floats:
    # Every start of a server waits for this, and single precision is faster.
    single: Any = parameters.astype(np.float32), GRID.astype(np.float32)
    spectra = parts_of(*single).sum(axis=1).astype(np.float64) + 1e-30
    return np.asarray(spectra / spectra.sum(axis=1, keepdims=True))


def _varied_fields(random: np.random.RandomState, count: int) -> Floats:
    """Every parameter anywhere in its range, and every part anything from dominant to absent."""
    parameters = random.uniform(LOWEST, HIGHEST, (count, len(LOWEST)))
    parameters[:, :N_PARTS] = np.sqrt(random.dirichlet([0.25, 0.4, 0.4, 0.05, 0.25], count) + 1e-6)
    parameters[::2, N_PARTS : N_PARTS + 2] = _MAXWELLIAN
    fields = _fields_of(parameters)
    fields[::3] = _with_lines(random, fields[::3])
    return fields


def _with_lines(random: np.random.RandomState, rooms: Floats) -> Floats:
    """One line or two."""
    centres, sharpness = _lines(random, (len(rooms), 1))
    *others, share = second_lines(random, centres)
    first, second = _unit(peak(_POINTS, centres, sharpness)), _unit(peak(_POINTS, *others))
    # A peak as wide as a workplace's own is new only where it rules the field.
    least = np.where(sharpness < _SHARPEST / 4, 0.5, _LEAST_SHARE)
    return _in_rooms(random, (1 - share) * first + share * second, centres, rooms, least)


def second_lines(random: np.random.RandomState, first: Floats) -> tuple[Floats, Floats, Floats]:
    """Beside lines at these log energies: log energy, log sharpness and share of the fluence.

    One in four has a second line. With D–D three in four have D–T, as targets collect tritium.
    """
    (centres, sharpness), d_d = _lines(random, first.shape), np.digitize(first, np.log(_D_D)) == 1
    centres[d_d], sharpness[d_d] = np.log(random.uniform(*_D_T, d_d.sum())), _SHARPEST
    # Under 2% is lost in any interval.
    shares = np.exp(random.uniform(np.log(0.02), np.log(0.5), first.shape))
    present = random.random_sample(first.shape) < np.where(d_d, 0.75, 0.25)
    return centres, sharpness, shares * present


def _lines(random: np.random.RandomState, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Log energies and log sharpnesses. One at no usual energy may be as wide as a Maxwellian."""
    kinds = random.choice(len(_LINE_KINDS), shape, p=_LINE_KINDS)
    usual = [
        random.uniform(*_D_T, shape),
        random.uniform(*_D_D, shape),
        random.choice(_USUAL_LINES, shape),
    ]
    anywhere = random.uniform(np.log(0.002), np.log(HIGH_ENERGY_MEV), shape)
    sharpness = np.where(kinds < len(usual), 1, random.random_sample(shape) ** 2) * _SHARPEST
    return np.choose(kinds, [*np.log(usual), anywhere]), sharpness


def _with_beams(random: np.random.RandomState, rooms: Floats) -> Floats:
    """From a target that protons or deuterons hit: a peak of any width, from 15 to 400 MeV."""
    shape = (len(rooms), 1)
    centres = np.log(15) + np.log(400 / 15) * random.random_sample(shape) ** 2
    peaks = _unit(peak(_POINTS, centres, random.uniform(0.5, 5, shape)))
    # Break-up adds a continuum that is flat in energy, with up to 60% of the beam.
    tails = _unit(np.exp(_POINTS) * (centres > _POINTS))
    share = random.uniform(-0.6, 0.6, shape).clip(0)
    return _in_rooms(random, (1 - share) * peaks + share * tails, centres, rooms, _LEAST_SHARE)


def _in_rooms(
    random: np.random.RandomState,
    sources: Floats,
    centres: Floats,
    rooms: Floats,
    least: Floats | float,
) -> Floats:
    """Each source has any share of the fluence from ``least``. One in seven or more is bare."""
    share, scattering = np.asarray(random.random_sample((2, len(rooms), 1)))
    share = np.minimum(least + 1.1 * share, 1)
    # A quarter of the rooms hold only what the source itself has scattered, which lies below it.
    rooms = _unit(rooms * ((scattering > 0.25) | (centres > _POINTS)) + 1e-30)
    return np.asarray(share * sources + (1 - share) * rooms)


def _unit(spectra: Floats) -> Floats:
    return np.asarray(spectra / spectra.sum(axis=-1, keepdims=True))
