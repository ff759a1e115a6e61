"""Whatever the bytes, a reader gives an input or an InputError; and tables keep their numbers."""

import contextlib
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unsmear import InputError
from unsmear.formats import FORMS
from unsmear.formats.instruments.umg import write_flu

ROOT = Path(__file__).parents[2]
SEEDS = [
    ("detector", "a.csv", "E (MeV),3in,5in\n1e-8,1,2\n1e-4,3,4\n1,5,6\n"),
    ("detector", "a.csv", "sphere;energy;response\na;1;2,5\na;2;3\nb;1;4\nb;2;5\n"),
    ("detector", "a.rsp", "0.5\n1 2 0 1\n0.1 0.2\n2 3 0 1.5\n0.3 0.4 0.5\n"),
    ("detector", "a.fmt", "a\nb\n3 1\n1 2 3\n0\n1\nc d\n1.0 cm^2 0 0 3 1 1 0\n4 5\n"),
    (
        "measurement",
        "a.txt",
        "Title\nsphere\tcounts\ttime\tbg\tbg time\n3in\t5\t6\t1\t9\n5in\t7\t8\t2\t9\n",
    ),
    ("measurement", "a.ibu", "t\n2 0\na 0 9 3 1 1 1\nb 1 8 2 1 1 2\n"),
    ("measurement", "a.phs", "t\n1 1\n1 2 2 3\n1 5 2\n2 6 2\n"),
    ("simulation", "a.csv", "truth,measured,w\n1.5,2,1\n3,,2\n"),
    ("spectrum", "a.csv", "low,high,flux\n1,2,3\n2,3,4\n"),
    ("spectrum", "a.flu", write_flu([1, 2, 3], [4, 5], None, "eV", "t").decode()),
]
PIECES = st.sampled_from([*',;\t \n"-.e#019', "", "nan", "1e999", "energy", "bare", "\0", "²"])
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES), min_size=1, max_size=4)


@pytest.mark.parametrize(("kind", "name", "text"), SEEDS)
def test_a_file_cut_anywhere_never_crashes_its_reader(upload, kind, name, text):
    assert upload(kind, {name: text}).name == name
    for length in range(len(text)):
        with contextlib.suppress(InputError):
            upload(kind, {name: text[:length]})


@pytest.mark.parametrize(("kind", "name", "text"), SEEDS)
@given(edits=EDITS)
def test_an_edited_file_never_crashes_its_reader(upload, kind, name, text, edits):
    for share, length, piece in edits:
        at = int(share * len(text))
        text = text[:at] + piece + text[at + length :]
    with contextlib.suppress(InputError):
        found = upload(kind, {name: text})
        assert type(found).from_bytes(found.to_bytes()) == found


@pytest.mark.parametrize(("kind", "name", "text"), [SEEDS[i] for i in (0, 4, 7, 8)])
@given(data=st.data())
def test_no_form_field_crashes_a_reader(upload, kind, name, text, data):
    names = st.sampled_from(sorted(FORMS[kind].model_fields))
    values = st.text(max_size=5) | st.sampled_from(["1", "1,2", "a=1", "[]", "{}", "[[1]]", "-"])
    with contextlib.suppress(InputError):
        assert upload(
            kind, {name: text}, **data.draw(st.dictionaries(names, values, max_size=2))
        ).files


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(0, 1e9)), min_size=1, max_size=20),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.sampled_from(["{!r}", "{:.17e}", '"{!r}"']),
)
def test_a_table_keeps_every_digit_or_asks(upload, rows, marks, spelling):
    separator, decimal = marks
    cells = [[spelling.format(x).replace(".", decimal) for x in row] for row in rows]
    text = "\n".join(separator.join(row) for row in [["truth", "measured"], *cells])
    mark = {".": "point", ",": "comma"}[decimal]
    found = upload("simulation", text, missing_value="-", decimal=mark)
    assert np.column_stack([found.truth, found.measured]).tolist() == [list(row) for row in rows]
    with contextlib.suppress(InputError):
        assert upload("simulation", text, missing_value="-") == found


WORDS = "sphere counts rate error time bg unit energy low high index response fluence true measured"
HEADINGS = st.sampled_from(
    [*WORDS.split(), "", "dead time %", "3in", "5in error", "1", "ch \\ E", "x"]
)
CELLS = st.sampled_from(["0", "1", "2", "3", "1e-9", "", "3in", "a", "5 min", "2%", "cps", "-1"])


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(FORMS)),
    st.lists(st.tuples(HEADINGS, CELLS, CELLS, CELLS), min_size=1, max_size=4),
    st.booleans(),
    st.sampled_from(["", "#1=-", "-, -", "name, counts"]),
)
def test_no_mixture_of_columns_crashes_a_reader(upload, kind, columns, across, given):
    rows = columns if across else zip(*columns, strict=True)
    with contextlib.suppress(InputError):
        assert upload(kind, "\n".join(map(",".join, rows)), columns=given).choices


def test_the_examples_are_what_their_script_writes_and_need_no_form(upload, tmp_path):
    runpy.run_path(str(ROOT / "examples" / "generate.py"))["main"](tmp_path)
    kinds = {"scintillator_response.csv": "detector", "simulation.csv": "simulation"}
    kinds |= {"foil_response.csv": "detector", "foil_calculation.csv": "spectrum"}
    for path in tmp_path.iterdir():
        assert path.read_text() == (ROOT / "examples" / path.name).read_text()
        if path.name != "survey.csv":  # The manual's page on surveys reads that one.
            assert upload(kinds.get(path.name, "measurement"), path.read_bytes()).files


def test_the_manual_names_every_form_field():
    page = (ROOT / "docs" / "formats.md").read_text()
    assert not {f for form in FORMS.values() for f in form.model_fields if f"`{f}`" not in page}


def test_importing_the_readers_loads_no_parser_library():
    heavy = {"uproot", "SpecUtils", "python_calamine", "scipy"}
    code = f"import sys, unsmear.formats; print(*sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
