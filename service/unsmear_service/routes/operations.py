"""``/healthz``, ``/readyz`` and ``/metrics``"""

import asyncio
import logging
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from unsmear import __version__
from unsmear_service.context import Context
from unsmear_service.metrics import Metrics
from unsmear_service.routes.access import Reader
from unsmear_service.routes.common import json_response
from unsmear_service.views import View
from unsmear_worker.errors import DiskFullError, UnavailableError
from unsmear_worker.logs import log
from unsmear_worker.recovery import live_workers

router = APIRouter(tags=["operations"])


class Health(View):
    status: Literal["ok"] = "ok"
    version: str = __version__


class Readiness(View):
    ready: bool
    database: bool
    """It answers, admits one more connection, and takes a write."""
    disk_full: bool
    """The database's disk has too little room. Records can still be read and deleted."""
    broker: bool
    workers: int
    """Those that can take any work, and have reported within one lease."""


@router.get("/healthz")
async def get_health() -> Health:
    """The API process answers."""
    return Health()


@router.get(
    "/readyz",
    response_model=Readiness,
    responses={503: {"model": Readiness, "description": "Something is missing."}},
)
async def get_readiness(request: Request) -> Response:
    """A job could be stored and run now."""
    context: Context = request.app.state.context
    workers, fault = 0, None
    try:
        workers = await asyncio.to_thread(live_workers, context.database)
        await asyncio.to_thread(context.database.probe)
    except UnavailableError as error:
        log("not ready", logging.WARNING, cause=str(error))
        fault = error
    broker = await asyncio.to_thread(context.waker.broker_answers)
    ready = not fault and workers > 0 and broker and context.warm.is_set()
    state = Readiness(
        ready=ready,
        database=not fault,
        disk_full=isinstance(fault, DiskFullError),
        broker=broker,
        workers=workers,
    )
    return json_response(state, 200 if ready else 503)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(caller: Reader) -> Response:
    """For Prometheus: totals of the whole server, which name no project."""
    return Response(generate_latest(Metrics(caller.context)), media_type=CONTENT_TYPE_LATEST)
