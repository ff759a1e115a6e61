"""A flag for each option and form field, made from the models in which the core declares them."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain
from typing import Any, Literal

import click
from click.core import ParameterSource
from pydantic import BaseModel

from unsmear.formats import FORMS
from unsmear.formats.forms import CurveForm
from unsmear.inputs.request import InputKind
from unsmear.methods.method import Method
from unsmear.methods.registry import DEFAULT_METHOD, METHODS, UNFOLDING_METHODS
from unsmear_client.answers import Json

Part = InputKind | Literal["options", "curve"]
"""Where a flag's value goes: into the form of an input, or into the request's options."""

_PREFIXES: dict[Part, str] = {
    "measurement": "",
    "detector": "detector-",
    "simulation": "simulation-",
    "spectrum": "initial-spectrum-",
    "curve": "weighting-curve-",
}
_HANDWRITTEN_FLAGS = {
    "initial_spectrum": "--initial-spectrum",
    "weighting_curves": "--weighting-curve",
    "background": "--background",
}
_FORMS: dict[str, type[BaseModel]] = {"curve": CurveForm, **{kind: FORMS[kind] for kind in FORMS}}
_NULLS = {"", "none", "null"}


class Flag(click.Option):
    def __init__(self, part: Part, field: str, flag: str, schema: Json, section: str) -> None:
        self.part, self.field, self.section = part, field, section
        variants = list(_variants(schema))
        types = {variant.get("type") for variant in variants} - {"null"}
        choices = _choices([variant for variant in variants if variant.get("type") != "null"])
        name, help = f"{part}__{field}", _help(schema)
        if types == {"boolean"}:
            super().__init__([name, f"--{flag}/--no-{flag}"], default=None, help=help)
            return
        # The readers take their fields as text, and parse them themselves.
        kind: click.ParamType[Any] = _NumbersType(types) if part == "options" else click.STRING
        if choices and part == "options":
            kind = click.Choice(choices)
        metavar = f"[{'|'.join(choices)}]" if choices else None
        super().__init__([name, f"--{flag}"], type=kind, metavar=metavar, help=help)


class _NumbersType(click.ParamType[Any]):
    """`0.03`, `none`, `1,2,3`, `0.16,` (an open range), `0,1;0,2` or `3in=0.02,5in=0.04`."""

    def __init__(self, types: set[str | None]) -> None:
        self.is_list = types == {"array"}
        self.takes_text = "string" in types
        self.name = "numbers" if types & {"array", "object"} else "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            parsed = numbers(value)
        except ValueError:
            if self.takes_text:
                return value
            self.fail(f"cannot read {value!r} as {self.name}", param, ctx)
        return [parsed] if self.is_list and isinstance(parsed, int | float) else parsed


@cache
def method_option(command: str | None) -> list[click.Option]:
    choice = click.Choice(list(UNFOLDING_METHODS))
    option = click.Option(
        ["-m", "--method"], type=choice, default=DEFAULT_METHOD, show_default=True
    )
    return [] if command == "calibrate" else [option]


@cache
def declared_flags(command: str | None = None) -> list[Flag]:
    if command != "calibrate":
        return [*_option_flags(UNFOLDING_METHODS), *_form_flags(_PREFIXES)]
    kinds: list[Part] = ["measurement", "detector", "spectrum"]
    parts = {kind: _PREFIXES[kind] for kind in kinds}
    return [*_option_flags({"calibration": METHODS["calibration"]}), *_form_flags(parts)]


def _present_flags() -> list[Flag]:
    context = click.get_current_context(silent=True)
    return declared_flags(context.command.name if context else None)


def flag_for(part: str, field: str) -> str | None:
    """The flag that sets a field, if there is one."""
    if field in _HANDWRITTEN_FLAGS:
        return _HANDWRITTEN_FLAGS[field]
    flags = (flag for flag in _present_flags() if (flag.part, flag.field) == (part, field))
    return next((flag.opts[0] for flag in flags), None)


def flag_values(part: Part) -> Json:
    """Those on the command line, by field. A flag given as `none` differs from one left out."""
    context = click.get_current_context()
    return {
        flag.field: context.params[flag.name]
        for flag in context.command.get_params(context)
        if isinstance(flag, Flag)
        and flag.part == part
        and context.get_parameter_source(flag.name) is ParameterSource.COMMANDLINE
    }


def _option_flags(methods: Mapping[str, Method]) -> Iterator[Flag]:
    by_field: dict[str, dict[str, Json]] = {}
    for name, method in methods.items():
        for field, schema in _fields(method.options).items():
            by_field.setdefault(field, {})[name] = schema
    for field, schemas in by_field.items():
        if field not in _HANDWRITTEN_FLAGS:
            takers = "every method" if len(schemas) == len(methods) else ", ".join(schemas)
            section = f"Options of {takers}"
            yield Flag("options", field, field.replace("_", "-"), _merged(schemas), section)


def _merged(by_method: Mapping[str, Json]) -> Json:
    """Methods may give options of one name different meanings, defaults and choices."""
    helps = {method: _help(schema) for method, schema in by_method.items()}
    each = "; ".join(f"{method}: {help}" for method, help in helps.items())
    first, *others = helps.values()
    return {"anyOf": list(by_method.values()), "help": each if set(others) - {first} else first}


def _help(schema: Json) -> str:
    help: str = schema.get("help") or " ".join(schema.get("description", "").split())
    if schema.get("default") is not None:
        help += f"  [default: {str(schema['default']).lower()}]"
    return help


def _choices(variants: list[Json]) -> list[str]:
    """Empty if any variant leaves the value free."""
    lists = [[one["const"]] if "const" in one else one.get("enum", []) for one in variants]
    return list(dict.fromkeys(map(str, chain(*lists)))) if all(lists) else []


def _form_flags(prefixes: Mapping[Part, str]) -> Iterator[Flag]:
    for kind, prefix in prefixes.items():
        for field, schema in _fields(_FORMS[kind]).items():
            if field not in _HANDWRITTEN_FLAGS:
                section = (
                    f"What the {kind.replace('spectrum', 'initial spectrum')}'s files do not say"
                )
                yield Flag(kind, field, prefix + field.replace("_", "-"), schema, section)


def _fields(model: type[BaseModel]) -> dict[str, Json]:
    properties: dict[str, Json] = model.model_json_schema()["properties"]
    return properties


def _variants(schema: Json) -> Iterator[Json]:
    members = schema.get("anyOf") or schema.get("oneOf")
    if members is None:
        yield schema
    for member in members or ():
        yield from _variants(member)


def numbers(text: str) -> Any:
    if text.startswith(("[", "{")):
        return json.loads(text)
    if "=" in text:
        # A name begins after a separator, and its numbers run up to the next name.
        pairs = [item.split("=") for item in re.split(r"[,;](?=[^,;]*=)", text)]
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a name is given twice")
        return {name.strip(): numbers(value) for name, value in pairs}
    if ";" in text:
        return [numbers(part) for part in text.split(";")]
    return [_number(item) for item in text.split(",")] if "," in text else _number(text)


def _number(text: str) -> int | float | None:
    if text.strip().lower() in _NULLS:
        return None
    try:
        return int(text)  # A seed has more digits than a float.
    except ValueError:
        return float(text)
