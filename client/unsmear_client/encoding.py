"""Inputs as the bodies of requests."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson

from unsmear_client.answers import Json
from unsmear_client.errors import ClientError
from unsmear_client.histograms import detector_fields, measurement_fields, spectrum_fields

InputKind = Literal["detector", "measurement", "simulation", "spectrum"]
Source = Any
"""An id, a built-in name, a mapping of the API's fields, an array or a histogram."""
File = str | os.PathLike[str] | tuple[str, bytes]
"""A path of a file or a folder, or a name and the content."""
Upload = Callable[[InputKind, Sequence[File], Mapping[str, Any]], str]
"""Takes files and form fields, and gives the id under which they were stored."""

_AS_FIELDS = {
    "detector": detector_fields,
    "measurement": measurement_fields,
    "spectrum": spectrum_fields,
}
_EVENT_LISTS = ("events", "truth", "measured", "weights")
_MANY_EVENTS = 20_000  # Past this, a second call costs less than writing and parsing JSON.


def input_fields(kind: InputKind, source: Source) -> Source:
    if isinstance(source, os.PathLike):
        raise ClientError(f"'{source}' is a file: upload it, and pass the id")
    if hasattr(source, "model_dump"):
        return source.model_dump(exclude_none=True)
    return _AS_FIELDS[kind](source) if kind in _AS_FIELDS else source


def request_fields(request: Mapping[str, Any], upload: Upload | None) -> Json:
    """A request with its histograms spelled out and, given ``upload``, long lists sent ahead."""

    def encoded(kind: InputKind, source: Source) -> Source:
        fields = input_fields(kind, source)
        if upload is not None and (event_file := as_event_file(fields)):
            return upload(kind, [event_file[0]], event_file[1])
        return fields

    body = {name: value for name, value in request.items() if value is not None}
    for kind in ("detector", "simulation", "measurement"):
        if kind in body:
            body[kind] = encoded(kind, body[kind])
    if "measurements" in body:
        body["measurements"] = [encoded("measurement", item) for item in body["measurements"]]
    if "inputs" in body:
        body["inputs"] = [request_fields(pair, upload) for pair in body["inputs"]]
    if "initial_spectrum" in body.get("options", ()):
        start = encoded("spectrum", body["options"]["initial_spectrum"])
        body["options"] = {**body["options"], "initial_spectrum": start}
    return body


def to_json(tree: Any) -> bytes:
    """NaN becomes null, which is how JSON marks a lost event or a fake."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(tree, default=_as_json_value, option=options)


def _as_json_value(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError


def named_contents(file: File) -> list[tuple[str, bytes]]:
    """A folder gives the files in it, at any depth, under their paths from that folder on."""
    if isinstance(file, tuple):
        return [file]
    path = Path(os.path.abspath(file))  # noqa: PTH100
    paths = files_below(path) if path.is_dir() else [path]
    return [(each.relative_to(path.parent).as_posix(), each.read_bytes()) for each in paths]


def files_below(folder: Path) -> list[Path]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in found if not any(map(is_hidden, path.relative_to(folder).parts))]


def is_hidden(name: str) -> bool:
    """Excel keeps a ``~$`` file beside a workbook that is open."""
    return name.startswith((".", "~$")) or name.lower() in {"thumbs.db", "desktop.ini"}


def form_fields(fields: Mapping[str, Any]) -> dict[str, str]:
    return {name: _form_text(value) for name, value in fields.items() if value is not None}


def _form_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode().strip('"')


def as_event_file(source: Any) -> tuple[File, Json] | None:
    """A long event list as an ``.npz`` file and the fields that go with it, if it can be one."""
    if not isinstance(source, Mapping):
        return None
    given = {name: value for name, value in source.items() if value is not None}
    lists = {
        name: np.asarray(given.pop(name)) for name in _EVENT_LISTS if _is_long(given.get(name))
    }
    if "truth" in lists and isinstance(given.get("variations"), Mapping):
        given["variations"] = to_json(_set_aside(given["variations"], lists)).decode()
    numeric = all(values.dtype.kind in "iuf" for values in lists.values())
    if not lists or not numeric or not all(np.isscalar(value) for value in given.values()):
        return None
    if "truth" in lists:
        given["missing_value"] = "-"  # As in JSON, only NaN marks a gap.
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **lists)
    return ("events.npz", content.getvalue()), given


def _set_aside(tree: Mapping[str, Any], lists: dict[str, Any]) -> Json:
    """The tree with a name in place of each array, which joins ``lists`` under that name."""
    named: Json = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            named[key] = _set_aside(value, lists)
        elif value is not None:
            named[key] = f"varied_{len(lists)}"
            lists[named[key]] = _compact(np.asarray(value))
    return named


def _compact(values: Any) -> Any:
    """In single precision wherever the server would keep them so, which halves the upload."""
    if values.dtype != np.float64 or not values.size or values.ndim > 2:
        return values
    ends = [(np.fmin.reduce(each), np.fmax.reduce(each)) for each in np.atleast_2d(values.T)]
    fits = all(1e-20 < max(high, -low) < min(1e30, 1000 * (high - low)) for low, high in ends)
    return values.astype(np.float32) if fits else values


def _is_long(value: Any) -> bool:
    return hasattr(value, "__array__") and np.ndim(value) > 0 and len(value) >= _MANY_EVENTS
