"""ROOT, HEPData, workbooks and `hist` objects, read back with other people's readers."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import uproot
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from pypdf import PdfReader
from python_calamine import CalamineWorkbook

from tests.exports.results import HOSTILE, RECORD, made_up, with_everything
from unsmear.exports import formats_for, histograms, render
from unsmear.results.presentation import present

FULL = with_everything(made_up(6, unconstrained_bins=[0]))
GRID = with_everything(made_up(6, dimensions=2, axes=[[0, 1, 3], [0, 2, 4, 9]]))
SHAPES = {
    "sources and checks": FULL,
    "an open last bin": FULL.replace(open_ended=[True]),
    "a grid": GRID.replace(open_ended=[False, True]),
    "cells": made_up(5, dimensions=4),
    "one bin and no intervals": made_up(1, 1, intervals=False),
    "an upper limit": FULL.replace(verdict="upper_limit"),
}


def root_file(result):
    return uproot.open(io.BytesIO(render(result, "root", RECORD)))


def hepdata_files(result):
    with zipfile.ZipFile(io.BytesIO(render(result, "hepdata", RECORD))) as archive:
        texts = {name: archive.read(name) for name in archive.namelist() if name.endswith("yaml")}
    return {name: list(yaml.load_all(text, yaml.CSafeLoader)) for name, text in texts.items()}


def sheets(result):
    file = io.BytesIO(render(result, "xlsx", RECORD))
    book = CalamineWorkbook.from_filelike(file)
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }


def test_the_root_file_reads_back_equal_and_its_sources_add_up_to_the_covariance():
    with root_file(FULL) as file:
        assert_array_equal(file["spectrum"].values(), FULL.spectrum)
        assert_array_equal(file["spectrum"].axis().edges(), FULL.edges)
        assert_allclose(file["spectrum"].errors(), FULL.bootstrap_std, rtol=1e-15)
        assert_array_equal(file["ci_low"].values(), FULL.ci_low)
        assert_array_equal(file["covariance"].values(), FULL.covariance())
        assert_array_equal(file["smearing"].values(), FULL.smearing.matrix)
        assert_array_equal(file["sources/JES/shift"].values(), FULL.shifts["JES"][0])
        folders = file["sources"].keys(recursive=False, cycle=False)
        assert [file[f"sources/{name}/covariance"].title for name in folders] == list(FULL.shifts)
        parts = sum(file[f"sources/{name}/covariance"].values() for name in folders)
        assert_allclose(parts + file["covariance_other"].values(), FULL.covariance())
        assert json.loads(file["integrals"])["h10"]["value"] == 1000
        assert ["label", "key4", HOSTILE[4]] in json.loads(file["description"])


@pytest.mark.parametrize("name", SHAPES)
def test_the_root_file_holds_the_librarys_histograms(name):
    with root_file(SHAPES[name]) as file:
        for path, histogram in histograms(SHAPES[name]).items():
            read = file[path].to_hist()
            assert_array_equal(read.values(), histogram.values())
            assert_array_equal(read.variances(), histogram.variances())
            for ours, theirs in zip(histogram.axes, read.axes, strict=True):
                assert_array_equal(ours.edges, theirs.edges)


def test_a_grid_is_a_histogram_whose_last_axis_runs_fastest():
    spectrum = histograms(GRID)["spectrum"]
    assert spectrum[2j, 1j].value == GRID.spectrum[3]
    assert spectrum[0.5j, 5j].value == GRID.spectrum[2]


def test_of_many_bins_the_covariance_comes_as_its_factor():
    result = made_up(1001, lethargy=False)
    with root_file(result) as file:
        assert "covariance" not in file
        assert_array_equal(file["covariance_factor"].values(), result.covariance_factor)


VALIDATE = """
import sys
from hepdata_validator.full_submission_validator import FullSubmissionValidator

for archive in sys.argv[1:]:
    validator = FullSubmissionValidator()
    print(validator.validate(archive=archive))
    for file in validator.get_messages():
        validator.print_errors(file)
