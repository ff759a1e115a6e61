"""Rectangles, an open last bin, independent blocks, and what a simulation says of its bins."""

import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.special import ndtr

import unsmear
from tests.fields import codes
from unsmear import Detector, InputError
from unsmear.likelihood.blocks import blocks_of
from unsmear.methods.registry import parse_request, plan
from unsmear.simulation.checks import closure_counts, purity_and_stability
from unsmear.simulation.identify import check_simulations
from validation.entropy_cases import smearing

AXES = [[1, 2, 3, 5, None], [0, 0.5, 1.5, 2]]
CLOSED = [[1, 2, 3, 5, np.inf], AXES[1]]


def events(seed, count, power=2.0):
    random = np.random.default_rng(seed)
    truth = np.column_stack([0.7 * (1 + random.pareto(power, count)), random.normal(1, 0.7, count)])
    return truth, truth * random.normal(1, [0.08, 0], truth.shape) + random.normal(
        0, 0.1, truth.shape
    )


@pytest.fixture(scope="module")
def simulation():
    return dict(zip(("truth", "measured"), events(0, 60_000), strict=True))


@pytest.mark.parametrize("identification", ["migration", "impulses"])
def test_rectangles_are_those_of_a_histogram(simulation, identification):
    truth, measured = events(1, 30_000, 2.3)
    channels = [[0.5, 0.8, 1, 1.5, 2, 3, 5, None], [-0.5, 0, 0.5, 1, 1.5, 2, 2.5]]
    result = unsmear.unfold(
        measurement={"events": measured},
        simulation=simulation,
        method="entropy-mise",
        true_edges=AXES,
        measured_edges=channels,
        identification=identification,
    )
    expected = np.histogramdd(truth, CLOSED)[0].ravel()
    assert (np.abs(result.spectrum - expected) < 3 * result.bootstrap_std).all()
    assert np.median(result.bootstrap_std / expected) < 0.1
    assert (result.edges, result.open_ended, result.verdict) == (None, [True, False], "ok")
    assert [result.axes[0][:-1].tolist(), result.axes[1].tolist()] == [AXES[0][:-1], AXES[1]]
    assert_allclose(result.centroids[:2], [[1.5, 0.25], [1.5, 1]])
    assert_allclose(result.volumes[:2], [0.5, 1])


def test_a_histogram_of_rectangles_and_a_stored_detector_give_what_the_events_give(simulation):
    measured = events(1, 5000)[1]
    channels = [[-100, 1, 1.5, 2, 3, 5, np.inf], [-100, 0, 0.5, 1, 1.5, 2, 100]]
    bins = {"true_edges": AXES, "measured_edges": channels}
    counts = np.histogramdd(measured, channels)[0].ravel()
    stored = Detector.parse(orjson.loads(unsmear.identify(simulation, **bins).to_json()))
    found = [
        unsmear.unfold(None, each, simulation=simulation, method="entropy-mise", **bins)
        for each in ({"events": measured}, {"counts": counts})
    ]
    found.append(unsmear.unfold(stored, {"events": measured}, method="entropy-mise"))
    for result in found[1:]:
        assert_allclose(result.spectrum, found[0].spectrum)
        assert result.open_ended == [True, False]


@pytest.mark.parametrize("method", ["mlem-bs", "entropy-mise"])
@pytest.mark.parametrize("end", [None, np.inf])
def test_an_open_last_bin_holds_the_whole_tail(simulation, method, end):
    truth, measured = (each[:, 0] for each in events(2, 30_000))
    one_axis = {name: values[:, 0] for name, values in simulation.items()}
    request = {
        "method": method,
        "simulation": one_axis | {"energy_unit": "TeV"},
        "measurement": {"events": measured},
        "options": {"true_edges": [1, 1.5, 2, 3, end]},
    }
    task = plan(parse_request(request))
    result = task.run()
    assert abs(result.spectrum[-1] - np.count_nonzero(truth > 3)) < 2 * result.bootstrap_std[-1]
    tail = one_axis["truth"][one_axis["truth"] >= 3]
    assert result.edges[-2:].mean() == pytest.approx(tail.mean(), rel=0.01)
    assert (result.open_ended, result.energy_unit) == ([True], "TeV")
    for options in (
        orjson.loads(task.request.options.to_json()),
        task.request.options.model_dump(mode="json"),
    ):
        assert options["true_edges"] == [1, 1.5, 2, 3, None]


def test_a_start_spectrums_tail_goes_into_the_open_bin(simulation):
    one_axis = {name: values[:, 0] for name, values in simulation.items()}
    start = {"edges": [1, 2, 3, 100, 1000], "values": [40, 10, 5, 1]}
    request = {"method": "entropy-mise", "simulation": one_axis}
    request["measurement"] = {"events": events(2, 1000)[1][:, 0]}
    request["options"] = {"true_edges": [1, 2, 3, None], "initial_spectrum": start}
    found = plan(parse_request(request)).problem.start
    assert_allclose([*found.contents, *found.beyond], [40, 10, 6, 0, 0])


@pytest.mark.parametrize(
    ("options", "field", "cause"),
    [
        ({"true_edges": [[1, None, 3], [0, 1]]}, "true_edges.0", "only the last edge"),
        ({"true_edges": [[1, 2], [1, 0]]}, "true_edges.1", "out of order"),
        ({"true_edges": [[1, 2], [0, None]]}, "true_edges.1", "at least 2"),
        ({"true_edges": [[1, 2], 3]}, "true_edges.1", "list of numbers"),
        ({"true_edges": [list(range(102))] * 2}, "true_edges", "limit"),
        ({"measured_edges": [[1, 2]] * 3}, "measured_edges", "each of the 2 measured"),
        ({"true_range": [(-5, -4), (0, 1)]}, "true_range", "holds none"),
        ({"n_true_bins": 3000}, "n_true_bins", "at most 2,000"),
    ],
)
def test_bad_bins_are_refused_before_any_event_is_binned(simulation, options, field, cause):
    request = {"method": "identification", "simulation": simulation, "options": options}
    with pytest.raises(InputError, match=cause) as caught:
        check_simulations(parse_request(request))
    assert caught.value.field == f"options.{field}"


