"""The application, and the chores that it does in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import Route

from unsmear import __version__
from unsmear_service import middleware, openapi, web
from unsmear_service.callbacks import CallbackSender
from unsmear_service.context import Context
from unsmear_service.helpers import ping
from unsmear_service.routes import batches, jobs, operations, projects, surveys, uploads
from unsmear_service.routes.access import end_calls_of_revoked_keys
from unsmear_worker.errors import UnavailableError
from unsmear_worker.logs import log
from unsmear_worker.parts import erase_one
from unsmear_worker.retention import Retention

_THREADS = 12
_CHORE_SECONDS = 1.0
_DESCRIPTION = """Recovers the true spectrum from what a detector measured.

Press **Authorize** and enter a key. Then post a job with `Prefer: wait=30` to get its result in the
same call. Errors are RFC 9457 problem documents that name the field and the cause."""


def create_app(context: Context) -> FastAPI:
    app = FastAPIOffline(
        title="Unsmear",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        lifespan=partial(_lifespan, context),
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    app.state.context = context
    app.add_middleware(middleware.RequestMiddleware, context=context)
    for error in (HTTPException, RequestValidationError):
        app.add_exception_handler(error, middleware.handle)
    resources = [
        jobs.router,
        batches.router,
        surveys.router,
        *map(uploads.router_for, uploads.PLURALS),
    ]
    for router in (*resources, projects.router, operations.router):
        app.include_router(router)
    # Ahead of the framework's route, which would build the document on the event loop.
    document = cache(lambda: openapi.document(app))

    def describe(request: Request) -> Response:
        content = openapi.served_below(request.scope["root_path"], document())
        return Response(content, media_type="application/json")

    app.router.routes.insert(0, Route("/openapi.json", describe))
    web.mount(app)
    return app


@asynccontextmanager
async def _lifespan(context: Context, _: FastAPI) -> AsyncIterator[None]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    context.watcher.start()
    callbacks = CallbackSender(context.database, context.settings)
    erase = partial(asyncio.to_thread, erase_one, context.database)
    expire = partial(_expire, Retention(context.database, context.settings.retention_days))
    tidy = partial(asyncio.to_thread, context.database.tidy)
    revoke = partial(end_calls_of_revoked_keys, context)
    chores = [_repeat(callbacks.send_due), *map(_repeat, (expire, erase, tidy, revoke))]
    tasks = [asyncio.create_task(work) for work in (_await_helpers(context), *chores)]
    yield
    for task in tasks:
        task.cancel()


async def _await_helpers(context: Context) -> None:
    try:
        await context.helpers.quick.call("", None, ping)
    finally:
        context.warm.set()


async def _expire(retention: Retention) -> bool:
    removed = await asyncio.to_thread(retention.remove_expired)
    for job_id in removed:
        log("job expired", job_id=job_id)
    return bool(removed)


async def _repeat(chore: Callable[[], Awaitable[bool]]) -> None:
    """A chore returns whether there may be more to do at once."""
    while True:
        try:
            while await chore():
                pass
        except UnavailableError:
            pass
        except Exception:
            log("chore failed", logging.ERROR, trace=True)
        await asyncio.sleep(_CHORE_SECONDS)
