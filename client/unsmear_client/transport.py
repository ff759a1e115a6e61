"""One HTTP call, repeated while the failure is of a kind that passes."""

import random
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import orjson

from unsmear_client.errors import ApiError, BadInputError, ClientError, UnreachableError

_UNAVAILABLE = {502, 503, 504}
_TOO_MANY_REQUESTS = 429
_BAD_INPUT = {400, 413, 415, 422}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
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

    def json(self, method: str, path: str, **request: Any) -> Any:
        answer = self.send(method, path, **request)
        try:
            return orjson.loads(answer.content)
        except orjson.JSONDecodeError:
            raise self._unreachable("its answer is not JSON, so it is no Unsmear server") from None

    def send(self, method: str, path: str, *, wait: int = 0, **request: Any) -> httpx.Response:
        """With ``wait``, the server waits up to that many seconds for the work to end."""
        timeout = httpx.Timeout(self.timeout + wait, connect=min(self.timeout, _CONNECT_SECONDS))
        prepared = self.http.build_request(method, f"/v1/{path}", timeout=timeout, **request)
        if wait:
            prepared.headers["Prefer"] = f"wait={wait}"
        give_up_at, backoff = None, _FIRST_PAUSE
        while True:
            # Jitter keeps clients that failed together from coming back together.
            pause = backoff * random.uniform(0.5, 1)
            failure: ClientError
            try:
                answer = self.http.send(prepared)
            except httpx.TransportError as error:
                failure = self._unreachable(str(error) or type(error).__name__)
            else:
                if answer.is_success:
                    return answer
                failure = self._refusal(answer)
                if answer.status_code not in {*_UNAVAILABLE, _TOO_MANY_REQUESTS}:
                    raise failure
                pause = max(pause, _retry_after(answer))
            give_up_at = give_up_at or time.monotonic() + self.retry_seconds
            if time.monotonic() + pause > give_up_at:
                raise failure
            time.sleep(pause)
            backoff = min(2 * backoff, _LONGEST_PAUSE)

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


def _retry_after(answer: httpx.Response) -> float:
    """In seconds. The header gives either those or a date."""
    header = answer.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    return 0.0
