"""``/v1/detectors``, ``/v1/measurements``, ``/v1/simulations`` and ``/v1/spectra``"""

import asyncio
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import StringConstraints

from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model
from unsmear.inputs.request import InputKind
from unsmear.inputs.sphere_sets import SPHERE_SETS, sphere_set
from unsmear_service import intake
from unsmear_service.api_errors import ApiError
from unsmear_service.descriptions import describe
from unsmear_service.listing import PageSize
from unsmear_service.routes import common
from unsmear_service.routes.access import Caller, Reader, Submitter
from unsmear_service.routes.common import Id, json_response
from unsmear_service.views import Page, Upload
from unsmear_worker import uploads

PLURALS: dict[InputKind, str] = {
    "detector": "detectors",
    "measurement": "measurements",
    "simulation": "simulations",
    "spectrum": "spectra",
}
_BUILT_IN: dict[InputKind, tuple[str, ...]] = {"detector": SPHERE_SETS}


class Paging(Model):
    cursor: Annotated[
        str, StringConstraints(pattern=r"^([0-9]{1,12}\.[0-9]{1,9}-[a-z0-9_]{1,40})?$")
    ] = ""
    """The `next_cursor` of the page before."""
    limit: PageSize = 100


class Sharing(Model):
    shared: bool = False
    """Let every project use this detector. For the server's administrator."""


def router_for(kind: InputKind) -> APIRouter:
    plural = PLURALS[kind]
    router = APIRouter(prefix=f"/v1/{plural}", tags=[plural])

    @router.post(
        "",
        name=f"upload_{kind}",
        status_code=201,
        response_model=Upload,
        openapi_extra=common.body_of(kind),
    )
    async def create(
        request: Request, caller: Submitter, sharing: Annotated[Sharing, Query()]
    ) -> Response:
        """Store JSON, or one or more files with form fields for what they do not say."""
        upload_id = await _store(request, caller, kind, sharing.shared)
        headers = {"Location": f"/v1/{plural}/{upload_id}"}
        return json_response(await asyncio.to_thread(_read, caller, kind, upload_id), 201, headers)

    @router.get("", name=f"list_{plural}", response_model=Page[Upload])
    async def list_all(caller: Reader, paging: Annotated[Paging, Query()]) -> Response:
        """Newest first. Built-in detectors come after the last stored one."""
        return json_response(await asyncio.to_thread(_page, caller, kind, paging))

    @router.get("/{id}", name=f"get_{kind}", response_model=Upload)
    async def get(caller: Reader, id: Id) -> Response:
        """The object as it was understood."""
        return json_response(await asyncio.to_thread(_read, caller, kind, id))

    @router.delete("/{id}", name=f"delete_{kind}", status_code=204)
    async def delete(caller: Submitter, id: Id) -> None:
        """Jobs that used it keep their copy."""
        await asyncio.to_thread(_remove, caller, kind, id)

    return router


async def _store(request: Request, caller: Caller, kind: InputKind, shared: bool) -> str:
    if shared:
        caller.require_server_admin("share a detector")
        if kind != "detector":
            raise InputError("shared", "only detectors can be shared")
    helpers, project = caller.context.helpers, caller.project
    async with common.received(request, caller.context.settings.max_body_bytes) as (body, file):
        pool = helpers.files if body.is_form else helpers.quick if body.is_small else helpers.large
        return await pool.call(project, file, intake.upload, project, kind, body, shared)


def _read(caller: Caller, kind: InputKind, upload_id: str) -> bytes:
    if upload_id in _BUILT_IN.get(kind, ()):
        return _built_in(upload_id)
    return _view(
        uploads.find(caller.context.database, caller.project, kind, upload_id, summary=True)
    )


def _page(caller: Caller, kind: InputKind, paging: Paging) -> bytes:
    time, _, last_id = paging.cursor.partition("-")
    before = (float(time), last_id) if paging.cursor else None
    rows, has_more = uploads.page(
        caller.context.database, caller.project, kind, before, paging.limit
    )
    built_in = () if has_more else _BUILT_IN.get(kind, ())
    items = [*map(_view, rows), *map(_built_in, built_in)]
    cursor = f"{rows[-1]['created_at']!r}-{rows[-1]['id']}" if has_more else None
    fragments = [orjson.Fragment(item) for item in items]
    return orjson.dumps({"items": fragments, "next_cursor": cursor, "has_more": has_more})


def _remove(caller: Caller, kind: InputKind, upload_id: str) -> None:
    if upload_id in _BUILT_IN.get(kind, ()):
        raise ApiError("forbidden", "a built-in detector cannot be deleted")
    row = uploads.find(caller.context.database, caller.project, kind, upload_id)
    if row["shared"]:
        caller.require_server_admin("delete a shared detector")
    uploads.remove(caller.context.database, row["project"], upload_id)


@cache
def _built_in(name: str) -> bytes:
    detector = sphere_set(name)
    row = {"id": name, "digest": detector.digest, "shared": True, "created_at": None}
    return _view(row | {"kind": "detector", "summary": uploads.summary_of(detector)})


def _view(row: Mapping[Any, Any]) -> bytes:
    """The summary was stored as JSON, and goes out as it is."""
    derived = {"sha256": row["digest"], "built_in": row["created_at"] is None}
    description = describe(row["kind"], orjson.loads(row["summary"]))
    head = Upload.model_validate({**row, **derived, "description": description})
    fields = head.model_dump_json(include=Upload.model_fields.keys() - {"name"}).encode()
    return b"%b,%b" % (fields[:-1], row["summary"][1:])
