"""Choosing the prior of the calibrated recipe, and getting the start from it."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from unsmear.arrays import Floats
from unsmear.mlem import mixture, smooth
from unsmear.mlem.basis import Basis, Spacing, density_basis
from unsmear.mlem.misfit import Misfit, judge_few_channels, stated_variances
from unsmear.mlem.neutron_fields import NeutronPrior, neutron_prior
from unsmear.mlem.posterior import Draws
from unsmear.model import Assumption
from unsmear.observation import MAX_FEW_CHANNELS
from unsmear.problem import Problem
from unsmear.report import ACCEPTABLE_P_VALUE
from unsmear.task import Progress, State

_USUAL_SPLINES, _MOST_SPLINES = 200, 800
_MODERATED_BELOW_MEV = 1e-3


@dataclass(frozen=True)
class Prior:
    """Neutron fields for a few counters that reach down to slow neutrons; else smoothness alone."""

    problem: Problem
    fields: NeutronPrior | None = None
    """In place of the packaged ones."""

    @property
    def few_channels(self) -> bool:
        return len(self.problem.observation.counts) <= MAX_FEW_CHANNELS

    @property
    def expects_neutron_field(self) -> bool:
        edges = self.problem.bins.neutron_edges
        return self.few_channels and edges is not None and edges[0] < _MODERATED_BELOW_MEV

    @property
    def least_variance(self) -> float:
        return 1.0 if self.expects_neutron_field else smooth.LEAST_VARIANCE

    def order(self, size: int) -> int:
        """A linear spline on each bin can hold a line one bin wide; positive cubics cannot."""
        return 2 if size == self.problem.seen.sum() else 4

    @property
    def sizes(self) -> list[int]:
        """The numbers of splines to try. A finer basis is tried only if a coarser one misfits."""
        bins = max(int(self.problem.seen.sum()), 4)
        sizes = [min(bins, _USUAL_SPLINES)]
        while not self.few_channels and sizes[-1] < min(bins, _MOST_SPLINES):
            sizes.append(min(2 * sizes[-1], bins))
        return sizes

    @property
    def seconds(self) -> float:
        channels, size = len(self.problem.observation.counts), self.sizes[0]
        return (
            0.004 if self.expects_neutron_field else 0.02 + 3e-9 * size**2 * (channels + 5 * size)
        )

    def basis(self, size: int, order: int | None = None, spacing: Spacing = "auto") -> Basis:
        """By default the prior's own: the caller's choice of splines does not change the start."""
        bins = self.problem.bins
        edges, centres = cast(Floats, bins.edges), cast(Floats, bins.centres)
        return density_basis(
            edges, centres, self.problem.seen, size, order or self.order(size), spacing
        )

    def infer(self, progress: Progress) -> tuple[Misfit, State]:
        """The verdict on the data, and the posterior, whose ``start`` is on the prior's basis."""
        observation, own = self.problem.observation, self.problem.start
        own = None if own is None else own * self.problem.seen
        if not self.few_channels:
            return self._infer_for_spectrometer(own, progress)
        misfit = judge_few_channels(observation)
        if not self.expects_neutron_field:
            return smooth.infer(self.basis(self.sizes[0]), observation, own, misfit, progress)
        return misfit, self._mixture().infer(
            self.fields or neutron_prior(),
            own,
            observation.gain,
            observation.counts - observation.offset,
            stated_variances(observation, misfit.signal) + misfit.excess,
        )

    def draw(self, posterior: State, random: np.random.Generator, count: int) -> Draws:
        draw = mixture.draw if self.expects_neutron_field else smooth.draw
        return draw(posterior, random, count)

    def assumptions(self) -> list[Assumption]:
        if not self.expects_neutron_field:
            message = "What the detector cannot resolve was taken to be smooth."
            return [Assumption(code="smooth_prior", message=message)]
        like = "workplace neutron fields" if self.problem.start is None else "the initial spectrum"
        message = f"What the detector cannot resolve was taken to be like {like}."
        found = [Assumption(code="neutron_prior", message=message)]
        if not self._mixture().sees_high_energies:
            message = (
                f"Nothing responds well above {mixture.HIGH_ENERGY_MEV} MeV, so little fluence was "
                "expected there. Near high-energy accelerators or at altitude, add a lead-loaded "
                "sphere or give an 'initial_spectrum'."
            )
            found.append(Assumption(code="few_high_energy_neutrons", message=message))
        return found

    def _mixture(self) -> mixture.Mixture:
        edges = cast(Floats, self.problem.bins.neutron_edges)
        return mixture.Mixture.on(
            self.basis(self.sizes[0]), edges, self.problem.observation.response
        )

    def _infer_for_spectrometer(
        self, own: Floats | None, progress: Progress
    ) -> tuple[Misfit, State]:
        found: list[tuple[Misfit, State]] = []
        for size in self.sizes:
            found.append(
                smooth.infer(self.basis(size), self.problem.observation, own, None, progress)
            )
            misfit, posterior = found[-1]
            if misfit.p_value >= ACCEPTABLE_P_VALUE:
                break
            # More splines are no cure for a wrong response.
            if len(found) > 1 and posterior["chi2_ratio"] > 0.7 * found[-2][1]["chi2_ratio"]:
                return found[-2]
        return found[-1]
