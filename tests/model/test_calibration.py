"""Readings in a known field give a detector that says where its factors came from."""

import numpy as np
import pytest

import unsmear
from tests.fields import codes, dose_of, holds, workplace
from unsmear import InputError
from unsmear.inputs.reference_fields import reference_field
from unsmear.quantities.doses import DOSES, bin_averages
from validation.scintillators import SHAPES, scintillator

GSF = unsmear.sphere_set("gsf")
NAMES = GSF.channel_names
FACTORS = np.array([1.05, 0.9, 1.1, 0.95, 1.12, 0.87, 1.0, 1.08, 0.92, 1.15])
CALIFORNIUM = 200 * reference_field("Cf-252").contents_on(GSF.bin_edges, "MeV")
READ = {"counts": 600 * FACTORS * (GSF.response @ CALIFORNIUM), "live_time": 600}
KNOWN = {"initial_spectrum": "Cf-252", "fluence_rate": 200, "calibration_uncertainty": 0.015}


def calibration(measurement=READ, detector="gsf", **options):
    inputs = {"detector": detector, "measurement": measurement}
    return unsmear.run({"method": "calibration", **inputs, "options": KNOWN | options})


@pytest.mark.parametrize(("name", "mean", "h10"), [("cf252", 2.13, 385), ("Am-Be", 4.16, 391)])
def test_a_built_in_field_has_the_standards_mean_energy_and_dose(name, mean, h10):
    edges = np.geomspace(1e-9, 20, 2001)
    contents = reference_field(name).contents_on(edges, "MeV")
    assert contents.sum() == pytest.approx(1)
    assert contents @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(mean, rel=0.003)
    assert contents @ bin_averages(*DOSES["h10"].curve, edges) == pytest.approx(h10, rel=0.006)


def test_each_factor_is_the_reading_over_the_prediction():
    result = calibration()
    detector, record = result.detector, result.detector.calibration
    assert result.verdict == "ok"
    assert record.factors == pytest.approx(FACTORS)
    assert detector.response == pytest.approx(GSF.response * FACTORS[:, None])
    assert record.uncertainties[2:] == pytest.approx(READ["counts"][2:] ** -0.5)
    # The two smallest hardly see fission neutrons.
    assert record.uncertainties[:2].min() > FACTORS.std()
    assert detector.response_uncertainty == pytest.approx(np.hypot(0.03, record.uncertainties))
    assert detector.calibration_uncertainty == pytest.approx(0.015)
    assert (record.field, record.fluence_rate, record.unit) == ("Cf-252", 200, "1/(cm2 s)")
    assert record.input_hashes["detector"] == GSF.digest
    assert detector.name == "gsf, calibrated in Cf-252"


def test_a_calibrated_set_holds_the_dose_of_another_field_and_says_so():
    truth = 1e4 * workplace(GSF)
    counts = {"counts": np.round(FACTORS * (GSF.response @ truth))}
    result = unsmear.unfold(unsmear.calibrate("gsf", READ, **KNOWN), counts)
    assert (result.verdict, unsmear.unfold("gsf", counts).verdict) == ("ok", "poor_fit")
    assert holds(result.integrals["h10"], dose_of(GSF, truth))
    assert "detector_calibrated" in codes(result)


def test_errors_that_all_readings_share_go_into_the_common_uncertainty():
    plain = calibration().detector
    shared = calibration(READ | {"corrections": 1, "correction_uncertainty": 0.02}).detector
    assert shared.calibration_uncertainty == pytest.approx(0.025)
    assert shared.response_uncertainty == pytest.approx(plain.response_uncertainty)
    own = calibration(READ | {"correction_uncertainty": 0.02}).detector
    assert own.calibration_uncertainty == pytest.approx(0.015)
    assert own.response_uncertainty == pytest.approx(np.hypot(plain.response_uncertainty, 0.02))


def test_a_fields_own_values_are_absolute_and_its_covariance_counts():
    field = {"values": CALIFORNIUM, "covariance": np.full((len(CALIFORNIUM),) * 2, 0.02**2)}
    record = calibration(initial_spectrum=field, fluence_rate=None).detector.calibration
    assert record.factors == pytest.approx(FACTORS)
    assert record.common_uncertainty == pytest.approx(0.025)
    field = {"values": CALIFORNIUM, "uncertainty": 0.02}
    detector = unsmear.calibrate("gsf", READ, initial_spectrum=field)
    assert detector.calibration_uncertainty == pytest.approx(0.02)


def test_calibrating_again_gives_factors_of_one():
    again = calibration(detector=calibration(detector=GSF.replace(calibration_factor=2)).detector)
    assert again.detector.calibration.factors == pytest.approx(np.ones(len(NAMES)))
    assert [note.code for note in again.detector.notes] == ["detector_calibrated"]


