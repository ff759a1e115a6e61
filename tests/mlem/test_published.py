import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unsmear
from tests.fields import sphere_case
from unsmear.methods.mlem.kernel import Rules
from unsmear.methods.mlem.solver import LinearModel, solve
from validation.scintillators import SHAPES, scintillator

CASES = json.loads((Path(__file__).parents[1] / "data" / "mlem_bs_expected.json").read_text())


def published(detector, measurement, **options):
    options = {"recipe": "published", "bootstrap_ci": False, "random_state": 1} | options
    return unsmear.unfold(detector, measurement, **options)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_matches_the_reference_figures(case):
    result = unsmear.run(case["request"])
    for name, expected in case["expected"].items():
        found = result.spectrum if name == "spectrum" else getattr(result.diagnostics, name)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 * np.max(np.abs(expected)))


def plain_iteration(matrix, offset, counts, start, beta, rules):
    """The published text, line by line."""
    second = np.diff(np.eye(len(start)), 2, axis=0)
    sensitivity = matrix.sum(axis=0)
    iterates, scores = [np.where(sensitivity > 0, start, 0)], []
    while True:
        current, expected = iterates[-1], matrix @ iterates[-1] + offset
        scores.append(abs(((counts - expected) ** 2).sum() / expected.sum() - 1))
        done, best = len(scores) - 1, int(np.argmin(scores))
        before = iterates[max(done - 1, 0)]  # All zero after a step on no counts.
        step = np.linalg.norm(current - before) / (np.linalg.norm(before) or 1) if done else 1
        stalled = rules.patience and done - best >= rules.patience
        if step < rules.tolerance or stalled or done == rules.max_iterations:
            return iterates[best if rules.patience else -1], scores
        below = sensitivity + beta * 2 * second.T @ second @ current
        below = np.where(below > 0, below, np.where(sensitivity > 0, sensitivity, 1))
        iterates.append(current * (matrix.T @ (counts / expected)) / below)


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from([(1, 2), (7, 12), (10, 30), (301, 70)]),
    lanes=st.sampled_from([1, 3, 9, 70]),
    patience=st.sampled_from([0, 5]),
    tolerance=st.sampled_from([0.0, 3e-3]),
    beta=st.sampled_from([0.0, 1e-5]),
)
def test_any_batch_equals_the_plain_iteration(seed, shape, lanes, patience, tolerance, beta):
    random = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    matrix = random.random(shape) * (rows * shape[1] <= (columns + 1) * shape[0])
    matrix[:, 0] = 0
    offset = random.random(shape[0]) * 5
    counts = random.poisson(matrix @ (50 * random.random(shape[1])) + offset, (lanes, shape[0]))
    starts, rules = (
        1 + 50 * random.random((lanes, shape[1])),
        Rules(60, tolerance, patience, 0.0, False),
    )
    found = solve(
        LinearModel(matrix, offset),
        counts,
        starts,
        np.full(lanes, beta),
        rules,
        [].append,
        keep_history=True,
    )
    for lane in {0, lanes // 2, lanes - 1}:
        best, scores = plain_iteration(matrix, offset, counts[lane], starts[lane], beta, rules)
        np.testing.assert_allclose(found.histories[lane][:4], scores[:4], rtol=1e-7, atol=1e-9)
        # Once converged, rounding decides which of the equal scores is lowest.
        if np.abs(np.diff(scores)).min() > 1e-10:
            assert found.iterations[lane] == len(scores) - 1
            np.testing.assert_allclose(found.coefficients[lane], best, rtol=1e-7, atol=1e-9)


def test_a_denominator_that_is_not_positive_gives_way_to_the_sensitivity():
    matrix, counts, start = np.eye(4) + 0.1, np.array([9.0, 2, 30, 4]), np.array([9.0, 1, 20, 1])
    rules = Rules(1, 0.0, 0, 0.0, False)
    model = LinearModel(matrix, np.zeros(4))
    found = solve(model, counts[None], start[None], np.ones(1), rules, [].append).coefficients[0]
    unpenalised = start * (matrix.T @ (counts / (matrix @ start))) / matrix.sum(axis=0)
    assert found[1] == pytest.approx(unpenalised[1])
    assert found[2] < 0.1 * unpenalised[2]


def test_the_early_stop_returns_the_lowest_ks():
    detector, _, counts = sphere_case(highest=2000)
    diagnostics = published(detector, {"counts": counts}).diagnostics
    assert diagnostics.stop_reason == "ks_patience"
    assert (
        diagnostics.iterations == diagnostics.best_iteration + 50 == len(diagnostics.ks_history) - 1
    )
    assert diagnostics.ks_final == diagnostics.ks_history.min()
    assert diagnostics.n_basis == 30


def test_the_scan_covers_the_published_grid_and_keeps_the_lowest_ks():
    detector, _, counts = sphere_case()
    result = published(detector, {"counts": counts}, auto_params=True)
    selection = result.diagnostics.auto_selection
    assert sorted({c.n_basis for c in selection.candidates}) == [8, 11, 14, 19, 25, 34, 45, 60]
    assert [c.beta_relative for c in selection.candidates[:5]] == [0, 1e-4, 1e-3, 1e-2, 1e-1]
    assert selection.chosen.ks_final == min(c.ks_final for c in selection.candidates)
    chosen = {"n_basis": selection.chosen.n_basis, "beta_relative": selection.chosen.beta_relative}
    np.testing.assert_allclose(
        published(detector, {"counts": counts}, **chosen).spectrum, result.spectrum
    )


def test_callers_can_give_either_grid():
    detector, _, counts = sphere_case()
    result = published(detector, {"counts": counts}, auto_params=True, n_basis_grid=[9, 12], beta=0)
    assert [c.n_basis for c in result.diagnostics.auto_selection.candidates] == [9, 12]


def test_the_bootstrap_of_a_diagonal_response_has_poisson_errors():
    detector = {"response": np.eye(6), "edges": np.arange(7)}
    options = {"n_basis": 6, "spline_order": 2, "ks_patience": None, "n_bootstrap": 4000}
    result = published(detector, {"counts": [10_000] * 6}, bootstrap_ci=True, **options)
    np.testing.assert_allclose(result.bootstrap_std, 100, rtol=0.05)
    np.testing.assert_allclose(result.ci_high - result.ci_low, 392, rtol=0.07)
    np.testing.assert_allclose(result.correlation, np.eye(6), atol=0.06)
    np.testing.assert_allclose(np.diag(result.covariance()), result.bootstrap_std**2, 1e-6)


def test_rates_are_worth_their_squared_significance():
    detector, _, counts = sphere_case()
    rates = {"rates": counts / 600, "uncertainties": np.sqrt(counts) / 600}
    from_counts = published(detector, {"counts": counts, "live_time": 600})
    np.testing.assert_allclose(published(detector, rates).spectrum, from_counts.spectrum, rtol=1e-7)


@pytest.mark.parametrize("counts", [1e4, 1e7])
@pytest.mark.parametrize(
    "options",
    [{"recipe": "published"}, {"recipe": "published", "ks_patience": None, "tolerance": 0}],
    ids=["published", "published to the end"],
)
def test_single_precision_moves_intervals_by_under_a_hundredth(monkeypatch, counts, options):
    detector = scintillator(400, 160)
    shape = detector.response @ SHAPES["line on a continuum"](detector.bin_centres)
    measured = {"counts": np.random.default_rng(0).poisson(shape * counts / shape.sum())}
    options = options | {"n_basis": 60, "n_bootstrap": 64, "random_state": 3}
    single = unsmear.unfold(detector, measured, **options)
    monkeypatch.setattr(LinearModel, "allows_single_precision", lambda *_: False)
    double = unsmear.unfold(detector, measured, **options)
    assert not np.array_equal(single.ci_low, double.ci_low)
    for name in ("ci_low", "ci_high"):
        moved = np.abs(getattr(single, name) - getattr(double, name))
        assert (moved < 0.01 * (double.ci_high - double.ci_low)).all()


def test_the_responses_uncertainty_is_named_as_unused_unless_rates_have_no_other():
    values = unsmear.sphere_set("gsf").response.sum(axis=1) * 100
    for quantity, is_unused in (("counts", True), ("rates", False)):
        result = published("gsf", {quantity: values.round()}, bootstrap_ci=True, n_bootstrap=50)
        assert ("detector_errors_unused" in [note.code for note in result.assumptions]) == is_unused
