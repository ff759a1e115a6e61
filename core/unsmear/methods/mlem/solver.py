"""Running the iteration for one problem, or for many that share a matrix."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from unsmear.foundation.arrays import Floats, Indices
from unsmear.foundation.cores import for_each
from unsmear.methods.mlem import kernel
from unsmear.methods.mlem.kernel import Blocks, Lanes, Rules
from unsmear.methods.mlem.models import StopReason

STOP_REASONS: dict[int, StopReason] = {
    kernel.MAX_ITERATIONS: "max_iterations",
    kernel.TOLERANCE: "tolerance",
    kernel.PATIENCE: "ks_patience",
    kernel.EXPLAINED: "explained",
}

_FEWEST_LANES = 8  # Fewer run faster one by one than through a matrix product.
_MOST_LANES = 256
_SMALL_MATRIX = 20_000  # Entries. Below this, blocks and single precision cost more than they save.
_BLOCK_ROWS_ALONE, _BLOCK_ROWS_TOGETHER = 16, 256
_PRODUCTS_PER_CALL = 5e8  # Multiply-adds between two reports of progress.


class Solutions(NamedTuple):
    """A row, or an entry, for each problem."""

    coefficients: Floats
    score: Floats
    """K_S of the iterate returned."""
    best_iteration: Indices
    iterations: Indices
    status: Indices
    histories: list[Floats]


class LinearModel:
    """Expected counts = matrix @ coefficients + offset."""

    def __init__(self, matrix: Floats, offset: Floats) -> None:
        self.matrix, self.offset = matrix, offset
        self.sensitivity: Floats = np.add.reduce(matrix)

    def allows_single_precision(self, counts: Floats) -> bool:
        """It pays on a large matrix, and is safe while its rounding is far below the noise."""
        if self.matrix.size < _SMALL_MATRIX or counts.max() > 1e8:
            return False
        largest, seen = self.matrix.max(axis=1), self.sensitivity[self.sensitivity > 0]
        return all(values.min() > 1e-12 * values.max() for values in (largest, seen))

    def blocks(self, scale: float, together: bool, real: type[np.floating]) -> Blocks:
        """The matrix for coefficients in units of ``scale``."""
        channels, size = self.matrix.shape
        multiple = 1 if together else kernel.ROWS_AT_ONCE
        height = -(-channels // multiple) * multiple
        padded, offset = np.zeros((height, size), real), np.zeros(height, real)
        np.multiply(self.matrix, scale, out=padded[:channels])
        offset[:channels] = self.offset
        # A spline that no channel sees starts at 0 and stays there, whatever it is divided by.
        sensitivity = (self.sensitivity * scale + (self.sensitivity == 0)).astype(real)
        floor = 1e-14 if real is np.float32 else 1e-140
        if padded.size < _SMALL_MATRIX:
            layout = np.array([[0, 0, height, 0, size]])
            return Blocks(padded.ravel(), layout, offset, sensitivity, floor)
        # Entries lost in the rounding of their row's sum would only breed denormal products.
        padded *= padded > np.finfo(real).eps ** 1.5 * padded.max(axis=1, keepdims=True)
        rows = _BLOCK_ROWS_TOGETHER if together else _BLOCK_ROWS_ALONE
        tops = np.arange(0, height, rows)
        filled = np.logical_or.reduceat(padded > 0, tops)
        lefts, rights = filled.argmax(axis=1), size - filled[:, ::-1].argmax(axis=1)
        lefts[0], rights[0] = 0, size
        bottoms = np.minimum(tops + rows, height)
        begins = np.cumsum(np.append(0, (bottoms - tops) * (rights - lefts)))[:-1]
        layout = np.column_stack([begins, tops, bottoms, lefts, rights])
        parts = [padded[top:bottom, left:right].ravel() for _, top, bottom, left, right in layout]
        return Blocks(np.concatenate(parts), layout, offset, sensitivity, floor)


def solve(
    model: LinearModel,
    counts: Floats,
    starts: Floats,
    beta: Floats,
    rules: Rules,
    report: Callable[[float], None],
    *,
    keep_history: bool = False,
    single_precision: bool = False,
) -> Solutions:
    """Iterate a problem for each entry of ``beta``.

    ``counts`` and ``starts`` have a row for each problem, or one row for all.
    """
    total = len(beta)
    together = total >= _FEWEST_LANES
    real = np.float32 if single_precision and together else np.float64
    scale = float(starts.max()) or 1.0
    blocks = model.blocks(scale, together, real)
    all_counts = np.zeros((len(blocks.offset), total), real)
    all_counts[: counts.shape[1]] = counts.T
    all_starts = np.empty((starts.shape[1], total), real)
    all_starts[:] = (starts * (model.sensitivity > 0) / scale).T
    everything = Lanes(
        counts=all_counts,
        beta=np.minimum(beta * scale**2, 1e18 if real is np.float32 else 1e150).astype(real),
        current=all_starts,
        best=all_starts.copy(),
        best_score=np.full(total, np.inf),
        best_iteration=np.zeros(total, np.intp),
        iterations=np.zeros(total, np.intp),
        settled=np.zeros(total, bool),
        status=np.zeros(total, np.intp),
        history=np.empty((rules.max_iterations + 1 if keep_history else 0, total)),
    )
    width = _MOST_LANES if together else 1
    done = np.zeros(total)

    def run(first: int) -> None:
        members = np.arange(first, min(first + width, total))
        for part in _run_group(blocks, rules, everything, members, together):
            done[members] = part
            report(float(done.mean()))
        done[members] = 1

    for_each(run, range(0, total, width))
    return Solutions(
        everything.best.T.astype(np.float64) * scale,
        everything.best_score,
        everything.best_iteration,
        everything.iterations,
        everything.status,
        [
            everything.history[: n + 1, k]
            for k, n in enumerate(everything.iterations)
            if keep_history
        ],
    )


def _run_group(
    blocks: Blocks, rules: Rules, everything: Lanes, members: Indices, together: bool
) -> Iterator[float]:
    """Run some lanes to their end, dropping those that have ended, and yield the progress."""
    first = 0
    while len(members):
        whole = len(members) == len(everything.status)
        state = everything if whole else Lanes(*(a.take(members, axis=-1) for a in everything))
        stop = first + 1 + int(_PRODUCTS_PER_CALL / ((len(blocks.entries) + 500) * len(members)))
        if together and rules.patience:
            stop = min(stop, first + max(rules.patience, first // 4, 20))
        kernel.iterate(blocks, rules, state, first, stop, len(members) if together else None)
        if not whole:
            for target, source in zip(everything[2:-1], state[2:-1], strict=True):
                target[..., members] = source
            everything.history[first:stop, members] = state.history[first:stop]
        members, first = members[state.status == kernel.RUNNING], stop
        yield min(first / rules.max_iterations, 1.0)
