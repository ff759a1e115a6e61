"""What the classic methods share: the system that they solve, their errors and their result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Assumption
from unsmear.inference.belief import Belief
from unsmear.inference.intervals import spread_of_replicates
from unsmear.inference.propagation import (
    holding_spread,
    noise_as_measured,
    propagated_spread,
    with_errors_of,
)
from unsmear.inference.spread import Spread
from unsmear.inputs.request import UnfoldingRequest
from unsmear.likelihood.conventions import AS_TEXTBOOKS, Conventions
from unsmear.likelihood.goodness import Fit, judge_fit
from unsmear.likelihood.model import forward_model
from unsmear.likelihood.noise import Noise, Shifts
from unsmear.likelihood.problem import Problem, pose
from unsmear.likelihood.whole import WholeModel
from unsmear.methods.classic.models import ClassicOptions
from unsmear.methods.classic.posing import (
    fitted_system,
    known_shape,
    textbook_system,
    through_shares,
)
from unsmear.methods.classic.system import Estimate, ReplicatingSolver, Solver, System
from unsmear.methods.shared_posterior import SharedPosterior
from unsmear.methods.smearing import posterior_changes, smearing_of
from unsmear.methods.task import Progress, Task, random_stream
from unsmear.results.assembly import assemble
from unsmear.results.checks import Smearing
from unsmear.results.result import Result

_CHUNK_SECONDS, _FEWEST_IN_CHUNK = 0.25, 10


class Fitted(NamedTuple):
    belief: Belief | None
    estimate: Estimate
    gain: Floats | None
    """Over all bins; None if nothing needs it."""
    steady_gain: Floats | None
    """The same with weights that do not follow the noise, where the method's own do."""


