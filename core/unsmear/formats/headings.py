"""What a column's heading says. It is understood only if every word of it has its place."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Literal, NamedTuple

from unsmear.axes.channels import channel_key
from unsmear.foundation import limits

Side = Literal["true", "measured"]
AXIS_ROLES = ("low", "high", "centre", "energy", "edges")
LABEL_ROLES = ("sphere", "channel", "name")
READINGS = ("counts", "net_counts", "rates", "values")
TIMES = ("live_time", "real_time", "time")

_VOCABULARY = tomllib.loads(files("unsmear").joinpath("data/headings.toml").read_text("utf-8"))
_SECONDS = {"s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "ms": 1e-3, "µs": 1e-6, "ks": 1e3}
_SECONDS |= {"ns": 1e-9}
_SENSES: dict[str, set[str]] = defaultdict(set)
for _sense, _text in _VOCABULARY["words"].items():
    for _word in _text.split():
        _SENSES[_word].add(_sense)
_UNITS: dict[str, dict[str, str]] = defaultdict(dict)
for _kind, _spellings in _VOCABULARY["units"].items():
    for _word, _unit in ((w, unit) for unit, text in _spellings.items() for w in text.split()):
        # A slash stands for "per", and also between a quantity and its unit, as in E/MeV.
        _SENSES[_word].add(_kind)
        _SENSES[f"/{_word}"] |= {_kind, f"per_{_kind.removesuffix('_unit')}"}
        _UNITS[_kind.replace("rate", "time")] |= {_word: _unit, f"/{_word}": _unit}
_ROLES = []
for _role, _needs, _more in _VOCABULARY["roles"]:
    _more = " ".join(_VOCABULARY["groups"].get(sense, sense) for sense in _more.split())
    _allowed = {"filler", *re.findall(r"\w+", f"{_needs} {_more}")}
    _ROLES.append((_role, [{*need.split("|")} for need in _needs.split()], _allowed))

# Three digits after a mark may be thousands, so such a number is not taken.
_NUMBER = r"(?![1-9]\d{0,2}[.,]\d{3}\b)(\d+(?:[.,]\d+)?)"
_SPAN = re.compile(rf"(?:/|(?<![\w.,^-])){_NUMBER} ?([^\W\d]+)")
_TOKEN = re.compile(r"k=\d|/?cm2|/?[^\W\d_]+|/%|\d+|[^\s\-.,:;()\[\]{}*·\\]")
_SPHERE = re.compile(r"[\d.]+(in|cm|mm)(?![a-z]{5}).{0,20}")
_SPHERE_AMONG_WORDS = re.compile(
    r"(\D*?)(bare|[\d.,]+(?: ?[(\[](?:in|inch|cm)[)\]]|[ -]?(?:inch(?:es)?|in|cm|\")))([ _(\[].*)?",
    re.I,
)
_LAST_BRACKET = re.compile(r"(.+)[ _]([(\[].*[)\]]|cm\^?[2²])")
_SPELLED = {"rates": "rate", "error": "uncertainty", "spectrum": "fluence", "clock": "date"}
_SPELLED |= {"correction": "correction factor"}


class Heading(NamedTuple):
    words: tuple[str, ...] = ()
    strays: tuple[str, ...] = ()
    """The words that are unknown, or have no place in the likely role."""
    span: float | None = None
    """The seconds in a heading such as ``counts in 5 min``."""
    likely: str | None = None
    senses: frozenset[str] = frozenset()
    """What its words stand for in that role."""

    @property
    def role(self) -> str | None:
        """What the column holds, if the heading is understood whole."""
        return None if self.strays else self.likely

    def has(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, word) for word in self.words)

    def unit(self, kind: str) -> str | None:
        """The one unit of a kind, such as ``length``, that it names."""
        units = _units(self.words, kind)
        return units.pop() if len(units) == 1 else None

    @property
    def energy_unit(self) -> str | None:
        return self.unit("energy_unit")

    @property
    def seconds(self) -> float | None:
        """The length of its unit of time, or of the time that a rate is per."""
        return _SECONDS.get(self.unit("time_unit") or "")

    @property
    def is_net(self) -> bool:
        """Whether the background has been taken off already."""
        is_corrected = {"background", "corrected"} <= self.senses
        return is_corrected or bool(self.senses & {"net", "subtracted"})

    @property
    def is_background(self) -> bool:
        return "background" in self.senses and not self.is_net

    @property
    def is_absolute(self) -> bool:
        return self.has("abs|absolu.*")

    @property
    def side(self) -> Side | None:
        """Which side of the detector an axis or an event list belongs to."""
        senses = senses_of(self.words)
        measured = "measured" in senses or (self.energy_unit or "").endswith("ee")
        return None if measured == ("true" in senses) else "measured" if measured else "true"

    @property
    def per(self) -> str | None:
        return next((x for x in ("lethargy", "energy", "bin") if f"per_{x}" in self.senses), None)

    def __str__(self) -> str:
        """A plain English heading that says the same, with its unit spelled out."""
        role = self.likely or "?"
        # A word that is not known may be the unit, so then no default is proposed.
        time = self.unit("time_unit") or ("?" if self.strays else "s")
        unit = self.energy_unit or self.unit("area" if role == "response" else "length")
        parts = [
            "background" * self.is_background or "net" * (self.is_net and role != "net_counts"),
            *sorted(self.senses & {"relative", "percent"}),
            self.is_absolute and "absolute",
            role in (*AXIS_ROLES, "events", "detected") and self.side,
            "variance" if "variance" in self.senses else _SPELLED.get(role, role).replace("_", " "),
            *(f"({word})" for word in self.words if word.startswith("k=")),
            role in TIMES and f"({time})",
            role == "dead_time" and self.seconds and f"per count ({time})",
            (role == "rates" or (role == "error" and self.seconds)) and f"(1/{time})",
            self.span and f"in {self.span:g} s",
            self.per and f"per {(self.per == 'energy' and self.energy_unit) or self.per}",
            role in (*AXIS_ROLES, "sphere", "response") and unit and f"({unit})",
        ]
        return " ".join(str(part) for part in parts if part)


def heading(text: str) -> Heading:
    return _parsed(text if len(text) <= limits.MAX_NAME_LENGTH else f"{text[:100]} ?")


@lru_cache(maxsize=2 * limits.MAX_CHANNELS)
def _parsed(text: str) -> Heading:
    if text[:1].isdigit() and (text[-1].isdigit() or text.endswith("eV") or is_sphere(text)):
        return Heading(strays=(text,))
    if (numbered := re.fullmatch(r"(\D+)(\d\d+)", text)) and numbered[2] != "10":
        # A matrix may have thousands such as ch17, which differ in nothing that matters here.
        like = _parsed(f"{numbered[1]}10")
        return like._replace(strays=tuple(w.replace("10", numbered[2]) for w in like.strays))
    words, span = _tokens(text)
    if {"corrected", "dead"} <= senses_of(words):
        # That correction is made, so what is left is a plain reading.
        words = tuple(w for w in words if not senses_of([w]) & {"corrected", "dead", "time"})
    senses = {word: senses_of([word]) for word in words}
    senses |= {f"{span:g} s": {"span"}} if span else {}
    rivals = [u for kind in _UNITS if len(units := _units(words, kind)) > 1 for u in sorted(units)]
    every, fits = set[str]().union(*senses.values()), []
    for role, needs, allowed in _ROLES:
        if all(need & every for need in needs):
            strays = [word for word in senses if not senses[word] & allowed] + rivals
            # A single letter is too little to go by in a heading that is not understood.
            hints = senses_of([word for word in words if len(word) > 1 or not strays])
            if all(need & hints for need in needs):
                fits.append(Heading(words, tuple(strays), span, role, frozenset(allowed & every)))
    return min(fits, key=lambda fit: len(fit.strays), default=Heading(words, words, span))


def says_corrected(text: str) -> bool:
    """Whether a heading calls its readings corrected, for whatever that may be."""
    return "corrected" in senses_of(_tokens(text[: limits.MAX_NAME_LENGTH])[0])


def names_background(text: str) -> bool:
    """Whether a text is nothing but a word for the background, such as ``shadow cone``."""
    title = heading(text)
    return title.role is not None and title.is_background


def _tokens(text: str) -> tuple[tuple[str, ...], float | None]:
    plain = unicodedata.normalize("NFKD", text).replace("−", "-").replace("′′", '"')
    plain = "".join(letter for letter in plain if not unicodedata.combining(letter))
    for pattern, replacement in _VOCABULARY["cased"]:
        plain = re.sub(pattern, replacement, plain)
    plain, span = plain.casefold().replace("_", " ").strip(), None
    for pattern, replacement in _VOCABULARY["phrases"]:
        plain = re.sub(pattern, replacement, plain)
    if (match := _SPAN.search(plain)) and "time_unit" in senses_of([match[2]]):
        span = float(match[1].replace(",", ".")) * _SECONDS[_UNITS["time_unit"][match[2]]]
        plain = plain.replace(match[0], " ", 1) if span else plain
    return tuple(part for word in _TOKEN.findall(plain) for part in _parts(word) or [word]), span


@lru_cache(maxsize=4096)
def _parts(word: str) -> tuple[str, ...]:
    """A word as the known words that it is made of, such as ``netto``, ``zahl`` and ``rate``."""
    if word in _SENSES:
        return (word,)
    for cut in (*range(len(word) - 3, 2, -1), *[1] * (word[0] in "exy" and len(word) > 2)):
        if word[:cut] in _SENSES and (rest := _parts(word[cut:])):
            return (word[:cut], *rest)
    return ()


def senses_of(words: Sequence[str]) -> set[str]:
    return {sense for word in words for sense in _SENSES.get(word, ())}


def _units(words: Sequence[str], kind: str) -> set[str]:
    units = {_UNITS[kind][word] for word in words if word in _UNITS[kind]}
    return units - {"in"} or units  # as in "diameter in cm"


def is_unit(text: str) -> bool:
    """Whether a text is nothing but a unit, such as ``min`` or ``counts/s``."""
    senses = [senses_of([word]) for word in heading(text).words]
    units = [each for each in senses if each & {*_UNITS, "rate_unit", "percent"}]
    return bool(units) and all(each in units or "counts" in each for each in senses)


def is_sphere(text: str) -> bool:
    """Whether a text names a sphere by its size."""
    return len(text) < 40 and _SPHERE.fullmatch(channel_key(text)) is not None


def split_channels(texts: Sequence[str]) -> list[tuple[str, str]]:
    """Each heading, such as ``rate_5in``, as a channel and what it says of that one's numbers."""

    def tells(rest: str) -> bool:
        is_scale = re.search("10|1[eE]", rest) is not None
        return not rest or is_scale or is_unit(rest) or heading(rest).likely is not None

    # What all have in brackets tells none from the others, so it is a unit, known or not.
    ends = [_LAST_BRACKET.fullmatch(text[:200]) for text in texts]
    is_shared, parts = len(ends) > 1 and len({end and end[2] for end in ends}) == 1, []
    for text, end in zip(texts, ends, strict=True):
        match = _SPHERE_AMONG_WORDS.fullmatch(text[:200])
        if match and tells(rest := f"{match[1]} {match[3] or ''}".strip(" _")):
            name = re.sub(r"\s?[(\[](.*)[)\]]", r"\1", match[2])
            parts.append((name, "" if heading(rest).role == "sphere" else rest))
        else:
            parts.append((end[1], end[2]) if end and (is_shared or tells(end[2])) else (text, ""))
    return parts
