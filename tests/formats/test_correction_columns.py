"""Corrections, repeated readings, covariances and uncertainties, as columns and as files."""

import numpy as np
import pytest


def table(headings, cells):
    return f"sphere,counts,live time,{headings}\n3in,5300,600,{cells}\n5in,18400,600,{cells}\n"


def both(value):
    return pytest.approx({"3in": value, "5in": value})


@pytest.mark.parametrize(
    ("headings", "cells", "field", "value"),
    [
        ("Dead time (µs)", "5", "dead_time", 5e-6),
        ("Totzeit [ns]", "800", "dead_time", 8e-7),
        ("τ/µs", "2.5", "dead_time", 2.5e-6),
        ("dead time (s)", "5e-6", "dead_time", 5e-6),
        ("dead time per count (ms)", "2", "dead_time", 2e-3),
        ("dead_time", "5e-6", "dead_time", 5e-6),
        ("Korrekturfaktor", "3.5", "corrections", 3.5),
        ("correction", "0.97", "corrections", 0.97),
        ("Corr. factor,u(correction) %", "1.25,2", "correction_uncertainty", 0.02),
        ("corrections,correction_uncertainty", "1.25,0.02", "correction_uncertainty", 0.02),
        ("correction,absolute correction error", "1.25,0.025", "correction_uncertainty", 0.02),
        ("monitor,monitor uncertainty (% k=2)", "900,3", "monitor_uncertainty", 0.015),
        ("monitor,monitor error", "900,1.5%", "monitor_uncertainty", 0.015),
        ("monitor,abs. monitor error", "900,9", "monitor_uncertainty", 0.01),
    ],
)
def test_a_correction_is_read_in_its_unit(upload, headings, cells, field, value):
    found = getattr(upload("measurement", table(headings, cells)), field)
    assert found == (pytest.approx(value) if isinstance(found, float) else both(value))


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("dead time", "5"),
        ("dead time", "0.0002"),
        ("dead_time", "5"),
        ("dead time (s)", "12.5"),
        ("factor", "1.1"),
        ("correction", "-12"),
        ("calibration factor", "1.1"),
        ("dead time correction factor", "1.1"),
        ("monitor,monitor uncertainty", "900,0.5"),
        ("monitor,error", "900,30"),
        ("correction,correction error", "1.1,0.02"),
        ("monitor,relative monitor error", "900,2"),
    ],
)
def test_what_a_heading_does_not_say_is_asked(refusal, headings, cells):
    message = refusal("measurement", table(headings, cells))
    assert message.startswith("columns: ")
    assert f"{headings.split(',')[-1]}=" in message
    assert "?" in message or "percent" in message


@pytest.mark.parametrize("column", ["dead time (µs)", "correction factor"])
def test_corrected_readings_are_not_corrected_again_unasked(refusal, column):
    text = f"sphere,dead time corrected rate,error,{column}\n3in,53,1,1.5\n"
    assert "may have been applied" in refusal("measurement", text)


def test_a_line_around_the_table_is_one_number_for_all(upload):
    text = f"Dead time: 5 µs\nCorrection factor: 1.25\n{table('monitor', '9')}"
    found = upload("measurement", text, correction_uncertainty="0.02")
    assert (found.dead_time, found.corrections) == (pytest.approx(5e-6), 1.25)
    assert (found.correction_uncertainty, found.monitor) == (0.02, both(9))


@pytest.mark.parametrize(
    "headings",
    [
        "background,background time,background monitor",
        "counts with shadow cone,live time,monitor",
        "Impulse mit Schattenkegel,Messzeit Schattenkegel,Monitor Schattenkegel",
    ],
)
def test_a_shadow_cone_has_its_own_monitor(upload, headings):
    text = table(f"monitor,{headings}", "1000,63,300,500")
    found = upload("measurement", text.replace("counts,", "counts without shadow cone,", 1))
    cone = found.background
    assert (found.counts["3in"], found.monitor) == (5300, both(1000))
    assert (cone.counts, cone.live_time, cone.monitor) == (both(63), both(300), both(500))