class ClassicTask(Task[Fitted, Floats, Result]):
    """A chunk has a replicate's spectrum in each row."""

    problem: Problem

    def __init__(self, problem: Problem, result: type[Result], solver: Solver) -> None:
        self.problem, self.request = problem, problem.request
        self.options = options = cast(ClassicOptions, problem.request.options)
        self._result, self._solver = result, solver
        self._posterior = SharedPosterior(problem) if options.recipe == "calibrated" else None
        self._model = WholeModel.of(
            self._posterior.model if self._posterior else forward_model(problem, problem.seen)
        )
        sizes = len(self._model.net), int(problem.seen.sum())
        self.n_chunks, self.chunk_seconds = 0, 0.0
        if options.bootstrap_ci and not self._posterior and isinstance(solver, ReplicatingSolver):
            whole = options.n_bootstrap * solver.replicate_seconds(*sizes)
            most = max(options.n_bootstrap // _FEWEST_IN_CHUNK, 1)
            self.n_chunks = min(int(whole / _CHUNK_SECONDS) + 1, most)
            self.chunk_seconds = whole / self.n_chunks
        judged_by_gain = self._posterior is not None and options.sets_strength
        self._propagates = judged_by_gain or (options.bootstrap_ci and not self.n_chunks)
        solving, propagating = solver.seconds(*sizes)
        self.fit_seconds = solving + 2 * propagating * self._propagates
        self.fit_seconds += self._posterior.seconds if self._posterior else 0

    def fit(self, progress: Progress) -> Fitted:
        belief = None
        if self._posterior is not None:
            belief = self._posterior.infer(lambda part, stage: progress(part / 2, stage))
        system = self._system(belief)
        estimate = self._solver.solve(system, partial(progress, 0.5, "fitting"))
        # Shared errors leave residuals that depend on how the estimate follows them.
        judged_by_gain = not isinstance(self._solver, ReplicatingSolver) and belief is None
        needed = self._propagates or (judged_by_gain and bool(self._model.shared))
        gain = self._gain(system, estimate, progress) if needed else None
        steady_gain = None
        weighted = self.options.sets_strength and not self._solver.weighs_channels_alone
        if belief is not None and gain is not None and weighted:
            signal = self._model.observation.signal(belief.contents)
            steady = textbook_system(self.problem, self._model, signal)
            steady_gain = self._gain(steady, estimate, progress)
        return Fitted(belief, estimate, gain, steady_gain)

    def replicate(self, fitted: Fitted, index: int, progress: Progress) -> Floats:
        """The measured counts, with noise from every error of the model."""
        system, total = self._textbook_system, self.options.n_bootstrap
        count = (index + 1) * total // self.n_chunks - index * total // self.n_chunks
        random = random_stream(self.options.random_state, index)
        noise = noise_as_measured(self._model, system.on_all_bins(fitted.estimate.contents))
        nets = system.net + noise.draw(random, count)
        if system.correction is not None and self._solver.weighs_channels_alone:
            nets = (system.correction @ nets.T).T
        solver, tick = cast(ReplicatingSolver, self._solver), partial(progress, 0.5, "bootstrap")
        spectra = system.on_all_bins(solver.replicate(system, fitted.estimate, nets, tick))
        return spectra * random.lognormal(0, self._model.scale_uncertainty, (count, 1))

    def finish(self, fitted: Fitted, chunks: Sequence[Floats]) -> Result:
        belief, estimate, *_ = fitted
        spectrum = self._spectrum(fitted)
        spread = self._spread(fitted, spectrum, chunks)
        if self._posterior is not None and belief is not None:
            return self._posterior.result(
                self._result,
                belief,
                spectrum,
                None,
                estimate.diagnostics,
                estimate.n_parameters,
                self._notes(),
                spread,
                self._textbook_fit(fitted, spectrum) if self.options.sets_strength else None,
            )
        return assemble(
            self._result,
            self.problem,
            spectrum,
            self._textbook_fit(fitted, spectrum),
            spread,
            diagnostics=estimate.diagnostics,
            assumptions=self._model.assumptions,
        )

    def smearing(self, fitted: Fitted, progress: Progress) -> Smearing:
        belief, estimate, gain, _ = fitted
        system = self._system(belief)
        known = self._gain(system, estimate, progress) if gain is None else gain
        matrix = system.on_all_bins(system.matrix)

        def respond(changes: Floats) -> Floats:
            if self._posterior is None or belief is None or not system.is_fitted:
                return changes @ known.T
            moved, _ = posterior_changes(self._posterior, belief, changes)
            return moved + (changes - moved @ matrix.T) @ known.T

        return smearing_of(matrix, system.net, self._spectrum(fitted), respond)

    @cached_property
    def _textbook_system(self) -> System:
        return textbook_system(self.problem, self._model)

    def _system(self, belief: Belief | None) -> System:
        if self._posterior is None or belief is None or self.options.sets_strength:
            return self._textbook_system
        return fitted_system(self._posterior, belief, bool(self.options.fitted_start))

    def _textbook_fit(self, fitted: Fitted, spectrum: Floats) -> Fit:
        belief, estimate, gain, _ = fitted
        system, observation = self._textbook_system, self._model.observation
        # A channel that no bin reaches is not fitted.
        signal = system.matrix @ estimate.contents
        used = np.asarray(system.matrix.any(axis=1))
        whole = np.where(used, signal + self._model.net - system.net, self._model.net)
        noise = self._residual_noise(whole, self._model.contents_of(spectrum), gain)
        if belief is not None and gain is not None:
            # The plain response has the simulation's shape inside each bin and beyond the range.
            # What the fitted shape changes is an error of that response, which the intervals hold.
            in_bins = self._model.parts.collect(belief.contents)[system.seen]
            plain = system.matrix @ in_bins + self._model.net - system.net
            error = used * (plain - observation.signal(belief.contents))
            noise = noise.with_shared(self._unabsorbed(error[:, None], gain))
        return judge_fit(
            observation.select(used),
            whole[used],
            noise.marginal_variances()[used],
            max(used.sum() - estimate.n_parameters, 0.0),
            chi2=noise.chi2(self._model.net - whole),
        )

    def _residual_noise(self, signal: Floats, contents: Floats, gain: Floats | None) -> Noise:
        """A shared error that the method has not fitted moves the estimate too, and only the rest
        of it is left in the residuals."""
        model = self._model
        whole = model.noise(signal, contents, 1.0)
        if gain is None:
            return whole
        shared: list[Shifts] = []
        for each in model.shared:
            shifts = model.shifts(each, signal, contents)
            if not isinstance(shifts, np.ndarray):
                shared.append(shifts)
            elif self._solver.weighs_channels_alone:
                shared.append(self._unabsorbed(shifts, gain))
            else:
                weighed = cast(Floats, model.for_fits.shifts(each, signal, contents))
                shared.append(weighed + self._unabsorbed(shifts - weighed, gain))
        return Noise(whole.variances, shared)

    def _unabsorbed(self, changes: Floats, gain: Floats) -> Floats:
        """Of each column of changes in the counts, what the estimate does not follow."""
        system = self._textbook_system
        return changes - system.matrix @ (gain @ changes)[system.seen]

    def _gain(self, system: System, estimate: Estimate, progress: Progress) -> Floats:
        gain = self._solver.gain(system, estimate, partial(progress, 0.7, "propagating errors"))
        if system.correction is not None and self._solver.weighs_channels_alone:
            gain = (system.correction.T @ gain.T).T
        return np.ascontiguousarray(system.on_all_bins(gain.T).T)

    def _spectrum(self, fitted: Fitted) -> Floats:
        """Bins that no channel sees are the prior's alone."""
        spectrum = np.zeros(self.problem.bins.size)
        if self._posterior is not None and fitted.belief is not None:
            spectrum = self._posterior.spectrum(fitted.belief).copy()
        spectrum[self.problem.seen] = fitted.estimate.contents
        return spectrum

    def _spread(self, fitted: Fitted, spectrum: Floats, chunks: Sequence[Floats]) -> Spread | None:
        problem, (belief, _, gain, _) = self.problem, fitted
        if chunks:
            return spread_of_replicates(problem, self._model, spectrum, np.concatenate(chunks))
        if gain is None or not self.options.bootstrap_ci:
            return None
        if self._posterior is None or belief is None:
            return self._propagated(spectrum, gain)
        model = belief.adapt(self._posterior.model)
        if self.options.sets_strength:
            plain = self._propagated(spectrum, gain)
            gain = gain if fitted.steady_gain is None else fitted.steady_gain
            holding = holding_spread(problem, model, belief, spectrum, gain, moves=True)
            return with_errors_of(plain, holding)
        if self._solver.weighs_channels_alone:
            # Its counts were rid of what the shared errors explain.
            noise = self._system(belief).noise
            gain = noise.weigh(noise.whiten((gain * noise.variances).T)).T
        return holding_spread(problem, model, belief, spectrum, gain, moves=False)

    def _propagated(self, spectrum: Floats, gain: Floats) -> Spread:
        whole = through_shares(self.problem, self._model, gain)
        return propagated_spread(self.problem, self._model, spectrum, whole)

    def _notes(self) -> list[Assumption]:
        if self.options.fitted_start:
            message = (
                "It started from the posterior's estimate, so it stays close to the default "
                "method's. For an independent answer, set 'fitted_start' to false."
            )
            return [Assumption(code="fitted_start", message=message)]
        if self.options.sets_strength and self.options.bootstrap_ci:
            message = (
                "The bins' standard deviations and covariance are plainly propagated, so compare "
                "them with a theory that has been smeared. The intervals and the integrals' "
                "uncertainties also hold the method's bias."
            )
            return [Assumption(code="propagated_covariance", message=message)]
        return []


def plan_classic(
    request: UnfoldingRequest,
    result: type[Result],
    solver: Solver,
    *,
    assumes_response_uncertainty: bool,
) -> ClassicTask:
    options = cast(ClassicOptions, request.options)
    calibrated = options.recipe == "calibrated"
    conventions = Conventions(assumes_response_uncertainty) if calibrated else AS_TEXTBOOKS
    problem = pose(request, conventions)
    if problem.bins.size > limits.MAX_DENSE_BINS:
        raise InputError(
            "method",
            f"{request.method} takes at most {limits.MAX_DENSE_BINS:,} bins, and there are "
            f"{problem.bins.size:,}; narrow 'true_range', or take mlem-bs",
        )
    if options.fitted_start is None:
        fitted = calibrated and not options.sets_strength and known_shape(problem) is None
        problem = replace(problem, request=problem.request.with_options(fitted_start=fitted))
    return ClassicTask(problem, result, solver)
