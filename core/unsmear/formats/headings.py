"""What a column's heading says: the role of its numbers, and their unit."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from unsmear import limits
from unsmear.channels import channel_key

Side = Literal["true", "measured"]
AXIS_ROLES = ("low", "high", "centre", "energy", "edges")

_ENERGY_UNITS = {
    f"{unit}{light}".lower(): f"{unit}{light}"
    for unit in ("eV", "keV", "MeV", "GeV")
    for light in ("", "ee")
}
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "cps", "hz"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes", "cpm"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "cph"), 3600.0),
    **dict.fromkeys(("ms", "msec", "khz", "kcps"), 1e-3),
}
_UNIT_WORDS = {*_ENERGY_UNITS, *_SECONDS, "cm", "mm", "in", "inch", "inches", "%", "1", "2", "per"}

_TIME = "time|times|duration|livetime|realtime|t|lt|exposure|seconds"
_ENERGY = "e|en|erg|energy|energies|energie|edge|edges|bound|boundary|light|height|ph"
_BACKGROUND = "background|backgrounds|bg|bkg|bkgd|bgd|bkgnd|blank"
_TRUE = "true|truth|gen|generated|incident|primary|neutron|etrue|xtrue"
_MEASURED = (
    "measured|meas|reco|rec|reconstructed|observed|smeared|deposited|edep|ereco|xreco|light|"
    "pulse|channel|ch|chan"
)
# The first rule wins for which every pattern matches one word of the heading.
_RULES = [
    ("interval", "ci|bootstrap|quantile"),
    ("error", "err|errs|error|errors|unc|uncert|uncertainty|uncertainties|sigma|std|stdev|sd|σ|±"),
    ("error", "u", "k"),
    ("width", "widths?"),
    ("dead_time", "dead|deadtime"),
    ("clock", "date|start|stop|end|timestamp", "date|time|timestamp"),
    ("real_time", "real|realtime|clock|elapsed|true", _TIME),
    ("live_time", "live|livetime|lt"),
    ("time", _TIME),
    ("monitor", "monitor|mon"),
    ("weights", "weights?|w|wgt|wt"),
    ("detected", "pass|passed|detected|accepted|selected"),
    ("rates", "rates?|countrate|cps|cpm|cph|kcps|hz|khz"),
    ("net_counts", "net|corrected"),
    ("counts", "counts?|cts|cnts?|gross"),
    ("response", "responses?|resp|efficiency|sensitivity"),
    ("spectrum", "spectrum|fluence|flux|phi|dphi|φ|dφ|lethargy|content|contents|intensity"),
    ("low", "e?(low|lower|lo|min)|left|from"),
    ("high", "e?(high|upper|hi|max|up)|right|to"),
    ("centre", "cent(er|re)s?|e?mid|midpoint"),
    ("edges", "edges?|bounds?|boundary|boundaries"),
    ("energy", _ENERGY),
    ("sphere", "spheres?|balls?|diameter|diam|moderators?|size"),
    ("channel", "channels?|ch|chan"),
    ("name", "detectors?|name|label|id|foil|reaction"),
    ("index", "index|idx|bin|group|no|nr|row|unnamed"),
    ("values", f"values?|readings?|signal|data|n|{_BACKGROUND}"),
    ("total", "totals?|sum|summe|mean|average"),
]
_WORD = re.compile(r"[^\W\d_]+|\d+|[%±/]")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_EXPONENT = re.compile(r"(?<=[\d.])[eE][-+]?(?=\d)")
_CLOCK = re.compile(r"(\d{1,4}):(\d\d):(\d\d(?:\.\d+)?)")
_DURATION = re.compile(r"(?<![\w.,^-])(\d+(?:\.\d+)?) ?(s|secs?|seconds|mins?|minutes|h|hours?)\b")
_FACTOR = re.compile(r"(?<![a-zA-Z])[x×*] ?1(0|e)|10(\^|\*\*|[⁰-⁹⁻²³])|[(\[]1[eE][-+]?\d|thousands")
_PARTED_UNIT = re.compile(r"(?<=\b[km]e) (?=v(ee)?\b)", re.I)
_SPHERE = re.compile(r"[\d.]+(in|cm|mm)(?![a-z]{5}).{0,20}")


class Heading(NamedTuple):
    role: str | None
    words: tuple[str, ...]
    energy_unit: str | None

    def has(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, word) for word in self.words)

    @property
    def is_background(self) -> bool:
        return self.has(_BACKGROUND) and not self.has("net|corrected|subtracted")

    @property
    def side(self) -> Side | None:
        """Which side of the detector an axis or an event list belongs to."""
        measured = self.has(_MEASURED) or (self.energy_unit or "").endswith("ee")
        return None if measured == self.has(_TRUE) else "measured" if measured else "true"

    @property
    def seconds(self) -> float | None:
        """The length of the time unit that it names."""
        return next((_SECONDS[word] for word in reversed(self.words) if word in _SECONDS), None)

    @property
    def is_unit(self) -> bool:
        return all(word in _UNIT_WORDS or word in {"/", "counts"} for word in self.words)


def heading(text: str) -> Heading:
    return _parsed(text[: limits.MAX_NAME_LENGTH])


@lru_cache(maxsize=2 * limits.MAX_CHANNELS)
def _parsed(text: str) -> Heading:
    plain = unicodedata.normalize("NFKC", text).replace("+/-", "±")
    plain = _EXPONENT.sub("", _PARTED_UNIT.sub("", plain))
    words = tuple(_WORD.findall(_CAMEL.sub(" ", plain).casefold()))
    units = {_ENERGY_UNITS[word] for word in words if word in _ENERGY_UNITS}
    # "meV" may be a slip or a thousandth of an electronvolt.
    unit = units.pop() if len(units) == 1 and "meV" not in plain else None
    found = Heading(None, words, unit)
    if is_sphere(text):
        return found
    role = _role(frozenset(word for word in words if not word.isdigit()))
    if role in {"counts", "net_counts", "values"} and found.seconds and not duration(text):
        role = "rates" if found.has("/|per|1") else role
    if role == "counts" and found.has("subtracted"):
        role = "net_counts"
    if unit and role in {None, "channel", "index", "values"} and not found.has(r"\d+|/|per"):
        role = "energy"
    return found._replace(role=role)


@lru_cache(maxsize=1024)
def _role(words: frozenset[str]) -> str | None:
    has = Heading(None, tuple(words), None).has
    return next((role for role, *patterns in _RULES if all(map(has, patterns))), None)


def duration(text: str) -> float | None:
    """The seconds in a text such as ``counts in 5 min`` or ``0:05:00``."""
    if clock := _CLOCK.fullmatch(text):
        return 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
    amount = _DURATION.search(text[: limits.MAX_NAME_LENGTH].casefold())
    return float(amount[1]) * _SECONDS[amount[2]] if amount else None


def is_rescaled(text: str) -> bool:
    """Whether a heading says that its numbers are logarithms, or in thousands or the like."""
    role = heading(text).role
    logarithm = role in AXIS_ROLES and heading(text).has("log|lg|ln")
    return logarithm or (role is not None and _FACTOR.search(text) is not None)


def is_sphere(text: str) -> bool:
    """Whether a text names a sphere by its size."""
    return len(text) < 40 and _SPHERE.fullmatch(channel_key(text)) is not None
