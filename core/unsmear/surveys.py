"""Unfolding every position of a survey, in this process."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.request import BaseRequest
from unsmear.inputs.simulation import Simulation
from unsmear.inputs.survey import Refusal, Survey
from unsmear.methods.registry import DEFAULT_METHOD, UNFOLDING_METHODS, choose, parse_request, plan
from unsmear.methods.task import AnyTask, Progress, ignore_progress
from unsmear.results.result import Result
from unsmear.results.survey import PositionResult, SurveyResult

Fields = Mapping[str, Any]


def unfold_survey(
    detector: str | Fields | Detector | None = None,
    survey: Survey | Fields | Sequence[Fields | Measurement] = (),
    *,
    method: str = DEFAULT_METHOD,
    simulation: Fields | Simulation | None = None,
    labels: Mapping[str, str] | None = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> SurveyResult:
    """Unfold each position. One that cannot be unfolded has an ``error`` in place of a ``result``.

    :param survey: What `unsmear.formats.read_survey` gave, or a list of measurements.
    :param labels: For every position, which adds its own.

    The other parameters are those of `unfold`. If no position can be used, it raises `InputError`.
    """
    choose(UNFOLDING_METHODS, method)
    survey = Survey.parse({"positions": survey} if isinstance(survey, Sequence) else survey)
    pair = {"detector": detector, "simulation": simulation, "measurement": "each position"}
    shared = parse_request({"method": method, **pair, "labels": labels or {}, "options": options})
    return run_survey(shared, survey, progress)[0]


def run_survey(
    shared: BaseRequest, survey: Survey, progress: Progress
) -> tuple[SurveyResult, list[BaseRequest | None]]:
    """With each position's request, which is ``shared`` with that position as its measurement."""

    def request_for(measurement: Measurement) -> BaseRequest:
        labels = shared.labels | (measurement.labels or {})
        # Only the request is kept: a task may hold a copy of the response.
        return plan(shared.replace(measurement=measurement, labels=labels)).request

    planned, done = survey.planned(request_for), list[PositionResult]()
    for position, request in zip(survey.positions, planned, strict=True):
        name, labels = position.name, {**shared.labels, **(position.labels or {})}
        if isinstance(request, Refusal):
            done.append(PositionResult(name, labels, error=request.error))
            continue

        def report(fraction: float, _stage: str, name: str | None = name) -> None:
            stage = f"{len(done) + 1} of {len(planned)}" + f": {name}" * bool(name)
            progress((len(done) + fraction) / len(planned), stage)

        done.append(_run(plan(request), name, labels, report))
    requests = [None if isinstance(request, Refusal) else request for request in planned]
    return SurveyResult(survey.name, done), requests


def _run(
    task: AnyTask, name: str | None, labels: Mapping[str, str], progress: Progress
) -> PositionResult:
    progress(0, "")
    try:
        return PositionResult(name, labels, cast(Result, task.run(progress)))
    except (ValueError, ArithmeticError) as error:
        return PositionResult(name, labels, error=str(error) or type(error).__name__)
