"""From the arguments of `unsmear unfold` to a request, and from its faults back to flags."""

import glob
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unsmear.foundation.errors import InputError
from unsmear.foundation.questions import Question
from unsmear.inputs.request import InputKind
from unsmear_client.answers import Json
from unsmear_client.commands.common import CommandError
from unsmear_client.commands.flags import Part, flag_for, flag_values
from unsmear_client.commands.questions import as_lines
from unsmear_client.encoding import files_below, is_hidden
from unsmear_client.errors import BadInputError

Files = Sequence[tuple[str, bytes]]
Loader = Callable[[InputKind, Files, Mapping[str, str]], Any]
"""Turns files and form fields into what a request takes: the object, or its id."""


@dataclass(frozen=True)
class InputArgument:
    """One input: files with their form fields, or else a name or an id."""

    kind: InputKind
    files: list[tuple[str, Path]]
    fields: dict[str, str]
    reference: str | None = None

    def load(self, load: Loader) -> Any:
        if self.reference is not None:
            return self.reference
        contents = [(name, content_of(path)) for name, path in self.files]
        with faults_as_flags(self.kind):
            return load(self.kind, contents, self.fields)


@dataclass(frozen=True)
class UnfoldArguments:
    method: str
    labels: dict[str, str]
    options: Json
    inputs: list[InputArgument]

    def paths(self) -> list[Path]:
        return [path for given in self.inputs for _, path in given.files]

    def request(self, load: Loader) -> Json:
        loaded = {given.kind: given.load(load) for given in self.inputs}
        start = {"initial_spectrum": loaded.pop("spectrum")} if "spectrum" in loaded else {}
        options = self.options | start
        return {"method": self.method, "labels": self.labels, "options": options} | loaded


def content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CommandError(f"{error.filename}: {error.strerror}") from None


def input_argument(
    kind: InputKind, texts: Sequence[str], is_survey: bool = False
) -> Iterator[InputArgument]:
    """The input that the texts name, if any. A file goes before a stored input of its name."""
    fields = flag_values(kind)
    # Names and ids hold none of these characters, so a text with one is a mistyped file.
    is_reference = len(texts) == 1 and not set("./\\*?") & set(texts[0])
    if is_survey:
        yield InputArgument(kind, _survey_files(texts), fields)
    elif texts and not (is_reference and not Path(texts[0]).exists()):
        files = [(path.name, path) for text in texts for path in _files(text)]
        yield InputArgument(kind, files, fields)
    elif fields:
        flag = flag_for(kind, next(iter(fields)))
        raise CommandError(f"{flag} describes a file, but no {kind} file is given")
    elif texts:
        yield InputArgument(kind, [], {}, texts[0])


def with_background(measurement: InputArgument, texts: Sequence[str]) -> InputArgument:
    """A text that is a file joins the upload. Others name histograms, patterns or spheres."""
    if not texts:
        return measurement
    if measurement.reference is not None:
        raise CommandError("--background needs the measurement as a file")
    files = list(measurement.files)
    if len(texts) > 1 or not Path(texts[0]).is_file():
        field = ", ".join(texts)
    else:
        path = Path(texts[0])
        name = next((name for name, listed in files if listed.resolve() == path.resolve()), None)
        if name is None:
            is_taken = any(listed.name == path.name for _, listed in files)
            # In a survey, it lies in the folder that all the others share.
            top = files[0][0].rpartition("/")[0].partition("/")[0] if files else ""
            name = f"{top}/" * bool(top) + "background_" * is_taken + path.name
            files.append((name, path))
        field = json.dumps([name.rpartition("/")[2]])
    return InputArgument("measurement", files, measurement.fields | {"background": field})


@contextmanager
def faults_as_flags(part: Part | None = None) -> Iterator[None]:
    """Name the flag that would settle a fault in the form of ``part``, or in the request."""
    try:
        yield
    except (InputError, BadInputError) as error:
        head, _, rest = error.field.partition(".")
        flag = flag_for(part, head) if part else flag_for(head, rest.partition(".")[0])
        if part == "curve" and head == "file":
            flag = "--weighting-curve"
        if head == "labels":
            flag = "--label"
        field = flag or (part if head == "file" else error.field)
        message = f"{field}: {error.cause}" if field else error.cause
        asked = as_lines(Question.model_validate(error.question or {}), flag or error.field)
        raise CommandError(message, more=asked) from None


def _survey_files(texts: Sequence[str]) -> list[tuple[str, Path]]:
    """Each with the folders that tell it from the others, and the one that they all lie in."""
    found = []
    for text in texts:
        for path in [Path(text)] if Path(text).is_dir() else _files(text):
            found += files_below(path) if path.is_dir() else [path]
    if not found:
        raise CommandError(f"there are no files in '{texts[0]}'")
    # Links are not followed, so that the names stay those that the caller sees.
    paths = [Path(os.path.abspath(path)) for path in found]  # noqa: PTH100
    top = Path(os.path.commonpath([path.parent for path in paths])).parent
    return [(path.relative_to(top).as_posix(), path) for path in paths]


def _files(text: str) -> list[Path]:
    path = Path(text)
    if path.is_dir():
        return sorted(p for p in path.iterdir() if p.is_file() and not is_hidden(p.name))
    # No shell on Windows expands a pattern.
    matches = [text] if path.exists() else sorted(glob.glob(text))  # noqa: PTH207
    if not matches:
        raise CommandError(f"there is no file '{text}'")
    return [Path(match) for match in matches]
