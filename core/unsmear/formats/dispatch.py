"""From files and form fields to an input: which reader takes a file, and what the form adds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import orjson

from unsmear.formats import event_lists, measurements
from unsmear.formats.arrays import archives, root
from unsmear.formats.calculated import spectra as calculated
from unsmear.formats.files import MAX_FILES, File, only, shown
from unsmear.formats.findings import (
    Document,
    Found,
    FoundReading,
    Notes,
)
from unsmear.formats.forms import FORMS, DetectorForm, Form, SimulationForm, SpectrumForm
from unsmear.formats.instruments import umg
from unsmear.formats.likeness import with_likeness
from unsmear.formats.recognition import check_format
from unsmear.formats.tables import responses, spectra
from unsmear.formats.tables.covariances import take_matrix
from unsmear.formats.tables.loading import read_table
from unsmear.formats.tables.stated_axis import table_and_axis
from unsmear.foundation.errors import InputError, listing
from unsmear.foundation.models import Input, Model
from unsmear.inputs.request import INPUT_MODELS, InputKind

# Form fields that point into a file, though the input has a field of the same name.
_POINTERS = {
    *("name", "truth", "measured", "events", "weights", "variations"),
    *("background", "backgrounds", "scale_uncertainty", "covariance"),
}
# These only say how to find numbers, which the file has left in no doubt.
_HARMLESS = {"decimal", "sheet"}
FormT = TypeVar("FormT", bound=Model)


def read(
    kind: InputKind, files: Sequence[File], fields: Mapping[str, str], notes: Notes | None = None
) -> Input:
    """Read an upload. The ``field`` of an ``InputError`` is the one to give, or ``file``."""
    form: Any = parse_form(FORMS[kind], fields)
    return read_with(kind, files, form, notes or Notes())


def parse_form(model: type[FormT], fields: Mapping[str, str]) -> FormT:
    return model.parse({name: text.strip() for name, text in fields.items() if text.strip()})


def read_with(kind: InputKind, files: Sequence[File], form: Form, notes: Notes) -> Input:
    check_files(kind, files, form)
    # Whatever overflows is refused by the input's own checks.
    with np.errstate(all="ignore"), with_likeness(kind, files, notes):
        if any(file.suffix == ".json" for file in files):
            return finish(kind, _json(only(files), notes), files, form, notes)
        return finish(kind, _READERS[kind](files, form, notes), files, form, notes)


def finish(
    kind: InputKind, found: Found | Document, files: Sequence[File], form: Any, notes: Notes
) -> Input:
    """The input, from what its files state and what the form adds."""
    model, stated = INPUT_MODELS[kind], _stated(form)
    names = sorted((stated & model.model_fields.keys()) - _POINTERS)
    given: Document = {field: getattr(form, field) for field in names}
    if isinstance(found, FoundReading):
        names += ["background_live_time", "background_monitor"]
        names += ["channels"] * (found.quantity != "events")
        measurements.complete(found, form, notes)
        given = found.by_channel(given)
    _check_form_is_used(form, names, files[0], notes)
    document = _with_form(found.document() if isinstance(found, Found) else found, given)
    return _validated(model, _with_origin(document, files, form, notes), files, form)


def _stated(form: Form) -> set[str]:
    return {name for name in form.model_fields_set if getattr(form, name) is not None}


def check_files(kind: InputKind, files: Sequence[File], form: Form) -> None:
    if not 1 <= len(files) <= MAX_FILES:
        raise InputError("file", f"send between 1 and {MAX_FILES:,} files, not {len(files):,}")
    for file in files:
        if not file.content or file.content.isspace():
            raise file.error("is empty")
        check_format(file, kind, form)


def _json(file: File, notes: Notes) -> Document:
    try:
        found = orjson.loads(file.text())
    except orjson.JSONDecodeError as error:
        raise file.error(f"is not valid JSON: {error.msg}", error.lineno) from None
    if not isinstance(found, dict):
        raise file.error("must hold one JSON object, with the fields of the API")
    notes.headings += [name for name, value in found.items() if value is not None][:64]
    return found


def _detector(files: Sequence[File], form: DetectorForm, notes: Notes) -> Found | Document:
    readers: dict[str, Callable[[File, DetectorForm, Notes], Found | Document]] = {
        ".fmt": umg.read_fmt,
        ".rsp": umg.read_rsp,
        ".root": root.read_response,
        ".npz": archives.read_detector,
    }
    special = next((readers[file.suffix] for file in files if file.suffix in readers), None)
    if special:
        return special(only(files), form, notes)
    return responses.read(*table_and_axis(files, form, notes), form, notes)


def _spectrum(files: Sequence[File], form: SpectrumForm, notes: Notes) -> Found | Document:
    readers: dict[str, Callable[[File, SpectrumForm, Notes], Found | Document]] = {
        ".flu": umg.read_flu,
        ".root": root.read_spectrum,
        ".npz": archives.read_spectrum,
    }
    special = next((readers[file.suffix] for file in files if file.suffix in readers), None)
    if not form.columns and (code := next(filter(None, map(calculated.code_of, files)), None)):
        return calculated.read(only(files), code, form, notes)
    if special:
        return special(only(files), form, notes)
    files, matrix = take_matrix(files, form.covariance, form, notes)
    return spectra.read(*table_and_axis(files, form, notes), form, notes, matrix)


def _simulation(files: Sequence[File], form: SimulationForm, notes: Notes) -> Found:
    lists: list[event_lists.EventList] = []
    for file in files:
        if file.suffix == ".root":
            lists += root.read_lists(file, form, notes)
        else:
            in_file = (
                archives.read_lists(file, notes)
                if file.suffix == ".npz"
                else event_lists.table_lists(read_table(file, form, notes))
            )
            lists += event_lists.named_after(file, in_file) if len(files) > 1 else in_file
    return event_lists.simulation(files[0], lists, form, notes)


_READERS: dict[InputKind, Callable[[Sequence[File], Any, Notes], Found | Document]] = {
    "detector": _detector,
    "measurement": measurements.read,
    "simulation": _simulation,
    "spectrum": _spectrum,
}


def _check_form_is_used(form: Form, passed_on: list[str], file: File, notes: Notes) -> None:
    """A field that no reader took up would leave the caller believing that it had its effect."""
    used = {"name", *passed_on, *(choice.subject for choice in notes.choices)}
    for field in sorted(_stated(form) - used):
        if field not in _HARMLESS:
            raise file.error(f"'{field}' has no use with this file; drop it", field=field)
        notes.assume("field_not_used", f"'{field}' has no use with {file.base_name}.")
    for key in form.columns if isinstance(form.columns, dict) else ():
        if key not in notes.answered:
            raise file.error(f"has no column {shown(key)}", field="columns")


def _with_form(found: Document, given: Document) -> Document:
    """Fill in what the files do not say. A form that contradicts them is a mistake in one."""
    for field, value in given.items():
        if (stated := found.get(field)) is not None and not _agree(value, stated):
            says = f"'{stated}'"[:80] if isinstance(stated, str | float | int) else "otherwise"
            raise InputError(field, f"the file says {says}; drop this field or correct the file")
    return {**found, **{field: value for field, value in given.items() if found.get(field) is None}}


def _agree(given: Any, stated: Any) -> bool:
    if isinstance(stated, dict) and isinstance(given, float):
        return all(value == given for value in stated.values())
    if isinstance(given, float) and isinstance(stated, np.ndarray):
        return bool((stated == given).all())
    plain = [item.tolist() if isinstance(item, np.ndarray) else item for item in (given, stated)]
    return bool(plain[0] == plain[1])


def _with_origin(found: Document, files: Sequence[File], form: Form, notes: Notes) -> Document:
    sources = [{"name": file.base_name, "sha256": file.sha256} for file in files]
    stated = found.get("name")
    name = (
        files[0].base_name if stated is None or (isinstance(stated, str) and not stated) else stated
    )
    return {
        **found,
        "name": form.name or name,
        "files": sources,
        "notes": notes.assumptions or found.get("notes"),
        "choices": notes.choices or found.get("choices"),
    }


def _validated(model: type[Input], found: Document, files: Sequence[File], form: Form) -> Input:
    try:
        return model.parse(found)
    except InputError as error:
        field = error.field.partition(".")[0]
        if field in _stated(form) or (field in type(form).model_fields and field not in found):
            raise InputError(field, error.cause) from None
        names = listing(file.base_name for file in files)
        raise InputError("file", f"{names}: {error}") from None
