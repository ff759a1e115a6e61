"""A process's connections to PostgreSQL, within a budget that its whole machine shares.

Half of the budget is for connections that stay open, in equal parts for the API, the helpers and
the workers. The other half goes round: whoever has no open connection makes one, and closes it
within a moment. So any number of processes can work, and a pooler always gets sessions back.
"""

import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from sqlalchemy import Connection

from unsmear_worker.errors import UnavailableError
from unsmear_worker.slots import Held, Slots

Role = Literal["api", "helper", "worker"]

_KEPT_IDLE_SECONDS = 60.0
_PASSING_IDLE_SECONDS = 0.02
_TURN_SECONDS = 0.1
_POLL_SECONDS = 0.005
_OWN_WAIT_SECONDS = 0.02
_PATIENCE_SECONDS = 10


@dataclass(eq=False)
class _Link:
    connection: Connection
    slot: Held
    turn_ends: float
    used_at: float = inf

    def close(self) -> None:
        try:
            self.connection.close()
        finally:
            self.slot.release()


class ConnectionPool:
    def __init__(self, connect: Callable[[], Connection], budget: int, role: Role) -> None:
        self._connect, self._role = connect, role
        part = budget // 6
        # One of the API's is the connection on which it listens.
        self._kept = Slots(f"connections of {role}", part - (role == "api"))
        self._most_kept = self._kept.count if role == "api" else 1
        self._kept_slots: list[Held] = []
        self._passing = Slots("passing connections", budget - 3 * part)
        self._idle: list[_Link] = []
        self._lock = threading.Condition()
        self._next_turn = 0.0

    @contextmanager
    def borrow(self, *, new: bool = False) -> Iterator[Connection]:
        """``new`` shows whether the server still admits a connection."""
        link = self._wait_for_link(new)
        try:
            yield link.connection
        finally:
            self._take_back(link)

    def close(self) -> None:
        while link := self._pop_idle():
            link.close()

    def _wait_for_link(self, new: bool) -> _Link:
        if not new and (link := self._idle_link()):
            return link
        # Workers are many. If all tried at once, they would take the processors from those who
        # hold the connections, and the unlucky ones would lose their leases.
        queues = self._role == "worker" and not self._keeps_any
        with self._passing.first_in_line() if queues else nullcontext():
            found = self._wait_for_link_or_slot(new)
        if isinstance(found, _Link):
            return found
        if found in self._kept_slots:
            return self._open(found, _KEPT_IDLE_SECONDS, inf)
        return self._open(found, _PASSING_IDLE_SECONDS, _TURN_SECONDS)

    def _wait_for_link_or_slot(self, new: bool) -> _Link | Held:
        began = time.monotonic()
        # One that is open here comes free sooner than another could be made.
        wait = _OWN_WAIT_SECONDS if self._keeps_any and not new else 0
        while (now := time.monotonic()) < began + _PATIENCE_SECONDS:
            if not new and (own := self._idle_link() or self._take_kept_slot()):
                return own
            if now >= max(self._next_turn, began + wait) and (slot := self._passing.take()):
                return slot
            with self._lock:
                if new or not self._idle:
                    self._lock.wait(_POLL_SECONDS)
        raise UnavailableError("every connection to the database is busy")

    @property
    def _keeps_any(self) -> bool:
        return any(slot.places for slot in self._kept_slots)

    def _idle_link(self) -> _Link | None:
        while link := self._pop_idle():
            if not has_spoken(link.connection.connection.driver_connection):
                return link
            link.connection.invalidate()  # A server speaks unasked only to say goodbye.
            link.close()
        return None

    def _pop_idle(self) -> _Link | None:
        with self._lock:
            self._idle.sort(key=lambda link: link.turn_ends)  # Those that are kept go first.
            return self._idle.pop() if self._idle else None

    def _take_kept_slot(self) -> Held | None:
        with self._lock:
            self._kept_slots = [slot for slot in self._kept_slots if slot.places]
            if len(self._kept_slots) < self._most_kept and (slot := self._kept.take()):
                self._kept_slots.append(slot)
                return slot
        return None

    def _open(self, slot: Held, idle_seconds: float, turn_seconds: float) -> _Link:
        try:
            link = _Link(self._connect(), slot, time.monotonic() + turn_seconds)
            threading.Thread(
                target=self._close_when_idle, args=[link, idle_seconds], daemon=True
            ).start()
        except BaseException:
            slot.release()
            raise
        return link

    def _take_back(self, link: _Link) -> None:
        try:
            link.connection.rollback()
        except BaseException:
            link.close()
            raise
        link.used_at = time.monotonic()
        if link.connection.invalidated or link.used_at > link.turn_ends:
            link.close()
            self._next_turn = time.monotonic() + _POLL_SECONDS  # Those who wait get their chance.
        else:
            with self._lock:
                self._idle.append(link)
                self._lock.notify()

    def _close_when_idle(self, link: _Link, seconds: float) -> None:
        while link.slot.places:
            time.sleep(seconds)
            with self._lock:
                if link in self._idle and time.monotonic() - link.used_at >= seconds:
                    self._idle.remove(link)
                    link.close()


def has_spoken(driver: Any, within_seconds: float = 0) -> bool:
    """Whether there is something to read from the server."""
    poll = select.poll()
    poll.register(driver.fileno(), select.POLLIN)
    return bool(poll.poll(within_seconds * 1000))
