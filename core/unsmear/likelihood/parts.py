"""The parts of the true axis whose contents are unknown.

For a plain detector they are the bins that it sees. A simulation also tells how the response
changes inside a bin, and what reaches the channels from outside the range. Its shape is only a
guess in both places, so slices of the bins and stretches beyond the range are unknowns as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np
import scipy
from scipy.special import softmax

from unsmear.axes.cells import along, mesh
from unsmear.axes.grids import has_lethargy_bins, lethargy_axis
from unsmear.axes.voronoi import neighbour_distances
from unsmear.foundation.arrays import Floats, Indices, Mask
from unsmear.inputs.detector import Detector
from unsmear.inputs.origin import STRETCH_PLACES, Origin, orthants
from unsmear.inputs.true_bins import Bins
from unsmear.likelihood.blocks import blocks_of

# In usual bins. A catch-all bin would otherwise put all the others at one point.
_WIDEST_BIN = 5.0
# A slope, in natural logarithms per usual bin, is followed for so many bins. An empty bin beside a
# full one has an endless slope.
_STEEPEST, _FURTHEST_TILT = 2.0, 1.5


@dataclass(frozen=True)
class Parts:
    size: int
    """The number of bins."""
    bins: Indices
    """The bins that are fitted."""
    bin_places: Floats
    """A row of coordinates for each of those, in units of their usual spacing."""
    flat: Floats
    """Their contents at a constant density: per lethargy on a logarithmic grid."""
    bin_blocks: Indices
    """The block of each. Blocks share no channel, and nothing is smoothed across them."""
    places: Floats
    """The same coordinates for each part. Those of the bins come first, bin by bin."""
    slices: int = 1
    """The parts in each bin."""
    simulated: Floats | None = None
    """The simulation's content of each part."""

    @property
    def inside(self) -> int:
        return len(self.bins) * self.slices

    @cached_property
    def blocks(self) -> Indices:
        """For each part."""
        return self.bin_blocks[self._owners]

    @cached_property
    def _owners(self) -> Indices:
        """Each part's place among the fitted bins. One beyond the range goes with the nearest."""
        nearest = scipy.spatial.distance.cdist(self.places[self.inside :], self.bin_places).argmin(
            axis=1
        )
        return np.append(np.arange(len(self.bins)).repeat(self.slices), nearest)

    def collect(self, contents: Floats) -> Floats:
        """Sum the last axis from parts to bins."""
        inner = contents[..., : self.inside]
        if self.slices > 1:
            inner = inner.reshape(*inner.shape[:-1], -1, self.slices).sum(axis=-1)
        if len(self.bins) == self.size:
            return inner
        spectra = np.zeros((*inner.shape[:-1], self.size))
        spectra[..., self.bins] = inner
        return spectra

    def weights(self, rows: Floats) -> Floats:
        """Weights for the bins, as weights for the parts."""
        weights = np.zeros((len(rows), len(self.places)))
        weights[:, : self.inside] = rows[:, self.bins.repeat(self.slices)]
        return weights

    def distances_from_ends(self) -> Floats:
        """On one axis, a row for each block's first part inside the range and one for its last."""
        if self.places.shape[1] > 1:
            return np.zeros((0, len(self.places)))
        inside = self.blocks[: self.inside]
        first, last = (np.unique(each, return_index=True)[1] for each in (inside, inside[::-1]))
        ends = np.append(first, self.inside - 1 - last)
        distances = np.abs(self.places.T - self.places[ends])
        return np.where(self.blocks == self.blocks[ends, None], distances, np.inf)

    def spread(self, shape: Floats) -> Floats:
        """Positive contents of the fitted bins, shared among the parts without kinks."""
        if self.simulated is None:
            return shape
        if self.places.shape[1] == 1:
            contents, densities = np.empty(len(self.places)), np.log(shape / self.flat)
            for block in np.unique(self.bin_blocks):
                parts, bins = self.blocks == block, self.bin_blocks == block
                along_block = self.places[parts, 0], self.bin_places[bins, 0], densities[bins]
                contents[parts] = np.exp(np.interp(*along_block))
            contents[: self.inside] *= self.flat.repeat(self.slices) / self.slices
            # Nothing but the simulation says how wide the stretches beyond the range are.
            ends = np.where(self.places[self.inside :, 0] < self.places[0, 0], 0, self.inside - 1)
            contents[self.inside :] = (
                self.simulated[self.inside :] * (contents / self.simulated)[ends]
            )
        else:
            ratios = np.log(shape / self.collect(self.simulated)[self.bins])
            squares = scipy.spatial.distance.cdist(self.places, self.bin_places, "sqeuclidean")
            squares[self.blocks[:, None] != self.bin_blocks] = np.inf
            nearness = softmax(-2 * squares, axis=1)
            contents = self.simulated * np.exp(nearness @ ratios)
        return self._summing_to(shape, contents)

    def as_simulated(self, shape: Floats, *, tilted: bool) -> Floats:
        """The same contents, shared as the simulation shares them and as the plain response
        assumes. If ``tilted``, their ratio to the simulation keeps its slope within each bin."""
        if self.simulated is None:
            return shape
        ratios, owners = np.log(shape / self.collect(self.simulated)[self.bins]), self._owners
        logs = ratios[owners]
        if tilted:
            offsets = (self.places - self.bin_places[owners]).clip(-_FURTHEST_TILT, _FURTHEST_TILT)
            logs = logs + (offsets * self._slopes(ratios)[owners]).sum(axis=1)
        return self._summing_to(shape, self.simulated * np.exp(logs))

    def _slopes(self, values: Floats) -> Floats:
        """A row for each bin, fitted to its nearest neighbours in its block."""
        count, dimensions = self.bin_places.shape
        distances = scipy.spatial.distance.cdist(self.bin_places, self.bin_places)
        distances[(self.bin_blocks[:, None] != self.bin_blocks) | (distances == 0)] = np.inf
        near = np.argsort(distances, axis=1, kind="stable")[:, : min(3**dimensions - 1, count)]
        lengths = np.take_along_axis(distances, near, axis=1)
        rises = ((values[near] - values[:, None]) / lengths).clip(-_STEEPEST, _STEEPEST)
        directions = (self.bin_places[near] - self.bin_places[:, None]) / lengths[..., None]
        weighted = np.linalg.pinv(directions / lengths[..., None])
        return np.asarray(np.einsum("bdn,bn->bd", weighted, rises / lengths))

    def _summing_to(self, shape: Floats, contents: Floats) -> Floats:
        contents[: self.inside] *= np.repeat(shape / self.collect(contents)[self.bins], self.slices)
        return contents


