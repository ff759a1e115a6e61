"""Whether repeated readings of a sphere scatter as their uncertainties say.

If they scatter more, the excess is taken to be the same share of every reading, as it is when the
source or the set-up is unsteady. It is estimated as DerSimonian and Laird do between studies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import listing
from unsmear.foundation.models import Assumption
from unsmear.inputs.measurement import Measurement, Reading
from unsmear.likelihood.background import Background, Subtracted, during
from unsmear.likelihood.matching import Groups
from unsmear.likelihood.tally import Tally

_LEVEL = 0.01
# With fewer counts expected of a reading, its χ² would often be high by chance.
_FEWEST_COUNTS = 5
# Relative. It stands for the uncertainty of a rate that states none.
_EXACT = 1e-6


class Repeatability(NamedTuple):
    excess: list[float]
    """The relative scatter beyond the stated errors: the measurement's, then each background's."""
    suspects: Mask | None
    """The channels to blame, if that scatter is larger than all other errors of a reading."""


def scatter_of(
    measurement: Measurement,
    read: Tally,
    background: Background,
    groups: Groups,
    names: Sequence[str],
    response_uncertainty: Floats,
    assumptions: list[Assumption],
) -> Repeatability:
    runs: list[tuple[str, Reading, Tally, Sequence[Subtracted]]] = [
        ("readings", measurement, read, background.parts),
        *((f"runs of '{part.name}'", part.reading, part.read, ()) for part in background.parts),
    ]
    excesses, suspects = [], None
    for what, reading, run, parts in runs:
        test = _test(run, parts, groups, reading.counts is not None) if run.repeats else None
        excesses.append(0.0 if test is None else test.excess)
        if test is None:
            continue
        worst = listing(names[i] for i in groups.first[test.worst])
        message = (
            f"The repeated {what} scatter by {test.excess:.2%} beyond their uncertainties "
            f"(χ² = {test.chi2:.3g} for {test.freedom} degrees of freedom), most of all for "
            f"{worst}. That scatter is an error of each of them."
        )
        assumptions.append(Assumption(code="repeats_scatter", message=message))
        others = np.hypot(response_uncertainty, test.stated)[test.worst]
        if run is read and test.excess > others.min():
            suspects = test.worst
    return Repeatability(excesses, suspects)


class _Failed(NamedTuple):
    chi2: float
    freedom: int
    excess: float
    stated: Floats
    """The relative uncertainty of each channel's best reading."""
    worst: Mask


def _test(
    read: Tally, backgrounds: Sequence[Subtracted], groups: Groups, counted: bool
) -> _Failed | None:
    nothing, rows = np.zeros(len(groups.starts)), []
    whole = sum((part.expected for part in backgrounds), nothing)
    mean = np.nan_to_num((groups.total(read.values) - whole) / groups.mean(read.exposure))
    for weights, each in read.repeats:
        amounts = [(part.expected * during(each, read, part, groups), part) for part in backgrounds]
        beneath = sum((amount for amount, _ in amounts), nothing)
        exposure, values = groups.mean(each.exposure), groups.total(each.values)
        usable, variances = groups.mean(weights) > 0, (_EXACT * values) ** 2
        if counted:
            variances = mean * exposure + beneath
            usable &= variances > _FEWEST_COUNTS
        elif each.variances is not None:
            variances = groups.total(each.variances)
        if each.monitor_error is not None and each.monitor is not None:
            monitored = (amount for amount, part in amounts if part.read.monitor is not None)
            moved = groups.mean(each.monitor_error.relative) * sum(monitored, mean * exposure)
            variances = variances + moved**2
        usable &= variances > 0
        precision = exposure**2 / np.where(usable, variances, 1)
        rows.append(np.where(usable, [(values - beneath) / exposure, precision], 0))
    readings, precisions = np.swapaxes(rows, 0, 1)
    totals = np.maximum(precisions.sum(axis=0), 1e-300)
    chi2 = (precisions * (readings - (precisions * readings).sum(axis=0) / totals) ** 2).sum(axis=0)
    freedoms = np.maximum(np.count_nonzero(precisions, axis=0) - 1, 0)
    freedom = int(freedoms.sum())
    if not freedom or scipy.special.chdtrc(freedom, chi2.sum()) >= _LEVEL:
        return None
    # Where the net reading is lost in its noise, so is any share of it.
    squares = np.maximum(mean**2, 1 / totals)
    growth = squares @ (precisions * (1 - precisions / totals)).sum(axis=0)
    per_freedom = chi2 / np.maximum(freedoms, 1)
    return _Failed(
        float(chi2.sum()),
        freedom,
        float(np.sqrt((chi2.sum() - freedom) / growth)),
        1 / np.sqrt(squares * np.maximum(precisions.max(axis=0), 1e-300)),
        per_freedom > per_freedom.max() / 2,
    )
