"""The posterior under the smooth prior, in Laplace's approximation.

Fisher scoring finds the mode in the logarithms. Around it the likelihood is nearly Gaussian, which
lets the prior weigh its alternatives; the two steps alternate until the fit stays put.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy.linalg import block_diag, cho_solve, solve_triangular
from scipy.special import expit, ndtri

from unsmear.foundation.arrays import Floats
from unsmear.inference import undetected
from unsmear.inference.linear import cholesky
from unsmear.inference.lines import (
    Atoms,
    atoms_found,
    explanations,
    flat_contents,
    ranks_of,
    with_line_shapes,
)
from unsmear.inference.peak_search import PeakSearch
from unsmear.inference.posterior import Posterior
from unsmear.likelihood.goodness import ACCEPTABLE_P_VALUE
from unsmear.likelihood.line_shapes import line_shapes
from unsmear.likelihood.model import LEAST_VARIANCE, Chi2, ForwardModel
from unsmear.likelihood.noise import Noise
from unsmear.priors.smooth import ROUGHNESS, SmoothPrior, Weighed

# In natural logarithms: wide enough to leave the overall level, and a line's content, to the data.
_FREE = 10.0
# A step that multiplies a content by over e³ has left the linear approximation far behind.
_LONGEST_STEP = 3.0
# Below this, it is worth looking for the peaks again.
_DOUBTFUL_P_VALUE = 0.1
# Limits on steps, rounds and refits. A fit usually ends by itself within a third of each.
_STEPS, _ROUNDS, _REFITS = 50, 10, 4


class _Linearised(NamedTuple):
    amplitudes: Floats
    signal: Floats
    noise: Noise
    slopes: Floats
    """Of the whitened signal, by the logarithms."""
    residuals: Floats
    """Whitened."""


def smooth_posterior(
    model: ForwardModel, shapes: dict[str, Floats], noise: Floats | float, tick: Callable[[], None]
) -> Posterior:
    """``shapes`` holds the base shapes over the parts, by their family; the first is flat.
    ``noise`` is the relative statistical error of the caller's."""
    scaled = [flat_contents(model, shape) for shape in shapes.values()]
    fit, heights, peaks = _explain(model, scaled, tick)
    chi2 = fit.test()
    if (chi2.p_value < ACCEPTABLE_P_VALUE or fit.outliers()[0].any()) and len(peaks.peaks):
        shapes_of_lines = line_shapes(model.observation, peaks.peak_contents @ peaks.peaks)
        looser, loose_heights, _ = _explain(
            replace(model, line_shapes=shapes_of_lines), scaled, tick
        )
        found = looser.test()
        if found.p_value >= ACCEPTABLE_P_VALUE or found.value < chi2.value / 2:
            fit, heights = looser, loose_heights
    faults = np.zeros(len(model.net), bool)
    for _ in range(_REFITS):
        # A channel that the others contradict is given no weight beyond its distance from them.
        pulls, squares = fit.outliers()
        if not (new := (pulls > 0) & ~faults).any():
            break
        faults |= new
        fit.misfit = np.where(new, squares, fit.misfit)
        fit.settle()
    chi2 = fit.test()
    if chi2.p_value < ACCEPTABLE_P_VALUE:
        fit.misfit = fit.misfit + chi2.excess * fit.here.noise.variances
        fit.settle()
    families: dict[str, float] = {}
    for name, weight in zip(shapes, fit.weighed.base_weights.tolist(), strict=True):
        family = "initial_spectrum" if name == "initial_spectrum" else "smooth"
        families[family] = families.get(family, 0) + weight
    mean, factor = fit.spread(noise, heights)
    return Posterior(
        contents=fit.contents(),
        estimate_root=fit.estimate_root(),
        weights=np.ones(1),
        means=mean[None],
        variances=None,
        factor=factor,
        families=families,
        fault_chances=1.0 * faults,
        misfit=fit.misfit,
        n_parameters=fit.n_parameters(),
        line_shapes=fit.model.line_shapes,
    )


