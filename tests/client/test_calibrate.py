"""`unsmear calibrate` and `Client.calibrate`, on the manual's example."""

import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
KNOWN = ["--initial-spectrum", "Cf-252", "--fluence-rate", 250, "--calibration-uncertainty", 0.015]


def test_the_calibrated_detector_holds_the_workplaces_true_dose(anywhere, tmp_path):
    detector, record = tmp_path / "spheres.json", tmp_path / "record.pdf"
    readings = EXAMPLES / "calibration.csv"
    said = anywhere("calibrate", "-d", "gsf", readings, *KNOWN, "-o", detector, "-o", record).output
    assert "Known field: Cf-252" in said
    assert record.read_bytes().startswith(b"%PDF")
    stored = said.split("Stored as ")[1].strip() if "Stored as" in said else detector
    for each in {stored, detector}:
        found = anywhere("unfold", "-d", each, EXAMPLES / "workplace.csv", "--format", "json")
        result = json.loads(found.stdout)
        dose = result["integrals"]["h10"]
        assert dose["ci_low"] < 80e6 / 3600 < dose["ci_high"]
        assert result["provenance"]["input_names"]["detector"] == "gsf, calibrated in Cf-252"


def test_faults_name_their_flag_and_a_doubtful_calibration_has_its_exit_code(here):
    start = "calibrate", "-d", "gsf", EXAMPLES / "calibration.csv", "--initial-spectrum", "cf252"
    assert "--fluence-rate: is needed" in here(*start, code=2).output
    assert "DOUBTFUL" in here(*start, "--fluence-rate", 1, code=3).output


def test_the_client_gives_the_stored_detectors_id(client):
    readings = client.upload("measurement", EXAMPLES / "calibration.csv")["id"]
    detector = client.calibrate("gsf", readings, initial_spectrum="Cf-252", fluence_rate=250)
    result = client.unfold(detector, readings, initial_spectrum="cf-252")
    assert result.integrals["total"].value == pytest.approx(250, rel=0.03)
