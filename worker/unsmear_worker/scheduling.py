"""How a job is cut into steps, and which workers may take each."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from unsmear.foundation.errors import InputError
from unsmear.methods.task import AnyTask
from unsmear_worker.settings import Settings

SHORT_SECONDS = 1.0
HEAVY_SECONDS = 20.0
_OVERRUN = 1.5  # A step that was rightly estimated to fill its lane is not driven out by noise.
_STEP_SECONDS = 0.5  # Smaller chunks are taken several at a time, to spare the database.
_MOST_STEPS = 1000
_DELAY_PER_SECOND_OF_WORK = 10

StepKind = Literal["plan", "start", "chunks", "finish"]
"""A job starts with its fit, and goes on to its end in that step unless it is worth splitting.
A "plan" is the start of a job that was admitted with a guess at its cost."""


class Lane(IntEnum):
    SHORT = 0
    """A whole short job. Only these may run without a general seat."""
    LONG = 1
    HEAVY = 2
    """Long and not to be split. These leave one worker free for the rest."""


@dataclass(frozen=True)
class Step:
    kind: StepKind
    position: int
    lane: Lane
    first_chunk: int = 0
    n_chunks: int = 0


def is_split(task: AnyTask) -> bool:
    return task.seconds > SHORT_SECONDS and task.n_chunks * task.chunk_seconds > _STEP_SECONDS


def refuse_if_too_long(seconds: float, settings: Settings) -> None:
    if seconds > settings.max_estimated_seconds:
        raise InputError(
            "options",
            f"the job would compute for about {seconds:,.0f} s, past the limit of "
            f"{settings.max_estimated_seconds:,g} s; ask for fewer replicates, iterations or bins",
        )


def lane_for(seconds: float) -> Lane:
    """Of a whole job in one step."""
    return Lane.SHORT if seconds <= SHORT_SECONDS else _long_lane(seconds)


def lane_reached(spent_seconds: float) -> Lane:
    """Where a step belongs that has computed for so long, whatever was expected of it."""
    return lane_for(spent_seconds / _OVERRUN)


def first_lane(task: AnyTask) -> Lane:
    return Lane.SHORT if task.seconds <= SHORT_SECONDS else _long_lane(task.fit_seconds)


def chunk_steps(task: AnyTask) -> list[Step]:
    size = max(int(_STEP_SECONDS / task.chunk_seconds), math.ceil(task.n_chunks / _MOST_STEPS))
    lane = _long_lane(size * task.chunk_seconds)
    return [
        Step("chunks", 1 + first, lane, first, min(size, task.n_chunks - first))
        for first in range(0, task.n_chunks, size)
    ]


def rank(submitted_at: float, seconds: float) -> float:
    """A project's lowest rank goes first: shorter jobs overtake, but not for ever."""
    return submitted_at + _DELAY_PER_SECOND_OF_WORK * seconds


def _long_lane(seconds: float) -> Lane:
    return Lane.HEAVY if seconds > HEAVY_SECONDS else Lane.LONG
