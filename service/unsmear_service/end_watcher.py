"""One listener on the database wakes all who wait for a job or a batch to end."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from unsmear_service.listing import still_open
from unsmear_worker.database import Database
from unsmear_worker.errors import UnavailableError

_RECHECK_SECONDS = 1.0
_IDS_IN_A_QUERY = 5000
_REMEMBERED = 256


class EndWatcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, set[asyncio.Event]] = {}
        self._lately_ended: deque[str] = deque(maxlen=_REMEMBERED)
        self._released = False

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=[loop], name="watcher", daemon=True).start()

    @contextmanager
    def watch(self, name: str) -> Iterator[asyncio.Event]:
        """Enter this before reading the state: of earlier ends, only the latest are known."""
        ended = asyncio.Event()
        self._waiting.setdefault(name, set()).add(ended)
        # After enrolling, since the listener's thread remembers first and looks for waiters next.
        if self._released or name in self._lately_ended:
            ended.set()
        try:
            yield ended
        finally:
            self._waiting[name].remove(ended)
            if not self._waiting[name]:
                del self._waiting[name]

    def release_all(self) -> None:
        """Let everyone go with the state as it is, because the server is stopping."""
        self._released = True
        self._wake(list(self._waiting))

    def _wake(self, names: Iterable[str]) -> None:
        for name in names:
            for ended in self._waiting.get(name, ()):
                ended.set()

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        while not self._released:
            with suppress(UnavailableError):
                self._relay(loop)
            time.sleep(_RECHECK_SECONDS)

    def _relay(self, loop: asyncio.AbstractEventLoop) -> None:
        checked = time.monotonic()
        for names in self._database.listen(_RECHECK_SECONDS):
            if time.monotonic() - checked >= _RECHECK_SECONDS:
                checked = time.monotonic()
                names += self._missed()
            if self._released:
                return
            self._lately_ended.extend(names)
            if awaited := [name for name in names if name in self._waiting]:
                loop.call_soon_threadsafe(self._wake, awaited)

    def _missed(self) -> list[str]:
        names = list(self._waiting)
        groups = (names[at : at + _IDS_IN_A_QUERY] for at in range(0, len(names), _IDS_IN_A_QUERY))
        return [name for group in groups for name in set(group) - still_open(self._database, group)]
