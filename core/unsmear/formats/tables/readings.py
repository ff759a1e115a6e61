"""Readings from a table with a row, or a column, for each channel."""

import numpy as np

from unsmear.formats.exposures import are_poisson, with_uncertainties
from unsmear.formats.files import shown
from unsmear.formats.findings import FoundReading, Notes
from unsmear.formats.forms import MeasurementForm
from unsmear.formats.headings import LABEL_ROLES, READINGS, TIMES, is_sphere
from unsmear.formats.tables import repeats
from unsmear.formats.tables.corrections import add_corrections, is_per_count, standard_errors
from unsmear.formats.tables.dates import first_moment
from unsmear.formats.tables.reshaping import apply_unit_columns, upright
from unsmear.formats.tables.stated_axis import pass_row_numbers, take_axis
from unsmear.formats.tables.table import SKIP, Column, InputTable
from unsmear.formats.tables.times import EXPOSURE_ROLES, add_stated_columns, exposure_of
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import listing
from unsmear.inputs.measurement import Kind

_QUANTITIES: tuple[Kind, ...] = ("counts", "net_counts", "rates")
_OFFER = (
    *("name", "sphere (in)", "counts", "net counts", "rate (1/s)", "rate (1/min)", "uncertainty"),
    *("percent uncertainty", "live time (s)", "live time (min)", "real time (s)", "dead time (%)"),
    *("dead time per count (µs)", "monitor", "percent monitor uncertainty", "correction factor"),
    *("percent correction uncertainty", "background counts", "background live time (s)"),
    *("background monitor", "repeat", "energy (keV)"),
)
Exposure = dict[str, Column]  # the columns of the signal, or of the background, by their roles


