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


@pytest.fixture
def adyes_order(monkeypatch):
    """PyUnfold multiplies two factors of Adye's formula in the wrong order. This puts it right."""
    from pyunfold.mix import CovarianceMatrix

    own = CovarianceMatrix._adye_propagation_corrections

    def corrections(self, by_response, mixing, new, old):
        feedback = (mixing * self.cEff / old).T * self.NEobs @ mixing
        by_counts = mixing + self.dcdn * new / old - self.dcdn @ feedback
        return by_counts, own(self, by_response, mixing, new, old)[1]

    monkeypatch.setattr(CovarianceMatrix, "_adye_propagation_corrections", corrections)


@pytest.mark.parametrize(("iterations", "weighted"), [(1, False), (4, False), (9, True)])
def test_it_agrees_with_pyunfold(iterations, weighted, adyes_order):
    """With the errors that it states, and with the scatter of its values."""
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
        np.testing.assert_allclose(ours.bootstrap_std, theirs["stat_err"], rtol=1e-6)
        np.testing.assert_allclose(np.diag(ours.covariance()), ours.bootstrap_std**2, rtol=1e-5)


def test_the_simulations_statistics_agree_with_pyunfold(adyes_order):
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
    np.testing.assert_allclose(ours.bootstrap_std, whole, rtol=0.01)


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


@pytest.mark.parametrize("recipe", ["calibrated", "published"])
def test_a_set_number_of_iterations_fits_a_free_background_and_bears_a_constrained_one(recipe):
    detector, truth, _ = histogram(bins=6, events=300_000)
    shape = 2000.0 * (1 + np.arange(24) % 2)

    def unfold(scale, error):
        stated = {"net_counts": shape, "uncertainties": 1e-6 * shape, "scale_uncertainty": error}
        counts = np.round(detector.response @ truth + scale * shape)
        measurement = {"counts": counts, "backgrounds": {"qcd": stated}}
        return bayes(detector, measurement, max_iterations=30, recipe=recipe)

    free = unfold(2.5, "free")
    np.testing.assert_allclose(free.spectrum, truth, rtol=0.002)
    assert (free.bootstrap_std < 0.05 * truth).all()
    assert (free.verdict, unfold(1.3, 0.2).verdict, unfold(1.3, None).verdict) == (
        "ok",
        "ok",
        "poor_fit",
    )
