"""A batch's results as the summary of a survey."""

from dataclasses import replace

from sqlalchemy import RowMapping

from unsmear.exports import survey as summaries
from unsmear.results.result import Result
from unsmear.results.survey import PositionResult, SurveyResult
from unsmear_service import outputs
from unsmear_service.api_errors import ApiError
from unsmear_service.batch_table import placed_jobs, refusals
from unsmear_service.helpers import HelperContext
from unsmear_service.views import as_datetime
from unsmear_worker.database import Database
from unsmear_worker.jobs import JobRow

# The summary shows none of these, and a thousand of them would fill the memory.
_LARGE_FIELDS = dict.fromkeys(("correlation", "covariance_factor", "smearing"))


def render(helper: HelperContext, batch: RowMapping, format: str) -> tuple[bytes, str]:
    """The file's content, and its name."""
    database, stated = helper.database, batch["survey"] or {}
    jobs = placed_jobs(database, batch)
    if not jobs:
        raise ApiError("result-never", "the batch's jobs have been deleted")
    found = {index: _position(database, job) for index, job in jobs.items()}
    found |= {r.index: PositionResult(r.name, r.labels, error=r.error) for r in refusals(batch)}
    deleted = PositionResult(None, error="Its job has been deleted.")
    size = stated.get("size") or max(found) + 1
    survey = SurveyResult(stated.get("name"), [found.get(index, deleted) for index in range(size)])
    ends = [job["ended_at"] for job in jobs.values() if job["ended_at"]]
    record = replace(
        outputs.record_of(database, next(iter(jobs.values()))),
        job_id=batch["id"],
        created_at=as_datetime(batch["created_at"]),
        ended_at=as_datetime(max(ends, default=None)),
    )
    return summaries.render(survey, format, record), f"{summaries.file_stem(survey)}.{format}"


def _position(database: Database, job: JobRow) -> PositionResult:
    position = PositionResult(job["measurement_name"], job["labels"], job_id=job["id"])
    if job["status"] != "succeeded":
        return replace(position, error=job["error_detail"] or "Its job was canceled.")
    result = outputs.stored_result(database, job["id"])
    assert isinstance(result, Result)
    return replace(position, result=result.model_copy(update=_LARGE_FIELDS))
