"""The errors of any estimate, from how it follows the counts.

A *gain* has a row for each bin, with the estimate's derivative by each of the model's counts.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from unsmear.foundation.arrays import Floats
from unsmear.inference.belief import Belief
from unsmear.inference.bounds import integral_bounds
from unsmear.inference.budget import budgets, explained_variances
from unsmear.inference.intervals import spread_of_posterior
from unsmear.inference.linear import compacted, root_of
from unsmear.inference.shifts import shifts_by_source
from unsmear.inference.spread import Spread
from unsmear.likelihood.model import LEAST_VARIANCE, ForwardModel
from unsmear.likelihood.noise import Noise
from unsmear.likelihood.problem import Problem
from unsmear.likelihood.whole import WholeModel

# In counts. The textbook gives an empty channel no error, but a variance must not be zero.
_EMPTY_VARIANCE = 1e-12


def noise_as_measured(model: WholeModel, spectrum: Floats) -> Noise:
    """With each channel's variance taken from its own count, as textbooks take it."""
    return model.noise(np.maximum(model.net, 0), model.contents_of(spectrum), _EMPTY_VARIANCE)


def propagated_spread(
    problem: Problem, model: WholeModel, spectrum: Floats, gain: Floats
) -> Spread:
    """The scatter that every error of the model causes. It knows nothing of the estimate's bias."""
    integrands, contents = problem.integrands, model.contents_of(spectrum)
    gradients, scale = integrands.gradients(spectrum), model.scale_uncertainty
    rows = np.vstack([noise_as_measured(model, spectrum).root(gain), scale * spectrum])
    overlap = _shared_simulated_events(model, contents, gain)
    factor = compacted(rows) if overlap is None else root_of(rows.T @ rows - overlap)
    values = np.append(spectrum, integrands.values(spectrum))
    deviation = np.linalg.norm(_with_sums(factor, gradients), axis=0)
    reach = -ndtri(problem.request.options.ci_alpha / 2) * deviation
    signal, follows = np.maximum(model.net, 0), (gradients @ gain).T
    explained = explained_variances(model, signal, contents, 0 * signal, follows)
    if overlap is not None:
        lessened = explained["simulation"] - ((gradients @ overlap) * gradients).sum(axis=1)
        explained["simulation"] = np.maximum(lessened, 0)
    common = (scale * gradients @ spectrum) ** 2
    return Spread(
        values - reach,
        values + reach,
        values,
        deviation,
        factor,
        integral_bounds(problem, model, contents),
        budgets(explained, sum(explained.values(), 0 * common), common, 0.0),
        shifts=shifts_by_source(model, contents, gain),
    )


def holding_spread(
    problem: Problem,
    model: ForwardModel,
    belief: Belief,
    spectrum: Floats,
    gain: Floats,
    *,
    moves: bool,
) -> Spread:
    """The posterior's intervals, moved and widened by the noise that only this estimate follows.

    With G the gain, A the response, Σ the noise, and m and C the posterior's mean and covariance,
    the estimate less its expected bias is m + G (n − A m). That misses the truth with the
    covariance C + G (Σ − A C Aᵀ) Gᵀ. For an unbiased estimate this is the propagated G Σ Gᵀ, and
    for one that ignores the data it is the posterior's own.

    The intervals stay centred on m unless ``moves``. A gain that itself follows the noise, as
    GRAVEL's does, would carry them off.
    """
    moments, contents, size = belief.moments, belief.contents, len(spectrum)
    assert moments is not None
    fitted, integrands = model.parts.collect(contents), problem.integrands
    found = spread_of_posterior(problem, model, moments, contents, belief.misfit, fitted, None)
    over_bins, signal = model.over_bins(contents), model.observation.signal(contents)
    noise = model.noise(signal, contents, LEAST_VARIANCE, belief.misfit)
    directions, shares, _ = np.linalg.svd(noise.whiten(over_bins.signal(moments.factor).T), False)
    followed = 1 - np.sqrt(1 - np.minimum(shares, 1) ** 2)
    scatter = noise.whiten(noise.covary(gain.T))
    scatter -= (directions * followed) @ (directions.T @ scatter)
    move = moves * gain @ (model.net - signal - over_bins.signal(found.mean[:size] - fitted))

    gradients = integrands.gradients(fitted)
    centre = found.mean + _with_sums(move, gradients)
    values = np.append(spectrum, integrands.values(spectrum))
    added = np.linalg.norm(_with_sums(scatter, gradients), axis=0)
    reach = -ndtri(problem.request.options.ci_alpha / 2) * added
    low = centre - np.hypot(found.mean - found.low, reach)
    high = centre + np.hypot(found.high - found.mean, reach)
    if spectrum.min() >= 0:
        low = np.where(found.low >= 0, low.clip(0), low)
    bias = values - (centre if moves else np.append(fitted, integrands.values(fitted)))
    return replace(
        found,
        low=np.minimum(low, values),
        high=np.maximum(high, values),
        mean=centre,
        deviation=np.sqrt(found.deviation**2 + added**2 + bias**2),
        factor=compacted(np.vstack([found.factor, scatter, bias[:size]])),
        budgets=[
            _extended(*each)
            for each in zip(
                found.budgets or (),
                *((part[size:] ** 2).tolist() for part in (found.deviation, added, bias)),
                strict=True,
            )
        ],
    )


def with_errors_of(plain: Spread, holding: Spread) -> Spread:
    """The bins' plainly propagated covariance, beside intervals and integrals that hold."""
    size = plain.factor.shape[1]
    return replace(
        holding,
        mean=np.append(plain.mean[:size], holding.mean[size:]),
        deviation=np.append(plain.deviation[:size], holding.deviation[size:]),
        factor=plain.factor,
        shifts=plain.shifts,
    )


def _shared_simulated_events(model: ForwardModel, contents: Floats, gain: Floats) -> Floats | None:
    """What the bins' covariance is less by, since a simulated event lands in one channel at most.
    The model's noise takes the channels as independent. The plain response pools the slices of each
    bin, so how the events fell among those is part of its noise."""
    observation, parts, found = model.observation, model.parts, []
    starts = np.append(np.arange(0, parts.inside, parts.slices), range(parts.inside, len(contents)))
    starts = starts.astype(np.intp)
    for run in model.runs:
        if run.simulated is not None:
            exposure = observation.exposure * (observation.source == run.index)
            counts = exposure[:, None] * observation.response * contents
            pooled, events = (np.add.reduceat(each, starts, -1) for each in (counts, run.simulated))
            together = gain @ (pooled / np.sqrt(events))
            found.append(
                together @ together.T - (gain * (counts**2 @ (1 / run.simulated))) @ gain.T
            )
    return np.sum(found, axis=0) if found else None


def _extended(
    budget: dict[str, float] | None, variance: float, scatter: float, bias: float
) -> dict[str, float] | None:
    if budget is None:
        return None
    parts = {source: share * variance for source, share in budget.items()}
    parts["counting"] += scatter
    parts["resolution"] += bias
    total = sum(parts.values())
    return {source: part / total for source, part in parts.items()} if total else budget


def _with_sums(changes: Floats, gradients: Floats) -> Floats:
    return np.concatenate([changes, changes @ gradients.T], axis=-1)
