"""The posterior for spheres and foils: plausible fields, weighed by how well they explain the data.

Each field t may be scaled by a, and varies around that: x ~ Normal(a t, a² T V T) with T = diag(t).
The readings are linear in x, so each field's evidence and posterior have closed forms. So do those
with any one channel taken to be plain wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from unsmear.foundation.arrays import Floats, Indices
from unsmear.inference.field_kernels import condition_fields, weigh_fields
from unsmear.inference.field_space import FAULT_STRIDE, Fields, FieldSpace
from unsmear.inference.linear import nearest_above, root_of
from unsmear.inference.posterior import Gradients, Posterior
from unsmear.likelihood.goodness import ACCEPTABLE_P_VALUE
from unsmear.likelihood.model import ForwardModel
from unsmear.likelihood.noise import Noise
from unsmear.priors.choice import PriorChoice
from unsmear.priors.hint import HINT_WEIGHT, Hint

# One measurement in a hundred has a channel that is plain wrong, typically by half of its reading.
_FAULT_CHANCE, _FAULT_SIZE = 0.01, 0.5
# The posterior is thinned to this many components, which places a 2.5% tail well enough.
_KEPT = 96
# With fewer counts, a variance taken from the count itself would favour those that fell short.
_MANY_COUNTS = 300
# A reading below this share of a usual field's has lost several times what a fault of its own size
# could take.
_DEAD_SHARE = 0.25


class _Weighed(NamedTuple):
    """The fields that carry the posterior. All but the last have a row for each."""

    chosen: Indices
    weights: Floats
    centres: Floats
    misses: Floats
    """The compressed readings, less what the field and its fault predict."""
    noises: Floats
    fault_chances: Floats


def field_posterior(
    model: ForwardModel,
    log_edges: Floats,
    choice: PriorChoice,
    hint: Hint | None,
    gradients: Gradients,
) -> Posterior:
    """``log_edges`` are those of all bins, in MeV."""
    observation = model.observation
    space = FieldSpace.of(log_edges, model.parts.bins, observation.response)
    (fields, some), names = space.fields(choice), list(choice.families)
    if hint is not None:
        hinted = hint.fields(space.places, fields.spectra[fields.families == 0])
        fields = fields.extended(
            space.describe(*hinted, HINT_WEIGHT / (1 - HINT_WEIGHT), len(names))
        )
        some = fields.every(FAULT_STRIDE)
        names.append("initial_spectrum")
    odds = np.array([choice.estimate_odds.get(name, 1.0) for name in names])

    signal, misfit = np.maximum(model.net, 0), np.zeros(len(model.net))
    contents, settled = np.zeros(len(space.bins)), observation.counts.min() > _MANY_COUNTS
    # So would an error that scales many channels at once, if its size came from their readings.
    settled &= not model.has_fitted_factors
    restarted = faulty = False
    while True:
        noise = model.noise(signal, contents, 1.0, misfit)
        found = _weigh(model, space, fields, some, noise, signal, faulty)
        looseness, rough = fields.looseness[found.chosen], found.weights @ found.centres
        rows = np.vstack([space.axes[1], gradients(rough)])
        means, variances, learnt, fixed = condition_fields(
            found.centres, looseness, space.variation, rows, found.misses, found.noises
        )
        factor = _factor(found.weights, found.centres, looseness, space.variation, means, learnt)
        # The relative error is least if a field counts for less the more fluence it needs.
        weights = found.weights * odds[fields.families[found.chosen]] / found.centres.sum(axis=1)
        weights /= weights.sum()
        # Normal components reach below zero, where a spectrum cannot.
        contents = nearest_above(weights @ means, factor, rough / 100 + 1e-30 * rough.max())
        fitted, n_parameters = observation.signal(contents), float(weights @ fixed)
        if not settled:
            signal, settled = (
                np.maximum(fitted, (fitted + signal) / 2 * (found.fault_chances > 0.5)),
                True,
            )
            continue
        if (
            not restarted
            and model.test(fitted, contents, n_parameters).p_value < ACCEPTABLE_P_VALUE
        ):
            # A dead channel's errors, taken from its own reading, are too small to let it be wrong.
            usual, restarted = observation.signal(fields.spectra.mean(axis=0)), True
            usual *= np.median(model.net / np.maximum(usual, 1e-100))
            if (model.net < _DEAD_SHARE * usual).any():
                signal, settled = np.maximum(model.net, usual), False
                # The restart asks only which channel. With wider errors, a negative content could
                # pass for the dead one.
                faulty = found.fault_chances.sum() > 0.5
                continue
        doubted = misfit + (found.fault_chances > 0.5) * (model.net - fitted) ** 2
        chi2 = model.test(fitted, contents, n_parameters, doubted)
        if chi2.p_value >= ACCEPTABLE_P_VALUE or misfit.any():
            break
        misfit = chi2.excess * noise.variances

    shares = np.bincount(fields.families[found.chosen], found.weights, len(names))
    return Posterior(
        contents=contents,
        estimate_root=factor,
        weights=found.weights,
        means=means,
        variances=variances,
        factor=factor,
        families=dict(zip(names, (shares / shares.sum()).tolist(), strict=True)),
        fault_chances=found.fault_chances,
        misfit=doubted,
        n_parameters=n_parameters,
    )


def _factor(
    chances: Floats,
    centres: Floats,
    looseness: Floats,
    variation: Floats,
    means: Floats,
    learnt: Floats,
) -> Floats:
    """F, with FᵀF the covariance of the whole mixture."""
    roots = np.sqrt(chances)[:, None]
    scaled, gaps = roots * centres, roots * (means - chances @ means)
    loose, known = (
        scaled * looseness[:, None],
        (learnt * roots[:, None]).reshape(-1, len(variation)),
    )
    covariance = (loose.T @ loose) * variation + scaled.T @ scaled + gaps.T @ gaps
    return root_of(covariance - known.T @ known)


def _weigh(
    model: ForwardModel,
    space: FieldSpace,
    fields: Fields,
    some: Fields,
    noise: Noise,
    signal: Floats,
    faulty: bool,
) -> _Weighed:
    """``faulty`` says that some channel is known to be at fault."""
    readings = space.axes[0] * model.observation.exposure[:, None]
    net, rank = model.net / noise.deviations, readings.shape[1]
    units = noise.whiten(np.eye(len(net)))
    basis, triangle = np.linalg.qr(units @ readings)
    inverse, data, inside = np.linalg.inv(triangle), units @ model.net, basis.T @ units
    measured, covariance = inverse @ (data @ basis), inverse @ inverse.T
    scales = _scales(triangle, data @ basis, fields.readings)
    # Channels take their order from their counts, so that the order they came in has no say.
    order = net.argsort(kind="stable")
    # What no spectrum can explain already tells how large a fault would be.
    outside = (units - basis @ inside)[:, order]
    prior = _FAULT_SIZE**2 * (signal**2 + noise.variances)[order]
    variances = 1 / (1 / prior + (outside**2).sum(axis=0))
    shifts = variances * (data @ outside)
    faults = np.column_stack([(inverse @ inside).T[order], shifts])
    odds = FAULT_STRIDE * _FAULT_CHANCE / len(net) * np.sqrt(variances / prior)

    sound = weigh_fields(
        fields.readings, fields.covariances, scales, measured, covariance, faults[:0], variances[:0]
    )
    some_scales = scales[::FAULT_STRIDE].copy()
    exponents, factors = weigh_fields(
        some.readings, some.covariances, some_scales, measured, covariance, faults, variances
    )
    exponents = exponents[1:] + some.log_priors
    exponents += (np.log(odds) + shifts**2 / variances / 2)[:, None]
    logs = np.append(np.where(faulty, -np.inf, sound[0] + fields.log_priors), exponents)
    # The factors differ too, but by less than this margin leaves.
    near = np.flatnonzero(logs > logs.max() - 12)
    chances = np.exp(logs[near] - logs.max()) * np.append(sound[1], factors[1:])[near] + 1e-300
    is_fault = near >= len(scales)
    channel, field = np.divmod((near - len(scales)) * is_fault, exponents.shape[1])
    chosen, chances = np.where(is_fault, field * FAULT_STRIDE, near), chances / chances.sum()
    fault_chances = np.empty(len(net))
    fault_chances[order] = np.bincount(channel, chances * is_fault, len(net))

    doses = fields.doses[chosen] * scales[chosen]
    predicted = fields.readings[:, chosen] * scales[chosen]
    picks, weights = _thin(chances, doses, predicted)
    chosen, channel, is_fault = chosen[picks], channel[picks], is_fault[picks]
    directions = faults[channel, :rank] * is_fault[:, None]
    reach = directions * np.sqrt(variances[channel, None])
    return _Weighed(
        chosen,
        weights,
        fields.spectra[chosen] * scales[chosen, None],
        measured - predicted.T[picks] - directions * shifts[channel, None],
        covariance + reach[:, :, None] * reach[:, None],
        fault_chances,
    )


def _thin(chances: Floats, doses: Floats, readings: Floats) -> tuple[Indices, Floats]:
    """A few entries that stand for all, and their weights.

    They are evenly spaced in what the readings leave open of their dose, and closer in its tails.
    Chosen blindly, they would make the ends of an interval jump with every count.
    """
    weighted = readings * chances
    normal = weighted @ readings.T
    normal.flat[:: len(normal) + 1] *= 1 + 1e-9
    rest = doses - np.linalg.solve(normal, weighted @ doses) @ readings
    emphasis, order = 1 + np.minimum(rest**2 / (chances @ rest**2 + 1e-300), 9), np.argsort(rest)
    running = np.cumsum((chances * emphasis)[order])
    counts = np.bincount(
        order[np.searchsorted(running, (np.arange(_KEPT) + 0.5) / _KEPT * running[-1])]
    )
    picks = np.flatnonzero(counts)
    weights = counts[picks] / emphasis[picks]
    return picks, weights / weights.sum()


def _scales(matrix: Floats, data: Floats, readings: Floats) -> Floats:
    """Each field's least-squares scale, as the mean of a normal distribution cut off at zero."""
    squares = np.einsum("ik,ik->k", (matrix.T @ matrix) @ readings, readings)
    lengths = np.sqrt(np.maximum(squares, 1e-200))
    scores = (data @ matrix) @ readings / lengths
    weak = np.flatnonzero(scores < 5)
    scores[weak] += np.sqrt(2 / np.pi) / erfcx(-scores[weak] / np.sqrt(2))
    return np.asarray(scores / lengths)
