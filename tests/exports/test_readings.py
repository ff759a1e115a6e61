"""What a report says was measured, and what a calibration's record says."""

import numpy as np
import pytest

from tests.exports.results import RECORD, made_up
from tests.exports.test_pictures import pdf_pages
from unsmear import calibrate, run, unfold, unfold_survey
from unsmear.exports import formats_for
from unsmear.results.blocks import Chart, Table
from unsmear.results.presentation import present
from unsmear.results.presentation.survey import present_survey, remark

DETECTOR = {"response": [[1, 0], [0, 1], [1, 1]], "edges": [0, 1, 2], "channels": ["a", "b", "c"]}
COUNTED = {"counts": [10_000, 20_000, 30_000], "live_time": 100}


def shown(measurement):
    return present(unfold(DETECTOR, measurement, bootstrap_ci=False, random_state=1), RECORD)


def first_rows(presentation):
    tables = presentation.blocks("readings", Table)
    return [dict(zip(table.headings, table.rows[0], strict=True)) for table in tables]


def test_each_reading_stands_with_its_unit_times_background_and_corrections():
    background = {"counts": [400, 400, 400], "live_time": 200, "dead_time": 0}
    corrections = {"dead_time": 1e-3, "corrections": 1.1, "correction_uncertainty": 0.02}
    time = {"measured_at": "2026-05-06T07:08:00+09:00"}
    presentation = shown(COUNTED | corrections | time | {"background": background})
    assert dict(presentation.filing)["Measured"] == "2026-05-06 07:08:00+09:00"
    read, subtracted, corrected = first_rows(presentation)
    assert (read["Reading (counts)"], read["Live time (s)"]) == ("10000", "100")
    assert (subtracted["Background (counts)"], subtracted["Its live time (s)"]) == ("400", "200")
    assert list(corrected.values())[1:4] == ["1.1111", "1.1", "2%"]
    net = float(corrected["Net reading (1/s)"].split()[0])
    assert net == pytest.approx(1.1 * (100 / 0.9 - 2), abs=0.05)
    assert b"include the background" in presentation.to_json()


def test_without_a_background_it_says_that_none_was_subtracted():
    presentation = shown(COUNTED)
    assert dict(presentation.filing)["Background"] == "No background was subtracted."
    assert dict(presentation.filing)["Measured"] == "not stated"
    assert first_rows(presentation)[0]["Rate (1/s)"] == "100.0 ± 1.0"
    assert b"include the background" not in presentation.to_json()


def test_a_result_stored_without_its_readings_claims_nothing_about_a_background():
    assert b"ackground" not in present(made_up(), RECORD).to_json()


@pytest.mark.parametrize(("counts", "tone"), [(22_000, "good"), (90_000, "bad")])
def test_a_calibration_has_a_record_with_its_factors(counts, tone):
    measurement = COUNTED | {"counts": [10_000, counts, 30_000]}
    options = {"initial_spectrum": [100, 200], "calibration_uncertainty": 0.02}
    inputs = {"detector": DETECTOR, "measurement": measurement, "options": options}
    result = run({"method": "calibration", **inputs})
    presentation = present(result, RECORD)
    assert presentation.banners[0].tone == tone
    factors = presentation.blocks("detector", Chart)[0].series[0].y
    assert factors == pytest.approx([1, counts / 20_000, 1], rel=1e-3)
    assert formats_for(result) == ["json", "pdf"]
    text = " ".join(pdf_pages(result))
    assert "a 1.000 0.022 0.045 1.0%" in text
    assert f"b {counts}" in text


def test_a_fold_that_fails_blames_the_given_spectrum():
    result = unfold(DETECTOR, COUNTED, method="fold", initial_spectrum=[200, 100])
    assert "The given spectrum does not explain" in present(result, RECORD).banners[0].detail


def test_a_doubtful_calibration_heads_every_report_that_rests_on_it():
    odd = COUNTED | {"counts": [10_000, 90_000, 30_000], "measured_at": "2026-03-04"}
    survey = unfold_survey(calibrate(DETECTOR, odd, initial_spectrum=[100, 200]), [odd])
    (result,), summary = survey.results, present_survey(survey, RECORD)
    assert result.verdict == "ok"
    for banner in (*present(result, RECORD).banners, *summary.banners):
        assert (banner.tone, "DOUBTFUL CALIBRATION" in banner.headline) == ("warn", True)
    assert all("DOUBTFUL CALIBRATION" in page for page in pdf_pages(result))
    assert "The factors of b" in remark(survey.positions[0])
    assert dict(summary.filing)["Measured"] == "2026-03-04"


def test_a_corrections_uncertainty_does_not_pass_for_the_dead_times():
    corrected = first_rows(shown(COUNTED | {"dead_time": 1e-6, "correction_uncertainty": 0.02}))[-1]
    assert corrected["Correction’s uncertainty"] == "2%"


def test_the_two_meanings_of_resolution_have_titles_of_their_own():
    edges = np.arange(9.0)
    response = np.exp(-((edges[1:] - edges[1:, None]) ** 2) / 2)
    detector = {"response": response, "edges": edges, "channel_edges": edges}
    counts = {"counts": np.round(1e4 * response.sum(axis=1))}
    presentation = present(unfold(detector, counts, resolution_uncertainty=0.1), RECORD)
    budget, nuisances = (presentation.blocks(name, Table)[-1] for name in ("budget", "bounds"))
    assert {"Unresolved shape", "Detector’s blur"} <= {row[0] for row in budget.rows}
    assert [row[0] for row in nuisances.rows] == ["Detector’s blur"]
