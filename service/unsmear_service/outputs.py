"""What a job has stored, in the forms that callers ask for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Table, bindparam, select

from unsmear import exports
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError
from unsmear.foundation.packing import unpack
from unsmear.methods.registry import plan
from unsmear.results.presentation import present
from unsmear.results.presentation.overlay import overlay
from unsmear.results.result import JobResult, Result, correlation_of
from unsmear_service.accounts import laboratory_of
from unsmear_service.helpers import HelperContext
from unsmear_service.views import JobSummary, as_datetime
from unsmear_worker.database import Database
from unsmear_worker.input_store import InputCache
from unsmear_worker.jobs import JobRow
from unsmear_worker.records import open_result, result_tree
from unsmear_worker.schema import requests, results, steps

Pieces = Iterable[bytes]
"""One JSON document."""
_BAND_ROWS = 256
_BLOCK_BYTES = 2**19
_PLAN_STEP = select(steps.c.kind).filter_by(job_id=bindparam("job"), kind="plan")
_CONTENT = {
    table: select(table.c.content).where(table.c.job_id == bindparam("job"))
    for table in (requests, results)
}


def job_json(database: Database, job: JobRow, root_path: str) -> Pieces:
    """Of a job that has succeeded."""
    return job_with(job, _stored(database, results, job["id"]), root_path)


def job_with(job: JobRow, stored: bytes | None, root_path: str) -> Pieces:
    summary = JobSummary.of(job).model_dump_json().encode()
    result = b"null" if stored is None else _result_json(stored, root_path)
    return summary.removesuffix(b"}"), b',"result":', result, b"}"


def result_json(database: Database, job_id: str, root_path: str) -> Pieces:
    return [_result_json(_stored(database, results, job_id), root_path)]


def _result_json(stored: bytes, root_path: str) -> bytes:
    """It was validated when it was made, so it goes out as it is."""
    tree = result_tree(stored)
    tree |= {name: root_path + url for name, url in tree.items() if name.endswith("_url") and url}
    return _json(tree)


def stored_result(database: Database, job_id: str) -> JobResult:
    return open_result(_stored(database, results, job_id))


def export(helper: HelperContext, job: JobRow, format: str) -> tuple[bytes, str]:
    """The file, and its name."""
    result, record = stored_result(helper.database, job["id"]), record_of(helper.database, job)
    return exports.render(result, format, record), exports.file_name(record, format)


def presented_job(database: Database, job: JobRow, in_full: str | None) -> Pieces:
    """The job as in a list and, once it has succeeded, its `formats` and `presentation`."""
    tree = JobSummary.of(job).model_dump(mode="json")
    if job["status"] == "succeeded":
        result = stored_result(database, job["id"])
        tree["formats"] = exports.formats_for(result)
        shown = present(result, record_of(database, job), in_full)
        tree["presentation"] = orjson.Fragment(shown.to_json())
    return [_json(tree)]


def overlaid(database: Database, first: JobRow, second: JobRow) -> Pieces:
    a, b = (stored_result(database, job["id"]) for job in (first, second))
    if not isinstance(a, Result) or not isinstance(b, Result):
        raise InputError("", "only two unfoldings can be overlaid")
    records = (record_of(database, job) for job in (first, second))
    return [overlay(a, b, *records).to_json()]


def correlation(database: Database, job_id: str) -> Pieces:
    """A band of rows at a time: for 10,000 bins, each matrix takes 800 MB."""
    result = stored_result(database, job_id)
    factor = result.covariance_factor if isinstance(result, Result) else None
    if factor is None:
        raise InputError("bootstrap_ci", "only an unfolding with intervals has correlations")
    bands = [slice(at, at + _BAND_ROWS) for at in range(0, factor.shape[1], _BAND_ROWS)]
    variances = np.concatenate([np.diag(factor[:, band].T @ factor[:, band]) for band in bands])
    yield b'{"correlation":'
    yield from _matrix(
        correlation_of(factor[:, band].T @ factor, variances, band.start) for band in bands
    )
    yield b',"covariance":'
    yield from _matrix(factor[:, band].T @ factor for band in bands)
    yield b"}"


def _matrix(bands: Iterable[Floats]) -> Pieces:
    for index, row in enumerate(chain.from_iterable(bands)):
        yield b"," if index else b"["
        yield _json(np.ascontiguousarray(row))
    yield b"]"


def resolved_request(database: Database, project: str, job_id: str) -> Pieces:
    awaits_plan = database.row(_PLAN_STEP, job=job_id)
    request = InputCache(database).open_request(project, _stored(database, requests, job_id))
    if awaits_plan:
        with suppress(InputError):  # The job is about to fail, and will then say why.
            request = plan(request).request
    # Options that are newer than the job had no part in it.
    return [_json(request.model_dump(exclude_unset=True))]


def in_blocks(helper: HelperContext, pieces: Callable[[Database], Pieces]) -> Iterator[bytes]:
    """The same bytes, in blocks that are worth a message but hold up the API for no time."""
    pending = bytearray()
    for piece in pieces(helper.database):
        for at in range(0, len(piece), _BLOCK_BYTES):
            pending += piece[at : at + _BLOCK_BYTES]
            if len(pending) >= _BLOCK_BYTES:
                yield bytes(pending)
                pending.clear()
    yield bytes(pending)


def record_of(database: Database, job: JobRow) -> exports.Record:
    options = unpack(_stored(database, requests, job["id"]))["options"]
    return exports.Record(
        job_id=job["id"],
        labels=job["labels"],
        created_at=as_datetime(job["created_at"]),
        ended_at=as_datetime(job["ended_at"]),
        options=orjson.loads(_json(options)),
        project=job["project"],
        laboratory=laboratory_of(database, job["project"]),
        number=job["number"],
        measurement_name=job["measurement_name"],
    )


def _stored(database: Database, table: Table, job_id: str) -> bytes:
    row = database.find(_CONTENT[table], "the job has just been deleted", job=job_id)
    return bytes(row["content"])


def _json(tree: Any) -> bytes:
    return orjson.dumps(tree, option=orjson.OPT_SERIALIZE_NUMPY)
