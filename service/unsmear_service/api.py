"""The API process."""

import asyncio
import socket
import sys
from types import FrameType

import uvicorn

from unsmear_service.app import create_app
from unsmear_service.connections import Connection
from unsmear_service.context import Context
from unsmear_service.helpers import HelperPools
from unsmear_service.settings import ServiceSettings


class _Server(uvicorn.Server):
    def __init__(self, context: Context) -> None:
        config = uvicorn.Config(
            create_app(context),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            http=Connection,
            timeout_keep_alive=context.settings.max_stall_seconds,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)
        self._watcher = context.watcher

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        asyncio.get_running_loop().call_soon_threadsafe(self._watcher.release_all)


def serve(settings: ServiceSettings, helpers: HelperPools, listener: socket.socket) -> None:
    # Threads that wait for the database get the interpreter back sooner.
    sys.setswitchinterval(0.001)
    _Server(Context(settings, helpers)).run([listener])
