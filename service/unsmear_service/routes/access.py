"""Who is calling, and what their key allows."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, get_args

from aiolimiter import AsyncLimiter
from fastapi import Request, Security
from fastapi.security import HTTPBearer

from unsmear_service.accounts import Role, find_caller, hash_of
from unsmear_service.api_errors import ApiError
from unsmear_service.context import Context

_ROLES = get_args(Role)
_BURST_SECONDS = 10
_AT_ONCE_SECONDS = 0.01
_LONG_CALL_SECONDS = 1


@dataclass(frozen=True)
class Caller:
    context: Context
    key_id: str
    key_hash: str
    project: str
    role: Role
    server_admin: bool
    root_path: str
    """What a proxy puts before every path."""
    known_at: float = field(default_factory=time.monotonic)

    @property
    def has_waited(self) -> bool:
        """Long enough for its key to have been revoked meanwhile."""
        return time.monotonic() - self.known_at > _AT_ONCE_SECONDS

    def confirm_key(self) -> None:
        """This reads the database."""
        if self.has_waited:
            find_caller(self.context.database, self.key_hash)

    def require_server_admin(self, action: str) -> None:
        if not self.server_admin:
            raise ApiError("forbidden", f"only the server's administrator may {action}")


@cache
def _bucket(project: str, per_second: float) -> AsyncLimiter:
    burst = max(per_second * _BURST_SECONDS, 1)
    return AsyncLimiter(burst, burst / per_second)


async def _limit_rate(project: str, per_second: float) -> None:
    if not (bucket := _bucket(project, per_second)).has_capacity():
        detail = f"the project is past its limit of {per_second:g} requests a second"
        raise ApiError("rate-limit", detail, {"Retry-After": str(math.ceil(1 / per_second))})
    await bucket.acquire()


class _WithRole(HTTPBearer):
    """A dependency that gives the caller, and that the OpenAPI document shows as the key."""

    def __init__(self, least: Role) -> None:
        super().__init__(auto_error=False, scheme_name="key", description="A project's API key.")
        self._least = least

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        context: Context = request.app.state.context
        if (given := await super().__call__(request)) is None:
            raise ApiError("unauthorized", "send 'Authorization: Bearer KEY'")
        key_hash = request.state.call.key_hash = hash_of(given.credentials)
        key = await context.look_up(find_caller, context.database, key_hash)
        request.state.logged.update(project=key["project"], key_id=key["id"])
        rate = key["max_requests_per_second"] or context.settings.max_requests_per_second
        await _limit_rate(key["project"], rate)
        if _ROLES.index(key["role"]) < _ROLES.index(self._least):
            raise ApiError("forbidden", f"this needs the role '{self._least}', not '{key['role']}'")
        holder = key["project"], key["role"], key["server_admin"]
        caller = Caller(context, key["id"], key_hash, *holder, request.scope["root_path"])
        request.state.caller = caller
        return caller


async def end_calls_of_revoked_keys(context: Context) -> bool:
    """A chore. It reaches waits, uploads, downloads and the work of helpers alike."""
    long_ago = time.monotonic() - _LONG_CALL_SECONDS
    for key_hash in {call.key_hash for call in context.calls if call.began < long_ago}:
        try:
            if key_hash is not None:
                await asyncio.to_thread(find_caller, context.database, key_hash)
        except ApiError as refusal:
            for call in context.calls:
                if call.key_hash == key_hash:
                    call.interrupt(refusal)
    return False


Reader = Annotated[Caller, Security(_WithRole("read"))]
Submitter = Annotated[Caller, Security(_WithRole("submit"))]
Admin = Annotated[Caller, Security(_WithRole("admin"))]
