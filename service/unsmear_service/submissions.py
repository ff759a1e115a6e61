"""The bodies of jobs and batches: the core's requests, with a few fields more."""

from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, create_model, model_validator

from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model
from unsmear.inputs.request import BaseRequest, MeasurementOrId
from unsmear.inputs.survey import Survey
from unsmear.methods.method import Method
from unsmear.methods.registry import METHODS, UNFOLDING_METHODS

MAX_BATCH = 1000


class Submission(Model):
    """What only a service can do for a job."""

    expires_after: Annotated[float, Field(ge=1, le=1e10, strict=True)] | None = None
    """Delete the job this many seconds after it ends."""
    callback_url: Annotated[str, StringConstraints(max_length=2000)] | None = None
    """Where to post a signed message when the job ends. The administrator must allow its host."""


class BatchSubmission(Submission):
    measurements: (
        Annotated[list[MeasurementOrId], Field(min_length=1, max_length=MAX_BATCH, fail_fast=True)]
        | None
    ) = None
    """Each becomes a job: an id, or the object. Give this or `survey`."""
    survey: Survey | None = None
    """What `POST /v1/surveys` gave. A position that cannot be used costs none of the others."""

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if (self.measurements is None) == (self.survey is None):
            raise InputError("measurements", "give exactly one of 'measurements' and 'survey'")
        return self


def _job_model(method: Method) -> type[Submission]:
    request = method.request
    bases: tuple[type[Any], ...] = (Submission, request)
    titled: Any = (request.model_fields["method"].annotation, Field(title=method.title))
    name = request.__name__.replace("Request", "Job")
    return create_model(name, __base__=bases, __doc__=request.__doc__, method=titled)


def _batch_model(request: type[BaseRequest]) -> type[BatchSubmission]:
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in request.model_fields.items()
        if name not in {"measurement", "inputs"}
    }
    name = request.__name__.replace("Request", "Batch")
    return create_model(name, __base__=BatchSubmission, __doc__=request.__doc__, **fields)


JOB_SUBMISSIONS = {name: _job_model(method) for name, method in METHODS.items()}
BATCH_SUBMISSIONS = {
    name: _batch_model(method.request) for name, method in UNFOLDING_METHODS.items()
}


def request_of(submission: Submission, **more: Any) -> BaseRequest:
    """The core's part of a submission."""
    fields = vars(submission)
    model = METHODS[fields["method"]].request
    given = {name: fields[name] for name in submission.model_fields_set & model.model_fields.keys()}
    if more:
        return model.parse(given | more)
    # With its defaults too, of which Pydantic would otherwise make deep copies.
    return model.model_construct(set(given), **{name: fields[name] for name in model.model_fields})
