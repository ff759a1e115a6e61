"""MAXED, after Reginatto and Goldhagen: of the spectra that fit, the one nearest to the start d.

    maximise −Σ (x ln(x / d) + d − x)     subject to χ²(x) ≤ target

With B and y the whitened response and counts, the answer is x = d exp(Bᵀλ), where λ minimises the
convex Σ d exp(Bᵀλ) − λ·y + λ² / 2μ. The papers find λ by annealing; Newton's method is exact, and
a search along μ then meets the target.
"""

import numpy as np
from scipy.optimize import brentq

from unsmear.foundation.arrays import Floats
from unsmear.methods.classic.models import StopDiagnostics, StopReason
from unsmear.methods.classic.system import FLOPS, Estimate, ReplicatingSolver, System, Tick

# μ grows by this factor, from where it hardly acts to where rounding would take over.
_GROWTH, _STAGES = 8.0, 13
_NEWTON_STEPS, _SHARED_STEPS = 60, 12
# In σ of the counts.
_TOLERANCE, _REPLICATE_TOLERANCE = 2e-7, 1e-2
_BLOCK_CELLS = 4_000_000


class _Dual:
    """With no more channels than bins: the others only add a constant to χ²."""

    def __init__(self, system: System, tick: Tick) -> None:
        self.basis, self.matrix = np.linalg.qr(system.noise.whiten(system.matrix))
        self._noise, self._tick = system.noise, tick

    def readings(self, nets: Floats) -> Floats:
        return np.asarray(self._noise.whiten(nets.T).T @ self.basis)

    def curvature(self, contents: Floats, multiplier: float) -> Floats:
        spread = (self.matrix * contents[..., None, :]) @ self.matrix.T
        return np.asarray(spread + np.eye(len(self.matrix)) / multiplier)

    def approach(
        self, readings: Floats, contents: Floats, duals: Floats, multiplier: float
    ) -> tuple[Floats, Floats]:
        """Cheap steps for rows that begin alike: all take the curvature of their mean. A row stops
        where such a step no longer helps."""
        inverse = np.linalg.inv(self.curvature(contents.mean(axis=0), multiplier))
        slopes = contents @ self.matrix.T - readings + duals / multiplier
        sizes, active = np.abs(slopes).max(axis=1), np.arange(len(readings))
        for _ in range(_SHARED_STEPS):
            self._tick()
            steps = slopes @ -inverse
            moved = steps @ self.matrix
            np.exp(np.minimum(moved, 20, out=moved), out=moved)
            moved *= contents[active]
            steps += duals[active]
            slopes = moved @ self.matrix.T - readings[active] + steps / multiplier
            after = np.abs(slopes).max(axis=1)
            better = after < 0.8 * sizes[active]
            kept = active[better]
            contents[kept], duals[kept], sizes[kept] = moved[better], steps[better], after[better]
            onward = better & (after > _REPLICATE_TOLERANCE)
            active, slopes = active[onward], slopes[onward]
            if not len(active):
                break
        return contents, duals

    def minimise(
        self, readings: Floats, contents: Floats, duals: Floats, multiplier: float, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Each row's x and λ, from a pair that belong together."""
        contents, duals, active = contents.copy(), duals.copy(), np.arange(len(readings))
        tolerance += 1e-13 * np.abs(readings).max()
        for _ in range(_NEWTON_STEPS):
            self._tick()
            slopes = contents[active] @ self.matrix.T - readings[active]
            slopes += duals[active] / multiplier
            far = np.abs(slopes).max(axis=1) > tolerance
            if not far.any():
                break
            active, slopes = active[far], slopes[far]
            here = contents[active]
            steps = -np.linalg.solve(self.curvature(here, multiplier), slopes[..., None])[..., 0]
            logs = steps @ self.matrix
            # A bin that has underflowed could never come back.
            lengths = 1 / np.maximum((logs * (here > 0)).max(axis=1) / 20, 1)
            descent, bend = (slopes * steps).sum(axis=1), (steps**2).sum(axis=1) / multiplier / 2
            for _ in range(40):
                moved = np.minimum(lengths[:, None] * logs, 20)
                excess = (here * (np.expm1(moved) - moved)).sum(axis=1) + bend * lengths**2
                if not (too_long := excess > -0.75 * lengths * descent).any():
                    break
                lengths[too_long] /= 2
            contents[active] = here * np.exp(moved)
            duals[active] += lengths[:, None] * steps
        return contents, duals


class Maxed(ReplicatingSolver):
    def __init__(self, most: int, chi2_per_channel: float | None) -> None:
        self._most, self._per_channel = most, chi2_per_channel

    def solve(self, system: System, tick: Tick) -> Estimate:
        """An iteration is one value of μ."""
        dual, target = _Dual(system, tick), system.target(self._per_channel)
        readings = dual.readings(system.net[None])
        path = [(0.0, system.start[None], 0 * readings)]
        history, solved = [system.chi2(system.start)], [*path]

        def at(multiplier: float) -> tuple[float, Floats, Floats]:
            near = min(solved, key=lambda each: abs(each[0] - multiplier))
            if multiplier != near[0]:
                near = multiplier, *dual.minimise(readings, *near[1:], multiplier, _TOLERANCE)
                solved.append(near)
            return near

        def miss(multiplier: float) -> float:
            ratio = (system.chi2(at(multiplier)[1][0]) / target) ** 0.25
            return float(ratio - 1) if abs(ratio - 1) > _TOLERANCE else 0.0

        first = 1 / float((dual.matrix**2).sum(axis=0) @ system.start)
        reason: StopReason = "chi2"
        while history[-1] > target:
            if len(path) > min(self._most, _STAGES):
                reason = "max_iterations" if self._most < _STAGES else "lowest_chi2"
                # Closer to the lowest than by 1, a fit gains nothing but spikes.
                kept = 1 + int(np.argmax(np.array(history) <= min(history) + 1))
                del path[kept:], history[kept:]
                break
            found = at(first * _GROWTH ** (len(path) - 1))
            if system.chi2(found[1][0]) < target:
                path.append(at(brentq(miss, path[-1][0], found[0], xtol=1e-12 * found[0])))
                history.append(system.chi2(path[-1][1][0]))
                break
            path.append(found)
            history.append(system.chi2(found[1][0]))
        diagnostics = StopDiagnostics(
            start=system.on_all_bins(system.start),
            iterations=len(path) - 1,
            stop_reason=reason,
            chi2_target=target,
            chi2_history=np.array(history),
            multiplier=path[-1][0],
        )
        return Estimate(path[-1][1][0], diagnostics)

    def gain(self, system: System, estimate: Estimate, tick: Tick) -> Floats:
        contents, gain = estimate.contents, np.zeros(system.matrix.T.shape)
        if multiplier := _multiplier(estimate):
            dual = _Dual(system, tick)
            pulls = np.linalg.solve(dual.curvature(contents, multiplier), dual.matrix * contents)
            gain = system.noise.weigh(dual.basis @ pulls).T
        if system.is_fitted:
            return gain
        # The start's scale is fitted to the counts too.
        left = contents - gain @ (system.matrix @ contents)
        return gain + np.outer(left, system.scale_gain / self._scale(system))

    def replicate(self, system: System, estimate: Estimate, nets: Floats, tick: Tick) -> Floats:
        scales = np.maximum(1 + (nets - system.net) @ system.scale_gain / self._scale(system), 0.01)
        contents = scales[:, None] * estimate.contents
        if not (multiplier := _multiplier(estimate)):
            return contents
        dual = _Dual(system, tick)
        duals = multiplier * dual.readings(system.net - system.matrix @ estimate.contents)
        readings, size = dual.readings(nets), max(_BLOCK_CELLS // dual.matrix.size, 1)
        for rows in (slice(first, first + size) for first in range(0, len(nets), size)):
            each = np.tile(duals, (len(contents[rows]), 1))
            near = dual.approach(readings[rows], contents[rows], each, multiplier)
            contents[rows], _ = dual.minimise(
                readings[rows], *near, multiplier, _REPLICATE_TOLERANCE
            )
        return contents

    def seconds(self, channels: int, bins: int) -> tuple[float, float]:
        turning = 4 * channels * bins * min(channels, bins) / FLOPS
        return 0.005 + turning + 10 * self.replicate_seconds(channels, bins), 2 * turning

    def replicate_seconds(self, channels: int, bins: int) -> float:
        steps = 6 * (2e-8 * bins + 3 * min(channels, bins) ** 2 * bins / FLOPS)
        return steps + channels * (3e-8 + 2 * bins / FLOPS)

    @staticmethod
    def _scale(system: System) -> float:
        return float(system.start.sum() / system.shape.sum())


def _multiplier(estimate: Estimate) -> float | None:
    assert isinstance(estimate.diagnostics, StopDiagnostics)
    return estimate.diagnostics.multiplier
