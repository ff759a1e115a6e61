"""One result bin by bin: as a curve, a map of cells, a table and a matrix of correlations."""

import numpy as np

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.results.blocks import Block, CellMap, Correlations, Ink, Note, Section, Table
from unsmear.results.presentation.spectrum import (
    NO_FIGURES,
    Curve,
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
    views = spectrum_views([curve], result.unit)
    return Section("Spectrum", [*_cell_map(result), views, _bin_table(result, in_full)])


def bin_places(result: Result) -> dict[str, Floats]:
    """Where each bin lies: its edges or, in several dimensions, its centroid and volume."""
    if result.edges is not None:
        return {"edge_low": result.edges[:-1], "edge_high": result.edges[1:]}
    assert result.centroids is not None
    assert result.volumes is not None
    axes = {f"centroid_{axis + 1}": values for axis, values in enumerate(result.centroids.T)}
    return axes | {"volume": result.volumes}


def _cell_map(result: Result) -> list[Block]:
    if result.centroids is None:
        return []
    upper = upper_limits(result)
    name, contents = ("Content", result.spectrum) if upper is None else ("Upper limit", upper)
    axes = {f"True coordinate {at + 1}": values for at, values in enumerate(result.centroids.T)}
    density = with_gaps(result, contents / bin_places(result)["volume"])
    return [CellMap(f"{name} per volume, at each cell’s centroid", axes, density)]


def _bin_table(result: Result, in_full: bool) -> Table:
    size, places, unit = len(result.spectrum), bin_places(result), result.energy_unit
    titles = {"edge_low": with_unit("From", unit), "edge_high": with_unit("To", unit)}
    headings = ["Bin", *(titles.get(name, titled(name)) for name in places)]
    low, high, upper = result.ci_low, result.ci_high, upper_limits(result)
    headings.append(with_unit("Content" if upper is None else "Upper limit", result.unit))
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
        return [str(at), *(rounded(column[at]) for column in places.values()), *figures]

    listed = in_full or size <= _MOST_LISTED_BINS
    return Table(
        "Spectrum, bin by bin",
        headings,
        [row(at) for at in range(size * listed)],
        "" if listed else f"The CSV and JSON files list all {size:,} bins.",
        placement="appendix",
        excerpt=None if listed else f"Load all {size:,} bins",
    )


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
