"""A .npz file as an input's fields. Its arrays have the API's names, or names that say as much."""

from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np

from unsmear.detector import Detector
from unsmear.errors import listing
from unsmear.formats import responses
from unsmear.formats.axes import Axis
from unsmear.formats.files import File, Found, Notes, shown
from unsmear.formats.forms import DetectorForm, Form
from unsmear.formats.headings import heading
from unsmear.formats.numpy_files import arrays, contents
from unsmear.formats.quantities import as_maps
from unsmear.formats.table import Table
from unsmear.measurement import Measurement
from unsmear.model import Input
from unsmear.spectrum import Spectrum

_NAMES = dict.fromkeys(("sphere", "name", "channel"), "channels")
_READINGS = {
    **{role: role for role in ("counts", "net_counts", "rates", "live_time", "real_time")},
    **{"time": "live_time", "error": "uncertainties", "edges": "channel_edges", **_NAMES},
}


def read_detector(file: File, form: DetectorForm, notes: Notes) -> Found:
    given = contents(file)
    matrices = [name for name, array in given.items() if np.ndim(array) == 2]
    known = {"response": matrices[0]} if len(matrices) == 1 else {}
    roles = {"edges": "edges", "centre": "energies", "energy": "energies", **_NAMES}
    found, names = _renamed(file, given, Detector, roles, notes, known)
    axis = next(
        (field for field in ("edges", "energies") if np.ndim(found.get(field, 0)) == 1), None
    )
    matrix = found.get("response")
    if axis is None or not isinstance(matrix, np.ndarray) or matrix.ndim != 2 or not matrix.size:
        return found
    as_in_json = matrix.shape[1] == len(found[axis]) - (axis == "edges")
    if as_in_json and (names["response"], names[axis], form.orientation) == (
        "response",
        axis,
        None,
    ):
        return found
    points = found.pop(axis)
    if not isinstance(points, np.ndarray) or len(points) < 2:
        raise file.error(f"{shown(names[axis])} must hold at least two numbers")
    true = Axis(points, "edges" if axis == "edges" else None, heading(names[axis]).energy_unit)
    read = responses.from_table(Table.of(file, matrix), true, form, notes)
    return found | {field: value for field, value in read.items() if value is not None}


def holds_readings(file: File) -> bool:
    roles = {name if name == "events" else heading(name).role for name in arrays(file)}
    return bool(roles & {"events", "counts", "net_counts", "rates"})


def read_measurement(file: File, notes: Notes) -> Found:
    given = contents(file)
    apart = {name: given.pop(name) for name in list(given) if heading(name).is_background}
    found, _ = _renamed(file, given, Measurement, _READINGS, notes)
    if apart:
        kind = "rates" if "rates" in found else "counts"
        found["background"], _ = _renamed(
            file, apart, Measurement, _READINGS | {"values": kind}, notes
        )
    channels = found.pop("channels", None)
    if not isinstance(channels, list) or np.ndim(channels) != 1:
        return found  # Channels that are only numbered are the detector's, in its order.
    for exposure in (found, found.get("background", {})):
        lists = {k: v for k, v in exposure.items() if np.ndim(v) == 1 and len(v) == len(channels)}
        exposure |= as_maps(lists, channels)
    return found


def read_spectrum(file: File, form: Form, notes: Notes) -> Found:
    roles = {"edges": "edges", "energy": "edges", "spectrum": "values", "values": "values"}
    found, names = _renamed(file, contents(file), Spectrum, roles, notes)
    return {"energy_unit": heading(names.get("edges", "")).energy_unit} | found


def _field(name: str, model: type[Input], roles: Mapping[str, str]) -> str | None:
    title = heading(name)
    if name in model.model_fields and name != "background":
        return name
    is_edges = title.has("edges?|bins|bounds|boundaries")
    field = roles.get("edges" if is_edges else title.role or "")
    return "channel_edges" if field == "edges" and title.side == "measured" else field


def _renamed(
    file: File,
    given: Found,
    model: type[Input],
    roles: Mapping[str, str],
    notes: Notes,
    known: Mapping[str, str] = {},
) -> tuple[Found, dict[str, str]]:
    """The arrays by the field that each stands for, and the name that each field had."""
    names, fields = dict(known), model.model_fields
    for name in given:
        field = None if name in known.values() else _field(name, model, roles)
        if field and names.setdefault(field, name) != name:
            raise file.error(f"{shown(names[field])} and {shown(name)} may both be '{field}'")
    unknown = [name for name in given if name not in names.values()]
    # A misspelt field might change the numbers, so the model gets to refuse it.
    misspelt = {n: given[n] for n in unknown if get_close_matches(n[:64], fields, cutoff=0.75)}
    if unknown:
        notes["arrays_not_read"] = f"Not read in {file.base_name}: {listing(map(shown, unknown))}."
    if read := [f"{shown(name)} as '{field}'" for field, name in names.items() if name != field]:
        notes["arrays_renamed"] = f"Arrays of {file.base_name} were read so: {listing(read)}."
    return {field: given[name] for field, name in names.items()} | misspelt, names
