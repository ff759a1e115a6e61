"""Ways to explain the counts as a continuum with lines on top."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from scipy.linalg import block_diag, solve_triangular
from scipy.special import chdtrc

from unsmear.axes.channels import neighbour_order
from unsmear.axes.splines import fold
from unsmear.foundation.arrays import Floats, Indices
from unsmear.inference.peak_search import PeakSearch
from unsmear.likelihood.goodness import ACCEPTABLE_P_VALUE
from unsmear.likelihood.line_shapes import LineShapes
from unsmear.likelihood.model import ForwardModel

# Each is tried only if those before it misfit. The fit's time grows with the cube of the number.
SPLINES = (150, 600, 2000)
# These are too stiff to imitate the wide peaks of a scintillator, and so show them to be lines.
_STIFF_SPLINES, _PARTS_PER_STIFF_SPLINE = 40, 6


class Atoms(NamedTuple):
    """Contents = continuum @ amplitudes + the peaks' contents @ peaks."""

    continuum: Floats | None
    """None if each part is an atom."""
    folded: Floats
    """The response to the continuum's atoms, and then to the peaks."""
    peaks: Floats
    """A row of shares for each. A line is a peak within one part."""
    peak_contents: Floats
    blurred: Floats
    """For each part, how much of the peaks near it may really be its own."""


class _Tried(NamedTuple):
    atoms: Atoms
    chi2: float
    freedom: float

    @property
    def fits(self) -> bool:
        rare = chdtrc(self.freedom, self.chi2) < ACCEPTABLE_P_VALUE / 10
        return self.chi2 < 1.1 * self.freedom or not rare


