"""A survey's summary in words, rounded figures and plots. Only an acceptable fit has a value."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from unsmear.quantities.doses import DOSES
from unsmear.results.blocks import Banner, Block, Facts, Presentation, Section, Table, Tone
from unsmear.results.presentation.integrals import (
    EXPANDED,
    IntegralRow,
    integral_row,
    main_quantities,
)
from unsmear.results.presentation.readings import period
from unsmear.results.presentation.survey_plots import dose_chart, spectra_charts
from unsmear.results.presentation.verdict import VERDICTS, verdict_banner, with_doubts
from unsmear.results.record import Record
from unsmear.results.result import Result
from unsmear.results.survey import PositionResult, SurveyResult
from unsmear.results.wording import interval_name, settings, utc_time, with_unit

NO_VALUE = "–"
_VERDICTS = {name: words.name for name, words in VERDICTS.items()} | {"failed": "Failed"}
_MOST_COLUMNS = 5


def present_survey(survey: SurveyResult, record: Record) -> Presentation:
    names = quantity_names(survey)
    sections = {
        "positions": Section("Results", [_main_table(survey, names[0])] if names else []),
        "trouble": Section("Positions without a value", _without_a_value(survey)),
        "overview": Section("Overview", dose_chart(survey, names[0]) if names else []),
        "spectra": Section("Spectra", spectra_charts(survey)),
        "quantities": Section("Further quantities", [*_further_tables(survey, names[1:])]),
        "groups": Section("Energy groups", [*_group_tables(survey, names)]),
        "labels": Section("Labels of the positions", _labels(survey)),
        "assumptions": Section("Assumptions", _assumptions(survey)),
        "inputs": Section("Inputs and their SHA-256 hashes", [*_inputs(survey, record)]),
    }
    filled = {name: section for name, section in sections.items() if section.blocks}
    return Presentation(_origin(survey), filing(survey, record), [_banner(survey)], [], filled)


def quantity_names(survey: SurveyResult) -> list[str]:
    """The dose comes first, if there is one."""
    return list(dict.fromkeys(name for each in survey.results for name in main_quantities(each)))


def remark(position: PositionResult) -> str:
    """Why a position has no value, or a doubtful one."""
    if position.result is None:
        return position.error or ""
    banner = verdict_banner(position.result)
    return "" if banner.tone == "good" else banner.detail


def filing(survey: SurveyResult, record: Record) -> list[tuple[str, str]]:
    facts = {
        "Survey": survey.name,
        "Project": record.project,
        "Batch": record.job_id,
        "Measured": period(row for result in survey.results for row in result.readings or ()),
        "Submitted": utc_time(record.created_at),
        "Completed": utc_time(record.ended_at),
        "Detector": detector_name(survey),
        "Background": _background(survey),
    }
    return [(title, text) for title, text in facts.items() if text]


def detector_name(survey: SurveyResult) -> str | None:
    """Or that of the simulation that stands for it."""
    for result in survey.results[:1]:
        names = result.provenance.input_names
        return names.get("detector") or names.get("simulation")
    return None


def _background(survey: SurveyResult) -> str | None:
    subtracted = {
        number: any(reading.backgrounds for reading in position.result.readings)
        for number, position in enumerate(survey.positions, 1)
        if position.result and position.result.readings
    }
    without = [number for number in subtracted if not subtracted[number]]
    if len(without) == len(subtracted):
        return "None was subtracted" if without else None
    return f"Subtracted, except at {_in_ranges(without).lower()}" if without else "Subtracted"


def _origin(survey: SurveyResult) -> str:
    for result in survey.results[:1]:
        return (
            f"{result.method_title}, {result.recipe} recipe · Unsmear {result.provenance.version}"
        )
    return ""


def _banner(survey: SurveyResult) -> Banner:
    tally, total = Counter[str](p.verdict for p in survey.positions), len(survey.positions)
    lost = tally["poor_fit"] + tally["failed"]
    tone: Tone = "bad" if lost else "warn" if tally["upper_limit"] else "good"
    headline = {
        "bad": f"NO VALUE at {lost} of {total} positions",
        "warn": f"Only an UPPER LIMIT at {tally['upper_limit']} of {total} positions",
        "good": "Acceptable fit at every position",
    }[tone]
    detail = " ".join(f"{title}: {tally[v]}." for v, title in _VERDICTS.items() if tally[v])
    return with_doubts(Banner(tone, headline, detail, ""), survey.results)


def _titles(survey: SurveyResult) -> list[str]:
    return [f"{n}. {p.name or 'Unnamed'}" for n, p in enumerate(survey.positions, 1)]


def _row(position: PositionResult, name: str) -> IntegralRow | None:
    result = position.result
    if result is None or result.verdict == "poor_fit" or name not in result.integrals:
        return None
    return integral_row(result, name, result.integrals[name])


def _column(survey: SurveyResult, name: str) -> tuple[str, list[IntegralRow | None]]:
    """A quantity's heading and rows. A unit or a title that not all share goes with each figure."""
    rows = [_row(position, name) for position in survey.positions]
    every = [
        integral_row(r, name, r.integrals[name]) for r in survey.results if name in r.integrals
    ]
    titles, units = {row.title for row in every}, {row.unit for row in every} - {""}
    title = every[0].title if len(titles) == 1 else min(titles, key=len)
    if name in DOSES and len(titles) > 1:
        title = DOSES[name].title

    def spelled_out(row: IntegralRow) -> IntegralRow:
        unit = f" {row.unit}" * (len(units) > 1 and bool(row.unit))
        return row._replace(value=row.value + unit + row.title.removeprefix(title))

    heading = with_unit(title, units.copy().pop() if len(units) == 1 else None)
    return heading, [row and spelled_out(row) for row in rows]


