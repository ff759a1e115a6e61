"""Which steps the workers of one machine may hold at once.

A machine has a general seat for each core, where any step may run, and two workers more than
seats. These run short jobs only, and never both for one project. So whatever one project submits,
and however wrong its estimates are, a worker is left for the others.
"""

import secrets
import threading
from itertools import islice

from unsmear_worker.slots import Held, Slots

EXTRA_WORKERS = 2


class Seat:
    def __init__(self, held: Held, general: Slots | None = None) -> None:
        """``general`` is where it may move to, if it is not a general seat already."""
        self._held, self._general = held, general
        self._moving = threading.Lock()

    def make_general(self) -> bool:
        with self._moving:
            if self._general and self._held.places and (held := self._general.take()):
                self._held.release()
                self._held, self._general = held, None
            return self._general is None

    def leave(self) -> None:
        with self._moving:
            self._held.release()


class Seats:
    """Made before the workers are forked."""

    def __init__(self, general: int) -> None:
        self._general = Slots(f"seats {secrets.token_hex()}", general)

    def general(self) -> Seat | None:
        held = self._general.take()
        return Seat(held) if held else None

    def idle(self, most: int) -> int:
        """How many general seats are free at this moment. They stay free for any step to take."""
        taken = list(islice(iter(self._general.take, None), most))
        for held in taken:
            held.release()
        return len(taken)

    def extra(self, project: str) -> Seat | None:
        held = Slots(f"{self._general.name} of {project}", 1).take()
        return Seat(held, self._general) if held else None
