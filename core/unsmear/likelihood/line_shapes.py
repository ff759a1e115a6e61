"""How a line's counts may differ from those that its bin's column of the response gives.

A column stands for the whole bin, while a line has one place in it. So the line's counts are moved
along the measured axis, and are sharper than any sum of columns can be.
"""

from typing import NamedTuple

import numpy as np
import scipy

from unsmear.axes.channels import neighbour_order
from unsmear.foundation.arrays import Floats, Indices
from unsmear.likelihood.observation import Observation

# So many derivatives undo a bin that is about as wide as the detector's resolution. They reach half
# as many bins to each side.
_DERIVATIVES = 6
# The weaker lines of a spectrum hardly show their shape.
_MOST_LINES = 20


class LineShapes(NamedTuple):
    parts: Indices
    """Where the lines are."""
    contents: Floats
    shifts: Floats
    """Columns of changes in the counts, each by one σ, that leave every line's sum as it is."""


def line_shapes(observation: Observation, contents: Floats) -> LineShapes:
    """``contents`` are those of the peaks alone. Only the highest in each stretch is a line."""
    highest = scipy.ndimage.maximum_filter1d(contents, _DERIVATIVES + 1)
    fullest = np.flatnonzero((contents == highest) & (contents > np.append(0, contents[:-1])))
    fullest = fullest[np.argsort(-contents[fullest], kind="stable")[:_MOST_LINES]]
    # A line that two bins seem to share lies in one of them.
    heights = np.convolve(contents, np.ones(3), "same")[fullest]
    table, beside = observation.response, np.where(fullest, fullest - 1, 1)
    order = slice(None) if observation.low is not None else neighbour_order(table)
    own = table[:, fullest][order].T * heights[:, None]
    # The step to the next column holds just those features that move with the line.
    step = (own - table[:, beside][order].T * heights[:, None]) / 2
    sizes = np.tile(np.linalg.norm(step, axis=1), 2)
    derivative, found = np.vstack([own, step]), [step]
    for index in range(_DERIVATIVES):
        # Differences to alternate sides keep a peak in its place.
        padding = (1, 0) if index % 2 else (0, 1)
        derivative = np.pad(np.diff(derivative), [(0, 0), padding])
        derivative *= (sizes / (np.linalg.norm(derivative, axis=1) + 1e-300))[:, None]
        found.append(derivative)
    shifts = np.empty((len(table), sum(map(len, found))))
    shifts[order] = np.vstack(found).T
    return LineShapes(fullest, heights, shifts * observation.exposure[:, None])
