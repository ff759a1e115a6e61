"""GRAVEL and MAXED beside bssunfold, and iterative Bayes beside PyUnfold.

python -m benchmarks.other_methods [--seeds 0 1]
"""

import argparse
import os
import time
from functools import partial

# Before NumPy loads, and for the peer too: every process computes on one thread.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from pyunfold import iterative_unfold

import unsmear
from benchmarks.cases import Case, sphere_readings
from benchmarks.timing import Peer, median_seconds, shown
from tests.classic.scenes import histogram

REPLICATES = 1000


def sphere_rows(peer: Peer, seed: int) -> None:
    """From one flat start. The peer gives each reading 1% of noise, and so does this side."""
    detector, counts = unsmear.sphere_set("gsf"), sphere_readings(seed)
    start = np.full(detector.response.shape[1], counts.sum() / detector.response.sum())
    case = Case(detector, counts, start, {})
    errors = {"calculate_errors": True, "n_montecarlo": REPLICATES, "random_state": seed}
    shared = {"recipe": "published", "n_bootstrap": REPLICATES, "initial_spectrum": start}
    measurement = {"net_counts": counts, "uncertainties": 0.01 * counts}
    for title, method, their_options, options in (
        ("GRAVEL, 1,000 iterations", "gravel", {"tolerance": 0.0}, {"chi2_per_channel": 0}),
        ("GRAVEL, each with its own stop", "gravel", {}, {}),
        ("MAXED, each with its own stop", "maxed", {}, {}),
    ):
        theirs, _ = peer.time(case, errors | their_options, 1, method)
        options = shared | options | {"method": method, "response_uncertainty": 0.01}
        ours = median_seconds(partial(unsmear.unfold, detector, measurement, **options))
        _row(f"{title}, {REPLICATES:,} replicates", theirs, ours)


def bayes_rows(seed: int) -> None:
    """PyUnfold holds a matrix of (bins × channels)², which 200 × 200 would make 13 GB. So it runs
    on 50 channels only, and that time stands in the rows for 200 channels too."""
    detector, _, counts = histogram(200, 50, 0.02, 1e6, seed)
    response, efficiencies = detector.response, detector.response.sum(axis=0)
    began = time.perf_counter()
    iterative_unfold(
        counts, np.sqrt(counts), response, 0 * response, efficiencies, 1e-3 * efficiencies,
        ts_stopping=-1, max_iter=4,
    )  # fmt: skip
    theirs = time.perf_counter() - began
    for channels in (50, 200):
        detector, _, counts = histogram(200, channels, 0.02, 1e6, seed)
        for recipe in ("published", "calibrated"):
            options = {"method": "iterative-bayes", "max_iterations": 4, "recipe": recipe}
            ours = median_seconds(partial(unsmear.unfold, detector, {"counts": counts}, **options))
            _row(f"4 Bayes iterations, 200 bins × {channels} channels, {recipe}", theirs, ours)


def _row(work: str, theirs: float, ours: float) -> None:
    print(f"| {work} | {shown(theirs)} | {shown(ours)} | {theirs / ours:,.0f}× |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    for each in parser.parse_args().seeds:
        print(f"\nInput set {each}\n\n| Work | Peer | Library | Ratio |\n" + "| --- " * 4 + "|")
        with Peer() as running:
            sphere_rows(running, each)
        bayes_rows(each)