def holds_events(table: InputTable, form: MeasurementForm) -> bool:
    if form.events or form.quantity:
        return bool(form.events) or form.quantity == "events"
    columns = [c for c in table.numeric() if c.heading.role not in {"weights", "index"}]
    if any(c.cells and (c.heading.role == "name" or is_sphere(c.cells[0])) for c in table.unread()):
        return False
    if len(columns) == 1:
        title = columns[0].heading
        is_list = title.likely in {"energy", "events"} or title.words == ("events",)
        return is_list or len(table) > limits.MAX_CHANNELS
    if table.unread(*READINGS, "sphere", "low", "high"):
        return False
    # Beside other numbers, values that come in order are a histogram's axis.
    steps = [np.diff(c.values) for c in columns if c.heading.role in {"energy", "events"}]
    is_mixed = any(min((each > 0).sum(), (each < 0).sum()) > len(table) // 10 for each in steps)
    return is_mixed or bool(table.unread("detected"))


def read(table: InputTable, form: MeasurementForm, notes: Notes) -> FoundReading:
    table.file.check_size(len(table), limits.MAX_CHANNELS, "channels")
    table.offer = _OFFER
    began = None if form.measured_at else first_moment(table, notes)
    table = upright(table, notes)
    apply_unit_columns(table)
    pass_row_numbers(table, unheaded_too=len(table) > 2)
    axis = take_axis(table)
    names = _take_names(table, by_axis=axis is not None)
    add_stated_columns(table, form, notes)
    if names:
        repeats.question_other_fields(table, names)
    signal, background = _exposures(table)
    if names and background:
        repeats.fill_backgrounds(names, [*background.values()])
    _keep_one_quantity(table, signal, background, form, notes)
    found = _reading(table, signal, form, notes)
    if background:
        found.background = run = _reading(table, background, form.replace(quantity=None), notes)
        # One time, to the right of both the counts and the background, is that of both.
        last = max(column.place for column in background.values())
        is_shared = not any(0 < c.place < last for role, c in signal.items() if role in TIMES)
        is_open = run.live_time is None and form.background_live_time is None
        if is_shared and is_open and run.quantity != "rates" and found.live_time is not None:
            run.live_time = found.live_time
            notes.assume("background_time", "The background was taken to have the same live time.")
    table.settle(notes)
    found.measured_at = began
    for run in filter(None, (found, found.background)):
        run.channels = names
        for field, values in vars(run).items():
            if axis and isinstance(values, np.ndarray):
                setattr(run, field, values[axis.order])
    if axis:
        found.channel_edges = axis.edges(table.file, len(table), form.energies_are, notes)
        found.channel_unit, found.order = axis.unit, axis.order
    return repeats.with_repeats(table, found, notes)


def _take_names(table: InputTable, by_axis: bool) -> list[str] | None:
    titled = [column for role in LABEL_ROLES for column in table.unread(role)]
    texts = [c for c in table.unread() if c.is_remarks and c.heading.role in {None, "position"}]
    # Sizes explain themselves. Other names are checked against the detector's.
    sized = [column for column in (*titled, *texts) if any(map(is_sphere, column.cells[:16]))]
    distinct = [c for c in texts if c is table.columns[0] or len({*c.cells}) == len(table) > 1]
    if not (labels := [*sized, *titled, *distinct]):
        return None
    for column in titled:
        column.use(SKIP)
    # Channels that are only numbered are the detector's, in its order.
    is_size = labels[0].heading.senses & {"size", "length"}
    is_numbered = by_axis or (len(table) > 1 and labels[0].counts_up and not is_size)
    labels[0].use("row number" if is_numbered else "name")
    return None if is_numbered else table.names(labels[0])


def _exposures(table: InputTable) -> tuple[Exposure, Exposure]:
    unheaded = [column for column in table.numeric() if not column.text]
    is_bare = len(unheaded) == 1 and not table.unread(*READINGS)
    signal: Exposure = {"values": unheaded[0].use("reading")} if is_bare else {}
    background: Exposure = {}
    columns, previous = table.unread(*READINGS, "error", *EXPOSURE_ROLES), None
    # A plain "time" of words holds dates.
    columns = [c for c in columns if not (c.heading.role == "time" and c.is_remarks)]
    for column in columns:
        role, title = str(column.heading.role), column.heading
        # A second "time" or "error", right after the background's readings, is theirs.
        follows = previous in background.values() and role in signal and role not in READINGS
        follows = follows and not title.is_background
        run = background if title.is_background or follows else signal
        left, previous = previous, column.use(f"background {title}" if follows else None)
        is_beside_factor = left is not None and left.heading.role in {"monitor", "correction"}
        if role == "error" and is_beside_factor and not (column.given or _owner(column)):
            column.question("may be that of the readings, or of the column before it")
        elif run.setdefault(role, column) is not column:
            column.question(f"means the same as {shown(run[role].text)}", SKIP)
    for roles in (TIMES, ("rates",)):
        _question_plain_units([c for c in columns if c.place and c.heading.role in roles])
    table.settle(Notes())  # Before anything is made of the columns, all must be understood.
    if not signal.keys() & READINGS:
        signal, background = signal | background, {}  # A background's own file.
    if not signal.keys() & READINGS:
        raise table.ask("has no column of readings")
    return signal, background


def _question_plain_units(columns: list[Column]) -> None:
    """Beside ``Time (min)``, a plain ``Background time`` is hardly in seconds."""
    for other in (c for c in columns if c.heading.seconds not in {None, 1}):
        for plain in (c for c in columns if not (c.heading.seconds or c.cells)):
            proposal = str(plain.reading).replace("s)", f"{other.heading.unit('time_unit')})")
            plain.question(f"states no unit, but {shown(other.text)} does", proposal)


def _keep_one_quantity(
    table: InputTable, signal: Exposure, background: Exposure, form: MeasurementForm, notes: Notes
) -> None:
    """Of several kinds of reading keep the one that is meant, if the others only repeat it."""
    kinds = [role for role in READINGS if role in signal]
    owner = _owner(signal["error"]) if "error" in signal else None
    meant = form.quantity if form.quantity in kinds else owner if owner in kinds else kinds[0]
    if len(kinds) > 1:
        if doubted := signal.get("values") or (None if owner in kinds else signal.get("error")):
            raise table.ask("stands beside several kinds of reading, and may go with any", doubted)
        if form.quantity not in kinds and not _agree(table, signal, background):
            cause = f"holds {listing(kinds)}, which do not follow from each other; give 'quantity'"
            raise table.file.ask("quantity", cause, kinds)
        unused = [signal.pop(role) for role in kinds if role != meant]
        unused += [signal.pop("error")] if owner not in {None, meant} else []
        table.leave_out(unused, f"beside the {signal[str(meant)].heading}", notes)
    column = signal[str(meant)]
    if column.heading.is_net or not background.keys() & READINGS:
        table.leave_out([*background.values()], "as no background is left to take off", notes)
        background.clear()
    elif "corrected" in column.heading.senses:
        raise table.ask("may or may not be without the background already", column)


def _owner(errors: Column) -> str | None:
    """Which kind of reading an uncertainty's heading says that it belongs to."""
    title = errors.heading
    if title.seconds or "rate" in title.senses:
        return "rates"
    return "net_counts" if title.is_net else "counts" if "counts" in title.senses else None


def _agree(table: InputTable, signal: Exposure, background: Exposure) -> bool:
    """Whether the net counts and the rates follow from the counts beside them."""
    if "counts" not in signal:
        return False
    totals = [table.numbers(signal["counts"])]
    live, other = (exposure_of(table, run, Notes())[0] for run in (signal, background))
    if level := background.get("counts") or background.get("values"):
        ratio = 1 if live is None or other is None else live / other
        totals.append(totals[0] - ratio * table.numbers(level))
    expected = {"net_counts": totals[1:], "rates": [t / live for t in totals if live is not None]}
    for role in expected.keys() & signal.keys():
        stated, per = table.numbers(signal[role]), signal[role].heading.seconds or 1
        rounded = (np.round(x * per, digits) for x in expected[role] for digits in (0, 1, 2, 3, 30))
        if not any(np.allclose(stated, each, rtol=0.01, atol=0) for each in rounded):
            return False
    return True


def _reading(table: InputTable, run: Exposure, form: MeasurementForm, notes: Notes) -> FoundReading:
    role, *others = (role for role in READINGS if role in run)
    if others:
        raise table.ask(f"is a second reading beside {shown(run[role].text)}", run[others[0]])
    stated = next((kind for kind in _QUANTITIES if kind == role), None)
    if stated and form.quantity and (stated == "rates") != (form.quantity == "rates"):
        raise table.file.error(f"holds {stated}, not {form.quantity}", field="quantity")
    seconds = (run[role].heading.seconds or 1) if role == "rates" else 1
    if seconds != 1 and "error" not in run and form.covariance not in {None, "-"}:
        cause = "has rates that are not per second; give both them and the covariance per second"
        raise table.file.error(cause, field="covariance")
    if seconds != 1 and form.uncertainties is not None:
        cause = "has rates that are not per second; give their uncertainties as a column of it"
        raise table.file.error(cause, field="uncertainties")
    values = table.numbers(run[role], signed=role != "counts" or "error" in run) / seconds
    quantity, errors = form.quantity or stated, None
    if "error" in run:
        if (owner := _owner(run["error"])) and (owner == "rates") != (quantity == "rates"):
            raise table.ask("is in another unit than the readings", run["error"])
        errors = _errors(table, run["error"], values, seconds)
        if role == "counts" and form.quantity is None and not are_poisson(values, errors):
            quantity = "net_counts"
    found = with_uncertainties(table.file, values, errors, quantity, notes)
    live, real, found.monitor = exposure_of(table, run, notes)
    add_corrections(table, run, found, notes)
    if found.quantity == "rates" and "monitor" in run:
        _question_monitor(table, run["monitor"], live)
    if found.quantity != "rates":
        found.live_time, found.real_time = live, real
    elif errors is None and live is not None and not _has_errors_elsewhere(form):
        text = "The rates were given the Poisson errors of their live times."
        notes.assume("rate_uncertainties", text)
        found.uncertainties = np.sqrt(np.maximum(values * live, 1)) / live
    else:
        times = [column for role, column in run.items() if role in TIMES]
        times += [c for c in (run.get("dead_time"),) if c and not is_per_count(c)]
        table.leave_out(times, "as rates are per second already", notes)
    return found


def _question_monitor(table: InputTable, monitor: Column, live: Floats | float | None) -> None:
    """Rates are divided by it, which is wrong if it has added up over each live time."""
    may_be_sum = "counts" in monitor.heading.senses or (live is not None and np.ptp(live) > 0)
    if may_be_sum and monitor.given is None:
        doubt = "stands beside rates, so it must be a rate too. If it is, head it 'monitor'"
        raise table.ask(f"{doubt}; if not, give the readings as counts", monitor)


def _has_errors_elsewhere(form: MeasurementForm) -> bool:
    return form.uncertainties is not None or form.covariance not in {None, "-"}


def _errors(table: InputTable, column: Column, values: Floats, seconds: float) -> Floats:
    """Standard uncertainties; of rates per so many ``seconds``, they are made per second."""
    title = column.heading
    errors = standard_errors(table, column, gaps=True)
    if "percent" in title.senses:
        return errors * abs(values) / 100
    if "relative" not in title.senses:
        return errors / (title.seconds or seconds)
    if (errors > 1).any():
        raise table.ask("is relative, but above 1", column, "percent uncertainty")
    return errors * abs(values)
