"""Each correction equals the same one done by hand, and its error reaches the intervals."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unsmear
from tests.fields import codes, sphere_case
from unsmear import InputError, Measurement
from unsmear.likelihood.stated_errors import _correlated_part
from unsmear_worker import records

both_recipes = pytest.mark.parametrize("recipe", ["calibrated", "published"])
GSF, TRUTH, COUNTS = sphere_case()
NAMES = GSF.channel_names
BY_NAME = dict(zip(NAMES, COUNTS.tolist(), strict=True))
FACTORS = np.linspace(0.8, 1.3, len(COUNTS))
CONE = np.round(COUNTS * np.linspace(0.25, 0.05, len(COUNTS)))


def unfold(measurement, **options):
    return unsmear.unfold("gsf", measurement, random_state=1, n_bootstrap=50, **options)


def assert_same(found, by_hand, share=1e-6):
    found, by_hand = found.integrals["h10"], by_hand.integrals["h10"]
    assert found.value == pytest.approx(by_hand.value, rel=share)
    assert found.standard_uncertainty == pytest.approx(by_hand.standard_uncertainty, rel=30 * share)


def part_of(result, source, integral="total"):
    """The relative uncertainty that one source accounts for."""
    found = result.integrals[integral]
    return found.standard_uncertainty * found.budget[source] ** 0.5 / found.value


@both_recipes
def test_dead_time_corrects_the_counts_and_their_variance(recipe):
    live = 1 - 1e-4 * COUNTS / 10
    by_hand = {"net_counts": COUNTS / live, "uncertainties": np.sqrt(COUNTS) / live}
    found = unfold({"counts": COUNTS, "live_time": 10, "dead_time": 1e-4}, recipe=recipe)
    assert_same(found, unfold(by_hand | {"live_time": 10}, recipe=recipe))
    assert [row.dead_time_factor for row in found.readings] == pytest.approx(1 / live)


def test_the_variance_after_dead_time_is_that_of_a_simulated_counter():
    # A counter is ready again τ after each count, and then waits for the next particle.
    waits = 1e-3 + np.random.default_rng(0).exponential(1 / 600, (2000, 500))
    counts = (np.cumsum(waits, axis=1) < 1).sum(axis=1)
    measurement = {"counts": {"5in": counts.mean()}, "live_time": 1, "dead_time": 1e-3}
    (row,) = unfold(measurement, bootstrap_ci=False).readings
    assert row.net == pytest.approx(600, rel=0.01)
    assert row.net_uncertainty == pytest.approx(np.std(counts / (1 - 1e-3 * counts)), rel=0.05)


def test_dead_time_on_rates_propagates_their_uncertainties():
    rates, live = COUNTS / 10, 1 - 1e-5 * COUNTS
    found = unfold({"rates": rates, "uncertainties": 0.05 * rates, "dead_time": 1e-4})
    assert_same(found, unfold({"rates": rates / live, "uncertainties": 0.05 * rates / live**2}))
    assert [row.uncertainty for row in found.readings] == pytest.approx(0.05 * rates)


def test_a_spectrometers_dead_time_follows_its_total_rate():
    detector = {"response": np.eye(4), "edges": np.arange(5.0), "channel_edges": np.arange(5.0)}
    measurement = {"counts": [4000, 3000, 2000, 1000], "live_time": 1, "dead_time": 2e-5}
    result = unsmear.unfold(detector, measurement)
    assert result.spectrum.sum() == pytest.approx(12_500, rel=0.005)
    (row,) = result.readings
    assert (row.channel, row.value, row.net) == (None, 10_000, pytest.approx(12_500))


@both_recipes
def test_corrections_multiply_the_net_readings(recipe):
    found = unfold({"counts": COUNTS, "corrections": FACTORS}, recipe=recipe)
    by_hand = {"net_counts": COUNTS * FACTORS, "uncertainties": np.sqrt(COUNTS) * FACTORS}
    assert_same(found, unfold(by_hand, recipe=recipe))


def test_a_shadow_cone_is_scaled_by_the_monitors_and_corrected_for_dead_time():
    cone = {"counts": CONE, "live_time": 40, "monitor": 500}
    fields = {"counts": COUNTS, "live_time": 10, "monitor": 1000, "dead_time": 5e-5}
    found = unfold(fields | {"background": cone, "corrections": FACTORS, "monitor_unit": "µC"})
    live, cone_live = 1 - 5e-6 * COUNTS, 1 - 5e-5 * CONE / 40
    net = (COUNTS / live - 2 * CONE / cone_live) * FACTORS
    errors = np.sqrt(COUNTS / live**2 + 4 * CONE / cone_live**2) * FACTORS
    assert_same(found, unfold({"net_counts": net, "uncertainties": errors, "monitor": 1000}), 3e-3)
    assert [row.net for row in found.readings] == pytest.approx(net / 1000)
    assert [row.net_uncertainty for row in found.readings] == pytest.approx(errors / 1e3, rel=1e-3)
    row = found.readings[3]
    assert (row.channel, row.value, row.net_unit) == (NAMES[3], COUNTS[3], "counts/µC")
    assert (row.live_time, row.monitor) == pytest.approx((10, 1000))
    entry = row.backgrounds["background"]
    assert (entry.value, entry.live_time, entry.monitor) == pytest.approx((CONE[3], 40, 500))


@pytest.mark.parametrize(
    ("factor", "error", "source"),
    [
        ("monitor", "monitor_uncertainty", "monitor"),
        ("corrections", "correction_uncertainty", "corrections"),
    ],
)
def test_one_factor_has_a_common_error_and_a_list_has_independent_ones(factor, error, source):
    common = unfold({"counts": COUNTS, factor: 2, error: 0.1})
    assert_same(common, unfold({"counts": COUNTS, factor: 2}, calibration_uncertainty=0.1), 1e-3)
    assert part_of(common, source) == pytest.approx(0.1, rel=0.01)
    assert common.nuisances[source].uncertainty == pytest.approx(0.1)
    each = unfold({"counts": COUNTS, factor: [2] * len(COUNTS), error: 0.04})
    assert_same(each, unfold({"counts": COUNTS, factor: 2}, response_uncertainty=0.05))
    assert part_of(each, source) / part_of(each, "response") == pytest.approx(4 / 3)


def test_a_monitors_error_also_moves_the_shadow_cone_that_it_scales():
    monitors = {"monitor": [1000] * len(COUNTS)}
    fields = {"counts": COUNTS, "background": {"counts": CONE} | monitors} | monitors
    errors = np.sqrt(COUNTS + CONE + 0.03**2 * (COUNTS**2 + CONE**2))
    by_hand = unfold({"net_counts": COUNTS - CONE, "uncertainties": errors, "monitor": 1000})
    assert_same(unfold(fields | {"monitor_uncertainty": 0.03}), by_hand, 3e-3)


def test_the_published_recipe_names_the_errors_that_it_leaves_out():
    fields = {"counts": COUNTS, "corrections": FACTORS}
    stated = unfold(fields | {"correction_uncertainty": 0.1}, recipe="published")
    assert stated.integrals == unfold(fields, recipe="published").integrals
    assert "field_not_used" in codes(stated)


@both_recipes
def test_repeats_are_worth_one_exposure_as_long_as_all_of_them(recipe):
    again = {"5in": round(BY_NAME["5in"] / 2) + 40, "8in": round(BY_NAME["8in"] / 2) - 30}
    background = {"background": {"counts": 900, "live_time": 600}}
    repeats = [{"counts": again, "live_time": 300}]
    fields = {"counts": BY_NAME, "live_time": 600} | background
    found = unfold(fields | {"repeats": repeats}, recipe=recipe)
    summed = {name: value + again.get(name, 0) for name, value in BY_NAME.items()}
    times = {name: 600 + 300 * (name in again) for name in NAMES}
    assert_same(found, unfold({"counts": summed, "live_time": times} | background, recipe=recipe))
    assert "repeats_scatter" not in codes(found)
    rows = [row for row in found.readings if row.channel == "5in"]
    assert [(row.repeat, row.live_time) for row in rows] == [(0, 600), (1, 300)]
    assert [row.backgrounds["background"].subtracted for row in rows] == pytest.approx([900, 450])


def test_repeated_rates_are_averaged_by_their_precision():
    rates = COUNTS / 600
    repeats = [{"rates": 1.02 * rates, "uncertainties": 0.04 * rates}]
    found = unfold({"rates": rates, "uncertainties": 0.02 * rates, "repeats": repeats})
    assert_same(found, unfold({"rates": 1.004 * rates, "uncertainties": 0.04 * rates / 5**0.5}))


def test_repeats_that_scatter_too_much_widen_the_interval_by_that_scatter():
    random = np.random.default_rng(0)
    first, *others = random.poisson(100 * COUNTS * random.normal(1, 0.02, (9, len(COUNTS))))
    fields = {"counts": first, "repeats": [{"counts": each} for each in others]}
    result = unfold(fields)
    assert (result.verdict, "repeats_scatter" in codes(result)) == ("ok", True)
    ratio = part_of(result, "repeats") / part_of(result, "response")
    assert ratio == pytest.approx(0.02 / 3 / 0.03, rel=0.2)
    explained = fields | {"monitor": [1] * len(COUNTS), "monitor_uncertainty": 0.02}
    explained["repeats"] = [each | {"monitor": [1] * len(COUNTS)} for each in fields["repeats"]]
    assert "repeats_scatter" not in codes(unfold(explained))


def test_a_repeat_that_is_plain_wrong_is_a_poor_fit_that_names_its_sphere():
    again = {"5in": 1.3 * BY_NAME["5in"], "8in": BY_NAME["8in"]}
    result = unfold({"counts": BY_NAME, "repeats": [{"counts": again}]})
    assert (result.verdict, result.fit.suspect_channels) == ("poor_fit", ["5in"])


@both_recipes
def test_a_calibration_factor_for_each_sphere_scales_its_response(recipe):
    scaled = GSF.replace(response=GSF.response * FACTORS[:, None])
    counts = {"counts": np.round(COUNTS * FACTORS)}
    found = unfold(counts, recipe=recipe, calibration_factor=dict(zip(NAMES, FACTORS, strict=True)))
    assert_same(
        found, unsmear.unfold(scaled, counts, recipe=recipe, random_state=1, n_bootstrap=50), 1e-3
    )


def test_the_options_calibration_overrides_the_detectors():
    detector = GSF.replace(calibration_factor=5)
    halved = unsmear.unfold(detector, {"counts": COUNTS}, calibration_factor=2)
    assert 2 * halved.spectrum == pytest.approx(unfold({"counts": COUNTS}).spectrum, rel=1e-5)
    each = unfold({"counts": COUNTS}, calibration_uncertainty=[0.04] * len(COUNTS))
    assert_same(each, unfold({"counts": COUNTS}, response_uncertainty=0.05))


@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(0, 14), st.booleans())
@settings(max_examples=40, deadline=None, derandomize=True)
def test_a_covariance_is_its_correlated_part_and_a_positive_diagonal(seed, size, rank, noisy):
    random = np.random.default_rng(seed)
    root = np.hstack([random.normal(size=(size, rank + 1)), noisy * np.eye(size)])
    root *= 10 ** random.uniform(-5, 5, (size, 1))
    covariance, scales = root @ root.T, np.linalg.norm(root, axis=1)
    modes = _correlated_part(covariance)
    left = (covariance - modes @ modes.T) / scales / scales[:, None]
    assert left.diagonal().min() > 0
    assert left == pytest.approx(np.diag(left.diagonal()), abs=1e-5)


def test_a_covariance_equals_the_errors_that_it_was_made_of():
    errors = 0.02 * COUNTS
    plain = {"net_counts": COUNTS, "uncertainties": errors}
    assert_same(unfold({"net_counts": COUNTS, "covariance": np.diag(errors**2)}), unfold(plain))


@pytest.mark.parametrize("common", [0.03, 0.2])
def test_a_common_error_in_a_covariance_is_a_calibrations_and_pulls_nothing_down(common):
    """A plain least-squares fit comes out 40% low at the larger one: Peelle's puzzle."""
    errors = 0.02 * COUNTS
    covariance = np.diag(errors**2) + common**2 * np.outer(COUNTS, COUNTS)
    backwards = {
        "net_counts": dict(reversed(BY_NAME.items())),
        "covariance": covariance[::-1, ::-1],
    }
    plain = {"net_counts": COUNTS, "uncertainties": errors}
    found, wanted = (
        each.integrals["h10"]
        for each in (unfold(backwards), unfold(plain, calibration_uncertainty=common))
    )
    assert found.value == pytest.approx(wanted.value, rel=0.01)
    assert found.standard_uncertainty == pytest.approx(wanted.standard_uncertainty, rel=0.06)


