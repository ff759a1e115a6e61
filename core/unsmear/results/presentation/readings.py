"""What was measured, when, and what was done to each reading before it was unfolded."""

from collections.abc import Callable, Iterable, Sequence

from unsmear.likelihood.readings import BackgroundRow, ReadingRow
from unsmear.results.blocks import Block, Note, Section, Table
from unsmear.results.result import JobResult
from unsmear.results.wording import (
    exact,
    rounded,
    stated_time,
    to_uncertainty,
    unit_text,
    with_unit,
)

Column = tuple[str, list[str]]
"""A heading, and a cell for each reading."""


def measured(result: JobResult) -> str | None:
    """When the exposures began. A result stored without its readings does not know."""
    if result.readings is None:
        choices = (result.provenance.input_choices or {}).values()
        stated = [c.value for each in choices for c in each if c.subject == "measured_at"]
        return ", ".join(dict.fromkeys(stated)) or None
    return period(result.readings)


def period(rows: Iterable[ReadingRow]) -> str:
    times = sorted({time for row in rows if (time := stated_time(row.measured_at))})
    return " to ".join(dict.fromkeys(times[:1] + times[-1:])) or "not stated"


def backgrounds(result: JobResult) -> str | None:
    if result.readings is None:
        return None
    lacking = [row for row in result.readings if not row.backgrounds]
    if len(lacking) == len(result.readings):
        return _no_background(lacking)
    return "Subtracted from some of the readings." if lacking else "Subtracted."


def _no_background(rows: Sequence[ReadingRow]) -> str:
    net = any(row.kind == "net_counts" for row in rows)
    return "No background was subtracted." + " The readings were given as net counts." * net


def readings_section(result: JobResult) -> Section:
    rows = result.readings or []
    if not rows:
        return Section("Readings", [])
    blocks: list[Block] = [_table("Readings", rows, _as_measured(rows), _summed(rows))]
    names = list(dict.fromkeys(name for row in rows for name in row.backgrounds))
    blocks += [_background(rows, name) for name in names] or [Note(_no_background(rows))]
    factors = _factors(rows)
    if names or any(any(cells) for _, cells in factors):
        note = (
            "The net reading is less the background, and has every factor. Its uncertainty is the "
            "standard one from the statistics of the reading and of its background."
        )
        blocks.append(_table("Corrections", rows, [*factors, *_net(rows)], note))
    else:
        blocks[0] = _table("Readings", rows, [*_as_measured(rows), *_rates(rows)], _summed(rows))
    return Section("Readings", blocks)


def _table(title: str, rows: Sequence[ReadingRow], columns: list[Column], note: str) -> Table:
    """Without the columns that no reading fills."""
    several = len({row.input for row in rows}) > 1
    filled = [("Channel", [_channel(row, several) for row in rows])]
    filled += [(name, [cell or "–" for cell in cells]) for name, cells in columns if any(cells)]
    headings, cells = zip(*filled, strict=True)
    return Table(title, headings, list(zip(*cells, strict=True)), note)


def _channel(row: ReadingRow, several_inputs: bool) -> str:
    name = "All in use" if row.channel is None else row.channel
    name = f"{row.input}:{name}" if several_inputs else name
    return f"{name}, run {row.repeat + 1}" if row.repeat else name


def _summed(rows: Sequence[ReadingRow]) -> str:
    summed = any(row.channel is None for row in rows)
    return "The reading is the sum over the channels that are used." * summed


def _as_measured(rows: Sequence[ReadingRow]) -> list[Column]:
    units = [row.unit for row in rows]
    times = [stated_time(row.measured_at) or "" for row in rows]
    errors = [_cell(row.uncertainty, lambda error: rounded(error, 2)) for row in rows]
    return [
        _in_units("Reading", [exact(row.value) for row in rows], units),
        _in_units("Standard uncertainty", errors, units),
        ("Live time (s)", [_cell(row.live_time) for row in rows]),
        _monitor("Monitor", [row.monitor for row in rows], rows),
        ("Began", times if len(set(times) - {""}) > 1 else []),
    ]


def _background(rows: Sequence[ReadingRow], name: str) -> Table:
    rows = [row for row in rows if name in row.backgrounds]
    runs: list[BackgroundRow] = [row.backgrounds[name] for row in rows]
    title = "Background" if name == "background" else f"Background “{name}”"
    subtracted = [rounded(run.subtracted) for run in runs]
    scales = [run.scale_uncertainty for run in runs]
    columns = [
        _in_units(title, [exact(run.value) for run in runs], [run.unit for run in runs]),
        ("Its live time (s)", [_cell(run.live_time) for run in runs]),
        _monitor("Its monitor", [run.monitor for run in runs], rows),
        ("Uncertainty of its scale", [s if s == "free" else _cell(s, _percent) for s in scales]),
        _in_units("Subtracted", subtracted, [row.unit for row in rows]),
    ]
    return _table(title, rows, columns, "")


def _factors(rows: Sequence[ReadingRow]) -> list[Column]:
    return [
        ("Dead-time factor", [_cell(r.dead_time_factor, lambda f: rounded(f, 5)) for r in rows]),
        ("Correction factor", [_cell(row.correction) for row in rows]),
        ("Correction’s uncertainty", [_cell(row.correction_uncertainty, _percent) for row in rows]),
        ("Monitor’s uncertainty", [_cell(row.monitor_uncertainty, _percent) for row in rows]),
    ]


def _net(rows: Sequence[ReadingRow], title: str = "Net reading") -> list[Column]:
    cells = []
    for row in rows:
        value, error = to_uncertainty(row.net, row.net_uncertainty), row.net_uncertainty
        cells.append(f"{value} ± {rounded(error, 2)}" if error else value)
    return [_in_units(title, cells, [row.net_unit for row in rows])]


def _rates(rows: Sequence[ReadingRow]) -> list[Column]:
    return _net(rows, "Rate") if any(row.net_unit != row.unit for row in rows) else []


def _monitor(title: str, values: list[float | None], rows: Sequence[ReadingRow]) -> Column:
    return _in_units(title, list(map(_cell, values)), [row.monitor_unit or "" for row in rows])


def _in_units(title: str, cells: list[str], units: list[str]) -> Column:
    """The unit stands in the heading if all readings share it."""
    if len(set(units)) == 1:
        return with_unit(title, units[0]), cells
    pairs = zip(cells, units, strict=True)
    return title, [cell and f"{cell} {unit_text(unit)}".strip() for cell, unit in pairs]


def _cell(value: float | None, text: Callable[[float], str] = exact) -> str:
    return "" if value is None else text(value)


def _percent(share: float) -> str:
    return f"{exact(100 * share)}%"
