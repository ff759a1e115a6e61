"""A helper's side of a call: it runs one function, within limits on time and memory.

Each call comes as a socket of its own. The helper sends its process id, reads the call, and sends
messages until one is the last. It takes no other call before the API has closed that socket, so
until then the API may kill it to stop the work.
"""

import gc
import logging
import os
import pickle
import resource
import signal
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from unsmear.foundation.errors import InputError
from unsmear_service.api_errors import ApiError, as_api_error
from unsmear_service.settings import ServiceSettings
from unsmear_worker.database import Database, connect
from unsmear_worker.input_store import InputCache
from unsmear_worker.logs import log, request_id

NUMBER = struct.Struct("Q")
"""A process id, or the length of the message that follows."""
_PAGES_IN_USE = Path("/proc/self/statm")


class Message(NamedTuple):
    """A function's outcome. One that returns an iterator first sends a message for each item."""

    value: Any = None
    error: Exception | None = None
    is_last: bool = True


@dataclass
class HelperContext:
    """What a helper works with."""

    settings: ServiceSettings
    file: int | None = None
    """The descriptor that came with the present call."""

    @cached_property
    def database(self) -> Database:
        return connect(self.settings)

    @cached_property
    def inputs(self) -> InputCache:
        return InputCache(self.database)


def serve(settings: ServiceSettings, inbox: socket.socket) -> None:
    """Take one call after another."""
    helper = HelperContext(settings)
    for caller, *files in _calls(inbox):
        _answer(helper, caller, files)
        if files:
            gc.collect()  # An error's traceback is a cycle that holds all that was read.


def serve_by_forking(settings: ServiceSettings, inbox: socket.socket) -> None:
    """Give each call a process that ends with it."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then clears away those that end.
    for caller, *files in _calls(inbox):
        if os.fork() == 0:
            try:
                _answer(HelperContext(settings), caller, files)
            finally:
                os._exit(0)


def _calls(inbox: socket.socket) -> Iterator[list[int]]:
    """The descriptors of each call's socket and, if it has one, its file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        descriptors = socket.recv_fds(inbox, 1, 2)[1]
        yield descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def _answer(helper: HelperContext, caller: int, files: list[int]) -> None:
    helper.file = files[0] if files else None
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, os.dup(caller))
    with suppress(OSError, EOFError, pickle.UnpicklingError), connection:
        connection.sendall(NUMBER.pack(os.getpid()))
        with connection.makefile("rb") as stream:
            request, *call = pickle.load(stream)
        request_id.set(request)
        for message in _messages(helper, *call):
            content = pickle.dumps(message)
            connection.sendall(NUMBER.pack(len(content)) + content)
        connection.recv(1)


def _messages(helper: HelperContext, function: Any, args: Any, kwargs: Any) -> Iterator[Message]:
    try:
        with _capped(helper.settings):
            value = function(helper, *args, **kwargs)
        # Each item has the limits anew, since the time between two is the reader's.
        while isinstance(value, Iterator):
            with _capped(helper.settings):
                item = next(value, None)
            if item is None:
                value = None
            else:
                yield Message(item, is_last=False)
        last = Message(value)
    except MemoryError:
        limit = helper.settings.helper_memory_bytes
        cause = f"needs more than the limit of {limit:,} bytes of memory"
        last = Message(error=InputError("", cause))
    except Exception as error:
        problem = as_api_error(error)
        if problem is None or problem.code == "unavailable":
            log("helper failed", logging.ERROR, trace=problem is None, cause=str(error))
        last = Message(
            error=problem or ApiError("internal-error", "the server's log has the cause")
        )
    yield last


@contextmanager
def _capped(settings: ServiceSettings) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_AS)
    with suppress(FileNotFoundError):  # Only Linux has it.
        in_use = int(_PAGES_IN_USE.read_bytes().split()[0]) * resource.getpagesize()
        limits = [in_use + settings.helper_memory_bytes, *before]
        cap = min(limit for limit in limits if limit != resource.RLIM_INFINITY)
        resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
    # The alarm's default action ends the process, even inside code that is not Python.
    signal.setitimer(signal.ITIMER_REAL, settings.helper_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)
