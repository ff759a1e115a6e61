"""The model's numerical parts, each against a plain way to get the same number."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import brentq, nnls
from scipy.stats import chi2, multivariate_normal, norm

import unsmear
from unsmear.inference.bounds import bounds
from unsmear.inference.field_kernels import condition_fields, weigh_fields
from unsmear.inference.linear import nearest_above
from unsmear.inference.quantiles import central_interval
from unsmear.likelihood.noise import Noise
from unsmear.quantities.doses import DOSES, bin_averages

seeds = st.integers(0, 2**32)


@given(seed=seeds)
def test_noise_inverts_the_covariance_that_it_stands_for(seed):
    random = np.random.default_rng(seed)
    variances, dense = random.lognormal(0, 2, 9), random.normal(0, 5, (9, 2))
    groups = sparse.csc_array((random.normal(0, 5, 9), (np.arange(9), np.arange(9) % 4)))
    covariance = np.diag(variances) + dense @ dense.T + (groups @ groups.T).toarray()
    noise = Noise(variances, [dense, groups])
    np.testing.assert_allclose(noise.weigh(noise.whiten(covariance)), np.eye(9), atol=1e-7)
    np.testing.assert_allclose(noise.covariance_of(np.eye(9)), covariance, atol=1e-9)


@given(seed=seeds, shape=st.sampled_from([(3, 12), (8, 30), (20, 6)]), size=st.floats(0, 4))
def test_bounds_are_where_scipys_least_squares_has_risen_by_the_quantile(seed, shape, size):
    random = np.random.default_rng(seed)
    matrix, weights = random.random(shape) ** 3, random.random(shape[1]) + 0.01
    data = matrix @ (10**size * random.random(shape[1]) ** 4) + random.normal(size=shape[0])
    best, distance = nnls(matrix, data)

    added = best * np.linalg.norm(matrix, axis=0)
    # An exact fit is not unique, and nor is its number of faint bins.
    faint = [((added > 0) & (added < 3)).sum()] if distance > 1e-6 else range(shape[0] + 1)

    def rise(value, count):
        rows = np.vstack([matrix, 1e4 * weights]), np.append(data, 1e4 * value)
        return nnls(*rows, maxiter=10_000)[1] ** 2 - distance**2 - chi2.isf(0.05, 2 + count)

    def is_found(count):
        low = brentq(rise, 0, weights @ best, count) if rise(0, count) > 0 else 0
        high = brentq(rise, weights @ best, 1e10, count)
        return np.allclose(found, [low, high], atol=0.01 * (high - low))

    found = np.ravel(bounds(matrix, data, weights[None], 0.05))
    assert any(map(is_found, faint))


def test_a_bin_that_nothing_sees_leaves_no_upper_bound():
    low, high = bounds(np.array([[1.0, 0]]), np.array([10.0]), np.array([[1.0, 1], [1, 0]]), 0.05)
    np.testing.assert_allclose([*low, *high], [7.552, 7.552, np.inf, 12.448], rtol=2e-3)


def test_the_bounds_hold_a_weak_line_among_many_empty_bins():
    random, matrix = np.random.default_rng(1), np.eye(40)
    ends = [
        bounds(matrix, random.normal(20 * matrix[8]), np.ones((1, 40)), 0.05) for _ in range(300)
    ]
    assert np.mean([low <= 20 <= high for low, high in ends]) > 0.9


def test_the_bounds_hold_the_dose_of_a_bare_line():
    """They do in 98% of samples. With the quantile of one degree of freedom, it is 87%."""
    spheres, random = unsmear.sphere_set("ptb"), np.random.default_rng(1)
    index = np.searchsorted(spheres.bin_edges, 0.024) - 1
    seen = spheres.response.any(axis=0)
    matrix = (spheres.response / (0.02 * spheres.response[:, [index]]))[:, seen]
    doses = bin_averages(*DOSES["h10"].curve, spheres.bin_edges)[None, seen]
    ends = [bounds(matrix, random.normal(50, 1, 15), doses, 0.05) for _ in range(4000)]
    assert np.mean([low <= doses[0, seen[:index].sum()] <= high for low, high in ends]) > 0.94


@given(seed=seeds, count=st.integers(1, 40), alpha=st.sampled_from([0.001, 0.05, 0.32]))
def test_a_mixtures_interval_is_that_of_scipys_normal_distributions(seed, count, alpha):
    random = np.random.default_rng(seed)
    weights = random.dirichlet(np.ones(count))
    means, deviations = random.normal(0, 2, (count, 1)), random.uniform(0.5, 2, (count, 1))
    found = np.ravel(central_interval(weights, means, deviations, np.array([False]), alpha))
    expected = [
        brentq(
            lambda x, level=level: weights @ norm.cdf(x, means, deviations)[:, 0] - level, -50, 50
        )
        for level in (alpha / 2, 1 - alpha / 2)
    ]
    np.testing.assert_allclose(found, expected, atol=0.005 * np.ptp(expected))


def test_a_positive_quantity_gets_nearly_the_interval_of_a_poisson_mean():
    ends = central_interval(
        np.ones(1), np.array([[25.0]]), np.array([[5.0]]), np.array([True]), 0.05
    )
    # Garwood's exact interval for 25 counts.
    np.testing.assert_allclose(np.ravel(ends), [16.18, 36.90], rtol=0.04)


@given(seed=seeds, size=st.integers(1, 5))
def test_each_fields_evidence_is_a_normal_density(seed, size):
    random, (rows, columns) = np.random.default_rng(seed), np.tril_indices(size)
    roots, scales = random.normal(size=(70, size, size)), random.lognormal(size=70)
    spreads, readings = roots @ roots.transpose(0, 2, 1), random.normal(size=(size, 70))
    measured, noise = random.normal(size=size), spreads[0] + np.eye(size)
    fault, packed = random.normal(size=size + 1), np.ascontiguousarray(spreads[:, rows, columns].T)
    found = weigh_fields(readings, packed, scales, measured, noise, fault[None], np.array([2.0]))
    logs = found[0] + np.log(found[1]) - np.log(2 * np.pi * noise.diagonal()).sum() / 2
    for k in (3, 69):
        mean, covariance = scales[k] * readings[:, k], scales[k] ** 2 * spreads[k] + noise
        widened = covariance + 2 * np.outer(fault[:-1], fault[:-1])
        assert logs[0, k] == pytest.approx(multivariate_normal.logpdf(measured, mean, covariance))
        moved = multivariate_normal.logpdf(measured, mean + fault[-1] * fault[:-1], widened)
        assert logs[1, k] == pytest.approx(moved)


@given(seed=seeds)
def test_a_field_is_conditioned_as_the_textbook_says(seed):
    random = np.random.default_rng(seed)
    centre, rows, misses = random.random(7), random.normal(size=(5, 7)), random.normal(size=3)
    root, noise = random.normal(size=(7, 7)), np.diag(random.uniform(0.1, 1, 3))
    prior = np.outer(centre, centre) * (0.25 * root @ root.T + 1)
    gain = prior @ rows[:3].T @ np.linalg.inv(rows[:3] @ prior @ rows[:3].T + noise)
    covariance = prior - gain @ rows[:3] @ prior
    arguments = centre[None], np.array([0.5]), root @ root.T, rows, misses[None], noise[None]
    means, variances, learnt, fixed = (each[0] for each in condition_fields(*arguments))
    sums = np.einsum("ij,jk,ik->i", rows[3:], covariance, rows[3:])
    np.testing.assert_allclose(means, centre + gain @ misses, atol=1e-9)
    np.testing.assert_allclose(variances, [*covariance.diagonal(), *sums], atol=1e-9)
    np.testing.assert_allclose(prior - learnt.T @ learnt, covariance, atol=1e-9)
    assert fixed == pytest.approx(np.trace(rows[:3] @ gain))


@given(seed=seeds)
def test_the_nearest_point_above_a_floor_is_that_of_bounded_least_squares(seed):
    random = np.random.default_rng(seed)
    factor, mean = np.eye(6) + random.normal(0, 0.2, (6, 6)), random.normal(1, 1, 6)
    whitening = np.linalg.inv(factor.T)
    expected = nnls(whitening, whitening @ mean)[0]
    np.testing.assert_allclose(nearest_above(mean, factor, np.zeros(6)), expected, atol=1e-6)