def test_a_covariance_that_explains_the_readings_gives_an_upper_limit():
    covariance = np.diag(COUNTS) + np.outer(COUNTS, COUNTS)
    result = unfold({"net_counts": COUNTS, "covariance": covariance})
    assert result.verdict == "upper_limit"
    assert result.integrals["total"].ci_high > 2 * TRUTH.sum()


def test_a_large_dead_time_and_a_monitor_beside_rates_are_named():
    assert "large_dead_time" in codes(unfold(TIMED | {"dead_time": 2 / COUNTS.max()}))
    assert "large_dead_time" not in codes(unfold(TIMED | {"dead_time": 0.5 / COUNTS.max()}))
    assert "monitor_is_rate" in codes(unfold({"rates": COUNTS, "monitor": 5}))


def exposure(random, kind, monitored):
    """Of any few spheres, with any of the corrections."""
    names = random.choice(NAMES, random.integers(1, 8), replace=False).tolist()
    counts = {
        name: float(random.poisson(BY_NAME[name] * random.choice([1, 1, 0]))) for name in names
    }
    fields = {kind: counts, "corrections": random.choice([None, 1.1, {names[0]: 0.9}])}
    if kind != "counts":
        fields["uncertainties"] = {name: random.choice([50, 50, 0, None]) for name in names}
    if kind != "rates":
        fields["live_time"] = random.choice([1, dict.fromkeys(NAMES, 1)])
    if monitored:
        fields["monitor"] = random.choice([1, dict.fromkeys(NAMES, 1)])
        fields["monitor_uncertainty"] = random.choice([None, 0.02])
    return fields | {"dead_time": None if kind == "net_counts" else random.choice([None, 1e-6])}


