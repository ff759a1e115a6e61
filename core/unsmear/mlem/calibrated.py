"""MLEM-BS with a start, a stop and intervals that need no tuning.

A prior gives the start, and a start for each replicate. The iteration then runs until the
residuals are as small as counting, background and the response's uncertainty lead one to expect.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Floats, Indices
from unsmear.mlem import mixture, smooth
from unsmear.mlem.basis import Basis, density_basis
from unsmear.mlem.kernel import Rules
from unsmear.mlem.misfit import Misfit, judge_few_channels, stated_variances
from unsmear.mlem.models import MlemRequest, MlemResult
from unsmear.mlem.neutron_fields import NeutronPrior, neutron_prior
from unsmear.mlem.solver import System, solve
from unsmear.mlem.steps import MlemTask, Setup
from unsmear.model import Assumption
from unsmear.observation import MAX_FEW_CHANNELS
from unsmear.problem import Problem
from unsmear.report import judge_fit, result_fields
from unsmear.significance import is_only_background
from unsmear.task import Progress, State, random_stream

_MOST_SPLINES, _MOST_SPLINES_FOR_SPHERES = 200, 120
_MODERATED_BELOW_MEV = 1e-3
_BUDGET_REPLICATES = 250


class Noise(NamedTuple):
    """Each channel's whole variance, as that of fewer Poisson counts."""

    variances: Floats
    worth: Floats
    """How many counts make one effective count."""


