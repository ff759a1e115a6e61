from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from unsmear.axes.cells import closed_bins
from unsmear.axes.voronoi import cell_volumes
from unsmear.simulation.kmeans import MOST_SINGLE_VALUES, cluster_table, cut_axis


def scatter(values, labels):
    return sum(values[labels == label].var() * (labels == label).sum() for label in set(labels))


@given(st.lists(st.integers(-50, 50), min_size=4, max_size=9, unique=True), st.integers(2, 4))
def test_no_partition_of_an_axis_beats_k_means(points, count):
    values = np.sort(np.array(points, float))
    cuts = cut_axis(values, None, count)
    best = min(
        scatter(values, np.searchsorted(firsts, np.arange(len(values)), side="right"))
        for firsts in combinations(range(1, len(values)), count - 1)
    )
    assert cuts.compressed or scatter(values, np.digitize(values, cuts.inner_edges)) < best + 1e-9


def test_many_values_in_runs_reach_the_optimum_of_single_values():
    random = np.random.default_rng(0)
    values = np.append(random.normal(0, 1, 4 * MOST_SINGLE_VALUES), random.exponential(2, 20_000))
    found = np.digitize(values, cut_axis(values, None, 19).inner_edges)
    by_ckmeans = 2060.7954350013233  # Ckmeans.1d.dp, through ckwrap 1.2.3, here and below.
    assert scatter(values, found) == pytest.approx(by_ckmeans, rel=1e-6)


def test_weighted_values_fall_into_the_clusters_of_ckmeans():
    values, weights = np.arange(1, 3001) ** 1.5, 2 + np.sin(np.arange(3000))
    sizes = np.bincount(np.digitize(values, cut_axis(values, weights, 12).inner_edges))
    assert sizes.tolist() == [445, 321, 281, 257, 240, 228, 220, 213, 206, 201, 196, 192]


@given(st.lists(st.integers(-30, 0), min_size=6, max_size=40), st.integers(1, 6))
def test_weights_that_vanish_beside_the_others_still_give_every_bin(exponents, count):
    values = np.arange(float(len(exponents)))
    edges = cut_axis(values, 10.0 ** np.array(exponents), count).inner_edges
    assert len(edges) == count - 1
    assert (np.diff(edges) > 0).all()


@given(st.lists(st.integers(-3, 300), max_size=30), st.sampled_from([2, 5, 129, 130, 131, 280]))
def test_an_event_on_an_edge_belongs_to_the_bin_above_but_for_the_last(values, count):
    edges = np.arange(float(count))
    found = closed_bins([edges]).locate(np.array([*values, np.nan]))
    assert (
        np.bincount(found, minlength=count)[:-1].tolist() == np.histogram(values, edges)[0].tolist()
    )


def test_a_weight_of_two_is_two_events():
    values = np.random.default_rng(0).normal(size=500)
    weighted = cut_axis(values, 1.0 + (values > 0), 7).inner_edges
    doubled = cut_axis(np.append(values, values[values > 0]), None, 7).inner_edges
    np.testing.assert_allclose(weighted, doubled, atol=1e-12)


@pytest.mark.parametrize(("factor", "shift"), [(1e-20, 0), (1e20, 0), (1, 1e9)])
def test_bins_follow_the_axis_in_any_unit(factor, shift):
    values = np.random.default_rng(0).normal(size=2000)
    moved = (cut_axis(values * factor + shift, None, 9).inner_edges - shift) / factor
    np.testing.assert_allclose(moved, cut_axis(values, None, 9).inner_edges, atol=1e-5)


def test_heavy_tails_do_not_take_bins_for_single_events():
    values = np.random.default_rng(0).standard_cauchy(100_000)
    counts = np.bincount(np.digitize(values, cut_axis(values, None, 15).inner_edges))
    assert counts.min() > 20
    assert counts.max() < len(values) / 2


@pytest.mark.parametrize(("stretch", "scaled"), [(2, False), (1e6, True)])
def test_axes_are_scaled_only_if_they_are_unlike(stretch, scaled):
    table = np.random.default_rng(0).random((5000, 2)) * (1, stretch)
    centroids, scales = cluster_table(table, None, 16)
    assert (scales is not None) == scaled
    assert np.ptp(centroids[:, 0]) > 0.4


@pytest.mark.parametrize("dimensions", [2, 3, 4])
def test_cell_volumes_match_the_share_of_uniform_points(dimensions):
    random = np.random.default_rng(dimensions)
    scales = np.geomspace(1, 1e4, dimensions)
    box = np.array([-scales, 2 * scales])
    centroids = random.uniform(*box, (8, dimensions))
    centroids[0] = box[0]
    points = random.uniform(*box, (100_000, dimensions))
    shares = np.bincount(KDTree(centroids / scales).query(points / scales)[1]) / len(points)
    volumes = cell_volumes(centroids, box, scales)
    np.testing.assert_allclose(volumes / (3 * scales).prod(), shares, atol=0.005)