@pytest.mark.parametrize("seed", range(30))
def test_any_mixture_of_corrections_gives_finite_numbers_or_a_reason(seed):
    random = np.random.default_rng(seed)

    def run(monitored):
        kind = random.choice(["counts", "counts", "rates", "net_counts"]).item()
        first, *repeats = (exposure(random, kind, monitored) for _ in range(random.integers(1, 4)))
        return first | {"repeats": repeats, "correction_uncertainty": random.choice([None, 0.1])}

    monitored, sizes = random.random() < 0.5, [None, 0.2, "free"]
    backgrounds = {
        name: run(monitored and random.random() < 0.5) | {"scale_uncertainty": random.choice(sizes)}
        for name in "ab"[: random.integers(3)]
    }
    try:
        result = unfold(run(monitored) | {"backgrounds": backgrounds})
    except InputError as error:
        reason = error.cause
    else:
        reason = None
        assert {row.channel for row in result.readings} == set(result.fit.channels)
        assert sum(result.integrals["total"].budget.values()) == pytest.approx(1)
    assert reason is None or re.search("no channel is left|counts|applied twice", reason)


def test_a_simulation_takes_a_factor_above_one():
    truth = np.random.default_rng(0).uniform(0, 1, 2000)
    inputs = {"simulation": {"truth": truth, "measured": truth}, "measurement": {"events": truth}}
    result = unsmear.unfold(**inputs, method="entropy-mise", calibration_factor=1.25, n_true_bins=4)
    assert result.spectrum.sum() == pytest.approx(1600, rel=0.01)


