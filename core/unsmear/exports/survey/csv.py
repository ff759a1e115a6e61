"""The summary as one table, with a row for each position."""

import csv
import io
from collections.abc import Sequence

from unsmear.exports.csv import as_text
from unsmear.exports.survey.figures import Cell, summary_table
from unsmear.results.record import Record
from unsmear.results.survey import SurveyResult


def write(survey: SurveyResult, record: Record) -> bytes:
    headings, rows = summary_table(survey, every_quantity=True)
    text = io.StringIO()
    table: list[Sequence[Cell]] = [headings, *rows]
    lines = ([as_text(c) if isinstance(c, str) else c for c in row] for row in table)
    csv.writer(text).writerows(lines)
    # Without the mark at its start, Excel shows µSv/h as ÂµSv/h.
    return text.getvalue().encode("utf-8-sig")
