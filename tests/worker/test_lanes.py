"""Jobs whose estimates are wrong or missing, on real workers."""

import pytest
from sqlalchemy import select

from tests.servers import wait_until
from tests.service.calls import (
    cancel,
    ended,
    numbers,
    read,
    run,
    slow_job,
    smearing,
    sphere_job,
    unsplittable_job,
)
from unsmear.methods.registry import parse_request
from unsmear_worker import jobs, schema
from unsmear_worker.broker import Waker, celery_app
from unsmear_worker.input_store import InputCache
from unsmear_worker.scheduling import Lane


@pytest.fixture
def admit(server):
    """Queues a request as if it were expected to take a millisecond."""
    with server.database() as database:
        waker = Waker(celery_app(database.settings))

        def admit(http, request, planned):
            packed = InputCache(database).pack_request(parse_request(request))
            job = jobs.NewJob(request["method"], {}, None, packed, 0.001, Lane.SHORT, planned)
            jobs.submit(database, http.project, [job], jobs.ServiceOptions())
            waker.wake(Lane.SHORT)
            return job.id

        admit.steps = lambda ids: database.rows(
            select(schema.steps).where(schema.steps.c.job_id.in_(ids))
        )
        yield admit


def test_jobs_that_overrun_leave_the_short_lane_and_never_hold_up_another_project(server, admit):
    http = server.new_project()
    ids = [admit(http, unsplittable_job(), planned=True) for _ in range(3)]
    try:
        wait_until(lambda: all(step["worker"] for step in admit.steps(ids)))
        run(server.new_project(), sphere_job())
        wait_until(lambda: {step["lane"] for step in admit.steps(ids)} == {Lane.LONG})
        held = sorted((bool(step["worker"]), step["deaths"]) for step in admit.steps(ids))
        assert held == [(False, 0), (True, 0), (True, 0)]
        run(http, sphere_job())
    finally:
        cancel(http, *ids)


def test_a_worker_plans_a_job_that_was_admitted_on_a_guess(server, admit):
    http = server.new_project()
    job = ended(http, admit(http, sphere_job() | {"options": {}}, planned=False))
    resolved = read(http, f"/v1/jobs/{job['id']}/request")
    assert resolved["options"]["random_state"] == job["result"]["provenance"]["seed"]
    again = run(http, resolved)
    assert numbers(again) == numbers(job)
    for done in (job, again):
        http.delete(f"/v1/jobs/{done['id']}").raise_for_status()
    assert read(http, "/v1/usage")["storage_bytes"] == 0


def test_a_plan_past_the_limit_fails_its_job(server, admit):
    http = server.new_project()
    detector, measurement = smearing(200, 100)
    request = slow_job(1_000_000, 100_000, detector=detector, measurement=measurement)
    job = ended(http, admit(http, request, planned=False))
    assert job["error"]["type"].endswith("invalid-input")
    assert "past the limit" in job["error"]["detail"]
