"""Several backgrounds, each with an uncertain scale or a free one."""

import numpy as np
import pytest

import unsmear
from tests.fields import holds
from validation.entropy_cases import bump
from validation.laboratory import BLUR, EDGES, TEMPLATES, coverage

both_methods = pytest.mark.parametrize("method", ["mlem-bs", "entropy-mise"])
# The lowest channels hold no signal, and so measure the falling background.
DETECTOR = {**BLUR, "response": BLUR["response"][:, 4:], "edges": EDGES[4:]}
DETECTOR["response_uncertainty"] = 0
TRUTH = 4000 * (0.5 + bump(EDGES[5:], 7, 2))
SIGNAL = DETECTOR["response"] @ TRUTH
FALLING, PEAKING = TEMPLATES.values()


def exact(counts, scale_uncertainty=None):
    fields = {"net_counts": counts, "uncertainties": 1e-4 * counts}
    return fields | {"scale_uncertainty": scale_uncertainty}


def unfold(counts, backgrounds, **options):
    measurement = {"counts": np.round(counts), "backgrounds": backgrounds}
    return unsmear.unfold(DETECTOR, measurement, **options)


def test_two_backgrounds_are_subtracted_as_their_sum_is():
    counts = SIGNAL + FALLING + PEAKING
    two = unfold(counts, {"a": {"counts": FALLING}, "b": {"counts": PEAKING}})
    measurement = {"counts": np.round(counts), "background": {"counts": FALLING + PEAKING}}
    one = unsmear.unfold(DETECTOR, measurement)
    assert two.spectrum == pytest.approx(one.spectrum, rel=1e-4)
    assert two.bootstrap_std == pytest.approx(one.bootstrap_std, rel=1e-3)
    assert list(two.readings[0].backgrounds) == ["a", "b"]


@both_methods
@pytest.mark.parametrize("scale", [0.05, 3, 40])
def test_a_free_background_is_fitted_as_by_least_squares(scale, method):
    counts = SIGNAL + scale * FALLING
    result = unfold(counts, {"room": exact(FALLING, "free")}, method=method)
    slopes = np.column_stack([DETECTOR["response"], FALLING]) / np.sqrt(counts)[:, None]
    deviation = np.linalg.inv(slopes.T @ slopes)[-1, -1] ** 0.5
    fitted = result.nuisances["room"]
    assert 1 + fitted.value == pytest.approx(scale, abs=deviation)
    assert fitted.uncertainty == pytest.approx(deviation, rel=0.1)
    assert result.verdict == "ok"
    assert holds(result.integrals["total"], TRUTH.sum())
    assert result.fit.expected == pytest.approx(counts, rel=0.03)
    assert result.fit.uncertainties == pytest.approx(np.sqrt(counts), rel=0.05)


def test_a_background_that_looks_like_the_signal_brings_its_whole_uncertainty():
    result = unfold(1.5 * SIGNAL, {"twin": exact(SIGNAL / 2, 0.2)})
    total = result.integrals["total"]
    assert total.standard_uncertainty == pytest.approx(0.1 * TRUTH.sum(), rel=0.1)
    assert total.budget["background_scale"] > 0.9
    assert total.bounds_low < 0.8 * TRUTH.sum() < 1.2 * TRUTH.sum() < total.bounds_high


def test_a_background_that_is_higher_than_stated_is_no_signal():
    counts = np.random.default_rng(0).poisson(1.3 * PEAKING)
    assert unfold(counts, {"a": exact(PEAKING, 0.2)}).verdict == "upper_limit"
    assert unfold(counts, {"a": exact(PEAKING)}).verdict != "upper_limit"


def test_each_input_has_its_own_backgrounds():
    inputs = [
        {
            "detector": DETECTOR,
            "measurement": {
                "counts": np.round(SIGNAL + scale * FALLING),
                "backgrounds": {"room": exact(FALLING, 0.3)},
            },
        }
        for scale in (0.8, 1.25)
    ]
    found = unsmear.unfold(inputs=inputs).nuisances
    values = [found[f"inputs.{index}.room"].value for index in (0, 1)]
    assert values == pytest.approx([-0.2, 0.25], abs=0.01)


def test_the_published_recipe_refuses_a_free_background():
    with pytest.raises(unsmear.InputError, match=r"backgrounds\.room\.scale_uncertainty"):
        unfold(SIGNAL + FALLING, {"room": exact(FALLING, "free")}, recipe="published")


def test_what_the_nuisances_leave_open_costs_the_entropy_fit_no_degree_of_freedom():
    backgrounds = {"a": exact(FALLING, 0.2), "b": exact(PEAKING, 0.2), "c": exact(SIGNAL, 0.2)}
    result = unfold(2 * SIGNAL + FALLING + PEAKING, backgrounds, method="entropy-mise")
    assert result.fit.degrees_of_freedom >= len(SIGNAL) - len(TRUTH) - 0.01


@pytest.mark.parametrize(
    "family", ["One of 20% and one free, `mlem-bs`", "A shadow cone with its own monitor, 5%"]
)
def test_the_total_is_held_only_if_the_error_is_stated(family):
    assert coverage(family, 25)["total"] > 0.85 > coverage(family, 15, "not stated")["total"]
