"""Each reading as it was given, and what was done to it, for a report to print."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.models import Frozen
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Kind, Measurement, Reading
from unsmear.likelihood.background import Background, Subtracted, during
from unsmear.likelihood.matching import Groups
from unsmear.likelihood.tally import Tally, is_spectrometer


class BackgroundRow(Frozen):
    """One background of one reading."""

    value: float
    """As given, with its own repeats added up."""
    unit: str
    """Of `value`."""
    live_time: float | None = None
    """Seconds, as given."""
    monitor: float | None = None
    """As given."""
    scale_uncertainty: float | Literal["free"] | None = None
    """As given. The fitted scale is among the `nuisances`."""
    subtracted: float
    """Scaled to the reading, in the reading's unit."""


class ReadingRow(Frozen):
    """One reading of a sphere or foil, or the sum over a spectrometer's channels in use."""

    input: int = 0
    """Which of the `inputs` it belongs to."""
    channel: str | None = None
    """Null for a sum over channels."""
    repeat: int = 0
    """0 for the first exposure, 1 for the first of the `repeats`, and so on."""
    kind: Kind
    """The field that it was given in."""
    value: float
    """As given."""
    uncertainty: float | None = None
    """Standard: as given, or the Poisson error."""
    unit: str
    """Of those two."""
    live_time: float | None = None
    """Seconds, as given."""
    monitor: float | None = None
    """As given."""
    monitor_unit: str | None = None
    """As given."""
    monitor_uncertainty: float | None = None
    """Relative."""
    measured_at: datetime | None = None
    """When the exposure began."""
    dead_time_factor: float | None = None
    """What the correction for `dead_time` multiplies the reading by."""
    correction: float | None = None
    """Its factor from `corrections`."""
    correction_uncertainty: float | None = None
    """Relative."""
    backgrounds: dict[str, BackgroundRow] = {}
    """By name; empty if none was subtracted."""
    net: float
    """Less the backgrounds, with both factors, and per second or per unit of the monitor."""
    net_uncertainty: float | None = None
    """Standard, from the statistics of the reading and its backgrounds alone."""
    net_unit: str
    """Of those two."""


@dataclass(frozen=True)
class Ledger:
    measurement: Measurement
    read: Tally
    background: Background
    groups: Groups
    names: Sequence[str]
    detector: Detector

    def rows(self, input: int) -> list[dict[str, Any]]:
        """The fields of each ``ReadingRow``, channel by channel."""
        first = self.groups.first
        summed = len(first) > limits.MAX_LISTED_READINGS or is_spectrometer(
            self.measurement, self.detector
        )
        names = [None] if summed else [self.names[i] for i in first.tolist()]
        found = []
        exposures = zip(self.measurement.exposures(), self.read.exposures, strict=True)
        for repeat, (reading, (weights, read)) in enumerate(exposures):
            common = {
                "input": input,
                "repeat": repeat,
                "kind": reading.kind,
                "unit": _unit(reading),
                "monitor_unit": reading.monitor_unit,
                "measured_at": reading.measured_at,
                "net_unit": _net_unit(reading),
            }
            rows = _transposed(self._columns(reading, read, summed))
            for part in self.background.parts:
                for row, entry in zip(rows, self._background(part, read, summed), strict=True):
                    row.setdefault("backgrounds", {})[part.name] = entry
            taken = [True] if summed else (weights[first] > 0).tolist()
            found += [
                (place, common | row | {"channel": names[place]})
                for place, row in enumerate(rows)
                if taken[place]
            ]
        return [row for _, row in sorted(found, key=lambda each: each[0])]

    def _columns(self, reading: Reading, read: Tally, summed: bool) -> dict[str, Floats]:
        groups = self.groups
        values, exposure = groups.total(read.values), groups.mean(read.exposure)
        variances = None if reading.rates is not None else np.abs(values)
        if read.variances is not None:
            variances = groups.total(read.variances)
        net, noise = values, 0.0 * values
        for part in self.background.parts:
            share = during(read, self.read, part, groups)
            net, noise = net - share * part.expected, noise + share**2 * part.variance
        sums = {"value": values, "net": net / exposure}
        if variances is not None:
            as_given = variances
            if read.live is not None and reading.rates is not None:
                as_given = variances * groups.mean(read.live) ** 2
            sums |= {"uncertainty": as_given, "net_uncertainty": (variances + noise) / exposure**2}
        if summed:
            sums = {name: each.sum(keepdims=True) for name, each in sums.items()}
        columns = {k: np.sqrt(v) if k.endswith("uncertainty") else v for k, v in sums.items()}
        factors = _as_given(reading, read) | {"correction": read.corrections}
        if read.live is not None:
            factors["dead_time_factor"] = 1 / read.live
        if read.correction_error is not None:
            factors["correction_uncertainty"] = read.correction_error.relative
        if read.monitor_error is not None:
            factors["monitor_uncertainty"] = read.monitor_error.relative
        return columns | self._means(factors, summed)

    def _background(self, part: Subtracted, read: Tally, summed: bool) -> list[dict[str, Any]]:
        subtracted = part.expected * during(read, self.read, part, self.groups)
        sums = {
            "value": np.nan_to_num(self.groups.total(part.read.values)),
            "subtracted": subtracted,
        }
        if summed:
            sums = {name: each.sum(keepdims=True) for name, each in sums.items()}
        common = {"unit": _unit(part.reading), "scale_uncertainty": part.reading.scale_uncertainty}
        columns = sums | self._means(_as_given(part.reading, part.read), summed)
        return [common | row for row in _transposed(columns)]

    def _means(self, columns: dict[str, Floats | None], summed: bool) -> dict[str, Floats]:
        means = {name: self.groups.mean(each) for name, each in columns.items() if each is not None}
        return {k: v.mean(keepdims=True) for k, v in means.items()} if summed else means


def _as_given(reading: Reading, read: Tally) -> dict[str, Floats | None]:
    """The live time and the monitor, before the dead time was taken off."""
    columns: dict[str, Floats | None] = {}
    for name, field in (("live_time", "seconds"), ("monitor", "monitor")):
        if getattr(reading, name) is not None:
            terms = (
                np.where(weights > 0, weights * getattr(each, field) / _live(each), 0)
                for weights, each in read.exposures
            )
            plain = read.live is None and not read.repeats
            columns[name] = getattr(read, field) if plain else np.asarray(sum(terms))
    return columns


def _live(read: Tally) -> Floats | float:
    return 1.0 if read.live is None else read.live


def _transposed(columns: dict[str, Floats]) -> list[dict[str, Any]]:
    """What is not a number is left out."""
    rows = np.array(list(columns.values())).T.tolist()
    return [{k: v for k, v in zip(columns, row, strict=True) if v == v} for row in rows]


def _unit(reading: Reading) -> str:
    return "counts" if reading.rates is None else "1/s"


def _net_unit(reading: Reading) -> str:
    if reading.monitor is not None:
        per = reading.monitor_unit or "monitor unit"
        return f"counts/{per}" if reading.rates is None else f"1/(s {per})"
    return "counts" if reading.live_time is None and reading.rates is None else "1/s"
