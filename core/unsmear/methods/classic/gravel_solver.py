"""GRAVEL, Matzke's form of SAND-II.

    x_j ← x_j exp(Σ_k W_kj ln(n_k / f_k) / Σ_k W_kj),     W_kj = (A_kj x_j / f_k) (n_k / σ_k)²

Here f = A x. A channel whose net count is not above zero has no weight.
"""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.methods.classic.iteration import TINY, Iteration, Step, iterations_of
from unsmear.methods.classic.system import FLOPS, Estimate, ReplicatingSolver, System, Tick

# Replicates run in blocks that stay in the processor's cache, if those are wide enough.
_CACHED_CELLS, _FEWEST_LANES = 24_000, 100
# Single precision serves if no count is known better than to this share, and no bin's share of the
# counts is below that one.
_SINGLE_NOISE, _SINGLE_SHARE = 1e-4, 1e-14


class GravelStep(Step):
    """It computes in the precision of its matrix."""

    def __init__(self, matrix: Floats, net: Floats, weights: Floats) -> None:
        self._matrix, self._net, self._weights = matrix, net, weights
        self._transposed = np.ascontiguousarray(matrix.T)
        self.tiny = max(TINY, float(np.finfo(matrix.dtype).tiny) ** 0.6)

    def advance(self, contents: Floats, nets: Floats) -> Floats:
        exponents = self._terms(contents, nets)[-1]
        np.exp(exponents, out=exponents)
        exponents *= contents
        return exponents

    def slopes(self, contents: Floats) -> tuple[Floats, Floats]:
        folded, weights, logs, sums, exponents = self._terms(contents, self._net)
        factors = np.exp(exponents)
        pulls = (contents * factors / sums)[:, None] * self._transposed * weights
        back = (pulls / folded * (1 + logs - exponents[:, None])) @ self._matrix
        return np.diag(factors) - back, pulls / np.maximum(self._net, TINY)

    def _terms(self, contents: Floats, nets: Floats) -> tuple[Floats, ...]:
        folded = contents @ self._transposed
        usable = (nets > 0) & (folded > self.tiny)
        if not usable.all():
            folded, nets = np.where(usable, folded, 1), np.where(usable, nets, 1)
        weights, logs = usable * self._weights / folded, np.log(nets / folded)
        sums = weights @ self._matrix
        sums += self.tiny**1.5
        exponents = (weights * logs) @ self._matrix
        exponents /= sums
        return folded, weights, logs, sums, exponents


class Gravel(Iteration, ReplicatingSolver):
    def step_for(self, system: System) -> Step:
        return GravelStep(system.matrix, self.counts_of(system), self._weights(system))

    def counts_of(self, system: System) -> Floats:
        """Bins that only empty channels see would keep their start, however far the counts
        contradict it. So an empty channel counts as what the posterior expects of it."""
        if system.expected is None:
            return system.corrected
        return np.where(system.corrected > 0, system.corrected, system.expected)

    def _weights(self, system: System) -> Floats:
        return np.asarray(np.maximum(self.counts_of(system), 0) ** 2 / system.variances)

    def replicate(self, system: System, estimate: Estimate, nets: Floats, tick: Tick) -> Floats:
        """In units that bring every number near 1, which the iteration does not notice."""
        sizes, weights = np.maximum(system.net, np.sqrt(system.variances)), self._weights(system)
        matrix = system.matrix / sizes[:, None]
        reach = np.maximum(matrix.sum(axis=0), TINY)
        start, matrix = system.start * reach, matrix / reach
        single = weights.max() < _SINGLE_NOISE**-2 and start[start > 0].min() > _SINGLE_SHARE
        real = np.float32 if single else np.float64
        matrix *= matrix > np.finfo(real).eps ** 2
        step = GravelStep(matrix.astype(real), system.net / sizes, weights.astype(real))
        blocks, found = min(len(nets) * len(start) // _CACHED_CELLS, len(nets) // _FEWEST_LANES), []
        for block in np.array_split((nets / sizes).astype(real), blocks + 1):
            contents = np.tile(start.astype(real), (len(block), 1))
            for count in range(iterations_of(estimate)):
                tick()
                contents = step.advance(contents, block)
                if count % 16 == 0:
                    contents[contents < step.tiny] = 0
            found.append(contents)
        return np.asarray(np.concatenate(found) / reach)

    def replicate_seconds(self, channels: int, bins: int) -> float:
        return self.expected_iterations * (4e-9 * (channels + bins) + 3 * channels * bins / FLOPS)
