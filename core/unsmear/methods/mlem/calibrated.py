"""MLEM-BS with a start, a stop and intervals that need no tuning.

The posterior gives the start. The iteration then runs until the residuals are as small as
counting, background and the response's uncertainty lead one to expect.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unsmear.axes.splines import Basis, density_basis
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.inference.belief import Belief
from unsmear.likelihood.conventions import Conventions
from unsmear.likelihood.observation import Observation
from unsmear.likelihood.problem import pose
from unsmear.methods.mlem.changes import coefficient_changes
from unsmear.methods.mlem.kernel import Rules
from unsmear.methods.mlem.models import MlemOptions, MlemRequest, MlemResult
from unsmear.methods.mlem.recipe import MlemTask, Scan, Setup, default_grid
from unsmear.methods.mlem.solver import LinearModel, solve
from unsmear.methods.shared_posterior import SharedPosterior
from unsmear.methods.smearing import smearing_from_posterior
from unsmear.methods.task import Progress, random_stream
from unsmear.priors.choice import PriorChoice
from unsmear.results.checks import Smearing


class Fitted(NamedTuple):
    belief: Belief
    scan: Scan


class CalibratedTask(MlemTask[Fitted, Floats]):
    """A chunk has a replicate's coefficients in each row."""

    def __init__(self, request: MlemRequest) -> None:
        problem = pose(request, Conventions())
        self.posterior = SharedPosterior(problem)
        super().__init__(problem)
        self.posterior.problem = self.problem
        self.fit_seconds += self.posterior.seconds
        if self._stops_when_explained():
            self.n_chunks = 0

    @property
    def _choice(self) -> PriorChoice:
        return self.posterior.choice

    def basis_defaults(self, options: MlemOptions) -> dict[str, object]:
        if options.n_basis is not None or options.n_basis_grid is not None:
            return {"spline_order": options.spline_order or 4}
        # A linear spline on each bin can hold a line one bin wide; positive cubics cannot.
        order = options.spline_order or 2
        finest = max(int(self._choice.fitted.sum()), order)
        if order != 2 or options.knot_spacing != "auto":
            finest = min(finest, limits.MAX_SPLINES)
        if options.auto_params:
            coarser = [size for size in default_grid(len(self.centres), order) if size < finest]
            return {"spline_order": order, "n_basis_grid": [*coarser[:7], finest]}
        return {"spline_order": order, "n_basis": finest}

    def is_per_bin(self, size: int) -> bool:
        found = size, self.options.spline_order, self.options.knot_spacing
        return bool(found == (self._choice.fitted.sum(), 2, "auto"))

    def iterations(self) -> int:
        """A start that explains the data needs next to none."""
        return 2 if self._stops_when_explained() else super().iterations()

    def basis(self, size: int) -> Basis:
        order, spacing = self.options.spline_order or 4, self.options.knot_spacing
        return density_basis(self.edges, self.centres, self._choice.fitted, size, order, spacing)

    def fit(self, progress: Progress) -> Fitted:
        belief = self.posterior.infer(progress)
        observation, spectrum = self.posterior.poisson(belief), self.posterior.spectrum(belief)

        def set_up(size: int) -> Setup:
            basis = self.basis(size)
            model, start = self._model(observation, basis), basis.approximate(spectrum)
            # The penalty acts on b over its mean, so that the readings' unit does not matter.
            level = start.mean()
            distance = float(np.abs(basis.spectra(start) - spectrum).sum())
            beta_unit = model.sensitivity.mean() * level
            return Setup(model, observation.counts, start, beta_unit, level**-2, distance)

        # The truth's χ² exceeds the best fit's by about the number of parameters.
        expected = observation.signal(spectrum) + observation.offset
        least = (observation.counts - expected) ** 2 @ (1 / np.maximum(expected, 1e-100))
        rules = self._rules(max(len(expected), float(least) + 2 * belief.n_parameters))
        scan = self.scan(
            self.sizes(), set_up, rules, lambda part, stage: progress(0.9 + part / 10, stage)
        )
        return Fitted(belief, scan)

    def replicate(self, fitted: Fitted, index: int, progress: Progress) -> Floats:
        belief, scan = fitted
        observation, count = self.posterior.poisson(belief), self.chunk_size(index)
        random = random_stream(self.options.random_state, index)
        found = solve(
            self._model(observation, self.basis(scan.chosen.n_basis)),
            self.posterior.resample(belief, observation, random, count),
            scan.start[None],
            np.full(count, scan.penalty),
            self._rules(len(observation.counts)),
            lambda part: progress(part, "bootstrap"),
        )
        return found.coefficients

    def finish(self, fitted: Fitted, chunks: Sequence[Floats]) -> MlemResult:
        belief, scan = fitted
        basis = self.basis(scan.chosen.n_basis)
        spectrum = basis.spectra(scan.coefficients)
        # Bins that no channel sees are the prior's alone, and the iteration would empty them.
        spectrum = np.where(self.problem.seen, spectrum, self.posterior.spectrum(belief))
        replicates = basis.spectra(np.concatenate(chunks)) if chunks else None
        diagnostics = self.diagnostics(scan, self.observation.signal(spectrum))
        return self.posterior.result(MlemResult, belief, spectrum, replicates, diagnostics)

    def smearing(self, fitted: Fitted, progress: Progress) -> Smearing:
        belief, scan = fitted
        observation, start = self.posterior.poisson(belief), self.posterior.spectrum(belief)
        basis = self.basis(scan.chosen.n_basis)

        def onward(counts: Floats, moved: Floats) -> Floats:
            def starts_at(steps: Floats) -> Floats:
                return basis.approximate(np.maximum(start + steps * moved, start / 2))

            model = self._model(observation, basis)
            return basis.spectra(
                coefficient_changes(model, observation.counts, scan, counts, starts_at, progress)
            )

        spectrum = np.where(self.problem.seen, basis.spectra(scan.coefficients), start)
        return smearing_from_posterior(self.posterior, belief, spectrum, onward)

    def _model(self, observation: Observation, basis: Basis) -> LinearModel:
        matrix = basis.fold(observation.response)
        matrix *= observation.exposure[:, None]
        return LinearModel(matrix, observation.offset)

    def _stops_when_explained(self) -> bool:
        """A penalty that the caller asks for is the regularisation, and must get its say."""
        options = self.options
        return options.ks_patience is not None and not (options.beta or options.beta_relative)

    def _rules(self, goal: float) -> Rules:
        rules = self.rules(goal)
        return rules if self._stops_when_explained() else rules._replace(patience=0)
