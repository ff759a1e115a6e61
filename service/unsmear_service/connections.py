"""Callers' connections: a call ends when its caller has gone, and one that stalls is dropped."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from unsmear_service.api_errors import ApiError

_LOOKS_PER_STALL = 4


@dataclass(eq=False)
class OpenCall:
    """A request that is being answered. Whatever it does happens within ``deadline``."""

    deadline: asyncio.Timeout = field(default_factory=lambda: asyncio.timeout(None))
    began: float = field(default_factory=time.monotonic)
    key_hash: str | None = None
    """Once the caller is known."""
    interruption: Exception | None = None

    def interrupt(self, cause: Exception) -> None:
        """Cancel its work, and answer with this error if nothing has been sent yet."""
        if self.interruption is None:
            self.interruption = cause
            self.deadline.reschedule(0)


class Connection(HttpToolsProtocol):
    """Uvicorn alone waits for ever for a request's headers, and for an answer to be read.

    A request finds its connection in the scope's ``state``.
    """

    def __init__(self, *, app_state: dict[str, Any], **arguments: Any) -> None:
        super().__init__(app_state=app_state | {"connection": self}, **arguments)
        self.calls: set[OpenCall] = set()
        self._unsent = 0
        self._moved_at = time.monotonic()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._next_look.cancel()
        for call in self.calls:
            call.interrupt(ApiError("bad-request", "the caller has gone"))

    def resume_writing(self) -> None:
        super().resume_writing()
        self._moved_at = time.monotonic()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._moved_at = time.monotonic()

    def _look(self) -> None:
        limit, unsent = self.config.timeout_keep_alive, self.transport.get_write_buffer_size()
        if unsent != self._unsent or (self.calls and not unsent):
            self._unsent, self._moved_at = unsent, time.monotonic()
        self._next_look = self.loop.call_later(limit / _LOOKS_PER_STALL, self._look)
        if time.monotonic() - self._moved_at >= limit:
            self.transport.abort()
