"""The one posterior behind every default result, reduced to what a result needs of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator

from unsmear.axes.grids import lethargy_axis
from unsmear.foundation.arrays import Floats
from unsmear.inference.budget import explained_variances
from unsmear.inference.field_mixture import field_posterior
from unsmear.inference.posterior import Posterior
from unsmear.inference.shifts import shifts_by_source
from unsmear.inference.smooth_fit import smooth_posterior
from unsmear.inference.stated import stated_posterior
from unsmear.likelihood.line_shapes import LineShapes
from unsmear.likelihood.model import LEAST_VARIANCE, ForwardModel
from unsmear.likelihood.noise import Noise
from unsmear.likelihood.problem import Problem
from unsmear.priors.choice import PriorChoice
from unsmear.priors.hint import Hint, without_gaps

# A calibration that moves by less changes the variances by under a tenth.
_LINEAR = 0.05


@dataclass(frozen=True)
class Moments:
    """Each component has a row, with a column for each bin and then for each integral."""

    weights: Floats
    means: Floats
    variances: Floats
    factor: Floats
    """F, with FᵀF the covariance of the bins. Like the rest, it leaves out the common scale."""
    explained: dict[str, Floats]
    """The variance of each integral that each source of error accounts for."""
    shifts: dict[str, Floats]
    """How each named source moves the bins, the common scale among them."""


@dataclass(frozen=True)
class Belief:
    calibrations: Floats
    """The factors that the model was ``recalibrated`` by."""
    line_shapes: LineShapes | None
    """Those that the model needed, if any."""
    contents: Floats
    """The best estimate of each part."""
    estimate_root: Floats
    """F over the parts, with FᵀF the covariance under the prior that gave that estimate."""
    counts: Floats
    """The counts, less what the fitted nuisances add to them."""
    variances: Floats
    """What is left of each channel's variance once the nuisances are known."""
    misfit: Floats
    n_parameters: float
    p_value: float
    """Of the estimate, with no variance added for a fault or a poor fit."""
    fault_chances: Floats
    families: dict[str, float]
    nuisances: dict[str, tuple[float, float]]
    """Each one's fitted value and its uncertainty."""
    moments: Moments | None
    """None if no intervals were asked for."""

    def adapt(self, model: ForwardModel) -> ForwardModel:
        """The model as it was fitted."""
        model = model.recalibrated(self.calibrations)
        return model if self.line_shapes is None else replace(model, line_shapes=self.line_shapes)


def infer(
    problem: Problem, model: ForwardModel, choice: PriorChoice, tick: Callable[[], None]
) -> Belief:
    names = [run.name("calibration") for run in model.runs]
    belief = _infer(problem, model, choice, np.ones(len(names)), tick)
    factors = np.array([1 + belief.nuisances.get(name, (0, 0))[0] for name in names]).clip(0.1)
    if np.abs(factors - 1).max() < _LINEAR:
        return belief
    # What the factors have in common cannot be measured, and stays at 1.
    stated = np.array([run.calibration_uncertainty for run in model.runs])
    if stated.all():
        factors /= np.exp(np.average(np.log(factors), weights=stated**-2))
    belief = _infer(problem, model.recalibrated(factors), choice, factors, tick)
    for name, factor in zip(names, factors.tolist(), strict=True):
        value, uncertainty = belief.nuisances[name]
        belief.nuisances[name] = factor * (1 + value) - 1, factor * uncertainty
    return belief


def _infer(
    problem: Problem,
    model: ForwardModel,
    choice: PriorChoice,
    calibrations: Floats,
    tick: Callable[[], None],
) -> Belief:
    posterior = _posterior(problem, model, choice, tick)
    tick()
    if posterior.line_shapes is not None:
        model = replace(model, line_shapes=posterior.line_shapes)
    contents = posterior.contents
    signal = model.observation.signal(contents)
    noise = model.noise(signal, contents, LEAST_VARIANCE, posterior.misfit)
    pushes = noise.weigh(noise.whiten(model.net - signal))
    wanted = problem.request.options.bootstrap_ci
    return Belief(
        calibrations,
        posterior.line_shapes,
        contents,
        posterior.estimate_root,
        model.observation.counts - noise.shared_part(pushes),
        noise.variances,
        posterior.misfit,
        posterior.n_parameters,
        min(model.test(signal, contents, posterior.n_parameters).p_value, posterior.prior_p_value),
        posterior.fault_chances,
        posterior.families,
        _fitted_nuisances(model, posterior, noise, signal, pushes),
        _moments(problem, model, posterior, noise, signal) if wanted else None,
    )


