"""Where a result's inputs came from."""

from collections.abc import Iterator
from typing import cast

from unsmear import __version__
from unsmear.model import Assumption, Input, Model
from unsmear.result import Provenance

_PLACES = {
    "detector",
    "simulation",
    "measurement",
    "background",
    "inputs",
    "options",
    "initial_spectrum",
}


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


def _inputs(model: Model, prefix: str = "") -> Iterator[tuple[str, Input]]:
    for field, value in vars(model).items():
        if value is None or field not in _PLACES:
            continue
        if field == "inputs":
            for index, pair in enumerate(value):
                yield from _inputs(pair, f"inputs.{index}.")
        elif isinstance(value, Model):
            if field != "options":
                yield prefix + field, cast(Input, value)
            yield from _inputs(value, f"{prefix}{field}.")
