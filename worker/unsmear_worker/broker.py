"""Celery, whose one message says "there is work". What work, only the database knows."""

import logging
import os
import threading
from contextlib import suppress
from queue import Full, Queue
from typing import Any
from urllib.parse import urlencode

from celery import Celery

from unsmear_worker.logs import log
from unsmear_worker.pipe_transport import send_again
from unsmear_worker.scheduling import Lane
from unsmear_worker.seats import EXTRA_WORKERS
from unsmear_worker.settings import Settings

TASK = "unsmear.drain"
QUEUE = "unsmear"
_MOST_WAKE_UPS = 16  # Further workers find the work when they next look for themselves.
_TIMEOUT_SECONDS = 3


def celery_app(settings: Settings) -> Any:
    # Celery lets these variables overrule its configuration, but they belong to other programs.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("unsmear", fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_connection_timeout=_TIMEOUT_SECONDS,
        broker_channel_error_retry=True,
        **_transport(settings),
    )
    return app


def _transport(settings: Settings) -> dict[str, Any]:
    if settings.broker_url is None:
        if settings.database_url is not None:  # Otherwise the folder is the database's, or is lost.
            settings.make_data_dir()
        return {
            "broker_url": "memory://localhost",  # Without a host, kombu warns at each connection.
            "broker_transport": "unsmear_worker.pipe_transport:Transport",
            "broker_transport_options": {"folder": str(settings.data_dir)},
        }
    timeouts = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
    urls = settings.broker_url.get_secret_value().split(";")  # Celery fails over to later ones.
    return {
        "broker_url": ";".join(_verifying(url, settings) for url in urls),
        "broker_transport_options": timeouts | {"max_retries": 0},
    }


def _verifying(url: str, settings: Settings) -> str:
    """In the URL, since one ``ssl_`` parameter there makes kombu ignore ``broker_use_ssl``."""
    if not url.startswith("rediss://"):
        return url
    checks = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
    checks |= {"ssl_ca_certs": str(settings.ca_file)} if settings.ca_file else {}
    return f"{url}{'&' if '?' in url else '?'}{urlencode(checks)}"


class Waker:
    """Publishes from a thread of its own, so that a slow or absent broker delays no caller."""

    def __init__(self, app: Any) -> None:
        self._app = app
        self._folder = app.conf.broker_transport_options.get("folder", "")
        self._wanted: Queue[None] = Queue(4 * _MOST_WAKE_UPS)
        threading.Thread(target=self._publish, name="waker", daemon=True).start()

    def wake(self, lane: Lane, workers: int = 1) -> None:
        if lane != Lane.SHORT:
            workers += EXTRA_WORKERS  # A machine whose seats are all taken may get that many.
        with suppress(Full):
            for _ in range(min(workers, _MOST_WAKE_UPS)):
                if not send_again(self._folder, QUEUE):
                    self._wanted.put_nowait(None)

    def broker_answers(self) -> bool:
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
        except Exception:
            return False
        return True

    def _publish(self) -> None:
        failing = False
        while True:
            self._wanted.get()
            try:
                self._app.send_task(TASK, queue=QUEUE, ignore_result=True)
                failing = False
            except Exception as error:
                if not failing:
                    log("the broker took no wake-up", logging.WARNING, cause=str(error))
                failing = True
