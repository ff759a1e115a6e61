"""The smearing matrix, the checks on a simulation, and the cross-checks."""

import numpy as np
import pytest

import unsmear
from tests.classic.scenes import FIELD, GSF, histogram, simulated
from unsmear import InputError
from unsmear.foundation.packing import pack
from unsmear.methods.registry import parse_request, parse_result, plan
from unsmear.methods.task import ignore_progress

EXACT = {"recipe": "published", "tolerance": 0, "ks_patience": None, "max_iterations": 30}


@pytest.mark.parametrize(
    ("method", "options", "share"),
    [
        ("iterative-bayes", {"max_iterations": 5}, 0.01),
        ("tikhonov", {"regularization": 0.003}, 0.02),
        ("gravel", {"recipe": "published", "max_iterations": 7, "chi2_per_channel": 0}, 0.05),
        ("mlem-bs", EXACT | {"beta_relative": 1e-5}, 0.01),
        ("entropy-mise", {"recipe": "published", "regularization": 30}, 0.01),
        ("entropy-mise", {"regularization": 300, "initial_spectrum": np.ones(12)}, 0.01),
        # These choose their strength afresh, which the matrix does not follow.
        ("entropy-mise", {}, 0.15),
        ("mlem-bs", {}, 0.15),
        ("maxed", {}, 0.15),
        ("gravel", {}, 0.15),
    ],
    ids=str,
)
def test_smearing_a_theory_gives_what_unfolding_its_counts_gives(method, options, share):
    detector, truth, _ = histogram()
    # Smaller changes would be lost in how closely the posterior is solved.
    change = (0.01 if share < 0.1 else 0.05) * truth * np.cos(1.3 * np.arange(12))
    options = {"method": method, "bootstrap_ci": False, "smearing": True} | options
    found, changed = (
        unsmear.unfold(detector, {"counts": detector.response @ each}, **options)
        for each in (truth, truth + change)
    )
    np.testing.assert_allclose(found.smear(truth), found.spectrum, rtol=1e-6)
    misses = found.smear(truth + change) - changed.spectrum
    assert np.abs(misses).max() < share * np.abs(change).max()


def test_the_unregularised_fit_does_not_smear():
    detector, _, counts = histogram()
    options = {"method": "tikhonov", "regularization": 0, "smearing": True}
    found = unsmear.unfold(detector, {"counts": counts}, **options).smearing
    np.testing.assert_allclose(found.matrix, np.eye(12), atol=1e-9)
    np.testing.assert_allclose(found.offset, 0, atol=1e-6)


def test_spheres_smear_only_on_request_and_then_follow_a_change():
    plain = unsmear.unfold(GSF, {"counts": GSF.response @ FIELD})
    assert (plain.smearing, plain.checks, plain.cross_checks) == (None, None, None)
    with pytest.raises(InputError, match="must be true"):
        plain.smear(FIELD)
    theory = FIELD * np.where(GSF.bin_centres > 0.1, 1.4, 1)
    found = unsmear.unfold(GSF, {"counts": GSF.response @ FIELD}, smearing=True)
    wanted = unsmear.unfold(GSF, {"counts": GSF.response @ theory}).spectrum
    misses, change = (
        np.abs(np.add.reduceat(wanted - each, [0, 15, 30, 40, 45])).sum()
        for each in (found.smear(theory), found.spectrum)
    )
    assert misses < 0.2 * change


@pytest.mark.parametrize("method", ["entropy-mise", "mlem-bs", "iterative-bayes", "tikhonov"])
def test_the_defaults_pass_the_checks(method):
    found = unsmear.unfold(**simulated(), method=method)
    checks, simulation = found.checks, simulated()["simulation"]
    assert checks.closure.passed
    assert checks.bottom_line.passed
    assert checks.bottom_line.measured_chi2 > 100
    shape = np.histogram(simulation.truth, found.edges)[0]
    np.testing.assert_allclose(checks.closure.truth / shape, checks.closure.truth[0] / shape[0])
    assert checks.closure.truth.sum() == pytest.approx(found.spectrum.sum(), rel=0.02)
    assert checks.purity.shape == checks.stability.shape == (6,)
    np.testing.assert_allclose(found.smearing.matrix.sum(axis=0), 1, atol=0.1)
    assert parse_result(found.to_bytes()) == found


