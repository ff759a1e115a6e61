"""The MLEM-BS iteration, compiled.

    b ← b · Aᵀ(n / (A b + offset)) / (s + β · 2 DᵀD b)

Problems that share A run side by side as *lanes*: every array has a row per spline or channel,
and a column per lane. ``lanes=None`` compiles the same code for exactly one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

RUNNING, MAX_ITERATIONS, TOLERANCE, PATIENCE, EXPLAINED = range(5)
ROWS_AT_ONCE = 4
# Too few to move χ² much, these set the total and the broad shape by the counts themselves.
FEWEST_ITERATIONS = 10

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "nnan"},
}
_Function = TypeVar("_Function", bound=Callable[..., None])
_compiled: Callable[[_Function], _Function] = njit(nogil=True, **_OPTIONS)
_inlined: Callable[[_Function], _Function] = njit(inline="always", **_OPTIONS)
_index = np.uint64  # An index that cannot be negative lets a loop vectorise.


class Blocks(NamedTuple):
    """A, cut into runs of channels, each without the splines that are zero throughout it."""

    entries: Array
    layout: Array
    """For each block: where its entries begin, its first and last + 1 row, the same of columns."""
    offset: Array
    sensitivity: Array
    floor: float
    """Smaller positive values are raised to this, since denormal numbers are very slow."""


class Rules(NamedTuple):
    max_iterations: int
    tolerance: float
    patience: int
    """0 never stops early, and returns the last iterate."""
    goal: float
    """0 scores by the published K_S. Otherwise K_S is the excess of χ² over this goal."""
    damped: bool
    """Damp the penalised step: the same fixed point, without the oscillation of a large β."""


class Lanes(NamedTuple):
    """All that is needed to go on from where the last call stopped."""

    counts: Array
    beta: Array
    current: Array
    best: Array
    best_score: Array
    best_iteration: Array
    iterations: Array
    settled: Array
    status: Array
    history: Array


@_inlined
def _forward(matrix: Array, block: Array, current: Array, out: Array, lanes: int | None) -> None:
    begin, rows, left, size = block[0], block[2] - block[1], block[3], block[4] - block[3]
    if lanes is not None:
        entries = matrix[begin : begin + rows * size].reshape(rows, size)
        np.dot(entries, current[left : left + size], out[:rows])
        return
    for i in range(0, rows, ROWS_AT_ONCE):
        at = begin + i * size
        sum0 = sum1 = sum2 = sum3 = 0.0
        for j in range(size):
            value = current[_index(left + j), 0]
            sum0 += matrix[_index(at + j)] * value
            sum1 += matrix[_index(at + size + j)] * value
            sum2 += matrix[_index(at + 2 * size + j)] * value
            sum3 += matrix[_index(at + 3 * size + j)] * value
        out[i, 0], out[i + 1, 0], out[i + 2, 0], out[i + 3, 0] = sum0, sum1, sum2, sum3


@_inlined
def _add_backward(
    matrix: Array, block: Array, ratio: Array, out: Array, scratch: Array, lanes: int | None
) -> None:
    begin, rows, left, size = block[0], block[2] - block[1], block[3], block[4] - block[3]
    if lanes is not None:
        entries = matrix[begin : begin + rows * size].reshape(rows, size)
        np.dot(entries.T, ratio[:rows], scratch[:size])
        target, source = out.reshape(-1), scratch.reshape(-1)
        for k in range(size * lanes):
            target[_index(left * lanes + k)] += source[k]
        return
    for i in range(0, rows, ROWS_AT_ONCE):
        at = begin + i * size
        ratio0, ratio1 = ratio[i, 0], ratio[i + 1, 0]
        ratio2, ratio3 = ratio[i + 2, 0], ratio[i + 3, 0]
        for j in range(size):
            out[_index(left + j), 0] += (
                matrix[_index(at + j)] * ratio0
                + matrix[_index(at + size + j)] * ratio1
                + matrix[_index(at + 2 * size + j)] * ratio2
                + matrix[_index(at + 3 * size + j)] * ratio3
            )


@_compiled
def iterate(
    system: Blocks, rules: Rules, state: Lanes, first: int, stop: int, lanes: int | None
) -> None:
    """Score the iterates ``first`` to ``stop`` − 1, and step on from each."""
    matrix, layout, offset, sensitivity, floor = system
    counts, beta, current, best, best_score, best_iteration, iterations, settled, status, _ = state
    history = state.history
    width = 1 if lanes is None else lanes
    size, real = len(sensitivity), current.dtype.type
    zero, one, two, tiny = real(0), real(1), real(2), real(floor)
    ratio = np.empty((layout[0, 2], width), current.dtype)
    back, scratch = np.empty_like(current), np.empty_like(current)
    sums = np.empty((2, width), current.dtype)
    improved = np.zeros(width, np.bool_)
    # Second differences, with two rows of zeros at either end.
    bends = np.zeros((size + 2, width), current.dtype)
    penalised, weighted = beta.any(), rules.goal > 0

    for iteration in range(first, stop):
        back[:] = 0
        sums[:] = 0
        for b in range(len(layout)):
            _forward(matrix, layout[b], current, ratio, lanes)
            for i in range(layout[b, 2] - layout[b, 1]):
                row = _index(layout[b, 1] + i)
                shift = offset[row]
                for k in range(width):
                    expected = ratio[i, k] + shift
                    inverse = one / expected if expected > tiny else zero
                    residual = counts[row, k] - expected
                    sums[0, k] += residual * residual * (inverse if weighted else one)
                    sums[1, k] += expected
                    ratio[i, k] = counts[row, k] * inverse
            _add_backward(matrix, layout[b], ratio, back, scratch, lanes)

        running = False
        for k in range(width):
            improved[k] = False
            if status[k] != RUNNING:
                continue
            if weighted:
                score = max(sums[0, k] / rules.goal - 1, 0.0)
            else:
                score = abs(sums[0, k] / max(sums[1, k], floor) - 1.0)
            if len(history):
                history[iteration, k] = score
            iterations[k] = iteration
            if score < best_score[k] or score == 0 or rules.patience == 0:
                improved[k], best_score[k], best_iteration[k] = True, score, iteration
            if rules.patience and weighted and score == 0 and iteration >= FEWEST_ITERATIONS:
                status[k] = EXPLAINED
            elif settled[k]:
                status[k] = TOLERANCE
            elif rules.patience and iteration - best_iteration[k] >= rules.patience:
                status[k] = PATIENCE
            elif iteration == rules.max_iterations:
                status[k] = MAX_ITERATIONS
            running |= status[k] == RUNNING
        # Without patience, an iterate is only wanted once its lane ends.
        if rules.patience or not running or status.any():
            for j in range(size):
                for k in range(width):
                    best[j, k] = current[j, k] if improved[k] else best[j, k]
        if not running:
            return

        if penalised:
            for j in range(1, size - 1):
                for k in range(width):
                    bends[j + 1, k] = current[j - 1, k] - two * current[j, k] + current[j + 1, k]
            strength = real(8 if rules.damped else 0)
            for j in range(size):
                left, right = max(j - 1, 0), min(j + 1, size - 1)
                for k in range(width):
                    slope = bends[j, k] - two * bends[j + 1, k] + bends[j + 2, k]
                    # Added above and below, this outweighs the slope's negative terms.
                    near = current[left, k] + current[j, k] + current[right, k]
                    damping = strength * beta[k] * near
                    below = sensitivity[j] + two * beta[k] * slope + damping
                    back[j, k] = (back[j, k] + damping) / (below if below > 0 else sensitivity[j])
        else:
            for j in range(size):
                inverse = one / sensitivity[j]
                for k in range(width):
                    back[j, k] *= inverse

        sums[:] = 0
        for j in range(size):
            for k in range(width):
                old = current[j, k]
                new = max(old * back[j, k], tiny) if old > 0 else zero
                sums[0, k] += (new - old) * (new - old)
                sums[1, k] += old * old
                current[j, k] = new
        for k in range(width):
            settled[k] = sums[0, k] < rules.tolerance**2 * sums[1, k]
