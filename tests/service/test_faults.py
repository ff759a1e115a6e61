"""Jobs keep coming while one part after another fails.

UNSMEAR_TESTS_FULL=1 gives the full form: 500 jobs, and the default lease.
"""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime

import httpx
import numpy as np
import psutil
from sqlalchemy import NullPool, create_engine, select

from tests.servers import FULL, Postgres, Redis, Server, wait_until
from tests.service.calls import numbers, numbers_of_split_job, read, sphere_job, split_job
from unsmear.methods.registry import parse_request, plan
from unsmear_worker.database import SQLITE_FILE
from unsmear_worker.schema import steps, workers

LEASE_SECONDS = None if FULL else 2
JOBS_IN_A_SHORT_WAVE = 10
RESUME_SECONDS = 30
_CHUNK_HOLDERS = (
    select(workers.c.pid, steps.c.job_id, steps.c.position, steps.c.attempt)
    .join(steps, steps.c.worker == workers.c.name)
    .where(steps.c.kind == "chunks")
)


def is_split(index):
    return index % (20 if FULL else JOBS_IN_A_SHORT_WAVE) == 0


def request_of(index):
    return split_job() if is_split(index) else sphere_job({"random_state": index})


def undisturbed(index):
    if is_split(index):
        return numbers_of_split_job()
    return json.loads(plan(parse_request(request_of(index))).run().to_json())


class FaultRun:
    """An instrument that posts each job until it is accepted, and a poller of the feed."""

    def __init__(self, machines, database_url):
        self.machines, self.server = machines, machines[0]
        # A connection that outlived a kill would spare SQLite its recovery.
        self.engine = create_engine(database_url, poolclass=NullPool)
        self.accepted, self.fed, self.cursor = [], [], ""

    def answer(self, method, path, **options):
        def answered():
            with suppress(httpx.TransportError):
                answer = self.server.http.request(method, path, **options)
                return answer.status_code != 503 and answer.raise_for_status()
            return None

        return wait_until(answered).json()

    def post(self, indices):
        for index in indices:
            key = {"Idempotency-Key": str(index)}
            job = self.answer("POST", "/v1/jobs", json=request_of(index), headers=key)
            self.accepted.append(job["id"])

    def follow_feed(self):
        page = self.answer("GET", "/v1/jobs", params={"order": "ended", "cursor": self.cursor})
        self.cursor = page["next_cursor"]
        self.fed += [job["id"] for job in page["items"]]
        return set(self.fed)

    def chunks_in_hand(self):
        with self.engine.connect() as connection:
            return connection.execute(_CHUNK_HOLDERS).mappings().all()

    def catch_in_a_chunk(self):
        """A worker that is now frozen in the middle of a chunk, and that chunk."""
        for step in self.chunks_in_hand():
            with suppress(psutil.NoSuchProcess):
                worker = psutil.Process(step["pid"])
                if any(worker in machine.family() for machine in self.machines):
                    worker.suspend()
                    time.sleep(0.05)  # A commit may be on its way.
                    if step in self.chunks_in_hand():
                        return worker, step
                    worker.resume()
        return None

    def wave(self, fault, indices):
        """The seconds from the fault to the end of the job that it hit, or the next job's wait."""
        half = len(indices) // 2
        self.post(indices[:half])
        worker, step = wait_until(self.catch_in_a_chunk)
        with ThreadPoolExecutor(1) as instrument:
            posting = instrument.submit(self.post, indices[half:])
            struck_at = time.time()
            fault(self, worker, step)
            posting.result()
        wait_until(lambda: self.follow_feed() >= set(self.accepted), 240)
        later = self.accepted[next(index for index in indices[half:] if not is_split(index))]
        return max(
            self.time_of(step["job_id"], "ended_at") - struck_at,
            self.time_of(later, "ended_at") - self.time_of(later, "created_at"),
        )

    def time_of(self, job_id, field):
        return datetime.fromisoformat(self.answer("GET", f"/v1/jobs/{job_id}")[field]).timestamp()

    def survive(self, *faults):
        total = 500 if FULL else JOBS_IN_A_SHORT_WAVE * len(faults)
        pauses = []
        for fault, indices in zip(faults, np.array_split(range(total), len(faults)), strict=True):
            pauses.append(self.wave(fault, indices.tolist()))
            print(f"{fault.__name__}: resumed within {pauses[-1]:.1f} s")
        self.check_each_succeeded_once(total)
        print(f"{total} jobs succeeded once each, with the numbers of an undisturbed run")
        assert max(pauses) < RESUME_SECONDS

    def check_each_succeeded_once(self, total):
        http = self.server.http
        stored = [job["id"] for job in read(http, "/v1/jobs", limit=1000)["items"]]
        assert len(self.accepted) == total
        assert sorted(self.accepted) == sorted(stored) == sorted(self.fed)
        assert f'ended_total{{status="succeeded"}} {total}.0' in http.get("/metrics").text
        assert read(http, "/v1/usage")["queued_jobs"] == 0
        logged = Counter(e["job_id"] for e in self.events() if e["event"] == "job succeeded")
        assert set(logged.values()) == {1}
        for index, job_id in enumerate(self.accepted):
            assert numbers(read(http, f"/v1/jobs/{job_id}")) == undisturbed(index)

    def events(self):
        return [event for machine in self.machines for event in machine.events()]

    def until_taken_up_again(self, step):
        path = f"/v1/jobs/{step['job_id']}"
        wait_until(lambda: self.answer("GET", path)["attempts"] > step["attempt"])


