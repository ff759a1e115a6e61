"""``unsmear serve`` and ``unsmear worker``: a supervisor, and the processes that it forks."""

import logging
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import NoReturn

from tenacity import RetryCallState, stop_after_delay

import unsmear_service
from unsmear import __version__
from unsmear_service import accounts, warming
from unsmear_service.helpers import HelperPools
from unsmear_service.settings import ServiceSettings
from unsmear_worker.database import OUTAGE_RETRIES, Database, connect
from unsmear_worker.logs import log
from unsmear_worker.migrations import migrate
from unsmear_worker.settings import Settings
from unsmear_worker.supervisor import Child, Supervisor
from unsmear_worker.worker import worker_children

_DATABASE_PATIENCE_SECONDS = 30
_SHORTEST_SAFE_KEY = 16


@contextmanager
def migrated_database(
    settings: Settings, patience: float = 0, *, create: bool = False
) -> Iterator[Database]:
    """The database, migrated. It may be starting at the same time as this process."""

    def report(attempt: RetryCallState) -> None:
        cause = attempt.outcome and attempt.outcome.exception()
        log("waiting for the database", logging.WARNING, cause=str(cause))

    retries = OUTAGE_RETRIES.copy(stop=stop_after_delay(patience), before_sleep=report)
    with closing(retries(connect, settings, create=create)) as database:
        if retries(migrate, database):
            place = None if settings.database_url else str(settings.data_dir.absolute())
            log("found no database, and started an empty one", logging.WARNING, folder=place)
        yield database


def serve(settings: ServiceSettings) -> NoReturn:
    supervisor = Supervisor()
    listener = _listen(settings)
    with migrated_database(settings, _DATABASE_PATIENCE_SECONDS, create=True) as database:
        database.make_shrinkable()
        _admit_administrator(database, settings)
    helpers = HelperPools(settings)
    # First, so that the API imports its libraries while this process warms up the numerics.
    supervisor.start(Child("api", lambda: unsmear_service.api.serve(settings, helpers, listener)))
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log("serving", url=f"http://{host}:{listener.getsockname()[1]}", version=__version__)

    def start(children: list[Child]) -> None:
        for child in children:
            supervisor.start(replace(child, main=partial(_close_then_run, listener, child.main)))

    warming.for_jobs(settings)
    warming.load("unsmear_service.intake", "unsmear_service.outputs", "unsmear_service.batch_table")
    start(worker_children(settings))
    start(helpers.quick.children(yields=False) + helpers.large.children())
    log("ready")
    # Jobs need none of this. A call that does waits at its helper's inbox meanwhile.
    for warm, pool in ((warming.for_files, helpers.files), (warming.for_exports, helpers.exports)):
        try:
            warm()
        except Exception:
            log("a library failed to load, so some formats will fail", logging.ERROR, trace=True)
        start(pool.children())
    start([helpers.spares.child])
    log("warm")
    supervisor.watch()


def work(settings: Settings) -> NoReturn:
    supervisor = Supervisor()
    with migrated_database(settings, _DATABASE_PATIENCE_SECONDS):
        log("working", workers=settings.workers, version=__version__)
    warming.for_jobs(settings)
    for child in worker_children(settings):
        supervisor.start(child)
    log("ready")
    supervisor.watch()


def _listen(settings: ServiceSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _admit_administrator(database: Database, settings: ServiceSettings) -> None:
    if settings.api_key and len(settings.api_key.get_secret_value()) < _SHORTEST_SAFE_KEY:
        log("UNSMEAR_API_KEY is short enough to be guessed", logging.WARNING)
    made = accounts.admit_administrator(database, settings)
    path = settings.data_dir / accounts.KEY_FILE
    if made or (settings.api_key is None and path.exists()):
        log("the administrator's key is in a file", path=str(path))
    if made and sys.stdout.isatty():
        print(f"\n    export UNSMEAR_API_KEY={made}\n", flush=True)


def _close_then_run(listener: socket.socket, main: Callable[[], None]) -> None:
    """A child that kept the port open would hinder the next start."""
    listener.close()
    main()
