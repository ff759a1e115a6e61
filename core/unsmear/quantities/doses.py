"""The doses, each a table and a line here; and averaging any curve over bins."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from unsmear.axes.grids import has_lethargy_bins, lethargy_axis
from unsmear.foundation.arrays import Floats

# Only large accelerators and cosmic rays make neutrons above this.
HIGH_ENERGY_MEV = 20
# At room temperature. An axis that starts below it holds the thermal neutrons.
THERMAL_MEV = 2.5e-8

# A bin's edges, its centre and its quarters.
GAP_PLACES = 5

_PHOTON_NAMES = ("photon", "gamma", "gamma ray", "x ray")
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


@dataclass(frozen=True)
class Dose:
    """A quantity that is the fluence weighted by a table of coefficients."""

    name: str
    """Among a result's ``integrals``."""
    title: str
    unit: str
    """Before any "per second". The coefficients are in this unit times cm²."""
    source: str
    tables: Mapping[str, str]
    """For each particle, a file in ``data`` whose column ``energy_mev`` holds the energies."""
    column: str
    ends_at_mev: float | None = None
    """Where the quantity ends, if its table stops too early for the last value to be held."""

    @property
    def curve(self) -> tuple[Floats, Floats]:
        """For neutrons."""
        return self.curve_for("neutron")

    def curve_for(self, particle: str) -> tuple[Floats, Floats]:
        """Energies in MeV, and coefficients."""
        columns = _table(self.tables[particle])
        known = np.isfinite(columns[self.column])
        return columns["energy_mev"][known], columns[self.column][known]


@cache
def _table(name: str) -> dict[str, Floats]:
    header, *rows = (files("unsmear") / "data" / name).read_text("utf-8").splitlines()
    return dict(zip(header.split(","), np.loadtxt(rows, delimiter=",").T, strict=True))


_ICRP_74, _ICRP_116 = "ICRP Publication 74", "ICRP Publication 116"
_AMBIENT = {"neutron": "h10_icrp74.csv", "photon": "h10_photons_icrp74.csv"}
_PERSONAL = {"neutron": "hp10_icrp74.csv"}
_EFFECTIVE = {
    "neutron": "effective_dose_icrp116.csv",
    "photon": "effective_dose_photons_icrp116.csv",
}
_DOSES = (
    Dose("h10", "H*(10)", "pSv", _ICRP_74, _AMBIENT, "h10_psv_cm2"),
    *(
        Dose(f"hp10_{angle}", f"Hp(10), {angle}°", "pSv", _ICRP_74, _PERSONAL, angle, 20)
        for angle in ("0", "15", "30", "45", "60", "75")
    ),
    *(
        Dose(
            f"effective_dose_{geometry}",
            f"Effective dose, {geometry.upper()}",
            "pSv",
            _ICRP_116,
            _EFFECTIVE,
            geometry,
        )
        for geometry in ("ap", "pa", "llat", "rlat", "rot", "iso")
    ),
)
DOSES = {dose.name: dose for dose in _DOSES}


def dosed_particle(name: str | None) -> str | None:
    """The particle that a detector names, if there are coefficients for it."""
    plain = (name or "").strip().lower().replace("-", " ").removesuffix("s")
    return "photon" if plain in _PHOTON_NAMES else plain if plain == "neutron" else None


def bin_averages(energies: Floats, values: Floats, edges: Floats, *, hold: bool = True) -> Floats:
    """A curve's mean over each bin: in lethargy on a lethargy grid, else in energy.

    The curve is linear in log–log between its points, and beyond them it holds its last value
    or is zero.
    """
    in_lethargy = has_lethargy_bins(edges)
    axis = lethargy_axis(edges) if in_lethargy else edges
    corners = np.log(energies[energies > 0]) if in_lethargy else energies
    # Cutting at the curve's corners leaves smooth pieces, which Gauss's rule integrates well.
    cuts = np.union1d(axis, corners[(corners > axis[0]) & (corners < axis[-1])])
    points = cuts[:-1, None] + np.diff(cuts)[:, None] * (_NODES + 1) / 2
    points = np.exp(points) if in_lethargy else points
    heights = interpolate(points, energies, values)
    heights *= hold | ((points >= energies[0]) & (points <= energies[-1]))
    pieces = heights @ _WEIGHTS / 2 * np.diff(cuts)
    averages: Floats = np.add.reduceat(pieces, np.searchsorted(cuts, axis[:-1])) / np.diff(axis)
    return averages


def bin_gaps(energies: Floats, values: Floats, edges: Floats) -> Floats:
    """How far the curve strays from straight lines between the bins' means.

    A line off a bin's centre reads like a mix of two neighbours, and is weighted like that mix.
    The rows are for places across each bin, from its lower edge to its upper one.
    """
    in_lethargy = has_lethargy_bins(edges)
    axis = lethargy_axis(edges) if in_lethargy else edges
    points = np.linspace(axis[:-1], axis[1:], GAP_PLACES)
    mixed = np.interp(points, points.mean(axis=0), bin_averages(energies, values, edges))
    heights = interpolate(np.exp(points) if in_lethargy else points, energies, values)
    return np.asarray(np.abs(heights - mixed))


def interpolate(points: Floats, energies: Floats, values: Floats) -> Floats:
    """Linear in log–log between positive neighbours, and plainly linear between others."""
    points = np.clip(points, energies[0], energies[-1])
    heights = np.interp(points, energies, values)
    positive = (energies > 0) & (values > 0)
    below = np.searchsorted(energies[1:-1], points, side="right")
    logarithmic = positive[below] & positive[below + 1]
    if logarithmic.any():
        logs = np.log(energies[positive]), np.log(values[positive])
        heights[logarithmic] = np.exp(np.interp(np.log(points[logarithmic]), *logs))
    return heights
