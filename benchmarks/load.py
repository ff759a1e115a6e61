"""python -m benchmarks.load: a shared server under load, embedded and on Redis with PostgreSQL."""

import asyncio
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

# Before NumPy loads: this process must leave the cores to the server.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import httpx
import numpy as np
from sqlalchemy import insert

from benchmarks.timing import Rows, run_job, seconds_once, shown
from tests.servers import Postgres, Redis, Server, wait_until
from tests.service import calls
from unsmear_worker import jobs, schema
from unsmear_worker.claims import Success, claim_next
from unsmear_worker.database import Database
from unsmear_worker.input_store import PackedRequest
from unsmear_worker.locked_project import lock_project
from unsmear_worker.scheduling import Lane
from unsmear_worker.seats import Seats

STORED = (100, 100_000)
PAGE = 50  # Both stores can fill it.
LISTS: dict[str, dict[str, Any]] = {
    "Listing": {},
    "Listing by a common label": {"label": "hall:2"},
    "Listing by a rare label": {"label": "run:60"},
    "Listing by a rare status": {"status": "failed"},
    "The feed": {"order": "ended"},
    "The feed, by a common label": {"order": "ended", "label": "hall:2"},
    "The feed, by a rare label": {"order": "ended", "label": "run:60"},
    "The feed, by a rare status": {"order": "ended", "status": "failed"},
}


def _sphere_jobs(http: httpx.Client) -> str:
    requests = [calls.sphere_job({"random_state": seed}) for seed in range(100)]
    times = [seconds_once(run_job, http, request) for request in requests]
    return ", ".join(map(shown, np.quantile(times, [0.5, 0.95])))


def _bootstrap(server: Server, stack: ExitStack) -> Rows:
    """It leaves the server with two workers."""
    request, times, numbers = calls.slow_job(16_000, 14_000), [], []
    for _ in range(2):
        if times:
            stack.enter_context(server.worker())
        wait_until(lambda: server.http.get("/readyz").json()["workers"] == len(times) + 1)
        began = time.perf_counter()
        numbers.append(calls.numbers(run_job(server.http, request)))
        times.append(time.perf_counter() - began)
    if numbers[0] != numbers[1]:
        raise RuntimeError("two workers gave other numbers than one")
    figure = f"{', '.join(map(shown, times))}: {times[0] / times[1]:.2f}×"
    yield "One long bootstrap on one worker, on two, with the same numbers", figure


def _beside_long_jobs(server: Server) -> Rows:
    busy, other = server.new_project(), server.new_project()
    yield "Sphere job, idle server: median, 95th percentile", _sphere_jobs(other)
    queued = [calls.submit(busy, calls.endless_job()) for _ in range(200)]
    calls.until_running(busy, queued[0], fraction=1e-9)
    yield "The same beside another project's 200 long jobs", _sphere_jobs(other)

    async def crowd() -> str:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        options = {"headers": busy.headers, "limits": limits, "timeout": 120, "trust_env": False}
        async with httpx.AsyncClient(base_url=server.url, **options) as client:
            waits = [
                asyncio.create_task(client.get(f"/v1/jobs/{job}", headers=calls.WAIT))
                for job in queued
            ]
            await asyncio.to_thread(wait_until, lambda: server.connections() > len(queued))
            figure = await asyncio.to_thread(_sphere_jobs, other)
            if any(wait.done() for wait in waits):
                raise RuntimeError("a client was not kept waiting")
            await asyncio.to_thread(calls.cancel, busy, *queued)
            if {(await wait).json()["status"] for wait in waits} != {"canceled"}:
                raise RuntimeError("a client did not hear of its job's end")
        return figure

    yield "The same while 200 clients wait for those jobs", asyncio.run(crowd())


