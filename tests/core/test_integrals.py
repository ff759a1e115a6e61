import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammainc

import unsmear
from tests.fields import codes, sphere_case
from unsmear.inference.intervals import percentiles
from unsmear.quantities.doses import DOSES, bin_averages
from unsmear.quantities.integrals import Integrand, Integrands


@pytest.mark.parametrize(
    ("name", "energy", "coefficient"),
    [("h10", 1, 416), ("h10", 2.53e-8, 10.6), ("h10", 500, 260), ("effective_dose_ap", 1, 301)],
)
def test_a_narrow_bin_has_the_published_coefficient(name, energy, coefficient):
    edges = energy * np.array([0.9999, 1.0001])
    assert bin_averages(*DOSES[name].curve, edges)[0] == pytest.approx(coefficient, rel=1e-3)


def test_a_power_law_is_averaged_in_lethargy_or_in_energy_as_the_grid_is():
    curve = np.array([1e-3, 1e3]), np.array([1e-6, 1e6])
    edges = np.geomspace(0.01, 100, 9)
    np.testing.assert_allclose(
        bin_averages(*curve, edges), np.diff(edges**2) / np.log(10), rtol=1e-6
    )
    edges = np.linspace(1, 5, 9)
    np.testing.assert_allclose(bin_averages(*curve, edges), np.diff(edges**3) / 1.5)


@given(seed=st.integers(0, 2**32), count=st.integers(2, 50), alpha=st.floats(1e-9, 0.99))
def test_quantiles_are_numpys(seed, count, alpha):
    replicates = np.random.default_rng(seed).normal(size=(count, 3))
    expected = np.quantile(replicates, [alpha / 2, 1 - alpha / 2], axis=0)
    np.testing.assert_allclose(percentiles(replicates, alpha), expected, atol=1e-12)


def test_a_neutron_result_has_every_integral():
    detector, truth, counts = sphere_case("lanl")
    curves = {"twice": {"energies": [1e-10, 1e4], "values": [2, 2], "unit": "u"}}
    result = unsmear.unfold(detector, {"counts": counts, "live_time": 2}, weighting_curves=curves)
    found = result.integrals
    geometries = ("ap", "pa", "llat", "rlat", "rot", "iso")
    assert {found[f"effective_dose_{geometry}"].unit for geometry in geometries} == {"pSv/s"}
    assert found["twice"].unit == "u/s"
    assert found["twice"].ci_high == pytest.approx(2 * found["total"].ci_high)
    assert "beyond_table" in codes(result)
    shares = [found[f"{group}_fraction"].value for group in ("thermal", "epithermal", "fast")]
    assert sum(shares) == pytest.approx(1)
    assert shares[2] == pytest.approx(truth[detector.energies > 0.1].sum() / truth.sum(), abs=0.04)
    assert found["mean_energy"].value == pytest.approx(
        np.average(detector.energies, weights=result.spectrum)
    )


@pytest.mark.parametrize("recipe", ["calibrated", "published"])
def test_a_weighting_curve_is_zero_outside_its_points(recipe):
    detector = {"response": np.eye(4), "edges": [0, 1, 10, 30, 40]}
    curves = {"window": {"energies": [1, 20], "values": [1, 1]}}
    result = unsmear.unfold(detector, {"counts": [9e3] * 4}, weighting_curves=curves, recipe=recipe)
    assert result.integrals["window"].value == pytest.approx(result.spectrum @ [0, 1, 0.5, 0])


@pytest.mark.parametrize("field", ["particle", "energy_unit", "response_unit"])
def test_dose_is_never_guessed(field):
    detector, _, counts = sphere_case()
    assert (
        "h10" not in unsmear.unfold(detector.replace(**{field: None}), {"counts": counts}).integrals
    )


def exactly_measured(edges, contents, particle, energy_unit="MeV", **options):
    """Through a detector that neither blurs nor errs."""
    detector = {
        "response": np.eye(len(contents)),
        "edges": edges,
        "particle": particle,
        "energy_unit": energy_unit,
        "response_unit": "cm2",
        "response_uncertainty": 0,
    }
    return unsmear.unfold(detector, {"counts": np.round(contents)}, prior="smooth", **options)


def test_californium_has_the_coefficients_of_iso_8529():
    edges = np.geomspace(1e-4, 20, 121)
    contents = 1e9 * np.diff(gammainc(1.5, edges / 1.42))
    found = exactly_measured(edges, contents, "neutron").integrals
    published = {"h10": 385, "hp10_0": 400, "hp10_15": 397, "hp10_30": 409, "hp10_45": 389}
    for name, coefficient in (published | {"hp10_60": 346, "hp10_75": 230}).items():
        assert found[name].value / found["total"].value == pytest.approx(coefficient, rel=0.01)
    assert found["h10_per_fluence"].value == pytest.approx(385, rel=0.01)
    assert found["mean_energy"].value == pytest.approx(2.13, rel=0.01)
    assert found["dose_mean_energy"].value == pytest.approx(2.3, abs=0.05)


