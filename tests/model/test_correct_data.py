"""Correct measurements that are awkward for the fit must still be reportable."""

import numpy as np
import pytest
from scipy.special import ndtr

import unsmear
from tests.fields import sphere_case
from unsmear.inference.field_space import FieldSpace
from validation.battery import peaks
from validation.battery.neutrons import line, measure


def blurring(bins, channels, sigma):
    edges, channel_edges = np.linspace(0, 1, bins + 1), np.linspace(0, 1, channels + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    response = np.diff(ndtr((channel_edges[:, None] - centres) / sigma), axis=0)
    return {"response": response, "edges": edges, "channel_edges": channel_edges}


def with_short_background(detector, random):
    signal = detector["response"] @ np.full(20, 100.0)
    background = {"counts": random.poisson(0.25, len(signal)), "live_time": 1}
    return {"counts": random.poisson(signal + 5), "live_time": 20, "background": background}


def test_a_few_counts_in_a_short_background_run_make_no_channel_suspect():
    detector, random = blurring(20, 200, 0.03), np.random.default_rng(0)
    for _ in range(10):
        result = unsmear.unfold(detector, with_short_background(detector, random))
        assert not result.fit.suspect_channels


@pytest.mark.parametrize("in_background", [False, True])
def test_a_hot_channel_is_suspect_beside_a_short_background_run(in_background):
    detector = blurring(20, 200, 0.03)
    measurement = with_short_background(detector, np.random.default_rng(0))
    (measurement["background"] if in_background else measurement)["counts"][90] += 300
    assert unsmear.unfold(detector, measurement).fit.suspect_channels == [90]


def test_a_strong_line_as_wide_as_a_spline_is_found():
    detector = blurring(300, 400, 0.005)
    truth = 7000 * np.exp(-np.arange(300) / 75)
    truth[[90, 170]] += 1e5
    counts = np.random.default_rng(0).poisson(detector["response"] @ truth)
    result = unsmear.unfold(detector, {"counts": counts})
    assert result.verdict == "ok"
    assert result.spectrum[[90, 170]] == pytest.approx(truth[[90, 170]], rel=0.05)


def test_fine_bins_in_runs_give_the_readings_the_covariance_of_single_bins():
    edges = np.linspace(-12, 3, 1001)
    places = (edges[1:] + edges[:-1]) / 2
    response = np.exp(-(((places - np.linspace(-12, 2, 5)[:, None]) / 4) ** 2))
    space = FieldSpace.of(edges, np.arange(1000), response)
    fields = space.describe(0.1 + np.exp(-(places[None] ** 2)), np.ones(1), 1.0, 0)
    effects = space.axes[1] * fields.spectra[0]
    exact = effects @ (space.variation + 1) @ effects.T
    assert fields.covariances[:, 0] == pytest.approx(exact[np.tril_indices(5)], rel=0.01)


def test_the_bounds_of_an_upper_limit_do_not_claim_a_signal():
    detector, random = blurring(30, 60, 0.03), np.random.default_rng(0)
    for _ in range(5):
        counts, background = random.poisson(100, (2, 60))
        result = unsmear.unfold(detector, {"counts": counts, "background": {"counts": background}})
        assert result.verdict == "upper_limit"
        assert result.integrals["total"].bounds_low == 0
        assert result.integrals["mean_energy"].bounds_low is None


def test_a_bare_line_makes_no_sphere_suspect():
    detector, random = unsmear.sphere_set("gsf"), np.random.default_rng(0)
    fields = [line(detector.bin_edges, energy) for energy in (0.024, 2.5, 8, 19)] * 25
    results = [measure(detector, field, random).run()[1] for field in fields]
    assert sum(result.verdict != "ok" for result in results) <= 5


def test_entropy_mise_counts_no_more_parameters_than_the_posterior_has_fitted():
    detector, _, counts = sphere_case("eurados")
    entropy, mlem = (
        unsmear.unfold(detector, {"counts": counts}, method=method).fit.degrees_of_freedom
        for method in ("entropy-mise", "mlem-bs")
    )
    assert entropy == pytest.approx(mlem, abs=0.7)


@pytest.mark.parametrize("background", [None, 20])
def test_the_total_of_faint_net_values_does_not_lean_upwards(background):
    """Their errors are constant, or those of a difference of two counts."""
    detector, random = blurring(20, 200, 0.04), np.random.default_rng(0)
    truth, totals = 120 * np.exp(-np.arange(20) / 8), []
    signal = detector["response"] @ truth
    for _ in range(10):
        values, errors = random.normal(signal, 5), np.full(200, 5.0)
        if background:
            gross, off = random.poisson(signal + background), random.poisson(background, 200)
            values, errors = gross - off, np.sqrt(gross + off)
        result = unsmear.unfold(detector, {"net_counts": values, "uncertainties": errors})
        totals.append(result.integrals["total"].value)
    assert np.mean(totals) == pytest.approx(truth.sum(), rel=0.13)


def test_a_line_that_is_sharper_than_its_bin_is_no_threshold():
    detector = peaks.blurring(320, 320, 1.5)
    coarse = detector.replace(
        response=detector.response.reshape(320, 40, 8).mean(axis=2), edges=np.arange(0, 321, 8)
    )
    for place in (60, 83, 101):
        counts = np.random.default_rng(0).poisson(4e4 * detector.response[:, place])
        result = unsmear.unfold(coarse, {"counts": counts})
        assert "threshold_found" not in [note.code for note in result.assumptions]


def test_lines_anywhere_inside_their_bins_fit_and_keep_their_areas():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(6):
        truth, result = peaks.inside_bins(random, 0.9).run()
        verdicts.append(result.verdict)
        near = np.abs(np.arange(80) - truth.argmax()) <= 2
        assert result.spectrum @ near == pytest.approx(truth @ near, rel=0.1)
    assert verdicts.count("ok") >= 4


def test_a_line_near_the_edge_of_its_bin_may_lie_whole_in_either_bin():
    detector = blurring(100, 100, 0.01)
    counts = np.random.default_rng(0).poisson(1e4 * detector["response"][:, 50:52].mean(axis=1))
    result = unsmear.unfold(detector, {"counts": counts})
    assert (result.ci_high[50:52] > 1e4).all()
    assert result.integrals["total"].standard_uncertainty < 150


def test_a_coverage_is_not_taken_for_its_complement():
    with pytest.raises(unsmear.InputError, match="ci_alpha"):
        unsmear.unfold("gsf", {"counts": sphere_case("gsf")[2]}, ci_alpha=0.95)


def test_a_background_in_few_channels_invents_no_signal():
    detector, random = blurring(12, 24, 0.06), np.random.default_rng(0)
    signal, excess = detector["response"] @ np.full(12, 5.0), []
    for _ in range(30):
        counts, background = random.poisson(signal + 5), random.poisson(5, 24)
        result = unsmear.unfold(detector, {"counts": counts, "background": {"counts": background}})
        excess.append((detector["response"] @ result.spectrum - counts + background).sum())
    assert abs(np.mean(excess)) < 6
