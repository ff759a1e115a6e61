"""Small problems whose answers the tests work out for themselves."""

from functools import cache

import numpy as np
from scipy.special import ndtr

import unsmear

GSF = unsmear.sphere_set("gsf")
_LETHARGY = np.log(GSF.bin_centres)
FIELD = 2e3 * (np.exp(-0.5 * _LETHARGY**2) + 0.3 * np.exp(-0.5 * (_LETHARGY + 17) ** 2) + 0.03)
FIELD *= _LETHARGY < 2


def histogram(bins=12, channels=24, sigma=0.06, events=30_000, seed=0):
    """A detector of probabilities, the true contents, and their counts."""
    edges, cuts = np.linspace(0, 1, bins + 1), np.linspace(0, 1, channels + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    response = np.diff(ndtr((cuts[:, None] - centres) / sigma), axis=0) * (0.6 + 0.3 * centres)
    truth = np.exp(-2 * centres) + 0.6 * np.exp(-0.5 * ((centres - 0.6) / 0.08) ** 2)
    truth *= events / truth.sum()
    counts = np.random.default_rng(seed).poisson(response @ truth).astype(float)
    return unsmear.Detector(response=response, edges=edges, channel_edges=cuts), truth, counts


def events(random, count, slope):
    truth = random.exponential(1 / slope, count)
    truth = truth[truth < 6]
    return truth, np.where(random.random(len(truth)) < 0.8, random.normal(truth, 0.3), np.nan)


@cache
def simulated(count=100_000):
    """The arguments of an unfolding whose simulation falls less steeply than its data."""
    random = np.random.default_rng(3)
    truth, measured = events(random, count, 0.5)
    seen = events(random, 20_000, 0.65)[1]
    return {
        "simulation": unsmear.Simulation(truth=truth, measured=measured),
        "measurement": {"events": seen[~np.isnan(seen)]},
        "true_edges": np.linspace(0, 6, 7),
        "measured_edges": np.linspace(0, 6, 13),
    }
