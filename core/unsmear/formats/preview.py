"""What an upload's files look like to the readers, whether or not they can be read yet."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unsmear.formats.dispatch import read
from unsmear.formats.files import File
from unsmear.formats.findings import Notes
from unsmear.formats.forms import MeasurementForm
from unsmear.formats.instruments import analysers, spheres
from unsmear.formats.surveys import read_survey
from unsmear.formats.tables.table import InputTable
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Choice
from unsmear.foundation.questions import ColumnInQuestion
from unsmear.inputs.request import InputKind

Kind = Literal[InputKind, "survey"]
_MOST_TABLES = 2
_MOST_COLUMNS = 40
_MOST_SUMMED_FILES = 40


@dataclass(frozen=True)
class TablePreview:
    file: str
    n_rows: int
    n_columns: int
    columns: list[ColumnInQuestion]
    """The first ones."""


@dataclass(frozen=True)
class PulseHeights:
    """The sum of the spheres' analyser spectra, on which to pick a region of interest."""

    first_channel: int
    counts: list[float]


@dataclass(frozen=True)
class SphereFiles:
    """Of an upload that has an analyser file for each sphere."""

    others: list[str]
    """The names of the files that are no analyser's."""
    backgrounds: list[str]
    """The names that mark a file as a background."""
    pulse_heights: PulseHeights | None


@dataclass(frozen=True)
class Preview:
    tables: list[TablePreview]
    spheres: SphereFiles | None
    roles: list[Choice]
    """The sphere that each file is taken for, as its `signal` or its `background`."""


def preview(kind: Kind, files: Sequence[File], fields: Mapping[str, str]) -> Preview:
    """As far as reading gets. What stops it is for ``read`` to tell."""
    notes, of_spheres = Notes(), None
    with suppress(InputError):
        if kind in {"measurement", "survey"}:
            of_spheres = _sphere_files(files, MeasurementForm.parse(fields))
    if kind == "measurement" and of_spheres and (heights := of_spheres.pulse_heights):
        # Any region will do to learn the files' spheres.
        fields = {**fields, "roi": f"{heights.first_channel}-{heights.first_channel}"}
    with suppress(InputError):
        if kind == "survey":
            read_survey(files, fields, notes)
        else:
            read(kind, files, fields, notes)
    tables = [_table(table) for table in list(notes.tables.values())[:_MOST_TABLES]]
    roles = [choice for choice in notes.choices if choice.subject in {"signal", "background"}]
    return Preview(tables, of_spheres, roles)


def _sphere_files(files: Sequence[File], form: MeasurementForm) -> SphereFiles | None:
    if not spheres.are_spheres(files, form):
        return None
    runs = [file for file in files if analysers.is_analyser_file(file, form)]
    others = [file.name for file in files if file not in runs]
    backgrounds = [file.name for file in runs if spheres.marks_background(file)]
    with suppress(InputError):
        return SphereFiles(others, backgrounds, _summed(runs[:_MOST_SUMMED_FILES], form))
    return SphereFiles(others, backgrounds, None)


def _table(table: InputTable) -> TablePreview:
    columns = [column.listed() for column in table.columns[:_MOST_COLUMNS]]
    return TablePreview(table.file.base_name, len(table), len(table.columns), columns)


def _summed(files: Sequence[File], form: MeasurementForm) -> PulseHeights | None:
    runs = [analysers.pick(file, form, Notes(), analysers.NONE)[0] for file in files]
    longest = max(runs, key=lambda run: len(run.counts))
    axis = longest.first_channel, len(longest.counts)
    if axis[1] == 1:
        return None
    alike = [run.counts for run in runs if (run.first_channel, len(run.counts)) == axis]
    return PulseHeights(longest.first_channel, np.sum(alike, axis=0).tolist())