REPEATED = """sphere,counts,live time,background,background time,{}
3in,5300,600,12,3600,{}
5in,18400,600,17,3600,{}
3 inch,2600,300,{},{}
3in,5350,600,,,{}
"""


def test_further_rows_of_a_sphere_are_repeats(upload):
    found = upload("measurement", REPEATED.format("run", 1, 1, "12,3600", 2, 3))
    assert found.counts == {"3in": 5300, "5in": 18400}
    repeats = [(each.counts, each.live_time) for each in found.repeats]
    assert repeats == [({"3in": 2600}, {"3in": 300}), ({"3in": 5350}, {"3in": 600})]
    assert (found.background.counts, found.background.repeats) == ({"3in": 12, "5in": 17}, None)
    found = upload("measurement", REPEATED.format("run", 1, 1, "5,1800", 2, 3))
    assert [each.counts for each in found.background.repeats] == [{"3in": 5}]


def test_rows_of_different_places_are_never_merged(refusal):
    text = REPEATED.format("{}", "Door", "Door", "12,3600", "Roof", "Maze")
    assert "looks like a survey" in refusal("measurement", text.format("Location"))
    assert "tells apart the rows" in refusal("measurement", text.format("Miejsce"))


def test_numbered_rows_across_are_repeats(upload):
    found = upload("measurement", "repeat,3in,5in,live time\n1,53,184,6\n2,,190,7\n")
    assert (found.counts, found.live_time) == ({"3in": 53, "5in": 184}, both(6))
    assert [(each.counts, each.live_time) for each in found.repeats] == [({"5in": 190}, {"5in": 7})]


RATES = "foil,rate\nAu,900\nNi,50\n"
WITH_ERRORS = "foil,rate,error\nAu,900,20\nNi,50,2\n"
COVARIANCE = [[400, 10], [10, 4]]


@pytest.mark.parametrize(
    ("files", "fields"),
    [
        ({"a.csv": RATES, "covariance.csv": "400,10\n10,4\n"}, {}),
        ({"m.csv": ",Ni,Au\nNi,4,10\nAu,10,400\n", "a.csv": RATES}, {"covariance": "m.csv"}),
        ({"cov.csv": "foil,Ni,Au\nAu,10,400\nNi,4,10\n", "a.csv": RATES}, {}),
        ({"cov.csv": ",Au,Ni\nAu,400,\nNi,10,4\n", "a.csv": RATES}, {}),
        ({"a.csv": WITH_ERRORS, "a_correlation.txt": "1 0.25\n0.25 1\n"}, {}),
        ({"a.npz": {"foil": ["Au", "Ni"], "rates": [900, 50], "covariance": COVARIANCE}}, {}),
        ({"a.csv": RATES, "cov.npy": np.array(COVARIANCE)}, {}),
        (
            {
                "a.xlsx": {
                    "Kovarianz": COVARIANCE,
                    "Foils": [["foil", "rate"], ["Au", 900], ["Ni", 50]],
                }
            },
            {},
        ),
    ],
)
def test_a_covariance_is_a_second_file_or_sheet(upload, files, fields):
    found = upload("measurement", files, **fields)
    assert (found.rates, found.uncertainties) == ({"Au": 900, "Ni": 50}, None)
    np.testing.assert_allclose(found.covariance, COVARIANCE)


def test_a_covariance_turns_with_a_falling_axis(upload):
    files = {"a.csv": "energy (keV),net counts\n20,900\n10,50\n", "cov.csv": "400,10\n10,4\n"}
    found = upload("measurement", files)
    assert (found.net_counts.tolist(), np.diag(found.covariance).tolist()) == ([50, 900], [4, 400])


