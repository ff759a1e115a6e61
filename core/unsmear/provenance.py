"""Where a result's inputs came from."""

from collections.abc import Iterator
from typing import Any

from unsmear import __version__
from unsmear.model import Assumption, Input, Model
from unsmear.result import Provenance


def provenance_of(request: Model, seed: int | None) -> Provenance:
    inputs = dict(_inputs(request))
    return Provenance(
        version=__version__,
        seed=seed,
        input_hashes={path: item.digest for path, item in inputs.items()},
        input_names={path: item.name for path, item in inputs.items() if item.name},
        input_files={path: item.files for path, item in inputs.items() if item.files},
    )


def notes_of(request: Model) -> list[Assumption]:
    """What reading the inputs' files took for granted."""
    return [note for _, item in _inputs(request) for note in item.notes or ()]


def _inputs(value: Any, path: str = "") -> Iterator[tuple[str, Input]]:
    if isinstance(value, Input):
        yield path.lstrip("."), value
    if isinstance(value, Model):
        for field in ("detector", "simulation", "measurement", "background", "inputs", "options"):
            yield from _inputs(vars(value).get(field), f"{path}.{field}")
        yield from _inputs(vars(value).get("initial_spectrum"), f"{path}.initial_spectrum")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _inputs(item, f"{path}.{index}")
