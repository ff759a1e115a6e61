"""Counted things that the processes of one supervisor share: connections, memory and seats.

A slot is a lock on one byte of a nameless file. So the kernel takes it back from a process that
dies, however it dies.
"""

import fcntl
import os
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

_MOST_SLOTS = 2**24
# The kernel's locks belong to a whole process, so they do not keep its threads apart.
_held_here: set[int] = set()
_threads = threading.Lock()
_lines: dict[int, threading.Lock] = {}


@cache
def lock_file() -> int:
    """Processes share their slots if this was called before they were forked."""
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


@dataclass
class Held:
    places: list[int]

    def release(self) -> None:
        with _threads:
            while self.places:
                fcntl.lockf(lock_file(), fcntl.LOCK_UN, 1, self.places[-1])
                _held_here.remove(self.places.pop())


@dataclass(frozen=True)
class Slots:
    name: str
    count: int

    @property
    def _first(self) -> int:
        return zlib.crc32(self.name.encode()) * _MOST_SLOTS

    @contextmanager
    def first_in_line(self) -> Iterator[None]:
        """Sleep until those who entered this earlier have left it."""
        place = self._first + self.count
        with _lines.setdefault(place, threading.Lock()):
            fcntl.lockf(lock_file(), fcntl.LOCK_EX, 1, place)
            try:
                yield
            finally:
                fcntl.lockf(lock_file(), fcntl.LOCK_UN, 1, place)

    def take(self, wanted: int = 1) -> Held | None:
        """That many or none, without waiting."""
        held = Held([])
        with _threads:
            for place in range(self._first, self._first + self.count):
                if place not in _held_here and _lock(place):
                    _held_here.add(place)
                    held.places.append(place)
                    if len(held.places) == wanted:
                        return held
        held.release()
        return None


def _lock(place: int) -> bool:
    try:
        fcntl.lockf(lock_file(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
    except (BlockingIOError, PermissionError):  # POSIX allows either.
        return False
    return True
