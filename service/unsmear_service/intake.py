"""Checking and storing what callers send. All of it runs in a helper."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import TypeVar

import orjson
from sqlalchemy import Table

from unsmear import formats
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Input
from unsmear.inputs.reference_fields import REFERENCE_FIELDS, reference_field
from unsmear.inputs.request import INPUT_MODELS, BaseRequest, InputKind
from unsmear.inputs.sphere_sets import SPHERE_SETS, sphere_set
from unsmear.inputs.survey import Refusal
from unsmear.methods.registry import choose, plan
from unsmear_service.batch_table import survey_record
from unsmear_service.bodies import Body, read_form, read_json, read_model
from unsmear_service.callbacks import check_url
from unsmear_service.helpers import HelperContext
from unsmear_service.submissions import BATCH_SUBMISSIONS, JOB_SUBMISSIONS, Submission, request_of
from unsmear_worker import jobs, schema, uploads
from unsmear_worker.errors import NotFoundError
from unsmear_worker.logs import log
from unsmear_worker.scheduling import SHORT_SECONDS, Lane, first_lane, lane_for, refuse_if_too_long

_QUICK_INPUT_BYTES = 2**20
_CHEAP_BINNING_SECONDS = 0.1
_BINNING_SECONDS_IN_A_CALL = 1.0
S = TypeVar("S", bound=Submission)


@dataclass(frozen=True)
class Receipt:
    id: str
    lanes: list[Lane]
    """Of the jobs that were added: none, if the idempotency key had been used."""


class _NotQuickError(Exception):
    pass


class _Planner:
    """Plans a job in full, and so finds all its faults, unless that means much binning."""

    def __init__(self, helper: HelperContext, project: str, *, quick: bool = False) -> None:
        self._helper = helper
        self._project = project
        self._quick = quick
        self._binning_allowance = _BINNING_SECONDS_IN_A_CALL
        self._found: dict[tuple[InputKind, str], Input] = {}

    def new_job(self, request: BaseRequest, *, in_batch: bool = False) -> jobs.NewJob:
        request = request.swap_inputs(self._resolve)
        measurement = getattr(request, "measurement", None)
        if in_batch and measurement is not None and measurement.labels:
            request = request.replace(labels=request.labels | measurement.labels)
        binning = 0.0 if self._quick else _check_binning(request)
        planned = binning <= min(_CHEAP_BINNING_SECONDS, self._binning_allowance)
        given = request
        if planned:
            self._binning_allowance -= binning
            task = plan(request)
            request, seconds, lane = task.request, float(task.seconds), first_lane(task)
        else:
            request.input_notes()
            seconds = binning + SHORT_SECONDS  # Of the unfolding, nothing is known yet.
            lane = lane_for(seconds)
        refuse_if_too_long(seconds, self._helper.settings)
        return jobs.NewJob(
            method=request.method,
            labels=request.labels,
            measurement_name=measurement and measurement.name,
            request=self._helper.inputs.pack_request(request, given),
            seconds=seconds,
            lane=lane,
            planned=planned,
        )

    def _resolve(self, kind: InputKind, value: str | Input) -> str | Input:
        if self._quick and kind == "simulation":
            raise _NotQuickError  # Even the check passes over its events.
        if not isinstance(value, str):
            return value
        if kind == "detector" and value in SPHERE_SETS:
            return sphere_set(value)
        if kind == "spectrum" and (field := reference_field(value)) is not None:
            return field
        if (kind, value) not in self._found:
            try:
                row = uploads.find(self._helper.database, self._project, kind, value)
                if self._quick and row["size"] > _QUICK_INPUT_BYTES:
                    raise _NotQuickError
                self._found[kind, value] = self._helper.inputs.load(
                    row["project"], kind, row["digest"]
                )
            except NotFoundError:
                names = {"detector": SPHERE_SETS, "spectrum": REFERENCE_FIELDS}.get(kind)
                hint = f"; built in are {', '.join(names)}" if names else ""
                raise InputError("", f"this project has no {kind} '{value}'{hint}") from None
        return self._found[kind, value]


def _check_binning(request: BaseRequest) -> float:
    """The API's own process imports this module too, and has no use for the clustering."""
    from unsmear.simulation.identify import check_simulations

    return check_simulations(request)


