"""What became of each position of a survey."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from unsmear.results.result import Result, Verdict


@dataclass(frozen=True)
class PositionResult:
    name: str | None
    labels: Mapping[str, str] = field(default_factory=dict)
    """The survey's, and its own."""
    result: Result | None = None
    error: str | None = None
    """Why there is no result."""
    job_id: str | None = None

    @property
    def verdict(self) -> Verdict | Literal["failed"]:
        return "failed" if self.result is None else self.result.verdict


@dataclass(frozen=True)
class SurveyResult:
    name: str | None
    positions: Sequence[PositionResult]
    """In the survey's order."""

    @property
    def results(self) -> list[Result]:
        return [position.result for position in self.positions if position.result is not None]

    @property
    def shared_labels(self) -> dict[str, str]:
        """Those that are the same at every position."""
        first, *others = (position.labels for position in self.positions)
        same = {k: text for k, text in first.items() if all(o.get(k) == text for o in others)}
        return {key: text for key, text in same.items() if key != "position"}