def test_the_checks_fail_for_one_iteration_from_a_wrong_start():
    options = {"method": "iterative-bayes", "max_iterations": 1, "initial_spectrum": [1, 9] * 3}
    checks = unsmear.unfold(**simulated(), **options).checks
    assert not checks.closure.passed
    options = {"method": "tikhonov", "regularization": 1, "initial_spectrum": [1, 9] * 3}
    assert not unsmear.unfold(**simulated(), **options).checks.bottom_line.passed


def test_checks_need_a_simulation():
    with pytest.raises(InputError, match="simulation"):
        unsmear.unfold(GSF, {"counts": GSF.response @ FIELD}, checks=True)


def test_cross_checks_are_the_other_methods_run_from_their_own_start():
    measurement = {"counts": np.random.default_rng(0).poisson(GSF.response @ FIELD)}
    found = unsmear.unfold(GSF, measurement, cross_check=True, calibration_uncertainty=0.02)
    assert found.cross_checks.keys() == {"entropy-mise", "gravel", "maxed", "iterative-bayes"}
    plain = unsmear.unfold(GSF, measurement, calibration_uncertainty=0.02)
    assert found.integrals == plain.integrals
    for name in ("gravel", "maxed", "iterative-bayes"):
        options = {"method": name, "fitted_start": False, "calibration_uncertainty": 0.02}
        other, alone = found.cross_checks[name], unsmear.unfold(GSF, measurement, **options)
        np.testing.assert_array_equal(other.spectrum, alone.spectrum)
        assert (other.chi2, other.from_posterior) == (alone.fit.chi2, False)
        assert other.integrals["h10"].ci_high == alone.integrals["h10"].ci_high
        ratio = other.integrals["h10"].value / found.integrals["h10"].value
        assert 1e-4 < abs(ratio - 1) < 0.15
    assert found.cross_checks["entropy-mise"].from_posterior


def test_a_checked_job_can_be_split_among_workers():
    arguments = dict(simulated())
    request = {name: arguments.pop(name) for name in ("simulation", "measurement")}
    options = arguments | {"recipe": "published", "cross_check": True, "checks": True}
    options |= {"smearing": True, "n_bootstrap": 50, "normalize": True}
    task = plan(parse_request(request | {"method": "gravel", "options": options}))
    seen = []
    fitted = task.unpack_fitted(pack(task.fit(lambda part, _: seen.append(part))))
    chunks = [task.replicate(fitted, index, ignore_progress) for index in range(task.n_chunks)]
    found = task.finish(fitted, task.unpack_chunks(pack(chunks)))
    assert chunks
    assert 0 <= min(seen) <= max(seen) <= 1
    assert found == task.run()
    assert "tikhonov" in found.cross_checks
    for spectrum in (found.cross_checks["tikhonov"].spectrum, found.checks.closure.truth):
        assert spectrum.sum() == pytest.approx(1)


def test_a_normalised_result_smears_a_normalised_theory():
    options = simulated() | {"method": "entropy-mise", "checks": False}
    plain, shares = (unsmear.unfold(**options, normalize=each) for each in (False, True))
    theory = plain.spectrum * np.linspace(0.97, 1.1, 6)
    theory *= plain.spectrum.sum() / theory.sum()
    wanted = plain.smear(theory) / plain.smear(theory).sum()
    for given in (theory, theory / theory.sum()):
        np.testing.assert_allclose(shares.smear(given), wanted)
    by_hand = shares.smearing.offset + shares.smearing.matrix @ theory / theory.sum()
    np.testing.assert_allclose(by_hand, wanted, rtol=0.005)
