"""The summary as a workbook: the doses, every quantity, the spectra, and what they rest on."""

from collections.abc import Iterator

from unsmear.exports.survey.figures import Cell, summary_table
from unsmear.exports.workbook import Sheet, workbook
from unsmear.results.presentation.bins import bin_places
from unsmear.results.presentation.spectrum import with_gaps
from unsmear.results.presentation.survey import assumptions, filing, hashes, shared_options
from unsmear.results.record import Record
from unsmear.results.survey import SurveyResult

_MOST_SPECTRUM_ROWS = 100_000


def write(survey: SurveyResult, record: Record) -> bytes:
    sheets = [
        Sheet("Summary", *summary_table(survey, every_quantity=False)),
        Sheet("All quantities", *summary_table(survey, every_quantity=True)),
        _spectra(survey),
        Sheet("Assumptions", ["Holds for", "Assumption"], assumptions(survey)),
        Sheet("About", ["Item", "Value"], [*_about(survey, record)]),
    ]
    return workbook(sheets)


def _spectra(survey: SurveyResult) -> Sheet:
    """A row for each position with an acceptable fit, and each of its bins."""
    if sum(len(result.spectrum) for result in survey.results) > _MOST_SPECTRUM_ROWS:
        return Sheet("Spectra", ["Too large for one sheet; export each position's result."], [])
    headings: list[str] = []
    rows: list[list[Cell]] = []
    for number, position in enumerate(survey.positions, 1):
        if (result := position.result) is None or result.verdict != "ok":
            continue
        columns = bin_places(result)
        for name in ("spectrum", "ci_low", "ci_high"):
            if (values := getattr(result, name)) is not None:
                columns[name] = with_gaps(result, values)
        headings = ["number", "position", *columns, "unit", "energy_unit"]
        for figures in zip(*(column.tolist() for column in columns.values()), strict=True):
            rows.append([number, position.name, *figures, result.unit, result.energy_unit])
    return Sheet("Spectra", headings, rows)


def _about(survey: SurveyResult, record: Record) -> Iterator[tuple[str, str]]:
    if laboratory := record.laboratory:
        yield "Laboratory", ", ".join([laboratory.name, *laboratory.address.splitlines()])
    yield from filing(survey, record)
    for result in survey.results[:1]:
        yield "Method", f"{result.method}, {result.recipe} recipe"
        yield "Unsmear", result.provenance.version
    yield from ((f"SHA-256: {name}", digest) for name, digest in hashes(survey))
    yield from ((f"Option: {name}", text) for name, text in shared_options(survey, record))
