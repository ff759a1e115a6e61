"""Clamped B-splines over the true bins."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import scipy
from scipy.linalg import cho_factor, cho_solve

from unsmear.axes.grids import has_lethargy_bins, is_logarithmic, lethargy_axis
from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import InputError

Spacing = Literal["auto", "uniform", "log"]
_SPLINES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Basis:
    """Spectrum = matrix @ coefficients."""

    matrix: Floats
    interior_knots: Floats
    places: Floats
    """Where each spline peaks, roughly, on the axis in which it is a polynomial."""

    @property
    def size(self) -> int:
        return len(self.places)

    def fold(self, response: Floats) -> Floats:
        return fold(response, self.matrix)

    def spectra(self, coefficients: Floats) -> Floats:
        """Of one set of coefficients, or of each row of many."""
        return coefficients @ self.matrix.T

    def nearest(self, spectrum: Floats) -> Floats:
        """The non-negative least-squares projection."""
        if self._sums_to_one and (spectrum == spectrum[0]).all():
            return np.full(self.size, spectrum[0])
        scale = spectrum.max()
        return np.asarray(
            scipy.optimize.nnls(self.matrix, spectrum / scale, maxiter=30 * self.size)[0] * scale
        )

    def approximate(self, spectra: Floats) -> Floats:
        """Positive coefficients for each row: least squares, clipped, with its total restored."""
        local_means = spectra @ self.matrix / self._weights
        # Rounding errors must not leave a zero, from which the iteration could never climb.
        coefficients = np.maximum(spectra @ self._pseudo_inverse, 0.05 * local_means)
        totals = np.maximum(coefficients @ self.matrix.sum(axis=0), np.finfo(float).tiny)
        return np.asarray(coefficients * (spectra.sum(axis=-1) / totals)[..., None])

    @cached_property
    def _sums_to_one(self) -> bool:
        return bool(np.allclose(self.matrix.sum(axis=1), 1))

    @cached_property
    def _weights(self) -> Floats:
        weights: Floats = self.matrix.sum(axis=1) @ self.matrix
        return np.where(weights > 0, weights, 1)

    @cached_property
    def _pseudo_inverse(self) -> Floats:
        gram = self.matrix.T @ self.matrix
        # Where the bins do not fix a coefficient, the ridge pulls it to the local mean.
        ridge = 1e-4 * self._weights
        pulled = self.matrix.T * (1 + 1e-4)
        return np.asarray(cho_solve(cho_factor(gram + np.diag(ridge)), pulled).T)


@dataclass(frozen=True, eq=False)
class BinBasis(Basis):
    """A linear spline on each bin that is seen. Its ``matrix`` holds only the diagonal."""

    seen: Mask

    def fold(self, response: Floats) -> Floats:
        return (response if self.seen.all() else response[:, self.seen]) * self.matrix

    def spectra(self, coefficients: Floats) -> Floats:
        spectra = np.zeros((*coefficients.shape[:-1], len(self.seen)))
        spectra[..., self.seen] = coefficients * self.matrix
        return spectra

    def approximate(self, spectra: Floats) -> Floats:
        return spectra[..., self.seen] / self.matrix


def fold(response: Floats, splines: Floats) -> Floats:
    """``response @ splines``, skipping the bins outside each spline's support."""
    size = splines.shape[1]
    if size <= 4 * _SPLINES_AT_ONCE and len(response) < 100:
        return response @ splines
    folded = np.empty((len(response), size))
    for left in range(0, size, _SPLINES_AT_ONCE):
        part = splines[:, left : left + _SPLINES_AT_ONCE]
        filled = np.flatnonzero(part.any(axis=1))
        rows = slice(filled.min(initial=len(part)), filled.max(initial=0) + 1)
        folded[:, left : left + _SPLINES_AT_ONCE] = response[:, rows] @ part[rows]
    return folded


def published_basis(centres: Floats, size: int, order: int, spacing: Spacing) -> Basis:
    """Polynomial in energy, from the first bin centre to the last."""
    return _published_basis(centres.tobytes(), size, order, spacing)


def density_basis(
    edges: Floats, centres: Floats, seen: Mask, size: int, order: int, spacing: Spacing
) -> Basis:
    """Splines of the density, over the bins that are seen.

    The density is per lethargy on a lethargy grid. ``auto`` knots follow the bins, so that the
    basis is as fine as the grid wherever that is fine.
    """
    return _density_basis(edges.tobytes(), centres.tobytes(), seen.tobytes(), size, order, spacing)


def check_spacing(centres: Floats, spacing: Spacing) -> None:
    if spacing == "log" and centres[0] <= 0:
        raise InputError("options.knot_spacing", "'log' needs bin centres above zero")


@lru_cache(maxsize=16)
def _published_basis(centre_bytes: bytes, size: int, order: int, spacing: Spacing) -> Basis:
    centres = np.frombuffer(centre_bytes)
    geometric = is_logarithmic(centres) if spacing == "auto" else spacing == "log"
    knots = (np.geomspace if geometric else np.linspace)(centres[0], centres[-1], size - order + 2)
    return Basis(_design(centres, knots, order), knots[1:-1], _places(knots, order))


@lru_cache(maxsize=16)
def _density_basis(
    edge_bytes: bytes,
    centre_bytes: bytes,
    seen_bytes: bytes,
    size: int,
    order: int,
    spacing: Spacing,
) -> Basis:
    edges, seen = np.frombuffer(edge_bytes), np.frombuffer(seen_bytes, bool)
    in_lethargy = has_lethargy_bins(edges)
    axis = lethargy_axis(edges) if in_lethargy else edges
    points = ((axis[1:] + axis[:-1]) / 2)[seen]
    count = size - order + 2
    if spacing == "auto":
        # Leaving out the knots next to the ends keeps a basis as large as the grid regular.
        margin = (order - 2) / 2 * (len(points) - 1) / (size - 1)
        places = np.linspace(margin, len(points) - 1 - margin, count)
        knots = np.interp(places, np.arange(len(points)), points)
    else:
        ends = (
            np.exp(points[[0, -1]]) if in_lethargy else np.frombuffer(centre_bytes)[seen][[0, -1]]
        )
        knots = (np.geomspace if spacing == "log" else np.linspace)(ends[0], ends[1], count)
        knots = np.log(knots) if in_lethargy else np.clip(knots, points[0], points[-1])
    knots[[0, -1]] = points[[0, -1]]
    widths = np.diff(axis)[seen] / np.diff(axis)[seen].mean()
    interior = np.exp(knots[1:-1]) if in_lethargy else knots[1:-1]
    if (size, order, spacing) == (len(points), 2, "auto"):
        return BinBasis(widths, interior, points, seen)
    matrix = np.zeros((len(seen), size))
    matrix[seen] = _design(points, knots, order) * widths[:, None]
    return Basis(matrix, interior, _places(knots, order))


def _places(knots: Floats, order: int) -> Floats:
    """The Greville abscissae."""
    if knots[0] == knots[-1]:
        return np.arange(len(knots) + order - 2.0)
    return np.convolve(np.pad(knots, order - 2, "edge"), np.ones(order - 1) / (order - 1), "valid")


def _design(points: Floats, knots: Floats, order: int) -> Floats:
    if len(points) == 1:
        size = len(knots) + order - 2
        return np.full((1, size), 1 / size)
    clamped = np.concatenate([[points[0]] * order, knots[1:-1], [points[-1]] * order])
    return np.asarray(scipy.interpolate.BSpline.design_matrix(points, clamped, order - 1).toarray())
