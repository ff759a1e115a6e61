"""Columns that correct the readings: dead time, a factor, and the errors of factor and monitor."""

from collections.abc import Mapping

import numpy as np

from unsmear.formats.files import shown
from unsmear.formats.findings import FoundReading, Notes
from unsmear.formats.headings import READINGS, says_corrected
from unsmear.formats.tables.table import Column, InputTable
from unsmear.foundation.arrays import Floats

CORRECTION_ROLES = ("correction", "correction_uncertainty", "monitor_uncertainty")
# A longer one may be the time that was lost over the whole run, as analysers print it.
_LONGEST_DEAD_TIME = 1e-3
_PLAUSIBLE_FACTORS = (0.5, 2)


def add_corrections(
    table: InputTable, run: Mapping[str, Column], found: FoundReading, notes: Notes
) -> None:
    """Give the readings what their columns state. A line around the table is one number."""

    def stated(role: str, values: Floats) -> Floats | float:
        return values if run[role].place else float(values[0])

    reading = next((run[role] for role in READINGS if role in run), None)
    if is_per_count(dead := run.get("dead_time")) and dead:
        _question_second_correction(table, reading, dead, also_if_net=True)
        found.dead_time = stated("dead_time", _dead_times(table, dead))
    if factor := run.get("correction"):
        _question_second_correction(table, reading, factor, also_if_net=False)
        found.corrections = stated("correction", _factors(table, factor))
    for role, of in (("correction_uncertainty", "correction"), ("monitor_uncertainty", "monitor")):
        if role in run:
            shares = relative_errors(table, run[role], run.get(of), role)
            setattr(found, role, stated(role, shares))
    if isinstance(found.corrections, np.ndarray) and len(table) > 1:
        _share_one_factor(table, found, notes)


def _share_one_factor(table: InputTable, found: FoundReading, notes: Notes) -> None:
    """A factor that was copied down its column, as for distance, has one error for all rows."""
    stated = 0.0 if found.correction_uncertainty is None else found.correction_uncertainty
    factors, errors = np.unique(np.asarray(found.corrections)), np.unique(np.asarray(stated))
    if len(factors) == 1 and factors[0] != 1 and len(errors) == 1:
        found.corrections = float(factors[0])
        found.correction_uncertainty = float(errors[0]) or None
        text = f"Every row of {table.file.base_name} has the same correction factor, so any"
        notes.assume("one_correction", f"{text} error of it is common to all readings.")


def is_per_count(dead_time: Column | None) -> bool:
    """The other kind of dead time is a share of the real time."""
    return dead_time is not None and "percent" not in dead_time.heading.senses


def standard_errors(table: InputTable, column: Column, *, gaps: bool) -> Floats:
    """A column of errors as one standard deviation, still in its own unit."""
    title = column.heading
    if "expanded" in title.senses and "coverage" not in title.senses:
        raise table.ask("may be no standard uncertainty", column, f"{title} (k=2)")
    errors = table.numbers(column, gaps=gaps, signed=False)
    coverage = next((int(word[2]) for word in title.words if word.startswith("k=")), 1)
    return (np.sqrt(errors) if "variance" in title.senses else errors) / coverage


def relative_errors(
    table: InputTable, column: Column, of: Column | None, api_name: str = ""
) -> Floats:
    """Errors as shares of another column. Under the API's own name, they are relative."""
    title, errors = column.heading, standard_errors(table, column, gaps=False)
    if "percent" in title.senses:
        return errors / 100
    if "relative" in title.senses or (api_name and column.text == api_name):
        if errors.min() > 1 or (api_name and errors.max() > 1):
            raise table.ask("is relative, but above 1", column, _with(column, "percent"))
        return errors
    if not title.is_absolute:
        doubt = "may be absolute, relative or in percent; put one of those words in its heading"
        raise table.ask(doubt, column, _with(column, "?"))
    if of is None:
        raise table.ask("is absolute, but the column that it belongs to is missing", column)
    values = table.numbers(of, signed=False)
    return np.divide(errors, values, out=np.zeros_like(errors), where=values > 0)


def _with(column: Column, word: str) -> str:
    return f"{word} {str(column.heading).replace('relative ', '')}"


def _question_second_correction(
    table: InputTable, reading: Column | None, correction: Column, also_if_net: bool
) -> None:
    if reading is None or correction.given is not None:
        return
    if says_corrected(reading.text) or (also_if_net and reading.heading.is_net):
        raise table.ask(f"may have been applied to {shown(reading.text)} already", correction)


def _dead_times(table: InputTable, column: Column) -> Floats:
    title = column.heading
    seconds = table.numbers(column, signed=False) * (title.seconds or 1)
    is_short = seconds.max() <= _LONGEST_DEAD_TIME
    if title.seconds is None and not (column.text == "dead_time" and is_short):
        doubt = "states no unit: it may be a time per count, as in µs, or a share in %"
        raise table.ask(doubt, column, "dead time (?)")
    if not is_short and "per_count" not in title.senses:
        doubt = f"may be that of the whole run; if not, head it '{title}'"
        raise table.ask(doubt, column)
    return seconds


def _factors(table: InputTable, column: Column) -> Floats:
    factors, senses = table.numbers(column), column.heading.senses
    low, high = _PLAUSIBLE_FACTORS
    is_plausible = "correction" in senses and low <= factors.min() <= factors.max() <= high
    if not ({"correction", "factor"} <= senses or is_plausible):
        doubt = "if it multiplies the net readings, head it 'correction factor'"
        raise table.ask(doubt, column)
    return factors
