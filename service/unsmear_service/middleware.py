"""Around every request: its id, its line in the log, and errors as problem documents."""

import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from unsmear.foundation.errors import InputError
from unsmear_service import api_errors
from unsmear_service.api_errors import ApiError
from unsmear_service.connections import OpenCall
from unsmear_service.context import Context
from unsmear_service.proxies import mount_below
from unsmear_worker.errors import UnavailableError
from unsmear_worker.logs import log, request_id

_PROBES = {"/healthz", "/readyz"}
_METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE")
_ROUTING = {404: "not-found", 405: "method-not-allowed"}


@dataclass
class RequestMiddleware:
    app: ASGIApp
    context: Context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        headers = MutableHeaders(scope=scope)
        identity = _identity(headers)
        request_id.set(identity)
        call, state = OpenCall(), scope["state"]
        logged = {"method": scope["method"], "path": scope["path"]}
        state.update(logged=logged, call=call)

        async def stamp(message: Message) -> None:
            if message["type"] == "http.response.start":
                logged["status"] = message["status"]
                _stamp(MutableHeaders(scope=message), scope, identity)
            await send(message)

        try:
            if prefix := headers.get("x-forwarded-prefix"):
                mount_below(scope, prefix)
            # Several lines are one list (RFC 7240), but the framework reads only the first.
            if len(preferences := headers.getlist("prefer")) > 1:
                headers["prefer"] = ", ".join(preferences)
            async with call.deadline:
                with _among(self.context.calls, call), _among(state["connection"].calls, call):
                    await self.app(scope, receive, stamp)
        except Exception as error:
            response = problem_response(call.interruption or error)
            if "status" not in logged:
                await response(scope, receive, stamp)
        self.context.answers[logged.get("status", 0)] += 1
        if logged["path"] not in _PROBES:
            log("request", **logged, ms=round(1000 * (time.monotonic() - call.began), 1))


@contextmanager
def _among(calls: set[OpenCall], call: OpenCall) -> Iterator[None]:
    calls.add(call)
    try:
        yield
    finally:
        calls.remove(call)


def _identity(headers: Headers) -> str:
    given = headers.get("x-request-id", "")
    return given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else secrets.token_hex(8)


def _stamp(headers: MutableHeaders, scope: Scope, identity: str) -> None:
    root = scope["root_path"]
    headers["X-Request-ID"] = identity
    headers.setdefault("X-Content-Type-Options", "nosniff")
    if scope["path"].startswith(f"{root}/v1/"):
        headers["Cache-Control"] = "no-store"
    if root and headers.get("Location", "").startswith("/v1/"):
        headers["Location"] = root + headers["Location"]


async def handle(request: Request, error: Exception) -> Response:
    """For the errors that the framework would answer in a form of its own."""
    response = problem_response(error)
    if response.status_code == 405:
        # The framework names the methods of only the first route with this path.
        allowed = [method for method in _METHODS if _is_routed(request, method)]
        response.headers["Allow"] = ", ".join(allowed)
    return response


def _is_routed(request: Request, method: str) -> bool:
    scope = {**request.scope, "method": "GET" if method == "HEAD" else method}
    return any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)


def problem_response(error: Exception) -> Response:
    problem = _problem(error)
    document = problem.document()
    content = document.model_dump_json(exclude_none=True)
    return Response(content, document.status, problem.headers, api_errors.MEDIA_TYPE)


def _problem(error: Exception) -> ApiError:
    if isinstance(error, RequestValidationError):
        details = [detail | {"loc": detail["loc"][1:]} for detail in error.errors()]
        return api_errors.invalid(*map(InputError.from_pydantic, details))
    if isinstance(error, HTTPException):
        return ApiError(_ROUTING.get(error.status_code, "bad-request"), error.detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return ApiError("bad-request", "the body was cut short")
    if isinstance(error, UnavailableError):
        log("the database is unavailable", logging.ERROR, cause=str(error))
    if problem := api_errors.as_api_error(error):
        return problem
    log("request failed", logging.ERROR, trace=True)
    return ApiError("internal-error", "the server's log has the cause")
