"""The covariance of the counts, in a form that is cheap for any number of channels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from unsmear.foundation.arrays import Floats

Shifts = Floats | sparse.csc_array
"""A column for each error that channels share: what one standard deviation adds to each. The
columns of a sparse one have no channel in common."""


class Noise:
    """Σ = diag(variances) + Σ shifts · shiftsᵀ, held as a W for which W Σ Wᵀ is the identity."""

    def __init__(self, variances: Floats, shared: Sequence[Shifts] = ()) -> None:
        self.variances, self.deviations = variances, np.sqrt(variances)
        self._shared = shared
        self._stages: list[tuple[Shifts, Shifts]] = []
        dense = [shifts for shifts in shared if isinstance(shifts, np.ndarray)]
        for shifts in shared:
            if not isinstance(shifts, np.ndarray):
                scaled = sparse.csc_array(sparse.diags_array(1 / self.deviations) @ shifts)
                self._add_stage(scaled, scaled.power(2).sum(axis=0))
        if dense:
            directions, lengths, _ = np.linalg.svd(self.whiten(np.hstack(dense)), False)
            self._add_stage(directions * lengths, lengths**2)

    def whiten(self, values: Floats) -> Floats:
        """W times a vector, or times each column."""
        whitened = (values.T / self.deviations).T
        for columns, shrunk in self._stages:
            whitened -= shrunk @ (columns.T @ whitened)
        return whitened

    def weigh(self, whitened: Floats) -> Floats:
        """Wᵀ times a vector, or times each column. After ``whiten``, that makes Σ⁻¹."""
        for columns, shrunk in reversed(self._stages):
            whitened = whitened - shrunk @ (columns.T @ whitened)
        return (whitened.T / self.deviations).T

    def shared_part(self, pushes: Floats) -> Floats:
        """What the shared errors account for, of the residuals that Σ⁻¹ turns into ``pushes``."""
        return sum((shifts @ (shifts.T @ pushes) for shifts in self._shared), 0 * pushes)

    def covary(self, values: Floats) -> Floats:
        """Σ times a vector, or times each column."""
        return (values.T * self.variances).T + self.shared_part(values)

    def root(self, sums: Floats) -> Floats:
        """F, with FᵀF the covariance of the sums that have each row's weights."""
        return np.hstack([sums * self.deviations, *(sums @ each for each in self._shared)]).T

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        """Rows of normal errors."""
        errors = self.deviations * random.standard_normal((count, len(self.deviations)))
        for shifts in self._shared:
            errors += (shifts @ random.standard_normal((shifts.shape[1], count))).T
        return errors

    def with_variances(self, variances: Floats) -> "Noise":
        return Noise(variances, self._shared)

    def with_shared(self, shifts: Floats) -> "Noise":
        return Noise(self.variances, [*self._shared, shifts])

    def marginal_variances(self) -> Floats:
        shared = [np.asarray((shifts * shifts).sum(axis=1), float) for shifts in self._shared]
        return sum(shared, self.variances)

    def covariance_of(self, sums: Floats) -> Floats:
        """Of the sums that have each row's weights."""
        effects = [sums @ shifts for shifts in self._shared]
        return sum((each @ each.T for each in effects), (sums * self.variances) @ sums.T)

    def chi2(self, residuals: Floats) -> float:
        whitened = self.whiten(residuals)
        return float(whitened @ whitened)

    def _add_stage(self, columns: Shifts, squares: Floats) -> None:
        """The inverse square root of 1 + c cᵀ, for orthogonal c of these squared lengths."""
        roots = np.sqrt(1 + squares)
        self._stages.append((columns, columns * (1 / (roots * (1 + roots)))))
