"""python -m benchmarks.fairness: how much one project's work slows another's, on both stacks.

It fails if a sphere job or a GET takes over five times its idle time at the 95th percentile.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

# Before NumPy loads: this process must leave the cores to the server.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import httpx
import numpy as np
import orjson

from benchmarks.cases import default_job, large_case, sphere_readings
from benchmarks.timing import post, run_job, shown, store
from tests.servers import Postgres, Redis, Server, wait_until
from tests.service import calls
from unsmear.methods.registry import parse_request
from unsmear_worker import jobs
from unsmear_worker.input_store import InputCache
from unsmear_worker.scheduling import Lane
from validation.battery.spectrometers import gamma_lines

MOST_SLOWING = 5
_PAUSE_SECONDS = 0.02
_LONGEST_SECONDS = 60
Burden = tuple[Callable[[], object], int]
"""What adds work, and the number of jobs that it keeps from ending."""


def _burdens(server: Server, http: httpx.Client) -> Iterator[tuple[str, Burden]]:
    random = np.random.default_rng(0)

    def posting(make: Callable[[], dict[str, Any]], path: str = "/v1/jobs") -> Callable[[], object]:
        return lambda: http.post(
            path, content=orjson.dumps(make(), option=orjson.OPT_SERIALIZE_NUMPY)
        ).raise_for_status()

    def spectrometer(detector: Any, counts: Any) -> Callable[[], object]:
        job = default_job(store(http, detector), counts)
        return posting(lambda: job)

    def misjudged() -> None:
        with server.database() as database:
            request = InputCache(database).pack_request(parse_request(calls.unsplittable_job()))
            job = jobs.NewJob("mlem-bs", {}, None, request, 0.001, Lane.SHORT)
            jobs.submit(database, http.project, [job], jobs.ServiceOptions())

    yield "Long bootstraps", (posting(calls.endless_job), 20)
    yield "Long fits that cannot be split", (posting(calls.unsplittable_job), 4)
    yield "Long fits that were estimated at 1 ms", (misjudged, 20)
    yield "Jobs of just under a second", (posting(lambda: calls.slow_job(4000, 3000)), 20)
    batch = {"method": "mlem-bs", "detector": "gsf"}
    batch["measurements"] = [{"counts": sphere_readings(seed)} for seed in range(1000)]
    yield "Batches of 1,000 sphere jobs", (posting(lambda: batch, "/v1/batches"), 500)
    case = large_case(0, total=1e7)
    yield "Jobs of 1,000 bins", (spectrometer(case.detector, case.counts), 8)
    lines = gamma_lines(2000, random, 0).request
    yield (
        "Line spectra of 2,000 bins",
        (spectrometer(lines["detector"], lines["measurement"]["counts"]), 8),
    )
    truth = random.normal(size=(500_000, 2))
    events = {"truth": truth, "measured": truth + random.normal(0, 0.2, truth.shape)}
    identify = {
        "method": "identification",
        "simulation": post(http, "/v1/simulations", events)["id"],
    }
    # Other bins each time, so that no worker has them already.
    bins = posting(lambda: identify | {"options": {"n_true_bins": int(random.integers(300, 400))}})
    yield "Binning 500,000 events in two dimensions", (bins, 4)


def _percentiles(http: httpx.Client, samples: int) -> np.ndarray:
    """The 95th, of a sphere job and of reading it again."""
    times, deadline = [], time.perf_counter() + _LONGEST_SECONDS
    while len(times) < samples and time.perf_counter() < deadline:
        time.sleep(_PAUSE_SECONDS)
        began = time.perf_counter()
        job = run_job(http, calls.sphere_job({"random_state": len(times)}))
        between = time.perf_counter()
        http.get(f"/v1/jobs/{job['id']}").raise_for_status()
        times.append((between - began, time.perf_counter() - between))
    return np.quantile(times, 0.95, axis=0)


def _beside(burden: Burden, busy: httpx.Client, other: httpx.Client, samples: int) -> np.ndarray:
    (add, wanted), done = burden, threading.Event()

    def open_jobs(status: list[str]) -> list[dict[str, Any]]:
        return calls.read(busy, "/v1/jobs", status=status, limit=1000)["items"]

    def keep_up() -> None:
        while not done.wait(0.05):
            if calls.read(busy, "/v1/usage")["queued_jobs"] < wanted:
                add()

    with ThreadPoolExecutor(1) as neighbour:
        adding = neighbour.submit(keep_up)
        try:
            wait_until(lambda: adding.done() or open_jobs(["running"]))
            found = _percentiles(other, samples)
        finally:
            done.set()
        adding.result()
    while left := open_jobs(["queued", "running"]):
        calls.cancel(busy, *(job["id"] for job in left))
    time.sleep(2)  # Until the workers have let go.
    return found


def _print_table(title: str, server: Server, samples: int) -> float:
    """Returns the worst slowing."""
    wait_until(lambda: server.has_logged("warm"))
    busy, other = server.new_project(), server.new_project()
    _percentiles(other, 10)
    idle, worst = _percentiles(other, samples), 0.0
    print(f"\n| {title}, 95th percentile | Sphere job | `GET` |\n| --- | --- | --- |")
    print(f"| Idle | {' | '.join(map(shown, idle))} |", flush=True)
    for name, burden in _burdens(server, busy):
        found = _beside(burden, busy, other, samples)
        cells = (
            f"{shown(one)}: {one / usual:.1f}×" for one, usual in zip(found, idle, strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        worst = max(worst, *(found / idle))
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stacks", nargs="*", default=["embedded", "production"])
    parser.add_argument("--samples", type=int, default=100)
    arguments, worst = parser.parse_args(), 0.0
    for name in arguments.stacks:
        with ExitStack() as stack:
            folder, stores = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
            if name == "production":
                stores["database_url"] = stack.enter_context(Postgres(folder)).new_database()
                stores["broker_url"] = stack.enter_context(Redis(folder)).url
            server = stack.enter_context(Server(folder, workers=None, **stores))
            worst = max(worst, _print_table(name.capitalize(), server, arguments.samples))
    if worst > MOST_SLOWING:
        sys.exit(f"\nThe worst is {worst:.1f} times the idle time, past {MOST_SLOWING}.")


if __name__ == "__main__":
    main()