class PartResponse(NamedTuple):
    """One detector, over the parts."""

    response: Floats
    simulated: Floats | None
    """The number of unweighted events behind each column."""
    has_outside: bool


def parts_of(
    bins: Bins, fitted: Mask, detectors: Sequence[Detector]
) -> tuple[Parts, list[PartResponse] | None]:
    """The parts, and each detector's response to them unless they are simply the bins."""
    chosen, detectors = np.flatnonzero(fitted), _with_the_same_stretches(detectors)
    origins = [detector.origin for detector in detectors if detector.origin is not None]
    scales = next((each.true_scales for each in origins if each.true_scales is not None), None)
    bin_places, steps, spacing, flat = _geometry(bins, (1.0,) if scales is None else tuple(scales))
    columns = (np.arange(*bins.columns.indices(detectors[0].response.shape[1])))[chosen]
    blocks = blocks_of([detector.response for detector in detectors], columns, bin_places[chosen])
    common = bins.size, chosen, bin_places[chosen], flat[chosen], blocks
    if not origins:
        return Parts(*common, bin_places[chosen]), None

    # Beyond a detector's `true_range` the spectrum is declared empty.
    whole = detectors[0].response.shape[1] == bins.size
    dimensions = bin_places.shape[1]
    slices = max(origin.slices for origin in origins)
    offsets = orthants(dimensions) / 4 if dimensions > 1 and slices > 1 else None
    if offsets is None:
        offsets = np.tile((np.arange(slices)[:, None] + 0.5) / slices - 0.5, dimensions)
    inner_places = bin_places[:, None] + steps[:, None] * offsets
    stretched = [origin for origin in origins if origin.outside_parts is not None and whole]
    reached = sum(cast(Floats, origin.outside_parts).sum(axis=0) for origin in stretched)
    outside = np.flatnonzero(reached) if stretched else np.zeros(0, np.intp)
    found = [_on_parts(detector, columns, slices, outside, spacing) for detector in detectors]
    places = inner_places[chosen].reshape(-1, dimensions)
    if stretched:
        places = np.vstack(
            [places, _outside_places(stretched, bins, bin_places, steps, spacing, outside)]
        )
    simulated = [amounts / amounts.sum() for _, amounts in found if amounts is not None]
    parts = Parts(*common, places, slices, np.sum(simulated, axis=0))
    return parts, [response for response, _ in found]


