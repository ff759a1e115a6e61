"""Form fields that pick a file's objects by name: its variations, and its backgrounds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unsmear.formats.files import File, shown
from unsmear.foundation import limits
from unsmear.foundation.errors import InputError, listing

Picks = dict[str, list[str]]
"""For each field of one side of a variation, the names of the objects that hold it."""
_KEY = re.compile(
    r"(.+?)(\.down)?(?:\.(weights|measured_weights|measured|passed|response|generated))?"
)


def variation_picks(
    file: File, given: Mapping[str, Any] | None, names: Sequence[str], fields: Sequence[str]
) -> dict[str, dict[str, Picks]]:
    """By the variation's name, and then by ``up`` and ``down``.

    The form has the API's nesting, or keys such as ``scale.down.measured``. A ``*`` as the name
    stands for whatever the ``*`` in the first object's name matches among the file's ``names``.
    """
    found: dict[str, dict[str, Picks]] = {}
    for name, side, field, value in _entries(given or {}):
        field = field or ("response" if "response" in fields else "")
        if field not in fields:
            cause = f"{shown(name)} must say what differs, as in '{name[:40]}.{fields[0]}=…'"
            raise InputError("variations", f"{cause}; the choices are {listing(fields)}")
        wanted = [value] if isinstance(value, str) else value
        if not (isinstance(wanted, list) and wanted and all(isinstance(n, str) for n in wanted)):
            raise InputError("variations", f"the '{field}' of {shown(name)} must be names")
        if isinstance(value, str) and value not in names:
            wanted = [part.strip() for part in value.split("+")]
        pattern = next((each for each in wanted if "*" in each), "")
        for own in matches(file, "variations", pattern, names) if name == "*" else [name]:
            picks = found.setdefault(own, {}).setdefault(side, {})
            if field in picks:
                raise InputError("variations", f"gives the '{field}' of {shown(own)} twice")
            picks[field] = [each.replace("*", own, name == "*") for each in wanted]
    for name, sides in found.items():
        if "up" not in sides:
            raise InputError("variations", f"{shown(name)} has a 'down', and nothing at +1σ")
    file.check_size(len(found), limits.MAX_VARIATIONS, "variations")
    return found


def _entries(given: Mapping[str, Any]) -> Iterator[tuple[str, str, str | None, object]]:
    for key, value in given.items():
        if not isinstance(value, dict):
            parts = _KEY.fullmatch(key)
            name, down, field = parts.groups() if parts else (key, None, None)
            yield name, "down" if down else "up", field, value
            continue
        for field, inner in value.items():
            if field == "down" and isinstance(inner, dict):
                yield from ((key, "down", *each) for each in inner.items())
            else:
                yield key, "up", field, inner


def matches(file: File, field: str, pattern: str, names: Sequence[str]) -> list[str]:
    """What the ``*`` stands for in each name that fits."""
    if pattern.count("*") != 1:
        raise InputError(field, "needs one * in the name of the object, to stand for each name")
    head, tail = pattern.split("*")
    found = [
        name[len(head) : len(name) - len(tail)]
        for name in names
        if name.startswith(head) and name.endswith(tail) and len(name) >= len(pattern)
    ]
    if not found:
        cause = f"has nothing like {shown(pattern)}; it has {listing(map(shown, names))}"
        raise file.error(cause, field=field)
    return found


def background_picks(
    file: File, given: Mapping[str, str] | Sequence[str], names: Sequence[str]
) -> dict[str, str]:
    """Each background's object by its name, which is the object's own or what a ``*`` matches."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [
            (own, each.replace("*", own))
            for each in given
            for own in (matches(file, "backgrounds", each, names) if "*" in each else [each])
        ]
    if len(dict(pairs)) < len(pairs) or len({each for _, each in pairs}) < len(pairs):
        raise InputError("backgrounds", "names a background twice")
    file.check_size(len(pairs), limits.MAX_BACKGROUNDS, "backgrounds")
    return dict(pairs)
