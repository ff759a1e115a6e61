"""The menus over a table's columns: what a column may hold, and in which units."""

from dataclasses import dataclass

from unsmear.formats.headings import heading
from unsmear.formats.tables.positions import LABEL


@dataclass(frozen=True)
class Unit:
    title: str
    heading: str
    """The answer to give in the form field ``columns``."""
    reading: str
    """What the readers report for a column with that heading."""


@dataclass(frozen=True)
class Meaning:
    title: str
    units: list[Unit]


def _meaning(title: str, name: str, *units: str) -> Meaning:
    """An empty unit stands for the plain name."""
    headings = {unit: f"{name} ({unit})" if unit else name for unit in units or [""]}
    return Meaning(title, [Unit(unit, text, str(heading(text))) for unit, text in headings.items()])


_TIMES = ("s", "min", "h", "ms")
_RATES = ("1/s", "1/min", "1/h")
_ENERGIES = ("eV", "keV", "MeV", "GeV")
_PULSE_HEIGHTS = ("", *_ENERGIES, "keVee", "MeVee")
_NAMES = [
    _meaning("Name", "name"),
    _meaning("Sphere", "sphere", "", "in", "cm"),
    _meaning("Channel", "channel"),
]
_AXIS = {"Energy": "energy", "Lower edge": "low", "Upper edge": "high", "Bin centre": "centre"}


def _axis(units: tuple[str, ...], side: str = "") -> list[Meaning]:
    return [
        _meaning(f"{title}, {side}" if side else title, f"{side} {name}".strip(), *units)
        for title, name in _AXIS.items()
    ]


_EVENTS = [_meaning("Measured value", "measured"), _meaning("Event’s weight", "weight")]
_READINGS = [
    *_NAMES,
    _meaning("Counts", "counts"),
    _meaning("Net counts", "net counts"),
    _meaning("Count rate", "rate", *_RATES),
    _meaning("Uncertainty", "uncertainty", "", "%", "k=2", *_RATES),
    _meaning("Live time", "live time", *_TIMES),
    _meaning("Real time", "real time", *_TIMES),
    _meaning("Time", "time", *_TIMES),
    _meaning("Dead time", "dead time", "%"),
    _meaning("Dead time per count", "dead time per count", "µs", "ms", "s"),
    _meaning("Monitor", "monitor"),
    _meaning("Monitor’s uncertainty", "monitor uncertainty", "%"),
    _meaning("Correction factor", "correction factor"),
    _meaning("Correction’s uncertainty", "correction uncertainty", "%"),
    _meaning("Number of the repeat", "repeat"),
    _meaning("Background counts", "background counts"),
    _meaning("Background rate", "background rate", *_RATES),
    _meaning("Background live time", "background live time", *_TIMES),
    _meaning("Background’s monitor", "background monitor"),
]
_LABEL = Meaning("Label", [Unit("", LABEL, LABEL)])
MEANINGS = {
    "measurement": [*_READINGS, *_axis(_PULSE_HEIGHTS), *_EVENTS],
    "survey": [_meaning("Position", "position"), _LABEL, *_READINGS],
    "curves": [_meaning("Energy", "energy", "", *_ENERGIES)],
    "detector": [
        *_NAMES,
        _meaning("Response", "response", "", "cm2"),
        *_axis(("", *_ENERGIES)),
        *_axis(_PULSE_HEIGHTS, "measured"),
    ],
    "simulation": [_meaning("True value", "true"), *_EVENTS, _meaning("Detected or not", "passed")],
    "spectrum": [
        *_axis(("", *_ENERGIES)),
        _meaning("Fluence", "fluence", "per bin", "per lethargy", "per MeV", "per keV", "per eV"),
    ],
}
