"""D'Agostini's iteration, with no smoothing between the steps.

    x_j ← (x_j / Σ_k A_kj) Σ_k A_kj n_k / f_k,     f = A x

The background is subtracted first, and a net count below zero is taken as zero.
"""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.methods.classic.iteration import TINY, Iteration, Step
from unsmear.methods.classic.system import System


class BayesStep(Step):
    def __init__(self, system: System) -> None:
        self._matrix, self._net = system.matrix, system.corrected
        weighted = system.matrix * system.count_size[:, None]
        self._shares = weighted / np.maximum(weighted.sum(axis=0), TINY)

    def advance(self, contents: Floats, nets: Floats) -> Floats:
        ratios = np.maximum(nets, 0) * self._inverse(contents)
        return np.asarray(contents * (ratios @ self._shares))

    def slopes(self, contents: Floats) -> tuple[Floats, Floats]:
        inverse = self._inverse(contents)
        ratios = np.maximum(self._net, 0) * inverse
        mixing = contents[:, None] * self._shares.T * inverse
        return np.diag(ratios @ self._shares) - (mixing * ratios) @ self._matrix, mixing

    def _inverse(self, contents: Floats) -> Floats:
        folded = contents @ self._matrix.T
        return 1 / np.where(folded > TINY, folded, np.inf)


class IterativeBayes(Iteration):
    def step_for(self, system: System) -> Step:
        return BayesStep(system)
