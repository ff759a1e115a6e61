import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unsmear
from tests.fields import USAGE_RATES, codes, dose_of, holds, sphere_case, width, workplace
from unsmear.inputs.sphere_sets import SPHERE_SETS
from validation import scintillators
from validation.battery import neutrons, scoring


def unfold(detector, measurement, **options):
    return unsmear.unfold(detector, measurement, **{"random_state": 1} | options)


@pytest.mark.parametrize("recipe", ["calibrated", "published"])
@pytest.mark.parametrize("auto_params", [False, True])
def test_four_rates_without_uncertainties_fold_back(recipe, auto_params):
    result = unfold("gsf", {"rates": USAGE_RATES}, recipe=recipe, auto_params=auto_params)
    detector = unsmear.sphere_set("gsf")
    folded = dict(zip(detector.channels, detector.response @ result.spectrum, strict=True))
    assert {name: folded[name] for name in USAGE_RATES} == pytest.approx(USAGE_RATES, rel=0.06)
    total = result.integrals["total"]
    assert total.ci_low < total.value < total.ci_high
    assert width(total) < 0.5
    assert "rates_without_uncertainties" in codes(result)


@pytest.mark.parametrize("name", SPHERE_SETS)
def test_every_built_in_set_gives_the_dose(name):
    detector, truth, counts = sphere_case(name)
    result = unfold(name, {"counts": counts})
    assert result.verdict == "ok"
    assert result.integrals["h10"].value == pytest.approx(dose_of(detector, truth), rel=0.08)
    assert holds(result.integrals["h10"], dose_of(detector, truth))


@pytest.mark.parametrize("spheres_used", [True, False], ids=["spheres", "scintillator"])
@pytest.mark.parametrize("options", [{}, {"beta_relative": 0.01}, {"auto_params": True}], ids=str)
def test_unit_and_channel_order_change_nothing_but_the_scale(spheres_used, options):
    if spheres_used:
        detector, _, counts = sphere_case()
    else:
        detector = scintillators.scintillator(60, 30).replace(channel_edges=None)
        expected = detector.response @ scintillators.SHAPES["fission"](detector.bin_centres)
        counts = np.random.default_rng(0).poisson(3e4 * expected)

    def run(scale, order):
        names = detector.channels and [detector.channels[i] for i in order]
        shuffled = detector.replace(response=detector.response[order], channels=names)
        rates = {"rates": counts[order] * scale, "uncertainties": np.sqrt(counts[order]) * scale}
        result = unfold(shuffled, rates, n_bootstrap=50, **options)
        return np.array([result.spectrum, result.ci_low, result.ci_high]) / scale

    plain = np.arange(len(counts))
    reference = run(1, plain)
    for scale, order in [
        (1e-6, plain),
        (1e6, plain),
        (1, np.random.default_rng(1).permutation(plain)),
    ]:
        np.testing.assert_allclose(
            run(scale, order), reference, rtol=1e-6, atol=1e-9 * reference.max()
        )


def test_bins_without_response_are_empty_and_named_whatever_the_start():
    detector, _, counts = sphere_case("ptb")
    result = unfold(detector, {"counts": counts}, initial_spectrum=np.ones(60))
    assert result.unconstrained_bins == list(range(52, 60))
    assert not result.spectrum[52:].any()


def test_a_right_start_helps_and_a_wrong_one_loses_to_the_data():
    detector, truth, counts = sphere_case()
    thermal = np.exp(-np.abs(np.arange(60) - 7.0))
    errors = {}
    for name, start in {"none": None, "right": truth, "wrong": thermal}.items():
        result = unfold(detector, {"counts": counts}, initial_spectrum=start)
        assert holds(result.integrals["h10"], dose_of(detector, truth))
        errors[name] = np.abs(result.spectrum - truth).sum() / truth.sum()
    assert errors["right"] < 0.4 * errors["none"]
    assert errors["wrong"] < 1.4 * errors["none"]


def test_a_spectrometer_uses_a_right_start_and_overrules_a_wrong_one():
    truth, plain = scintillators.trial("Am-Be-like", 1e4, 0)
    wrong = np.where(np.arange(80) < 10, 1.0, 0)
    errors = [
        scintillators.score(*scintillators.trial("Am-Be-like", 1e4, 0, initial_spectrum=start)).ise
        for start in (truth, wrong)
    ]
    assert errors[0] < 0.7 * scintillators.score(truth, plain).ise
    assert errors[1] < 1.2 * scintillators.score(truth, plain).ise