@pytest.mark.parametrize("bins", [12, 150])
@pytest.mark.parametrize("method", ["mlem-bs", "entropy-mise"])
def test_a_block_owes_nothing_to_its_neighbours_level(method, bins):
    edges = np.arange(bins + 1.0)
    block, shape = 0.9 * smearing(edges, edges, bins / 8), np.geomspace(3000, 300, bins)
    detector = {"response": block_diag(block, block), "edges": np.arange(2 * bins + 1)}
    for level in (0.3, 300):
        counts = np.round(np.append(block @ shape, level * block @ shape))
        result = unsmear.unfold(detector, {"counts": counts}, method=method, response_uncertainty=0)
        assert_allclose(result.spectrum, np.append(shape, level * shape), rtol=0.08)
        correlations = result.covariance() / np.outer(result.bootstrap_std, result.bootstrap_std)
        assert np.abs(correlations[:bins, bins:]).max() < 0.05


def test_only_groups_of_several_bins_and_channels_are_blocks():
    def blocks(response):
        bins = np.arange(response.shape[1])
        return blocks_of([response], bins, 1.0 * bins[:, None]).tolist()

    three = np.eye(3) + np.eye(3, k=1)
    assert blocks(block_diag(three, three, 1)) == [0, 0, 0, 1, 1, 1, 1]
    assert blocks(np.kron(three, np.eye(2))) == [0, 1] * 3
    assert blocks(np.eye(8)) == blocks(np.kron(np.eye(2), np.ones(4))) == [0] * 8


@pytest.mark.parametrize("method", ["mlem-bs", "entropy-mise"])
def test_negative_weights_in_a_small_simulation_are_no_reason_to_refuse(method):
    unsigned, covered = 0, []
    for seed in range(12):
        random = np.random.default_rng(seed)
        truth, nature = (random.exponential(1, count) for count in (1500, 2000))
        simulation = {"truth": truth, "measured": random.normal(truth, 0.2)}
        simulation["weights"] = np.where(random.random(len(truth)) < 0.3, -1.0, 1.0)
        result = unsmear.unfold(
            measurement={"events": random.normal(nature, 0.2)},
            simulation=simulation,
            method=method,
            true_edges=[0, 0.5, 1, 1.5, 2, 3, 4, 5, None],
            measured_edges=np.linspace(0, 6, 17),
        )
        unsigned += "negative_weights_unsigned" in codes(result)
        expected = 2000 * -np.diff(np.exp(-np.append(result.edges[:-1], np.inf)))
        covered.append((result.ci_low <= expected) & (expected <= result.ci_high))
    assert unsigned >= 4
    assert np.mean(covered) > 0.9


def test_purity_and_stability_are_those_of_a_normal_blur():
    random = np.random.default_rng(0)
    truth = np.append(random.uniform(0, 3, 30_000), random.uniform(3, 6, 90_000))
    measured = np.where(random.random(len(truth)) < 0.7, random.normal(truth, 0.25), np.nan)
    detector = unsmear.identify({"truth": truth, "measured": measured}, true_edges=np.arange(1, 6))
    purity, stability = purity_and_stability(detector)
    leak = 0.25 / np.sqrt(2 * np.pi) * (1 - np.exp(-8)) + ndtr(-4)
    stay = 1 - 2 * leak
    assert_allclose(stability, stay, atol=0.015)
    shares = [1, 1 / (stay + 4 * leak), 3 / (3 * stay + 4 * leak), 1]
    assert_allclose(purity, stay * np.array(shares), atol=0.015)

    counts, contents = closure_counts(detector)
    inner = detector.channel_edges[1:-1]
    assert_allclose(counts, np.histogram(measured, [-10, *inner, 20])[0])
    assert_array_equal(contents, np.histogram(truth, np.arange(1, 6))[0])
    in_other_units = unsmear.identify({"truth": truth, "measured": 1000 * measured})
    assert purity_and_stability(in_other_units) is None


@pytest.mark.parametrize("dimensions", [1, 2])
def test_events_that_were_cut_at_the_edges_unfold_as_their_histogram_does(dimensions):
    """The simulation and the background were not cut, and their overflow must not be counted."""
    random, edges = np.random.default_rng(0), [np.linspace(2, 8, 7)] * dimensions
    truth, other = (random.uniform(0, 10, (size, dimensions)) for size in (40_000, 2000))
    seen = np.vstack([random.normal(truth[:10_000], 0.4), other])
    seen = seen[((seen > 2) & (seen < 8)).all(axis=1)]
    counts, expected = (np.histogramdd(each, edges)[0].ravel() for each in (seen, other))
    first, *rest = (
        unsmear.unfold(
            simulation={"truth": truth, "measured": np.random.default_rng(1).normal(truth, 0.4)},
            measurement=data | {"backgrounds": {"other": background}},
            method="tikhonov",
            recipe="published",
            regularization=0,
            true_edges=[np.linspace(2, 8, 4)] * dimensions,
            measured_edges=edges,
        )
        for data, background in (
            ({"counts": counts}, {"counts": expected}),
            ({"counts": counts}, {"events": other}),
            ({"events": seen}, {"events": other}),
        )
    )
    for each in rest:
        np.testing.assert_allclose(each.spectrum, first.spectrum)
