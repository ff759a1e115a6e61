"""``/v1/jobs``"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from unsmear.exports import MEDIA_TYPES
from unsmear.foundation.models import Model
from unsmear.methods.registry import AnyResult
from unsmear_service import intake, listing, outputs, views
from unsmear_service.api_errors import ApiError
from unsmear_service.routes import common
from unsmear_service.routes.access import Caller, Reader, Submitter
from unsmear_service.routes.common import Id, IdempotencyKey, Prefer, json_response
from unsmear_service.streaming import StreamedJson
from unsmear_worker import jobs, schema
from unsmear_worker.database import Database
from unsmear_worker.jobs import JobRow

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
_FILES: dict[str, Any] = {media: {} for name, media in MEDIA_TYPES.items() if name != "json"}


class ResultFormat(Model):
    format: Literal[tuple(MEDIA_TYPES)] = "json"  # type: ignore[valid-type]


@router.post(
    "",
    status_code=202,
    response_model=views.Job,
    responses={200: {"model": views.Job, "description": "The job has ended already."}},
    openapi_extra=common.body_of("job"),
)
async def submit_job(
    request: Request, caller: Submitter, prefer: Prefer = None, key: IdempotencyKey = None
) -> Response:
    """Check a job and queue it. Whatever can be known to be wrong is a 422 here."""
    context, project = caller.context, caller.project
    async with common.received(request, context.settings.max_body_bytes) as (body, file):
        submit = partial(intake.submit_job, project=project, body=body, key=key)
        receipt = None
        if body.is_small:
            receipt = await context.helpers.quick.call(project, file, submit, quick=True)
        receipt = receipt or await context.helpers.large.call(project, file, submit, quick=False)
    assert receipt is not None
    common.wake_workers(context, receipt)
    seconds = common.wait_seconds(context, prefer)
    answer = await _answer(caller, receipt.id, seconds, is_new=bool(receipt.lanes))
    status = 200 if _has_ended(answer.job) and (seconds or not receipt.lanes) else 202
    return await _response(caller, answer, status, Location=f"/v1/jobs/{receipt.id}")


@router.get("", response_model=views.Page[views.JobSummary])
async def list_jobs(caller: Reader, wanted: Annotated[listing.JobFilter, Query()]) -> Response:
    """The project's jobs, newest first, or the feed of those that have ended."""
    page = await asyncio.to_thread(
        listing.job_page, caller.context.database, caller.project, wanted
    )
    return json_response(page)


@router.get("/{id}", response_model=views.Job)
async def get_job(caller: Reader, id: Id, prefer: Prefer = None) -> Response:
    """The job in any state, with its result once it has succeeded."""
    seconds = common.wait_seconds(caller.context, prefer)
    return await _response(caller, await _answer(caller, id, seconds))


@router.get("/{id}/result", response_model=AnyResult, responses={200: {"content": _FILES}})
async def get_result(caller: Reader, id: Id, wanted: Annotated[ResultFormat, Query()]) -> Response:
    """The result, as JSON or as a file. A 409 tells "not yet" from "never" by its `type`."""
    job = await _succeeded(caller, id)
    if wanted.format == "json":
        pieces = partial(outputs.result_json, job_id=id, root_path=caller.root_path)
        return await common.stored_json(caller, pieces, small=listing.is_small(job))
    pool = caller.context.helpers.exports
    content, name = await pool.call(caller.project, None, outputs.export, job, wanted.format)
    return common.download(content, MEDIA_TYPES[wanted.format], name)


# These two serve the web page, and change with it. So they are not part of the documented API.
@router.get("/{id}/presentation", include_in_schema=False)
async def get_presentation(
    caller: Reader, id: Id, prefer: Prefer = None, in_full: str | None = None
) -> Response:
    job = await _job(caller, id, common.wait_seconds(caller.context, prefer))
    pieces = partial(outputs.presented_job, job=job, in_full=in_full)
    return await common.stored_json(caller, pieces, small=listing.is_small(job) and not in_full)


@router.get("/{id}/overlay/{other}", include_in_schema=False)
async def get_overlay(caller: Reader, id: Id, other: Id) -> Response:
    first, second = await _succeeded(caller, id), await _succeeded(caller, other)
    return await common.stored_json(caller, partial(outputs.overlaid, first=first, second=second))


@router.get("/{id}/correlation", response_model=views.Correlation)
async def get_correlation(caller: Reader, id: Id) -> Response:
    """The correlation and covariance between bins, at any size."""
    await _succeeded(caller, id)
    return _matrices(caller, partial(outputs.correlation, job_id=id))


@router.get("/{id}/request", responses={200: {"x-body": "job"}})
async def get_request(caller: Reader, id: Id) -> Response:
    """With every option and upload resolved. Posted again, it gives the same numbers."""
    await _job(caller, id)
    pieces = partial(outputs.resolved_request, project=caller.project, job_id=id)
    return await common.stored_json(caller, pieces)


@router.post("/{id}/cancel", response_model=views.Job)
async def cancel_job(caller: Submitter, id: Id) -> Response:
    """Stop a job. One that has ended stays as it is."""
    database = caller.context.database
    await asyncio.to_thread(jobs.cancel, database, caller.project, schema.jobs.c.id == id)
    return await _response(caller, await _answer(caller, id))


@router.delete("/{id}", status_code=204)
async def delete_job(caller: Submitter, id: Id) -> None:
    """Remove a job that has ended, with its request and result."""
    database = caller.context.database
    await asyncio.to_thread(jobs.remove, database, caller.project, schema.jobs.c.id == id)


def _matrices(caller: Caller, pieces: Callable[[Database], outputs.Pieces]) -> Response:
    """Reading them may take minutes, so they keep out of the way of the project's results."""
    blocks = caller.context.helpers.exports.stream(caller.project, outputs.in_blocks, pieces)
    return StreamedJson(blocks, 200, None)


def _has_ended(job: JobRow) -> bool:
    return job["status"] in schema.ENDED


async def _job(caller: Caller, job_id: str, seconds: float = 0) -> JobRow:
    read = partial(listing.find_job, caller.context.database, caller.project, job_id)
    return await common.read_when_ended(caller, job_id, seconds, read, _has_ended)


async def _succeeded(caller: Caller, job_id: str) -> JobRow:
    job = await _job(caller, job_id)
    if not _has_ended(job):
        raise ApiError("result-not-ready", f"the job is {job['status']}")
    if job["status"] == "failed":
        raise ApiError("result-never", f"the job failed: {job['error_detail']}")
    if job["status"] == "canceled":
        raise ApiError("result-never", "the job was canceled")
    return job


class _Answer(NamedTuple):
    job: JobRow
    content: bytes | None
    """Its JSON, unless its result is so large that a helper must write that."""


async def _answer(caller: Caller, job_id: str, seconds: float = 0, is_new: bool = False) -> _Answer:
    def read() -> _Answer:
        job, result = listing.find_with_result(caller.context.database, caller.project, job_id)
        if not listing.is_small(job):
            return _Answer(job, None)
        return _Answer(job, b"".join(outputs.job_with(job, result, caller.root_path)))

    return await common.read_when_ended(
        caller, job_id, seconds, read, lambda answer: _has_ended(answer.job), is_new
    )


async def _response(caller: Caller, answer: _Answer, status: int = 200, **headers: str) -> Response:
    if answer.content is None:
        pieces = partial(outputs.job_json, job=answer.job, root_path=caller.root_path)
        return await common.stored_json(caller, pieces, status, headers)
    retry = {} if _has_ended(answer.job) else {"Retry-After": "1"}
    return json_response(answer.content, status, headers | retry)
