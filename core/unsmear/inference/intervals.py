"""Intervals and covariances: from the posterior, or from replicates."""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.inference.belief import Moments
from unsmear.inference.bounds import integral_bounds
from unsmear.inference.budget import budgets
from unsmear.inference.inside_bins import variances_inside_bins
from unsmear.inference.linear import compacted
from unsmear.inference.quantiles import central_interval
from unsmear.inference.spread import Spread
from unsmear.likelihood.model import ForwardModel
from unsmear.likelihood.problem import Problem


def spread_of_posterior(
    problem: Problem,
    model: ForwardModel,
    moments: Moments,
    contents: Floats,
    misfit: Floats,
    spectrum: Floats,
    replicates: Floats | None,
) -> Spread:
    """Around the ``spectrum`` that a method made of the posterior's ``contents``.

    ``replicates`` are what that method makes of the noise that the posterior leaves unfitted. They
    matter if the caller has weakened the regularisation.
    """
    integrands, size, scale = problem.integrands, len(spectrum), model.scale_uncertainty
    values = np.append(spectrum, integrands.values(spectrum))
    is_sum = np.append(np.ones(size, bool), ~integrands.is_mean)
    mean = moments.weights @ moments.means
    rows, scatter, centre = [moments.factor], np.zeros(len(values)), spectrum
    inside = np.zeros(moments.variances.shape)
    if problem.sight.integrates_neutrons:
        inside = variances_inside_bins(integrands, moments.means[:, :size])
    if replicates is not None:
        centre = replicates.mean(axis=0)
        scatter = np.hstack([replicates, integrands.values(replicates)]).var(axis=0, ddof=1)
        rows.append((replicates - centre) / np.sqrt(len(replicates) - 1))
    scaled = (scale * moments.means * is_sum) ** 2
    positive = is_sum & np.append(np.ones(size, bool), integrands.is_positive)
    low, high = central_interval(
        moments.weights,
        moments.means,
        np.sqrt(moments.variances + inside + scaled + scatter),
        positive,
        problem.request.options.ci_alpha,
    )
    least, most = integrands.weights.min(axis=1), integrands.weights.max(axis=1)
    for ends in (low, high):
        ends[size:] = np.where(integrands.is_mean, ends[size:].clip(least, most), ends[size:])

    bias = centre - model.parts.collect(contents)
    factor = np.vstack([*rows, scale * mean[:size], bias])
    factor = compacted(factor) if len(factor) > 1.2 * size + 2 else factor
    fitted = (moments.weights @ (moments.variances + (moments.means - mean) ** 2))[size:]
    common = (scale * mean * is_sum)[size:] ** 2
    unplaced = moments.weights @ inside[:, size:]
    of_sums = (
        fitted + unplaced + common + scatter[size:] + (integrands.gradients(spectrum) @ bias) ** 2
    )
    return Spread(
        np.minimum(low, values),
        np.maximum(high, values),
        np.where(positive, np.maximum(mean, 0), mean),
        np.sqrt(np.append(np.einsum("ij,ij->j", factor, factor), of_sums)),
        factor,
        integral_bounds(problem, model, contents, misfit),
        budgets(moments.explained, fitted, common, scatter[size:], unplaced),
        shifts=moments.shifts,
    )


def spread_of_replicates(
    problem: Problem, model: ForwardModel, spectrum: Floats, replicates: Floats
) -> Spread:
    """Plain percentiles of the spectra in the rows. An integral's are stretched to hold it."""
    (count, size), integrands = replicates.shape, problem.integrands
    sums, values = integrands.values(replicates), integrands.values(spectrum)
    low, high = percentiles(np.hstack([replicates, sums]), problem.request.options.ci_alpha)
    low[size:], high[size:] = np.minimum(low[size:], values), np.maximum(high[size:], values)
    mean = replicates.mean(axis=0)
    factor = (replicates - mean) / np.sqrt(count - 1)
    return Spread(
        low,
        high,
        np.append(mean, sums.mean(axis=0)),
        np.append(np.sqrt(np.einsum("ij,ij->j", factor, factor)), sums.std(axis=0, ddof=1)),
        compacted(factor) if count > 2 * size else factor,
        integral_bounds(problem, model, model.parts.spread(spectrum[model.parts.bins] + 1e-100)),
        n_replicates=count,
    )


def percentiles(replicates: Floats, alpha: float) -> tuple[Floats, Floats]:
    """What ``np.quantile`` gives down each column, several times faster."""
    ordered = np.sort(np.ascontiguousarray(replicates.T))
    places = np.array([alpha / 2, 1 - alpha / 2]) * (len(replicates) - 1)
    below = np.minimum(places.astype(int), len(replicates) - 2)
    low, high = (
        ordered[:, below] + (places - below) * (ordered[:, below + 1] - ordered[:, below])
    ).T
    return low, high
