"""The result as a workbook, with a sheet for each of its tables."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from unsmear.exports import contents
from unsmear.exports.workbook import Cell, Sheet, workbook
from unsmear.foundation.arrays import Floats
from unsmear.results.presentation.bins import bin_places
from unsmear.results.presentation.integrals import COVERAGE_FACTOR, integral_row, shown_unit
from unsmear.results.presentation.uncertainty import contributions, source_title
from unsmear.results.record import Record
from unsmear.results.result import Result

_MOST_BINS_IN_A_MATRIX = 500
_MATRIX_TITLES = {"covariance": "Covariance", "covariance_other": "Covariance, other sources"}


def write(result: Result, record: Record) -> bytes:
    return workbook(sheet for sheet in _sheets(result, record) if sheet.rows)


def _sheets(result: Result, record: Record) -> Iterator[Sheet]:
    about = list(contents.description(result, record))
    matrices = contents.covariances(result, _MOST_BINS_IN_A_MATRIX)
    if not matrices and contents.covariance_factor(result) is not None:
        about.append(("covariance", "It is too large for a workbook. The ROOT file has it."))
    yield Sheet("About", [record.name, "", ""], about)
    yield _integrals(result)
    columns = contents.bin_figures(result) | {"constrained": contents.constrained(result)}
    columns = bin_places(result) | columns | contents.further_columns(result)
    yield _by_bin("Spectrum", list(columns.items()))
    yield _budget(result)
    yield _readings(result)
    yield _fit(result)
    if shifts := contents.named_shifts(result):
        yield _by_bin("Shifts by source", shifts)
    for name, matrix in matrices.items():
        yield _matrix(_MATRIX_TITLES[name], matrix)
    smearing = contents.smearing_matrix(result)
    if smearing is not None and len(smearing) <= _MOST_BINS_IN_A_MATRIX:
        yield _matrix("Smearing", smearing)


def _integrals(result: Result) -> Sheet:
    """In the report's units."""
    records: list[dict[str, Cell]] = []
    for group, name, integral in contents.every_integral(result):
        factor, unit = shown_unit(integral)
        figures = contents.integral_figures(result, name, integral)
        figures = {key: each and each * factor for key, each in figures.items()}
        standard = figures["standard_uncertainty"]
        figures["expanded_uncertainty"] = standard and COVERAGE_FACTOR * standard
        if result.verdict == "upper_limit":
            figures = {"upper_limit": figures["ci_high"], "bounds_high": figures["bounds_high"]}
        title = integral_row(result, name, integral).title
        records.append({"quantity": title, "name": name, "group": group, "unit": unit, **figures})
    return _filled("Integrals", records)


def _budget(result: Result) -> Sheet:
    rows: list[list[Cell]] = []
    for group, name, integral in contents.every_integral(result):
        factor, unit = shown_unit(integral)
        for source, part in contributions(integral).items():
            share = (integral.budget or {})[source]
            rows.append(
                [name, group, source, part * factor or None, unit, share, source_title(source)]
            )
    headings = ["name", "group", "source", "standard_uncertainty", "unit", "share_of_variance"]
    headings.append("title")
    return Sheet("Budget", headings, [] if result.verdict == "upper_limit" else rows)


def _readings(result: Result) -> Sheet:
    """A background's figures stand under dotted names."""
    records = []
    for row in result.readings or ():
        cells = row.model_dump(mode="json", exclude={"backgrounds"})
        for name, run in row.backgrounds.items():
            cells |= {f"{name}.{field}": value for field, value in run}
        records.append(cells)
    return _filled("Readings", records)


def _filled(title: str, records: Sequence[Mapping[str, Cell]]) -> Sheet:
    """Without the columns that no record fills."""
    keys = dict.fromkeys(key for record in records for key in record)
    kept = [key for key in keys if any(record.get(key) is not None for record in records)]
    return Sheet(title, kept, [[record.get(key) for key in kept] for record in records])


def _fit(result: Result) -> Sheet:
    fit, names = result.fit, ["measured", "expected", "residuals", "uncertainties"]
    rows = zip(fit.channels, *(getattr(fit, name).tolist() for name in names), strict=True)
    return Sheet("Fit", ["channel", *names], list(rows))


def _matrix(title: str, matrix: Floats) -> Sheet:
    return _by_bin(title, [(f"bin {at}", column) for at, column in enumerate(matrix.T)])


def _by_bin(title: str, columns: list[tuple[str, Floats]]) -> Sheet:
    headings, values = zip(*columns, strict=True)
    rows = np.column_stack([np.arange(len(values[0])), *values])
    return Sheet(title, ["bin", *headings], rows.tolist())
