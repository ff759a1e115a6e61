"""A client for an Unsmear server. It talks HTTP only, and computes nothing itself."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unsmear_client.answers import Batch as Batch
    from unsmear_client.answers import Job as Job
    from unsmear_client.answers import Result as Result
    from unsmear_client.client import Client as Client
    from unsmear_client.errors import ApiError as ApiError
    from unsmear_client.errors import BadInputError as BadInputError
    from unsmear_client.errors import ClientError as ClientError
    from unsmear_client.errors import JobFailedError as JobFailedError
    from unsmear_client.errors import UnreachableError as UnreachableError
    from unsmear_client.errors import WaitTimeoutError as WaitTimeoutError

_NAMES = {
    "answers": ["Batch", "Job", "Result"],
    "client": ["Client"],
    "errors": [
        "ApiError",
        "BadInputError",
        "ClientError",
        "JobFailedError",
        "UnreachableError",
        "WaitTimeoutError",
    ],
}
__all__ = [name for names in _NAMES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Import on first use: the commands live in this package, and their help needs no httpx."""
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
