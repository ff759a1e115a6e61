"""How the iteration's result follows small changes in its counts and its start."""

from collections.abc import Callable

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.methods.mlem.kernel import Rules
from unsmear.methods.mlem.recipe import Scan
from unsmear.methods.mlem.solver import LinearModel, solve
from unsmear.methods.task import Progress

# Relative. Rounding and curvature then each cost about this share of a derivative.
_STEP = 1e-6


def coefficient_changes(
    model: LinearModel,
    counts: Floats,
    scan: Scan,
    changes: Floats,
    starts_at: Callable[[Floats], Floats],
    progress: Progress,
) -> Floats:
    """For each row of ``changes`` in the counts, by differences at the iteration that was returned.

    ``starts_at`` takes a column of steps along those rows, and gives the start for each.
    """
    expected = model.matrix @ scan.coefficients + model.offset
    sizes = (np.abs(changes) / (expected + 1e-9 * expected.max())).max(axis=1, keepdims=True)
    steps = _STEP / np.where(sizes > 0, sizes, 1)
    ends = np.vstack([starts_at(steps), scan.start])
    if scan.best_iteration:
        ends = solve(
            model,
            np.vstack([counts + steps * changes, counts]),
            ends,
            np.full(len(ends), scan.penalty),
            Rules(scan.best_iteration, 0.0, 0, 0.0, False),
            lambda part: progress(part, "smearing"),
        ).coefficients
    return np.asarray((ends[:-1] - ends[-1]) / steps)