def submit_job(
    helper: HelperContext, project: str, body: Body, key: str | None, quick: bool
) -> Receipt | None:
    """``None`` if a ``quick`` helper finds that the job has a simulation or a large upload."""
    submission = _read_submission(helper, body, JOB_SUBMISSIONS)
    options, earlier = _service_options(helper, schema.jobs, project, submission, key)
    if earlier:
        return Receipt(earlier, [])
    try:
        job = _Planner(helper, project, quick=quick).new_job(request_of(submission))
    except _NotQuickError:
        return None
    job_id, is_new = jobs.submit(helper.database, project, [job], options)
    log("job submitted", job_id=job_id, project=project, method=job.method)
    return Receipt(job_id, [job.lane] * is_new)


def submit_batch(helper: HelperContext, project: str, body: Body, key: str | None) -> Receipt:
    submission = _read_submission(helper, body, BATCH_SUBMISSIONS)
    options, earlier = _service_options(helper, schema.batches, project, submission, key)
    if earlier:
        return Receipt(earlier, [])
    planner = _Planner(helper, project)
    shared = request_of(submission, measurement="each in turn")

    def job_for(measurement: str | Input) -> jobs.NewJob:
        return planner.new_job(
            shared.model_copy(update={"measurement": measurement}), in_batch=True
        )

    members: list[jobs.NewJob] = []
    if survey := submission.survey:
        planned = survey.planned(job_for)
        members = [job for job in planned if not isinstance(job, Refusal)]
        options = replace(options, survey=survey_record(survey.name, shared.labels, planned))
    for index, measurement in enumerate(submission.measurements or ()):
        try:
            members.append(job_for(measurement))
        except InputError as error:
            field = re.sub(r"^measurement\b", f"measurements.{index}", error.field)
            where = f" (with measurements.{index})" * (field == error.field and index > 0)
            raise InputError(field, error.cause + where) from None
    batch_id, is_new = jobs.submit(helper.database, project, members, options, schema.batches)
    log("batch submitted", batch_id=batch_id, project=project, jobs=len(members))
    return Receipt(batch_id, [job.lane for job in members] * is_new)


def upload(helper: HelperContext, project: str, kind: InputKind, body: Body, shared: bool) -> str:
    if body.is_form:
        value = formats.read(kind, *read_form(helper, body))
    else:
        value = read_model(helper, body, INPUT_MODELS[kind])
    return uploads.create(helper.database, project, kind, value, shared)


def _read_submission(helper: HelperContext, body: Body, models: dict[str, type[S]]) -> S:
    tree = read_json(helper, body)
    return choose(models, tree.get("method")).parse(tree)


def _service_options(
    helper: HelperContext, table: Table, project: str, submission: Submission, key: str | None
) -> tuple[jobs.ServiceOptions, str | None]:
    """With the id that the idempotency key has, which stands even if its uploads are gone."""
    fingerprint = None if key is None else _fingerprint(submission)
    options = jobs.ServiceOptions(
        submission.expires_after, submission.callback_url, key, fingerprint
    )
    if key is not None:
        with helper.database.read() as connection:
            if earlier := jobs.submitted_before(connection, table, project, options):
                return options, earlier
    if submission.callback_url is not None:
        check_url(submission.callback_url, helper.settings)
    return options, None


def _fingerprint(submission: Submission) -> str:
    """The same for any spacing and order of keys, and after a release that adds options."""
    tree = submission.model_dump(exclude_unset=True)
    flags = orjson.OPT_SORT_KEYS | orjson.OPT_SERIALIZE_NUMPY
    return hashlib.sha256(orjson.dumps(tree, option=flags)).hexdigest()
