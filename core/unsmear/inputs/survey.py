"""Measurements at several positions, to be unfolded with one detector."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import Discriminator, Field, Tag

from unsmear.foundation import limits
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model, Name, Text
from unsmear.inputs.measurement import Labels, Measurement

MAX_POSITIONS = 1000
T = TypeVar("T")


class Refusal(Model):
    """A position that cannot be unfolded. It keeps its place in the summary."""

    name: Name | None = None
    """The position's."""
    labels: Labels = {}
    """The position's."""
    error: Text
    """Why it cannot be unfolded."""

    @classmethod
    def of(cls, name: str | None, labels: dict[str, str], error: InputError) -> "Refusal":
        cause = error.cause if error.field == "file" else str(error).removeprefix("measurement.")
        line = " ".join("".join(c if c.isprintable() else " " for c in cause).split())
        return cls(name=name, labels=labels, error=line[: limits.MAX_TEXT_LENGTH])


def _form(position: Any) -> str:
    is_refusal = isinstance(position, Refusal) or (
        isinstance(position, dict) and "error" in position
    )
    return "<refusal>" if is_refusal else "<measurement>"


Position = Annotated[
    Annotated[Measurement, Tag("<measurement>")] | Annotated[Refusal, Tag("<refusal>")],
    Discriminator(_form),
]


class Survey(Model):
    """Measurements at several positions, of which one that is flawed costs none of the others."""

    name: Name | None = None
    """What to call it in its summary."""
    positions: Annotated[
        list[Position], Field(min_length=1, max_length=MAX_POSITIONS, fail_fast=True)
    ]
    """Each is a measurement, with its `name` and `labels`, or says why it could not be read."""

    def planned(self, plan: Callable[[Measurement], T]) -> list[T | Refusal]:
        """What ``plan`` makes of each position. If none is usable, the first fault is raised."""
        outcomes: list[T | Refusal] = []
        faults: list[InputError] = []
        for position in self.positions:
            try:
                outcomes.append(position if isinstance(position, Refusal) else plan(position))
            except InputError as error:
                faults.append(error)
                outcomes.append(Refusal.of(position.name, position.labels or {}, error))
        refusals = [outcome for outcome in outcomes if isinstance(outcome, Refusal)]
        if len(refusals) == len(outcomes):
            raise faults[0] if faults else InputError("survey", refusals[0].error)
        return outcomes
