"""One HTTP call, repeated while the failure is of a kind that passes."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, cast

import httpx
import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from unsmear_client.answers import Json
from unsmear_client.errors import ApiError, BadInputError, ClientError, UnreachableError

_UNAVAILABLE = {502, 503, 504}
_TRANSIENT = {429, *_UNAVAILABLE}
_BAD_INPUT = {400, 413, 415, 422}
_BACKOFF = wait_random_exponential(multiplier=0.1, max=5)
_CONNECT_SECONDS = 10.0


class Transport:
    def __init__(self, url: str, api_key: str, timeout: float, retry_seconds: float) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise ClientError(f"the server's URL must start with http:// or https://, not '{url}'")
        # httpx would quote an illegal header, and so the key, in its error.
        if not (api_key.isascii() and api_key.isprintable()):
            raise ClientError("the API key holds characters that no key has")
        try:
            self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {api_key}"})
        except httpx.InvalidURL as error:
            raise ClientError(f"the server's URL is not valid: {error}") from None
        self.timeout = timeout
        self.retry_seconds = retry_seconds

    def json(self, method: str, path: str, **request: Any) -> Json:
        try:
            return cast(Json, orjson.loads(self.send(method, path, **request).content))
        except orjson.JSONDecodeError:
            raise self._unreachable("its answer is not JSON, so it is no Unsmear server") from None

    def send(self, method: str, path: str, *, wait: int = 0, **request: Any) -> httpx.Response:
        """With ``wait``, the server waits up to that many seconds for the work to end."""
        timeout = httpx.Timeout(self.timeout + wait, connect=min(self.timeout, _CONNECT_SECONDS))
        prepared = self.http.build_request(method, f"/v1/{path}", timeout=timeout, **request)
        if wait:
            prepared.headers["Prefer"] = f"wait={wait}"
        # Counted from the first failure, since waiting for a job may have taken longer than that.
        deadline = cache(lambda: time.monotonic() + self.retry_seconds)
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            wait=lambda state: max(_BACKOFF(state), _retry_after(state)),
            stop=lambda state: time.monotonic() + state.upcoming_sleep > deadline(),
            reraise=True,
        )
        try:
            return retrying(lambda: self.http.send(prepared).raise_for_status())
        except httpx.TransportError as error:
            raise self._unreachable(str(error) or type(error).__name__) from None
        except httpx.HTTPStatusError as error:
            raise self._refusal(error.response) from None

    def _refusal(self, answer: httpx.Response) -> ClientError:
        status = answer.status_code
        problem = {"title": f"HTTP {status} {answer.reason_phrase}"}
        # A proxy in front of the server answers in HTML.
        with suppress(ValueError, TypeError):
            problem |= orjson.loads(answer.content)
        refusal = (BadInputError if status in _BAD_INPUT else ApiError)(status, problem)
        return self._unreachable(str(refusal)) if status in _UNAVAILABLE else refusal

    def _unreachable(self, cause: str) -> UnreachableError:
        url = self.http.base_url.copy_with(userinfo=b"")
        return UnreachableError(f"cannot use the server at {url}: {cause}")


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in _TRANSIENT
    return isinstance(error, httpx.TransportError)


def _retry_after(state: RetryCallState) -> float:
    answer = getattr(state.outcome and state.outcome.exception(), "response", None)
    return retry_after(answer) if answer else 0.0


def retry_after(answer: httpx.Response) -> float:
    """In seconds. The header gives either those or a date."""
    header = answer.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    return 0.0