def test_options_that_the_caller_sets_are_honoured():
    detector, _, counts = sphere_case()
    options = {"n_basis": 20, "spline_order": 3, "max_iterations": 7, "ks_patience": None}
    found = unfold(detector, {"counts": counts}, knot_spacing="log", **options).diagnostics
    assert (len(found.coefficients), len(found.interior_knots), found.iterations) == (20, 17, 7)
    np.testing.assert_allclose(np.diff(np.log(found.interior_knots), 2), 0, atol=1e-9)
    bends = [
        np.abs(np.diff(unfold(detector, {"counts": counts}, beta_relative=b).spectrum, 2)).sum()
        for b in (0, 0.01, 100)
    ]
    assert bends[0] > 1.5 * bends[1] > 3 * bends[2]


def test_settings_that_cannot_fit_the_data_give_a_poor_fit():
    assert unfold("gsf", {"rates": USAGE_RATES}, n_basis=6).verdict == "poor_fit"


def test_bin_widths_do_not_print_through():
    edges = np.cumsum([1, *[0.1, 0.4] * 20])
    centres, channels = (edges[1:] + edges[:-1]) / 2, np.linspace(0, 12, 50)
    response = np.exp(-0.5 * ((channels[:, None] - centres) / 0.8) ** 2)
    counts = np.round(response @ (1e4 * np.diff(edges)))
    result = unfold({"response": response, "edges": edges}, {"counts": counts})
    np.testing.assert_allclose(result.spectrum / np.diff(edges), 1e4, rtol=0.03)


def test_a_fine_grid_gets_the_splines_that_its_lines_need():
    places = np.arange(400.0)
    response = np.exp(-0.5 * ((places[:, None] - places) / 0.7) ** 2)
    truth = 1e3 + 1e5 * np.isin(places, [100, 250])
    counts = np.random.default_rng(0).poisson(response @ truth)
    result = unfold(
        {"response": response, "energies": places + 1}, {"counts": counts}, n_bootstrap=20
    )
    assert result.diagnostics.n_basis == 400
    assert result.spectrum[97:104].sum() == pytest.approx(truth[97:104].sum(), rel=0.05)


