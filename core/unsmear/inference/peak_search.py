"""A greedy search for the lines that a continuum cannot imitate, by linear least squares."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import ndtr, ndtri

from unsmear.foundation.arrays import Floats, Indices, Mask

_MOST_LINES = 600
# Two parts whose responses are less alike than this do not blur into each other.
_UNLIKE = 0.01


class PeakSearch:
    """``weights`` bring the channels to unit variance, as ``data`` and the continuum's columns in
    ``smooth`` are. Those two may go on with rows that constrain the continuum. Everything here has
    what the continuum can imitate taken out of it."""

    def __init__(
        self, response: Floats, weights: Floats, smooth: Floats, data: Floats, ranks: Floats
    ) -> None:
        self._response, self._weights, self._ranks = response, weights, ranks
        smooth = smooth / (np.sqrt(np.einsum("ij,ij->j", smooth, smooth)) + 1e-150)
        root = np.linalg.cholesky(smooth.T @ smooth + 1e-10 * np.eye(smooth.shape[1]))
        self._basis = solve_triangular(root, smooth.T, lower=True)
        self._rest = data - (self._basis @ data) @ self._basis
        self._imitated = (self._basis[:, : len(weights)] * weights) @ response
        self._whole = np.einsum("i,ij,ij->j", weights**2, response, response)
        self._lengths = self._whole - np.einsum("ij,ij->j", self._imitated, self._imitated)
        self._pushes = (self._rest[: len(weights)] * weights) @ response
        # About one line in the whole spectrum passes this by chance.
        self._certain = -ndtri(1 / len(ranks))
        self._lines: Indices = np.zeros(0, np.intp)
        self._overlaps, self._contents = np.zeros((0, len(ranks))), np.zeros(0)

    def find_lines(self, tick: Callable[[], None], known: Indices) -> None:
        """Each round adds, or drops, one line within the reach of a spline. The ``known`` lines
        stay for as long as they are positive."""
        reach = 2 * len(self._ranks) // len(self._basis) + 1
        tried, needed = np.zeros(len(self._ranks), bool), np.full(len(self._ranks), self._certain)
        tried[known], needed[known] = True, 0
        self._add(known)
        while True:
            tick()
            lines, overlaps = self._lines, self._overlaps
            inverse = cho_solve(cho_factor(overlaps[:, lines]), np.eye(len(lines)))
            self._contents = inverse @ self._pushes[lines]
            strengths = np.full(len(tried), np.inf)
            strengths[lines] = self._contents / np.sqrt(inverse.diagonal())
            weakest = strengths == -scipy.ndimage.maximum_filter1d(-strengths, reach)
            kept = ~(weakest & (strengths < needed))[lines]
            if not kept.all():
                self._lines, self._overlaps = lines[kept], overlaps[kept]
                continue
            left = self._lengths - np.einsum("ij,ij->j", overlaps, inverse @ overlaps)
            # What is left of a column that others nearly make up is rounding.
            left = np.sqrt(np.where(left > 1e-6 * self._whole, left, np.inf))
            scores = (self._pushes - self._contents @ overlaps) / left
            offers = np.where(tried, 0, scores)
            best = offers == scipy.ndimage.maximum_filter1d(offers, reach)
            new = np.flatnonzero((offers > self._certain) & best)
            if not len(new) or len(lines) + len(new) > _MOST_LINES:
                return
            tried[new] = True
            self._add(new)

    def blurred(self) -> Floats:
        """For each part, how much it may hold of the lines that the detector blurs into it."""
        distances = np.abs(self._ranks - self._ranks[self._lines, None])
        # A peak that is d parts wide has about 1 / 2d of its content in each.
        shares = np.where(distances > 1, self._likeness(), 1) / np.maximum(2 * distances, 1)
        heights = self._contents[:, None] * shares * (shares > _UNLIKE)
        return np.asarray(heights.sum(axis=0))

    def joined(self) -> tuple[Floats, Floats]:
        """A row of shares for each peak, and their contents. A line, or a run of lines that blur
        into each other, gives way to a peak that explains the counts with fewer parameters."""
        order = np.argsort(self._ranks[self._lines])
        lines, contents, likeness = (
            self._lines[order],
            self._contents[order],
            self._likeness()[order],
        )
        rows = (self._ranks == self._ranks[lines, None]).astype(float)
        if not len(lines):
            return rows, contents
        apart = likeness[np.arange(len(lines) - 1), lines[1:]] < _UNLIKE
        residuals = self._rest - self._seen((contents @ rows)[None])[0]
        peaks, totals = [], []
        for run in np.split(np.arange(len(lines)), np.flatnonzero(apart) + 1):
            shapes, amounts = rows[run], contents[run]
            centre = np.average(self._ranks[lines[run]], weights=amounts)
            offers, is_wide = self._peaks_at(centre, likeness[run].max(axis=0).sum() / 3)
            seen = self._seen(np.vstack([amounts @ shapes, offers]))
            wanted = residuals + seen[0]
            lengths = np.einsum("ij,ij->i", seen[1:], seen[1:]) + 1e-300
            sizes = (seen[1:] @ wanted / lengths).clip(0)
            misses = wanted - sizes[:, None] * seen[1:]
            # A width must be worth two standard deviations, and a further line all of its own.
            costs = np.einsum("ij,ij->i", misses, misses) + 4 * is_wide
            best = np.argmin(np.where(sizes > 0, costs, np.inf))
            if costs[best] < residuals @ residuals + (len(run) - 1) * self._certain**2:
                shapes, amounts, residuals = offers[[best]], sizes[[best]], misses[best]
            peaks.append(shapes)
            totals.append(amounts)
        return np.vstack(peaks), np.concatenate(totals)

    def fold(self, rows: Floats) -> Floats:
        """The response to each row of contents, in columns."""
        used = np.flatnonzero(rows.any(axis=0))
        return self._response[:, used] @ rows[:, used].T

    def _add(self, new: Indices) -> None:
        rows = (self._response[:, new].T * self._weights**2) @ self._response
        rows -= self._imitated[:, new].T @ self._imitated
        rows[np.arange(len(new)), new] += 1e-9 * self._whole[new]
        self._lines, self._overlaps = np.append(self._lines, new), np.vstack([self._overlaps, rows])

    def _seen(self, rows: Floats) -> Floats:
        whitened = np.zeros((len(rows), len(self._rest)))
        whitened[:, : len(self._weights)] = self.fold(rows).T * self._weights
        return whitened - whitened @ self._basis.T @ self._basis

    def _likeness(self) -> Floats:
        """The squared cosine between each line's response and each part's."""
        lengths = np.maximum(self._lengths * self._lengths[self._lines, None], 1e-300)
        return np.asarray((self._overlaps.clip(0) ** 2 / lengths).clip(max=1))

    def _peaks_at(self, centre: float, widest: float) -> tuple[Floats, Mask]:
        """Lines near the centre, which two parts may share, and normal peaks, with their mask."""
        lines = (1 - np.abs(self._ranks - centre - np.linspace(-1, 1, 5)[:, None])).clip(0)
        widths = np.geomspace(0.4, max(widest, 0.5), 16)[:, None]
        distances = np.abs(self._ranks - centre)
        normal = ndtr((0.5 - distances) / widths) - ndtr((-0.5 - distances) / widths)
        rows = np.vstack([lines[lines.any(axis=1)], normal * (normal > 1e-6)])
        return rows / rows.sum(axis=1, keepdims=True), np.arange(len(rows))[::-1] < len(normal)
