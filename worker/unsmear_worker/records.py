"""Stored requests, inputs and results as models again, exactly as they were written.

They were validated once, by the release that stored them. Validating them again would let a later,
stricter release lock users out of their own records.
"""

from datetime import datetime
from functools import cache
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel

from unsmear.foundation.models import Input
from unsmear.foundation.packing import pack, unpack
from unsmear.inputs.request import INPUT_MODELS, BaseRequest, InputKind
from unsmear.methods.registry import METHODS
from unsmear.results.result import JobResult
from unsmear_worker import result_format

M = TypeVar("M", bound=BaseModel)
_Form = tuple[type[Any], tuple[Any, ...]]
"""A class that a field may have, and the types of its items."""
_LEFT_OPEN = "left_open"


def open_input(kind: InputKind, packed: bytes) -> Input:
    return _model(INPUT_MODELS[kind], unpack(packed))


def pack_request(planned: BaseRequest, given: BaseRequest) -> bytes:
    """With the names of the options that the caller left open, and planning has settled."""
    before, after = (dict(vars(request)["options"]) for request in (given, planned))
    names = [name for name in before if before[name] is None and after.get(name) is not None]
    return pack(planned.model_dump() | {_LEFT_OPEN: names})


def options_left_open(packed: bytes) -> list[str]:
    """Release 0.1.0 did not record them."""
    return list(unpack(packed).get(_LEFT_OPEN, ()))


def open_request(packed: bytes) -> BaseRequest:
    tree = unpack(packed)
    tree.pop(_LEFT_OPEN, None)
    return _model(METHODS[tree["method"]].request, tree)


def open_result(packed: bytes) -> JobResult:
    tree = result_format.decode(packed)
    return _model(METHODS[tree["method"]].result, tree)


def result_tree(packed: bytes) -> dict[str, Any]:
    """The fields of a result's JSON."""
    return result_format.decode(packed, with_factor=False)


def _model(model: type[M], tree: dict[str, Any]) -> M:
    """Fields that are newer than the record get their defaults."""
    forms = _field_forms(model)
    return model.model_construct(**{name: _value(forms[name], tree[name]) for name in tree})


def _value(forms: list[_Form], value: Any) -> Any:
    for form, items in () if value is None else forms:
        match value:
            case dict() if issubclass(form, BaseModel):
                return _model(form, value)
            case dict() if form is dict:
                inner = _forms(items[1])
                return {key: _value(inner, item) for key, item in value.items()}
            case list() if form is list:
                inner = _forms(items[0])
                return [_value(inner, item) for item in value]
            # MessagePack writes a tuple as a list. One that holds lists was a list of tuples.
            case list() if form is tuple and not any(isinstance(item, list) for item in value):
                return tuple(value)
            case str() if form is datetime:
                return datetime.fromisoformat(value)
    return value


@cache
def _field_forms(model: type[BaseModel]) -> dict[str, list[_Form]]:
    return {name: _forms(field.annotation) for name, field in model.model_fields.items()}


def _forms(annotation: Any) -> list[_Form]:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _forms(arguments[0])
    if origin in (Union, UnionType):
        return [form for member in arguments for form in _forms(member)]
    return [(origin, arguments)] if isinstance(origin, type) else []
