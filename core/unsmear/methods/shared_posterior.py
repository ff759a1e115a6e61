"""What the calibrated recipes share: one posterior, from which a method starts and ends.

The posterior gives the start or the reference, the weight of each channel, and every interval. A
method only moves the estimate on from there, as its options say.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.foundation.models import Assumption, Frozen
from unsmear.inference.belief import Belief, infer
from unsmear.inference.intervals import spread_of_posterior
from unsmear.inference.lines import SPLINES
from unsmear.inference.spread import Spread
from unsmear.likelihood.goodness import ACCEPTABLE_P_VALUE, Fit, judge_fit
from unsmear.likelihood.model import LEAST_VARIANCE, forward_model
from unsmear.likelihood.observation import Observation
from unsmear.likelihood.problem import Problem
from unsmear.methods.task import Progress
from unsmear.priors.choice import PriorChoice, choose_prior
from unsmear.results.assembly import ResultT, assemble

# A result cannot be reported while a fault in one of its channels is this likely.
_DOUBTFUL = 0.3


class SharedPosterior:
    def __init__(self, problem: Problem, choice: PriorChoice | None = None) -> None:
        self.problem, self.choice = problem, choice or choose_prior(problem)
        self.model = forward_model(problem, self.choice.fitted)

    @cached_property
    def seconds(self) -> float:
        """A rough estimate for one core."""
        if self.choice.families:
            return 0.003
        channels, parts = self.model.observation.response.shape
        size = parts if self.model.parts.places.shape[1] > 1 else min(parts, 1.5 * SPLINES[0])
        return float(0.02 + 6e-8 * channels * parts + 2e-9 * size**2 * (channels + 10 * size))

    def infer(self, progress: Progress) -> Belief:
        ticks = itertools.count()

        def tick() -> None:
            progress(0.9 * (1 - 0.99 ** next(ticks)), "fitting")

        return infer(self.problem, self.model, self.choice, tick)

    def spectrum(self, belief: Belief) -> Floats:
        return self.model.parts.collect(belief.contents)

    def poisson(self, belief: Belief) -> Observation:
        """The measurement as plain Poisson counts of the bins, once the nuisances are known.

        A channel that is noisier than its counts becomes fewer counts.
        """
        observation = belief.adapt(self.model).over_bins(belief.contents)
        expected = observation.signal(self.spectrum(belief)) + observation.offset
        dispersion = belief.variances / np.maximum(expected, LEAST_VARIANCE)
        return replace(
            observation,
            exposure=observation.exposure / dispersion,
            counts=belief.counts / dispersion,
            offset=observation.offset / dispersion,
        )

    def resample(
        self, belief: Belief, observation: Observation, random: np.random.Generator, count: int
    ) -> Floats:
        """Rows of counts for ``poisson``'s observation, with only the noise that the posterior
        does not follow: what it follows is in its covariance already."""
        assert belief.moments is not None
        expected = observation.signal(self.spectrum(belief)) + observation.offset
        deviations = np.sqrt(np.maximum(expected, 1e-100))
        # Channels take their noise in the order of their counts, not in the one that they came in.
        order = np.argsort(expected.astype(np.float32), kind="stable")
        noise = np.empty((count, len(order)))
        noise[:, order] = random.poisson(expected[order], noise.shape) - expected[order]
        followed = observation.signal(belief.moments.factor) / deviations
        shares, vectors = np.linalg.eigh(followed @ followed.T)
        directions = (vectors / np.sqrt(np.maximum(shares, 1))).T @ followed
        noise -= (noise / deviations) @ directions.T @ directions * deviations
        return np.asarray(np.maximum(expected + noise, 0))

    def result(
        self,
        model: type[ResultT],
        belief: Belief,
        spectrum: Floats,
        replicates: Floats | None,
        diagnostics: Frozen,
        n_parameters: float = 0.0,
        assumptions: Sequence[Assumption] = (),
        spread: Spread | None = None,
        own_fit: Fit | None = None,
    ) -> ResultT:
        """``n_parameters`` are the method's own, if it has fitted more than the posterior. So is
        ``spread``, if it has widened the posterior's itself, and ``own_fit``, if it has fitted the
        plain response."""
        problem = self.problem
        judged = spectrum if own_fit is None else self.spectrum(belief)
        fitted = max(n_parameters, belief.n_parameters) if own_fit is None else belief.n_parameters
        fit = self._judge(belief, judged, fitted)
        if own_fit is not None:
            acceptable = fit.acceptable and own_fit.acceptable
            fit = own_fit.replace(acceptable=acceptable, suspect_channels=fit.suspect_channels)
        if spread is None and belief.moments is not None:
            spread = spread_of_posterior(
                problem,
                belief.adapt(self.model),
                belief.moments,
                belief.contents,
                belief.misfit,
                spectrum,
                replicates,
            )
        return assemble(
            model,
            problem,
            spectrum,
            fit,
            spread,
            diagnostics=diagnostics,
            prior=belief.families,
            nuisances=belief.nuisances,
            assumptions=[*self.model.assumptions, *self._notes(belief), *assumptions],
        )

    def _judge(self, belief: Belief, spectrum: Floats, n_parameters: float) -> Fit:
        model = belief.adapt(self.model)
        observation = model.over_bins(belief.contents)
        signal = observation.signal(spectrum)
        whole = signal + (observation.offset - model.observation.offset)
        chi2, freedom, p_value = model.test(whole, belief.contents, n_parameters)
        chances = belief.fault_chances[: model.channels]
        doubtful = chances.sum() > _DOUBTFUL
        suspects = [i for i in np.argsort(-chances)[:20] if chances[i] > chances.max() / 4]
        added, variances = model.fitted_backgrounds(whole, belief.contents)
        signal = signal + added
        if len(signal) > model.channels:
            measured = np.arange(len(signal)) < model.channels
            observation, signal, variances = (
                observation.select(measured),
                signal[measured],
                variances[measured],
            )
        return judge_fit(
            observation,
            signal,
            variances,
            freedom,
            chi2=chi2,
            p_value=p_value,
            acceptable=min(p_value, belief.p_value) >= ACCEPTABLE_P_VALUE and not doubtful,
            suspects=suspects if doubtful else (),
        )

    def _notes(self, belief: Belief) -> list[Assumption]:
        notes = []
        hinted = belief.families.get("initial_spectrum", 0)
        # The hint's prior weight is at least a third, so this takes evidence against it.
        if self.problem.start is not None and hinted < 0.1:
            message = (
                "The data speak against the initial spectrum, so it had little or no say. "
                "Check its energy unit, and what its values are per."
            )
            notes.append(Assumption(code="initial_spectrum_rejected", message=message))
        like = "like plausible neutron fields" if self.choice.families else "smooth"
        message = (
            "What the detector cannot resolve was taken to be "
            f"{'like the initial spectrum' if hinted > 0.5 else like}."
        )
        if self.choice.families:
            notes.append(Assumption(code="neutron_prior", message=message))
        else:
            notes.append(Assumption(code="smooth_prior", message=message))
        if self.problem.omits_high_energies:
            message = (
                "No channel responds well above 20 MeV, so the doses leave those neutrons out. "
                "Near high-energy accelerators or at altitude, add a lead-loaded sphere or take "
                "'prior': 'high_energy'."
            )
            notes.append(Assumption(code="few_high_energy_neutrons", message=message))
        if belief.line_shapes is not None:
            message = (
                "Some lines are sharper than the response's bins, so their shapes were fitted too. "
                "A response with finer bins would need none of that."
            )
            notes.append(Assumption(code="lines_within_bins", message=message))
        if belief.misfit.any():
            message = (
                "The data scatter more than their uncertainties allow, so intervals were widened."
            )
            notes.append(Assumption(code="intervals_widened", message=message))
        return notes