def kill_worker(run, worker, step):
    worker.kill()
    run.until_taken_up_again(step)


def freeze_worker_past_its_lease(run, worker, step):
    try:
        run.until_taken_up_again(step)
    finally:
        worker.resume()
    wait_until(
        lambda: any(
            (e["pid"], e.get("job_id")) == (worker.pid, step["job_id"]) and "drop" in e["event"]
            for e in run.events()
        )
    )


def kill_api(run, worker, _):
    worker.resume()
    api = [e["pid"] for e in run.server.events() if e["event"] == "request"][-1]
    next(process for process in run.server.family() if process.pid == api).kill()


def kill_machine(run, worker, step):
    [machine] = [machine for machine in run.machines if worker in machine.family()]
    machine.kill()
    machine.start()
    run.until_taken_up_again(step)


def kill_store(store):
    def fault(run, worker, _):
        store.kill()
        worker.resume()
        time.sleep(12 if FULL else 1)  # In the full form, for longer than a lease.
        store.start()

    fault.__name__ = f"kill_{type(store).__name__.lower()}"
    return fault


def test_jobs_on_redis_and_postgresql_survive_the_failure_of_each_part(tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(tmp_path, fsync=FULL))
        redis = stack.enter_context(Redis(tmp_path))
        stores = {"database_url": postgres.url(), "broker_url": redis.url}
        # The short form spares a start: its one machine has the API and both workers.
        server = Server(tmp_path, workers=1 if FULL else 2, lease_seconds=LEASE_SECONDS, **stores)
        machines = [server, server.worker()] if FULL else [server]
        for machine in machines:
            stack.enter_context(machine)
        FaultRun(machines, postgres.url().replace("://", "+psycopg://")).survive(
            kill_worker,
            kill_api,
            kill_store(redis),
            freeze_worker_past_its_lease,
            kill_store(postgres),
            *[kill_machine] * (2 if FULL else 0),
        )


def test_jobs_survive_a_kill_of_the_whole_embedded_service(tmp_path):
    with Server(tmp_path, lease_seconds=LEASE_SECONDS) as server:
        url = f"sqlite:///file:{server.data_dir / SQLITE_FILE}?mode=ro&uri=true"
        FaultRun([server], url).survive(*[kill_machine] * (4 if FULL else 1))
