"""Computing one claimed step, and storing what comes of it."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from cachetools import LRUCache

from unsmear.foundation.errors import InputError
from unsmear.foundation.packing import pack
from unsmear.methods.registry import plan
from unsmear.methods.task import AnyTask
from unsmear.results.result import DetectorResult, JobResult
from unsmear_worker import records, result_format, scheduling
from unsmear_worker.broker import Waker
from unsmear_worker.claims import Claim, ClaimLostError, Success
from unsmear_worker.database import OUTAGE_RETRIES, Database
from unsmear_worker.errors import NotFoundError, UnavailableError
from unsmear_worker.input_store import InputCache
from unsmear_worker.jobs import Figures
from unsmear_worker.logs import log
from unsmear_worker.uploads import new_upload_id

_KEPT_TASKS = 3
P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class RunningStep:
    """A step in progress, as the heartbeat sees it."""

    claim: Claim
    started: float = field(default_factory=time.monotonic)
    started_computing: float = field(default_factory=time.process_time)
    fraction: float = 0.0
    stage: str = "starting"
    moved_to: scheduling.Lane = scheduling.Lane.SHORT
    abandoned: bool = False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def processor_seconds(self) -> float:
        """Unlike ``seconds``, these do not grow because the machine or the database is slow."""
        return time.process_time() - self.started_computing

    def move_to(self, lane: scheduling.Lane, waker: Waker) -> None:
        """Raises if the step had to go back into the queue for that."""
        if lane <= max(self.claim.step.lane, self.moved_to):
            return
        if not self.claim.move_to(lane, self.seconds):
            log("step left a lane that it overran", job_id=self.claim.job_id, lane=lane.name)
            waker.wake(lane)
            raise ClaimLostError
        self.moved_to = lane

    def progress(self, fraction: float, stage: str) -> None:
        """Raises once the step has been abandoned."""
        if self.abandoned:
            raise ClaimLostError
        self.fraction, self.stage = float(fraction), stage

    def despite_outage(self, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Sit out a database outage, which is no reason to throw work away."""
        with suppress(UnavailableError):  # Setting up the retries costs more than most actions.
            self.progress(self.fraction, self.stage)
            return action(*args, **kwargs)
        retries = OUTAGE_RETRIES.copy(before=lambda _: self.progress(self.fraction, self.stage))
        return retries(action, *args, **kwargs)

    def fail(self, code: str, detail: str) -> None:
        self.claim.fail(code, detail, self.seconds)
        log("job failed", logging.WARNING, job_id=self.claim.job_id, code=code)


@dataclass
class _Planned:
    task: AnyTask
    fitted: object = None


class Runner:
    def __init__(self, database: Database, waker: Waker) -> None:
        self._inputs = InputCache(database)
        self._waker = waker
        self._planned: LRUCache[str, _Planned] = LRUCache(_KEPT_TASKS)

    def run(self, run: RunningStep) -> None:
        try:
            if failure := self._attempt(run):
                self._planned.pop(run.claim.job_id, None)
                run.despite_outage(run.fail, *failure)
        except (ClaimLostError, NotFoundError):
            self._planned.pop(run.claim.job_id, None)
            log("work dropped", job_id=run.claim.job_id)

    def drop_tasks(self) -> None:
        """Free the memory of planned tasks."""
        self._planned.clear()

    def _attempt(self, run: RunningStep) -> tuple[str, str] | None:
        """The code and the cause, if the job fails."""
        perform = {
            "plan": self._adopt_plan,
            "start": self._start,
            "chunks": self._chunks,
            "finish": self._finish,
        }
        try:
            perform[run.claim.step.kind](run, self._plan(run))
        except (ClaimLostError, NotFoundError):
            raise
        except InputError as error:
            return "invalid-input", str(error)
        except MemoryError:
            return "out-of-memory", "the job needs more memory than its worker has"
        except Exception as error:
            log("step raised an error", logging.ERROR, trace=True, job_id=run.claim.job_id)
            return "internal-error", f"{type(error).__name__} in Unsmear; the worker's log has more"
        return None

    def _plan(self, run: RunningStep) -> _Planned:
        claim = run.claim
        if claim.job_id not in self._planned:
            request = run.despite_outage(self._inputs.open_request, claim.project, claim.request)
            self._planned[claim.job_id] = _Planned(plan(request))
        return self._planned[claim.job_id]

    def _adopt_plan(self, run: RunningStep, planned: _Planned) -> None:
        task = planned.task
        scheduling.refuse_if_too_long(task.seconds, run.claim.database.settings)
        request = self._inputs.pack_request(task.request, records.open_request(run.claim.request))
        run.despite_outage(run.claim.store_plan, request, float(task.seconds))
        run.despite_outage(run.move_to, scheduling.first_lane(task), self._waker)
        self._start(run, planned)

    def _start(self, run: RunningStep, planned: _Planned) -> None:
        task = planned.task
        if not scheduling.is_split(task):
            self._succeed(run, task.run(run.progress))
            return
        state = pack(task.fit(lambda part, stage: run.progress(task.fraction_done(part, 0), stage)))
        then = scheduling.chunk_steps(task)
        run.despite_outage(
            run.claim.store_state, state, task.fraction_done(1, 0), run.seconds, then
        )
        self._waker.wake(scheduling.Lane.LONG, len(then) - 1)

    def _chunks(self, run: RunningStep, planned: _Planned) -> None:
        task, step = planned.task, run.claim.step
        if planned.fitted is None:
            stored = run.despite_outage(run.claim.stored_states, fit_only=True)
            planned.fitted = task.unpack_fitted(stored[0])
        chunks: list[object] = []

        def progress(part: float, stage: str) -> None:
            run.progress(task.fraction_done(0, len(chunks) + part), stage)

        for index in range(step.first_chunk, step.first_chunk + step.n_chunks):
            progress(0, "bootstrap")
            chunks.append(task.replicate(planned.fitted, index, progress))
        fraction = task.fraction_done(0, step.n_chunks)
        run.despite_outage(run.claim.store_state, pack(chunks), fraction, run.seconds)

    def _finish(self, run: RunningStep, planned: _Planned) -> None:
        run.progress(0, "finishing")
        task = planned.task
        fitted, *groups = run.despite_outage(run.claim.stored_states, fit_only=False)
        chunks = [chunk for group in groups for chunk in task.unpack_chunks(group)]
        self._succeed(run, task.finish(task.unpack_fitted(fitted), chunks))

    def _succeed(self, run: RunningStep, result: JobResult) -> None:
        job_id = run.claim.job_id
        del self._planned[job_id]
        run.despite_outage(run.claim.succeed, _success(job_id, result), run.seconds)
        log("job succeeded", job_id=job_id, verdict=result.verdict)


def _success(job_id: str, result: JobResult) -> Success:
    fields, figures, detector = result.model_dump(), None, None
    if isinstance(result, DetectorResult):
        fields["detector_id"] = new_upload_id("detector")
        detector = fields["detector_id"], result.detector
    else:
        integrals = {
            name: {k: value for k, value in integral.items() if k != "budget" and value is not None}
            for name, integral in fields["integrals"].items()
        }
        figures = Figures(chi2=result.fit.chi2, p_value=result.fit.p_value, integrals=integrals)
        if result.covariance_factor is not None:
            fields["correlation_url"] = f"/v1/jobs/{job_id}/correlation"
    content, unpacked_size = result_format.encode(fields)
    return Success(content, result.verdict, figures, detector, unpacked_size)
