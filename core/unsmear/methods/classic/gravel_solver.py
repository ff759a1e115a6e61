"""GRAVEL, Matzke's form of SAND-II.

    x_j ← x_j exp(Σ_k W_kj ln(n_k / f_k) / Σ_k W_kj),     W_kj = (A_kj x_j / f_k) (n_k / σ_k)²

Here f = A x. A channel whose net count is not above zero has no weight.
"""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.methods.classic.iteration import TINY, ReplicatingIteration, Step
from unsmear.methods.classic.system import System


class GravelStep(Step):
    def __init__(self, system: System) -> None:
        self._matrix, self._net = system.matrix, system.corrected
        self._weights = np.maximum(self._net, 0) ** 2 / system.variances

    def advance(self, contents: Floats, nets: Floats) -> Floats:
        _, _, _, _, exponents = self._terms(contents, nets)
        np.exp(exponents, out=exponents)
        exponents *= contents
        return exponents

    def slopes(self, contents: Floats) -> tuple[Floats, Floats]:
        folded, weights, logs, sums, exponents = self._terms(contents, self._net)
        factors = np.exp(exponents)
        pulls = (contents * factors / sums)[:, None] * self._matrix.T * weights
        back = (pulls / folded * (1 + logs - exponents[:, None])) @ self._matrix
        return np.diag(factors) - back, pulls / np.maximum(self._net, TINY)

    def _terms(
        self, contents: Floats, nets: Floats
    ) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        folded = contents @ self._matrix.T
        usable = (nets > 0) & (folded > TINY)
        folded = np.where(usable, folded, 1)
        weights = usable * self._weights / folded
        logs = np.log(np.where(usable, nets, 1) / folded)
        sums = weights @ self._matrix
        sums += TINY**2
        exponents = (weights * logs) @ self._matrix
        exponents /= sums
        return folded, weights, logs, sums, exponents


class Gravel(ReplicatingIteration):
    def step_for(self, system: System) -> Step:
        return GravelStep(system)
