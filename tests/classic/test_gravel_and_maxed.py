import numpy as np
import pytest
from scipy.optimize import minimize, nnls

import unsmear
from tests.classic.scenes import FIELD, GSF, histogram
from unsmear import InputError, formats
from unsmear.formats.files import File

COUNTS = np.random.default_rng(0).poisson(GSF.response @ FIELD).astype(float)
VARIANCES = COUNTS + (0.03 * COUNTS) ** 2
START = np.sqrt(FIELD) + 1
both = pytest.mark.parametrize("method", ["gravel", "maxed"])


def published(method, counts=COUNTS, **options):
    options = {"recipe": "published", "initial_spectrum": START, "bootstrap_ci": False} | options
    return unsmear.unfold(GSF, {"counts": counts}, method=method, **options)


def chi2(spectrum):
    return (COUNTS - GSF.response @ spectrum) ** 2 @ (1 / VARIANCES)


def test_gravel_is_the_iteration_as_printed_and_stops_at_the_first_fit():
    seen = GSF.response.any(axis=0)
    response, spectrum, iterations = GSF.response[:, seen], START[seen], 0
    while (COUNTS - response @ spectrum) ** 2 @ (1 / VARIANCES) > 0.5 * len(COUNTS):
        folded = response @ spectrum
        weights = response * spectrum / folded[:, None] * (COUNTS**2 / VARIANCES)[:, None]
        spectrum = spectrum * np.exp(np.log(COUNTS / folded) @ weights / weights.sum(axis=0))
        iterations += 1
    found = published("gravel", chi2_per_channel=0.5)
    assert (found.diagnostics.iterations, found.diagnostics.stop_reason) == (iterations, "chi2")
    np.testing.assert_allclose(found.spectrum[seen], spectrum, rtol=1e-9)


@pytest.mark.parametrize("per_channel", [1, 0.2])
def test_maxed_agrees_with_a_general_optimiser(per_channel):
    found = published("maxed", chi2_per_channel=per_channel)
    seen = found.diagnostics.start > 0
    default, target = found.diagnostics.start[seen], per_channel * len(COUNTS)
    scaled = GSF.response[:, seen] * default / np.sqrt(VARIANCES)[:, None]
    data, shares = COUNTS / np.sqrt(VARIANCES), default / default.sum()
    best = minimize(
        lambda ratios: shares @ (ratios * np.log(ratios) + 1 - ratios),
        np.ones(len(default)),
        jac=lambda ratios: shares * np.log(ratios),
        bounds=[(1e-9, None)] * len(default),
        constraints={
            "type": "ineq",
            "fun": lambda ratios: 1 - np.sum((data - scaled @ ratios) ** 2) / target,
            "jac": lambda ratios: 2 * (data - scaled @ ratios) @ scaled / target,
        },
        method="SLSQP",
        options={"maxiter": 2000, "ftol": 1e-15},
    )
    assert chi2(found.spectrum) == pytest.approx(target, rel=1e-6)
    np.testing.assert_allclose(found.spectrum[seen], best.x * default, rtol=1e-4)


def test_maxed_stops_near_the_lowest_chi2_if_the_target_is_out_of_reach():
    detector, _, counts = histogram()
    options = {"method": "maxed", "recipe": "published", "chi2_per_channel": 0.01}
    found = unsmear.unfold(detector, {"counts": counts}, **options, bootstrap_ci=False)
    lowest = nnls(detector.response / np.sqrt(counts)[:, None], np.sqrt(counts))[1] ** 2
    assert found.diagnostics.stop_reason == "lowest_chi2"
    assert lowest < found.diagnostics.chi2_history[-1] < lowest + 1


@both
def test_replicates_scatter_as_the_derivative_says(method):
    """The smearing matrix is the derivative times the response, which here can be undone."""
    detector, _, counts = histogram(bins=8, channels=8, events=3e5)
    options = {"recipe": "published", "n_bootstrap": 3000, "calibration_uncertainty": 0.004}
    found = unsmear.unfold(detector, {"counts": counts}, method=method, smearing=True, **options)
    gain = found.smearing.matrix @ np.linalg.inv(detector.response)
    wanted = np.sqrt(gain**2 @ counts + (0.004 * found.spectrum) ** 2)
    np.testing.assert_allclose(found.bootstrap_std, wanted, rtol=0.05)


@both
def test_a_wrong_start_does_not_make_the_default_confidently_wrong(method):
    """The start has a step in its fast peak, which the spheres cannot resolve."""
    start = FIELD * np.where(GSF.bin_centres > 0.5, 0.5, 1)
    calibrated, plain = (
        published(method, recipe=recipe, initial_spectrum=start, bootstrap_ci=True)
        for recipe in ("calibrated", "published")
    )
    filled = 0.002 * FIELD.sum() < FIELD
    held = [
        ((each.ci_low <= FIELD) & (each.ci_high >= FIELD))[filled].mean()
        for each in (calibrated, plain)
    ]
    assert held[0] > 0.9
    assert held[1] < 0.5


@both
def test_with_no_start_it_begins_at_the_posterior_and_says_so(method):
    found = unsmear.unfold(GSF, {"counts": COUNTS}, method=method)
    default = unsmear.unfold(GSF, {"counts": COUNTS})
    assert "fitted_start" in [note.code for note in found.assumptions]
    assert found.integrals["h10"].value == pytest.approx(default.integrals["h10"].value, rel=0.02)
    with pytest.raises(InputError, match="calibrated"):
        published(method, fitted_start=True)


@both
@pytest.mark.parametrize("recipe", ["calibrated", "published"])
def test_empty_and_negative_channels_give_a_finite_spectrum(method, recipe):
    detector, _, counts = histogram(events=40)
    background = {"counts": np.random.default_rng(1).poisson(1, len(counts))}
    measurement = {"counts": counts, "background": background}
    found = unsmear.unfold(detector, measurement, method=method, recipe=recipe, n_bootstrap=50)
    assert (counts < background["counts"]).any()
    assert found.spectrum.min() >= 0
    assert np.isfinite(found.ci_high).all()


def test_gravel_comes_near_hepros_result_for_an_am_be_source(samples):
    """That ran 50,000 iterations from a flat start, on every channel, and rescaled some errors."""
    detector, measurement, theirs = (
        formats.read(kind, [File(name, (samples / "lbnl-ambe" / name).read_bytes())], {})
        for kind, name in (
            ("detector", "smearedResp_01_250.rsp"),
            ("measurement", "stat_100_phs_01.phs"),
            ("spectrum", "grv_out.flu"),
        )
    )
    options = {"recipe": "published", "max_iterations": 10_000, "bootstrap_ci": False}
    found = unsmear.unfold(detector, measurement, method="gravel", true_range=(0.5, 8), **options)
    wanted = theirs.contents_on(found.edges, "MeV")
    assert found.spectrum.sum() == pytest.approx(wanted.sum(), rel=0.01)
    by_mev = np.add.reduceat(found.spectrum - wanted, np.arange(0, len(wanted), 4))
    assert np.abs(by_mev).sum() < 0.12 * wanted.sum()
    assert not found.spectrum[[0, 1, -3, -2, -1]].round().any()


def test_calibrated_gravel_empties_the_bins_that_only_empty_channels_see():
    detector, truth, _ = histogram(sigma=0.02)
    truth[8:] = 0
    measurement = {"counts": np.random.default_rng(0).poisson(detector.response @ truth)}
    found = unsmear.unfold(detector, measurement, method="gravel", initial_spectrum=np.ones(12))
    assert found.verdict == "ok"
    assert found.spectrum[9:].sum() < 5
