import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unsmear
from unsmear import Detector, InputError, identify
from unsmear.likelihood.matching import channel_of
from validation.entropy_cases import Setup, acceptance, smearing

EDGES = np.linspace(4, 16, 13)


@pytest.mark.parametrize("method", ["migration", "impulses"])
def test_the_response_is_that_of_the_simulated_detector(method):
    setup, channel_edges = Setup(simulated="flat"), np.linspace(-6, 26, 17)
    detector = identify(
        setup.simulation(300_000),
        true_edges=EDGES,
        measured_edges=channel_edges,
        identification=method,
    )
    fine = np.linspace(4, 16, 1201)
    exact = smearing(fine, channel_edges, 1.5) * acceptance(fine[:-1] + 0.005)
    np.testing.assert_allclose(detector.response, exact.reshape(16, 12, 100).mean(2), atol=0.015)


def test_impulses_are_the_weighted_least_squares_of_overlapping_windows():
    truth, measured = Setup().events("slope", 50_000, 0)
    options = {"true_edges": [4, 7, 10, 13, 16], "measured_edges": [0, 9, 11, 20]}
    simulation = {"truth": truth, "measured": measured}
    migration = identify(simulation, **options).response
    migration = np.vstack([migration, 1 - migration.sum(axis=0)])
    outcomes = np.where(np.isnan(measured), 3, np.digitize(measured, [9, 11]))
    windows = [abs(truth - centre) < 0.06 for centre in np.linspace(4, 16, 201)]
    events = np.array([window.sum() for window in windows])
    signals = np.array(
        [np.histogram(truth[w], options["true_edges"])[0] / w.sum() for w in windows]
    )
    rows = []
    for outcome, expected in enumerate(migration @ signals.T):
        outputs = np.array([np.mean(outcomes[window] == outcome) for window in windows])
        root = np.sqrt(events / (expected * (1 - expected) + 1 / (events + 1)))
        rows.append(np.linalg.lstsq(signals * root[:, None], outputs * root)[0])
    rows = np.maximum(rows, 0)
    found = identify(simulation, identification="impulses", **options).response
    np.testing.assert_allclose(found, (rows / rows.sum(axis=0))[:-1], atol=2e-4)


@given(
    seed=st.integers(0, 10**6),
    true_axes=st.integers(1, 2),
    measured_axes=st.integers(1, 3),
    method=st.sampled_from(["migration", "impulses"]),
    weighted=st.booleans(),
)
def test_columns_are_probabilities_and_every_event_is_accounted_for(
    seed, true_axes, measured_axes, method, weighted
):
    random = np.random.default_rng(seed)
    truth = random.random((1500, true_axes))
    measured = truth @ random.random((true_axes, measured_axes))
    measured += random.normal(0, 0.05, measured.shape)
    measured[random.random(1500) < 0.3] = truth[random.random(1500) < 0.1] = np.nan
    weights = random.normal(1, 0.7, 1500) if weighted else np.ones(1500)
    detector = identify(
        {"truth": truth, "measured": measured, "weights": weights if weighted else None},
        true_range=[[0.1, 0.9]] * true_axes,
        n_true_bins=5,
        n_measured_bins=7,
        identification=method,
    )
    assert detector.response.min() >= 0
    assert detector.response.sum(axis=0).max() <= 1 + 1e-12
    origin = detector.origin
    inside = (detector.response @ origin.generated).sum() / weights[~np.isnan(measured[:, 0])].sum()
    total = inside + origin.fake_shares.sum() + origin.outside_shares.sum()
    assert total == pytest.approx(1, abs=1e-9 if method == "migration" else 0.05)
    assert Detector.from_bytes(detector.to_bytes()) == detector


def test_impulses_serve_in_six_dimensions():
    truth = np.random.default_rng(0).random((5000, 6))
    simulation = {"truth": truth, "measured": truth}
    detector = identify(simulation, n_true_bins=4, n_measured_bins=150, identification="impulses")
    np.testing.assert_allclose(detector.response.sum(axis=0), 1)
    assert detector.volumes.sum() == pytest.approx(1, rel=0.01)


def test_the_outer_channels_are_open_ended():
    detector = identify(Setup().simulation(20_000), n_true_bins=5, n_measured_bins=6)
    assert channel_of(detector, np.array([-1e9, 1e9])).tolist() == [0, 5]


@pytest.mark.parametrize("method", ["entropy-mise", "mlem-bs"])
def test_a_stored_detector_gives_the_numbers_of_its_simulation(method):
    simulation, measurement = Setup().simulation(20_000), Setup().measurement("one peak", 3000, 0)
    binning = {"true_edges": EDGES, "measured_edges": np.linspace(2, 18, 17)}
    stored = Detector.from_bytes(identify(simulation, **binning).to_bytes())
    options = {"method": method, "random_state": 0, "n_bootstrap": 20}
    direct = unsmear.unfold(None, measurement, simulation=simulation, **options, **binning)
    np.testing.assert_array_equal(
        unsmear.unfold(stored, measurement, **options).ci_high, direct.ci_high
    )
    assert direct.spectrum.sum() == pytest.approx(3000, rel=0.1)


LINE = np.linspace(0, 10, 1000)
PLANE = np.random.default_rng(0).random((1000, 2))


@pytest.mark.parametrize(
    ("truth", "measured", "options", "field", "cause"),
    [
        (LINE, LINE[1:], {}, "simulation.measured", "equal length"),
        (LINE.round(), LINE, {"n_true_bins": 12}, "options.n_true_bins", r"distinct values \(11\)"),
        (LINE, LINE.round(), {"n_measured_bins": 12}, "options.n_measured_bins", "fewer distinct"),
        (LINE * 0, LINE, {}, "simulation.truth", "fewer distinct"),
        (PLANE.round(), PLANE, {"n_true_bins": 5}, "options.n_true_bins", "fewer distinct"),
        (
            LINE,
            LINE,
            {"true_edges": [0, 5, 11, 12]},
            "simulation.truth",
            r"never fills .* 2 \(11 to",
        ),
        (
            LINE,
            np.where(LINE < 2, np.nan, LINE),
            {"true_edges": [0, 1, 5, 10]},
            "simulation.measured",
            r"never detects .* 0 \(0 to 1\)",
        ),
        (LINE, LINE, {"true_range": [20, 30]}, "options.true_range", "holds none"),
        (LINE, LINE, {"true_range": [3, 2]}, "options.true_range", "out of order"),
        (LINE, LINE, {"true_edges": [0, 2, 1]}, "options.true_edges", "out of order"),
        (
            LINE,
            LINE,
            {"true_edges": [0, 1, 2], "n_true_bins": 5},
            "options.n_true_bins",
            "not both",
        ),
        (PLANE, LINE, {"true_range": [0, 1]}, "options.true_range", "each of the 2"),
        (PLANE, LINE, {"true_edges": [0, 1]}, "options.true_edges", "each of the 2"),
        (PLANE * (1, 0), LINE, {}, "simulation.truth", "never varies"),
    ],
)
def test_a_bad_simulation_is_refused_with_its_cause(truth, measured, options, field, cause):
    with pytest.raises(InputError, match=cause) as caught:
        identify({"truth": truth, "measured": measured}, **options)
    assert caught.value.field == field
