"""What the routes of one API process share."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from unsmear_service.connections import OpenCall
from unsmear_service.end_watcher import EndWatcher
from unsmear_service.helpers import HelperPools
from unsmear_service.settings import ServiceSettings
from unsmear_worker.broker import Waker, celery_app
from unsmear_worker.database import connect

P = ParamSpec("P")
T = TypeVar("T")


class Context:
    def __init__(self, settings: ServiceSettings, helpers: HelperPools) -> None:
        self.settings = settings
        self.helpers = helpers
        self.database = connect(settings, "api")
        self.waker = Waker(celery_app(settings))
        self.watcher = EndWatcher(self.database)
        self.calls: set[OpenCall] = set()
        self.answers: Counter[int] = Counter()
        """How many requests got each status."""
        self.warm = asyncio.Event()
        """Set once the helpers have answered."""

    async def look_up(self, read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a function that only reads a few small rows by their keys.

        SQLite's readers wait for nobody, and are done sooner than a thread could take over.
        """
        if self.settings.database_url is None:
            return read(*args, **kwargs)
        return await asyncio.to_thread(read, *args, **kwargs)