"""


def test_hepdatas_own_validator_accepts_every_submission(tmp_path):
    """In a process of its own, since it leaves files open and raises warnings."""
    archives = [tmp_path / f"{name}.zip" for name in SHAPES]
    for archive, result in zip(archives, SHAPES.values(), strict=True):
        archive.write_bytes(render(result, "hepdata", RECORD))
    said = subprocess.check_output([sys.executable, "-c", VALIDATE, *archives], text=True)
    assert said.splitlines() == ["True"] * len(SHAPES)


def test_hepdatas_tables_rebuild_the_covariance_source_by_source():
    result = with_everything(made_up(6, open_ended=[True]))
    files = hepdata_files(result)
    (table,), (other,), (whole,) = (
        files[f"{name}.yaml"] for name in ("spectrum", "covariance_other", "covariance")
    )
    assert table["independent_variables"][0]["values"][-1] == {
        "low": result.edges[-2],
        "high": np.inf,
    }
    cells = table["dependent_variables"][0]["values"]
    assert [cell["value"] for cell in cells] == result.spectrum.tolist()
    assert [error["label"] for error in cells[0]["errors"]][:2] == ["other", "JES"]
    shifts = np.array([[e["asymerror"]["plus"] for e in cell["errors"][1:]] for cell in cells])
    rest, total = (
        np.reshape([cell["value"] for cell in each["dependent_variables"][0]["values"]], (6, 6))
        for each in (other, whole)
    )
    assert_allclose([cell["errors"][0]["symerror"] ** 2 for cell in cells], np.diag(rest))
    assert_allclose(rest + shifts @ shifts.T, result.covariance())
    assert_array_equal(total, result.covariance())


def test_errors_that_would_overfill_a_hepdata_table_are_given_as_their_total():
    result = made_up(700)
    rows = result.covariance_factor
    result = result.replace(shifts={f"{at}{'x' * 120}": rows[[at]] for at in range(40)})
    (table,) = hepdata_files(result)["spectrum.yaml"]
    (error,) = table["dependent_variables"][0]["values"][3]["errors"]
    assert error == {"label": "total", "symerror": pytest.approx(np.linalg.norm(rows[:, 3]))}


def test_the_workbook_holds_numbers_as_numbers_and_text_as_text():
    book = sheets(FULL)
    assert [row[2] for row in book["About"] if row[0] == "label"] == HOSTILE
    assert book["Shifts by source"][0][1:] == ["JES", "=a/b;1 (1)", "=a/b;1 (2)", "=a:b;1"]
    with zipfile.ZipFile(io.BytesIO(render(FULL, "xlsx", RECORD))) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
    columns = {name: values for name, *values in zip(*book["Spectrum"], strict=True)}
    assert_allclose(columns["spectrum"], FULL.spectrum, rtol=1e-15)
    assert_allclose(np.array(book["Covariance"][1:])[:, 1:], FULL.covariance(), rtol=1e-15)
    dose = dict(zip(book["Integrals"][0], book["Integrals"][3], strict=True))
    assert (dose["quantity"], dose["unit"]) == ("H*(10)", "µSv/h")
    assert [dose["value"], dose["expanded_uncertainty"]] == pytest.approx([3.6, 0.504])
    parts = [row[3] for row in book["Budget"] if row[:2] == ["h10", ""]]
    assert np.hypot(*parts) == pytest.approx(0.252)


def everything_in(result, format):
    """All that a reader of the file can see, but for its pictures."""
    if format == "root":
        with root_file(result) as file:
            found = file.items(filter_classname=["TH*", "TObjString"])
            return [
                each if isinstance(each, str) else (each.values().tolist(), each.errors().tolist())
                for _, each in found
            ]
    if format == "pdf":
        pages = PdfReader(io.BytesIO(render(result, format, RECORD))).pages
        return [page.extract_text() for page in pages]
    readers = {"hepdata": hepdata_files, "xlsx": sheets}
    return readers[format](result) if format in readers else render(result, format, RECORD)


def refitted(result):
    """With the same limits, and other values."""

    def moved(integrals):
        changes = {"value": 0.123, "standard_uncertainty": 0.456, "budget": {"gain": 1}}
        return {name: each.replace(**changes) for name, each in integrals.items()}

    per_bin = ("spectrum", "bootstrap_mean", "bootstrap_std", "covariance_factor")
    return result.replace(
        **{name: 0.3 * values for name in per_bin if (values := getattr(result, name)) is not None},
        integrals=moved(result.integrals),
        groups={name: moved(each) for name, each in result.groups.items()},
        shifts={name: 0.3 * rows for name, rows in (result.shifts or {}).items()},
        cross_checks={
            name: each.replace(spectrum=0.3 * each.spectrum, integrals=moved(each.integrals))
            for name, each in (result.cross_checks or {}).items()
        },
    )


@pytest.mark.parametrize("intervals", [True, False])
def test_no_export_of_an_upper_limit_depends_on_what_was_fitted(intervals):
    result = FULL if intervals else made_up(6, intervals=False)
    limits = result.replace(verdict="upper_limit")
    formats = [format for format in formats_for(limits) if format != "json"]
    assert len(formats) == (7 if intervals else 4)
    # The pictures are slow to draw, and hold only the presentation, which is compared below.
    for format in formats if intervals else ["csv", "xlsx"]:
        assert everything_in(limits, format) == everything_in(refitted(limits), format), format
    assert present(limits, RECORD).to_json() == present(refitted(limits), RECORD).to_json()
    assert everything_in(result, "csv") != everything_in(refitted(result), "csv")


def test_the_limits_of_an_upper_limit_are_there_under_that_name():
    limits = SHAPES["an upper limit"]
    assert histograms(limits).keys() == {"upper_limit", "constrained"}
    assert_array_equal(histograms(limits)["upper_limit"].values(), limits.ci_high)
    assert "upper_limit" in sheets(limits)["Integrals"][0]
    assert b"# integral,h10,,0.0,1200.0,pSv/s" in render(limits, "csv", RECORD)
    title, _, _, *rows = render(limits, "flu", RECORD).decode().splitlines()
    assert title.startswith("UPPER LIMIT")
    assert_array_equal(np.loadtxt(rows)[:-1, 1:].T, [0 * limits.ci_high, limits.ci_high])
    assert present(limits, RECORD).key_figures[0].value == "< 4.4"