def test_a_detectors_variations_are_calibrated_with_it():
    tilt = {"response": 1.02 * GSF.response, "down": {"response": 0.97 * GSF.response}}
    detector = calibration(detector=GSF.replace(variations={"density": tilt})).detector
    assert detector.variations["density"].response == pytest.approx(1.02 * detector.response)
    assert detector.variations["density"].down.response == pytest.approx(0.97 * detector.response)


def test_an_unread_sphere_and_a_bare_counter_in_room_scatter_get_the_mean_factor():
    counts = dict(zip(NAMES, READ["counts"], strict=True))
    counts["0in"] *= 8
    del counts["6in"]
    result = calibration({"counts": counts, "live_time": 600})
    record = result.detector.calibration
    assert (result.verdict, record.uncalibrated) == ("ok", ["0in", "6in"])
    assert record.factors[[0, 4]] == pytest.approx([1, 1], abs=0.02)
    assert record.uncertainties[[0, 4]] == pytest.approx([0.1, 0.1], abs=0.02)


@pytest.mark.parametrize("wrong", [np.where(np.arange(10) == 5, 2, 1), 600])
def test_a_doubtful_calibration_is_a_poor_fit_and_marks_later_results(wrong):
    result = calibration(READ | {"counts": READ["counts"] * wrong})
    assert result.verdict == "poor_fit"
    assert "calibration_doubtful" in codes(unsmear.unfold(result.detector, READ))


def test_a_spectrometer_gets_one_factor():
    detector = scintillator(60, 30)
    field = 1e4 * SHAPES["fission"](detector.bin_centres)
    counts = np.random.default_rng(0).poisson(0.8 * detector.response @ field)
    options = {"initial_spectrum": field, "fluence_rate": None}
    result = calibration({"counts": counts}, detector, **options)
    assert result.verdict == "ok"
    assert result.detector.calibration_factor == pytest.approx(0.8, rel=0.03)
    assert 0.015 < result.detector.calibration_uncertainty < 0.04
    tilted = counts * np.linspace(1, 3, len(counts))
    assert calibration({"counts": tilted}, detector, **options).verdict == "poor_fit"


@pytest.mark.parametrize(
    ("measurement", "options", "message"),
    [
        (READ, {"fluence_rate": None}, "fluence_rate: is needed, as Cf-252 is only a shape"),
        (READ, {"initial_spectrum": "Pu-Be"}, "built in are Cf-252, Am-Be"),
        ({"counts": READ["counts"]}, {}, "live_time: is needed"),
        ({"counts": 3, "live_time": 1}, {}, "too little to calibrate with"),
        (READ, {"initial_spectrum": {"edges": [1, 10, 1e4], "values": [1, 1]}}, "beyond the resp"),
    ],
)
def test_what_cannot_calibrate_is_refused(measurement, options, message):
    with pytest.raises(InputError, match=message):
        calibration(measurement, **options)


def test_spheres_that_borrow_a_factor_do_not_average_its_error_away():
    """With one sphere read, the nine others share its 10% chance of being unlike them."""
    one = {"counts": {"8in": READ["counts"][5]}, "live_time": 600}
    record = calibration(
        one | {"corrections": 1, "correction_uncertainty": 0.02}
    ).detector.calibration
    borrowed = np.delete(record.uncertainties, 5)
    assert np.linalg.norm(borrowed) / 9 > 0.1
    assert record.common_uncertainty == pytest.approx(0.025)


def test_a_bare_counter_alone_is_no_calibration_in_a_fast_field():
    assert calibration({"counts": {"0in": 900}, "live_time": 600}).verdict == "poor_fit"


def test_a_fluence_rate_beside_a_monitor_and_a_time_must_be_confirmed_by_the_monitors_unit():
    with pytest.raises(InputError, match=r"monitor_unit: .* not per second"):
        calibration(READ | {"monitor": 1200})
    record = calibration(READ | {"monitor": 1200, "monitor_unit": "µC"}).detector.calibration
    assert (record.factors, record.unit) == (pytest.approx(FACTORS / 2), "1/(cm2 µC)")


@pytest.mark.parametrize(
    "option", ["calibration_factor", "calibration_uncertainty", "response_uncertainty"]
)
def test_an_option_that_overrides_a_calibration_is_named(option):
    detector = calibration().detector
    assert "calibration_overridden" in codes(unsmear.unfold(detector, READ, **{option: 0.5}))
    assert "calibration_overridden" not in codes(unsmear.unfold(detector, READ))
