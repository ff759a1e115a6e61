"""Putting work back in the queue when its worker has left, died or fallen silent."""

import logging
import os

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update

from unsmear import __version__
from unsmear_worker import jobs
from unsmear_worker.database import NOW, Database
from unsmear_worker.locked_project import lock_project
from unsmear_worker.logs import log
from unsmear_worker.scheduling import Lane
from unsmear_worker.schema import steps, workers

MAX_DEATHS = 5

LIVE = select(workers.c.version).where(
    ~workers.c.short_only, workers.c.seen_at > NOW - bindparam("lease")
)
# Two comparisons can use the index, where "not equal" cannot.
_OF_OTHER_VERSION = (steps.c.version < __version__) | (steps.c.version > __version__)
_OF_ABSENT_VERSION = (
    select(*steps.c["job_id", "project", "rank"])
    .distinct()
    .where(_OF_OTHER_VERSION, steps.c.version.not_in(LIVE))
)
_TAKEN = steps.c.worker.is_not(None)
_SILENCE = select(NOW - func.max(workers.c.seen_at))
_OVERDUE = _TAKEN & (steps.c.lease_until < NOW)


def report_alive(database: Database, worker: str, *, extra: bool) -> None:
    """``extra`` workers are those beyond the machine's general seats, and are not counted."""
    lease = database.settings.lease_seconds
    with database.write() as connection:
        silence = connection.scalar(_SILENCE)
        seen = update(workers).where(workers.c.name == worker).values(seen_at=NOW, pid=os.getpid())
        if not connection.execute(seen).rowcount:
            new = {"name": worker, "pid": os.getpid(), "version": __version__}
            connection.execute(insert(workers).values(**new, short_only=extra, seen_at=NOW))
            connection.execute(delete(workers).where(workers.c.seen_at < NOW - 10 * lease))
        if silence is not None and silence > lease / 2:
            # Nobody could report, so the database was away. Workers that live get time to say so.
            short = _TAKEN & (steps.c.lease_until < NOW + lease / 2)
            connection.execute(update(steps).where(short).values(lease_until=NOW + lease / 2))
        if silence is not None and silence < -lease / 2:
            # The clock has stepped back, which must not keep the dead alive.
            connection.execute(update(workers).where(workers.c.seen_at > NOW).values(seen_at=NOW))
            long = _TAKEN & (steps.c.lease_until > NOW + lease)
            connection.execute(update(steps).where(long).values(lease_until=NOW + lease))


def live_workers(database: Database) -> int:
    """How many steps of any length can run at once."""
    return len(database.rows(LIVE, lease=database.settings.lease_seconds))


def requeue_steps_of(database: Database, worker: str, *, died: bool) -> None:
    """Only a death counts against the steps."""
    _requeue(database, steps.c.worker == worker, died=died)


def unregister(database: Database, worker: str) -> None:
    requeue_steps_of(database, worker, died=False)
    database.change(delete(workers).where(workers.c.name == worker))


def requeue_abandoned(database: Database) -> None:
    _requeue(database, _OVERDUE, died=True)
    _restart_on_this_version(database)


def _requeue(database: Database, which: ColumnElement[bool], *, died: bool) -> None:
    for found in database.rows(select(steps.c.job_id, steps.c.project).distinct().where(which)):
        job_id = found["job_id"]
        with lock_project(database, found["project"]) as locked:
            held = which & (steps.c.job_id == job_id)
            counts = steps.c.deaths + int(died)
            deaths = locked.run(select(func.max(counts)).where(held)).scalar()
            if deaths is None:
                continue
            locked.run(
                update(steps).where(held).values(worker=None, lease_until=None, deaths=counts)
            )
            if deaths < MAX_DEATHS:
                log("work requeued", job_id=job_id, deaths=deaths)
                continue
            detail = (
                f"the worker died or fell silent in each of {MAX_DEATHS} attempts at this job, "
                "which may need more memory than a worker has"
            )
            job = jobs.as_job(locked.run(jobs.READ, job=job_id).mappings().one())
            jobs.end(locked, job, "failed", error_code="worker-lost", error_detail=detail)
            log("job failed", logging.ERROR, job_id=job_id, code="worker-lost")


def _restart_on_this_version(database: Database) -> None:
    """Start again the jobs that were begun by a version which no worker runs any more."""
    lease = database.settings.lease_seconds
    for found in database.rows(_OF_ABSENT_VERSION, lease=lease):
        with lock_project(database, found["project"]) as locked:
            if locked.run(
                _OF_ABSENT_VERSION.where(steps.c.job_id == found["job_id"]), lease=lease
            ).first():
                jobs.clear_work(locked, found["job_id"])
                locked.run(insert(steps), **found, position=0, kind="start", lane=int(Lane.HEAVY))
                locked.run(jobs.CHANGE, job=found["job_id"], fraction=0, fraction_stored=0)
                log("job restarted on this version", job_id=found["job_id"])
