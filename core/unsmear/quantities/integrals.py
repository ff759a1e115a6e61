"""Sums over a spectrum: total, mean energy, energy groups, doses and the caller's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np

from unsmear.axes.grids import has_lethargy_bins, lethargy_axis
from unsmear.axes.units import IN_MEV, axis_factor
from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Assumption
from unsmear.inputs.options import UnfoldingOptions, WeightingCurve
from unsmear.inputs.true_bins import Bins
from unsmear.quantities.doses import DOSES, GAP_PLACES, HIGH_ENERGY_MEV, bin_averages, bin_gaps

THERMAL_BELOW_MEV = 0.5e-6  # The cadmium cut-off.
FAST_ABOVE_MEV = 0.1

EnergyRange = tuple[float | None, float | None]


class Integrand(NamedTuple):
    name: str
    weights: Floats
    unit: str
    averaged_by: Floats | None = None
    """For a mean of the weights: what each bin's content counts for in it."""
    beyond: Floats | None = None
    """The share of each bin that lies beyond the ends of the curve behind the weights."""
    energy_range: EnergyRange | None = None
    group: str | None = None
    """The caller's energy group that it is confined to."""
    gaps: Floats | float = 0.0
    """How far each weight is off for a line at each place in its bin, as ``bin_gaps`` gives."""


class Dosimetry(NamedTuple):
    """What the doses of a fluence spectrum are for."""

    particle: str
    covered: EnergyRange
    """In MeV. An end is open where nothing that adds to a dose lies beyond it."""


@dataclass(frozen=True)
class Integrands:
    items: list[Integrand]

    @cached_property
    def weights(self) -> Floats:
        """A row for each integral."""
        return np.array([item.weights for item in self.items])

    @cached_property
    def is_mean(self) -> Mask:
        return np.array([item.averaged_by is not None for item in self.items])

    @cached_property
    def is_positive(self) -> Mask:
        return np.asarray((self.weights >= 0).all(axis=1))

    @cached_property
    def gaps(self) -> Floats:
        """By place, integral and bin. Those of a mean are its numerator's."""
        shape = GAP_PLACES, self.weights.shape[1]
        gaps = np.stack([np.broadcast_to(item.gaps, shape) for item in self.items], axis=1)
        return np.asarray(gaps * np.where(self.is_mean[:, None], self._denominators, 1))

    @cached_property
    def _beyond(self) -> Floats:
        return self._rows([item.beyond for item in self.items])

    @cached_property
    def _denominators(self) -> Floats:
        return self._rows([item.averaged_by for item in self.items])

    @cached_property
    def _numerators(self) -> Floats:
        return self.weights * np.where(self.is_mean[:, None], self._denominators, 1)

    def values(self, spectra: Floats) -> Floats:
        """Every integral of one spectrum, or of each row of many."""
        return spectra @ self._numerators.T / self.divisors(spectra)

    def gradients(self, spectrum: Floats) -> Floats:
        """How each integral changes with each bin."""
        centred = self._numerators - self.values(spectrum)[:, None] * self._denominators
        return centred / self.divisors(spectrum)[:, None]

    def divisors(self, spectra: Floats) -> Floats:
        """What each mean is divided by, and 1 for a sum."""
        sums = spectra @ self._denominators.T
        return np.where(sums > 0, sums, 1)

    def assumptions(self, spectrum: Floats) -> list[Assumption]:
        """Say how much of the spectrum lies where a curve had to be held at its last value."""
        shares = (self._beyond @ spectrum / (spectrum.sum() or 1)).tolist()
        names: dict[str, list[str]] = {}
        for item, share in zip(self.items, shares, strict=True):
            if share > 1e-4:
                names.setdefault(f"{share:.2%}", []).append(item.name)
        return [
            Assumption(
                code="beyond_table",
                message=f"{share} of the spectrum lies beyond the table of {', '.join(alike)}, "
                "whose last value was held there.",
            )
            for share, alike in names.items()
        ]

    def _rows(self, rows: list[Floats | None]) -> Floats:
        return np.array([0 * self.weights[0] if row is None else row for row in rows])


