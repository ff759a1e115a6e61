"""One counting run of an analyser, and the numbers that such files state as text."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import numpy as np

from unsmear.formats.files import File, shown
from unsmear.formats.forms import MeasurementForm, Radiation
from unsmear.formats.instruments.fortran import Line
from unsmear.formats.tables.numerals import to_number
from unsmear.foundation.arrays import Floats

Purpose = Literal["signal", "background", "check"]
_POINT_OR_THOUSANDS = re.compile(r"(?<![\d.])([1-9]\d{0,2})\.(\d{3})(?![\d.eE]|,\d+(?![\d.]))")
# Numbers that only a decimal point explains, and that no date or version looks like.
_SURE_POINT = re.compile(
    r"(?<![\w.,:/])(0\.\d{3,}|\d+\.\d{5,}|\d{4,}\.\d{3}|\d\.\d+[eE][-+]\d+)(?![\w.:/])"
)
_SHORT_DECIMALS = re.compile(r"(?<![\d.])\d+\.\d\d?(?![\d.])")


@dataclass(kw_only=True)
class Run:
    counts: Floats
    first_channel: int = 0
    live_time: float | None = None
    real_time: float | None = None
    start: datetime | None = None
    edges: Floats | None = None
    """In keV."""
    open_calibrations: dict[str, list[float]] = field(default_factory=dict)
    """If the file's calibration can be read in several ways: what each takes for granted, and
    its polynomial."""
    regions: list[tuple[int, int]] = field(default_factory=list)
    """The first and last channel of each stored region of interest."""
    name: str = "1"
    detector: str = ""
    radiation: Radiation = "gamma"
    purpose: Purpose = "signal"

    def edges_from(self, polynomial: list[float]) -> Floats:
        channels = self.first_channel + np.arange(len(self.counts) + 1.0)
        return np.asarray(np.polynomial.polynomial.polyval(channels, polynomial))

    def describe(self) -> str:
        time = f" in {self.live_time:g} s" if self.live_time else ""
        channels = f", {len(self.counts):,} channels" * (len(self.counts) > 1)
        return f"{self.radiation} {self.purpose}: {self.counts.sum():,.0f} counts{time}{channels}"


def numbers(file: File, line: Line, form: MeasurementForm) -> list[float]:
    """Times or coefficients, which analyser programs write with the computer's decimal mark."""
    found = []
    for word in re.split(r"[\s;]+|,(?![\d.])", line.text):
        is_list = "," in word and _number(word, "point") is _number(word, "comma") is None
        for part in filter(None, word.split(",") if is_list else [word]):
            marks = [form.decimal] if form.decimal else ["point", "comma"]
            values = {_number(part, mark) for mark in (marks if "," in part else ["point"])}
            if len(values - {None}) > 1:
                cause = f"{shown(part)} may have a decimal comma or thousands; give 'decimal'"
                raise file.ask("decimal", cause, ["comma", "point"], place=line.number)
            found += [value for value in values if value is not None]
            if values == {None}:
                raise file.error(f"{shown(part)} is not a number", line.number)
    return found


def durations(file: File, line: Line, form: MeasurementForm) -> list[float]:
    """Times, of which ``1.200`` may be twenty minutes, unless the file has decimal points."""
    match = None if form.decimal else _POINT_OR_THOUSANDS.search(line.text)
    if match and not (_SHORT_DECIMALS.search(line.text) or _SURE_POINT.search(file.text())):
        cause = f"{shown(match[0])} may have a decimal point or thousands; give 'decimal'"
        raise file.ask("decimal", cause, ["point", "comma"], place=line.number)
    text = _POINT_OR_THOUSANDS.sub(r"\1\2", line.text) if form.decimal == "comma" else line.text
    return numbers(file, line._replace(text=text), form)


def _number(word: str, mark: str) -> float | None:
    value = to_number(word, "comma" if mark == "comma" else "point")
    return value if value is not None and np.isfinite(value) else None


def whole_numbers(file: File, line: Line) -> list[int]:
    words = line.text.replace(",", " ").split()
    for word in words:
        if not re.fullmatch(r"[0-9]{1,18}(\.[0-9]*)?([eE]\+?0?[0-9])?", word) or float(word) % 1:
            raise file.error(f"{shown(word)} is not a whole number", line.number)
    return [int(float(word)) for word in words]
