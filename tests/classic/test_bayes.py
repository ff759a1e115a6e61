import numpy as np
import pytest

import unsmear
from tests.classic.scenes import histogram, simulated
from unsmear.methods.classic import iteration


def bayes(detector, measurement, **options):
    return unsmear.unfold(detector, measurement, method="iterative-bayes", **options)


def pyunfold(response, data, errors, iterations, prior=None, simulated=1e30):
    from pyunfold import iterative_unfold

    efficiencies = response.sum(axis=0)
    return iterative_unfold(
        data=data,
        data_err=errors,
        response=response,
        response_err=0 * response,
        efficiencies=efficiencies,
        efficiencies_err=efficiencies / np.sqrt(simulated),
        prior=None if prior is None else prior / prior.sum(),
        ts_stopping=-1,
        max_iter=iterations,
    )


@pytest.mark.parametrize(("iterations", "weighted"), [(1, False), (4, False), (9, True)])
def test_it_agrees_with_pyunfold(iterations, weighted):
    """After the first iteration, the errors that PyUnfold states are some percent off the scatter
    of its own values. So those values are differentiated here."""
    detector, truth, counts = histogram(bins=8, channels=10)
    errors, start, measurement = np.sqrt(counts), None, {"counts": counts}
    if weighted:
        errors, start = errors * np.linspace(1, 3, 10), np.sqrt(truth)
        measurement = {"net_counts": counts, "uncertainties": errors}
    theirs, *moved = (
        pyunfold(detector.response, counts + step, errors, iterations, start)
        for step in np.vstack([0 * errors, np.diag(1e-5 * errors)])
    )
    scatter = np.linalg.norm([each["unfolded"] - theirs["unfolded"] for each in moved], axis=0)
    for recipe in ("calibrated", "published"):
        options = {"max_iterations": iterations, "initial_spectrum": start, "recipe": recipe}
        ours = bayes(detector, measurement, **options)
        np.testing.assert_allclose(ours.spectrum, theirs["unfolded"], rtol=1e-9)
        np.testing.assert_allclose(ours.bootstrap_std, 1e5 * scatter, rtol=1e-5)
        np.testing.assert_allclose(ours.bootstrap_std, theirs["stat_err"], rtol=0.05)
        np.testing.assert_allclose(np.diag(ours.covariance()), ours.bootstrap_std**2, rtol=1e-5)


def test_the_simulations_statistics_agree_with_pyunfold():
    arguments = simulated(30_000)
    ours = unsmear.unfold(**arguments, method="iterative-bayes", max_iterations=4, checks=False)
    bins = {name: arguments[name] for name in ("true_edges", "measured_edges")}
    detector = unsmear.identify(arguments["simulation"], **bins)
    counts, origin = ours.fit.measured, detector.origin
    theirs = pyunfold(
        detector.response, counts, np.sqrt(counts), 4, origin.generated, origin.effective_events
    )
    np.testing.assert_allclose(ours.spectrum, theirs["unfolded"], rtol=1e-9)
    assert (theirs["sys_err"] > 0.3 * theirs["stat_err"]).all()
    whole = np.hypot(theirs["stat_err"], theirs["sys_err"])
    np.testing.assert_allclose(ours.bootstrap_std, whole, rtol=0.025)


def test_too_few_iterations_do_not_make_the_intervals_miss():
    """Two iterations from a flat start leave a bias of many times the propagated error."""
    held = {"calibrated": [], "published": []}
    for seed in range(10):
        detector, truth, counts = histogram(seed=seed)
        for recipe, found in held.items():
            result = bayes(detector, {"counts": counts}, max_iterations=2, recipe=recipe)
            found.append((result.ci_low <= truth) & (truth <= result.ci_high))
    assert np.mean(held["calibrated"]) > 0.92
    assert np.mean(held["published"]) < 0.6


@pytest.mark.parametrize("method", ["iterative-bayes", "gravel"])
def test_shared_slopes_on_a_large_system_keep_the_errors(method, monkeypatch):
    detector, _, counts = histogram()
    options = {"max_iterations": 300, "chi2_per_channel": 0, "fitted_start": False}
    exact = unsmear.unfold(detector, {"counts": counts}, method=method, **options)
    monkeypatch.setattr(iteration, "_EXACT_FLOPS", 0)
    shared = unsmear.unfold(detector, {"counts": counts}, method=method, **options)
    assert (shared.bootstrap_std != exact.bootstrap_std).any()
    np.testing.assert_allclose(shared.bootstrap_std, exact.bootstrap_std, rtol=0.01)
