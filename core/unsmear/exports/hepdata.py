"""A HEPData submission: a ZIP archive of `submission.yaml` and a file for each table."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import yaml

from unsmear.exports import contents, root
from unsmear.foundation.arrays import Floats, Indices
from unsmear.results.presentation import origin
from unsmear.results.presentation.bins import bin_ends
from unsmear.results.presentation.spectrum import axis_titles
from unsmear.results.presentation.verdict import VERDICTS
from unsmear.results.record import Record
from unsmear.results.result import Result
from unsmear.results.wording import interval_name, printable

Tree = dict[str, Any]

# HEPData takes no table of over 10 MB.
_MOST_BINS_IN_A_MATRIX, _MOST_BYTES_OF_ERRORS, _BYTES_OF_AN_ERROR = 200, 5e6, 90
_ROOT_FILE = "unfolding.root"
_NOT_MEASURED = "{value: '-'}"
_MATRICES = {
    "covariance": "The covariance between the bins, from all sources.",
    "covariance_other": "The covariance between the bins, less that of the named sources. Each of "
    "those moves all bins together, by the shifts that the spectrum's table gives.",
    "smearing": "The expected estimate of a true spectrum is this matrix times that spectrum, plus "
    "the smearing_offset of the spectrum's table.",
}


class _Table(NamedTuple):
    name: str
    description: str
    independent: list[str]
    dependent: list[str]


def write(result: Result, record: Record) -> bytes:
    rows = contents.description(result, record)
    comment = "\n".join(printable(" ".join(map(str, row))) for row in rows)
    resource = {"location": _ROOT_FILE, "description": "The same as ROOT histograms, by source."}
    submission: list[Tree] = [{"comment": comment, "additional_resources": [resource]}]
    warning = "" if result.verdict == "ok" else f"{VERDICTS[result.verdict].headline}. "
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, description, independent, dependent in _tables(result):
            entry = {"name": name, "description": warning + description, "keywords": []}
            submission.append(entry | {"data_file": f"{name}.yaml"})
            data = ["independent_variables:", *independent, "dependent_variables:", *dependent, ""]
            archive.writestr(f"{name}.yaml", "\n".join(data))
        archive.writestr("submission.yaml", yaml.safe_dump_all(submission, sort_keys=False))
        archive.writestr(_ROOT_FILE, root.write(result, record))
    return content.getvalue()


def _tables(result: Result) -> Iterator[_Table]:
    yield _spectrum(result)
    matrices = contents.covariances(result, _MOST_BINS_IN_A_MATRIX)
    size, smearing = len(result.spectrum), contents.smearing_matrix(result)
    if smearing is not None and size <= _MOST_BINS_IN_A_MATRIX:
        matrices["smearing"] = smearing
    for name, matrix in matrices.items():
        rows, columns = np.indices((size, size)).reshape(2, -1)
        sides = [_side(result, "row", rows), _side(result, "column", columns)]
        unit = f"({result.unit})^2" if result.unit and name != "smearing" else ""
        yield _Table(name, _MATRICES[name], sides, [_variable(name, unit, _values(matrix.ravel()))])


def _spectrum(result: Result) -> _Table:
    figures = contents.bin_figures(result)
    figures = {name: values for name, values in figures.items() if "bootstrap" not in name}
    dependent = []
    for name, values in (figures | contents.further_columns(result)).items():
        cells = _values(values)
        if name == "spectrum":
            for at, errors in enumerate(_errors(result)):
                # HEPData refuses a value whose errors are all zero.
                if errors:
                    cells[at] = _flow({"value": float(values[at]), "errors": errors})
        for at in result.unconstrained_bins:
            cells[at] = _NOT_MEASURED
        unit = "" if name in ("purity", "stability") else result.unit
        dependent.append(_variable(name, unit, cells))
    level = interval_name(result.ci_alpha)
    subject = "Each bin's share of the total" if result.normalized else "The content of each bin"
    sentences = [f"{subject}, not divided by its size ({origin(result).replace(' · ', '; ')})."]
    if "upper_limit" in figures:
        sentences.append(f"Each figure is a limit: the upper end of the {level}.")
    if "ci_high" in figures:
        sentences.append(f"Errors are standard. ci_low and ci_high are the ends of the {level}.")
    name = "upper_limits" if "upper_limit" in figures else "spectrum"
    return _Table(name, " ".join(sentences), _places(result), dependent)


def _errors(result: Result) -> Iterator[list[Tree]]:
    """For each bin. A shift keeps its sign, from which HEPData's users rebuild its covariance."""
    if (others := contents.other_deviations(result)) is None:
        return
    shifts = [(printable(name), row.tolist()) for name, row in contents.named_shifts(result)]
    if (
        len(others) * sum(_BYTES_OF_AN_ERROR + len(ascii(name)) for name, _ in shifts)
        > _MOST_BYTES_OF_ERRORS
    ):
        others, shifts = np.linalg.norm([others, *(row for _, row in shifts)], axis=0), []
    for at, other in enumerate(others.tolist()):
        errors: list[Tree] = [{"symerror": other, "label": "other" if shifts else "total"}]
        errors += [
            {"asymerror": {"plus": row[at], "minus": -row[at]}, "label": name}
            for name, row in shifts
        ]
        yield errors if other or any(row[at] for _, row in shifts) else []


def _places(result: Result) -> list[str]:
    titles, numbers = axis_titles(result), []
    if result.centroids is not None:
        numbers = [_variable("Bin", "", _bin_numbers(result))]
    if not (ends := bin_ends(result)):
        assert result.centroids is not None
        assert result.volumes is not None
        columns = zip([*titles, "Volume"], [*result.centroids.T, result.volumes], strict=True)
        return numbers + [_variable(title, "", _values(values)) for title, values in columns]
    return numbers + [
        _variable(title, "", _ranges(low, high))
        for title, (low, high) in zip(titles, ends, strict=True)
    ]


def _side(result: Result, name: str, bins: Indices) -> str:
    title, cells = "Bin", _bin_numbers(result)
    if result.edges is not None:
        title, cells = axis_titles(result)[0], _ranges(*bin_ends(result)[0])
    return _variable(f"{title} of the {name}", "", [cells[at] for at in bins.tolist()])


def _variable(name: str, unit: str, cells: list[str]) -> str:
    """Plain numbers are written here, as PyYAML takes a dozen seconds for the largest matrices."""
    header = _flow({"name": name} | ({"units": unit} if unit else {}))
    return "\n  - ".join([f"- header: {header}\n  values:", *cells])


def _bin_numbers(result: Result) -> list[str]:
    return [f"{{value: {at}}}" for at in range(len(result.spectrum))]


def _values(values: Floats) -> list[str]:
    return [f"{{value: {_number(value)}}}" for value in values]


def _ranges(low: Floats, high: Floats) -> list[str]:
    return [f"{{low: {_number(a)}, high: {_number(b)}}}" for a, b in zip(low, high, strict=True)]


def _number(value: float) -> str:
    """YAML 1.1 reads 1e-09, with no point, as text."""
    return ".inf" if value == np.inf else np.format_float_scientific(value, trim="0")


def _flow(tree: Tree) -> str:
    """On one line."""
    text = yaml.dump(
        tree, None, yaml.CSafeDumper, default_flow_style=True, sort_keys=False, width=-1
    )
    return str(text).rstrip()
