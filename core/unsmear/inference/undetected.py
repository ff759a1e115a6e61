"""What a smooth fit may have missed. The estimate leaves it out, and the covariance holds it.

Each function gives directions, a row for each, in which the contents may differ from the fit by one
standard deviation before the data. Wherever the data can see such a difference, they then decide,
and the errors are theirs.
"""

import numpy as np
import scipy

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.model import ForwardModel
from unsmear.likelihood.noise import Noise
from unsmear.priors.smooth import ROUGHNESS

# With more bins, neighbours share their roughness, which keeps the covariance affordable.
_MOST_ROUGH_MODES = 500
# In bins, at its foot. The bins themselves show the shape of anything wider.
_WIDEST_PEAK = 1.75
# A Poisson mean's upper limit lies about this much above that of a normal approximation.
_FEW_COUNTS = 2.0

Directions = tuple[Floats, Floats]
"""The rows, and the response to them in columns."""


def roughness(model: ForwardModel, sizes: Floats, typical: float) -> Directions:
    """Each bin on its own, by ``sizes``. ``typical`` is a part's mean content."""
    observation, parts = model.observation, model.parts
    width = parts.slices * -(-len(parts.bins) // _MOST_ROUGH_MODES)
    # Where next to nothing was counted, there may be a count's worth all the same.
    one_count = 1 / (observation.exposure @ observation.response + 1e-300)
    sizes = np.hypot(sizes, np.minimum(one_count, ROUGHNESS * typical) / width)
    places = np.arange(len(sizes))
    starts = np.append(places[: parts.inside : width], places[parts.inside :])
    rows = np.zeros((len(starts), len(sizes)))
    rows[np.searchsorted(starts, places, side="right") - 1, places] = sizes
    # In blocks, to spare a copy of the whole response.
    blocks = np.array_split(observation.response, 1 + observation.response.size // 500_000)
    return rows, np.vstack([np.add.reduceat(block * sizes, starts, axis=1) for block in blocks])


def bent_ends(model: ForwardModel, continuum: Floats) -> Directions:
    """A spectrum may rise from a threshold, or towards a pole, within half a bin of either end."""
    rows = continuum * np.exp(-2 * model.parts.distances_from_ends())
    return rows, model.observation.response @ rows.T


def sharper_peaks(model: ForwardModel, contents: Floats, base: Floats) -> Directions:
    """A narrow peak that the ``base`` lacks may be a line, which the fit has spread over the
    slices of two bins. Each row moves one such peak to its centre."""
    parts, rows = model.parts, np.zeros((0, len(contents)))
    if parts.slices > 1 and parts.places.shape[1] == 1:
        contents, base = contents[: parts.inside], base[: parts.inside]
        reach, places = int(_WIDEST_PEAK * parts.slices) + 1, np.arange(parts.inside)
        floor = base * scipy.ndimage.grey_opening(contents / base, (reach,), mode="nearest")
        excess = contents - (1 + ROUGHNESS) * floor
        labels, count = scipy.ndimage.label(excess > 0)
        peaks = excess * (labels == np.arange(1, count + 1)[:, None])
        totals = peaks.sum(axis=1, keepdims=True)
        sharp = totals * (1 - np.abs(places - peaks @ places[:, None] / totals)).clip(0)
        rows = np.pad(sharp - peaks, [(0, 0), (0, len(parts.places) - parts.inside)])
    return rows, model.observation.response @ rows.T


def suspected(
    model: ForwardModel, noise: Noise, residuals: Floats, followed: Floats
) -> tuple[Floats, Floats]:
    """For each part, the content of the line that the residuals point to, or zero; and how much
    of that the fit does not already stand in for.

    ``followed`` has a row for each whitened pattern of the counts, times the share of it that the
    fit follows. The residuals are whitened too.
    """
    exposure, response = model.observation.exposure, model.observation.response
    weights = exposure / noise.deviations
    whole = np.einsum("i,ij,ij->j", weights**2, response, response)
    seen = (noise.weigh(np.column_stack([residuals, followed.T])).T * exposure) @ response
    left = np.maximum(whole - np.einsum("ij,ij->j", seen[1:], seen[1:]), 1e-6 * whole + 1e-300)
    scores = seen[0] / np.sqrt(left)
    highest = scipy.ndimage.maximum_filter1d(scores, 3)
    # Only above 1σ does a line make the residuals likelier. It may as well be in a neighbour.
    near = scipy.ndimage.maximum_filter1d((scores == highest) & (scores > 1), 3)
    chances = near * np.exp(np.minimum(scores**2 - highest**2, 0) / 2)
    # A simulation has shown the shape inside each bin, and no line is narrower than that.
    chances *= model.parts.slices == 1
    pushes = np.sqrt(chances) * seen[0].clip(0)
    # A line of a few counts may have fallen short by a few, as for any Poisson count.
    short = _FEW_COUNTS * (pushes > 0) / (exposure @ response + 1e-300)
    return pushes / left + short, pushes / (whole + 1e-300) + short


def lines(model: ForwardModel, heights: Floats) -> Directions:
    """Each part on its own, by its height."""
    places = np.flatnonzero(heights)
    rows = np.zeros((len(places), len(heights)))
    rows[np.arange(len(places)), places] = heights[places]
    return rows, model.observation.response[:, places] * heights[places]


def shared_lines(model: ForwardModel, contents: Floats) -> Floats:
    """Rows for each line that two bins share. It may lie whole in either, near their common edge.

    No counts can tell, so there is no response to these.
    """
    if model.parts.slices > 1 or model.parts.places.shape[1] > 1:
        return np.zeros((0, len(contents)))
    padded, shared = np.pad(contents, 1, "edge"), np.minimum(contents[:-1], contents[1:])
    if model.line_shapes is not None:
        # Those may also have moved the counts of a line that was fitted in one bin.
        shared = np.maximum(shared, np.maximum(contents[:-1], contents[1:]) / 2)
    shared = shared - 2 * np.maximum(padded[:-3], padded[3:])
    pairs = np.flatnonzero(shared > 0)
    first, second = (model.observation.response[:, pairs + step] for step in (0, 1))
    # Unless the detector blurs the two bins into each other, each holds what it seems to.
    overlap = 2 * np.minimum(first, second).sum(axis=0) / np.maximum(first, second).sum(axis=0)
    places = np.arange(len(contents)) - pairs[:, None]
    sizes = shared[pairs] * overlap.clip(max=1)
    return np.asarray((1.0 * (places == 0) - (places == 1)) * sizes[:, None])
