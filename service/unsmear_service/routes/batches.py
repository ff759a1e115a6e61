"""``/v1/batches``"""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import RowMapping

from unsmear.exports import MEDIA_TYPES
from unsmear.exports import survey as summaries
from unsmear.foundation.models import Model
from unsmear_service import batch_summary, batch_table, intake, listing
from unsmear_service.api_errors import ApiError
from unsmear_service.routes import common
from unsmear_service.routes.access import Caller, Reader, Submitter
from unsmear_service.routes.common import Id, IdempotencyKey, Prefer, json_response
from unsmear_service.views import Batch
from unsmear_worker import jobs, schema

router = APIRouter(prefix="/v1/batches", tags=["batches"])


class TableFormat(Model):
    format: Literal["json", "csv"] = "json"


class SummaryFormat(Model):
    format: Literal["json", "csv", "xlsx", "pdf"] = "json"


@router.post(
    "",
    status_code=202,
    response_model=Batch,
    responses={200: {"model": Batch, "description": "Every job has ended already."}},
    openapi_extra=common.body_of("batch"),
)
async def submit_batch(
    request: Request, caller: Submitter, prefer: Prefer = None, key: IdempotencyKey = None
) -> Response:
    """Queue a job for each of up to 1,000 measurements on one detector: all of them, or none.
    Of a `survey`, the positions that cannot be used are listed as `refused`."""
    context, project = caller.context, caller.project
    async with common.received(request, context.settings.max_body_bytes) as (body, file):
        receipt = await context.helpers.large.call(
            project, file, intake.submit_batch, project, body, key
        )
    common.wake_workers(context, receipt)
    seconds = common.wait_seconds(context, prefer)
    table, ended = await _table(caller, receipt.id, seconds, "json")
    status = 200 if ended and (seconds or not receipt.lanes) else 202
    return json_response(table, status, {"Location": f"/v1/batches/{receipt.id}"})


@router.get("/{id}", response_model=Batch, responses={200: {"content": {MEDIA_TYPES["csv"]: {}}}})
async def get_batch(
    caller: Reader, id: Id, wanted: Annotated[TableFormat, Query()], prefer: Prefer = None
) -> Response:
    """One row for each measurement, with its verdict and integrals once it has succeeded."""
    table, ended = await _table(
        caller, id, common.wait_seconds(caller.context, prefer), wanted.format
    )
    if wanted.format == "csv":
        return common.download(table, MEDIA_TYPES["csv"], f"{id}.csv")
    return json_response(table, headers={} if ended else {"Retry-After": "1"})


@router.get(
    "/{id}/summary",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in summaries.MEDIA_TYPES.values()}}},
)
async def get_summary(
    caller: Reader, id: Id, wanted: Annotated[SummaryFormat, Query()], prefer: Prefer = None
) -> Response:
    """Every position's dose, labels and spectrum, once the batch has ended. An upper limit, a poor
    fit and a failed position have no value. As `json`, it is the text and plots of the PDF."""
    batch = await _batch(caller, id, common.wait_seconds(caller.context, prefer))
    if batch["open_jobs"]:
        raise ApiError("result-not-ready", f"{batch['open_jobs']} of its jobs have not ended")
    pool = caller.context.helpers.exports
    content, name = await pool.call(
        caller.project, None, batch_summary.render, batch, wanted.format
    )
    if wanted.format == "json":
        return json_response(content)
    return common.download(content, summaries.MEDIA_TYPES[wanted.format], name)


@router.post("/{id}/cancel", response_model=Batch)
async def cancel_batch(caller: Submitter, id: Id) -> Response:
    """Stop those of its jobs that have not ended."""
    database = caller.context.database
    await asyncio.to_thread(jobs.cancel, database, caller.project, schema.jobs.c.batch_id == id)
    return json_response((await _table(caller, id, 0, "json"))[0])


@router.delete("/{id}", status_code=204)
async def delete_batch(caller: Submitter, id: Id) -> None:
    """Remove a batch that has ended, with all its jobs."""
    database = caller.context.database
    await asyncio.to_thread(jobs.remove, database, caller.project, schema.jobs.c.batch_id == id)


async def _batch(caller: Caller, batch_id: str, seconds: float) -> RowMapping:
    read = partial(listing.find_batch, caller.context.database, caller.project, batch_id)
    return await common.read_when_ended(
        caller, batch_id, seconds, read, lambda b: not b["open_jobs"]
    )


async def _table(caller: Caller, batch_id: str, seconds: float, format: str) -> tuple[bytes, bool]:
    batch, pool = await _batch(caller, batch_id, seconds), caller.context.helpers.large
    return await pool.call(caller.project, None, batch_table.render, batch, format)
