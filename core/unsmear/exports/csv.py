"""The spectrum as a table, under comment rows that say what it is."""

import csv
import io
import re
from collections.abc import Iterator

from unsmear.exports import contents
from unsmear.exports.contents import Cell
from unsmear.results.presentation.bins import bin_places
from unsmear.results.record import Record
from unsmear.results.result import Result
from unsmear.results.wording import printable

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@])')


def write(result: Result, record: Record) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    for key, *cells in (*contents.description(result, record), *_integrals(result)):
        table.writerow([f"# {key}", *(as_text(c) if isinstance(c, str) else c for c in cells)])
    columns = _columns(result)
    table.writerow(columns)
    table.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def as_text(cell: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    return _FORMULA.sub(r"\1'", printable(cell))


def _columns(result: Result) -> dict[str, list[Cell]]:
    """An upper limit has the same columns as any result, so that a script finds them empty."""
    size = len(result.spectrum)
    columns = {name: values.tolist() for name, values in bin_places(result).items()}
    figures = {name: values.tolist() for name, values in contents.bin_figures(result).items()}
    if "upper_limit" in figures:
        figures = {"ci_low": [0.0] * size, "ci_high": figures["upper_limit"]}
    for name in ("spectrum", "ci_low", "ci_high", "bootstrap_mean", "bootstrap_std"):
        if getattr(result, name) is not None:
            columns[name] = figures.get(name, [None] * size)
    return columns | {"constrained": contents.constrained(result).astype(int).tolist()}


def _integrals(result: Result) -> Iterator[tuple[Cell, ...]]:
    yield "integrals", "name", "value", "ci_low", "ci_high", "unit"
    further: list[tuple[Cell, ...]] = []
    for group, name, integral in contents.every_integral(result):
        figures, unit = contents.integral_figures(result, name, integral), integral.unit
        row = name, figures["value"], figures["ci_low"], figures["ci_high"], unit
        if group is not None:
            further.append(("group", group, *row))
            continue
        yield "integral", *row
        if figures["standard_uncertainty"] is not None:
            further.append(("standard_uncertainty", name, figures["standard_uncertainty"], unit))
        if figures["bounds_low"] is not None:
            further.append(("bounds", name, figures["bounds_low"], figures["bounds_high"], unit))
        if integral.energy_range is not None:
            further.append(("energy_range", name, *integral.energy_range, "MeV"))
    yield from further
