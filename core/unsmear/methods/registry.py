"""The methods. A new one is a module or folder that declares a ``METHOD``, and a line here."""

from collections.abc import Mapping
from functools import reduce
from importlib import import_module
from operator import or_
from typing import Annotated, Any, TypeVar

from pydantic import Field, GetPydanticSchema, TypeAdapter

from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Input
from unsmear.foundation.packing import unpack
from unsmear.inputs.reference_fields import REFERENCE_FIELDS, reference_field
from unsmear.inputs.request import BaseRequest, InputKind
from unsmear.inputs.sphere_sets import sphere_set
from unsmear.methods.checked import with_checks
from unsmear.methods.method import Method
from unsmear.methods.task import AnyTask
from unsmear.results.result import JobResult

_MODULES = (
    "mlem",
    "entropy",
    "classic.gravel",
    "classic.maxed",
    "classic.bayes",
    "classic.tikhonov",
    "fold",
    "identification",
    "calibration",
)
# Spheres need none of these, so they load on first use, and a command starts sooner.
_LATE_IMPORTS = "interpolate", "ndimage", "optimize", "spatial"

_DECLARED = [import_module(f"unsmear.methods.{module}").METHOD for module in _MODULES]
METHODS: dict[str, Method] = {method.name: method for method in _DECLARED}
UNFOLDING_METHODS = {name: method for name, method in METHODS.items() if method.unfolds}
DEFAULT_METHOD = next(iter(METHODS))

_RESULT_MODELS: Any = reduce(or_, (method.result for method in _DECLARED))
_BY_METHOD = Annotated[_RESULT_MODELS, Field(discriminator="method")]
AnyResult = Annotated[
    JobResult, GetPydanticSchema(lambda _, handler: handler.generate_schema(_BY_METHOD))
]
"""For Pydantic, the union of every method's result."""
_RESULTS: TypeAdapter[JobResult] = TypeAdapter(AnyResult)
T = TypeVar("T")


def choose(by_method: Mapping[str, T], name: object) -> T:
    """The entry for a method that a caller has named."""
    if not isinstance(name, str) or name not in by_method:
        raise InputError("method", f"must be one of {', '.join(by_method)}")
    return by_method[name]


def parse_request(data: Any) -> BaseRequest:
    """Validate a request's form. Whether its parts fit together is for ``plan`` to find."""
    name = data.get("method") if isinstance(data, dict) else getattr(data, "method", None)
    return choose(METHODS, name).request.parse(data)


def parse_result(data: Any) -> JobResult:
    """A result from its JSON tree, or from the bytes that ``to_bytes`` made."""
    return _RESULTS.validate_python(unpack(data) if isinstance(data, bytes) else data)


def plan(request: BaseRequest) -> AnyTask:
    """Check a request whose inputs are objects or built-in names, and lay out its work."""
    method = METHODS[request.method]
    task = method.plan(request.swap_inputs(_built_in))
    return with_checks(task, method, UNFOLDING_METHODS.values()) if method.unfolds else task


def warm_up() -> None:
    """Import and compile everything now, so that no request has to."""
    for name in _LATE_IMPORTS:
        import_module(f"scipy.{name}")
    for method in METHODS.values():
        method.warm_up()


def _built_in(kind: InputKind, value: str | Input) -> Input:
    if not isinstance(value, str):
        return value
    if kind == "detector":
        return sphere_set(value)
    if kind == "spectrum" and (field := reference_field(value)) is not None:
        return field
    hint = f"; built in are {', '.join(REFERENCE_FIELDS)}" * (kind == "spectrum")
    raise InputError("", f"'{value}' is an id, which only a service can look up{hint}")
