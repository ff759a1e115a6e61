"""The path under which a proxy offers the server, which it states in ``X-Forwarded-Prefix``."""

import re

from starlette.types import Scope

from unsmear_service.api_errors import ApiError

# It goes into headers and pages, where a leading "//" would name another host.
_PLAIN_PATH = re.compile(r"(/[\w~-][\w.~-]*)*/?", re.ASCII)


def mount_below(scope: Scope, prefix: str) -> None:
    """Make the prefix the request's ``root_path``, whether or not the proxy has cut it off."""
    if not _PLAIN_PATH.fullmatch(prefix):
        raise ApiError("bad-request", "X-Forwarded-Prefix must be a plain path, such as /unsmear")
    scope["root_path"] = root = prefix.removesuffix("/")
    if not scope["path"].startswith(f"{root}/"):
        scope["path"] = root + scope["path"]