def _main_table(survey: SurveyResult, name: str) -> Table:
    heading, rows = _column(survey, name)
    level = interval_name(survey.results[0].ci_alpha)
    lines = []
    for title, position, row in zip(_titles(survey), survey.positions, rows, strict=True):
        figures = [row.value, row.expanded, row.interval] if row else [NO_VALUE, "", ""]
        if position.verdict == "upper_limit":
            figures[1:] = "", ""
        verdict = _VERDICTS[position.verdict]
        lines.append([title, *figures, verdict if position.verdict == "ok" else verdict.upper()])
    notes = [f"{DOSES[name].title}: coefficients of {DOSES[name].source}."] if name in DOSES else []
    if any(position.verdict == "upper_limit" for position in survey.positions):
        notes.append(f"A figure after < is no value, but the upper end of the {level}, rounded up.")
    notes.append(
        "The errors of the detector's response and calibration are common to all positions."
    )
    return Table(
        "Results", ["Position", heading, EXPANDED, level, "Verdict"], lines, " ".join(notes)
    )


def _group_tables(survey: SurveyResult, names: Sequence[str]) -> Iterator[Block]:
    for group in dict.fromkeys(group for result in survey.results for group in result.groups):
        positions = [replace(each, result=_within(each.result, group)) for each in survey.positions]
        part = replace(survey, positions=positions)
        held = [name for name in names if any(name in each.integrals for each in part.results)]
        yield from _further_tables(part, held, f"Position, in “{group}”")


def _within(result: Result | None, group: str) -> Result | None:
    return result and result.model_copy(update={"integrals": result.groups.get(group, {})})


def _further_tables(
    survey: SurveyResult, names: Sequence[str], corner: str = "Position"
) -> Iterator[Block]:
    def cell(name: str, row: IntegralRow | None) -> str:
        if row is None:
            return NO_VALUE
        if row.expanded and name not in DOSES and name != "total":
            return f"{row.value} ({row.interval})"  # A mean's errors are far from symmetric.
        return f"{row.value} ± {row.expanded}" if row.expanded else row.value

    for start in range(0, len(names), _MOST_COLUMNS):
        columns = {name: _column(survey, name) for name in names[start : start + _MOST_COLUMNS]}
        figures = ([cell(name, row) for row in rows] for name, (_, rows) in columns.items())
        cells = zip(_titles(survey), *figures, strict=True)
        headings = [corner, *(heading for heading, _ in columns.values())]
        level = interval_name(survey.results[0].ci_alpha)
        note = f"After ± stands the {EXPANDED.lower()}, and in brackets the {level}."
        yield Table("Further quantities", headings, list(cells), note)


def _without_a_value(survey: SurveyResult) -> list[Block]:
    rows = [
        (title, f"{_VERDICTS[position.verdict]}. {remark(position)}")
        for title, position in zip(_titles(survey), survey.positions, strict=True)
        if position.verdict in {"poor_fit", "failed"}
    ]
    return [Facts("Positions without a value", rows)] if rows else []


def _labels(survey: SurveyResult) -> list[Block]:
    shared, numbers = survey.shared_labels, dict[str, list[int]]()
    for number, position in enumerate(survey.positions, 1):
        own = {key: text for key, text in position.labels.items() if key not in shared}
        if own.get("position") == position.name:
            own.pop("position", None)
        if line := " · ".join(f"{key}: {text}" for key, text in own.items()):
            numbers.setdefault(line, []).append(number)
    rows = [(_in_ranges(some), line) for line, some in numbers.items()]
    return [Facts("Labels of the positions", rows)] if rows else []


def assumptions(survey: SurveyResult) -> list[tuple[str, str]]:
    """Each message once, after the positions that it holds for."""
    numbers: dict[str, list[int]] = {}
    for number, position in enumerate(survey.positions, 1):
        for note in position.result.assumptions if position.result else ():
            numbers.setdefault(note.message, []).append(number)
    total = len(survey.results)
    return [
        ("All results" if len(some) == total else _in_ranges(some), message)
        for message, some in sorted(numbers.items(), key=lambda item: -len(item[1]))
    ]


def _in_ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    spans = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"Position{'s' * (len(numbers) > 1)} {spans}"


def _assumptions(survey: SurveyResult) -> list[Block]:
    rows = assumptions(survey)
    return [Facts("Assumptions", rows)] if rows else []


def hashes(survey: SurveyResult) -> list[tuple[str, str]]:
    rows = []
    for provenance in (result.provenance for result in survey.results):
        for path, digest in provenance.input_hashes.items():
            if not path.startswith("measurement"):
                rows.append((path.removeprefix("options.").replace("_", " ").capitalize(), digest))
            rows += [(file.name, file.sha256) for file in provenance.input_files.get(path, ())]
    return list(dict.fromkeys(rows))


def shared_options(survey: SurveyResult, record: Record) -> list[tuple[str, str]]:
    """Unless the caller chose one, each position has a seed of its own."""
    has_one_seed = len({result.provenance.seed for result in survey.results}) == 1
    options = settings(record.options, lists=True)
    return [(name, text) for name, text in options if has_one_seed or name != "random_state"]


def _inputs(survey: SurveyResult, record: Record) -> Iterator[Block]:
    if rows := hashes(survey):
        yield Facts("Hashes", rows, "hashes")
    if options := shared_options(survey, record):
        yield Facts("Options", options, "settings", placement="folded")