def integrands_for(
    bins: Bins,
    seen: Mask,
    unit: str,
    per: str | None,
    options: UnfoldingOptions,
    dosimetry: Dosimetry | None,
) -> Integrands:
    """``unit`` is the spectrum's, which may be ``per`` second or monitor unit."""
    suffix = "" if per is None else f"/{per}"
    built_in = _built_in_integrands(bins, unit, suffix, dosimetry)
    for field in ("weighting_curves", "energy_groups"):
        if getattr(options, field) and bins.edges is None:
            raise InputError(f"options.{field}", "need a spectrum in one dimension")
    if bins.edges is None or not (options.weighting_curves or options.energy_groups):
        return built_in
    curves = _curves(options.weighting_curves or {}, bins.edges, bins.energy_unit, unit, suffix)
    found = [*built_in.items]
    for curve in curves:
        if any(item.name == curve.name for item in found):
            raise InputError(
                f"options.weighting_curves.{curve.name}", "a built-in integral has this name"
            )
        found.append(curve)
    sums = [item for item in found if item.averaged_by is None]
    for group, (low, high) in (options.energy_groups or {}).items():
        ends = -np.inf if low is None else low, np.inf if high is None else high
        shares = _share_below(bins.edges, ends[1]) - _share_below(bins.edges, ends[0])
        if not shares[seen].any():
            lowest, highest = bins.edges[:-1][seen][0], bins.edges[1:][seen][-1]
            raise InputError(
                f"options.energy_groups.{group}",
                f"holds none of the energies that are measured, {lowest:.3g} to {highest:.3g} "
                f"{bins.energy_unit or 'in the unit of the true axis'}",
            )
        for item in sums:
            # A dose that leaves out the whole group would read as a measured zero.
            if item.energy_range is None or item.weights @ shares:
                weights, gaps = item.weights * shares, item.gaps * shares
                found.append(item._replace(weights=weights, beyond=None, group=group, gaps=gaps))
    return Integrands(found)


def _curves(
    curves: Mapping[str, WeightingCurve],
    edges: Floats,
    energy_unit: str | None,
    unit: str,
    suffix: str,
) -> Iterator[Integrand]:
    for name, curve in curves.items():
        energies = curve.energies * axis_factor("energy_unit", curve.energy_unit, energy_unit)
        weights = bin_averages(energies, curve.values, edges, hold=False)
        gaps = bin_gaps(energies, curve.values, edges) * (weights != 0)
        own_unit = unit if curve.unit is None else curve.unit + suffix
        yield Integrand(name, weights, own_unit, gaps=gaps)


@lru_cache(maxsize=64)
def _built_in_integrands(
    bins: Bins, unit: str, suffix: str, dosimetry: Dosimetry | None
) -> Integrands:
    each = np.ones(bins.size)
    found = [Integrand("total", each, unit)]
    if bins.centres is not None:
        found.append(_mean_energy(bins, bins.centres, dosimetry))
    if (edges := bins.neutron_edges) is not None:
        thermal = _share_below(edges, THERMAL_BELOW_MEV)
        not_fast = _share_below(edges, FAST_ABOVE_MEV)
        groups = {"thermal": thermal, "epithermal": not_fast - thermal, "fast": 1 - not_fast}
        found += [Integrand(f"{name}_fraction", share, "", each) for name, share in groups.items()]
    if dosimetry is not None:
        found += _doses(bins, suffix, dosimetry)
    return Integrands(found)


def _mean_energy(bins: Bins, centres: Floats, dosimetry: Dosimetry | None) -> Integrand:
    """It leaves out the high energies where the doses do, as a trace of them would rule it."""
    whole = Integrand("mean_energy", centres, bins.energy_unit or "", np.ones(bins.size))
    if dosimetry is None or dosimetry.covered[1] != HIGH_ENERGY_MEV or bins.neutron_edges is None:
        return whole
    inside = _share_below(bins.neutron_edges, HIGH_ENERGY_MEV) >= 0.5
    return whole._replace(averaged_by=inside.astype(float), energy_range=(None, HIGH_ENERGY_MEV))


def _doses(bins: Bins, suffix: str, dosimetry: Dosimetry) -> Iterator[Integrand]:
    centres, unit = cast(Floats, bins.centres), cast(str, bins.energy_unit)
    edges, (low, high) = cast(Floats, bins.edges) * IN_MEV[unit], dosimetry.covered
    for name, dose in DOSES.items():
        if dosimetry.particle not in dose.tables:
            continue
        energies, values = dose.curve_for(dosimetry.particle)
        top = min(filter(None, (high, dose.ends_at_mev)), default=None)
        inside = _share_below(edges, top or edges[-1]) >= 0.5
        if not inside.any():
            continue
        stated = (low, top) if low or top else None
        beyond = _share_below(edges, energies[0]) + 1 - _share_below(edges, energies[-1])
        weights = bin_averages(energies, values, edges)
        gaps = bin_gaps(energies, values, edges) * inside
        yield Integrand(
            name, weights * inside, dose.unit + suffix, None, beyond * inside, stated, gaps=gaps
        )
        if name == "h10":
            yield Integrand(
                "h10_per_fluence", weights, "pSv cm2", inside.astype(float), None, stated, gaps=gaps
            )
            yield Integrand("dose_mean_energy", centres, unit, weights * inside, None, stated)


def _share_below(edges: Floats, energy: float) -> Floats:
    if has_lethargy_bins(edges) and energy > 0:
        edges, energy = lethargy_axis(edges), np.log(energy)
    return np.clip((energy - edges[:-1]) / np.diff(edges), 0, 1)