def _with_the_same_stretches(detectors: Sequence[Detector]) -> Sequence[Detector]:
    """A stored detector may tell fewer of them apart than another."""
    places = [each.origin.outside_places for each in detectors if each.origin]
    if len(counts := {len(each) for each in places if each is not None}) < 2:
        return detectors
    return [
        each.model_copy(update={"origin": each.origin and each.origin.with_stretches(min(counts))})
        for each in detectors
    ]


@lru_cache(maxsize=64)
def _geometry(bins: Bins, scales: tuple[float, ...]) -> tuple[Floats, Floats, Floats, Floats]:
    """Each bin's place and its extent along each axis, in usual spacings; for Voronoi cells, that
    spacing on each axis; and the contents at a constant density."""
    grid = bins.axes if bins.edges is None else [bins.edges]
    if grid is None:
        sites = cast(Floats, bins.centroids) / scales
        distances = neighbour_distances(sites) if bins.size > 1 else np.ones(1)
        usual = distances.mean() or 1.0
        return sites / usual, distances[:, None] / usual, usual * np.array(scales), bins.volumes
    steps, flat = zip(*map(_axis_geometry, grid), strict=True)
    places = mesh([np.cumsum(each) - each / 2 for each in steps])
    return places, mesh(steps), np.ones(len(grid)), mesh(flat).prod(axis=1)


def _axis_geometry(edges: Floats) -> tuple[Floats, Floats]:
    """Each bin's extent in usual spacings, and its content at a constant density."""
    widths = flat = np.diff(lethargy_axis(edges) if has_lethargy_bins(edges) else edges)
    if edges[0] > 0:
        widths = min(flat, np.diff(np.log(edges)), key=lambda each: np.log(each).std())
    return np.minimum(widths / np.median(widths), _WIDEST_BIN), flat


def _outside_places(
    origins: Sequence[Origin],
    bins: Bins,
    bin_places: Floats,
    steps: Floats,
    spacing: Floats,
    used: Indices,
) -> Floats:
    if origins[0].outside_places is None:
        ends = np.where(STRETCH_PLACES < 0, 0, -1)
        return np.asarray(bin_places[ends] + STRETCH_PLACES[:, None] * steps[ends])[used]
    amounts = np.array([cast(Floats, origin.outside_parts).sum(axis=0) for origin in origins])
    places = np.array([origin.outside_places for origin in origins])
    places = places[amounts.argmax(axis=0)[used], used]
    if bins.axes is None:
        return cast(Floats, places / spacing)
    return np.column_stack(
        [
            along(values, edges, np.append(0, np.cumsum(_axis_geometry(edges)[0])))
            for values, edges in zip(places.T, bins.axes, strict=True)
        ]
    )


def _on_parts(
    detector: Detector, columns: Indices, slices: int, outside: Indices, spacing: Floats
) -> tuple[PartResponse, Floats | None]:
    """The response, and the weight that was simulated in each part."""
    origin, response = detector.origin, detector.response[:, columns]
    beyond = np.zeros((len(response), len(outside)))
    if origin is None:
        return PartResponse(np.hstack([np.repeat(response, slices, 1), beyond]), None, False), None
    events = origin.effective_events[columns, None]
    outcomes = np.vstack([response, np.maximum(1 - response.sum(axis=0), 0)])
    edges = detector.bin_edges
    sizes = spacing[None] if edges is None else np.diff(edges)[:, None]
    shares = origin.slice_shares(sizes)[:, columns] if origin.slices == slices else 1 / slices
    # One event's worth is spread evenly, so that an empty slice responds as its whole bin does.
    joint = outcomes[:, :, None] * (shares * events + np.full(slices, 1 / slices)) / (events + 1)
    filled = joint.sum(axis=0)
    table = (joint / filled)[:-1].reshape(len(response), -1)
    amounts, counted = np.zeros(len(outside)), np.full(len(outside), np.inf)
    has_outside = origin.outside_parts is not None and bool(len(outside))
    if has_outside:
        stretches = cast(Floats, origin.outside_parts)[:, outside]
        totals = stretches.sum(axis=0)
        beyond = stretches[:-1] / np.where(totals > 0, totals, 1)
        from_inside = max(1 - origin.fake_shares.sum() - origin.outside_shares.sum(), 1e-12)
        amounts = totals * (detector.response @ origin.generated).sum() / from_inside
        counted = np.maximum(totals * origin.effective_measured, 1)
    simulated = np.append(filled * events, counted)
    amounts = np.append(filled * origin.generated[columns, None], amounts)
    return PartResponse(np.hstack([table, beyond]), simulated, has_outside), amounts
