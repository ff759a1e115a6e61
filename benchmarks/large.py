"""Default jobs with thousands of bins."""

import itertools
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import unsmear
from benchmarks.cases import Case, default_job, entropy_job, lanthanum_job, large_case
from benchmarks.timing import (
    Rows,
    median_seconds,
    run_job,
    seconds_once,
    shown,
    store,
    stored_bytes,
)
from tests.servers import Server
from unsmear_client import Client
from validation.battery.spectrometers import gamma_lines
from validation.entropy_cases import HIGH, LOW, PAPER, PAPER_BINS
from validation.entropy_paper import EVENTS, SHAPE

_JOBS = 5


def thousand_bins(server: Server, seed: int) -> Rows:
    case = large_case(seed, total=1e7)
    job = default_job(store(server.http, case.detector), case.counts)
    run_job(server.http, job)
    before = stored_bytes(server)
    seconds = np.median([seconds_once(run_job, server.http, job) for _ in range(_JOBS)])
    yield "Job on 2,048 channels × 1,000 bins", shown(seconds)
    growth = (stored_bytes(server) - before) / _JOBS
    yield "Growth of the database for each", f"{growth / 1e6:.2f} MB"


def lines(server: Server, seed: int) -> Rows:
    yield _once(server, "2,000 bins of lines through a LaBr response", lanthanum_job(seed))


def entropy_bins(server: Server, seed: int) -> Rows:
    yield _once(server, "2,000 entropy bins", entropy_job(seed))


def _once(server: Server, title: str, job: dict) -> tuple[str, str]:
    """The server is warm, and the job is long enough for one run to do."""
    job = job | {"detector": store(server.http, job["detector"])}
    began = time.perf_counter()
    result = run_job(server.http, job)["result"]
    return title, f"{shown(time.perf_counter() - began)}, with the verdict `{result['verdict']}`"


def growth(server: Server, seed: int) -> Rows:
    gamma = gamma_lines(4000, np.random.default_rng(seed), 0)
    yield "4,000 germanium bins, library", shown(median_seconds(gamma.run))
    costs = []
    for scale in (1, 10):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            costs.append(pool.submit(_cost_of, large_case(seed, scale, total=1e7)).result())
    seconds, memory = np.divide(costs[1], costs[0])
    title = "At ten times the entries of 2,048 × 1,000, library: time, peak memory"
    yield title, f"{seconds:.1f}×, {memory:.1f}×"


def _cost_of(case: Case) -> tuple[float, int]:
    seconds = median_seconds(lambda: unsmear.run(default_job(case.detector, case.counts)), 0)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def events(server: Server, seed: int) -> Rows:
    """Each run has a new simulation, so that nothing is cached."""
    seeds = itertools.count(100 * seed)
    options = {"true_range": (LOW, HIGH), **PAPER_BINS}
    for recipe in ("calibrated", "published"):
        seconds = []
        for _ in range(3):
            truth, measured = PAPER.events(PAPER.simulated, 10**6, next(seeds))
            measurement = PAPER.measurement(SHAPE, EVENTS, seed)
            simulation = {"truth": truth, "measured": measured}
            with Client(server.url, server.key) as client:
                began = time.perf_counter()
                client.unfold(
                    None,
                    measurement,
                    method="entropy-mise",
                    simulation=simulation,
                    recipe=recipe,
                    **options,
                )
                seconds.append(time.perf_counter() - began)
        yield (
            f"Entropy-MISE, {recipe}: the paper's example, with its upload",
            shown(np.median(seconds)),
        )
