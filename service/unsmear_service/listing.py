"""Finding a project's jobs and batches."""

from collections.abc import Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import ColumnElement, RowMapping, Select, bindparam, case, exists, func, select

from unsmear.foundation import limits
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model, Name, Text
from unsmear.results.result import Verdict
from unsmear_service.views import JobSummary, Page
from unsmear_worker.database import Database
from unsmear_worker.jobs import READ, JobRow, as_job, label_hash
from unsmear_worker.schema import OPEN, Status, batches, job_labels, jobs, projects, results
from unsmear_worker.search_text import folded

PageSize = Annotated[int, Field(ge=1, le=1000)]
_Label = Annotated[
    str, StringConstraints(max_length=limits.MAX_NAME_LENGTH + 1 + limits.MAX_TEXT_LENGTH)
]
_FEW = 500
_SEARCHED_FOR_A_PAGE = 50_000  # No index finds a part of a text.
_SMALL_RESULT_BYTES = 2**19
_NO_JOB = "this project has no job with that id"
_PROJECT_JOB = READ.where(jobs.c.project == bindparam("project"))
_UNPACKED_SIZE = func.coalesce(*jobs.c["result_unpacked_size", "result_size"])
_JOB_AND_SMALL_RESULT = _PROJECT_JOB.outerjoin(results).with_only_columns(
    *(column for column in jobs.c if column is not jobs.c.figures),
    case((_UNPACKED_SIZE <= _SMALL_RESULT_BYTES, results.c.content)).label("result"),
)
_TABLE_COLUMNS = jobs.c[
    "id",
    "batch_index",
    "measurement_name",
    "project",
    "number",
    "labels",
    "created_at",
    "ended_at",
    "status",
    "verdict",
    "figures",
    "error_code",
    "error_detail",
]
_LAST_NUMBERS = select(*projects.c["last_number", "last_end_number"]).where(
    projects.c.name == bindparam("project")
)
_SOME_USES = (
    select(job_labels.c.number)
    .filter_by(project=bindparam("project"), label_hash=bindparam("label_hash"))
    .order_by(job_labels.c.number)
    .limit(_FEW)
)
_FREQUENCY = select(func.count().label("count")).select_from(_SOME_USES.subquery())
_Rows = tuple[Sequence[RowMapping], int | None]
"""Jobs, and where to go on if they are the last."""


class JobFilter(Model):
    order: Literal["newest", "ended"] = "newest"
    """`ended` is a feed of the jobs that have ended, oldest first, which misses none."""
    status: Annotated[list[Status | Literal[""]], Field(max_length=5)] = []
    """Any of these."""
    label: Annotated[list[_Label], Field(max_length=8)] = []
    """All of these, each as `key:value`."""
    search: Annotated[Text, StringConstraints(strip_whitespace=True)] = ""
    """Plain text, in any letter case: a part of a label (`key: value`) or of the measurement's
    name, or a whole id."""
    method: Name | None = None
    verdict: Verdict | None = None
    batch_id: Name | None = None
    cursor: Annotated[str, StringConstraints(pattern=r"^([ne][0-9]{1,18})?$")] = ""
    """The `next_cursor` of the page before."""
    limit: PageSize = 100


def find_job(database: Database, project: str, job_id: str) -> JobRow:
    return as_job(database.find(_PROJECT_JOB, _NO_JOB, job=job_id, project=project))


def is_small(job: JobRow) -> bool:
    """Whether the API's own process may write its result out."""
    return (job["result_unpacked_size"] or job["result_size"]) <= _SMALL_RESULT_BYTES


def find_with_result(database: Database, project: str, job_id: str) -> tuple[JobRow, bytes | None]:
    """The job but for its ``figures``, and its stored result if it has a small one."""
    row = database.find(_JOB_AND_SMALL_RESULT, _NO_JOB, job=job_id, project=project)
    return as_job(row), row["result"]


def find_batch(database: Database, project: str, batch_id: str) -> RowMapping:
    query = select(batches).where(batches.c.id == batch_id, batches.c.project == project)
    return database.find(query, "this project has no batch with that id")