def test_every_field_survives_storing_and_none_changes_an_older_digest():
    cone = {"counts": CONE, "monitor": 2, "scale_uncertainty": "free"}
    fields = {"counts": COUNTS, "monitor": 1, "backgrounds": {"cone": cone}, "labels": {"a": "b"}}
    given = Measurement.parse(fields | {"repeats": [{"counts": COUNTS, "monitor": 1}]})
    stored = records.open_input("measurement", given.to_bytes())
    assert unfold(stored) == unfold(given)
    assert given.summary()["backgrounds"]["cone"]["scale_uncertainty"] == "free"
    older = {"counts": [5, 7], "live_time": 2, "background": {"counts": 1, "live_time": 3}}
    assert Measurement.parse(older).digest.startswith("f11c3149a8d27345")


TIMED = {"counts": COUNTS, "live_time": 10}
MONITORED, CORRECTED = TIMED | {"monitor": 1000}, TIMED | {"corrections": 1.5}
NET = {"net_counts": {"3in": 5, "5in": 7}}


@pytest.mark.parametrize(
    ("measurement", "message"),
    [
        (TIMED | {"dead_time": 5}, "dead_time: .* write 5e-6"),
        (TIMED | {"dead_time": -1e-6}, "dead_time: must not be negative"),
        (TIMED | {"dead_time": 1e-6, "real_time": 11}, "dead_time: would be applied twice"),
        (NET | {"uncertainties": 1, "dead_time": 1e-6}, "dead_time: would be applied twice"),
        ({"counts": COUNTS, "dead_time": 1e-6}, "live_time: is needed"),
        (TIMED | {"corrections": 0}, "corrections: must be above zero"),
        (TIMED | {"corrections": {"7in": 2}}, "corrections: unknown channel"),
        (TIMED | {"correction_uncertainty": 3}, "write 0.03"),
        (TIMED | {"scale_uncertainty": 0.1}, "belongs to a background"),
        (TIMED | {"background": {"counts": 1, "monitor": 1}}, "background.monitor: the measure"),
        (MONITORED | {"background": {"rates": 1, "monitor": 900}}, "cannot scale rates to counts"),
        (MONITORED | {"background": TIMED | {"monitor": 3}}, "background.monitor: hardly counted"),
        (CORRECTED | {"background": CORRECTED}, "background.corrections: would be applied twice"),
        (TIMED | {"backgrounds": {"a": {"counts": 1}}}, "backgrounds.a.live_time"),
        (TIMED | {"backgrounds": {"gain": TIMED}}, "backgrounds.gain: is the name of another"),
        (TIMED | {"background": TIMED | {"scale_uncertainty": 20}}, "write 0.2"),
        (TIMED | {"repeats": [{"rates": 1}]}, "repeats.0.counts: is needed"),
        (TIMED | {"repeats": [{"counts": -1}]}, "repeats.0.counts: must not be negative"),
        (TIMED | {"repeats": [{"counts": {"7in": 1}}]}, "repeats.0.counts: unknown channel"),
        (TIMED | {"monitor": 1, "repeats": [{"counts": 1}]}, "repeats.0.monitor: is needed"),
        (TIMED | {"covariance": np.eye(10)}, "covariance: 'counts' have Poisson errors"),
        (NET | {"covariance": np.eye(3)}, "is 3 × 3, but there are 2 channels"),
        (NET | {"covariance": [[1, 0.5], [0, 1]]}, "must be symmetric"),
        (NET | {"covariance": [[1, 2], [2, 1]]}, "correlation beyond"),
        ({"rates": [1, 1, 1], "covariance": 1.9 * np.eye(3) - 0.9}, "not positive semi-definite"),
    ],
)
def test_a_bad_correction_is_refused_by_name(measurement, message):
    with pytest.raises(InputError, match=message):
        unfold(measurement)


def test_correlated_shares_of_the_measured_values_neither_pull_the_fit_nor_get_lost():
    places = np.arange(60)
    response = np.exp(-(((places[:, None] - places[2::5]) / 3) ** 2))
    signal = response @ np.full(12, 400.0)
    values = np.random.default_rng(0).normal(signal, signal**0.5)
    shares = 0.1**2 * np.exp(-(((places[:, None] - places) / 60) ** 2))
    covariance = np.diag(signal) + shares * np.outer(values, values)
    detector = {"response": response, "edges": np.arange(13), "response_uncertainty": 0}
    result = unsmear.unfold(detector, {"net_counts": values, "covariance": covariance})
    total = result.integrals["total"]
    assert total.value == pytest.approx(4800, rel=0.03)
    assert total.standard_uncertainty == pytest.approx(4800 * shares.mean() ** 0.5, rel=0.15)
