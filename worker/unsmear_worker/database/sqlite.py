"""The embedded database: one file, one writer at a time, and room kept for deleting."""

import fcntl
import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
)

from unsmear_worker.database.base import LOCK_WAIT_SECONDS, Database
from unsmear_worker.database.disk_reserve import DiskReserve
from unsmear_worker.errors import DiskFullError, UnavailableError
from unsmear_worker.logs import log
from unsmear_worker.named_pipe import NamedPipe, wait_for_any
from unsmear_worker.settings import Settings

SQLITE_FILE = "unsmear.db"
_PAGE_BYTES = 4096
_SPARE_PAGES = 32
_MOST_PAGES_AT_ONCE = 512


def _script(connection: Connection, script: str) -> None:
    """Each statement to its end, which some of SQLite's pragmas do not reach otherwise."""
    driver: Any = connection.connection.driver_connection
    try:
        driver.executescript(script)
    except driver.OperationalError as error:
        raise UnavailableError(str(error)) from error


class Sqlite(Database):
    def __init__(self, settings: Settings, *, create: bool) -> None:
        folder = settings.data_dir.absolute()
        self._path = folder / SQLITE_FILE
        if create or self._path.exists():
            settings.make_data_dir()
            if not self._path.exists():
                self._path.touch()
        self._file = self._identity()
        # In this mode, SQLite itself never makes a file.
        mode = {"mode": "rw", "uri": "true", "check_same_thread": "false"}
        url = URL.create("sqlite", database=self._path.as_uri(), query=mode)
        super().__init__(settings, url)
        self._idle: list[Connection] = []
        self._thread_lock = threading.Lock()
        self._lock_file = os.open(folder / "write.lock", os.O_CREAT | os.O_RDWR, 0o600)
        self._ended = NamedPipe(folder / "ended.pipe")
        self._reserve = DiskReserve(folder)
        # Opening makes the log's index, which needs room. So no checkpoint can come first.
        with self._one_writer(), self._reserve.released() if self._is_low() else nullcontext():
            if not self._path.stat().st_size:
                self._run("PRAGMA auto_vacuum = INCREMENTAL")
            self._run("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master")

    def _prepare(self, connection: Any) -> None:
        connection.create_function("clock", 0, time.time)
        # Some builds overwrite all that is deleted, which takes as much room again in the log.
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
            f"PRAGMA journal_size_limit = {2**23}; PRAGMA secure_delete = FAST;"
        )

    @contextmanager
    def _borrow(self) -> Iterator[Connection]:
        # SQLAlchemy's pool takes longer to lend a connection than SQLite does to find a row.
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            yield connection
        finally:
            connection.rollback()
            connection.connection.rollback()  # SQLAlchemy omits this after a failed commit.
            self._idle.append(connection)

    def _begin(self, connection: Connection, durable: bool) -> None:
        # With a write-ahead log, NORMAL leaves a commit to be synced by the next that is FULL.
        level = "FULL" if durable else "NORMAL"
        _script(connection, f"PRAGMA synchronous = {level}; BEGIN IMMEDIATE")
        connection.begin()

    def _run(self, script: str) -> None:
        with self.read() as connection:
            _script(connection, script)

    def _number(self, pragma: str) -> int:
        with self.read() as connection:
            return int(connection.exec_driver_sql(f"PRAGMA {pragma}").scalar_one())

    def _identity(self) -> int:
        try:
            return self._path.stat().st_ino
        except FileNotFoundError:
            raise UnavailableError(
                f"there is no database in {self._path.parent}: check --data-dir or "
                "UNSMEAR_DATA_DIR. Only 'unsmear serve' starts a new one"
            ) from None

    def _room(self) -> int:
        """What the disk has left, if the whole log must still be copied into the database."""
        logged = 0
        with suppress(FileNotFoundError):
            logged = os.stat(f"{self._path}-wal").st_size  # noqa: PTH116
        return self._reserve.free_bytes() - logged

    def _is_low(self) -> bool:
        if self._identity() != self._file:
            raise UnavailableError(f"{self._path} is no longer the file that this server opened")
        return self._room() < self._reserve.size

    @contextmanager
    def _writing(self, urgent: bool) -> Iterator[None]:
        with self._one_writer():
            if not self._is_low():
                yield
                return
            with self._reserve.released() if urgent else nullcontext():
                self._empty_log()
                try:
                    yield
                finally:
                    self._empty_log()

    def _empty_log(self) -> None:
        with suppress(UnavailableError):
            self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def _check_room_for_more(self) -> None:
        if self._is_low():
            with self._writing(urgent=False):
                if self._is_low():
                    raise DiskFullError("the disk of the data folder is nearly full")

    def tidy(self) -> bool:
        if self._reserve.missing_bytes() > 0:
            with self._writing(urgent=False):
                self._reserve.fill()
        if self._number("freelist_count") <= _SPARE_PAGES or not self._number("auto_vacuum"):
            return False
        # Each page that moves goes through the log, with those that point to it.
        pages = min(self._reserve.size // _PAGE_BYTES // 4, _MOST_PAGES_AT_ONCE)
        with self._writing(urgent=True):
            self._run(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(PASSIVE)")
        return True

    def make_shrinkable(self) -> None:
        if self._number("auto_vacuum"):
            return
        size = self._path.stat().st_size
        try:
            if self._room() < 2 * size + self._reserve.size:
                raise DiskFullError("that needs free room of twice the database's size")
            log("rewriting the database once, so that it can shrink", bytes=size)
            with self._writing(urgent=False):
                self._run("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
                self._empty_log()
        except UnavailableError as error:
            log(
                "the database cannot shrink until it is rewritten",
                logging.WARNING,
                cause=str(error),
            )

    @contextmanager
    def _one_writer(self) -> Iterator[None]:
        # Before 3.51.3, SQLite can lose commits if one connection writes while another
        # checkpoints. Checkpoints run inside a commit, so this lock keeps the two apart. It also
        # passes to the next writer at once, where SQLite's own would have that writer sleep.
        if not self._thread_lock.acquire(timeout=LOCK_WAIT_SECONDS):
            raise UnavailableError("the database is locked")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX)
            yield
        finally:
            fcntl.flock(self._lock_file, fcntl.LOCK_UN)
            self._thread_lock.release()

    def _commit(self, connection: Connection, ended: Sequence[str], urgent: bool) -> None:
        # A log that cannot be copied into the database could never be emptied again.
        if not urgent and self._room() < self._reserve.size // 2:
            raise DiskFullError("the disk of the data folder is full")
        connection.commit()
        for name in ended:
            self._ended.send(f"{name}\n".encode())

    def lock_topic(self, connection: Connection, topic: str, *, patient: bool = False) -> None:
        """Writers take turns already."""

    def listen(self, seconds: float) -> Iterator[list[str]]:
        while True:
            wait_for_any([self._ended], seconds)
            yield self._ended.receive().decode().split()

    def close(self) -> None:
        with self._one_writer():
            while self._idle:
                self._idle.pop().close()
        os.close(self._ended.descriptor)
        os.close(self._lock_file)
