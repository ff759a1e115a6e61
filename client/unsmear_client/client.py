"""The calls of the HTTP API as methods."""

import io
import math
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self
from urllib.parse import quote

import numpy as np

from unsmear_client.answers import Batch, Floats, Job, Json, Result, Status
from unsmear_client.encoding import (
    File,
    InputKind,
    Source,
    Upload,
    as_event_file,
    form_fields,
    input_fields,
    named_contents,
    request_fields,
    to_json,
)
from unsmear_client.errors import ClientError, JobFailedError, WaitTimeoutError
from unsmear_client.histograms import histograms_in
from unsmear_client.transport import Transport

Progress = Callable[[float, str], None]
"""Takes the fraction that is done, and the name of the stage."""

_COLLECTIONS = {
    "detector": "detectors",
    "measurement": "measurements",
    "simulation": "simulations",
    "spectrum": "spectra",
}
_REQUEST_FIELDS = (
    *("method", "detector", "simulation", "measurement", "measurements", "inputs", "survey"),
    *("labels", "expires_after", "callback_url"),
)
_JSON = {"Content-Type": "application/json"}
_LONG_WAIT = 25  # seconds; proxies commonly cut a silent connection at 30 or 60.


class Client:
    """A connection to a server, which threads may share.

    ``url`` and ``api_key`` default to ``UNSMEAR_URL`` and ``UNSMEAR_API_KEY``. A call that finds
    the server down or busy is repeated for ``retry_seconds``; ``timeout`` bounds each attempt.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 120,
        retry_seconds: float = 60,
    ) -> None:
        url = url or os.environ.get("UNSMEAR_URL", "")
        api_key = (api_key or os.environ.get("UNSMEAR_API_KEY", "")).strip()
        if not url:
            raise ClientError("no server is named: set UNSMEAR_URL")
        if not api_key:
            raise ClientError("the server needs a key: set UNSMEAR_API_KEY")
        self._transport = Transport(url, api_key, timeout, retry_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    def unfold(
        self,
        detector: Source = None,
        measurement: Source = None,
        *,
        timeout: float | None = None,
        progress: Progress | None = None,
        **request: Any,
    ) -> Result:
        """``submit``, and then wait for the ``result``."""
        deadline = _deadline(timeout)
        job = self.submit(detector, measurement, wait=_next_wait(deadline, progress), **request)
        return self.result(job, timeout=deadline - time.monotonic(), progress=progress)

    def submit(
        self,
        detector: Source = None,
        measurement: Source = None,
        *,
        method: str = "mlem-bs",
        simulation: Source = None,
        labels: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
        wait: int = 0,
        **options: Any,
    ) -> Job:
        """Start a job. Other keywords are options, `inputs`, `expires_after` or `callback_url`."""
        pair = {"detector": detector, "simulation": simulation, "measurement": measurement}
        request = _request(method=method, **pair, labels=labels, **options)
        return self.submit_request(request, idempotency_key=idempotency_key, wait=wait)

    def submit_request(
        self, request: Mapping[str, Any], *, idempotency_key: str | None = None, wait: int = 0
    ) -> Job:
        """Start a job from the body of ``POST /v1/jobs``, such as one that ``request`` gave."""
        return Job.from_json(self._post("jobs", request, idempotency_key, wait))

    def submit_batch(
        self,
        detector: Source = None,
        measurements: Iterable[Source] | None = None,
        *,
        survey: Source = None,
        idempotency_key: str | None = None,
        **request: Any,
    ) -> Batch:
        """Start a job for each measurement, or for each usable position of a ``survey``.

        The other keywords are those of ``submit``.
        """
        body = _request(detector=detector, measurements=measurements, survey=survey, **request)
        return Batch.from_json(self._post("batches", body, idempotency_key, 0))

    def read_survey(self, *files: File, **fields: Any) -> Json:
        """The positions in some files or a folder, for ``submit_batch``. Nothing is stored."""
        return self._send_files("surveys", files, fields)

    def read_weighting_curves(self, file: File, **fields: Any) -> Json:
        """The curves in a table, for the option ``weighting_curves``."""
        curves: Json = self._send_files("weighting-curves", [file], fields)["weighting_curves"]
        return curves

    def summary(self, batch: Batch | str, format: str) -> bytes:
        """The summary of a batch that has ended, as `csv`, `xlsx`, `pdf` or `json`."""
        path = _path("batches", batch, "summary")
        return self._transport.send("GET", path, params={"format": format}).content

    def cancel_batch(self, batch: Batch | str) -> Batch:
        return Batch.from_json(self._transport.json("POST", _path("batches", batch, "cancel")))

    def wait_batch(
        self, batch: Batch | str, *, timeout: float | None = None, progress: Progress | None = None
    ) -> Batch:
        """The batch once all its jobs have ended, with each one's verdict and integrals."""
        deadline = _deadline(timeout)
        while not (isinstance(batch, Batch) and batch.ended):
            path, wait = _path("batches", batch), _next_wait(deadline, progress)
            batch = Batch.from_json(self._transport.json("GET", path, wait=wait))
            if progress is not None:
                done = sum(row.status not in {"queued", "running"} for row in batch.rows)
                progress(done / max(len(batch.rows), 1), f"{done} of {len(batch.rows)}")
            if not batch.ended and time.monotonic() >= deadline:
                raise WaitTimeoutError(batch.id, "is still running")
        return batch

    def identify(self, simulation: Source, **options: Any) -> str:
        """Turn a simulation into a stored detector, and give its id."""
        request = _request(method="identification", simulation=simulation, **options)
        return self._made_detector(request)

    def calibrate(self, detector: Source, measurement: Source, **options: Any) -> str:
        """Store the detector as its readings in a known field calibrate it, and give its id."""
        inputs = {"detector": detector, "measurement": measurement}
        return self._made_detector(_request(method="calibration", **inputs, **options))

    def _made_detector(self, request: Json) -> str:
        detector_id: str = self._result_tree(self.wait(self.submit_request(request)))["detector_id"]
        return detector_id

    def job(self, job: Job | str, *, wait: int = 0) -> Job:
        """The job as it is now or, if that comes within ``wait`` seconds, as it ended."""
        return Job.from_json(self._transport.json("GET", _path("jobs", job), wait=wait))

    def wait(
        self, job: Job | str, *, timeout: float | None = None, progress: Progress | None = None
    ) -> Job:
        """The job once it has ended, in whichever way."""
        deadline = _deadline(timeout)
        while not (isinstance(job, Job) and job.ended):
            job = self.job(job, wait=_next_wait(deadline, progress))
            if progress is not None:
                progress(job.fraction, job.stage)
            if not job.ended and time.monotonic() >= deadline:
                raise WaitTimeoutError(job.id, f"is still {job.status}")
        return job

    def result(
        self, job: Job | str, *, timeout: float | None = None, progress: Progress | None = None
    ) -> Result:
        """Wait for an unfolding to end. Raises ``JobFailedError`` unless it succeeded."""
        job = self.wait(job, timeout=timeout, progress=progress)
        tree = self._result_tree(job)
        if "detector_id" in tree:
            raise ClientError(f"{job.id} gave no spectrum, but the detector {tree['detector_id']}")
        return Result.from_json(job.id, tree)

    def download(self, job: Job | str, format: str) -> bytes:
        """A result as `json`, `csv`, `flu`, `png`, `pdf`, `xlsx`, `root` or `hepdata`."""
        path = _path("jobs", job, "result")
        return self._transport.send("GET", path, params={"format": format}).content

    def histograms(self, job: Job | str) -> dict[str, Any]:
        """The spectrum, its covariance and each source's part in it as `hist` objects, by name."""
        return histograms_in(self.download(job, "root"))

    def covariance(self, job: Job | str) -> Floats:
        """Between bins, however many there are."""
        tree = self._transport.json("GET", _path("jobs", job, "correlation"))
        return np.array(tree["covariance"], dtype=np.float64)

    def request(self, job: Job | str) -> Json:
        """The job's request with every option resolved."""
        return self._transport.json("GET", _path("jobs", job, "request"))

    def cancel(self, job: Job | str) -> Job:
        return Job.from_json(self._transport.json("POST", _path("jobs", job, "cancel")))

    def delete(self, job: Job | str) -> None:
        """Remove an ended job, with its result."""
        self._transport.send("DELETE", _path("jobs", job))

    def jobs(
        self, *, status: Status | None = None, labels: Mapping[str, str] | None = None
    ) -> Iterator[Job]:
        """Newest first. Pages are fetched as they are needed."""
        return map(Job.from_json, self._items("jobs", _filters(status=status, labels=labels)))

    def ended(
        self,
        cursor: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        poll_seconds: float | None = None,
    ) -> Iterator[tuple[list[Job], str]]:
        """The jobs that ended after ``cursor``, in that order, a page at a time.

        Each page comes with the cursor to keep once it is dealt with. With ``poll_seconds``, the
        feed is followed for ever.
        """
        while True:
            query = _filters(order="ended", cursor=cursor, labels=labels)
            page = self._transport.json("GET", "jobs", params=query)
            cursor = page["next_cursor"]
            if page["items"]:
                yield [Job.from_json(item) for item in page["items"]], page["next_cursor"]
            if not page["has_more"]:
                if poll_seconds is None:
                    return
                time.sleep(poll_seconds)

    def laboratory(self, **changes: str | None) -> Json:
        """The `name` and `address` on the project's reports, which an administrator may change."""
        path = _path("projects", self._transport.json("GET", "me")["project"])
        body = to_json({f"laboratory_{part}": text for part, text in changes.items()})
        call: Json = {"content": body, "headers": _JSON} if changes else {}
        project = self._transport.json("PATCH" if changes else "GET", path, **call)
        return {part: project[f"laboratory_{part}"] for part in ("name", "address")}

    def store(self, kind: InputKind, source: Source) -> Json:
        """Store an input. The answer is what the server understood, with its ``id``."""
        fields = input_fields(kind, source)
        if event_file := as_event_file(fields):
            return self.upload(kind, event_file[0], **event_file[1])
        body = to_json(fields)
        return self._transport.json("POST", _COLLECTIONS[kind], content=body, headers=_JSON)

    def upload(self, kind: InputKind, /, *files: File, **fields: Any) -> Json:
        """Store an input from files. Keywords are form fields, for what the files do not say."""
        return self._send_files(_COLLECTIONS[kind], files, fields)

    def stored(self, kind: InputKind) -> Iterator[Json]:
        return self._items(_COLLECTIONS[kind], {})

    def delete_stored(self, kind: InputKind, id: str) -> None:
        self._transport.send("DELETE", _path(_COLLECTIONS[kind], id))

    @contextmanager
    def temporary_uploads(self) -> Iterator[Upload]:
        """Gives a function that uploads and returns the id. A job keeps its own copy."""
        made: list[tuple[InputKind, str]] = []

        def upload(kind: InputKind, files: Sequence[File], fields: Mapping[str, Any]) -> str:
            made.append((kind, self.upload(kind, *files, **fields)["id"]))
            return made[-1][1]

        try:
            yield upload
        finally:
            # A leftover is no reason to lose the job's id.
            with suppress(ClientError):
                for kind, id in made:
                    self.delete_stored(kind, id)

    def _send_files(self, path: str, files: Sequence[File], fields: Mapping[str, Any]) -> Json:
        named = (part for file in files for part in named_contents(file))
        # As a stream, a file goes in pieces. Bytes would be copied again after every partial send.
        parts = [("file", (name, io.BytesIO(content))) for name, content in named]
        return self._transport.json("POST", path, files=parts, data=form_fields(fields))

    def _post(self, path: str, request: Mapping[str, Any], key: str | None, wait: int) -> Json:
        headers = _JSON | {"Idempotency-Key": key or str(uuid.uuid4())}
        with self.temporary_uploads() as upload:
            # An upload gets a new id each time, so the caller's own key would meet another body.
            body = to_json(request_fields(request, None if key else upload))
            return self._transport.json("POST", path, content=body, headers=headers, wait=wait)

    def _result_tree(self, job: Job) -> Json:
        if job.status != "succeeded":
            raise JobFailedError(job.id, f"failed: {job.error}" if job.error else "was canceled")
        return job.raw.get("result") or self._transport.json("GET", _path("jobs", job, "result"))

    def _items(self, path: str, query: Json) -> Iterator[Json]:
        while True:
            page = self._transport.json("GET", path, params=query)
            yield from page["items"]
            if page["next_cursor"] is None:
                return
            query = query | {"cursor": page["next_cursor"]}


def _request(**keywords: Any) -> Json:
    request = {name: keywords.pop(name) for name in _REQUEST_FIELDS if name in keywords}
    return {"method": "mlem-bs", **request, "options": keywords}


def _path(collection: str, item: Job | Batch | str, *rest: str) -> str:
    id = item if isinstance(item, str) else item.id
    if not id.strip("."):
        raise ClientError(f"'{id}' is not an id")
    return "/".join([collection, quote(id, safe=""), *rest])


def _filters(labels: Mapping[str, str] | None, **others: str | None) -> Json:
    query: Json = {name: value for name, value in others.items() if value is not None}
    return query | {"label": [f"{key}:{value}" for key, value in (labels or {}).items()]}


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _next_wait(deadline: float, progress: Progress | None) -> int:
    """Whole seconds, as `Prefer` takes them; short when someone watches."""
    return math.ceil(max(0, min(deadline - time.monotonic(), 1 if progress else _LONG_WAIT)))
