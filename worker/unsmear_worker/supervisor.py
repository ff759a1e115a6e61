"""Keeps child processes running. Forked from a warm parent, a replacement is ready at once."""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from unsmear_worker import slots
from unsmear_worker.logs import log

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_STOP_SECONDS = 10.0
_ORPHAN_SECONDS = 4.0
_MOST_FALSE_STARTS = 5
_FALSE_START_SECONDS = 10.0
_NICENESS = 5  # A third of the usual share, so that a flood of calls cannot stop the jobs.


@dataclass
class Child:
    role: str
    main: Callable[[], None]
    graceful: bool = True
    """Whether it stops on SIGTERM. The others serve those that do, and are killed after them."""
    yields: bool = False
    """Whether it computes for long, and so should give way on a core to those that answer calls."""
    started: float = 0.0
    false_starts: int = 0


class Supervisor:
    """Its process must have no other thread and no open database, since neither survives a fork."""

    def __init__(self) -> None:
        self._children: dict[int, Child] = {}
        slots.lock_file()
        # Nothing is ever written here: the pipe closes when this process ends, however it ends.
        self._lifeline, self._held_end = os.pipe()
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: self.stop(0))

    def start(self, child: Child) -> None:
        gc.freeze()  # Collecting what they inherit would make the children copy its pages.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        pid = os.fork()
        if pid == 0:
            self._become(child)
        child.started = time.monotonic()
        self._children[pid] = child
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)

    def watch(self) -> NoReturn:
        while True:
            pid, status = os.wait()
            if (child := self._children.pop(pid, None)) is None:
                continue  # The first process of a container inherits orphans.
            code = os.waitstatus_to_exitcode(status)
            log("process ended", logging.WARNING, role=child.role, child=pid, exit_code=code)
            early = code > 0 and time.monotonic() - child.started < _FALSE_START_SECONDS
            child.false_starts = child.false_starts + 1 if early else 0
            if child.false_starts >= _MOST_FALSE_STARTS:
                log("giving up on a process that cannot start", logging.ERROR, role=child.role)
                self.stop(1)
            time.sleep(0.2 * child.false_starts)
            self.start(child)

    def stop(self, exit_code: int) -> NoReturn:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        leaving = {pid for pid, child in self._children.items() if child.graceful}
        alive = {pid for pid in self._children if _is_running(pid)}
        for pid in leaving & alive:
            os.kill(pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while leaving & alive and time.monotonic() < deadline:
            time.sleep(0.02)
            alive = set(filter(_is_running, alive))
        for pid in alive:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        log("stopped")
        os._exit(exit_code)

    def _become(self, child: Child) -> NoReturn:
        try:
            os.close(self._held_end)
            gc.enable()
            if child.yields:
                os.nice(_NICENESS)
            # Ctrl-C reaches every process, but the supervisor decides who stops when.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL if child.graceful else signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            threading.Thread(target=self._follow_parent, args=[child], daemon=True).start()
            child.main()
            os._exit(0)
        except BaseException:
            log("process crashed", logging.ERROR, trace=True, role=child.role)
        finally:
            os._exit(1)

    def _follow_parent(self, child: Child) -> None:
        os.read(self._lifeline, 1)
        if child.graceful:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(_ORPHAN_SECONDS)
        os._exit(0)


def _is_running(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:
        return False
