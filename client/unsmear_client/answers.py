"""What the server answers, with arrays for lists of numbers.

Fields that a newer server adds are passed over, and can be read from ``raw``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Json = dict[str, Any]
Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
Verdict = Literal["ok", "poor_fit", "upper_limit"]

_T = TypeVar("_T")


class Assumption(TypedDict):
    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Fit:
    channels: list[str | int]
    measured: Floats
    expected: Floats
    residuals: Floats
    uncertainties: Floats
    chi2: float
    degrees_of_freedom: float
    p_value: float
    acceptable: bool
    worst_channels: list[str | int]
    suspect_channels: list[str | int]


@dataclass(frozen=True)
class Integral:
    value: float
    ci_low: float | None
    ci_high: float | None
    unit: str
    budget: dict[str, float] | None
    standard_uncertainty: float | None
    bounds_low: float | None
    bounds_high: float | None
    energy_range: Sequence[float | None] | None


@dataclass(frozen=True, eq=False)
class Result:
    job_id: str
    method: str
    verdict: Verdict
    unit: str
    energy_unit: str | None
    edges: Floats | None = field(repr=False)
    centroids: Floats | None = field(repr=False)
    volumes: Floats | None = field(repr=False)
    spectrum: Floats = field(repr=False)
    ci_low: Floats | None = field(repr=False)
    ci_high: Floats | None = field(repr=False)
    bootstrap_mean: Floats | None = field(repr=False)
    bootstrap_std: Floats | None = field(repr=False)
    correlation: Floats | None = field(repr=False)
    unconstrained_bins: list[int] = field(repr=False)
    fit: Fit = field(repr=False)
    integrals: dict[str, Integral] = field(repr=False)
    groups: dict[str, dict[str, Integral]] = field(repr=False)
    """For each of the option ``energy_groups``, its integrals."""
    cross_checks: Json = field(repr=False)
    shifts: dict[str, Floats] = field(repr=False)
    """For each source of error, a row over the bins for each of its parameters."""
    nuisances: Json = field(repr=False)
    checks: Json | None = field(repr=False)
    diagnostics: Json = field(repr=False)
    assumptions: list[Assumption] = field(repr=False)
    provenance: Json = field(repr=False)
    raw: Json = field(repr=False)

    @classmethod
    def from_json(cls, job_id: str, tree: Json) -> Self:
        return _from_fields(
            cls,
            tree,
            job_id=job_id,
            fit=_from_fields(Fit, tree["fit"]),
            integrals=_integrals(tree),
            groups={
                name: _integrals({"integrals": group})
                for name, group in (tree.get("groups") or {}).items()
            },
            cross_checks={
                method: _with_arrays(check) | {"integrals": _integrals(check)}
                for method, check in (tree.get("cross_checks") or {}).items()
            },
            shifts={name: np.array(rows) for name, rows in (tree.get("shifts") or {}).items()},
            checks=_with_arrays(tree.get("checks")),
            diagnostics=_with_arrays(tree["diagnostics"]),
        )


@dataclass(frozen=True)
class Job:
    id: str
    method: str
    status: Status
    verdict: Verdict | None
    labels: dict[str, str]
    fraction: float
    stage: str
    error: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    raw: Json = field(repr=False)

    @property
    def ended(self) -> bool:
        return self.status not in {"queued", "running"}

    @classmethod
    def from_json(cls, tree: Json) -> Self:
        times = {
            name: datetime.fromisoformat(tree[name])
            for name in ("created_at", "started_at", "ended_at")
            if tree.get(name)
        }
        return _from_fields(cls, tree | tree["progress"], **times, error=_error_detail(tree))


@dataclass(frozen=True)
class Refusal:
    """A survey's position for which no job could be made."""

    index: int
    name: str | None
    labels: dict[str, str]
    error: str


@dataclass(frozen=True)
class BatchRow:
    index: int
    job_id: str
    name: str | None
    labels: dict[str, str]
    status: Status
    verdict: Verdict | None
    error: str | None
    integrals: dict[str, Integral]


@dataclass(frozen=True)
class Batch:
    id: str
    ended: bool
    rows: list[BatchRow] = field(repr=False)
    """One for each measurement, in their order."""
    raw: Json = field(repr=False)
    name: str | None = None
    """The survey's."""
    refused: Sequence[Refusal] = ()

    @classmethod
    def from_json(cls, tree: Json) -> Self:
        refused = [_from_fields(Refusal, item) for item in tree.get("refused", ())]
        rows = [
            _from_fields(BatchRow, item, error=_error_detail(item), integrals=_integrals(item))
            for item in tree["items"]
        ]
        return cls(tree["id"], tree["status"] == "ended", rows, tree, tree.get("name"), refused)


def _error_detail(tree: Json) -> str | None:
    return tree["error"]["detail"] if tree.get("error") else None


def _integrals(tree: Json) -> dict[str, Integral]:
    items = (tree.get("integrals") or {}).items()
    return {name: _from_fields(Integral, item) for name, item in items}


def _from_fields(cls: type[_T], tree: Json, **known: Any) -> _T:
    values = {"raw": tree, **tree, **known}
    arguments = {}
    for entry in fields(cls):  # type: ignore[arg-type]
        value = values.get(entry.name)
        is_array = value is not None and entry.type in (Floats, Floats | None)
        arguments[entry.name] = np.array(value, dtype=np.float64) if is_array else value
    return cls(**arguments)


def _with_arrays(tree: Any) -> Any:
    if isinstance(tree, Mapping):
        return {name: _with_arrays(value) for name, value in tree.items()}
    if isinstance(tree, list) and all(isinstance(item, int | float) for item in tree):
        return np.array(tree)
    return tree
