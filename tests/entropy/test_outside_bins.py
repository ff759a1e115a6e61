"""A `true_range` inside a simulation whose shape is not that of the data."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import expon, norm

import unsmear
from unsmear.inputs.origin import SHELLS

PEAK, STEEP = norm(5, 1.3), expon(0, 2)
EFFICIENCY = 0.8


def detect(truth, sigma, random):
    measured = random.normal(truth, sigma)
    measured[random.random(len(truth)) > EFFICIENCY] = np.nan
    return measured


def experiment(shape, sigma, *, axes=1, lost=False):
    """A flat simulation, a measurement, and the true values behind that."""
    random = np.random.default_rng(0)
    simulated = random.uniform(0, 10, (200_000, axes))
    truth = shape.rvs((20_000, axes), random_state=random)
    truth = truth[((truth > 0) & (truth < 10)).all(axis=1)]
    measured = detect(truth, sigma, random)
    events = measured[~np.isnan(measured[:, 0])]
    measurement = {"events": events} | ({"n_lost": len(truth) - len(events)} if lost else {})
    return {"truth": simulated, "measured": detect(simulated, sigma, random)}, measurement, truth


def unfold(**request):
    return unsmear.unfold(method="entropy-mise", random_state=0, n_bootstrap=200, **request)


def assert_counts_are_right(result, truth, low, high, events):
    inside = np.count_nonzero(((truth > low) & (truth < high)).all(axis=1))
    total, found = result.integrals["total"], result.diagnostics
    assert result.verdict == "ok"
    assert total.value == pytest.approx(inside, rel=0.04)
    assert total.ci_low < inside < total.ci_high
    assert EFFICIENCY * total.value + found.n_out_of_range == pytest.approx(len(events), rel=0.01)


@pytest.mark.parametrize("lost", [False, True])
@pytest.mark.parametrize(
    ("shape", "sigma", "true_range"),
    [(STEEP, 0.5, (4, 8)), (STEEP, 0.1, (4, 8)), (PEAK, 0.1, (4.5, 5.5)), (PEAK, 0.5, (4.5, 5.5))],
    ids=["tail", "sharp tail", "sharp peak", "bins far finer than the blur"],
)
def test_events_far_from_the_range_leave_its_total_right(shape, sigma, true_range, lost):
    simulation, measurement, truth = experiment(shape, sigma, lost=lost)
    result = unfold(measurement=measurement, simulation=simulation, true_range=true_range)
    assert_counts_are_right(result, truth, *true_range, measurement["events"])


@pytest.mark.parametrize("stored", [False, True])
def test_events_from_outside_a_box_follow_the_data_too(stored):
    simulation, measurement, truth = experiment(PEAK, 0.5, axes=2)
    bins = {"true_range": [(4, 8), (4, 8)], "n_true_bins": 25, "n_measured_bins": 100}
    request = {"simulation": simulation, **bins}
    if stored:
        detector = unsmear.identify(simulation, **bins)
        request = {"detector": unsmear.Detector.from_bytes(detector.to_bytes())}
    result = unfold(measurement=measurement, **request)
    assert_counts_are_right(result, truth, 4, 8, measurement["events"])


def test_simulated_events_without_weight_do_not_count_as_reaching_a_channel():
    simulation, measurement, truth = experiment(PEAK, 0.1)
    simulation["weights"] = (simulation["truth"][:, 0] > 1.5) * 1.0
    events = measurement["events"][measurement["events"][:, 0] > 1.5]
    result = unfold(
        measurement={"events": np.append(events, [-0.1, 0.0, 0.1])},
        simulation=simulation,
        true_range=(1.5, 10),
    )
    assert "events_beyond_simulation" in {note.code for note in result.assumptions}
    assert result.spectrum.sum() == pytest.approx(np.count_nonzero(truth > 1.5), rel=0.02)


def test_channels_left_out_hold_no_more_events_from_outside_than_they_counted():
    simulation, measurement, truth = experiment(PEAK, 0.5)
    result = unfold(
        measurement=measurement, simulation=simulation, true_range=(4, 7), measured_range=(4, 7)
    )
    outside = EFFICIENCY * np.count_nonzero(abs(truth - 5.5) > 1.5)
    assert result.diagnostics.n_out_of_range == pytest.approx(outside, rel=0.1)


@cache
def correlated():
    """An uncorrelated simulation's detector, the counts that correlated data would give it, and
    the truth. The counts are the mean of 25 measurements, so what χ² is left is the model's."""
    random, edges, channels = np.random.default_rng(0), [1, 4, 6, 9], [-20, 2, 4, 6, 8, 30]
    simulated = random.normal(5, 2, (200_000, 2))
    simulation = {"truth": simulated, "measured": random.normal(simulated, 0.6)}
    detector = unsmear.identify(simulation, true_edges=[edges] * 2, measured_edges=[channels] * 2)
    truth = random.multivariate_normal([5, 5], [[4, 2.4], [2.4, 4]], 500_000)
    counts = np.histogram2d(*random.normal(truth, 0.6).T, channels)[0].ravel() // 25
    return detector, {"counts": counts}, np.histogram2d(*truth.T, edges)[0].ravel() / 25


def assert_holds(truth, **request):
    result = unfold(**request, checks=False, smearing=False)
    assert result.verdict == "ok"
    assert ((result.ci_low < truth) & (truth < result.ci_high)).all()


def test_a_correlation_that_the_simulation_lacks_fits_around_the_corners():
    detector, measurement, truth = correlated()
    assert_holds(truth, detector=detector, measurement=measurement)


def test_a_stored_detector_with_a_stretch_for_each_bin_joins_one_with_more():
    detector, measurement, truth = correlated()
    coarse = detector.replace(origin=detector.origin.with_stretches(SHELLS * len(truth)))
    stored = unsmear.Detector.from_bytes(coarse.to_bytes())
    assert stored.origin.outside_parts.size < detector.origin.outside_parts.size
    fewer = {"counts": measurement["counts"] // 10}
    inputs = [{"detector": each, "measurement": fewer} for each in (stored, detector)]
    assert_holds(truth / 10, inputs=inputs)