@pytest.mark.parametrize(
    ("readings", "name", "matrix", "cause"),
    [
        (RATES, "cov.csv", "400,10,1\n10,4,1\n", "is square"),
        (RATES, "cov.csv", ",Au,In\nAu,400,10\nIn,10,4\n", "no row for 'Ni'"),
        (RATES, "correlation.csv", "1,0.25\n0.25,1\n", "need uncertainties"),
        (RATES, "cov.csv", "1,0.25\n0.25,1\n", "if it holds correlations"),
        (RATES, "relative_cov.csv", "0.04,0.01\n0.01,0.04\n", "may be relative"),
        (RATES.replace("rate", "cpm"), "cov.csv", "400,10\n10,4\n", "not per second"),
        (WITH_ERRORS, "cov.csv", "0.04,0.01\n0.01,0.04\n", "diagonal"),
    ],
)
def test_a_covariance_that_does_not_fit_is_refused(refusal, readings, name, matrix, cause):
    assert cause in refusal("measurement", {"a.csv": readings, name: matrix})


START = "low (MeV),high (MeV),fluence,{}\n2,3,50,{}\n1,2,10,{}\n"


@pytest.mark.parametrize(
    "column",
    [("rel. uncertainty", 0.1, 0.3), ("Unsicherheit (%)", 10, 30), ("absolute uncertainty", 5, 3)],
)
def test_a_start_spectrum_has_an_uncertainty_column(upload, column):
    found = upload("spectrum", START.format(*column))
    assert (found.values.tolist(), found.uncertainty.tolist()) == ([10, 50], [0.3, 0.1])


def test_a_starts_unclear_uncertainty_is_asked_about_and_a_tallys_error_is_not_one(upload, refusal):
    assert "absolute, relative or in percent" in refusal("spectrum", START.format("unc", 0.1, 0.3))
    for heading in ("rel error", "statistical uncertainty (%)"):
        assert upload("spectrum", START.format(heading, 0.01, 0.01)).uncertainty is None


@pytest.mark.parametrize(
    ("name", "matrix"), [("cov.csv", "25,3\n3,9\n"), ("correlation.csv", "1,0.2\n0.2,1\n")]
)
def test_a_start_spectrums_covariance_is_made_relative(upload, name, matrix):
    files = {"a.csv": START.format("absolute uncertainty", 5, 3), name: matrix}
    np.testing.assert_allclose(upload("spectrum", files).covariance, [[0.09, 0.006], [0.006, 0.01]])


def test_a_factor_that_is_copied_down_has_one_error(upload):
    found = upload("measurement", table("correction factor,correction uncertainty (%)", "1.1,5"))
    assert (found.corrections, found.correction_uncertainty) == (1.1, 0.05)
    found = upload("measurement", table("correction factor,correction uncertainty (%)", "1,5"))
    assert found.correction_uncertainty == both(0.05)


def test_rates_beside_a_monitor_that_may_have_added_up_are_asked_about(upload, refusal):
    text = "sphere,cps,live time,monitor\n3in,1.5,60,6000\n5in,2.5,600,60000\n"
    assert "must be a rate too" in refusal("measurement", text)
    assert upload("measurement", text, columns="monitor=monitor").monitor["3in"] == 6000


@pytest.mark.parametrize(
    ("text", "fields", "moment"),
    [
        (table("date", "2026-03-04 09:30"), {}, "2026-03-04T09:30:00"),
        (table("start time,Datum", "9:30,4.3.2026"), {}, "2026-03-04T00:00:00"),
        ("Date: 2026-03-04\n" + table("note", "a"), {}, "2026-03-04T00:00:00"),
        (table("date", "2026-03-04"), {"measured_at": "2026-03-04T09:30"}, "2026-03-04T09:30:00"),
        (table("date", "03/04/2026"), {}, None),
        (table("calibration date", "2026-03-04"), {}, None),
    ],
)
def test_a_tables_date_is_that_of_the_measurement(upload, text, fields, moment):
    found = upload("measurement", text, **fields).measured_at
    assert (found and found.isoformat()) == moment
