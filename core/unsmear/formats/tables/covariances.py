"""A covariance or correlation matrix, from a second file or from a sheet beside the values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unsmear.axes.channels import channel_key
from unsmear.formats.files import File, shown
from unsmear.formats.findings import Notes
from unsmear.formats.forms import Form
from unsmear.formats.headings import heading
from unsmear.formats.tables.loading import read_table
from unsmear.formats.tables.stated_axis import pass_row_numbers
from unsmear.formats.tables.workbooks import sheet_names
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError, listing

_MARK = re.compile(r"(?i)(?<![a-z])([ck]ovar[a-z]*|cov|[ck]orr[eé]la[a-z]*)(?![a-z])")
_RESCALED = re.compile(r"(?i)%|(?<![a-z])(rel|relative?|percent|frac[a-z]*)(?![a-z])")


class StatedMatrix(NamedTuple):
    file: File
    values: Floats
    names: list[str] | None
    is_correlation: bool

    def covariance(self, names: Sequence[str] | None, size: int, errors: Floats | None) -> Floats:
        """Absolute, for so many values in their file's order, which may have ``errors`` too."""
        file, matrix = self.file, self.values
        if len(matrix) != size:
            raise file.error(f"has {len(matrix)} rows, but there are {size} values")
        if self.names and names:
            places = {channel_key(name): index for index, name in enumerate(self.names)}
            if absent := [shown(name) for name in names if channel_key(name) not in places]:
                raise file.error(f"has no row for {listing(absent)}")
            order = [places[channel_key(name)] for name in names]
            matrix = matrix[np.ix_(order, order)]
        if self.is_correlation:
            if errors is None:
                raise file.error("holds correlations, which need uncertainties beside the values")
            return np.asarray(matrix / matrix[0, 0] * np.outer(errors, errors))
        if errors is not None and not np.allclose(np.diag(matrix), errors**2, rtol=0.1, atol=0):
            raise file.error("its diagonal is not the square of the values' uncertainties")
        return matrix


def take_matrix(
    files: Sequence[File], wanted: str | None, form: Form, notes: Notes
) -> tuple[Sequence[File], StatedMatrix | None]:
    """The other files, and the matrix in the file or sheet that is named as one."""
    places: dict[str, tuple[File, str | None]] = {}
    if len(files) > 1:
        places = {file.base_name: (file, None) for file in files}
    if wanted == "-":
        notes.record(files[0], "covariance", "none")
        return files, None
    if len(sheets := sheet_names(files[0]) if len(files) == 1 else []) > 1:
        places = {name: (files[0], name) for name in sheets}
    names = [name for name in places if wanted or _MARK.search(name)]
    if not names:
        if wanted:
            raise InputError("covariance", "names a second file or a sheet, but there is none")
        return files, None
    name = names[notes.choose(files[0], "covariance", wanted, names, "covariance matrix")]
    file, sheet = places[name]
    matrix = _read(file, name, Form(decimal=form.decimal, sheet=sheet), notes)
    return [other for other in files if sheet or other is not file], matrix


def _read(file: File, name: str, form: Form, notes: Notes) -> StatedMatrix:
    own = Notes()  # Its headings are names, which say nothing of what the upload looks like.
    table = read_table(file, form, own)
    if len(table.numeric()) == len(table) + 1:
        pass_row_numbers(table, unheaded_too=True)
    columns = table.numeric()
    if len(columns) != len(table):
        raise file.error(f"a covariance is square, but this is {len(table)} × {len(columns)}")
    if rescaled := next((text for text in (name, *table.title) if _RESCALED.search(text)), None):
        raise file.error(f"{shown(rescaled)} may be relative; give the absolute covariance")
    values = np.array([table.numbers(column, gaps=True) for column in columns]).T
    down = next((column.cells for column in table.unread() if column.cells), None)
    across = [column.text for column in columns]
    is_named = all(across) and not any(heading(text).likely == "index" for text in across)
    keys = [[channel_key(name) for name in names] for names in (down or [], across)]
    if len({*keys[0]}) == len(values) and {*keys[0]} == {*keys[1]}:
        places = {key: index for index, key in enumerate(keys[1])}
        values = values[:, [places[key] for key in keys[0]]]
    values = np.where(np.isnan(values), values.T, values)  # Often only one triangle is printed.
    for row, at in np.argwhere(np.isnan(values))[:1]:
        raise file.error(f"has no value in row {row + 1} and column {at + 1} of its matrix")
    diagonal = np.diag(values)
    is_correlation = len(values) > 1 and any((diagonal == one).all() for one in (1, 100, 1000))
    if is_correlation and diagonal[0] == 1 and not re.search("(?i)[ck]orr", name):
        raise file.error("has 1 all along its diagonal; if it holds correlations, name it so")
    is_correlation &= bool(re.search("(?i)[ck]orr", name))
    if not is_correlation and re.search("(?i)[ck]orr[eé]l", name):
        raise file.error("is named as a correlation matrix, but its diagonal is not 1")
    notes.choices += own.choices
    return StatedMatrix(file, values, down or (across if is_named else None), is_correlation)