def _store_ended_jobs(database: Database, count: int) -> None:
    """Rows as a monitor would leave them, but without results. One job has failed."""
    for first in range(1, count + 1, 10_000):
        rows, labels = [], []
        for number in range(first, min(first + 10_000, count + 1)):
            place = {"project": "default", "number": number}
            own = {"hall": "2", "run": str(number)}
            rows.append(
                place
                | dict.fromkeys(("created_at", "started_at", "ended_at"), 1.7e9 + 10 * number)
                | {"id": f"job_{number}", "end_number": number, "method": "mlem-bs", "labels": own}
                | {"status": "failed" if number == 70 else "canceled"}
                | {"estimated_seconds": 0, "size": 0}
            )
            hashes = (jobs.label_hash(":".join(label)) for label in own.items())
            labels += [place | {"job_id": f"job_{number}", "label_hash": one} for one in hashes]
        with lock_project(database, "default") as locked:
            locked.run_many(insert(schema.jobs), rows)
            locked.run_many(insert(schema.job_labels), labels)
            locked.last_number = locked.last_end_number = rows[-1]["number"]
    if database.settings.database_url:
        with database.read() as connection:  # As PostgreSQL does by itself while a table grows.
            connection.exec_driver_sql("ANALYZE")


def _claim(database: Database) -> float:
    job = jobs.NewJob("mlem-bs", {}, None, PackedRequest(b"", {}), 0.01, Lane.SHORT)
    jobs.submit(database, "default", [job], jobs.ServiceOptions())
    began = time.perf_counter()
    claim = claim_next(database, "benchmark", Seats(1))
    seconds = time.perf_counter() - began
    claim.succeed(Success(b"", "ok", None, None), 0)
    return seconds


def _stored_jobs(make: Callable[..., Server]) -> Rows:
    """Two servers without workers, timed in turn so that both meet the same noise."""
    with ExitStack() as stack:
        servers = [make(workers=0, max_requests_per_second=1e6) for _ in STORED]
        with ThreadPoolExecutor() as starters:
            list(starters.map(stack.enter_context, servers))
        databases = [stack.enter_context(server.database()) for server in servers]
        for database, count in zip(databases, STORED, strict=True):
            _store_ended_jobs(database, count)

        def gets(path: str, **query: Any) -> list[Callable[[], float]]:
            read = partial(calls.read, path=path, **query)
            return [partial(seconds_once, read, server.http) for server in servers]

        timers = {"Polling": gets("/v1/jobs/job_50")}
        timers |= {title: gets("/v1/jobs", limit=PAGE, **query) for title, query in LISTS.items()}
        timers["Claiming"] = [partial(_claim, database) for database in databases]
        for title, pair in timers.items():
            few, many = np.median([[timer() for timer in pair] for _ in range(60)], axis=0)
            figure = f"{shown(few)}, {shown(many)}: {many / few:.2f}×"
            yield f"{title}: {STORED[0]:,} stored jobs, {STORED[1]:,}", figure


def _column(make: Callable[..., Server]) -> dict[str, str]:
    with ExitStack() as stack:
        server = stack.enter_context(make(workers=1))
        wait_until(lambda: server.has_logged("warm"))
        rows = [*_bootstrap(server, stack), *_beside_long_jobs(server)]
    return dict([*rows, *_stored_jobs(make)])


def main() -> None:
    with tempfile.TemporaryDirectory() as root:

        def embedded(**settings: Any) -> Server:
            return Server(Path(tempfile.mkdtemp(dir=root)), **settings)

        columns = [_column(embedded)]
        with Postgres(root) as postgres, Redis(root) as redis:

            def production(**settings: Any) -> Server:
                stores = {"database_url": postgres.new_database(), "broker_url": redis.url}
                return embedded(**stores, **settings)

            columns.append(_column(production))
    print("| Under load | Embedded, SQLite | Redis and PostgreSQL |\n| --- | --- | --- |")
    for title in columns[0]:
        print(f"| {title} | {' | '.join(column[title] for column in columns)} |")


if __name__ == "__main__":
    main()
