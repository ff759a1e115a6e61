"""A worker's hold on a step: taken, renewed, and given up with or without an outcome."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, cast

from sqlalchemy import (
    ColumnElement,
    Select,
    bindparam,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from unsmear import __version__
from unsmear.foundation.models import Input
from unsmear_worker import jobs, uploads
from unsmear_worker.database import Database
from unsmear_worker.input_store import PackedRequest
from unsmear_worker.jobs import Figures, JobRow
from unsmear_worker.locked_project import LockedProject, lock_project
from unsmear_worker.recovery import LIVE
from unsmear_worker.scheduling import Lane, Step, rank
from unsmear_worker.schema import jobs as job_rows
from unsmear_worker.schema import projects, requests, results, states, steps
from unsmear_worker.seats import EXTRA_WORKERS, Seat, Seats

_TURN_SECONDS = 1e-6
_READY = steps.c.worker.is_(None) & or_(steps.c.version.is_(None), steps.c.version == __version__)
_THIS = (steps.c.job_id == bindparam("job")) & (steps.c.position == bindparam("at"))
_TAKE = update(steps).where(_THIS)
_MOVE = update(steps).where(
    steps.c.job_id == bindparam("job"), (steps.c.position == bindparam("at")) | _READY
)
_DROP = delete(steps).where(_THIS)
_OF_HELD_JOB = (
    *("id", "size", "fraction", "fraction_stored", "run_seconds", "created_at", "started_at"),
    *("expires_after", "callback_url", "batch_id"),
)
_HELD = (
    select(*job_rows.c[_OF_HELD_JOB], steps.c.lane, steps.c.rank)
    .join(steps)
    .where(_THIS, steps.c.attempt == bindparam("attempt"), steps.c.worker == bindparam("worker"))
)
_ANY_LEFT = select(exists().where(steps.c.job_id == bindparam("job")))
_ADD_RESULT = insert(results)
_FREE_FOR_HEAVY = select(
    select(func.count()).select_from(LIVE.subquery()).label("alive"),
    select(func.count())
    .where(steps.c.worker.is_not(None), steps.c.lane == int(Lane.HEAVY))
    .label("busy"),
)


def _up_to(lane: Lane) -> ColumnElement[bool]:
    # Equality lets the index skip the other lanes, and still give the order.
    return _READY & (steps.c.lane <= int(lane) if lane else steps.c.lane == int(lane))


def _next_project(lane: Lane) -> Select[Any]:
    waiting = select(steps.c.rank).where(steps.c.project == projects.c.name, _up_to(lane))
    first = waiting.order_by(steps.c.rank).limit(1).scalar_subquery()
    latest = select(func.max(projects.alias().c.served_at)).scalar_subquery()
    query = select(projects.c.name, latest.label("latest_turn"))
    query = query.where(projects.c.open_jobs > 0, first.is_not(None))
    return query.order_by(projects.c.served_at).limit(EXTRA_WORKERS)


def _next_step(lane: Lane) -> Select[Any]:
    waiting = select(steps).where(steps.c.project == bindparam("project"), _up_to(lane))
    step = waiting.order_by(steps.c.rank, steps.c.position).limit(1).subquery()
    return (
        select(
            *step.c["job_id", "kind", "position", "lane", "first_chunk", "n_chunks", "attempt"],
            *job_rows.c["status", "stage", "started_at", "attempts"],
            requests.c.content,
        )
        .join_from(step, job_rows, job_rows.c.id == step.c.job_id)
        .join(requests, requests.c.job_id == step.c.job_id)
    )


_NEXT_PROJECT = {lane: _next_project(lane) for lane in Lane}
_NEXT_STEP = {lane: _next_step(lane) for lane in Lane}


class _HeldJob(JobRow):
    """Those columns that steps and a job's end read, and these two of the step."""

    lane: int
    rank: float


class ClaimLostError(Exception):
    """The job has ended, or the step has passed to another worker."""


@dataclass(frozen=True)
class Success:
    result: bytes
    verdict: str
    figures: Figures | None
    detector: tuple[str, Input] | None
    """An identified detector, and the id to store it under."""
    unpacked_size: int = 0