class _Fit:
    """The parameters are the logarithms of the continuum's amplitudes, and then of the lines'."""

    def __init__(
        self, model: ForwardModel, atoms: Atoms, shapes: list[Floats], tick: Callable[[], None]
    ) -> None:
        self.model, self.atoms, self.tick = model, atoms, tick
        self.misfit = np.zeros(len(model.net))
        self.matrix = atoms.folded * model.observation.exposure[:, None]
        places, bases = model.parts.places, np.array(shapes)
        span, blocks = float(np.ptp(model.parts.bin_places, axis=0).max()), model.parts.blocks
        if atoms.continuum is not None:
            shares = atoms.continuum / shapes[0][:, None]
            shares /= shares.sum(axis=0)
            places, bases = shares.T @ places, (bases / shapes[0]) @ shares
            spacing = np.median(np.diff(places[:, 0]))
            places, span, blocks = places / spacing, span / spacing, blocks[shares.argmax(axis=0)]
        self.size = len(places)
        self.prior = SmoothPrior(places, span, np.log(bases), blocks)
        # Each block has a level of its own.
        self._levels = 1.0 * (blocks[:, None] == np.unique(blocks))
        self._line_logs = np.log(atoms.peak_contents)
        self._take(self.prior.first_guess())
        self.logs = self._mean.copy()
        self.here = self._linearise()
        self._descend(rough=True)
        self.settle()

    def contents(self) -> Floats:
        return self._contents(np.exp(self.logs))

    def settle(self) -> None:
        self.here = self._linearise()
        for _ in range(_ROUNDS):
            before = self.here
            self._take(self.prior.weigh(*self._evidence_for_continuum(), self.tick))
            self._descend()
            # Moved by under a standard deviation in all channels together.
            if before.noise.chi2(self.here.signal - before.signal) < 1:
                break

    def n_parameters(self) -> float:
        inverse = solve_triangular(self._curvature, np.eye(len(self.logs)), lower=True)
        return float(len(inverse) - np.vdot(inverse, inverse))

    def atoms_anew(self) -> Atoms:
        """The first search let the continuum take any shape, and so take a part of each peak. This
        one holds it to the prior, as the fit does."""
        here, size, observation = self.here, self.size, self.model.observation
        deviations, root = np.sqrt(np.maximum(here.noise.variances, 1)), self._root[:size, :size]
        slopes = self.matrix[:, :size] * here.amplitudes[:size] / deviations[:, None]
        rest = self.model.net / deviations - slopes.sum(axis=1)
        scores = solve_triangular(root, (self.logs - self._mean)[:size], lower=True)
        search = PeakSearch(
            observation.response,
            observation.exposure / deviations,
            *with_line_shapes(
                self.model,
                deviations,
                np.vstack([slopes @ root, np.eye(size)]),
                np.append(rest, -scores),
            ),
            ranks_of(self.model.parts.places),
        )
        return atoms_found(
            self.model, search, self.atoms.continuum, self.atoms.folded[:, :size], self.tick
        )

    def log_evidence(self, noise: Noise) -> float:
        """One line is expected before the data, and in any part. The width of its content's prior
        only leaves that content free, and is no evidence against the line."""
        scores = solve_triangular(self._root, self.logs - self._mean, lower=True)
        cost = noise.chi2(self.model.net - self.here.signal) + scores @ scores
        placing = len(self.atoms.peaks) * np.log(len(self.model.parts.places) / _FREE)
        return float(-cost / 2 - np.log(self._curvature.diagonal()).sum() - placing)

    def test(self) -> Chi2:
        return self.model.test(self.here.signal, self.contents(), self.n_parameters(), self.misfit)

    def estimate_root(self) -> Floats:
        root = solve_triangular(self._curvature, self._root.T, lower=True)
        return self._contents(root * self.here.amplitudes)

    def outliers(self) -> tuple[Floats, Floats]:
        """Which channels stand out most from what the others predict, and their squared misses."""
        here, observation = self.here, self.model.observation
        counts = observation.counts
        pulled = self._followed()
        free = np.maximum(1 - np.einsum("ij,ij->j", pulled, pulled), 1e-3)
        expected = np.maximum(here.signal + observation.offset, 0)
        # On the scale of square roots, a few counts are no more surprising than they should be.
        tame = 2 * np.sqrt(expected + 1) / (np.sqrt(counts.clip(0) + 1) + np.sqrt(expected + 1))
        # Nor are a few in a short background run, each of which takes many from the net count.
        size = observation.background_ratio * observation.background_variance / (expected + 1)
        lacking = np.maximum(expected - counts, 0) / (expected + 1)
        tame = np.minimum(tame, 2 / (1 + np.sqrt(1 + size * lacking)))
        sparse = np.sqrt(np.minimum(here.noise.variances, 1))
        pulls = np.abs(here.residuals) * tame * sparse / np.sqrt(free)
        # One correct measurement in a thousand has a channel beyond this.
        rare = -ndtri(ACCEPTABLE_P_VALUE / 20 / len(pulls))
        usual = max(np.median(pulls) / ndtri(0.75), 1)
        worst = pulls > max(rare * usual, pulls.max() / np.sqrt(2))
        return pulls * worst, (self.model.net - here.signal) ** 2 / free**2

    def spread(self, noise: Floats | float, heights: Floats) -> tuple[Floats, Floats]:
        """The mean, and a factor of the covariance, to first order in the contents and with what
        the fit may have missed."""
        here, model, contents = self.here, self.model, self.contents()
        continuum = here.amplitudes * (np.arange(len(self.logs)) < self.size)
        # A shape that bends where the detector resolves it may bend as much where it does not.
        bending = self.prior.bending(self.logs[: self.size] - self.weighed.mean).clip(max=1)
        rough = continuum * np.hypot(ROUGHNESS, np.append(bending, 0 * self._line_logs))
        sizes = np.hypot(self._contents(rough), noise * contents)
        suspected, unfitted = undetected.suspected(
            model, here.noise, here.residuals, self._followed()
        )
        heights = np.maximum(heights, suspected)
        rows, responses = zip(
            undetected.roughness(model, sizes, contents[: model.parts.inside].mean()),
            undetected.bent_ends(model, self._contents(continuum)),
            undetected.sharper_peaks(model, contents, self._contents(np.exp(self._mean))),
            undetected.lines(model, heights),
            strict=True,
        )
        # If the suspected lines are real, their counts are noisy too.
        possible = here.signal + model.observation.signal(unfitted)
        counting = model.noise(possible, contents, LEAST_VARIANCE, self.misfit)
        added = counting.whiten(np.hstack(responses) * model.observation.exposure[:, None])
        slopes = np.hstack([counting.whiten(self.matrix * here.amplitudes) @ self._root, added])
        self.tick()
        curvature = cholesky(slopes.T @ slopes + np.eye(slopes.shape[1]))
        smooth = self._contents(self._root.T * here.amplitudes)
        root = solve_triangular(curvature, np.vstack([smooth, *rows]), lower=True)
        push = np.append(np.zeros(len(smooth)), counting.whiten(model.net - here.signal) @ added)
        scores = solve_triangular(curvature, push, lower=True)
        if count := np.count_nonzero(heights):
            # A line would otherwise sharpen itself on the noise, by making its neighbours negative.
            last = curvature[-count:, -count:].T
            emptied = last @ (contents[heights > 0] / heights[heights > 0])
            shares = scipy.optimize.nnls(last, scores[-count:] + emptied, maxiter=100 * count)[0]
            scores[-count:] = last @ shares - emptied
        return contents + scores @ root, np.vstack([root, undetected.shared_lines(model, contents)])

    def _followed(self) -> Floats:
        """H, with HᵀH the map from whitened counts to the fit's."""
        slopes = self.here.slopes @ self._root
        return np.asarray(solve_triangular(self._curvature, slopes.T, lower=True))

    def _contents(self, amplitudes: Floats) -> Floats:
        if self.atoms.continuum is None:
            return amplitudes
        peaks = amplitudes[..., self.size :] @ self.atoms.peaks
        return amplitudes[..., : self.size] @ self.atoms.continuum.T + peaks

    def _take(self, weighed: Weighed) -> None:
        self.weighed = weighed
        root = cholesky(weighed.covariance + _FREE**2 * self._levels @ self._levels.T, ridge=1e-10)
        self._root = block_diag(root, _FREE * np.eye(len(self._line_logs)))
        self._mean = np.append(weighed.mean, self._line_logs)

    def _linearise(self) -> _Linearised:
        amplitudes = np.exp(self.logs)
        signal = self.matrix @ amplitudes
        noise = self.model.noise(signal, self._contents(amplitudes), LEAST_VARIANCE, self.misfit)
        slopes = noise.whiten(self.matrix * amplitudes)
        return _Linearised(amplitudes, signal, noise, slopes, noise.whiten(self.model.net - signal))

    def _descend(self, rough: bool = False) -> None:
        """To the mode, each step with the noise held and cut back until it lowers the cost."""
        scores = solve_triangular(self._root, self.logs - self._mean, lower=True)
        for _ in range(_STEPS):
            self.tick()
            here, root = self.here, self._root
            pull = here.residuals @ here.slopes
            fisher = here.slopes.T @ here.slopes
            self._curvature = cholesky(root.T @ fisher @ root + np.eye(len(root)))
            gradient = pull @ root - scores
            move = cho_solve((self._curvature, True), gradient, check_finite=False)
            cost = here.residuals @ here.residuals + scores @ scores
            if gradient @ move < (0.01 * cost if rough else 0) + 0.02:
                break
            change = root @ move
            for length in min(1, _LONGEST_STEP / np.abs(change).max()) * 0.5 ** np.arange(12):
                logs, trial = self.logs + length * change, scores + length * move
                misses = self.model.net - self.matrix @ np.exp(logs)
                if here.noise.chi2(misses) + trial @ trial < cost:
                    break
            else:
                break
            self.logs, scores = np.maximum(logs, logs.max() - 200), trial
            self.here = self._linearise()

    def _evidence_for_continuum(self) -> tuple[Floats, Floats]:
        """What the counts say of the continuum's shape, whatever its level and the lines are."""
        here, size = self.here, self.size
        slopes = here.slopes[:, :size]
        free = np.column_stack([slopes @ self._levels, here.slopes[:, size:]])
        basis = np.linalg.qr(free)[0]
        slopes = slopes - basis @ (basis.T @ slopes)
        values, vectors = np.linalg.eigh(slopes.T @ slopes)
        # Fainter directions say nothing even of the largest amplitude, or are rounding.
        kept = values > max(1e-4, 1e-14 * values[-1])
        roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
        design = (vectors * roots).T
        return design, design @ self.logs[:size] + here.residuals @ slopes @ vectors / roots


