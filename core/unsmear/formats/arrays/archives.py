"""A .npz file as an input. Its arrays have the API's names, or names that work as headings."""

import re
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import TypeGuard

import numpy as np

from unsmear.formats import event_lists
from unsmear.formats.arrays.numpy_files import arrays, as_floats, contents
from unsmear.formats.event_lists import EventList
from unsmear.formats.files import File, printable, shown
from unsmear.formats.findings import Document, FoundReading, Notes
from unsmear.formats.forms import DetectorForm, Form, MeasurementForm, SpectrumForm
from unsmear.formats.headings import AXIS_ROLES, heading
from unsmear.formats.tables import readings, responses, spectra, times
from unsmear.formats.tables.stated_axis import StatedAxis
from unsmear.formats.tables.table import Column, InputTable
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import listing
from unsmear.foundation.models import Input
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.spectrum import Spectrum

# The fields of a measurement that no column of a table stands for.
_SINGLE_FIELDS = ("name", "monitor_unit", "channel_unit", "measured_at", "n_lost", "covariance")
_RESCALED = re.compile(r"%|(?<![a-z])(percent|pct|log|lg|ln|m?m\W?2|barns?)(?![a-z])", re.I)
_SMALL_ARRAY_BYTES = 4096


def read_detector(file: File, form: DetectorForm, notes: Notes) -> Document:
    given = contents(file)
    notes.headings += given
    matrices = [n for n in given if _has_shape(given[n], 2) and heading(n).likely != "error"]
    names = {"response": matrices[0]} if len(matrices) == 1 else {}
    if names and given.keys() == {"arr_0", "arr_1"}:
        names["energies"] = "arr_1" if matrices == ["arr_0"] else "arr_0"
    for name in given:
        field = None if name in names.values() else _detector_field(name)
        if field and names.setdefault(field, name) != name:
            both = f"{shown(names[field])} and {shown(name)}"
            raise file.error(f"{both} may both be '{field}'; keep one of them")
    for name in (name for name in names.values() if _RESCALED.search(name)):
        raise file.error(f"{shown(name)} is rescaled; give the plain numbers, and areas in cm²")
    found = {field: given[name] for field, name in names.items()}
    if area := heading(names.get("response", "")).unit("area"):
        found.setdefault("response_unit", area)
    unknown = [name for name in given if name not in names.values()]
    # A misspelt field might change the numbers, so the model gets to refuse it.
    found |= {name: given[name] for name in unknown if _is_misspelt(name, Detector)}
    _note_unread(file, unknown, notes)
    notes.record(file, "arrays", listing(f"{shown(n)}: {field}" for field, n in names.items()))
    matrix = found.get("response")
    if not _has_shape(matrix, 2) or "centroids" in found:
        return found
    if isinstance(sizes := found.get("channels"), np.ndarray):
        length = heading(names["channels"]).unit("length") or ""
        found["channels"] = [f"{size:g}{length}" for size in sizes.ravel()]
    if unit := heading(names.get("channel_edges", "")).energy_unit:
        found.setdefault("channel_unit", unit)
    field = next((field for field in ("edges", "energies") if field in found), None)
    points = found[field] if field else form.energies if form.edges is None else form.edges
    is_edges = field == "edges" or (field is None and form.edges is not None)
    as_in_json = (
        form.orientation is None
        and all(name == field or field == "channels" for field, name in names.items())
        and getattr(points, "shape", None) == (matrix.shape[1] + is_edges,)
    )
    if as_in_json or not _has_shape(points, 1):
        return found
    axis = None
    if field:
        axis = StatedAxis.under(heading(names[field]), points)
        del found[field]
    return {**found, **responses.read(InputTable.of(file, matrix), axis, form, notes).document()}


def _detector_field(name: str) -> str | None:
    title = heading(name)
    if name in Detector.model_fields:
        return name
    if title.role in {"sphere", "name", "channel"}:
        return "channels"
    if title.role not in AXIS_ROLES and not title.has("bins"):
        return None
    is_edges = title.role == "edges" or title.has("bins")
    return "channel_edges" if title.side == "measured" else "edges" if is_edges else "energies"


