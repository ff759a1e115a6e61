"""What a job has stored, in the forms that callers ask for."""

from typing import Any

import orjson
from sqlalchemy import Table, bindparam, select

from unsmear import exports
from unsmear.errors import InputError
from unsmear.methods import parse_result
from unsmear.packing import unpack
from unsmear.result import Result, correlation_of
from unsmear_service.helpers import Bench
from unsmear_service.views import moment
from unsmear_worker.database import Database
from unsmear_worker.errors import NotFoundError
from unsmear_worker.jobs import Job
from unsmear_worker.schema import requests, results

_CONTENT = {
    table: select(table.c.content).where(table.c.job_id == bindparam("job"))
    for table in (requests, results)
}


def result_json(database: Database, job_id: str) -> bytes:
    """It was validated when it was made, so it goes out as it is."""
    tree = unpack(_stored(database, results, job_id))
    tree.pop("covariance_factor", None)
    return _json(tree)


def export(bench: Bench, job: Job, format: str) -> bytes:
    if format == "json":
        return result_json(bench.database, job["id"])
    options = unpack(_stored(bench.database, requests, job["id"]))["options"]
    record = exports.Record(
        job_id=job["id"],
        labels=job["labels"],
        created_at=moment(job["created_at"]),
        ended_at=moment(job["ended_at"]),
        options=orjson.loads(_json(options)),
    )
    return exports.render(parse_result(_stored(bench.database, results, job["id"])), format, record)


def correlation(bench: Bench, job_id: str) -> bytes:
    result = parse_result(_stored(bench.database, results, job_id))
    covariance = result.covariance() if isinstance(result, Result) else None
    if covariance is None:
        raise InputError("", "only an unfolding with 'bootstrap_ci' has correlations")
    return _json({"correlation": correlation_of(covariance), "covariance": covariance})


def resolved_request(bench: Bench, project: str, job_id: str) -> bytes:
    return bench.inputs.thaw(project, _stored(bench.database, requests, job_id)).to_json()


def _stored(database: Database, table: Table, job_id: str) -> bytes:
    row = database.row(_CONTENT[table], job=job_id)
    if row is None:
        raise NotFoundError("the job has just been deleted")
    return bytes(row["content"])


def _json(tree: Any) -> bytes:
    return orjson.dumps(tree, option=orjson.OPT_SERIALIZE_NUMPY)
