"""One line about an upload, from its stored summary, which may be an earlier release's."""

from collections.abc import Callable, Iterator
from typing import Any

from unsmear.inputs.request import InputKind

_Summary = dict[str, Any]
_FILES_NAMED = 2
_TOTALS = {"counts": "counts", "net_counts": "net counts", "rates": "counts/s"}


def describe(kind: InputKind, summary: _Summary) -> str:
    return ", ".join([*_PARTS[kind](summary), *_files(summary)])


def _detector(summary: _Summary) -> Iterator[str]:
    yield f"{_many(summary['n_channels'], 'channel')} × {_many(summary['n_bins'], 'bin')}"
    yield from _axis(summary)


def _measurement(summary: _Summary) -> Iterator[str]:
    if "n_events" in summary:
        yield _many(summary["n_events"], "event")
    for field, unit in _TOTALS.items():
        if values := _numbers(summary.get(field)):
            yield _many(len(values), "channel")
            yield f"{_number(sum(values))} {unit}"
    if times := _numbers(summary.get("live_time")):
        ends = dict.fromkeys(map(_number, (min(times), max(times))))
        yield f"{' to '.join(ends)} s"
    if summary.get("background") or summary.get("backgrounds"):
        yield "with background"
    if measured_at := summary.get("measured_at"):
        yield f"measured {measured_at[:10]} {measured_at[11:16]}"


def _simulation(summary: _Summary) -> Iterator[str]:
    yield _many(summary["n_events"], "weighted event" if summary["weighted"] else "event")
    if (dimensions := summary["truth"]["dimensions"]) > 1:
        yield f"{dimensions} dimensions"


def _spectrum(summary: _Summary) -> Iterator[str]:
    yield f"{_many(len(summary['values']), 'value')} per {summary['per']}"
    yield from _axis(summary)


def _axis(summary: _Summary) -> Iterator[str]:
    if edges := summary.get("edges"):
        yield f"{edges[0]:.3g} to {edges[-1]:.3g} {summary.get('energy_unit') or ''}".rstrip()
    if particle := summary.get("particle"):
        yield particle


def _files(summary: _Summary) -> Iterator[str]:
    if names := [file["name"] for file in summary.get("files") or ()]:
        more = len(names) - _FILES_NAMED
        yield f"from {', '.join(names[:_FILES_NAMED])}" + f" and {more:,} more" * (more > 0)


def _numbers(per_channel: Any) -> list[float]:
    values = per_channel.values() if isinstance(per_channel, dict) else per_channel
    return [values] if isinstance(values, int | float) else list(values or ())


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


_PARTS: dict[InputKind, Callable[[_Summary], Iterator[str]]] = {
    "detector": _detector,
    "measurement": _measurement,
    "simulation": _simulation,
    "spectrum": _spectrum,
}