def _posterior(
    problem: Problem, model: ForwardModel, choice: PriorChoice, tick: Callable[[], None]
) -> Posterior:
    parts, edges, start = model.parts, problem.bins.neutron_edges, problem.start
    if start is not None and start.changes is not None:
        contents = np.where(start.contents > 0, start.contents, np.inf)
        shape = parts.spread(np.maximum(start.contents[parts.bins], 1e-30 * start.contents.max()))
        return stated_posterior(model, shape, parts.weights(start.changes / contents))
    if choice.families and edges is not None:
        hint = None if start is None else Hint(start.contents[parts.bins], start.noise[parts.bins])
        gradients = partial(_gradients, problem, model)
        return field_posterior(model, lethargy_axis(edges), choice, hint, gradients)
    shapes = {"flat": parts.spread(parts.flat)}
    if parts.simulated is not None:
        shapes["simulation"] = parts.simulated
    if start is None:
        return smooth_posterior(model, shapes, 0.0, tick)
    shapes["initial_spectrum"] = parts.spread(without_gaps(start.contents[parts.bins]))
    return smooth_posterior(model, shapes, parts.weights(start.noise[None])[0], tick)


def _gradients(problem: Problem, model: ForwardModel, contents: Floats) -> Floats:
    return model.parts.weights(problem.integrands.gradients(model.parts.collect(contents)))


def _moments(
    problem: Problem, model: ForwardModel, posterior: Posterior, noise: Noise, signal: Floats
) -> Moments:
    parts, integrands, factor = model.parts, problem.integrands, posterior.factor
    observation = model.observation
    gradients = _gradients(problem, model, posterior.contents)
    means, over_bins = parts.collect(posterior.means), parts.collect(factor)
    if (each := posterior.variances) is None:
        variances = (np.hstack([over_bins, factor @ gradients.T]) ** 2).sum(axis=0, keepdims=True)
    else:
        variances = np.hstack([parts.collect(each), each[:, len(parts.places) :]])
    # The posterior mean follows the counts by C Aᵀ Σ⁻¹, whatever the prior.
    follows = observation.signal(gradients @ factor.T @ factor).T
    explained = explained_variances(
        model, signal, posterior.contents, posterior.misfit, noise.weigh(noise.whiten(follows))
    )

    def moves(shifts: Floats) -> Floats:
        """A row over the parts for each column of changes in the counts."""
        pushes = (noise.weigh(noise.whiten(shifts)).T * observation.exposure) @ observation.response
        return np.asarray(pushes @ factor.T @ factor)

    for nuisance in model.shared:
        if nuisance.imitation is not None:
            # The same parameter also moves the fit through what is left of its shifts.
            left = np.asarray(model.shifts(nuisance, signal, posterior.contents))
            changes = nuisance.imitation(posterior.contents) + moves(left)
            in_bins, in_sums = parts.collect(changes), changes @ gradients.T
            over_bins = np.vstack([over_bins, in_bins])
            variances += (np.hstack([in_bins, in_sums]) ** 2).sum(axis=0)
            explained[nuisance.source] += (in_sums**2).sum(axis=0)
    gain = LinearOperator(
        (parts.size, len(signal)), lambda shifts: parts.collect(moves(shifts)).T, dtype=np.float64
    )
    shifts = shifts_by_source(model, posterior.contents, gain, imitated=True)
    means = np.hstack([means, integrands.values(means)])
    return Moments(posterior.weights, means, variances, over_bins, explained, shifts)


def _fitted_nuisances(
    model: ForwardModel, posterior: Posterior, noise: Noise, signal: Floats, pushes: Floats
) -> dict[str, tuple[float, float]]:
    found = {}
    for nuisance in (each for each in model.shared if each.reported):
        shifts = np.asarray(model.shifts(nuisance, signal, posterior.contents))
        whitened = noise.whiten(shifts)
        rows = (noise.weigh(whitened).T * model.observation.exposure) @ model.observation.response
        imitated = posterior.estimate_root @ rows.T
        covariance = np.eye(len(rows)) - whitened.T @ whitened + imitated.T @ imitated
        values = pushes @ shifts
        if nuisance.measure is not None:
            values, covariance = nuisance.measure(model.net - signal)
        elif nuisance.imitation is not None:
            covariance = np.eye(len(rows))
        for name, change in nuisance.reported:
            deviation = max(float(change @ covariance @ change), 0) ** 0.5
            found[name] = float(change @ values), float(deviation)
    if scale := model.scale_uncertainty:
        for run in model.runs:
            value, deviation = found.get(run.name("calibration"), (0.0, 0.0))
            found[run.name("calibration")] = value, float(np.hypot(deviation, scale))
    return found