def explanations(
    model: ForwardModel, flat: Floats, tick: Callable[[], None]
) -> tuple[list[Atoms], Atoms]:
    """The continuum with as few lines as may be; and, if it fits too, a stiff one with more. That
    one is also given apart, whether it fits or not."""
    response, places = model.observation.response, model.parts.places
    nothing = np.zeros(len(places))
    supple = Atoms(None, response, np.zeros((0, len(places))), np.zeros(0), nothing)
    if places.shape[1] > 1:
        return [supple], supple
    ranks = ranks_of(places)
    stiff_size = min(_STIFF_SPLINES, len(places) // _PARTS_PER_STIFF_SPLINE)
    # A simulation has shown the shape inside each bin, and no line is narrower than that.
    if stiff_size < 4 or (model.parts.slices > 1 and 1.5 * SPLINES[0] > len(places)):
        return [supple], supple
    stiff = _with_lines(model, ranks, flat, stiff_size, tick)
    if model.line_shapes is not None:
        supple = _with_known_lines(model, model.line_shapes, flat)
    plain, misfit = supple, np.inf
    for size in SPLINES:
        each_part = 1.5 * size > len(places)
        if each_part and size == SPLINES[0]:
            break
        found = (
            _each_part(model, plain, flat)
            if each_part
            else _with_lines(model, ranks, flat, size, tick)
        )
        # More splines are no cure for a wrong response.
        if found.chi2 / found.freedom > 0.8 * misfit and not found.fits:
            break
        supple, misfit = found.atoms, found.chi2 / found.freedom
        if found.fits or stiff.fits or each_part:
            break
    if not (stiff.fits and len(stiff.atoms.peaks)):
        return [supple], stiff.atoms
    return [stiff.atoms] if len(supple.peaks) else [supple, stiff.atoms], stiff.atoms


def with_line_shapes(
    model: ForwardModel, deviations: Floats, smooth: Floats, data: Floats
) -> tuple[Floats, Floats]:
    """Whitened columns and data, with the model's line shapes and rows that constrain those."""
    if model.line_shapes is None:
        return smooth, data
    count = model.line_shapes.shifts.shape[1]
    widened = block_diag(smooth, np.eye(count))
    widened[: len(deviations), smooth.shape[1] :] = model.line_shapes.shifts / deviations[:, None]
    return widened, np.append(data, np.zeros(count))


def _with_known_lines(model: ForwardModel, known: LineShapes, flat: Floats) -> Atoms:
    """Each part is an atom, and so is each line, for which a sharpened bump would else pass."""
    response, peaks = (
        model.observation.response,
        1.0 * (np.arange(len(flat)) == known.parts[:, None]),
    )
    folded = np.hstack([response * flat, response[:, known.parts]])
    return Atoms(np.diag(flat), folded, peaks, known.contents, 0 * flat)


def _each_part(model: ForwardModel, atoms: Atoms, flat: Floats) -> _Tried:
    return _tried(model, model.noise(_level(model), flat, 1.0).deviations, atoms)


def _with_lines(
    model: ForwardModel, ranks: Floats, flat: Floats, size: int, tick: Callable[[], None]
) -> _Tried:
    """The peaks that no continuum of so many splines could imitate, by linear least squares."""
    observation = model.observation
    continuum = _splines(ranks, model.parts.blocks, size) * flat[:, None]
    noise = model.noise(_level(model), flat_contents(model, continuum.sum(axis=1)), 1.0)
    weights, data = observation.exposure / noise.deviations, model.net / noise.deviations
    folded = fold(observation.response, continuum)
    smooth = with_line_shapes(model, noise.deviations, folded * weights[:, None], data)
    search = PeakSearch(observation.response, weights, *smooth, ranks)
    return _tried(model, noise.deviations, atoms_found(model, search, continuum, folded, tick))


def _tried(model: ForwardModel, deviations: Floats, atoms: Atoms) -> _Tried:
    matrix = atoms.folded * (model.observation.exposure / deviations)[:, None]
    matrix, data = with_line_shapes(model, deviations, matrix, model.net / deviations)
    # A line's shape may change either way.
    matrix = np.hstack([matrix, -matrix[:, atoms.folded.shape[1] :]])
    return _Tried(atoms, *_positive_fit(matrix, data))


def _level(model: ForwardModel) -> Floats:
    """A rough signal. Weights from a channel's own count would favour those that fell short."""
    level, observation = model.net.copy(), model.observation
    order = neighbour_order(observation.response) if observation.low is None else slice(None)
    level[order] = scipy.ndimage.uniform_filter1d(level[order], 5, mode="nearest")
    return np.asarray(np.maximum(level, model.net / 2).clip(0))


def atoms_found(
    model: ForwardModel,
    search: PeakSearch,
    continuum: Floats | None,
    folded: Floats,
    tick: Callable[[], None],
) -> Atoms:
    """``folded`` is the response to the continuum."""
    search.find_lines(
        tick, np.zeros(0, np.intp) if model.line_shapes is None else model.line_shapes.parts
    )
    peaks, contents = search.joined()
    folded = np.hstack([folded, search.fold(peaks)])
    return Atoms(continuum, folded, peaks, contents, search.blurred())


def ranks_of(places: Floats) -> Floats:
    return np.argsort(np.argsort(places[:, 0], kind="stable")).astype(float)


def _splines(ranks: Floats, blocks: Indices, size: int) -> Floats:
    """About so many columns of cubic splines, none of which reaches into a second block."""
    found = []
    for own in (blocks == block for block in np.unique(blocks)):
        places, count = np.argsort(np.argsort(ranks[own])), max(round(size * own.mean()), 4)
        degree = min(len(places) - 1, 3)
        knots = np.linspace(0, len(places) - 1, min(count, len(places)) + 1 - degree)
        found.append(np.zeros((len(ranks), len(knots) + degree - 1)))
        found[-1][own] = scipy.interpolate.BSpline.design_matrix(
            places, np.pad(knots, degree, "edge"), degree
        ).toarray()
    return np.hstack(found)


def _positive_fit(matrix: Floats, data: Floats) -> tuple[float, float]:
    """χ² and its freedom. Splines that may swing below zero would sharpen themselves into lines."""
    matrix = matrix / (np.sqrt(np.einsum("ij,ij->j", matrix, matrix)) + 1e-150)
    root = np.linalg.cholesky(matrix.T @ matrix + 1e-10 * np.eye(matrix.shape[1]))
    reduced = solve_triangular(root, data @ matrix, lower=True)
    amplitudes = scipy.optimize.nnls(root.T, reduced, maxiter=100 * len(root))[0]
    rest = data - matrix @ amplitudes
    return float(rest @ rest), max(len(rest) - int(np.count_nonzero(amplitudes)), 1)


def flat_contents(model: ForwardModel, shape: Floats) -> Floats:
    """The shape, scaled to the counts or else to what their noise could hide."""
    total = max(model.net.sum(), np.sqrt(model.observation.offset.sum()), 1e-6)
    return shape * float(total / model.observation.signal(shape).sum())
