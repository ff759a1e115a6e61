"""A measurement from its files: one run, a run and its background, or a file for each sphere."""

from collections.abc import Sequence
from dataclasses import replace

from unsmear.formats import event_lists
from unsmear.formats.arrays import archives, root
from unsmear.formats.exposures import are_whole
from unsmear.formats.files import File, only
from unsmear.formats.findings import (
    FoundReading,
    Notes,
    distinct_channels,
)
from unsmear.formats.forms import MeasurementForm
from unsmear.formats.instruments import analysers, spheres, umg
from unsmear.formats.tables import readings, times
from unsmear.formats.tables.covariances import take_matrix
from unsmear.formats.tables.loading import read_table
from unsmear.formats.tables.table import InputTable
from unsmear.foundation.errors import InputError
from unsmear.foundation.questions import Answer, Question
from unsmear.inputs.measurement import Kind


def read(files: Sequence[File], form: MeasurementForm, notes: Notes) -> FoundReading:
    if spheres.are_spheres(files, form):
        return spheres.read(files, form, notes)
    files, matrix = take_matrix(files, form.covariance, form, notes)
    if matrix is None:
        return _with_background(files, form, notes)
    found = _with_background(files, form.replace(covariance=matrix.file.base_name), notes)
    if found.quantity == "events" or found.repeats:
        raise matrix.file.error("a covariance needs one reading for each channel")
    # The matrix is in the order of the file's rows.
    order, errors = found.order or slice(None), found.uncertainties
    errors = None if errors is None else errors[order]
    found.covariance = matrix.covariance(found.channels, len(found.values), errors)[order, order]
    quantity: Kind = "net_counts" if found.quantity == "counts" else found.quantity
    return replace(found, quantity=quantity, uncertainties=None)


def _with_background(files: Sequence[File], form: MeasurementForm, notes: Notes) -> FoundReading:
    for field in ("signal", "roi"):
        if getattr(form, field):
            raise InputError(field, "is for analyser files, such as .Spe")
    wanted = _one_background(form)
    if len(files) == 1 and analysers.is_analyser_file(files[0], form):
        return analysers.read_spectrum(files[0], form, notes, wanted)
    if len(files) == 1:
        found = run(files[0], form, notes)
        if wanted and files[0].suffix != ".root":
            raise InputError("background", "names a second file, but only one was sent")
        if wanted:
            found.background = root.read_background(files[0], wanted, form, notes)
        return found
    signal, background = _signal_and_background(files, wanted, notes)
    found = run(signal, form, notes)
    if found.background:
        raise signal.error("has a background of its own, so it takes no second one")
    return replace(found, name=signal.base_name, background=run(background, form, notes))


def _one_background(form: MeasurementForm) -> str | None:
    if isinstance(form.background, dict) or len(form.background or ()) > 1:
        raise InputError("background", "must be one name, unless each analyser file is a sphere's")
    return form.background[0] if form.background else None


def _signal_and_background(
    files: Sequence[File], wanted: str | None, notes: Notes
) -> tuple[File, File]:
    if len(files) > 2:
        only(files)
    names = [file.base_name for file in files]
    marked = [index for index, file in enumerate(files) if spheres.marks_background(file)]
    if wanted is not None:
        index = notes.choose(files[0], "background", File(wanted, b"").base_name, names, "file")
    elif len(marked) == 1:
        index = marked[0]
        notes.record(files[1 - index], "background", names[index])
        notes.assume(
            "background_by_name", f"{names[index]} was read as the background, by its name."
        )
    else:
        cause = f"say which of {' and '.join(names)} is the background"
        raise InputError("background", cause, Question(answers=[Answer(value=n) for n in names]))
    return files[1 - index], files[index]


def run(file: File, form: MeasurementForm, notes: Notes) -> FoundReading:
    readers = {".ibu": umg.read_ibu, ".phs": umg.read_phs, ".root": root.read_measurement}
    if file.suffix in readers:
        return readers[file.suffix](file, form, notes)
    if analysers.is_analyser_file(file, form):
        return analysers.read_spectrum(file, form, notes)
    if file.suffix == ".npz":
        return archives.read_measurement(file, form, notes)
    return of_table(read_table(file, form, notes), form, notes)


def of_table(table: InputTable, form: MeasurementForm, notes: Notes) -> FoundReading:
    file = table.file
    if file.suffix == ".npy" and not table.is_headed and not form.events:
        if form.quantity is None and all(are_whole(column.values) for column in table.columns):
            cause = "holds whole numbers, which may be counts or events; give 'quantity'"
            raise file.ask("quantity", cause, ["counts", "events"])
        if form.quantity in {None, "events"}:
            notes.assume("array_is_events", f"Each row of {file.base_name} was read as one event.")
            lists = event_lists.named_after(File("events", b""), event_lists.table_lists(table))
            return event_lists.measurement(file, lists, form, notes)
    if not readings.holds_events(table, form):
        return readings.read(table, form, notes)
    found = event_lists.measurement(file, event_lists.table_lists(table), form, notes)
    times.time_events(found, replace(table, columns=[], lines=table.lines[:1]), form, notes)
    return found


def complete(found: FoundReading, form: MeasurementForm, notes: Notes) -> None:
    """Give the background its time, and the readings the form's channel names."""
    for field in ("live_time", "monitor"):
        if (given := getattr(form, f"background_{field}")) is None:
            continue
        if found.background is None:
            raise InputError(f"background_{field}", "there is no background")
        if getattr(found.background, field) is not None:
            raise InputError(f"background_{field}", "the file states it already; drop this field")
        setattr(found.background, field, given)
    if found.background:
        _time_background(found, found.background, form, notes)
    for exposure in filter(None, (found, found.background)):
        if not form.channels or exposure.quantity == "events":
            continue
        if exposure.channels is not None:
            raise InputError("channels", "the file names its channels already; drop this field")
        if len(form.channels) != len(exposure.values):
            cause = f"has {len(form.channels)} names for {len(exposure.values)} readings"
            raise InputError("channels", cause)
        exposure.channels = distinct_channels(form.channels, "channels")


def _time_background(
    found: FoundReading, background: FoundReading, form: MeasurementForm, notes: Notes
) -> None:
    if background.live_time is not None or background.quantity == "rates":
        return
    if form.live_time is not None:
        background.live_time = form.live_time
        notes.assume("background_time", "The background was taken to have the same live time.")
    elif background.monitor is None and (found.live_time is not None or found.quantity == "rates"):
        raise InputError("background_live_time", "is needed to scale the background, in seconds")
