"""Every way in which a call can fail, as RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from unsmear.foundation.errors import InputError
from unsmear.foundation.questions import Question
from unsmear_worker import errors

TYPE_PREFIX = "urn:unsmear:problem:"
MEDIA_TYPE = "application/problem+json"
PROBLEM_TYPES = {
    "bad-request": (400, "The request is malformed"),
    "unauthorized": (401, "A valid key is needed"),
    "forbidden": (403, "This key may not do that"),
    "storage-full": (403, "The project's storage quota is used up"),
    "not-found": (404, "Not found"),
    "method-not-allowed": (405, "Method not allowed"),
    "stalled": (408, "The body stopped coming"),
    "conflict": (409, "That is not possible in the present state"),
    "result-not-ready": (409, "The job has not ended yet"),
    "result-never": (409, "The job ended without a result"),
    "too-large": (413, "The body is too large"),
    "unsupported-encoding": (415, "The body's encoding is not supported"),
    "invalid-input": (422, "The input cannot be used"),
    "queue-full": (429, "The project has too many jobs queued"),
    "rate-limit": (429, "The project sends too many requests"),
    "internal-error": (500, "Internal error"),
    "unavailable": (503, "The service is unavailable for now"),
}
JOB_FAILURES = {
    "invalid-input": PROBLEM_TYPES["invalid-input"][1],
    "internal-error": PROBLEM_TYPES["internal-error"][1],
    "out-of-memory": "The job ran out of memory",
    "time-limit": "The job ran out of time",
    "worker-lost": "The job's workers kept dying",
}
_STORE_ERRORS: dict[type[Exception], str] = {
    errors.NotFoundError: "not-found",
    errors.ConflictError: "conflict",
    errors.QueueFullError: "queue-full",
    errors.StorageFullError: "storage-full",
}
_HEADERS = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "stalled": {"Connection": "close"},
    "queue-full": {"Retry-After": "5"},
    "unavailable": {"Retry-After": "2"},
    "result-not-ready": {"Retry-After": "1"},
}


class FieldError(BaseModel):
    field: str
    message: str
    question: Question | None = None


class Failure(BaseModel):
    """What went wrong. Programs should look at `type`."""

    type: str
    title: str
    detail: str


class ProblemDocument(Failure):
    """An RFC 9457 problem document."""

    status: int
    errors: list[FieldError] | None = None


class ApiError(Exception):
    def __init__(
        self,
        code: str,
        detail: str,
        headers: Mapping[str, str] | None = None,
        faults: Sequence[InputError] = (),
    ) -> None:
        super().__init__(code, detail, headers, faults)
        self.code = code
        self.detail = detail
        self.faults = faults
        self.headers = _HEADERS.get(code, {}) | dict(headers or {})

    def document(self) -> ProblemDocument:
        status, title = PROBLEM_TYPES[self.code]
        faults = [
            FieldError(field=_text(f.field), message=_text(f.cause), question=f.question)
            for f in self.faults
        ]
        return ProblemDocument(
            type=TYPE_PREFIX + self.code,
            title=title,
            status=status,
            detail=_text(self.detail),
            errors=faults or None,
        )


def invalid(*faults: InputError) -> ApiError:
    return ApiError("invalid-input", str(faults[0]), faults=faults)


def as_api_error(error: Exception) -> ApiError | None:
    """``None`` for an error that nobody foresaw."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, InputError):
        return invalid(error)
    if isinstance(error, errors.UnavailableError):
        # Its message may name the database's host, which is for the log alone.
        return ApiError("unavailable", "the database cannot be reached, or its disk is full")
    code = _STORE_ERRORS.get(type(error))
    return ApiError(code, str(error)) if code else None


def _text(message: str) -> str:
    """Messages quote the caller's input, which may be long, or not even Unicode."""
    return message[:2000].encode(errors="replace").decode()