def test_each_source_of_error_shows_in_the_budget_and_the_width():
    detector, _, counts = sphere_case()
    plain = unfold(detector, {"counts": counts}).integrals["h10"]
    noisy = {"counts": counts + 10**6, "background": {"counts": 10**6}}
    for source, result in {
        "calibration": unfold(detector.replace(calibration_uncertainty=0.2), {"counts": counts}),
        "response": unfold(detector, {"counts": counts}, response_uncertainty=0.15),
        "background": unfold(detector, noisy),
        "counting": unfold(detector, {"counts": counts // 300}),
    }.items():
        dose = result.integrals["h10"]
        assert sum(dose.budget.values()) == pytest.approx(1)
        assert dose.budget[source] * width(dose) ** 2 > 4 * plain.budget[source] * width(plain) ** 2
        assert width(dose) > 1.3 * width(plain)


def test_a_sphere_that_is_off_is_named_and_the_dose_survives():
    detector, truth, counts = sphere_case()
    good = unfold(detector, {"counts": counts})
    counts[detector.channels.index("8in")] *= 1.3
    result = unfold(detector, {"counts": counts})
    assert (result.verdict, result.fit.acceptable) == ("poor_fit", False)
    assert result.fit.worst_channels[0] == result.fit.suspect_channels[0] == "8in"
    assert holds(result.integrals["h10"], dose_of(detector, truth))
    assert result.integrals["h10"].value == pytest.approx(good.integrals["h10"].value, rel=0.03)
    assert result.spectrum.max() < 1.5 * truth.max()


def test_a_hot_channel_is_named_and_makes_no_spike():
    detector = scintillators.scintillator()
    truth = 1e5 * scintillators.SHAPES["fission"](detector.bin_centres)
    counts = np.random.default_rng(0).poisson(detector.response @ truth)
    counts[40] *= 3
    result = unfold(detector, {"counts": counts})
    assert (result.verdict, result.fit.suspect_channels[0]) == ("poor_fit", 40)
    assert np.abs(result.spectrum - truth).sum() < 0.03 * truth.sum()


def test_background_alone_gives_upper_limits_that_hold_a_weak_field():
    detector, random = unsmear.sphere_set("gsf"), np.random.default_rng(0)
    verdicts, held = [], []
    for strength in [0, 100] * 30:
        truth = strength * workplace(detector)
        counts = random.poisson(detector.response @ truth + 200)
        result = unfold(
            detector, {"counts": counts, "background": {"counts": random.poisson(200, 10)}}
        )
        if strength:
            held.append(holds(result.integrals["h10"], dose_of(detector, truth)))
        else:
            verdicts.append(result.verdict == "upper_limit" and result.integrals["h10"].ci_low == 0)
    assert np.mean(verdicts) >= 0.9
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("recipe", ["calibrated", "published"])
@pytest.mark.parametrize(
    "measurement",
    [
        {"counts": 0, "background": {"counts": 0}},
        {"counts": 3, "background": {"counts": 5}},
        {"net_counts": -4, "uncertainties": 5},
    ],
    ids=str,
)
def test_nothing_above_background_is_an_upper_limit(measurement, recipe):
    result = unfold("gsf", measurement, recipe=recipe)
    assert result.verdict == "upper_limit"
    assert result.integrals["h10"].ci_low == 0 < result.integrals["h10"].ci_high


def test_a_sparse_background_invents_no_signal():
    detector, random = scintillators.scintillator(1024, 30), np.random.default_rng(0)
    truth = scintillators.SHAPES["Am-Be-like"](detector.bin_centres)
    truth *= 1000 / (detector.response @ truth).sum()
    totals = []
    for _ in range(30):
        run = {"counts": random.poisson(2, 1024), "live_time": 1}
        counts = random.poisson(detector.response @ truth + 2)
        measurement = {"counts": counts, "live_time": 1, "background": run}
        totals.append(unfold(detector, measurement, bootstrap_ci=False).spectrum.sum())
    assert np.mean(totals) == pytest.approx(truth.sum(), rel=0.04)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    channels=st.sampled_from([1, 2, 5, 40]),
    bins=st.sampled_from([1, 2, 3, 7, 25]),
    counts=st.sampled_from([3, 1e3, 1e12]),
    scale=st.sampled_from([1e-20, 1, 1e20]),
    neutrons=st.booleans(),
    options=st.fixed_dictionaries(
        {},
        optional={
            "recipe": st.just("published"),
            "beta_relative": st.sampled_from([1e-3, 1e6]),
            "response_uncertainty": st.sampled_from([0, 1]),
            "n_basis": st.sampled_from([4, 50]),
            "knot_spacing": st.sampled_from(["uniform", "log"]),
        },
    ),
)
def test_any_detector_gives_a_finite_result(seed, channels, bins, counts, scale, neutrons, options):
    random = np.random.default_rng(seed)
    response = random.random((channels, bins)) ** 8 * (random.random((channels, bins)) < 0.7)
    response[:, random.integers(bins)] += 1e-3
    detector = {"response": response * scale, "edges": np.geomspace(1e-8, 20, bins + 1)}
    if neutrons:
        detector |= {"particle": "neutron", "energy_unit": "MeV", "response_unit": "cm2"}
    measured = random.poisson(counts * random.random(channels))
    measured[0] += 1
    result = unfold(detector, {"counts": measured}, n_bootstrap=10, **options)
    assert result.spectrum.sum() > 0
    assert (result.ci_low >= 0).all()
    assert (result.ci_low <= result.ci_high).all()


@pytest.mark.parametrize("name", neutrons.SETS)
@pytest.mark.parametrize("energy", [0.144, 2.5, 14])
def test_the_dose_interval_holds_a_line(name, energy):
    detector, random = unsmear.sphere_set(name), np.random.default_rng(1)
    field = neutrons.line(detector.bin_edges, energy)
    found = [scoring.score(*neutrons.measure(detector, field, random).run()) for _ in range(20)]
    assert np.mean([score.dose_held for score in found]) >= 0.8
    # The bin of 14 MeV reaches from 12.6 to 20, and H*(10) rises by a fifth across it.
    assert np.median([score.dose_width for score in found]) < (0.25 if energy == 14 else 0.2)


def test_scintillator_intervals_hold_and_beat_the_published_scan():
    cases = [(shape, counts) for shape in scintillators.SHAPES for counts in (1e4, 1e6)]
    ours = [scintillators.figures(*case, 2, n_bootstrap=200) for case in cases]
    scan = {"recipe": "published", "auto_params": True, "n_bootstrap": 2}
    theirs = [scintillators.figures(*case, 2, **scan) for case in cases]
    assert np.mean([score.bin_coverage for score in ours]) >= 0.9
    assert np.mean([np.log(a.ise / b.ise) for a, b in zip(ours, theirs, strict=True)]) < 0


@pytest.mark.parametrize("shape", scintillators.SHAPES)
def test_the_total_holds_when_the_gain_is_off(shape):
    score = scintillators.figures(shape, 1e7, 1, gain=1.02)
    assert score.total_held
    assert score.total_width < 0.2
