"""A result as `hist` objects, which the ROOT file holds under the same names."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import hist
import numpy as np

from unsmear.exports import contents
from unsmear.foundation.arrays import Floats
from unsmear.results.presentation.bins import bin_axes
from unsmear.results.presentation.spectrum import axis_titles
from unsmear.results.result import Result
from unsmear.results.wording import printable

Histogram: TypeAlias = "hist.Hist[Any]"

_MOST_AXES = 3  # Of a ROOT histogram.
_MOST_BINS_IN_A_MATRIX = 1000
_MOST_CELLS_BY_SOURCE = 4_000_000


def histograms(result: Result) -> dict[str, Histogram]:
    axes, size = _axes(result), len(result.spectrum)
    columns = contents.bin_figures(result) | {"constrained": contents.constrained(result)}
    deviations = columns.pop("bootstrap_std", None)
    columns.pop("bootstrap_mean", None)
    found = {}
    for name, values in (columns | contents.further_columns(result)).items():
        errors = deviations if name == "spectrum" else None
        found[name] = _filled(axes, values, name, errors)
    square = _square(result)
    matrices = contents.covariances(result, _MOST_BINS_IN_A_MATRIX)
    found |= {name: _filled(square, matrix, name) for name, matrix in matrices.items()}
    if not matrices and (factor := contents.covariance_factor(result)) is not None:
        rows = _numbered(len(factor), "row")
        found["covariance_factor"] = _filled([rows, square[1]], factor, "covariance_factor")
    if (smearing := contents.smearing_matrix(result)) is not None:
        found["smearing"] = _filled(square, smearing, "smearing")
    by_source = contents.shifts(result)
    for folder, (source, rows) in zip(_folders(list(by_source)), by_source.items(), strict=True):
        for number, row in enumerate(rows, 1):
            name = "shift" if len(rows) == 1 else f"shift_{number}"
            found[f"sources/{folder}/{name}"] = _filled(axes, row, source)
        if len(by_source) * size**2 <= _MOST_CELLS_BY_SOURCE:
            found[f"sources/{folder}/covariance"] = _filled(square, rows.T @ rows, source)
    return found


def _axes(result: Result) -> list[Any]:
    """Cells that form no grid, or one of too many dimensions, stand at their numbers."""
    edges = bin_axes(result)
    if not 0 < len(edges) <= _MOST_AXES:
        return [_numbered(len(result.spectrum), "bin")]
    names = ["true"] if len(edges) == 1 else [f"true_{at + 1}" for at in range(len(edges))]
    return [
        hist.axis.Variable(each, name=name, label=title)
        for each, name, title in zip(edges, names, axis_titles(result), strict=True)
    ]


def _square(result: Result) -> list[Any]:
    if result.edges is None:
        return [_numbered(len(result.spectrum), name) for name in ("row", "column")]
    (title,) = axis_titles(result)
    return [hist.axis.Variable(result.edges, name=name, label=title) for name in ("row", "column")]


def _numbered(size: int, name: str) -> Any:
    return hist.axis.Regular(size, -0.5, size - 0.5, name=name)


def _filled(
    axes: Sequence[Any], values: Floats, title: str, errors: Floats | None = None
) -> Histogram:
    """Always with variances: without them, readers take the contents for Poisson counts."""
    histogram = hist.Hist(*axes, storage=hist.storage.Weight(), name=printable(title))
    variances = np.zeros_like(values) if errors is None else errors**2
    histogram[...] = np.stack([values, variances], axis=-1).reshape(*histogram.shape, 2)
    return histogram


def _folders(sources: Sequence[str]) -> list[str]:
    """In a ROOT path, a slash, a colon and a semicolon all have a meaning."""
    folders: list[str] = []
    for source in sources:
        folder = re.sub(r"[^\w-]", "_", source)
        while folder in folders:
            folder += "_"
        folders.append(folder)
    return folders
