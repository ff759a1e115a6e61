"""One worker process: a Celery consumer that empties the queue, with a heartbeat beside it."""

import logging
import math
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from unsmear.foundation.cores import idle_cores
from unsmear_worker import recovery
from unsmear_worker.broker import QUEUE, TASK, Waker, celery_app
from unsmear_worker.claims import Claim, ClaimLostError, claim_next
from unsmear_worker.database import connect
from unsmear_worker.errors import UnavailableError
from unsmear_worker.logs import log
from unsmear_worker.runner import Runner, RunningStep
from unsmear_worker.scheduling import Lane, lane_reached
from unsmear_worker.seats import EXTRA_WORKERS, Seats
from unsmear_worker.settings import Settings
from unsmear_worker.supervisor import Child

_BEAT_SECONDS = 0.4
_ABANDON_GRACE_SECONDS = 0.6
_STOP_GRACE_SECONDS = 2.0
_LOOKS_PER_LEASE = 5


class Worker:
    def __init__(self, settings: Settings, name: str, seats: Seats, *, extra: bool) -> None:
        self._settings = settings
        self._name = name
        self._seats = seats
        self._extra = extra
        self._database = connect(settings, "worker")
        self._app = celery_app(settings)
        self._waker = Waker(self._app)
        self._runner = Runner(self._database, self._waker)
        self._busy = threading.Lock()
        self._stopping = threading.Event()
        self._time_to_look = threading.Event()
        self._current: RunningStep | None = None
        # Names outlive processes, so whatever is held under this one was a dead predecessor's.
        self._stale_steps: Literal["died", "disconnected"] | None = "died"

    def serve(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())

        def drain() -> None:  # Celery takes neither a method nor a lambda.
            self._on_wake_up()

        self._app.task(drain, name=TASK)
        for duty in (self._heartbeat, self._recover, self._work_unprompted, self._stop_when_asked):
            threading.Thread(target=_exit_on_error, args=[duty], daemon=True).start()
        self._app.WorkController(
            hostname=self._name,
            queues=[QUEUE],
            pool_cls="solo",
            concurrency=1,
            use_eventloop=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()

    def _on_wake_up(self) -> None:
        if self._busy.locked():
            self._waker.wake(Lane.SHORT)  # It was meant for a worker that is free.
        with self._busy:
            _exit_on_error(self._drain)

    def _work_unprompted(self) -> None:
        """Look for work now and then, so that a lost wake-up or broker only costs time."""
        while self._time_to_look.wait():
            self._time_to_look.clear()
            if self._busy.acquire(blocking=False):
                self._drain()
                self._busy.release()

    def _drain(self) -> None:
        passed_on = False
        try:
            if self._stale_steps is not None:
                died = self._stale_steps == "died"
                recovery.requeue_steps_of(self._database, self._name, died=died)
                self._stale_steps = None
            while not self._stopping.is_set() and (
                claim := claim_next(self._database, self._name, self._seats)
            ):
                if claim.step.lane != Lane.SHORT and not passed_on:
                    # The wake-up may have been for a short job, which must not wait for this.
                    self._waker.wake(Lane.SHORT)
                    passed_on = True
                self._run(claim)
        except UnavailableError:
            # A claim may have been committed although its answer was lost.
            self._stale_steps = self._stale_steps or "disconnected"
        self._runner.drop_tasks()

    def _run(self, claim: Claim) -> None:
        # The last resort against code that never lets the heartbeat's thread run.
        signal.alarm(math.ceil(min(self._settings.job_time_limit + 60, 2**30)))
        idle_cores.set(self._seats.idle)
        self._current = RunningStep(claim)
        self._runner.run(self._current)
        self._current = None
        claim.seat.leave()
        signal.alarm(0)

    def _heartbeat(self) -> None:
        while True:
            time.sleep(_BEAT_SECONDS)
            run = self._current
            if run is None or run.seconds < _BEAT_SECONDS / 2 or self._may_go_on(run):
                continue
            run.abandoned = True
            time.sleep(_ABANDON_GRACE_SECONDS)
            if self._current is run:
                log("restarting to drop work that does not stop", job_id=run.claim.job_id)
                os._exit(0)

    def _may_go_on(self, run: RunningStep) -> bool:
        limit = self._settings.job_time_limit
        try:
            if run.claim.renew(run.fraction, run.stage) + run.seconds <= limit:
                run.move_to(lane_reached(run.processor_seconds), self._waker)
                return True
            run.fail("time-limit", f"the job passed the limit of {limit:g} s of computing")
        except UnavailableError:
            return True
        except ClaimLostError:
            pass
        return False

    def _recover(self) -> None:
        reachable = True
        while not self._stopping.is_set():
            try:
                recovery.report_alive(self._database, self._name, extra=self._extra)
                recovery.requeue_abandoned(self._database)
                reachable = True
                self._time_to_look.set()
            except UnavailableError as error:
                if reachable:
                    log("the database is unavailable", logging.ERROR, cause=str(error))
                reachable = False
            time.sleep(self._settings.lease_seconds / _LOOKS_PER_LEASE)

    def _stop_when_asked(self) -> None:
        self._stopping.wait()
        self._busy.acquire(timeout=_STOP_GRACE_SECONDS)
        with suppress(UnavailableError):
            recovery.unregister(self._database, self._name)
        os._exit(0)


def _exit_on_error(duty: Callable[[], None]) -> None:
    """A worker that has lost one of its threads is better replaced than left half alive."""
    try:
        duty()
    except Exception:
        log("worker crashed", logging.ERROR, trace=True)
        os._exit(1)


def worker_children(settings: Settings) -> list[Child]:
    """The workers of one machine. They are all alike: their seats decide what each may take."""
    seats, family = Seats(settings.workers), f"{socket.gethostname()}-{secrets.token_hex(4)}"

    def serve(index: int) -> None:
        Worker(settings, f"worker{index}@{family}", seats, extra=index >= settings.workers).serve()

    count = settings.workers and settings.workers + EXTRA_WORKERS
    return [Child("worker", partial(serve, index), yields=True) for index in range(count)]
