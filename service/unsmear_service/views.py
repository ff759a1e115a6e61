"""Jobs, batches and uploads as callers see them."""

from datetime import UTC, datetime
from typing import Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from unsmear.methods.registry import AnyResult
from unsmear.results.record import Record
from unsmear.results.result import Integral, Verdict
from unsmear_service.api_errors import JOB_FAILURES, TYPE_PREFIX, Failure
from unsmear_worker.jobs import JobRow
from unsmear_worker.schema import Status

T = TypeVar("T")


def as_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


class View(BaseModel):
    """Takes from a row the columns that it names."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Page(View, Generic[T]):
    items: list[T]
    next_cursor: str | None
    """Pass it as `cursor` to go on. Null at the end of a list, but never in the feed."""
    has_more: bool
    """Whether there is more to fetch right now."""


class JobProgress(View):
    fraction: float
    stage: str


class Callback(View):
    url: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_error: str | None


def _failure(job: JobRow) -> Failure | None:
    if (code := job["error_code"]) is None:
        return None
    return Failure(type=TYPE_PREFIX + code, title=JOB_FAILURES[code], detail=job["error_detail"])


class JobSummary(View):
    id: str
    number: int
    """Its place among the project's jobs, from 1."""
    name: str
    """For people: the sample, and the number."""
    method: str
    status: Status
    progress: JobProgress
    labels: dict[str, str]
    measurement_name: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    expires_at: datetime | None
    """When it will be deleted, once a job with `expires_after` has ended."""
    attempts: int
    """Above 1 if some of its work had to be taken up again."""
    verdict: Verdict | None
    error: Failure | None
    detector_id: str | None
    """Of the detector that an identification stored."""
    batch_id: str | None
    batch_index: int | None
    """Its place in the batch, from 0."""
    callback: Callback | None

    @classmethod
    def of(cls, job: JobRow) -> Self:
        callback = job["callback_url"] and Callback(
            url=job["callback_url"],
            status=job["callback_status"],
            attempts=job["callback_attempts"],
            last_error=job["callback_error"],
        )
        progress = JobProgress(fraction=job["fraction"], stage=job["stage"])
        nested = {"progress": progress, "error": _failure(job), "callback": callback}
        record = Record(
            labels=job["labels"], number=job["number"], measurement_name=job["measurement_name"]
        )
        return cls.model_validate({**job, **nested, "name": record.name})


class Job(JobSummary):
    result: AnyResult | None
    """Once it has succeeded."""


class BatchRow(View):
    index: int
    """Its place in `measurements`, or among a survey's positions, from 0."""
    job_id: str
    name: str | None
    """The measurement's."""
    labels: dict[str, str]
    status: Status
    verdict: Verdict | None
    chi2: float | None = None
    p_value: float | None = None
    integrals: dict[str, Integral] = {}
    error: Failure | None

    @classmethod
    def of(cls, job: JobRow) -> Self:
        renamed = {
            "index": job["batch_index"],
            "job_id": job["id"],
            "name": job["measurement_name"],
        }
        return cls.model_validate(
            {**job, **renamed, **(job["figures"] or {}), "error": _failure(job)}
        )


class RefusedPosition(View):
    """A survey's position for which no job could be made."""

    index: int
    """Its place among the positions, from 0."""
    name: str | None
    labels: dict[str, str]
    error: str


class Batch(View):
    id: str
    name: str | None
    """The survey's."""
    status: Literal["running", "ended"]
    """`ended` once every job has ended, in whichever way."""
    created_at: datetime
    counts: dict[Status, int]
    items: list[BatchRow]
    refused: list[RefusedPosition]


class Upload(View):
    """The object as it was understood, with large arrays reduced to their size."""

    model_config = ConfigDict(extra="allow")

    id: str
    name: str | None = None
    description: str
    """One line that tells it from others: its size, its totals and its files."""
    sha256: str
    """Of its content, as in a result's `provenance`."""
    shared: bool
    """Whether every project sees it."""
    built_in: bool
    created_at: datetime | None


class Correlation(View):
    correlation: list[list[float]]
    covariance: list[list[float]]