class CalibratedTask(MlemTask):
    def __init__(
        self, request: MlemRequest, problem: Problem, prior: NeutronPrior | None = None
    ) -> None:
        self._prior = prior
        edges = problem.bins.neutron_edges
        self.few_channels = len(problem.observation.counts) <= MAX_FEW_CHANNELS
        self.expects_neutron_field = (
            self.few_channels and edges is not None and edges[0] < _MODERATED_BELOW_MEV
        )
        super().__init__(request, problem)

    def default_size(self, order: int) -> int:
        most = _MOST_SPLINES_FOR_SPHERES if self.expects_neutron_field else _MOST_SPLINES
        return max(order, min(int(self.problem.seen.sum()), most))

    def default_grid(self, order: int) -> list[int]:
        finest = self.default_size(order)
        return [*(size for size in super().default_grid(order)[:-1] if size < finest), finest]

    def typical_iterations(self) -> int:
        return 60 if self._stops_when_explained() else self.options.max_iterations

    def basis(self, size: int) -> Basis:
        order, spacing = self.options.spline_order, self.options.knot_spacing
        return density_basis(self.edges, self.centres, self.problem.seen, size, order, spacing)

    @cached_property
    def prior_basis(self) -> Basis:
        """The prior's own, so that the caller's choice of splines does not change the start."""
        return density_basis(
            self.edges, self.centres, self.problem.seen, self.default_size(4), 4, "auto"
        )

    def fit(self, progress: Progress) -> State:
        misfit, posterior = self._infer(progress)
        observation = self.observation
        spectrum = self.prior_basis.matrix @ posterior["start"]
        noise = self._noise(misfit.signal, misfit.excess)
        counts = observation.counts / noise.worth

        def set_up(size: int) -> Setup:
            system, basis = self._system(size, noise), self.basis(size)
            start = self._on(basis, posterior["start"])
            # The penalty acts on b over its mean, so that the readings' unit does not matter.
            level = start.mean()
            distance = float(np.abs(basis.matrix @ start - spectrum).sum())
            return Setup(
                system, counts, start, system.sensitivity.mean() * level, level**-2, distance
            )

        # A fit may always be as poor as the best one that the data allow.
        expected = (misfit.signal + observation.offset) / noise.worth
        least = (counts - expected) ** 2 @ (1 / np.maximum(expected, 1e-3))
        goal = max(len(counts), least + 2 * posterior["n_parameters"])
        return self.scan(set_up, self._rules(goal), progress) | {
            "posterior": posterior,
            "misfit": vars(misfit),
        }

    def _infer(self, progress: Progress) -> tuple[Misfit, State]:
        observation, own = self.observation, self.problem.start
        own = None if own is None else own * self.problem.seen
        misfit = judge_few_channels(observation) if self.few_channels else None
        edges = self.problem.bins.neutron_edges
        if not self.expects_neutron_field or misfit is None or edges is None:
            return smooth.infer(self.prior_basis, observation, own, misfit, progress)
        posterior = mixture.Mixture.on(self.prior_basis, edges, observation.response).infer(
            self._prior or neutron_prior(),
            own,
            observation.gain,
            observation.counts - observation.offset,
            self._noise(misfit.signal, misfit.excess).variances,
        )
        return misfit, posterior

    def _noise(self, signal: Floats, excess: Floats) -> Noise:
        least = 1.0 if self.expects_neutron_field else smooth.LEAST_VARIANCE
        variances = stated_variances(self.observation, signal, least) + excess
        return Noise(variances, variances / np.maximum(signal + self.observation.offset, least))

    def _system(self, size: int, noise: Noise) -> System:
        return System(
            self.folded(size) / noise.worth[:, None], self.observation.offset / noise.worth
        )

    def _on(self, basis: Basis, coefficients: Floats) -> Floats:
        if basis is self.prior_basis:
            return coefficients
        return basis.approximate(coefficients @ self.prior_basis.matrix.T)

    def _stops_when_explained(self) -> bool:
        """A penalty that the caller asks for is the regularisation, and must get its say."""
        options = self.options
        return options.ks_patience is not None and not (options.beta or options.beta_relative)

    def _rules(self, goal: float) -> Rules:
        rules = self.rules(goal)
        return rules if self._stops_when_explained() else rules._replace(patience=0)

    @cached_property
    def _channel_ranks(self) -> Indices:
        """An order of the channels that does not depend on the one that they were given in."""
        response = self.observation.response
        signature = response @ np.sqrt(np.arange(2, response.shape[1] + 2))
        return np.argsort(np.lexsort((self.observation.counts, np.float32(np.log(signature)))))

    def replicate(self, fitted: State, index: int, progress: Progress) -> State:
        size, count = fitted["chosen"]["n_basis"], self.chunk_size(index)
        misfit, basis = Misfit(**fitted["misfit"]), self.basis(size)
        noise = self._noise(misfit.signal, misfit.excess)
        system = self._system(size, noise)
        expected = system.matrix @ fitted["coefficients"] + system.offset
        random, ranks = random_stream(self.options.random_state, index), self._channel_ranks
        counts = random.poisson(expected[np.argsort(ranks)], (count, len(ranks)))[:, ranks].astype(
            float
        )
        pulls = (counts - expected) * (noise.worth / np.sqrt(noise.variances))
        prior = mixture if self.expects_neutron_field else smooth
        draws = prior.draw(fitted["posterior"], random, count)
        starts = np.maximum(draws.unresolved + draws.respond(pulls), draws.floor)
        found = solve(
            system,
            counts,
            self._on(basis, starts),
            np.full(count, fitted["penalty"]),
            self._rules(len(ranks) + 3 * np.sqrt(2 * len(ranks))),
            lambda part: progress(part, "bootstrap"),
            single_precision=system.allows_single_precision(counts),
        )
        chunk = {"coefficients": found.coefficients, "calibration": random.standard_normal(count)}
        if index == 0:
            parts = {
                name: draws.respond(pulls * np.sqrt(share))
                for name, share in self._shares(misfit, noise).items()
            }
            parts["resolution"] = draws.unresolved - draws.unresolved.mean(axis=0)
            chunk["sources"] = {name: part / np.sqrt(count) for name, part in parts.items()}
        return chunk

    def _shares(self, misfit: Misfit, noise: Noise) -> dict[str, Floats]:
        """What each channel's variance is made of."""
        observation = self.observation
        response = (observation.response_uncertainty * misfit.signal) ** 2
        counting = noise.variances - response - misfit.excess - observation.background_variance
        counting = np.maximum(counting, 0)
        parts = {
            "counting": counting * ~observation.noise_is_response,
            "background": observation.background_variance,
            "response": response + counting * observation.noise_is_response,
            "misfit": misfit.excess,
        }
        return {name: part / noise.variances for name, part in parts.items()}

    def finish(self, fitted: State, chunks: Sequence[State]) -> MlemResult:
        observation, misfit = self.observation, Misfit(**fitted["misfit"])
        matrix = self.basis(fitted["chosen"]["n_basis"]).matrix
        spectrum = matrix @ fitted["coefficients"]
        signal = observation.signal(spectrum)
        replicates = sources = None
        if chunks:
            calibration = max(d.calibration_uncertainty for d in self.problem.detectors)
            scales = np.exp(calibration * np.concatenate([c["calibration"] for c in chunks]))
            coefficients = np.concatenate([chunk["coefficients"] for chunk in chunks])
            replicates = (coefficients * scales[:, None]) @ matrix.T
            sources = {
                n: part @ self.prior_basis.matrix.T for n, part in chunks[0]["sources"].items()
            }
            sources["calibration"] = calibration * spectrum[None]
        freedom = max(len(signal) - fitted["posterior"]["n_parameters"], 0)
        fit = judge_fit(
            observation,
            signal,
            stated_variances(observation, signal),
            freedom,
            p_value=misfit.p_value,
            suspects=misfit.suspects,
        )
        fields = result_fields(
            self.problem,
            spectrum,
            replicates,
            fit,
            sources=sources,
            upper_limit=is_only_background(observation),
        )
        return MlemResult.model_validate(fields | {"diagnostics": self.diagnostics(fitted, signal)})
