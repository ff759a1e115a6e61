"""Default sphere jobs on an embedded server: how long one takes, and how many go through."""

import itertools
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sqlalchemy import select

import unsmear
from benchmarks.cases import default_job, sphere_case, sphere_readings
from benchmarks.timing import (
    Peer,
    Rows,
    median_seconds,
    post,
    run_job,
    seconds_of,
    shown,
    stored_bytes,
)
from tests.servers import Server
from unsmear_worker.schema import workers

JOBS = 1000


def rows(server: Server, seed: int) -> Rows:
    http = server.new_project(max_requests_per_second=1e6)
    readings = [sphere_readings(JOBS * seed + index) for index in range(JOBS)]
    requests = [default_job("gsf", counts) for counts in readings]
    endless = itertools.cycle(requests)
    yield "Sphere job, library", shown(median_seconds(lambda: unsmear.run(next(endless))))
    times = seconds_of(lambda: run_job(http, next(endless)), 5)
    quantiles = ", ".join(map(shown, np.quantile(times, [0.5, 0.99])))
    yield "Sphere job, request to result: median, 99th percentile", quantiles

    def from_eight_callers() -> None:
        with ThreadPoolExecutor(8) as callers:
            list(callers.map(lambda request: run_job(http, request)["id"], requests))

    seconds, processor, stored = _cost(server, from_eight_callers)
    yield "Sphere jobs from eight callers", f"{JOBS / seconds:.0f} a second"
    yield "Processor time for each", processor
    yield "Growth of the database for each", stored

    def as_a_batch() -> None:
        measurements = [request["measurement"] for request in requests]
        batch = {"method": "mlem-bs", "detector": "gsf", "measurements": measurements}
        if post(http, "/v1/batches", batch)["counts"]["succeeded"] != JOBS:
            raise RuntimeError("not every job of the batch has succeeded")

    seconds, processor, stored = _cost(server, as_a_batch)
    yield f"Batch of {JOBS:,} sphere jobs", shown(seconds)
    yield "Processor time for each", processor
    yield "Growth of the database for each", stored
    case = sphere_case(seed)
    with Peer() as peer:
        theirs = JOBS * peer.time(case, case.options | {"bootstrap_ci": False}, 100)[0]
    title = f"{JOBS:,} of bssunfold's unfoldings without intervals, from the median of 100"
    yield title, f"{shown(theirs)}: {theirs / seconds:.1f}× the batch's time"


def _cost(server: Server, work: Callable[[], None]) -> tuple[float, str, str]:
    """The seconds in all, and for each job the time on a processor and the bytes on disk."""
    before, size, began = _processor_seconds(server), stored_bytes(server), time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    spent = _processor_seconds(server) - before
    parts = ", ".join(f"{role} {shown(spent[role] / JOBS)}" for role in sorted(spent))
    growth = (stored_bytes(server) - size) / JOBS
    return seconds, f"{shown(spent.total() / JOBS)}: {parts}", f"{growth / 1e3:.1f} kB"


def _processor_seconds(server: Server) -> Counter[str]:
    with server.database() as database:
        roles = {row["pid"]: "workers" for row in database.rows(select(workers.c.pid))}
    roles[next(event["pid"] for event in server.events() if event["event"] == "request")] = "API"
    spent: Counter[str] = Counter()
    for process in server.family():
        spent[roles.get(process.pid, "helpers")] += sum(process.cpu_times()[:2])
    spent["caller"] = time.process_time()
    return spent