def read_measurement(file: File, form: MeasurementForm, notes: Notes) -> FoundReading:
    roles = {heading(name).likely for name in arrays(file) if name != "events"}
    is_binned = roles & {"counts", "net_counts", "rates"} and not form.events
    given = contents(file) if is_binned else _single_values(file)
    further = {name: given.pop(name) for name in _SINGLE_FIELDS if name in given}
    table = _table(file, given, Measurement, form, notes)
    if is_binned:
        return replace(readings.read(table, form, notes), further=further)
    lists = _lists(file, {*given, *further})
    apart = [item for item in lists if item.heading.is_background]
    found = event_lists.measurement(file, [i for i in lists if i not in apart], form, notes)
    if apart:
        plain = form.replace(events=None, weights=None, quantity="events")
        found.background = event_lists.measurement(file, apart, plain, notes)
    times.time_events(found, table, form, notes)
    return replace(found, further=further)


def read_spectrum(file: File, form: SpectrumForm, notes: Notes) -> Document:
    given = contents(file)
    if given.keys() <= Spectrum.model_fields.keys():
        return given
    further: Document = {
        name: given.pop(name) for name in ("name", "per", "energy_unit") if name in given
    }
    table = _table(file, given, Spectrum, form, notes)
    if isinstance(per := further.get("per"), str):
        form = form.replace(per=per)
    return {**spectra.read(table, None, form, notes).document(), **further}


def read_lists(file: File, notes: Notes) -> list[EventList]:
    """The lists of a simulation."""
    singles = _single_values(file)
    _note_unread(file, [*singles], notes)
    notes.headings += arrays(file)
    return _lists(file, {*singles})


def _lists(file: File, others: set[str]) -> list[EventList]:
    def load(name: str, _gaps: bool) -> Floats:
        return np.atleast_1d(as_floats(file, loaders[name](), name))

    loaders = arrays(file)
    return [EventList(name, partial(load, name)) for name in loaders if name not in others]


def _single_values(file: File) -> dict[str, object]:
    small = contents(file, _SMALL_ARRAY_BYTES)
    return {name: value for name, value in small.items() if not np.asarray(value).ndim}


def _table(file: File, given: Document, model: type[Input], form: Form, notes: Notes) -> InputTable:
    """Lists as columns, and each single number that may matter as a column of that number."""
    notes.headings += arrays(file)
    lists = {name: np.asarray(value) for name, value in given.items()}
    singles = [name for name, array in lists.items() if not array.ndim]
    idle = [name for name in singles if not (heading(name).likely or _is_misspelt(name, model))]
    _note_unread(file, idle, notes)
    lengths = {len(array) for array in lists.values() if array.ndim} or {1}
    if any(array.ndim > 1 for array in lists.values()) or not max(lengths) - 1 <= min(lengths) > 0:
        shapes = listing(f"{shown(name)} {array.shape}" for name, array in lists.items())
        raise file.error(f"must hold lists of one length, with one more edge, but has {shapes}")
    columns = []
    for place, (name, array) in enumerate(lists.items(), 1):
        cells = array if array.ndim else np.full(min(lengths), array)
        column = Column(printable(name), np.full(max(lengths), np.nan), place * array.ndim)
        if name in idle:
            continue
        if array.dtype.kind == "U":
            column.cells = [*map(printable, cells.tolist()), *[""] * (max(lengths) - len(cells))]
            column.fault = 0, column.cells[0]
        else:
            column.values[: len(cells)] = as_floats(file, cells, name)
        columns.append(column)
    return InputTable(file, columns, np.arange(max(lengths)) + 1).answered(form.columns)


def _is_misspelt(name: str, model: type[Input]) -> bool:
    return bool(get_close_matches(name[:64], model.model_fields, cutoff=0.75))


def _note_unread(file: File, names: list[str], notes: Notes) -> None:
    if names:
        message = f"Not read in {file.base_name}: {listing(map(shown, names))}."
        notes.assume("arrays_not_read", message)


def _has_shape(array: object, dimensions: int) -> TypeGuard[Floats]:
    return isinstance(array, np.ndarray) and array.ndim == dimensions and array.size > 1
