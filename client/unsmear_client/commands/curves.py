"""The values of `--weighting-curve`: tables, or points typed out."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from unsmear import formats
from unsmear_client.answers import Json
from unsmear_client.commands.arguments import content_of, faults_as_flags
from unsmear_client.commands.common import CommandError
from unsmear_client.commands.flags import flag_for, numbers


def weighting_curves(texts: Sequence[str], fields: Mapping[str, str]) -> Json:
    files = [text for text in texts if "=" not in text or _is_file(text)]
    if fields and not files:
        flag = flag_for("curve", next(iter(fields)))
        raise CommandError(f"{flag} describes a file, but no --weighting-curve file is given")
    curves: Json = {}
    for text in texts:
        found = _from_file(Path(text), fields) if text in files else _from_points(text)
        for name in found.keys() & curves.keys():
            raise click.BadParameter(f"{name!r} is given twice", param_hint="--weighting-curve")
        curves |= found
    return curves


def _is_file(text: str) -> bool:
    return len(text) < 250 and Path(text).is_file()  # A longer name is an error to some systems.


def _from_file(path: Path, fields: Mapping[str, str]) -> Json:
    with faults_as_flags("curve"):
        return formats.read_curves([formats.File(path.name, content_of(path))], fields)


def _from_points(text: str) -> Json:
    """From `NAME:UNIT=ENERGY,VALUE;ENERGY,VALUE`."""
    title, _, points = text.partition("=")
    name, _, unit = title.partition(":")
    try:
        energies, values = zip(*numbers(points), strict=True)
    except (TypeError, ValueError):
        raise click.BadParameter(
            f"cannot read {points!r} as ENERGY,VALUE;ENERGY,VALUE", param_hint="--weighting-curve"
        ) from None
    return {name: {"energies": energies, "values": values, "unit": unit or None}}