@dataclass(frozen=True)
class Claim:
    database: Database
    worker: str
    project: str
    job_id: str
    request: bytes
    step: Step
    attempt: int
    seat: Seat
    """Whoever runs the step leaves it afterwards."""

    def renew(self, fraction: float, stage: str) -> float:
        """Report the share of the job that this step has done; return the job's seconds so far."""
        with self._held() as (locked, job):
            lease_until = locked.now + self.database.settings.lease_seconds
            locked.run(_TAKE, **self._key, lease_until=lease_until)
            shown = max(job["fraction"], min(job["fraction_stored"] + fraction, 0.99))
            locked.run(jobs.CHANGE, job=job["id"], fraction=shown, stage=stage)
            return job["run_seconds"]

    def store_plan(self, request: PackedRequest, seconds: float) -> None:
        """Every later step, and every later attempt at this one, then computes the same job."""
        with self._held() as (locked, job):
            jobs.replace_request(locked, job, request, seconds)
            later = max(job["rank"], rank(job["created_at"], seconds))
            locked.run(_TAKE, **self._key, kind="start", rank=later)

    def move_to(self, lane: Lane, seconds: float) -> bool:
        """Go on in a slower lane. If that has no room, go back into the queue and return False."""
        with self._held() as (locked, job):
            if job["lane"] >= lane:
                return True
            stays = self.seat.make_general() and (lane != Lane.HEAVY or _may_start_heavy(locked))
            if not stays:
                locked.run(_TAKE, **self._key, worker=None, lease_until=None)
                locked.run(jobs.CHANGE, job=job["id"], run_seconds=job["run_seconds"] + seconds)
            # The job's other chunks were estimated just as badly.
            locked.run(_MOVE, **self._key, lane=int(lane))
            return stays

    def store_state(
        self, state: bytes, fraction: float, seconds: float, then: Sequence[Step] = ()
    ) -> None:
        """End a step in the middle of a job. The last chunk is followed by the finish."""
        with self._held() as (locked, job):
            locked.run(_DROP, **self._key)
            locked.run(insert(states), job_id=job["id"], position=self.step.position, content=state)
            if not then and not locked.run(_ANY_LEFT, job=job["id"]).scalar():
                then = [Step("finish", -1, Lane.LONG)]
            shared = {"job_id": job["id"], "project": locked.project, "rank": job["rank"]}
            locked.run_many(
                insert(steps).values(version=__version__),
                [vars(step) | shared | {"lane": int(step.lane)} for step in then],
            )
            stored = min(job["fraction_stored"] + fraction, 0.99)
            locked.run(
                jobs.CHANGE,
                job=job["id"],
                fraction_stored=stored,
                fraction=max(job["fraction"], stored),
                stage="bootstrap",
                run_seconds=job["run_seconds"] + seconds,
            )

    def succeed(self, success: Success, seconds: float) -> None:
        upload: AbstractContextManager[Callable[[LockedProject], None] | None] = nullcontext()
        if success.detector is not None:
            detector_id, detector = success.detector
            upload = uploads.prepared(
                self.database, self.project, "detector", detector, detector_id, shared=False
            )
        with upload as add_detector, self._held() as (locked, job):
            locked.run(_ADD_RESULT, job_id=job["id"], content=success.result)
            locked.stored_bytes += len(success.result)
            if add_detector:
                add_detector(locked)
            jobs.end(
                locked,
                job,
                "succeeded",
                fraction=1,
                run_seconds=job["run_seconds"] + seconds,
                result_size=len(success.result),
                result_unpacked_size=success.unpacked_size,
                verdict=success.verdict,
                figures=success.figures if job["batch_id"] else None,
                detector_id=success.detector and success.detector[0],
            )

    def fail(self, code: str, detail: str, seconds: float) -> None:
        with self._held() as (locked, job):
            spent = job["run_seconds"] + seconds
            jobs.end(locked, job, "failed", error_code=code, error_detail=detail, run_seconds=spent)

    def stored_states(self, *, fit_only: bool) -> list[bytes]:
        query = select(states.c.content).where(states.c.job_id == self.job_id)
        rows = self.database.rows(query.order_by(states.c.position).limit(1 if fit_only else None))
        if not rows:
            raise ClaimLostError
        return [row["content"] for row in rows]

    @property
    def _key(self) -> dict[str, str | int]:
        return {"job": self.job_id, "at": self.step.position}

    @contextmanager
    def _held(self) -> Iterator[tuple[LockedProject, _HeldJob]]:
        with lock_project(self.database, self.project) as locked:
            found = locked.run(_HELD, **self._key, attempt=self.attempt, worker=self.worker)
            if (job := found.mappings().first()) is None:
                raise ClaimLostError
            yield locked, cast(_HeldJob, job)


def claim_next(database: Database, worker: str, seats: Seats) -> Claim | None:
    """The first step that has a seat, of the project that has waited longest."""
    lane = Lane.HEAVY
    while waiting := database.rows(_NEXT_PROJECT[lane]):
        project, seat = waiting[0], seats.general()
        if seat is None and lane != Lane.SHORT:
            lane = Lane.SHORT
            continue
        if seat is None:
            for project in waiting:
                if seat := seats.extra(project["name"]):
                    break
            else:
                return None
        with ExitStack() as unless_claimed:
            unless_claimed.callback(seat.leave)
            with lock_project(database, project["name"], durable=False) as locked:
                row = locked.run(_NEXT_STEP[lane], project=locked.project).first()
                if row is None:
                    continue  # Another worker was quicker.
                if row.lane == Lane.HEAVY and not _may_start_heavy(locked):
                    lane = Lane.LONG
                    continue
                # To the end of the line, even if the clock has stepped back.
                locked.served_at = max(locked.now, project["latest_turn"] + _TURN_SECONDS)
                claim = _take(locked, worker, row, seat)
            unless_claimed.pop_all()
            return claim
    return None


def _may_start_heavy(locked: LockedProject) -> bool:
    locked.database.lock_topic(locked.connection, "unsmear heavy steps")
    count = locked.run(_FREE_FOR_HEAVY, lease=locked.database.settings.lease_seconds).one()
    return bool(count.busy < max(count.alive - 1, 1))


def _take(locked: LockedProject, worker: str, row: Any, seat: Seat) -> Claim:
    attempt = row.attempt + 1
    lease_until = locked.now + locked.database.settings.lease_seconds
    locked.run(
        _TAKE,
        job=row.job_id,
        at=row.position,
        worker=worker,
        attempt=attempt,
        lease_until=lease_until,
    )
    if row.status == "queued" or attempt > row.attempts:
        locked.run(
            jobs.CHANGE,
            job=row.job_id,
            status="running",
            stage="starting" if row.position == 0 else row.stage,
            started_at=row.started_at or locked.now,
            attempts=max(attempt, row.attempts),
        )
    step = Step(row.kind, row.position, Lane(row.lane), row.first_chunk, row.n_chunks)
    return Claim(
        locked.database, worker, locked.project, row.job_id, row.content, step, attempt, seat
    )
