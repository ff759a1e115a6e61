"""The life of a job's row: submitted, ended, deleted."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, cast

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    Table,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)

from unsmear.foundation.errors import InputError
from unsmear_worker import input_store, job_totals
from unsmear_worker.database import Database
from unsmear_worker.errors import ConflictError, NotFoundError
from unsmear_worker.locked_project import LockedProject, lock_project
from unsmear_worker.scheduling import Lane, rank
from unsmear_worker.schema import (
    OPEN,
    Status,
    batches,
    job_inputs,
    job_labels,
    jobs,
    new_id,
    requests,
    states,
    steps,
)
from unsmear_worker.search_text import search_text

_ROW_BYTES = 1024  # What a job's rows and index entries are charged to the quota.

READ = select(jobs).where(jobs.c.id == bindparam("job"))
CHANGE = update(jobs).where(jobs.c.id == bindparam("job"))
_INSERTS = {table: insert(table) for table in (jobs, requests, steps, job_labels, job_inputs)}
_CLEAR_WORK = [delete(table).where(table.c.job_id == bindparam("job")) for table in (steps, states)]
_COUNT_DOWN_BATCH = (
    update(batches)
    .where(batches.c.id == bindparam("batch"), batches.c.open_jobs > bindparam("above"))
    .values(open_jobs=batches.c.open_jobs - 1)
)


class Figures(TypedDict):
    """The few numbers of a result that a batch's table shows."""

    chi2: float
    p_value: float
    integrals: dict[str, dict[str, object]]


class JobRow(TypedDict):
    """The columns of ``jobs`` that are read by name."""

    id: str
    project: str
    number: int
    status: Status
    labels: dict[str, str]
    stage: str
    fraction: float
    fraction_stored: float
    attempts: int
    run_seconds: float
    size: int
    result_size: int
    result_unpacked_size: int | None
    created_at: float
    started_at: float | None
    ended_at: float | None
    expires_after: float | None
    figures: Figures | None
    error_code: str | None
    error_detail: str
    """Like ``callback_status``, it is null unless the column before it is set."""
    batch_id: str | None
    batch_index: int | None
    measurement_name: str | None
    callback_url: str | None
    callback_status: Literal["pending", "delivered", "failed"]
    callback_attempts: int
    callback_error: str | None


def as_job(row: RowMapping) -> JobRow:
    return cast(JobRow, dict(row))


@dataclass(frozen=True)
class NewJob:
    method: str
    labels: Mapping[str, str]
    measurement_name: str | None
    request: input_store.PackedRequest
    seconds: float
    lane: Lane
    planned: bool = True
    """If not, ``seconds`` is a guess, and a worker fills in the request's defaults."""
    id: str = field(default_factory=lambda: new_id("job"))


@dataclass(frozen=True)
class ServiceOptions:
    """What the caller asks of the service, beside the computation."""

    expires_after: float | None = None
    callback_url: str | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None
    """Of the body that came with the idempotency key."""
    survey: Mapping[str, Any] | None = None
    """Kept with a batch, for its summary."""


def label_hash(label: str) -> str:
    """Of ``key:value``."""
    return hashlib.sha256(label.encode()).hexdigest()[:32]


def submitted_before(
    connection: Connection, table: Table, project: str, options: ServiceOptions
) -> str | None:
    """The id of the job or batch that this idempotency key already stands for."""
    if options.idempotency_key is None:
        return None
    query = select(table.c.id, table.c.fingerprint).where(
        table.c.project == project, table.c.idempotency_key == options.idempotency_key
    )
    row = connection.execute(query).first()
    if row is not None and row.fingerprint != options.fingerprint:
        raise InputError("Idempotency-Key", f"was already used for {row.id}, with another body")
    return row.id if row else None


def submit(
    database: Database,
    project: str,
    members: Sequence[NewJob],
    options: ServiceOptions,
    table: Table = jobs,
) -> tuple[str, bool]:
    """Add one job or, if ``table`` is ``batches``, a batch. Gives its id, and whether it is new."""
    inputs = {value for job in members for value in job.request.inputs.values()}
    with (
        input_store.written_ahead(database, project, inputs) as drafts,
        lock_project(database, project) as locked,
    ):
        if earlier := submitted_before(locked.connection, table, project, options):
            return earlier, False
        locked.admit_jobs(len(members))
        for value in inputs:
            input_store.store(locked, value, drafts)
        batch_id = None
        if table is batches:
            batch_id = new_id("bat")
            row = {"id": batch_id, "project": project, "open_jobs": len(members)}
            row |= {"idempotency_key": options.idempotency_key, "fingerprint": options.fingerprint}
            locked.run(insert(batches), **row, created_at=locked.now, survey=options.survey)
            options = ServiceOptions(options.expires_after, options.callback_url)
        _add(locked, members, options, batch_id)
    return batch_id or members[0].id, True


