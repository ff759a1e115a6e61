import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unsmear
from tests.classic.scenes import GSF, histogram, simulated
from tests.fields import codes
from unsmear import InputError


def tikhonov(detector, counts, **options):
    return unsmear.unfold(detector, {"counts": counts}, method="tikhonov", **options)


def closed_form(response, counts, strength, order=2, reference=None):
    """The estimate, its covariance, χ² and the penalty."""
    rough = np.diff(np.eye(response.shape[1]), order, axis=0)
    if reference is not None:
        rough = rough * reference.mean() / reference
    weighted = response.T / counts
    gain = np.linalg.solve(weighted @ response + strength**2 * rough.T @ rough, weighted)
    spectrum = gain @ counts
    chi2 = (counts - response @ spectrum) ** 2 @ (1 / counts)
    return spectrum, gain * counts @ gain.T, chi2, np.sum((rough @ spectrum) ** 2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    strength=st.just(0.0) | st.floats(1e-4, 1),
    penalty=st.sampled_from(["size", "slope", "curvature"]),
    recipe=st.sampled_from(["calibrated", "published"]),
    power=st.sampled_from([None, 0.5]),
)
def test_it_is_the_closed_form(strength, penalty, recipe, power):
    detector, truth, counts = histogram()
    start, order = power and truth**power, ["size", "slope", "curvature"].index(penalty)
    options = {"penalty": penalty, "recipe": recipe, "initial_spectrum": start}
    found = tikhonov(detector, counts, regularization=strength, **options)
    spectrum, covariance, _, _ = closed_form(detector.response, counts, strength, order, start)
    np.testing.assert_allclose(found.spectrum, spectrum, rtol=1e-8)
    np.testing.assert_allclose(found.covariance(), covariance, atol=1e-5 * covariance.max())


def test_the_scans_pick_what_a_plain_search_picks():
    detector, _, counts = histogram(bins=20, channels=40)
    strengths = np.geomspace(1e-5, 1, 400)
    fits = [closed_form(detector.response, counts, each) for each in strengths]
    correlations = [
        np.sqrt(1 - 1 / (np.diag(fit[1]) * np.diag(np.linalg.inv(fit[1])))).mean() for fit in fits
    ]
    x, y = (np.gradient(np.log([fit[index] for fit in fits])) for index in (2, 3))
    curvature = (x * np.gradient(y) - y * np.gradient(x)) / np.hypot(x, y) ** 3
    for criterion, best in (
        ("l_curve", curvature.argmax()),
        ("global_correlation", np.argmin(correlations)),
    ):
        found = tikhonov(detector, counts, recipe="published", criterion=criterion)
        assert 0 < best < 399
        assert found.diagnostics.regularization == pytest.approx(strengths[best], rel=0.15)


def test_the_unregularised_fit_is_covered_neither_too_seldom_nor_too_often():
    held = []
    for seed in range(25):
        detector, truth, counts = histogram(bins=16, sigma=0.08, seed=seed)
        found = tikhonov(detector, counts, regularization=0)
        held.append((found.ci_low <= truth) & (truth <= found.ci_high))
        reach = (found.ci_high - found.ci_low) / 2 / 1.96
        if "intervals_widened" not in codes(found):
            assert np.median(reach / found.bootstrap_std) == pytest.approx(1, abs=0.1)
    assert 0.88 < np.mean(held) < 0.995


def test_no_regularisation_needs_enough_channels():
    with pytest.raises(InputError, match="10 channels for") as caught:
        tikhonov(GSF, np.full(10, 1000), regularization=0)
    assert caught.value.field == "options.regularization"


def test_on_two_axes_the_penalty_joins_neighbours_alone():
    """A strong penalty on the slope leaves the simulation's shape, and a weak one does not."""
    random = np.random.default_rng(0)
    truth, real = random.random((40_000, 2)), random.random((20_000, 2)) ** 1.3
    arguments = {
        "simulation": {"truth": truth, "measured": random.normal(truth, 0.05)},
        "measurement": {"events": random.normal(real, 0.05)},
        "n_true_bins": 9,
        "n_measured_bins": 18,
    }
    options = {"method": "tikhonov", "recipe": "published", "penalty": "slope"}
    stiff, free = (unsmear.unfold(**arguments, **options, regularization=each) for each in (1e3, 0))
    assert np.ptp(stiff.spectrum / stiff.diagnostics.reference) < 1e-4 * stiff.spectrum.mean()
    assert np.ptp(free.spectrum / free.diagnostics.reference) > 0.5 * free.spectrum.mean()


