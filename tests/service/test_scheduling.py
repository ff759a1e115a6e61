import asyncio
import time

import httpx
import psutil

from tests.servers import is_alive, wait_until
from tests.service.calls import (
    WAIT,
    cancel,
    ended,
    read,
    run,
    slow_job,
    sphere_job,
    split_job,
    status_of,
    submit,
    unsplittable_job,
    until_running,
)


def test_the_broker_wakes_a_worker_for_each_job(http):
    for _ in range(5):
        assert (
            http.post("/v1/jobs", json=sphere_job(), headers={"Prefer": "wait=10"}).status_code
            == 200
        )


def test_a_short_job_passes_long_ones_that_hold_every_worker(any_server, http):
    long_ids = [submit(http, slow_job(1_000_000, 2000)) for _ in range(3)]
    until_running(http, long_ids[0])
    run(any_server.new_project(), sphere_job())
    run(http, sphere_job())
    assert read(http, "/v1/usage")["queued_jobs"] == 3
    cancel(http, *long_ids)


def test_jobs_that_cannot_be_split_leave_a_worker_for_the_rest(http):
    first, second = submit(http, unsplittable_job()), submit(http, unsplittable_job())
    until_running(http, first)
    run(http, split_job())
    assert (status_of(http, first), status_of(http, second)) == ("running", "queued")
    cancel(http, first, second)


def test_cancelling_frees_the_worker_within_two_seconds(any_server, http):
    job_id = submit(http, unsplittable_job())
    until_running(http, job_id, fraction=1e-6)
    worker = any_server.worker_of(job_id)
    canceled_at = time.monotonic()
    cancel(http, job_id)

    def let_go():
        return any(
            e.get("job_id") == job_id and e["pid"] == worker.pid for e in any_server.events()
        )

    wait_until(let_go)
    assert time.monotonic() - canceled_at < 2


def test_a_job_that_kills_its_worker_fails_after_five_attempts_and_harms_no_other(any_server, http):
    fatal = submit(http, unsplittable_job())
    others = []
    for attempt in range(1, 6):
        wait_until(lambda n=attempt: read(http, f"/v1/jobs/{fatal}")["attempts"] == n)
        worker = wait_until(
            lambda: (found := any_server.worker_of(fatal)) and is_alive(found) and found
        )
        others.append(submit(http, sphere_job()))
        worker.kill()
    job = ended(http, fatal)
    assert (job["status"], job["attempts"]) == ("failed", 5)
    assert job["error"]["type"].endswith("worker-lost")
    assert "5 attempts" in job["error"]["detail"]
    assert {ended(http, other)["status"] for other in others} == {"succeeded"}


def test_two_hundred_clients_wait_at_once_while_others_are_served(any_server, http):
    job_id = submit(http, unsplittable_job())

    async def crowd():
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        options = {"headers": http.headers, "limits": limits, "timeout": 100, "trust_env": False}
        async with httpx.AsyncClient(base_url=any_server.url, **options) as client:
            waits = [
                asyncio.create_task(client.get(f"/v1/jobs/{job_id}", headers=WAIT))
                for _ in range(200)
            ]
            await asyncio.to_thread(wait_until, lambda: any_server.connections() >= 200)
            await asyncio.to_thread(run, http, sphere_job())
            assert not any(wait.done() for wait in waits)
            await asyncio.to_thread(cancel, http, job_id)
            return await asyncio.gather(*waits)

    assert {answer.json()["status"] for answer in asyncio.run(crowd())} == {"canceled"}


def test_a_worker_gives_way_on_its_core_to_the_api(server):
    http = server.new_project()
    job_id = submit(http, unsplittable_job())
    try:
        worker = wait_until(lambda: server.worker_of(job_id))
        api = next(event["pid"] for event in server.events() if event["event"] == "request")
        assert worker.nice() == min(psutil.Process(api).nice() + 5, 19)
    finally:
        cancel(http, job_id)