def _add(
    locked: LockedProject, members: Sequence[NewJob], options: ServiceOptions, batch_id: str | None
) -> None:
    rows: dict[Table, list[dict[str, Any]]] = {table: [] for table in _INSERTS}
    seconds = 0.0
    for index, job in enumerate(members):
        locked.last_number += 1
        seconds += job.seconds  # A batch ranks as one long job, so that single jobs overtake it.
        row = _job_row(locked, job, options)
        if batch_id is not None:
            row.update(batch_id=batch_id, batch_index=index)
        locked.stored_bytes += row["size"]
        of_job = {"job_id": job.id, "project": locked.project}
        rows[jobs].append(row)
        rows[requests].append({"job_id": job.id, "content": job.request.content})
        start = {"position": 0, "kind": "start" if job.planned else "plan", "lane": int(job.lane)}
        rows[steps].append(of_job | start | {"rank": rank(locked.now, seconds)})
        rows[job_inputs] += [of_job | {"digest": digest} for digest in job.request.inputs]
        rows[job_labels] += [
            of_job | {"label_hash": hashed, "number": locked.last_number}
            for hashed in {label_hash(f"{key}:{value}") for key, value in job.labels.items()}
        ]
    locked.check_quota()
    for table, statement in _INSERTS.items():
        locked.run_many(statement, rows[table])


def _job_row(locked: LockedProject, job: NewJob, options: ServiceOptions) -> dict[str, Any]:
    return {
        "expires_after": options.expires_after,
        "callback_url": options.callback_url,
        "idempotency_key": options.idempotency_key,
        "fingerprint": options.fingerprint,
        "id": job.id,
        "project": locked.project,
        "number": locked.last_number,
        "method": job.method,
        "labels": job.labels,
        "measurement_name": job.measurement_name,
        "search_text": search_text(job.labels, job.measurement_name),
        "estimated_seconds": job.seconds,
        "size": _ROW_BYTES + len(job.request.content),
        "created_at": locked.now,
        "callback_status": options.callback_url and "pending",
    }


def replace_request(
    locked: LockedProject, job: JobRow, request: input_store.PackedRequest, seconds: float
) -> None:
    """With the one that planning has made of it."""
    known = locked.run(select(job_inputs.c.digest).filter_by(job_id=job["id"])).scalars().all()
    for digest in request.inputs.keys() - known:
        input_store.store(locked, request.inputs[digest], {})
        locked.run(insert(job_inputs), job_id=job["id"], project=locked.project, digest=digest)
    locked.run(update(requests).filter_by(job_id=job["id"]), content=request.content)
    size = _ROW_BYTES + len(request.content)
    locked.stored_bytes += size - job["size"]
    locked.run(CHANGE, job=job["id"], size=size, estimated_seconds=seconds)


def clear_work(locked: LockedProject, job_id: str) -> None:
    """A worker that finds its step gone drops what it was doing."""
    for statement in _CLEAR_WORK:
        locked.run(statement, job=job_id)


def end(locked: LockedProject, job: JobRow, status: Status, **columns: Any) -> None:
    """The one way in which an open job ends."""
    clear_work(locked, job["id"])
    locked.open_jobs -= 1
    locked.last_end_number += 1
    locked.run(
        CHANGE,
        job=job["id"],
        status=status,
        stage=status,
        ended_at=locked.now,
        end_number=locked.last_end_number,
        expires_at=job["expires_after"] and locked.now + job["expires_after"],
        callback_due_at=job["callback_url"] and locked.now,
        **columns,
    )
    times = {}
    if job["started_at"] is not None:
        run_seconds = columns.get("run_seconds", job["run_seconds"])
        times = {"wait": max(job["started_at"] - job["created_at"], 0), "run": run_seconds}
    locked.tallies = job_totals.with_outcome(
        locked.tallies, columns.get("error_code", status), **times
    )
    locked.ended.append(job["id"])
    batch_id = job["batch_id"]
    if batch_id and not locked.run(_COUNT_DOWN_BATCH, batch=batch_id, above=1).rowcount:
        locked.run(_COUNT_DOWN_BATCH, batch=batch_id, above=0)  # It was the last.
        locked.ended.append(batch_id)


def cancel(database: Database, project: str, which: ColumnElement[bool]) -> None:
    """Stop those of the jobs that have not ended."""
    with lock_project(database, project, urgent=True) as locked:
        query = select(jobs).where(which, jobs.c.project == project, jobs.c.status.in_(OPEN))
        for job in locked.run(query.order_by(jobs.c.number)).mappings().all():
            end(locked, as_job(job), "canceled")


def remove(database: Database, project: str, which: ColumnElement[bool]) -> None:
    """Delete ended jobs, with the inputs and the batch that nothing else needs."""
    with lock_project(database, project, urgent=True) as locked:
        query = select(*jobs.c["id", "status", "size", "result_size", "batch_id"])
        found = locked.run(query.where(which, jobs.c.project == project)).all()
        if not found:
            raise NotFoundError("this project has nothing with that id")
        if running := [job.id for job in found if job.status in OPEN]:
            raise ConflictError(f"{running[0]} has not ended; cancel it first")
        ids = [job.id for job in found]
        used = select(job_inputs.c.digest).distinct().where(job_inputs.c.job_id.in_(ids))
        digests = locked.run(used).scalars().all()
        locked.run(delete(jobs).where(jobs.c.id.in_(ids)))
        locked.stored_bytes -= sum(job.size + job.result_size for job in found)
        input_store.drop_unused(locked, digests)
        if batch_ids := {job.batch_id for job in found} - {None}:
            empty = ~exists().where(jobs.c.batch_id == batches.c.id)
            locked.run(delete(batches).where(batches.c.id.in_(batch_ids), empty))
