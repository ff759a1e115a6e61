"""Least squares with a quadratic penalty, in TUnfold's convention.

    minimise χ²(x) + τ² |L (x / reference)|²

One generalised singular value decomposition of the response and L serves every τ.
"""

import numpy as np
from scipy.spatial import KDTree

from unsmear.foundation.arrays import Floats, Indices, Mask
from unsmear.likelihood.parts import Parts
from unsmear.methods.classic.models import Criterion, Penalty, TikhonovDiagnostics
from unsmear.methods.classic.system import FLOPS, Estimate, Solver, System, Tick
from unsmear.priors.hint import without_gaps

_SCAN_POINTS = 121
# Of the largest singular value. What is smaller is rounding.
_NEGLIGIBLE = 1e-11


class _Modes:
    """Patterns of bins that neither the counts nor the penalty couple to one another."""

    def __init__(self, system: System, penalty: Penalty) -> None:
        shape = without_gaps(system.shape)
        self.reference = shape / shape.mean()
        response = system.noise.whiten(system.matrix * self.reference)
        rough = penalty_matrix(system.parts, system.seen, penalty)
        balance = float(np.linalg.norm(response) / (np.linalg.norm(rough) or 1))
        left, sizes, right = np.linalg.svd(np.vstack([response, balance * rough]), False)
        kept, rows = sizes > _NEGLIGIBLE * sizes[0], len(response)
        readings, heard, turn = np.linalg.svd(left[:rows, kept], False)
        audible = heard > _NEGLIGIBLE
        self.readings, self.heard, turn = readings[:, audible], heard[audible], turn[audible]
        self.cost = np.linalg.norm(left[rows:, kept] @ turn.T, axis=0) / balance
        self.cost[self.cost * balance < 1e-7] = 0
        self.patterns = (right[kept].T / sizes[kept]) @ turn.T
        whitened = system.noise.whiten(system.net)
        self.data = whitened @ self.readings
        self.least_chi2 = float(((whitened - self.readings @ self.data) ** 2).sum())

    def filters(self, strengths: Floats | float) -> Floats:
        """The share of each mode that the fit keeps: a row for each τ."""
        return np.asarray(1 / (1 + np.multiply.outer(strengths, self.cost / self.heard) ** 2))

    def strengths(self) -> Floats:
        """From where the penalty hardly acts to where it leaves nothing that it can see."""
        halving = (self.heard / np.where(self.cost > 0, self.cost, np.nan))[self.cost > 0]
        low = max(halving.min(), 1e-8 * halving.max())
        return np.geomspace(low / 10, 3 * halving.max(), _SCAN_POINTS)

    def global_correlations(self, filters: Floats) -> Floats:
        """The mean over the bins of each one's greatest correlation with any sum of the others."""
        spreads = (filters / self.heard) ** 2
        variances = spreads @ (self.patterns**2).T
        precisions = (1 / spreads) @ np.linalg.inv(self.patterns) ** 2
        return np.asarray(np.sqrt(np.clip(1 - 1 / (variances * precisions), 0, 1)).mean(axis=1))


class Tikhonov(Solver):
    def __init__(self, strength: float | None, penalty: Penalty, criterion: Criterion) -> None:
        self._strength, self._penalty, self._criterion = strength, penalty, criterion
        self._decomposed: tuple[System, _Modes] | None = None

    def solve(self, system: System, tick: Tick) -> Estimate:
        modes, strength = self._modes(system), self._strength
        scan: dict[str, Floats] = {}
        tick()
        if strength is None and modes.cost.any():
            strength, scan = self._scan(modes)
        filters = modes.filters(strength or 0.0)
        diagnostics = TikhonovDiagnostics(
            reference=system.on_all_bins(modes.reference),
            regularization=strength or 0.0,
            effective_parameters=float(filters.sum()),
            **scan,
        )
        contents = modes.reference * (modes.patterns @ (filters / modes.heard * modes.data))
        return Estimate(contents, diagnostics, diagnostics.effective_parameters)

    def gain(self, system: System, estimate: Estimate, tick: Tick) -> Floats:
        assert isinstance(estimate.diagnostics, TikhonovDiagnostics)
        modes = self._modes(system)
        kept = modes.filters(estimate.diagnostics.regularization) / modes.heard
        patterns = modes.reference[:, None] * modes.patterns * kept
        return np.asarray(patterns @ system.noise.weigh(modes.readings).T)

    def seconds(self, channels: int, bins: int) -> tuple[float, float]:
        product = (channels + bins) * bins**2 / FLOPS
        return 0.002 + 40 * product, 2 * product

    def _modes(self, system: System) -> _Modes:
        if self._decomposed is None or self._decomposed[0] is not system:
            self._decomposed = system, _Modes(system, self._penalty)
        return self._decomposed[1]

    def _scan(self, modes: _Modes) -> tuple[float, dict[str, Floats]]:
        strengths = modes.strengths()
        filters = modes.filters(strengths)
        chi2 = modes.least_chi2 + (1 - filters) ** 2 @ modes.data**2
        penalties = filters**2 @ (modes.data * modes.cost / modes.heard) ** 2
        scan = {"regularization_scan": strengths, "chi2_scan": chi2, "penalty_scan": penalties}
        # With fewer modes than bins, every bin follows from the others at any τ.
        if self._criterion == "global_correlation" and len(modes.heard) == len(modes.patterns):
            scan["global_correlation_scan"] = modes.global_correlations(filters)
            return float(strengths[scan["global_correlation_scan"].argmin()]), scan
        across, up = (np.gradient(np.log(each + 1e-200)) for each in (chi2, penalties))
        bends = across * np.gradient(up) - up * np.gradient(across)
        curvatures = bends / (np.hypot(across, up) ** 3 + 1e-30)
        return float(strengths[2 + curvatures[2:-2].argmax()]), scan


def penalty_matrix(parts: Parts, seen: Mask, penalty: Penalty) -> Floats:
    """L, over the bins that are seen. On one axis it has first or second differences. On several,
    it has the difference of each pair of neighbours, or each bin's sum of those."""
    kept = seen[parts.bins]
    places, blocks = parts.bin_places[kept], parts.bin_blocks[kept]
    identity = np.eye(len(places))
    if penalty == "size":
        return identity
    if places.shape[1] == 1:
        order = 1 if penalty == "slope" else 2
        own = (identity[blocks == block] for block in np.unique(blocks))
        return np.vstack([np.diff(rows, order, axis=0) for rows in own])
    first, second = _neighbours(places)
    slopes = (identity[first] - identity[second])[blocks[first] == blocks[second]]
    return np.asarray(slopes if penalty == "slope" else slopes.T @ slopes)


def _neighbours(places: Floats) -> Indices:
    """The pairs that have no third point as near to their midpoint as they are themselves."""
    tree, count = KDTree(places), len(places)
    near = tree.query(places, list(range(1, min(count, 6 * places.shape[1]) + 1)))[1]
    pairs = np.column_stack([np.arange(count).repeat(near.shape[1]), near.ravel()])
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
    halves = np.linalg.norm(places[pairs[:, 0]] - places[pairs[:, 1]], axis=1) / 2
    third = np.ravel(tree.query(places[pairs].mean(axis=1), [3])[0])
    return np.asarray(pairs[third > 1.001 * halves].T)