def _explain(
    model: ForwardModel, shapes: list[Floats], tick: Callable[[], None]
) -> tuple[_Fit, Floats, Atoms]:
    """The likeliest fit, what each part may hold of its peaks, and the stiff explanation."""
    offered, most = explanations(model, shapes[0], tick)
    fit, heights = _likelier([_Fit(model, atoms, shapes, tick) for atoms in offered])
    if fit.atoms.continuum is not None and (first := fit.test().p_value) < _DOUBTFUL_P_VALUE:
        again = _Fit(model, fit.atoms_anew(), shapes, tick)
        if again.test().p_value > first:
            fit, heights = again, np.maximum(heights, again.atoms.blurred)
    return fit, heights, most


def _likelier(fits: list[_Fit]) -> tuple[_Fit, Floats]:
    """Of one or two; and what each part may hold if a peak is wider or narrower than it fits."""
    if len(fits) == 1:
        return fits[0], fits[0].atoms.blurred
    supple, stiff = fits
    contents = (supple.contents() + stiff.contents()) / 2
    noise = supple.model.noise(supple.model.observation.signal(contents), contents, LEAST_VARIANCE)
    # Each peak is a line or not by itself, so it is the evidence for one of them that counts.
    more = max(len(stiff.atoms.peaks) - len(supple.atoms.peaks), 1)
    chance = expit((stiff.log_evidence(noise) - supple.log_evidence(noise)) / more)
    if chance > 0.5:
        return stiff, stiff.atoms.blurred
    return supple, np.maximum(supple.atoms.blurred, stiff.atoms.blurred * np.sqrt(2 * chance))