def test_a_common_error_does_not_pull_the_fit_low():
    detector, _, counts = histogram()
    measurement = {"counts": counts, "monitor": 1.0, "monitor_uncertainty": 0.2}
    options = {"method": "tikhonov", "regularization": 0, "recipe": "published"}
    total = unsmear.unfold(detector, measurement, **options).integrals["total"]
    assert total.value == pytest.approx(closed_form(detector.response, counts, 0)[0].sum())
    assert total.standard_uncertainty == pytest.approx(0.2 * total.value, rel=0.01)
    assert total.budget["monitor"] > 0.99


def test_a_fixed_shape_in_wide_bins_does_not_measure_an_energy_scale():
    """Its shift is what an analyst finds by unfolding again with the varied simulation."""
    arguments = simulated() | {"method": "tikhonov", "regularization": 0, "checks": False}
    plain, moved = arguments.pop("simulation"), {}
    moved["measured"] = 1.03 * plain.measured
    nominal, varied, again = (
        unsmear.unfold(simulation=plain.replace(**changes), **arguments)
        for changes in ({}, {"variations": {"scale": moved}}, moved)
    )
    np.testing.assert_allclose(varied.spectrum, nominal.spectrum, rtol=0.01)
    shift, wanted = varied.shifts["scale"][0], again.spectrum - nominal.spectrum
    assert shift @ wanted / (wanted @ wanted) == pytest.approx(1, abs=0.1)
    total, bare = varied.integrals["total"], varied.covariance().sum() ** 0.5
    assert total.standard_uncertainty < 1.5 * bare


@pytest.mark.parametrize("from_values", [True, False])
def test_a_normalisation_error_inside_a_covariance_biases_only_the_closed_form(from_values):
    detector, truth, counts = histogram(bins=10, channels=60)
    sizes = counts if from_values else detector.response @ truth
    places = np.arange(60)
    relative = 0.1**2 + 0.03**2 * 0.7 ** np.abs(places - places[:, None])
    covariance = np.diag(sizes) + relative * np.outer(sizes, sizes)
    measurement = {"net_counts": counts, "covariance": covariance}
    unregularised = {"method": "tikhonov", "regularization": 0}
    for options in ({"method": "entropy-mise"}, unregularised):
        found = unsmear.unfold(detector, measurement, **options)
        assert found.spectrum.sum() == pytest.approx(truth.sum(), rel=0.03)
        assert found.covariance().sum() ** 0.5 == pytest.approx(0.1 * truth.sum(), rel=0.05)
        assert ("covariance_relative" in codes(found)) == from_values
    plain = unsmear.unfold(detector, measurement, **unregularised, recipe="published")
    weighted = np.linalg.solve(covariance, detector.response).T
    expected = np.linalg.solve(weighted @ detector.response, weighted @ counts)
    np.testing.assert_allclose(plain.spectrum, expected, rtol=1e-6)


def test_an_efficiency_moves_every_bin_alike_though_most_events_come_from_outside():
    arguments = simulated() | {"method": "tikhonov", "regularization": 0, "recipe": "published"}
    plain = arguments.pop("simulation")
    flat = {"flat": {"measured_weights": np.full(len(plain.truth), 1.05)}}
    arguments["true_edges"] = np.linspace(1, 6, 6)
    seen = plain.measured[~np.isnan(plain.measured)]
    arguments["measurement"] = {"events": seen[:20_000]}
    found = unsmear.unfold(simulation=plain.replace(variations=flat), **arguments)
    np.testing.assert_allclose(found.shifts["flat"][0] / found.spectrum, -0.05, rtol=0.03)
