"""Calls that serve the page and change with it. So they are not part of the documented API."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from unsmear.formats.preview import Kind, preview
from unsmear.foundation.models import Input
from unsmear.inputs.reference_fields import REFERENCE_FIELDS, reference_field
from unsmear.inputs.request import BaseRequest, InputKind
from unsmear.inputs.sphere_sets import sphere_set
from unsmear_service import listing
from unsmear_service.bodies import Body, read_form
from unsmear_service.helpers import HelperContext
from unsmear_service.routes import common
from unsmear_service.routes.access import Submitter
from unsmear_service.routes.common import Id
from unsmear_service.views import JobSummary
from unsmear_worker import records
from unsmear_worker.database import Database
from unsmear_worker.errors import NotFoundError
from unsmear_worker.input_store import InputCache
from unsmear_worker.schema import requests, uploads

router = APIRouter(prefix="/v1", include_in_schema=False)


@router.post("/previews/{kind}")
async def post_preview(request: Request, caller: Submitter, kind: Kind) -> Response:
    """The tables and pulse heights in an upload's files. Nothing is stored."""
    context = caller.context
    async with common.received(request, context.settings.max_body_bytes) as (body, file):
        content = await context.helpers.files.call(caller.project, file, _preview, kind, body)
    return common.json_response(content)


@router.get("/jobs/{id}/draft")
async def get_job_draft(caller: Submitter, id: Id) -> Response:
    """A job's request, to be edited."""
    return await common.stored_json(caller, partial(_job_draft, project=caller.project, job_id=id))


@router.get("/batches/{id}/draft")
async def get_batch_draft(caller: Submitter, id: Id) -> Response:
    """A batch's request, to be edited, with its measurements as a `survey`."""
    pieces = partial(_batch_draft, project=caller.project, batch_id=id)
    return await common.stored_json(caller, pieces)


def _preview(helper: HelperContext, kind: Kind, body: Body) -> bytes:
    return _json(preview(kind, *read_form(helper, body)))


def _job_draft(database: Database, project: str, job_id: str) -> Iterator[bytes]:
    name = JobSummary.of(listing.find_job(database, project, job_id)).name
    yield _json(_draft(database, project, _request(database, project, job_id)) | {"name": name})


def _batch_draft(database: Database, project: str, batch_id: str) -> Iterator[bytes]:
    survey = listing.find_batch(database, project, batch_id)["survey"] or {}
    members = listing.batch_members(database, batch_id)
    if not members:
        raise NotFoundError("every job of this batch has been deleted")
    each = [_request(database, project, job["id"]) for job in members]
    positions = [vars(request)["measurement"].model_dump(exclude_none=True) for request in each]
    own = positions[0].get("labels", {})
    shared = {name: text for name, text in each[0].labels.items() if name not in own}
    for refusal in survey.get("refused", ()):
        labels = {name: text for name, text in refusal["labels"].items() if name not in shared}
        kept = {"name": refusal["name"], "labels": labels, "error": refusal["error"]}
        positions.insert(refusal["index"], kept)
    draft = _draft(database, project, each[0])
    draft["request"] |= {
        "measurement": None,
        "survey": {"name": survey.get("name"), "positions": positions},
        "labels": shared,
    }
    yield _json(draft | {"name": survey.get("name") or "a batch"})


def _request(database: Database, project: str, job_id: str) -> BaseRequest:
    """What planning chose for these inputs is open again, since it may not suit edited ones."""
    query = select(requests.c.content).where(requests.c.job_id == job_id)
    content = bytes(database.find(query, "the job has just been deleted")["content"])
    request = InputCache(database).open_request(project, content)
    return request.with_options(**dict.fromkeys(records.options_left_open(content)))


def _draft(database: Database, project: str, request: BaseRequest) -> dict[str, Any]:
    """In the request, each input that is not a mere name stands as a key to ``inputs``.

    There it has its summary, and its ``reference``: an upload's id or, failing that, all of it.
    """
    inputs = {}

    def set_apart(kind: InputKind, value: str | Input) -> str:
        if isinstance(value, str):
            return value
        if value.name in REFERENCE_FIELDS and value == reference_field(value.name):
            return value.name
        query = select(uploads.c.id).filter_by(project=project, kind=kind, digest=value.digest)
        upload = database.row(query.limit(1))
        reference = upload["id"] if upload else value.model_dump(exclude_none=True)
        inputs[value.digest] = value.summary() | {"reference": reference}
        return value.digest

    seed = request.swap_inputs(_unnamed).seed()
    tree = request.swap_inputs(set_apart).model_dump(exclude_unset=True)
    # A seed that followed from the inputs does so again. Another may be too long for JavaScript.
    if (given := tree["options"].pop("random_state", None)) not in (None, seed):
        tree["options"]["random_state"] = str(given)
    return {"request": tree, "inputs": inputs}


def _unnamed(_: InputKind, value: str | Input) -> Input:
    """In a stored request, only a built-in detector stands by its name."""
    return sphere_set(value) if isinstance(value, str) else value


def _json(tree: object) -> bytes:
    return orjson.dumps(tree, lambda model: model.model_dump(), orjson.OPT_SERIALIZE_NUMPY)
