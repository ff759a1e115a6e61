"""The neutral start: the logarithm of the density is smooth, as smooth as the data say.

ln b has a Gaussian prior on its curvature. The variance of that curvature is estimated from the
data by Fellner–Schall updates, and may differ along the axis, so that a line stays sharp without
the continuum turning noisy. The posterior is taken as Gaussian around its mode.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import gaussian_filter1d

from unsmear.arrays import Floats
from unsmear.mlem.basis import Basis
from unsmear.mlem.misfit import Misfit, judge_many_channels, outlier_inflation, stated_variances
from unsmear.mlem.posterior import Draws
from unsmear.observation import Observation
from unsmear.report import ACCEPTABLE_P_VALUE
from unsmear.task import Progress, State

LEAST_VARIANCE = 1e-2  # Counts.

# Before the data speak, ln b is expected to wander by 1 over this share of the axis.
USUAL_LENGTH = 0.06
USUAL_WEIGHT = 4.0  # The degrees of freedom that this expectation is worth.
LOCAL_WEIGHT = 0.5  # The same, of the whole axis's curvature for any one stretch of it.
LOCAL_REACH = 2.0  # Splines.
# Weak limits on the step between splines and on the distance from the mean level, in ln b. They
# keep the spectrum from running away where the detector barely sees it.
STEP_DEVIATION, LEVEL_DEVIATION = 2.0, 10.0
# Between resolved features, real spectra are smoother than the prior, whose curvature is white
# noise. So as the data resolve more parameters, its allowance for the rest falls to this share,
# and the smoothing bias of the fit itself takes over.
_LEAST_ALLOWANCE, _MANY = 0.04, 7
_OWN_FLOOR = 1e-3
_MOST_STEPS, _SETTLED = 80, 0.02
_FLOOR = 0.02


@dataclass
class _Curve:
    """One fit in progress. Coefficients are ``reference · exp(logs)``."""

    observation: Observation
    matrix: Floats
    reference: Floats
    bending: Floats
    """The matrix of second derivatives."""
    tether: Floats
    """The precision of the weak limits."""
    logs: Floats
    roughness: Floats
    """The prior variance of each second derivative."""
    inflation: Floats
    """Each channel's variance over its stated one."""

    @property
    def coefficients(self) -> Floats:
        return self.reference * np.exp(self.logs)

    def prior_precision(self) -> Floats:
        return self.bending.T @ (self.bending / self.roughness[:, None]) + self.tether

    def linearise(self) -> tuple[Floats, Floats, Floats]:
        """The signal, its variances, and its derivative by ``logs`` in standard deviations."""
        coefficients = self.coefficients
        signal = self.matrix @ coefficients
        variances = stated_variances(self.observation, signal, LEAST_VARIANCE) * self.inflation
        slopes = self.matrix * coefficients
        slopes /= np.sqrt(variances)[:, None]
        return signal, variances, slopes

    def posterior(self) -> tuple[Floats, Floats, Floats, Floats]:
        """What ``linearise`` gives, and the covariance of ``logs``."""
        signal, variances, slopes = self.linearise()
        precision = slopes.T @ slopes + self.prior_precision()
        return signal, variances, slopes, _solve(precision, np.eye(len(precision)))

    def settle(self, progress: Progress) -> float:
        """Alternate Fisher scoring with updates of the roughness; return the log evidence."""
        net = self.observation.counts - self.observation.offset
        for step in range(_MOST_STEPS):
            progress(step / _MOST_STEPS, "finding the start")
            signal, variances, slopes = self.linearise()
            prior = self.prior_precision()
            pull = (net - signal) / np.sqrt(variances) @ slopes
            precision = slopes.T @ slopes + prior
            gradient = pull - prior @ self.logs
            # Where the data push b towards zero, the exponential adds a curvature of its own.
            move = _solve(precision + np.diag(np.maximum(-pull, 0)), gradient)
            cost = self._descend(move, signal, variances, prior)
            gain = gradient @ move
            if gain < len(move) and self._adapt(prior, precision) < _SETTLED and gain < _SETTLED:
                break
        return float((np.linalg.slogdet(prior)[1] - np.linalg.slogdet(precision)[1]) / 2 - cost)

    def _descend(self, move: Floats, signal: Floats, variances: Floats, prior: Floats) -> float:
        """Take as much of the move as lowers the cost, with the variances held."""
        net = self.observation.counts - self.observation.offset
        shift = np.maximum(self.observation.offset, LEAST_VARIANCE - signal)
        worth, counts = variances / (signal + shift), net + shift
        anchor = np.maximum(counts, 1)

        def cost(logs: Floats) -> float:
            expected = self.matrix @ (self.reference * np.exp(logs)) + shift + 1e-100
            deviance = expected - counts - counts * np.log(expected / anchor)
            return float((deviance / worth).sum() + logs @ prior @ logs / 2)

        before = cost(self.logs)
        for length in min(1, 3 / max(np.abs(move).max(), 1e-300)) * 0.5 ** np.arange(12):
            after = cost(self.logs + length * move)
            if after <= before:
                self.logs = self.logs + length * move
                return after
        return before

    def _adapt(self, prior: Floats, precision: Floats) -> float:
        """Set each variance to the squared curvature per degree of freedom that it has used."""
        squares = (self.bending @ self.logs) ** 2
        before, after = (
            np.einsum("ij,ji->i", self.bending, _solve(matrix, self.bending.T))
            for matrix in (prior, precision)
        )
        freedom = np.maximum(before - after, 0) / self.roughness
        usual = _usual_roughness(len(self.logs))
        trust = freedom.sum() / (freedom.sum() + USUAL_WEIGHT)
        found = squares.sum() / max(freedom.sum(), 1e-12) + 1e-4 * usual
        overall = found**trust * usual ** (1 - trust)
        window = LOCAL_REACH * np.sqrt(2 * np.pi)
        near_squares, near_freedom = window * gaussian_filter1d([squares, freedom], LOCAL_REACH)
        updated = (near_squares + LOCAL_WEIGHT * overall) / (near_freedom + LOCAL_WEIGHT)
        change = float(np.abs(np.log(updated / self.roughness)).max())
        self.roughness = updated
        return change


