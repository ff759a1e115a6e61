"""What several routes do alike: take a body, wait, and answer."""

import asyncio
import re
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import IO, Annotated, Any, TypeVar
from urllib.parse import quote
from urllib.request import parse_http_list

from fastapi import Header, Path, Request, Response
from pydantic import BaseModel

from unsmear_service import outputs
from unsmear_service.api_errors import ApiError
from unsmear_service.bodies import Body, too_large
from unsmear_service.context import Context
from unsmear_service.intake import Receipt
from unsmear_service.routes.access import Caller
from unsmear_service.streaming import StreamedJson
from unsmear_worker.database import Database
from unsmear_worker.errors import UnavailableError

_IN_MEMORY_BYTES = 2**18
_SOON_SECONDS = 0.25
_WAIT = re.compile(r'wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)
T = TypeVar("T")

Id = Annotated[str, Path(pattern=r"^[^\x00]*$")]
Prefer = Annotated[
    str | None,
    Header(description="`wait=SECONDS` holds the answer until the end, or for that long at most."),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Sent again with the same body, it gives the first answer and no second job.",
    ),
]


def json_response(
    content: bytes | BaseModel, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    body = content if isinstance(content, bytes) else content.model_dump_json()
    return Response(body, status, headers, media_type="application/json")


async def stored_json(
    caller: Caller,
    pieces: Callable[[Database], outputs.Pieces],
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    small: bool = False,
) -> Response:
    """Unless the JSON is ``small``, a helper writes it, and this process only passes it on."""
    if small:
        content = await asyncio.to_thread(lambda: b"".join(pieces(caller.context.database)))
        return json_response(content, status, headers)
    blocks = caller.context.helpers.large.stream(caller.project, outputs.in_blocks, pieces)
    return StreamedJson(blocks, status, headers)


def download(content: bytes, media_type: str, file_name: str) -> Response:
    """The name goes twice, as RFC 6266 advises: in ASCII for old programs, and in full."""
    plain = re.sub(r"[^\w.-]", "_", file_name, flags=re.ASCII)
    in_full = f"; filename*=UTF-8''{quote(file_name, safe='')}" * (plain != file_name)
    headers = {"Content-Disposition": f'attachment; filename="{plain}"{in_full}'}
    return Response(content, headers=headers, media_type=media_type)


def body_of(name: str) -> dict[str, Any]:
    """For a route that leaves its body to a helper: `openapi` fills in the schema of this name."""
    return {"requestBody": {"x-body": name}}


def wait_seconds(context: Context, prefer: str | None) -> float:
    """Of several, the first counts."""
    found = next(filter(None, map(_WAIT.match, parse_http_list(prefer or ""))), None)
    return min(float(found[1]), context.settings.max_wait_seconds) if found else 0


async def read_when_ended(
    caller: Caller,
    name: str,
    seconds: float,
    read: Callable[[], T],
    has_ended: Callable[[T], bool],
    is_new: bool = False,
) -> T:
    """Read a job or batch once it has ended, or after ``seconds`` whatever its state."""

    def read_for_caller() -> T:
        caller.confirm_key()
        return read()

    began = time.monotonic()
    with caller.context.watcher.watch(name) as ended:
        if is_new and seconds:  # Most jobs end soon, and are then read only once.
            await _until(ended, min(seconds, _SOON_SECONDS))
        state = await caller.context.look_up(read_for_caller if seconds else read)
        if has_ended(state) or not seconds:
            return state
        await _until(ended, began + seconds - time.monotonic())
    # What was stored must not be answered with a 503 because the database has left since.
    with suppress(UnavailableError):
        return await caller.context.look_up(read_for_caller)
    return state


async def _until(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def wake_workers(context: Context, receipt: Receipt) -> None:
    for lane, count in Counter(receipt.lanes).items():
        context.waker.wake(lane, count)


@asynccontextmanager
async def received(request: Request, limit: int) -> AsyncIterator[tuple[Body, int | None]]:
    """The body, and the descriptor of the file that holds it if it is large."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in {"identity", "gzip"}:
        raise ApiError("unsupported-encoding", "Content-Encoding must be gzip, or absent")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    caller: Caller = request.state.caller
    with ExitStack() as stack:
        pending, size = bytearray(), 0
        file: IO[bytes] | None = None
        async for piece in _pieces(request, caller.context.settings.max_stall_seconds):
            size += len(piece)
            if size > limit:
                raise too_large(limit)
            pending += piece
            if len(pending) > _IN_MEMORY_BYTES:
                file = await asyncio.to_thread(_spill, stack, file, pending)
                pending.clear()
        if file:
            await asyncio.to_thread(_spill, stack, file, pending)
        if caller.has_waited:
            await caller.context.look_up(caller.confirm_key)
        content = None if file else bytes(pending)
        body = Body(content, request.headers.get("content-type", ""), encoding == "gzip")
        yield body, file.fileno() if file else None


async def _pieces(request: Request, patience: float) -> AsyncIterator[bytes]:
    stream = request.stream()
    try:
        while True:
            async with asyncio.timeout(patience):
                piece = await anext(stream, None)
            if piece is None:
                return
            yield piece
    except TimeoutError:
        raise ApiError("stalled", f"nothing more of it came for {patience:g} s") from None


def _spill(stack: ExitStack, file: IO[bytes] | None, content: bytearray) -> IO[bytes]:
    try:
        file = file or stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        rest = bytes(content)
        while rest:
            rest = rest[file.write(rest) :]
    except OSError as error:
        cause = f"a temporary file cannot be written: {error.strerror}"
        raise ApiError("unavailable", cause) from None
    return file
