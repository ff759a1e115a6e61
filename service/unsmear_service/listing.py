"""Finding a project's jobs and batches."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import RowMapping, Select, bindparam, exists, select

from unsmear import limits
from unsmear.errors import InputError
from unsmear.model import Model, Name
from unsmear.result import Verdict
from unsmear_service.views import JobSummary, Page
from unsmear_worker.database import Database
from unsmear_worker.errors import NotFoundError
from unsmear_worker.jobs import READ, label_hash
from unsmear_worker.schema import OPEN, Status, batches, job_labels, jobs

Limit = Annotated[int, Field(ge=1, le=1000)]
_Label = Annotated[
    str, StringConstraints(max_length=limits.MAX_NAME_LENGTH + 1 + limits.MAX_TEXT_LENGTH)
]
_OWN_JOB = READ.where(jobs.c.project == bindparam("project"))
_TABLE_COLUMNS = jobs.c[
    "id",
    "batch_index",
    "measurement_name",
    "status",
    "verdict",
    "figures",
    "error_code",
    "error_detail",
]


class JobFilter(Model):
    order: Literal["newest", "ended"] = "newest"
    """`ended` is a feed of the jobs that have ended, oldest first, which misses none."""
    status: Annotated[list[Status | Literal[""]], Field(max_length=5)] = []
    """Any of these."""
    label: Annotated[list[_Label], Field(max_length=8)] = []
    """All of these, each as `key:value`."""
    method: Name | None = None
    verdict: Verdict | None = None
    batch_id: Name | None = None
    cursor: Annotated[str, StringConstraints(pattern=r"^([ne][0-9]{1,18})?$")] = ""
    """The `next_cursor` of the page before."""
    limit: Limit = 100


def find_job(database: Database, project: str, job_id: str) -> RowMapping:
    job = database.row(_OWN_JOB, job=job_id, project=project)
    if job is None:
        raise NotFoundError("this project has no job with that id")
    return job


def find_batch(database: Database, project: str, batch_id: str) -> RowMapping:
    batch = database.row(
        select(batches).where(batches.c.id == batch_id, batches.c.project == project)
    )
    if batch is None:
        raise NotFoundError("this project has no batch with that id")
    return batch


def batch_members(database: Database, batch_id: str) -> Sequence[RowMapping]:
    query = select(*_TABLE_COLUMNS).where(jobs.c.batch_id == batch_id)
    return database.rows(query.order_by(jobs.c.batch_index))


def still_open(database: Database, ids: Collection[str]) -> set[str]:
    """Of jobs and batches."""
    query = select(jobs.c.id).where(jobs.c.id.in_(ids), jobs.c.status.in_(OPEN))
    both = query.union_all(
        select(batches.c.id).where(batches.c.id.in_(ids), batches.c.open_jobs > 0)
    )
    return {row["id"] for row in database.rows(both)}


def job_page(database: Database, project: str, wanted: JobFilter) -> Page[JobSummary]:
    prefix, position = wanted.order[0], int(wanted.cursor[1:] or 0)
    if wanted.cursor and wanted.cursor[0] != prefix:
        raise InputError("cursor", "belongs to a list in another order")
    rows = database.rows(_query(project, wanted, position).limit(wanted.limit + 1))
    shown, has_more = rows[: wanted.limit], len(rows) > wanted.limit
    if shown:
        position = shown[-1]["end_number" if wanted.order == "ended" else "number"]
    return Page[JobSummary](
        items=[JobSummary.of(job) for job in shown],
        next_cursor=f"{prefix}{position}" if has_more or wanted.order == "ended" else None,
        has_more=has_more,
    )


def _query(project: str, wanted: JobFilter, position: int) -> Select[Any]:
    query = select(jobs).where(jobs.c.project == project)
    if statuses := [status for status in wanted.status if status]:
        query = query.where(jobs.c.status.in_(statuses))
    for name in ("method", "verdict", "batch_id"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(jobs.c[name] == value)
    hashes = [_hash(label) for label in wanted.label if label]
    number = jobs.c.number
    if hashes and wanted.order == "newest":
        # Walking one label's index gives the order too, however rare or common that label is.
        first = job_labels.alias()
        query = query.join(first).where(
            first.c.project == project, first.c.label_hash == hashes.pop()
        )
        number = first.c.number
    for hashed in hashes:
        labelled = exists().where(
            job_labels.c.job_id == jobs.c.id, job_labels.c.label_hash == hashed
        )
        query = query.where(labelled)
    if wanted.order == "ended":
        return query.where(jobs.c.end_number > position).order_by(jobs.c.end_number)
    return (query.where(number < position) if position else query).order_by(number.desc())


def _hash(label: str) -> str:
    if ":" not in label:
        raise InputError("label", "must be written as key:value")
    return label_hash(label)
