"""The queue's rules, on both databases, with the workers' part played by the tests."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import insert, select, update
from sqlalchemy.exc import IntegrityError

from unsmear_worker import jobs, recovery, schema
from unsmear_worker.claims import ClaimLostError, Success, claim_next
from unsmear_worker.database import NOW
from unsmear_worker.input_store import PackedRequest
from unsmear_worker.locked_project import lock_project
from unsmear_worker.scheduling import Lane, Step, chunk_steps
from unsmear_worker.seats import Seats

SUCCESS = Success(b"result", "ok", None, None)


def submit(database, project="a", seconds=5, lane=Lane.LONG):
    job = jobs.NewJob("mlem-bs", {}, None, PackedRequest(b"request", {}), seconds, lane)
    return jobs.submit(database, project, [job], jobs.ServiceOptions())[0]


def claim(database, worker="w", seats=None):
    return claim_next(database, worker, seats or Seats(1))


def change(database, table, **values):
    with database.write() as connection:
        connection.execute(update(table).values(values))


def job_row(database, job_id):
    return database.row(jobs.READ, job=job_id)


def test_projects_take_turns(database):
    for project in "aaaabb":
        submit(database, project)
    order = "".join(claim(database).project for _ in range(6))
    assert order in {"ababaa", "babaaa"}


def test_a_shorter_job_overtakes_and_a_worker_without_a_general_seat_takes_nothing_else(database):
    long, medium, short = (
        submit(database, seconds=s, lane=lane)
        for s, lane in ((900, Lane.LONG), (5, Lane.LONG), (0.1, Lane.SHORT))
    )
    assert claim(database, seats=Seats(0)).job_id == short
    assert claim(database, seats=Seats(0)) is None
    assert [claim(database).job_id for _ in range(2)] == [medium, long]


def test_workers_that_race_take_each_step_once_and_leave_one_of_them_free_of_heavy_steps(database):
    for worker in "wxyz":
        recovery.report_alive(database, worker, extra=False)
    light = [submit(database, project) for project in "ab" * 15]
    heavy = [submit(database, project, 1, Lane.HEAVY) for project in "ab" * 3]

    def drain(worker):
        return [found.job_id for found in iter(lambda: claim(database, worker), None)]

    with ThreadPoolExecutor(4) as pool:
        taken = [job_id for some in pool.map(drain, "wxyz") for job_id in some]
    assert sorted(set(taken) - set(heavy)) == sorted(light)
    assert len(taken) == len(light) + 3


def test_one_project_cannot_take_both_extra_workers_whatever_its_estimates(database):
    seats = Seats(2)
    for _ in range(6):
        submit(database, "a", 0.001, Lane.SHORT)
    held = [claim(database, worker, seats) for worker in "wxy"]
    assert all(held)
    assert claim(database, "z", seats) is None
    other = submit(database, "b", 0.001, Lane.SHORT)
    change(database, schema.projects, served_at=0)  # It is not even its turn.
    assert claim(database, "z", seats).job_id == other


def test_a_step_that_overruns_takes_a_free_general_seat_or_else_waits_for_one(database):
    seats = Seats(1)
    ids = [submit(database, "a", seconds, Lane.SHORT) for seconds in (0.1, 0.2, 0.3)]
    general, extra = claim(database, "w", seats), claim(database, "x", seats)
    assert general.move_to(Lane.LONG, 2)
    assert not extra.move_to(Lane.LONG, 2)
    with pytest.raises(ClaimLostError):
        extra.renew(0, "fitting")
    extra.seat.leave()
    assert job_row(database, ids[1])["run_seconds"] == 2
    third = claim(database, "x", seats)
    assert third.job_id == ids[2]
    general.succeed(SUCCESS, 3)
    general.seat.leave()
    assert third.move_to(Lane.LONG, 2)
    assert claim(database, "w", seats) is None
    third.seat.leave()
    assert claim(database, "w", seats).step.lane == Lane.LONG


def test_steps_that_turn_out_heavy_leave_a_worker_for_the_rest(database):
    for worker in "wx":
        recovery.report_alive(database, worker, extra=False)
        submit(database)
    first, second = claim(database, "w"), claim(database, "x")
    assert [first.move_to(Lane.HEAVY, 30) for _ in range(2)] == [True, True]
    assert not second.move_to(Lane.HEAVY, 30)
    assert claim(database, "x") is None
    light = submit(database, "b")
    assert claim(database, "x").job_id == light


def test_projects_take_turns_after_the_clock_has_stepped_back(database):
    for project, ahead in (("a", 3600), ("b", 3601)):
        database.change(
            update(schema.projects).filter_by(name=project).values(served_at=NOW + ahead)
        )
    for project in "aaabbb":
        submit(database, project)
    assert "".join(claim(database).project for _ in range(6)) == "ababab"


def test_a_clock_that_steps_back_does_not_lengthen_the_lease_of_the_dead(database):
    recovery.report_alive(database, "w", extra=False)
    submit(database)
    claim(database)
    change(database, schema.steps, lease_until=NOW + 3610)
    change(database, schema.workers, seen_at=NOW + 3600)
    recovery.report_alive(database, "other", extra=False)
    now = database.now()
    assert now < database.row(select(schema.steps))["lease_until"] <= now + 10
    assert max(row["seen_at"] for row in database.rows(select(schema.workers))) <= now


def test_a_worker_that_outslept_its_lease_cannot_store_a_result(database):
    job_id = submit(database)
    frozen = claim(database)
    change(database, schema.steps, lease_until=NOW - 1)
    recovery.requeue_abandoned(database)
    successor = claim(database)
    for late in (lambda: frozen.succeed(SUCCESS, 1), lambda: frozen.renew(0.5, "fitting")):
        with pytest.raises(ClaimLostError):
            late()
    successor.succeed(SUCCESS, 1)
    with pytest.raises(ClaimLostError):
        successor.succeed(SUCCESS, 1)
    job = job_row(database, job_id)
    assert (job["status"], job["attempts"], job["end_number"]) == ("succeeded", 2, 1)


def test_only_deaths_count_against_a_job(database):
    job_id = submit(database)
    for died in [False] * 6 + [True] * 5:
        assert claim(database).job_id == job_id
        recovery.requeue_steps_of(database, "w", died=died)
    assert job_row(database, job_id)["error_code"] == "worker-lost"


def test_a_database_outage_takes_no_work_from_a_living_worker(database):
    recovery.report_alive(database, "w", extra=False)
    submit(database)
    held = claim(database)
    change(database, schema.steps, lease_until=NOW - 100)
    change(database, schema.workers, seen_at=NOW - 100)
    recovery.report_alive(database, "other", extra=False)
    recovery.requeue_abandoned(database)
    assert claim(database, "other") is None
    held.succeed(SUCCESS, 1)


def test_chunks_are_stored_in_order_and_the_last_leads_to_the_finish(database):
    submit(database)
    claim(database).store_state(b"fit", 0.2, 1, [Step("chunks", n, Lane.LONG) for n in (1, 2)])
    first, second = claim(database), claim(database)
    second.store_state(b"two", 0.4, 1)
    assert claim(database) is None
    first.store_state(b"one", 0.4, 1)
    finish = claim(database)
    assert (finish.step.kind, finish.stored_states(fit_only=False)) == (
        "finish",
        [b"fit", b"one", b"two"],
    )
    finish.succeed(SUCCESS, 1)
    assert not database.rows(select(schema.states))


def test_chunks_of_another_version_wait_for_it_or_else_the_job_starts_again(database):
    submit(database)
    claim(database).store_state(b"fit", 0.2, 1, [Step("chunks", 1, Lane.LONG)])
    recovery.report_alive(database, "old", extra=False)
    for table in (schema.steps, schema.workers):
        change(database, table, version="0.0.1")
    recovery.requeue_abandoned(database)
    assert claim(database) is None
    recovery.unregister(database, "old")
    recovery.requeue_abandoned(database)
    assert claim(database).step.kind == "start"
    assert not database.rows(select(schema.states))


def test_a_job_cannot_enter_the_feed_ahead_of_one_that_is_still_committing(database):
    first, second = submit(database), submit(database)
    with ThreadPoolExecutor(1) as pool:
        with lock_project(database, "a") as locked:
            jobs.end(locked, job_row(database, first), "canceled")
            later = pool.submit(jobs.cancel, database, "a", schema.jobs.c.id == second)
            with pytest.raises(TimeoutError):
                later.result(0.2)
        later.result()
    assert [job_row(database, job_id)["end_number"] for job_id in (first, second)] == [1, 2]


@given(st.integers(1, 5000), st.floats(1e-5, 100))
def test_steps_cover_every_chunk_once_in_order(n_chunks, chunk_seconds):
    steps = chunk_steps(SimpleNamespace(n_chunks=n_chunks, chunk_seconds=chunk_seconds))
    covered = [
        step.first_chunk + offset
        for step in sorted(steps, key=lambda s: s.position)
        for offset in range(step.n_chunks)
    ]
    assert covered == list(range(n_chunks))
    assert len(steps) <= 1000


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_commit_that_fails_leaves_no_transaction_open(database):
    with pytest.raises(IntegrityError), database.write() as connection:  # noqa: PT012
        connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
        connection.execute(insert(schema.results), {"job_id": "none", "content": b""})
    assert not database.rows(select(schema.results))
