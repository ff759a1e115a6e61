"""Calibration factors: what was read in a known field, over what the response predicts for it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import InputError
from unsmear.likelihood.model import ForwardModel
from unsmear.likelihood.noise import Noise

# Of a channel's highest response. One that responds less to the field, as a bare counter does to
# fast neutrons, reads mostly whatever else is in the room.
_WEAK = 0.05
# Relative. A factor that is known less well says no more than the other channels do.
_VAGUE = 0.2
# What counters of one design usually differ by, for when there are too few factors to tell.
_USUAL_SCATTER = 0.1


@dataclass(frozen=True)
class Factors:
    values: Floats
    uncertainties: Floats
    """Relative, and independent of each other."""
    common_uncertainty: float
    measured: Mask
    """False where the value is only the mean of the others."""
    p_value: float = 1.0


def sees_well(response: Floats, field: Floats) -> Mask:
    return np.asarray(response @ field > _WEAK * field.sum() * response.max(axis=1))


def one_factor(model: ForwardModel, field: Floats, changes: Floats) -> Factors:
    """For all channels. ``changes`` has a row for each σ of the ``field``."""
    signal = model.observation.signal(field)
    factor = max(float(model.net.sum()), 1.0) / signal.sum()
    # The variances follow the fit, since the readings' own would pull it down.
    for _ in range(3):
        noise = _noise(model, factor * field, factor * changes)
        slope, data = noise.whiten(signal), noise.whiten(model.net)
        factor, deviation = float(slope @ data / (slope @ slope)), float((slope @ slope) ** -0.5)
        if factor * _VAGUE < deviation:
            raise _no_signal()
    chi2 = noise.chi2(model.net - factor * signal)
    p_value = float(chdtrc(max(len(signal) - 1, 1), chi2))
    return Factors(np.array([factor]), np.zeros(1), deviation / factor, np.ones(1, bool), p_value)


def factor_for_each(
    model: ForwardModel, field: Floats, changes: Floats, rows: list[int], size: int
) -> Factors:
    """For each of a detector's ``size`` channels, of which the model has the ``rows``."""
    observation = model.observation
    predicted = observation.signal(field)
    found = np.maximum(model.net, 0) / np.where(predicted > 0, predicted, np.inf)
    # With the factors in it, and exact, the response predicts the readings themselves.
    exact = replace(
        observation,
        exposure=observation.exposure * found,
        response_uncertainty=np.zeros(len(found)),
    )
    noise = _noise(replace(model, observation=exact), field, changes)
    covariance = noise.covariance_of(np.diag(1 / np.maximum(model.net, 1e-100)))
    seen = sees_well(observation.response, field)
    read = (found > 0) & (noise.deviations < _VAGUE * model.net)
    if not read.any():
        raise _no_signal()
    trusted = read & seen if (read & seen).any() else read
    alone = noise.variances / model.net.clip(1e-100) ** 2
    pairs = covariance[np.ix_(trusted, trusted)][~np.eye(trusted.sum(), dtype=bool)]
    shared = pairs if pairs.size else (covariance.diagonal() - alone)[trusted]
    common = max(float(shared.mean()), 0.0)
    own = np.maximum(covariance.diagonal() - common, alone)

    logs = np.log(found[trusted])
    variance = logs.var() + _USUAL_SCATTER**2 / len(logs)
    # How far one more counter of this set would lie from their mean.
    scatter = np.sqrt(variance * (1 + 1 / len(logs)))
    plausible = np.abs(np.log(found.clip(1e-100)) - logs.mean()) < 3 * scatter
    taken = trusted | (read & plausible)
    # All that get the mean share its error, which therefore must not average out among them.
    borrowed = np.sqrt(variance * (1 + (size - taken.sum()) / len(logs)))
    values, errors = np.full(size, np.exp(logs.mean())), np.full(size, borrowed)
    measured, places = np.zeros(size, bool), np.array(rows)[taken]
    values[places], measured[places] = found[taken], True
    # A weak reading says little of the energies at which that channel does its work.
    errors[places] = np.sqrt(own + scatter**2 * ~trusted)[taken]
    return Factors(values, errors, common**0.5, measured)


def _noise(model: ForwardModel, field: Floats, changes: Floats) -> Noise:
    """With the field known, the nuisances enter whole."""
    signal = model.observation.signal(field)
    shared = [each.at(signal, field) for each in model.shared]
    if len(changes):
        shared.append(model.observation.signal(changes).T)
    return Noise(model.noise(signal, field, 1.0).variances, shared)


def _no_signal() -> InputError:
    cause = f"its net readings are not known to {_VAGUE:.0%}, which is too little to calibrate with"
    return InputError("measurement", cause)
