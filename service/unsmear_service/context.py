"""What the routes of one API process share."""

import asyncio
from collections import Counter

from unsmear_service.connections import OpenCall
from unsmear_service.end_watcher import EndWatcher
from unsmear_service.helpers import HelperPools
from unsmear_service.settings import ServiceSettings
from unsmear_worker.broker import Waker, celery_app
from unsmear_worker.database import connect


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
