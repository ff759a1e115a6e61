"""How figures are rounded, and how units, names and users' text are written."""

import math
import re
from collections.abc import Iterator, Mapping, Sized
from datetime import UTC, datetime
from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Decimal

_PLAIN, _RAISED = "-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_RAISE, _LOWER = str.maketrans(_PLAIN, _RAISED), str.maketrans(_RAISED, _PLAIN)
_MOST_DIGITS = 12


def rounded(value: float, digits: int = 4) -> str:
    """To significant digits, with a power of ten only where the plain form is long."""
    return _to_place(value, _last_place(value, digits), ROUND_HALF_EVEN) if value else "0"


def to_uncertainty(value: float, uncertainty: float | None, way: str = ROUND_HALF_EVEN) -> str:
    """Down to the place of the uncertainty's second digit; without one, to four digits."""
    place = _last_place(uncertainty, 2) if uncertainty else _last_place(value, 4)
    finest = _last_place(value, _MOST_DIGITS)
    return _to_place(value, max(place, finest), way) if value else "0"


def limit(value: float) -> str:
    """To two digits and never down, so that it remains an upper limit."""
    return to_uncertainty(value, value, ROUND_CEILING)


def _last_place(value: float, digits: int) -> int:
    """The power of ten of the last of so many significant digits."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2]) - digits + 1


def _to_place(value: float, place: int, way: str) -> str:
    # Fifteen digits leave out the noise of a change of unit, which must not round a limit up.
    figure = Decimal(f"{value:.15g}").quantize(Decimal(1).scaleb(place), way)
    if figure.is_zero():
        return f"{abs(figure):f}" if -7 < place < 0 else "0"
    is_plain = max(figure.adjusted(), place + 1) > -4 and figure.adjusted() < 6
    return typeset(f"{figure:f}" if is_plain else f"{figure:e}")


def exact(value: float) -> str:
    """A count or a setting, which needs no trailing zeros."""
    whole = value == math.floor(value) and abs(value) < 1e15
    return typeset(f"{value:.0f}" if whole else f"{value:.6g}")


def span(low: float, high: float, uncertainty: float | None) -> str:
    return f"{to_uncertainty(low, uncertainty)} to {to_uncertainty(high, uncertainty)}"


def typeset(figure: str) -> str:
    """-1.5e-09 as −1.5×10⁻⁹."""
    mantissa, _, exponent = figure.partition("e")
    return mantissa.replace("-", "−") + (f"×{power_of_ten(int(exponent))}" if exponent else "")


def as_typed(text: str) -> str:
    """With its typeset figures as a program reads them."""
    powers = re.sub(f"×10([{_RAISED}]+)", lambda m: f"e{int(m[1].translate(_LOWER)):+03d}", text)
    return powers.replace("−", "-")


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(_RAISE)


def unit_text(unit: str) -> str:
    return unit.replace("cm2", "cm²")


def with_unit(title: str, unit: str | None) -> str:
    if not unit:
        return title
    return f"{title}, {unit_text(unit)}" if "(" in unit else f"{title} ({unit_text(unit)})"


def titled(name: str) -> str:
    return name.replace("_", " ").replace(".", " ").capitalize()


def interval_name(alpha: float) -> str:
    return f"{100 * (1 - alpha):.10g}% interval"


def utc_time(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%d %H:%M:%S} UTC"


def stated_time(moment: datetime | None) -> str | None:
    """With the zone that it was stated in, if any: an instrument's clock seldom knows its own.
    A plain midnight is a date that came without a time."""
    return None if moment is None else moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")


def printable(text: str) -> str:
    """One line, with control codes and invisible formatting spelled out."""
    return "".join(c if c.isprintable() else escaped(c) for c in " ".join(text.split()))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()


def settings(tree: Mapping[str, object], lists: bool, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value that is set, under its dotted name. A long list is given by its length."""
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from settings(value, lists, f"{path}{name}.")
        elif value is not None and (lists or isinstance(value, str | int | float)):
            yield path + name, _setting(value)


def _setting(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return exact(value)
        case None:
            return "open"
        case list() | tuple() if len(value) <= 8:
            return f"[{', '.join(map(_setting, value))}]"
        case Sized() if not isinstance(value, str | Mapping):
            return f"{len(value):,} values"
    return str(value)
