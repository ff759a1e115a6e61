"""The inputs that this process used last, within one budget of memory for its whole machine."""

import math
import threading
import time
from dataclasses import dataclass

from unsmear.foundation.models import Input
from unsmear_worker.slots import Held, Slots

IDLE_SECONDS = 10.0
"""Nothing can use an input that was deleted, so this is also how soon it leaves."""
_SLOTS = 1024
_MOST_ENTRIES = 16  # Or one process's stream of small measurements would take every slot.


@dataclass
class Entry:
    value: Input
    size: int
    slots: Held
    used_at: float


_entries: dict[str, Entry] = {}
"""By digest, in the order of their last use."""
_lock = threading.Lock()
_sweeping = threading.Event()


def find(digest: str) -> Entry | None:
    with _lock:
        if entry := _entries.pop(digest, None):
            entry.used_at = time.monotonic()
            _entries[digest] = entry
        return entry


def keep(value: Input, size: int, budget: int) -> None:
    """Makes room by dropping this process's oldest. If that is not enough, it keeps nothing."""
    with _lock:
        if not _sweeping.is_set():
            threading.Thread(target=_sweep, name="input cache", daemon=True).start()
            _sweeping.set()
        if size > budget or value.digest in _entries:
            return
        memory, wanted = Slots("memory for inputs", _SLOTS), math.ceil(size * _SLOTS / budget)
        while len(_entries) >= _MOST_ENTRIES or not (slots := memory.take(wanted)):
            if not _entries:
                return
            _drop_oldest()
        _entries[value.digest] = Entry(value, size, slots, time.monotonic())


def _drop_oldest() -> None:
    _entries.pop(next(iter(_entries))).slots.release()


def _sweep() -> None:
    # Not at the top, since it is slow to load, and the API process keeps no inputs.
    from unsmear.simulation.identify import forget_binnings

    while True:
        time.sleep(IDLE_SECONDS / 10)
        with _lock:
            stale = time.monotonic() - IDLE_SECONDS
            for _ in range(sum(entry.used_at < stale for entry in _entries.values())):
                _drop_oldest()
            if not _entries:
                forget_binnings()
                _sweeping.clear()
                return