def infer(
    basis: Basis,
    observation: Observation,
    own: Floats | None,
    misfit: Misfit | None,
    progress: Progress,
) -> tuple[Misfit, State]:
    """The start and its posterior. Without a ``misfit``, the smooth fit itself judges the data."""
    matrix = basis.fold(observation.response) * observation.gain[:, None]
    shapes = [np.ones(basis.size)]
    if own is not None:
        shape = basis.approximate(own)
        shapes.append(
            np.where(shape > 0, shape, _OWN_FLOOR * shape.mean()).clip(1e-12 * shape.max())
        )
    inflation = np.ones(len(matrix))
    if misfit is not None:
        inflation += misfit.excess / stated_variances(observation, misfit.signal)
    curves = [_first_guess(basis, observation, matrix, shape, inflation) for shape in shapes]
    evidence = [curve.settle(progress) for curve in curves]
    # The caller's shape is kept unless the data clearly prefer none.
    curve = curves[-1] if evidence[-1] > evidence[0] - 5 else curves[0]

    chi2_ratio = 1.0
    if misfit is None:
        misfit, chi2_ratio = _allow_for_misfit(curve, basis, progress)
    signal, variances, slopes, covariance = curve.posterior()
    coefficients = curve.coefficients
    prior, spread = curve.prior_precision(), covariance * coefficients
    n_parameters = float(np.einsum("ij,ij", slopes @ covariance, slopes))
    allowance = np.sqrt(
        _LEAST_ALLOWANCE + (1 - _LEAST_ALLOWANCE) / (1 + (n_parameters / _MANY) ** 2)
    )
    return replace(misfit, signal=signal, excess=variances * (1 - 1 / curve.inflation)), {
        "start": coefficients,
        "responses": slopes @ spread,
        "unresolved": np.vstack([allowance * np.linalg.cholesky(prior).T, prior @ curve.logs])
        @ spread,
        "n_parameters": n_parameters,
        "chi2_ratio": chi2_ratio,
    }


def _allow_for_misfit(curve: _Curve, basis: Basis, progress: Progress) -> tuple[Misfit, float]:
    """Judge the fit; if it is poor, fit again with variances that its residuals bear out."""
    observation = curve.observation
    signal, _, slopes, covariance = curve.posterior()
    p_value, chi2_ratio, factor = judge_many_channels(observation, signal, 1.0, slopes, covariance)
    if p_value < ACCEPTABLE_P_VALUE:
        # A hot channel or a threshold must not drag the rest along.
        for _ in range(3):
            curve.inflation = outlier_inflation(
                observation, basis.matrix @ curve.coefficients, curve.inflation
            )
            if curve.inflation.max() == 1:
                break
            curve.settle(progress)
        signal, _, slopes, covariance = curve.posterior()
        *_, factor = judge_many_channels(observation, signal, curve.inflation, slopes, covariance)
        factor = max(factor, np.sqrt(chi2_ratio))
    outliers = np.argsort(-curve.inflation)[: min(np.count_nonzero(curve.inflation > 1), 20)]
    if factor > 1:
        curve.inflation = np.maximum(curve.inflation, factor)
        curve.settle(progress)
    return Misfit(signal, p_value, np.zeros(len(signal)), outliers.tolist()), chi2_ratio


def draw(state: State, random: np.random.Generator, count: int) -> Draws:
    """Draws are linear in b, as the data are: an exponential of a wide normal would not fit."""
    start, modes = state["start"], state["unresolved"]
    unresolved = start + random.standard_normal((count, len(modes))) @ modes
    return Draws(unresolved, _FLOOR * start, lambda pulls: pulls @ state["responses"])


def _first_guess(
    basis: Basis, observation: Observation, matrix: Floats, shape: Floats, inflation: Floats
) -> _Curve:
    size = basis.size
    total = max((observation.counts - observation.offset).sum(), np.sqrt(observation.offset.sum()))
    gaps = np.diff(basis.places) / np.diff(basis.places).mean()
    steps = np.diff(np.eye(size), axis=0)
    bending = np.diff(steps / gaps[:, None], axis=0) / np.sqrt((gaps[1:] + gaps[:-1]) / 2)[:, None]
    tether = steps.T @ steps / STEP_DEVIATION**2 + np.eye(size) / LEVEL_DEVIATION**2
    reference = shape * total / (matrix @ shape).sum()
    roughness = np.full(size - 2, _usual_roughness(size))
    return _Curve(
        observation, matrix, reference, bending, tether, np.zeros(size), roughness, inflation
    )


def _usual_roughness(size: int) -> float:
    """Of a Matérn-3/2 process of variance 1."""
    return float(4 * (np.sqrt(3) / (USUAL_LENGTH * size)) ** 3)


def _solve(precision: Floats, right: Floats) -> Floats:
    # The ridge is far below any real precision, and only keeps rounding from breaking the factor.
    ridged = precision + np.diag(1e-13 * np.diag(precision))
    return np.asarray(cho_solve(cho_factor(ridged, check_finite=False), right, check_finite=False))
