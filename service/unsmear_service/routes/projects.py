"""``/v1/me``, ``/v1/usage`` and ``/v1/projects``"""

import asyncio
from typing import TypeVar

from fastapi import APIRouter, Request, Response

from unsmear.foundation.models import Model
from unsmear_service import accounts, bodies
from unsmear_service.accounts import (
    IssuedKey,
    Key,
    NewKey,
    NewProject,
    Project,
    ProjectLimits,
    ProjectSettings,
    Role,
)
from unsmear_service.routes import common
from unsmear_service.routes.access import Admin, Caller, Reader
from unsmear_service.routes.common import Id
from unsmear_service.views import Page, View
from unsmear_worker.errors import NotFoundError
from unsmear_worker.logs import log

router = APIRouter(prefix="/v1", tags=["projects and keys"])
_BODY_BYTES = 2**14
M = TypeVar("M", bound=Model)


class Me(View):
    project: str
    role: Role
    key_id: str
    server_admin: bool


class CallbackSecret(View):
    secret: str
    """Verifies the project's callbacks, with any Standard Webhooks library."""


@router.get("/me")
async def get_me(caller: Reader) -> Me:
    """Whose key this is."""
    return Me.model_validate(caller, from_attributes=True)


@router.get("/usage")
def get_usage(caller: Reader) -> Project:
    """What the key's project has queued and stored, beside its limits."""
    return get_project(caller, caller.project)


@router.get("/projects")
def list_projects(caller: Reader) -> Page[Project]:
    """Every project for the server's administrator; for anyone else, their own."""
    rows = accounts.list_projects(caller.context.database)
    seen = [row for row in rows if caller.server_admin or row["name"] == caller.project]
    items = [Project.of(row, caller.context.settings) for row in seen]
    return Page[Project](items=items, next_cursor=None, has_more=False)


@router.post("/projects", status_code=201, openapi_extra=common.body_of("project"))
async def create_project(request: Request, response: Response, caller: Admin) -> Project:
    """For the server's administrator."""
    caller.require_server_admin("create projects")
    wanted = await _parsed(request, caller, NewProject)
    row = await asyncio.to_thread(accounts.create_project, caller.context.database, wanted)
    response.headers["Location"] = f"/v1/projects/{wanted.name}"
    return Project.of(row, caller.context.settings)


@router.get("/projects/{name}")
def get_project(caller: Reader, name: Id) -> Project:
    """Its laboratory, usage and limits."""
    row = accounts.find_project(caller.context.database, _reachable(caller, name))
    return Project.of(row, caller.context.settings)


@router.patch("/projects/{name}", openapi_extra=common.body_of("limits"))
async def change_limits(request: Request, caller: Admin, name: Id) -> Project:
    """Set the laboratory or, as the server's administrator, limits. What is left out stays."""
    _reachable(caller, name)
    changes = (await _parsed(request, caller, ProjectSettings)).model_dump(exclude_unset=True)
    if changes.keys() & ProjectLimits.model_fields.keys():
        caller.require_server_admin("change limits")
    row = await asyncio.to_thread(accounts.change_project, caller.context.database, name, **changes)
    return Project.of(row, caller.context.settings)


@router.get("/projects/{name}/keys")
def list_keys(caller: Admin, name: Id) -> Page[Key]:
    """Revoked ones too. The keys themselves are not stored."""
    keys = accounts.list_keys(caller.context.database, _reachable(caller, name))
    return Page[Key](items=keys, next_cursor=None, has_more=False)


@router.post("/projects/{name}/keys", status_code=201, openapi_extra=common.body_of("key"))
async def create_key(request: Request, caller: Admin, name: Id) -> IssuedKey:
    """The answer is the only place where the key is ever shown."""
    _reachable(caller, name)
    wanted = await _parsed(request, caller, NewKey)
    if wanted.server_admin:
        caller.require_server_admin("make another")
    key = await asyncio.to_thread(accounts.create_key, caller.context.database, name, wanted)
    log("key created", project=name, key_id=key.id, role=key.role, by=caller.key_id)
    return key


@router.delete("/projects/{name}/keys/{id}", status_code=204)
def revoke_key(caller: Admin, name: Id, id: Id) -> None:
    """It stops working at once."""
    key = accounts.find_key(caller.context.database, _reachable(caller, name), id)
    if key.server_admin:
        caller.require_server_admin("revoke an administrator's key")
    accounts.revoke_key(caller.context.database, key)
    log("key revoked", project=name, key_id=key.id, by=caller.key_id)


@router.get("/projects/{name}/callback-secret")
def get_callback_secret(caller: Admin, name: Id) -> CallbackSecret:
    """What the project's callbacks are signed with."""
    row = accounts.find_project(caller.context.database, _reachable(caller, name))
    return CallbackSecret(secret=row["callback_secret"])


@router.post("/projects/{name}/callback-secret")
def replace_callback_secret(caller: Admin, name: Id) -> CallbackSecret:
    """From now on, callbacks are signed with a new secret."""
    secret = accounts.new_callback_secret()
    accounts.change_project(
        caller.context.database, _reachable(caller, name), callback_secret=secret
    )
    return CallbackSecret(secret=secret)


def _reachable(caller: Caller, name: str) -> str:
    if name != caller.project and not caller.server_admin:
        raise NotFoundError("there is no such project")
    return name


async def _parsed(request: Request, caller: Caller, model: type[M]) -> M:
    async with common.received(request, _BODY_BYTES) as (body, file):
        pool = caller.context.helpers.quick if body.is_small else caller.context.helpers.large
        parsed: M = await pool.call(caller.project, file, bodies.read_model, body, model)
    return parsed
