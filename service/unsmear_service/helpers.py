"""Processes that do for the API whatever is slow, large or liable to crash."""

import asyncio
import os
import pickle
import signal
import socket
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from unsmear.foundation.errors import InputError
from unsmear_service.api_errors import ApiError
from unsmear_service.helper_process import NUMBER, Message, serve, serve_by_forking
from unsmear_service.helper_process import HelperContext as HelperContext
from unsmear_service.settings import ServiceSettings
from unsmear_worker.logs import request_id
from unsmear_worker.supervisor import Child

POOL_SIZE = 3
MOST_SPARES = 6
_PATIENCE_SECONDS = 0.03  # About what a spare helper takes to start and to reach the database.
P = ParamSpec("P")
T = TypeVar("T")


class SpareHelpers:
    """Forked for one call each, when other projects keep a whole pool busy."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.inbox, receiving_end = socket.socketpair(type=socket.SOCK_DGRAM)
        self.slots = asyncio.Semaphore(MOST_SPARES)
        self.child = Child(
            "helper",
            partial(serve_by_forking, settings, receiving_end),
            graceful=False,
            yields=True,
        )


class HelperPool:
    """Made before the forks, so that a helper and the API find each other after any restart.

    Each call brings a socket of its own, handed over through the helper's inbox. If the helper
    dies, that socket closes, and no other call is touched.
    """

    def __init__(
        self, settings: ServiceSettings, spares: SpareHelpers, *, blamed_field: str | None = None
    ) -> None:
        self._settings = settings
        self._spares = spares
        self._blamed_field = blamed_field
        self._inboxes = [socket.socketpair(type=socket.SOCK_DGRAM) for _ in range(POOL_SIZE)]
        # Taken from the right: the helper that was used last has the warmest caches.
        self._idle = deque(sending_end for sending_end, _ in self._inboxes)
        self._slots = asyncio.Semaphore(POOL_SIZE)
        self._project_slots: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(POOL_SIZE - 1)
        )
        self._spares_held: Counter[str] = Counter()

    def children(self, *, yields: bool = True) -> list[Child]:
        return [
            Child(
                "helper",
                partial(serve, self._settings, receiving_end),
                graceful=False,
                yields=yields,
            )
            for _, receiving_end in self._inboxes
        ]

    async def call(
        self,
        project: str,
        file: int | None,
        function: Callable[Concatenate[HelperContext, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run ``function`` in a helper. Cancelling this stops the work."""
        [value] = [value async for value in self._values(project, file, function, args, kwargs)]
        return value  # type: ignore[no-any-return]

    async def stream(
        self,
        project: str,
        function: Callable[Concatenate[HelperContext, P], Iterator[bytes]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> AsyncGenerator[bytes]:
        """What ``function`` yields, made as fast as it is taken. Closing this stops the work."""
        async with aclosing(self._values(project, None, function, args, kwargs)) as values:
            async for value in values:
                if value:
                    yield value

    async def _values(self, project: str, file: int | None, *call: Any) -> AsyncGenerator[Any]:
        async with self._project_slots[project], self._inbox(project) as inbox:
            with _Exchange(inbox, file) as exchange:
                try:
                    await exchange.begin(pickle.dumps((request_id.get(), *call)))
                    while not (message := await exchange.receive()).is_last:
                        yield message.value
                except ConnectionError:
                    raise self._error_for_death(exchange.silent_seconds) from None
        if message.error is not None:
            raise message.error
        yield message.value

    @asynccontextmanager
    async def _inbox(self, project: str) -> AsyncIterator[socket.socket]:
        """Of a helper that is free. Each project gets one, whatever the others ask for."""
        patience = _PATIENCE_SECONDS if self._slots.locked() else None
        try:
            await asyncio.wait_for(self._slots.acquire(), patience)
        except TimeoutError:
            if not self._spares_held[project] and not self._spares.slots.locked():
                self._spares_held[project] += 1
                try:
                    async with self._spares.slots:
                        yield self._spares.inbox
                finally:
                    self._spares_held[project] -= 1
                return
            await self._slots.acquire()
        inbox, put_back = self._idle.pop(), self._idle.appendleft
        try:
            yield inbox
            put_back = self._idle.append  # Otherwise it has died, and is being replaced.
        finally:
            put_back(inbox)
            self._slots.release()

    def _error_for_death(self, seconds: float) -> Exception:
        limit = self._settings.helper_seconds
        if seconds >= limit:
            return InputError(self._blamed_field or "", f"takes over the limit of {limit:g} s")
        if self._blamed_field:
            return InputError(self._blamed_field, "is damaged, or too large: its reader crashed")
        return ApiError("unavailable", "the process that handled the request has died")


class HelperPools:
    """Separate pools, so that nothing slow stands in front of something quick."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.spares = SpareHelpers(settings)
        self.quick, self.large, self.exports = (HelperPool(settings, self.spares) for _ in range(3))
        self.files = HelperPool(settings, self.spares, blamed_field="file")


def ping(helper: HelperContext) -> None:
    """Answered once the helpers have started."""


class _Exchange:
    """The API's end of one call. Leaving it while the helper still works kills the helper."""

    def __init__(self, inbox: socket.socket, file: int | None) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(inbox, [b"."], [theirs.fileno()] + ([] if file is None else [file]))
        self._socket.setblocking(False)
        self._loop = asyncio.get_running_loop()
        self._working: int | None = None
        """The helper's process id."""
        self._heard_at = time.monotonic()

    def __enter__(self) -> "_Exchange":
        return self

    def __exit__(self, *_: object) -> None:
        with self._socket, suppress(ProcessLookupError):
            if self._working is not None:
                os.kill(self._working, signal.SIGKILL)

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._heard_at

    async def begin(self, call: bytes) -> None:
        [self._working] = NUMBER.unpack(await self._read(NUMBER.size))
        await self._loop.sock_sendall(self._socket, call)

    async def receive(self) -> Message:
        [size] = NUMBER.unpack(await self._read(NUMBER.size))
        # Only the server's own processes can reach this socket.
        message: Message = pickle.loads(await self._read(size))
        self._heard_at = time.monotonic()
        if message.is_last:
            self._working = None
        return message

    async def _read(self, size: int) -> bytearray:
        content = bytearray(size)
        rest = memoryview(content)
        while rest:
            try:
                count = self._socket.recv_into(rest)
            except BlockingIOError:
                count = await self._loop.sock_recv_into(self._socket, rest)
            if not count:
                self._working = None
                raise ConnectionResetError
            rest = rest[count:]
        return content
