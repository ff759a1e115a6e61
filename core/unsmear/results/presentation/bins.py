"""One result bin by bin: as a curve, a map of cells, a table and a matrix of correlations."""

from itertools import repeat

import numpy as np

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.results.blocks import Block, CellMap, Correlations, Ink, Note, Section, Table
from unsmear.results.presentation.ratio import with_ratio
from unsmear.results.presentation.spectrum import (
    NO_FIGURES,
    Curve,
    axis_titles,
    has_figures,
    spectrum_views,
    upper_limits,
    with_gaps,
)
from unsmear.results.result import Result, correlation_of
from unsmear.results.wording import (
    interval_name,
    limit,
    rounded,
    span,
    titled,
    to_uncertainty,
    with_unit,
)

_MOST_LISTED_BINS = 200
_MOST_DRAWN_BINS = 1000  # Along the side of a matrix, which no screen resolves further.


def spectrum_section(result: Result, in_full: bool) -> Section:
    name = "Spectrum"
    ink: Ink = "main"
    if result.verdict == "poor_fit":
        name, ink = "Spectrum (poor fit)", "bad"
    if result.verdict == "upper_limit":
        name, ink = "Upper limit", "warn"
    if not has_figures(result):
        return Section("Spectrum", [Note(NO_FIGURES, "warn")])
    curve = Curve(result, name, ink, interval_name(result.ci_alpha))
    views = with_ratio(curve) or spectrum_views([curve], result.unit)
    return Section("Spectrum", [*_cell_map(result), views, _bin_table(result, in_full)])


def bin_axes(result: Result) -> list[Floats]:
    """The edges along each true axis; none if the bins are cells that form no grid."""
    return [result.edges] if result.edges is not None else list(result.axes or ())


def bin_ends(result: Result) -> list[tuple[Floats, Floats]]:
    """For each of those axes, every bin's two ends. An open bin ends at infinity."""
    axes = bin_axes(result)
    places = np.indices([len(edges) - 1 for edges in axes]).reshape(len(axes), len(result.spectrum))
    ends = []
    for edges, at, is_open in zip(axes, places, result.open_ended or repeat(False), strict=False):
        highs = np.append(edges[1:-1], np.inf if is_open else edges[-1])
        ends.append((edges[at], highs[at]))
    return ends


def bin_places(result: Result) -> dict[str, Floats]:
    """Where each bin lies: its ends if it has any and, in several dimensions, its centroid."""
    ends = bin_ends(result)
    if result.centroids is None or result.volumes is None:
        return {"edge_low": ends[0][0], "edge_high": ends[0][1]}
    places = {f"centroid_{axis}": values for axis, values in enumerate(result.centroids.T, 1)}
    places["volume"] = result.volumes
    for axis, (low, high) in enumerate(ends, 1):
        places |= {f"edge_low_{axis}": low, f"edge_high_{axis}": high}
    return places


def _cell_map(result: Result) -> list[Block]:
    if result.centroids is None:
        return []
    upper = upper_limits(result)
    name, contents = ("Content", result.spectrum) if upper is None else ("Upper limit", upper)
    axes = dict(zip(axis_titles(result), result.centroids.T, strict=True))
    density = with_gaps(result, contents / bin_places(result)["volume"])
    if result.axes is not None and len(result.axes) == 2:
        return [CellMap(f"{name} per area", axes, density, (result.axes[0], result.axes[1]))]
    return [CellMap(f"{name} per volume, at each cell’s centroid", axes, density)]


def _bin_table(result: Result, in_full: bool) -> Table:
    size, places = len(result.spectrum), _listed_places(result)
    headings = ["Bin", *places]
    low, high, upper = result.ci_low, result.ci_high, upper_limits(result)
    subject = "Upper limit" if upper is not None else "Share" if result.normalized else "Content"
    headings.append(with_unit(subject, result.unit))
    if high is not None and upper is None:
        headings.append(interval_name(result.ci_alpha))
    unmeasured = set(result.unconstrained_bins)

    def row(at: int) -> list[str]:
        content = result.spectrum[at]
        if upper is not None:
            figures = [f"< {limit(upper[at])}"]
        elif low is None or high is None:
            figures = [rounded(content)]
        else:
            # A quarter of the interval is about a deviation, and has no long tail.
            step = (high[at] - low[at]) / 4
            figures = [to_uncertainty(content, step), span(low[at], high[at], step)]
        if at in unmeasured:
            figures = ["not measured", ""][: len(figures)]
        return [str(at), *(_place(column[at]) for column in places.values()), *figures]

    listed = in_full or size <= _MOST_LISTED_BINS
    return Table(
        "Spectrum, bin by bin",
        headings,
        [row(at) for at in range(size * listed)],
        "" if listed else f"The CSV and JSON files list all {size:,} bins.",
        placement="appendix",
        excerpt=None if listed else f"Load all {size:,} bins",
    )


def _listed_places(result: Result) -> dict[str, Floats]:
    if not (ends := bin_ends(result)):
        return {titled(name): values for name, values in bin_places(result).items()}
    places: dict[str, Floats] = {}
    for axis, (low, high) in enumerate(ends, 1):
        which = result.energy_unit if len(ends) == 1 else f"axis {axis}"
        places |= {with_unit("From", which): low, with_unit("To", which): high}
    return places


def _place(value: float) -> str:
    return rounded(value) if np.isfinite(value) else "open"


def correlations(result: Result, in_full: bool) -> list[Block]:
    if result.verdict == "upper_limit":
        return []
    size, factor = len(result.spectrum), result.covariance_factor
    finest = -(-size // _MOST_DRAWN_BINS)
    step = finest if in_full else -(-size // limits.MAX_INLINE_CORRELATION)
    if result.correlation is not None:
        matrix = result.correlation[::step, ::step]
    elif factor is not None:
        matrix = correlation_of(factor[:, ::step].T @ factor[:, ::step])
    else:
        return []
    places = np.arange(size, dtype=np.float64)
    matrix = matrix.round(2)
    unmeasured = np.flatnonzero(np.isnan(with_gaps(result, places)[::step]))
    matrix[unmeasured, unmeasured] = np.nan
    side = len(places[::finest])
    return [
        Correlations(
            "Correlation between bins" + (f", one in {step} shown" if step > 1 else ""),
            "Bin",
            places[::step],
            matrix,
            excerpt=f"Load the {side:,} × {side:,} matrix" if step > finest else None,
        )
    ]
