import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.exports.results import RECORD, made_up
from unsmear import InputError, sphere_set
from unsmear.exports import MEDIA_TYPES, Record, formats_for, render
from unsmear.formats import File, read
from unsmear.methods.identification import IdentificationResult
from unsmear.results.wording import as_typed, limit, rounded, to_uncertainty

RESULT = made_up(unconstrained_bins=[59])


def csv_rows(result, record=RECORD, delimiter=","):
    text = render(result, "csv", record).decode()
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def csv_table(result):
    names, *rows = (row for row in csv_rows(result) if not row[0].startswith("#"))
    return dict(zip(names, np.array(rows, dtype=float).T, strict=True))


def test_csv_holds_every_digit_of_the_spectrum():
    table = csv_table(RESULT)
    for name in ("spectrum", "ci_low", "ci_high", "bootstrap_mean", "bootstrap_std"):
        np.testing.assert_array_equal(table[name], getattr(RESULT, name))
    np.testing.assert_array_equal([*table["edge_low"], table["edge_high"][-1]], RESULT.edges)
    assert np.flatnonzero(table["constrained"] == 0).tolist() == [59]


def test_csv_gives_cells_in_several_dimensions_and_leaves_out_absent_intervals():
    result = made_up(dimensions=2, intervals=False)
    table = csv_table(result)
    assert list(table) == ["centroid_1", "centroid_2", "volume", "spectrum", "constrained"]
    np.testing.assert_array_equal(table["centroid_2"], result.centroids[:, 1])


def test_csv_comments_give_verdict_doses_and_labels():
    rows = csv_rows(made_up(verdict="poor_fit"))
    assert rows[1][:2] == ["# verdict", "poor_fit"]
    assert ["# integral", "h10", "1000.0", "900.0", "1200.0", "pSv/s"] in rows
    assert ["# label", "key3", "'=1+1"] in rows
    assert ["# label", "key4", "Zürich Ωμέγα Дубна"] in rows


@given(st.text('=+-@1a;,"\t\r\n \x1b', max_size=12))
def test_no_label_becomes_a_formula_or_a_row_of_data(label):
    record = Record(labels={label or "key": label})
    for delimiter in ",;\t":
        comments = csv_rows(RESULT, record, delimiter)[: -len(RESULT.spectrum) - 1]
        assert all(row[0].startswith("#") for row in comments)
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for r in comments for cell in r)


def test_json_is_the_result():
    assert json.loads(render(RESULT, "json", RECORD))["spectrum"] == RESULT.spectrum.tolist()


@pytest.mark.parametrize("format", sorted(MEDIA_TYPES.keys() - {"json"}))
def test_an_identification_is_json_only(format):
    result = IdentificationResult(
        detector=sphere_set("gsf"), assumptions=[], provenance=RESULT.provenance
    )
    with pytest.raises(InputError, match=r"format: .* only json"):
        render(result, format, RECORD)


def test_an_unknown_format_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="format: must be one of json, csv, flu, png, pdf"):
        render(RESULT, "record", RECORD)


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_rounding_keeps_four_digits_in_a_short_text(value):
    assert float(as_typed(rounded(value))) == pytest.approx(value, rel=5.001e-4, abs=0)
    assert len(rounded(value)) <= 13


@pytest.mark.parametrize(
    ("value", "uncertainty", "text"),
    [
        (7.04321, 0.2349, "7.04"),
        (7.04321, 0.0996, "7.04"),
        (10.05762, 0.027, "10.058"),
        (123456, 4300, "123500"),
        (1.23456e9, 4.3e7, "1.235×10⁹"),
        (-1.23456e-7, 3e-9, "−1.235×10⁻⁷"),
        (-0.0004, 0.12, "0.00"),
        (9.996, 0.5, "10.00"),
        (7.04321, None, "7.043"),
    ],
)
def test_a_figure_ends_at_the_second_digit_of_its_uncertainty(value, uncertainty, text):
    assert to_uncertainty(value, uncertainty) == text


@given(st.floats(1e-100, 1e100), st.floats(1e-100, 1e100))
def test_rounding_is_small_against_the_uncertainty_and_never_lowers_a_limit(value, uncertainty):
    shown = float(as_typed(to_uncertainty(value, uncertainty)))
    assert abs(shown - value) <= max(0.0503 * uncertainty, 1e-11 * value)
    assert value * (1 - 1e-14) <= float(as_typed(limit(value))) <= 1.101 * value


def test_importing_the_exports_loads_no_heavy_library():
    code = "import sys, unsmear.exports; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "matplotlib", "reportlab"} & set(loaded)


def test_no_export_loads_a_method():
    modules = ", ".join(f"unsmear.exports.{name}" for name in MEDIA_TYPES if name != "json")
    code = f"import sys, {modules}; print(*sys.modules)"
    assert "unsmear.methods" not in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_flu_reads_back_equal_and_leads_with_a_poor_verdict():
    content = render(made_up(verdict="poor_fit"), "flu", RECORD)
    spectrum = read("spectrum", [File("a.flu", content)], {})
    np.testing.assert_array_equal(spectrum.values, RESULT.spectrum)
    np.testing.assert_array_equal(spectrum.edges, RESULT.edges)
    in_kev = render(made_up(energy_unit="keV"), "csv", RECORD)
    assert read("spectrum", [File("a.csv", in_kev)], {}).energy_unit == "keV"
    assert (spectrum.per, spectrum.energy_unit) == ("bin", "MeV")
    assert content.startswith(b"POOR FIT")


def test_csv_serves_as_a_start_spectrum():
    spectrum = read("spectrum", [File("a.csv", render(RESULT, "csv", RECORD))], {})
    np.testing.assert_array_equal(spectrum.values, RESULT.spectrum)
    np.testing.assert_array_equal(spectrum.edges, RESULT.edges)


@pytest.mark.parametrize(
    ("result", "cause"),
    [(made_up(dimensions=2), "one dimension"), (made_up(energy_unit=None), "energy unit")],
)
def test_flu_refuses_what_it_cannot_hold(result, cause):
    with pytest.raises(InputError, match=f"format: .*{cause}"):
        render(result, "flu", RECORD)
    assert formats_for(result) == [format for format in MEDIA_TYPES if format != "flu"]