@pytest.mark.parametrize("particle", ["photon", "Gamma", "X-rays"])
def test_caesium_photons_have_their_published_dose(particle):
    edges = np.array([652, 657, 667, 672])
    found = exactly_measured(edges, [0, 1e8, 0], particle, "keV").integrals
    assert found["h10_per_fluence"].value == pytest.approx(3.73, rel=0.01)
    assert found["effective_dose_ap"].value == pytest.approx(3.17e8, rel=0.01)
    assert found["h10"].energy_range == pytest.approx((0.652, 0.672))
    assert "hp10_0" not in found


def test_the_personal_dose_ends_where_its_table_does():
    detector, _, counts = sphere_case("lanl")
    found = unsmear.unfold(detector, {"counts": counts}).integrals
    assert (found["h10"].energy_range, found["hp10_0"].energy_range) == (None, (None, 20))


def test_a_mean_changes_with_the_bins_as_its_gradient_says():
    random = np.random.default_rng(0)
    weights, counted, spectrum, step = random.uniform(1, 2, (4, 6))
    integrands = Integrands(
        [Integrand("sum", weights, ""), Integrand("mean", weights, "", counted)]
    )
    assert integrands.values(spectrum)[1] == pytest.approx(
        np.average(weights, weights=counted * spectrum)
    )
    change = integrands.values(spectrum + 1e-7 * step) - integrands.values(spectrum)
    np.testing.assert_allclose(integrands.gradients(spectrum) @ step, change / 1e-7, rtol=1e-4)


@pytest.mark.parametrize("recipe", ["calibrated", "published"])
def test_groups_that_tile_the_axis_add_up_to_the_whole(recipe):
    detector, _, counts = sphere_case()
    groups = {"slow": [None, 0.1], "fast": [0.1, None]}
    result = unsmear.unfold(detector, {"counts": counts}, energy_groups=groups, recipe=recipe)
    slow, fast = result.groups.values()
    for name in ("total", "h10", "effective_dose_iso"):
        assert slow[name].value + fast[name].value == pytest.approx(result.integrals[name].value)
        assert (
            fast[name].bounds_low < fast[name].ci_low < fast[name].ci_high < fast[name].bounds_high
        )
    share = fast["total"].value / result.integrals["total"].value
    assert share == pytest.approx(result.integrals["fast_fraction"].value)


def test_a_group_takes_its_share_of_a_bin_and_has_its_counting_error():
    groups = {"part": [1.5, 3]}
    total = exactly_measured([0, 1, 2, 3, 4], [4e4] * 4, None, energy_groups=groups).groups["part"]
    assert total["total"].value == pytest.approx(6e4, rel=1e-3)
    assert total["total"].standard_uncertainty == pytest.approx(np.sqrt(1e4 + 4e4), rel=0.02)


def test_a_group_that_nothing_measures_is_no_zero():
    detector, _, counts = sphere_case()
    with pytest.raises(unsmear.InputError, match=r"energy_groups\.fast.*MeV"):
        unsmear.unfold(detector, {"counts": counts}, energy_groups={"fast": [1e5, 2e7]})
    result = unsmear.unfold(detector, {"counts": counts}, energy_groups={"high": [30, None]})
    assert list(result.groups["high"]) == ["total"]


def test_shares_have_the_multinomial_covariance_whatever_the_scale_error():
    counts = np.array([1e6, 3e6, 2e6, 4e6])
    result = exactly_measured(
        np.arange(5), counts, None, normalize=True, calibration_uncertainty=0.1
    )
    shares = counts / counts.sum()
    np.testing.assert_allclose(result.spectrum, shares, rtol=1e-3)
    multinomial = (np.diag(shares) - np.outer(shares, shares)) / counts.sum()
    np.testing.assert_allclose(result.covariance(), multinomial, rtol=0.02)
    np.testing.assert_allclose(result.ci_high - result.ci_low, 3.92 * result.bootstrap_std, 0.03)
    assert result.integrals["total"].standard_uncertainty == pytest.approx(1e6, rel=0.01)


def test_the_mean_energy_of_spheres_ends_where_their_doses_do():
    detector, _, counts = sphere_case()
    result = unsmear.unfold(detector, {"counts": counts})
    mean, below = result.integrals["mean_energy"], detector.bin_centres < 20
    assert mean.energy_range == result.integrals["h10"].energy_range
    assert mean.value == pytest.approx(
        np.average(detector.bin_centres, weights=result.spectrum * below)
    )
    assert mean.standard_uncertainty < mean.value / 2
    whole = unsmear.unfold(detector, {"counts": counts}, prior="high_energy")
    assert whole.integrals["mean_energy"].energy_range is None