def batch_members(database: Database, batch_id: str) -> list[JobRow]:
    query = select(*_TABLE_COLUMNS).where(jobs.c.batch_id == batch_id)
    return [as_job(row) for row in database.rows(query.order_by(jobs.c.number))]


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
    if wanted.order == "ended" and wanted.search:
        raise InputError("search", "cannot filter the feed; use 'label'")
    read = _feed if wanted.order == "ended" else _found if wanted.search else _newest
    rows, end = read(database, project, wanted, position)
    shown, is_full = rows[: wanted.limit], len(rows) > wanted.limit
    if is_full:
        end = shown[-1]["end_number" if wanted.order == "ended" else "number"]
    return Page[JobSummary](
        items=[JobSummary.of(as_job(job)) for job in shown],
        next_cursor=None if end is None else f"{prefix}{end}",
        has_more=is_full if wanted.order == "ended" else end is not None,
    )


def _found(database: Database, project: str, wanted: JobFilter, position: int) -> _Rows:
    text = folded(wanted.search)
    by_id = _matching(project, wanted, _hashes(wanted)).where(jobs.c.id == text)
    if job := database.row(by_id):
        return [job] * (job["status"] in (_statuses(wanted) or [job["status"]])), None
    position = position or database.rows(_LAST_NUMBERS, project=project)[0]["last_number"] + 1
    oldest = position - _SEARCHED_FOR_A_PAGE
    holds_text = jobs.c.search_text.contains(text, autoescape=True)
    rows, _ = _newest(database, project, wanted, position, oldest, holds_text)
    return rows, oldest if oldest > 1 else None


def _newest(
    database: Database,
    project: str,
    wanted: JobFilter,
    position: int,
    oldest: int = 0,
    *conditions: ColumnElement[bool],
) -> _Rows:
    hashes = _hashes(wanted)
    if len(hashes) > 1:
        uses = partial(database.rows, _FREQUENCY, project=project)
        hashes.sort(key=lambda hashed: uses(label_hash=hashed)[0]["count"], reverse=True)
    query, number = _matching(project, wanted, hashes[:-1]), jobs.c.number
    if hashes:
        # The rarest label's index gives the order too.
        rarest = job_labels.alias()
        query = query.join(rarest).where(
            rarest.c.project == project, rarest.c.label_hash == hashes[-1]
        )
        number = rarest.c.number
    query = query.where(number < position) if position else query
    query = (
        query.where(number >= oldest, *conditions).order_by(number.desc()).limit(wanted.limit + 1)
    )
    # Each status has an index in the right order, but several together have none.
    queries = [query.where(jobs.c.status == status) for status in _statuses(wanted)] or [query]
    found = {job["number"]: job for one in queries for job in database.rows(one)}
    return [found[key] for key in sorted(found, reverse=True)], None


def _feed(database: Database, project: str, wanted: JobFilter, position: int) -> _Rows:
    # The cursor moves on past jobs that the filters drop, so that no poll reads them twice.
    end = database.rows(_LAST_NUMBERS, project=project)[0]["last_end_number"]
    query = _matching(project, wanted, _hashes(wanted))
    if statuses := _statuses(wanted):
        query = query.where(jobs.c.status.in_(statuses))
    query = query.where(jobs.c.end_number > position).order_by(jobs.c.end_number)

    def walk(last: int) -> Sequence[RowMapping]:
        return database.rows(query.where(jobs.c.end_number <= last).limit(wanted.limit + 1))

    near = min(position + 2 * (wanted.limit + 1), end)
    if len(rows := walk(near)) > wanted.limit or near == end:
        return rows, end
    # Matches are sparse. If they are few in all, the filters' own indexes find them sooner.
    rows, _ = _newest(database, project, wanted.model_copy(update={"limit": _FEW}), 0)
    if len(rows) > _FEW:
        return walk(end), end
    due = [job for job in rows if position < (job["end_number"] or 0) <= end]
    return sorted(due, key=itemgetter("end_number")), end


def _matching(project: str, wanted: JobFilter, hashes: list[str]) -> Select[Any]:
    query = select(jobs).where(jobs.c.project == project)
    for name in ("method", "verdict", "batch_id"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(jobs.c[name] == value)
    for hashed in hashes:
        query = query.where(
            exists().where(job_labels.c.job_id == jobs.c.id, job_labels.c.label_hash == hashed)
        )
    return query


def _statuses(wanted: JobFilter) -> set[str]:
    return {status for status in wanted.status if status}


def _hashes(wanted: JobFilter) -> list[str]:
    if any(label and ":" not in label for label in wanted.label):
        raise InputError("label", "must be written as key:value")
    return [label_hash(label) for label in wanted.label if label]
