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

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "nnan"},
}
_Function = TypeVar("_Function", bound=Callable[..., Any])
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
def _forward(
    matrix: Array,
    begin: int,
    rows: int,
    left: int,
    size: int,
    current: Array,
    out: Array,
    lanes: int | None,
) -> None:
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
def _backward(
    matrix: Array,
    begin: int,
    rows: int,
    left: int,
    size: int,
    ratio: Array,
    out: Array,
    scratch: Array,
    lanes: int | None,
) -> None:
    """The first block, which has every column, sets ``out``; the others add to it."""
    if lanes is not None:
        entries = matrix[begin : begin + rows * size].reshape(rows, size)
        np.dot(entries.T, ratio[:rows], scratch[:size] if begin else out)
        for j in range(size if begin else 0):
            for k in range(lanes):
                out[_index(left + j), k] += scratch[j, k]
        return
    for j in range(0 if begin else size):
        out[j, 0] = 0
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


@_inlined
def _penalise(
    back: Array,
    current: Array,
    bends: Array,
    sensitivity: Array,
    beta: Array,
    damped: bool,
    width: int,
) -> None:
    """Change ``back`` so that dividing it by the sensitivity takes the penalised step."""
    size, real = len(sensitivity), current.dtype.type
    two, strength = real(2), real(8 if damped else 0)
    for j in range(1, size - 1):
        for k in range(width):
            bends[j + 1, k] = current[j - 1, k] - two * current[j, k] + current[j + 1, k]
    for j in range(size):
        left, right, unpenalised = (
            _index(max(j - 1, 0)),
            _index(min(j + 1, size - 1)),
            sensitivity[j],
        )
        for k in range(width):
            slope = bends[j, k] - two * bends[j + 1, k] + bends[j + 2, k]
            # Added above and below, this outweighs the slope's negative terms.
            damping = strength * beta[k] * (current[left, k] + current[j, k] + current[right, k])
            below = unpenalised + two * beta[k] * slope + damping
            back[j, k] = (
                (back[j, k] + damping) * unpenalised / (below if below > 0 else unpenalised)
            )


@_inlined
def _status(rules: Rules, iteration: int, score: float, best_iteration: int, settled: bool) -> int:
    if rules.patience and rules.goal and score == 0 and iteration:
        return EXPLAINED
    if settled:
        return TOLERANCE
    if rules.patience and iteration - best_iteration >= rules.patience:
        return PATIENCE
    return MAX_ITERATIONS if iteration == rules.max_iterations else RUNNING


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
    zero, one, tiny = real(0), real(1), real(floor)
    ratio = np.empty((layout[0, 2], width), current.dtype)
    back, previous, scratch = np.empty_like(current), np.empty_like(current), np.empty_like(current)
    upper, lower = np.empty(width, current.dtype), np.empty(width, current.dtype)
    # Second differences, with two rows of zeros at either end.
    bends = np.zeros((size + 2, width), current.dtype)
    per_sensitivity = one / sensitivity
    penalised, weighted = beta.any(), rules.goal > 0

    for iteration in range(first, stop):
        for k in range(width):
            upper[k] = lower[k] = zero
        for b in range(len(layout)):
            begin, top, left = layout[b, 0], layout[b, 1], layout[b, 3]
            rows, columns = layout[b, 2] - top, layout[b, 4] - left
            _forward(matrix, begin, rows, left, columns, current, ratio, lanes)
            for i in range(rows):
                row = _index(top + i)
                shift = offset[row]
                for k in range(width):
                    expected = ratio[i, k] + shift
                    inverse = one / expected if expected > tiny else zero
                    residual = counts[row, k] - expected
                    upper[k] += residual * residual * (inverse if weighted else one)
                    lower[k] += expected
                    ratio[i, k] = counts[row, k] * inverse
            _backward(matrix, begin, rows, left, columns, ratio, back, scratch, lanes)

        running = False
        for k in range(width):
            if status[k] != RUNNING:
                continue
            if weighted:
                score = max(upper[k] / rules.goal - 1, 0.0)
            else:
                score = abs(upper[k] / max(lower[k], floor) - 1.0)
            if len(history):
                history[iteration, k] = score
            iterations[k] = iteration
            # The best iterate is copied only when it is about to be lost.
            if score < best_score[k] or score == 0 or rules.patience == 0:
                best_score[k], best_iteration[k] = score, iteration
            elif iteration > first and best_iteration[k] == iteration - 1:
                for j in range(size):
                    best[j, k] = previous[j, k]
            status[k] = _status(rules, iteration, score, best_iteration[k], settled[k])
            if best_iteration[k] == iteration and (status[k] != RUNNING or iteration == stop - 1):
                for j in range(size):
                    best[j, k] = current[j, k]
            running |= status[k] == RUNNING
        if not running:
            return

        if penalised:
            _penalise(back, current, bends, sensitivity, beta, rules.damped, width)
        for j in range(size):
            factor = per_sensitivity[j]
            for k in range(width):
                old = previous[j, k] = current[j, k]
                current[j, k] = max(old * back[j, k] * factor, tiny) if old > 0 else zero
        if rules.tolerance:
            for k in range(width):
                upper[k] = lower[k] = zero
            for j in range(size):
                for k in range(width):
                    upper[k] += (current[j, k] - previous[j, k]) ** 2
                    lower[k] += previous[j, k] ** 2
            for k in range(width):
                settled[k] = upper[k] < rules.tolerance**2 * lower[k]
