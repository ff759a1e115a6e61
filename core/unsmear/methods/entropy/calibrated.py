"""The default recipe: the entropy pulls towards the posterior's estimate."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.foundation.models import Assumption
from unsmear.inference.belief import Belief
from unsmear.likelihood.conventions import Conventions
from unsmear.likelihood.lost_events import measured_events
from unsmear.likelihood.problem import pose
from unsmear.likelihood.runs import Run
from unsmear.methods.entropy.changes import content_changes
from unsmear.methods.entropy.models import EntropyRequest, EntropyResult, MiseScan
from unsmear.methods.entropy.quality import assess
from unsmear.methods.entropy.recipe import FLOPS, REPLICATE_STREAM, Account, EntropyTask, Estimate
from unsmear.methods.entropy.solver import REPLICATE_TOLERANCE
from unsmear.methods.entropy.system import System, known_shape, shares, system_of
from unsmear.methods.shared_posterior import SharedPosterior
from unsmear.methods.smearing import smearing_from_posterior
from unsmear.methods.task import Progress, random_stream
from unsmear.results.checks import Smearing

# The scan covers these powers of ten, with eight values to each, as far as it finds a slope.
_DECADES, _PER_DECADE = (-4, 12), 8
# The reference has been fitted to these same counts, so new counts may show only a part of its
# error. Showing all of it would make the scan count the data twice, and pick too low a λ.
_UNUSED_SHARE = 0.25


class Fitted(NamedTuple):
    belief: Belief
    estimate: Estimate


class CalibratedTask(EntropyTask[Fitted]):
    def __init__(self, request: EntropyRequest) -> None:
        problem = pose(request, Conventions(assumes_response_uncertainty=False))
        super().__init__(problem)
        self.posterior = SharedPosterior(problem)
        channels, bins = problem.observation.response.shape
        step = 1e-6 * bins + (channels * bins**2 + bins**3) / FLOPS
        options = self.options
        free = options.regularization is None and options.regularization_grid is None
        self.lay_out_work(self.posterior.seconds + 50 * step, None if free else 8 * step)

    def fit(self, progress: Progress) -> Fitted:
        def tick() -> None:
            progress(0.95, "fitting")

        belief, seen = self.posterior.infer(progress), self.problem.seen
        system = system_of(self.problem, self.posterior.poisson(belief))
        fitted = self.posterior.spectrum(belief)[seen]
        root = self.posterior.model.parts.collect(belief.estimate_root)[:, seen]
        # Relative to the fit, except where that is far below its own error.
        root = root / np.maximum(fitted, np.linalg.norm(root, axis=0) / 3)
        reference = (
            cast(Floats, known_shape(self.problem)) if self._fully_stated else shares(fitted)
        )
        strength, pilot_strength, scan = self.options.regularization, None, None
        if strength is None:
            volumes = self.problem.bins.volumes[seen]
            errors = _Errors(system, fitted * system.scale, volumes)
            pilot_strength = self.options.pilot_regularization or errors.scan(root).best_strength
            pilot = system.solver.fit(system.counts, pilot_strength, reference, tick)
            moved = np.vstack([root, np.log(shares(pilot) / reference)])
            scan = errors.scan(moved, self.options.regularization_grid)
            strength = scan.best_strength
        contents = system.solver.fit(system.counts, strength, reference, tick)
        # What nuisances or rival fields add to the reference's errors was not fitted to noise.
        followed = system.information(contents)[1] @ root.T
        excess, vectors = np.linalg.eigh(followed.T @ followed)
        too_many = max(np.minimum(excess, 1).sum() / max(belief.n_parameters, 1), 1)
        root = (vectors / np.sqrt(np.maximum(excess, 1) * too_many)).T @ root
        quality = assess(system, contents, strength, None if self._fully_stated else root.T @ root)
        estimate = Estimate(
            contents, system.scale, reference, strength, pilot_strength, scan, quality
        )
        return Fitted(belief, estimate)

    def replicate(self, fitted: Fitted, index: int, progress: Progress) -> Floats:
        belief, estimate = fitted
        observation = self.posterior.poisson(belief)
        random = random_stream(self.options.random_state, REPLICATE_STREAM, index)
        counts = self.posterior.resample(belief, observation, random, self.chunk_size(index))
        system = system_of(self.problem, observation)
        return system.solver.refine(
            np.ascontiguousarray((counts + system.offset - observation.offset).T),
            estimate.contents[:, None],
            estimate.strength,
            estimate.reference[:, None],
            REPLICATE_TOLERANCE,
            lambda: progress(0.5, "bootstrap"),
        ).T

    def finish(self, fitted: Fitted, chunks: Sequence[Floats]) -> EntropyResult:
        belief, estimate = fitted
        spectrum = self.spectra(estimate, estimate.contents)
        spectrum = np.where(self.problem.seen, spectrum, self.posterior.spectrum(belief))
        notes = []
        if not self._fully_stated:
            message = "The entropy pulls towards a shape fitted to the data: see 'reference'."
            notes.append(Assumption(code="fitted_reference", message=message))
        return self.posterior.result(
            EntropyResult,
            belief,
            spectrum,
            self.spectra(estimate, np.concatenate(chunks)) if chunks else None,
            self.diagnostics(
                estimate,
                spectrum,
                [self._account(belief, spectrum, run) for run in self.posterior.model.runs],
            ),
            estimate.quality.effective_parameters,
            notes,
        )

    def smearing(self, fitted: Fitted, progress: Progress) -> Smearing:
        (belief, estimate), seen = fitted, self.problem.seen
        system = system_of(self.problem, self.posterior.poisson(belief))
        start = self.posterior.spectrum(belief)

        def onward(counts: Floats, moved: Floats) -> Floats:
            relative = moved[:, seen] / np.maximum(start[seen], 1e-100)
            relative -= moved[:, seen].sum(axis=1, keepdims=True) / start[seen].sum()
            reference = 0.0 if self._fully_stated else relative
            return self.spectra(estimate, content_changes(system, estimate, counts, reference))

        spectrum = np.where(seen, self.spectra(estimate, estimate.contents), start)
        return smearing_from_posterior(self.posterior, belief, spectrum, onward)

    @property
    def _fully_stated(self) -> bool:
        """Whether the caller has fixed both the reference and λ."""
        return self.problem.start is not None and self.options.regularization is not None

    def _account(self, belief: Belief, spectrum: Floats, run: Run) -> Account:
        parts, part = self.posterior.model.parts, self.problem.by_input[run.index]
        exposure = (part.exposure * part.count_size).mean()
        caught = parts.collect(run.response.sum(axis=0) * belief.contents)
        efficiency = caught / np.maximum(self.posterior.spectrum(belief), 1e-300)
        missed = exposure * max((1 / run.detector.calibration_factor - efficiency) @ spectrum, 0)
        if (origin := run.detector.origin) is None:
            return Account(missed, 0.0, 0.0)
        measured = measured_events(self.problem, run.index)
        scale = max(1 + belief.nuisances.get(run.name("fakes"), (0, 0))[0], 0)
        fakes = measured * origin.fake_shares.sum() * scale
        outside = max(measured - fakes - exposure * efficiency @ spectrum, 0)
        return Account(missed, fakes, outside if origin.outside_shares.any() else 0.0)


class _Errors:
    """The expected errors of the entropy fit, to first order around the reference.

    One eigendecomposition then serves every λ, and no replicates are needed.
    """

    def __init__(self, system: System, reference: Floats, volumes: Floats) -> None:
        slopes = system.information(reference)[1]
        # The total is fitted freely, so the shape learns nothing from it.
        total = slopes.sum(axis=1)
        slopes -= np.outer(total, total @ slopes / (total @ total))
        values, self._vectors = np.linalg.eigh(slopes.T @ slopes)
        self._values, fractions = np.maximum(values, 0), shares(reference)
        moves = fractions[:, None] * (self._vectors - fractions @ self._vectors)
        self._metrics = np.array([(moves.T / volumes) @ moves, moves.T @ moves])
        self._constant = float(fractions**2 @ (1 / volumes))

    def scan(self, root: Floats, grid: Sequence[float] | None = None) -> MiseScan:
        """For truths whose logarithms differ from the reference's by the covariance rootᵀroot."""
        low, high = _DECADES
        every = np.logspace(low, high, (high - low) * _PER_DECADE + 1)
        strengths = every if grid is None else np.unique(grid)
        turned = root @ self._vectors
        stiffness = self._values + strengths[:, None] / 2
        left = _UNUSED_SHARE * self._values / stiffness - 1
        biases = np.einsum("mla,la->ml", left @ (self._metrics * (turned.T @ turned)), left)
        noises = np.einsum("maa->ma", self._metrics) @ (self._values / stiffness**2).T
        mise, mse = biases + noises
        best = int(mise.argmin())
        reach = 3 * _PER_DECADE if grid is None else len(strengths)
        shown = slice(max(best - reach, 0), best + reach + 1)
        return MiseScan(
            regularization=strengths[shown],
            mise=mise[shown],
            mise_error=0 * mise[shown],
            mse=mse[shown],
            constant=self._constant,
        )
