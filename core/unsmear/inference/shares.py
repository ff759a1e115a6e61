"""How uncertain each bin's share of the total is. An error common to all bins cancels."""

from dataclasses import replace

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.inference.spread import Spread


def changes_of_shares(changes: Floats, spectrum: Floats) -> Floats:
    """What each row of small changes to the contents does to their shares."""
    total = spectrum.sum() or 1
    return np.asarray((changes - changes.sum(axis=-1, keepdims=True) * spectrum / total) / total)


def spread_of_shares(spread: Spread, spectrum: Floats) -> Spread:
    """For the bins alone. Each interval keeps its reach in standard deviations, and so its skew."""
    size, shares = len(spectrum), spectrum / (spectrum.sum() or 1)
    factor = changes_of_shares(spread.factor, spectrum)
    deviation = np.sqrt(np.einsum("ij,ij->j", factor, factor))
    mean = spread.mean[:size] / (spread.mean[:size].sum() or 1)
    shrinking = deviation / np.maximum(spread.deviation[:size], 1e-300)
    low, high = (mean + (end - spread.mean)[:size] * shrinking for end in (spread.low, spread.high))
    if (spread.low[:size] >= 0).all():
        low, high = low.clip(0), high.clip(max=1)
    return replace(
        spread,
        low=np.minimum(low, shares),
        high=np.maximum(high, shares),
        mean=mean,
        deviation=deviation,
        factor=factor,
        shifts=spread.shifts
        and {name: changes_of_shares(rows, spectrum) for name, rows in spread.shifts.items()},
    )
