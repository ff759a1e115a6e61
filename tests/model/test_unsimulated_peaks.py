"""A peak in the data that the simulation lacks."""

import numpy as np
from scipy.special import ndtr

import unsmear


def test_a_line_beside_an_edge_is_held_in_both_bins():
    """The counts are the expected ones, so any miss is the model's."""
    random, edges, channels = np.random.default_rng(0), np.arange(11.0), np.linspace(0, 10, 21)
    simulated = random.exponential(3, 300_000)
    measured = random.normal(simulated, 0.4)
    measured[(measured < 0) | (measured > 10)] = np.nan
    points = np.arange(0.005, 15, 0.01)
    contents = 85 * np.exp(-points / 3)
    contents[490] += 4500
    counts = np.diff(ndtr((channels[:, None] - points) / 0.4), axis=0) @ contents
    result = unsmear.unfold(
        simulation={"truth": simulated, "measured": measured},
        measurement={"counts": counts.round(), "channel_edges": channels},
        true_edges=edges,
        checks=False,
        smearing=False,
    )
    truth = np.histogram(points, edges, weights=contents)[0]
    assert ((result.ci_low < truth) & (truth < result.ci_high)).all()
