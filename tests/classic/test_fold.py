import numpy as np
import pytest

import unsmear
from tests.classic.scenes import FIELD, GSF, histogram, simulated
from unsmear import InputError


def fold(detector, measurement, spectrum, **options):
    return unsmear.unfold(
        detector, measurement, method="fold", initial_spectrum=spectrum, **options
    )


def test_chi2_has_every_error_and_the_spectrum_stands():
    counts = np.random.default_rng(0).poisson(1.06 * 60 * GSF.response @ FIELD)
    found = fold(GSF, {"counts": counts, "live_time": 60}, FIELD, calibration_uncertainty=0.05)
    expected = 60 * GSF.response @ FIELD
    covariance = np.diag(expected + (0.03 * expected) ** 2) + 0.05**2 * np.outer(expected, expected)
    misses = counts - expected
    assert found.fit.chi2 == pytest.approx(misses @ np.linalg.solve(covariance, misses))
    assert (found.fit.degrees_of_freedom, found.verdict) == (10, "ok")
    np.testing.assert_allclose(found.fit.expected, expected)
    np.testing.assert_array_equal(found.spectrum, FIELD)
    assert found.integrals["total"].value == pytest.approx(FIELD.sum())
    assert fold(GSF, {"counts": counts, "live_time": 60}, FIELD).verdict == "poor_fit"


def test_the_spectrums_own_uncertainty_counts():
    detector, truth, counts = histogram()
    model = truth * (1 + 0.1 * np.cos(np.arange(12)))
    stated = {"values": model, "uncertainty": 0.1}
    options = {"response_uncertainty": 0}
    expected, changes = detector.response @ model, detector.response * 0.1 * model
    misses = counts - expected
    wanted = misses @ np.linalg.solve(np.diag(expected) + changes @ changes.T, misses)
    assert fold(detector, {"counts": counts}, stated, **options).fit.chi2 == pytest.approx(wanted)
    assert fold(detector, {"counts": counts}, model, **options).verdict == "poor_fit"


def test_the_true_model_passes_through_a_simulation_of_another_shape():
    arguments = simulated() | {"method": "fold"}
    for slope, verdict in ((0.65, "ok"), (0.6, "poor_fit")):
        model = -20_000 * np.diff(np.exp(-slope * arguments["true_edges"]))
        assert unsmear.unfold(**arguments, initial_spectrum=model).verdict == verdict


def test_it_needs_a_spectrum():
    with pytest.raises(InputError, match="spectrum to fold"):
        fold(GSF, {"counts": np.full(10, 100)}, None)


def test_a_simulation_fits_its_own_counts_and_no_error_is_assumed_for_it():
    arguments = simulated() | {"method": "fold"}
    simulation = arguments["simulation"]
    own = np.histogram(simulation.truth, arguments["true_edges"])[0]
    arguments["measurement"] = {"events": simulation.measured[~np.isnan(simulation.measured)]}
    assert unsmear.unfold(**arguments, initial_spectrum=own).fit.chi2 < 1e-6
    assert unsmear.unfold(**arguments, initial_spectrum=1.03 * own).verdict == "poor_fit"
