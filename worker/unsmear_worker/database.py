"""Connections and transactions, with everything that differs between SQLite and PostgreSQL."""

import fcntl
import logging
import os
import threading
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import orjson
from sqlalchemy import (
    URL,
    Connection,
    Double,
    Executable,
    NullPool,
    RowMapping,
    create_engine,
    delete,
    event,
    exc,
    func,
    insert,
    make_url,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
from tenacity import Retrying, retry_if_exception_type, wait_fixed

from unsmear_worker.connection_pool import ConnectionPool, Role, has_spoken
from unsmear_worker.disk_reserve import DiskReserve
from unsmear_worker.errors import DiskFullError, NotFoundError, UnavailableError
from unsmear_worker.logs import log
from unsmear_worker.named_pipe import NamedPipe, wait_for_any
from unsmear_worker.schema import new_id, parts
from unsmear_worker.settings import Settings

SQLITE_FILE = "unsmear.db"
_LOCK_WAIT_SECONDS = 20
_SESSION_WAIT_SECONDS = 5
_CHANNEL = "unsmear_ended"
_DISK_FULL = "53100"  # PostgreSQL's code for it.
_PROBE_BYTES = 2**14
_PROBE_SECONDS = 1.0
_PAGE_BYTES = 4096
_SPARE_PAGES = 32
_MOST_PAGES_AT_ONCE = 512
OUTAGE_RETRIES = Retrying(
    retry=retry_if_exception_type(UnavailableError), wait=wait_fixed(0.5), reraise=True
)


class Clock(FunctionElement[float]):
    """The database's time, so that the clocks of the workers' machines need not agree."""

    type = Double()
    inherit_cache = True


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "clock()"


@compiles(Clock, "postgresql")
def _postgresql_clock(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


NOW = Clock()
_TIME = select(NOW.label("now"))


def _json(tree: Any) -> str:
    return orjson.dumps(tree, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS).decode()


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
        is_full = getattr(error.orig, "sqlstate", None) == _DISK_FULL
        cause = str(error.orig).partition("\n")[0]
        raise (DiskFullError if is_full else UnavailableError)(cause) from error
    except exc.TimeoutError as error:
        raise UnavailableError("every connection to the database is busy") from error


class Database(ABC):
    """One for each process: connections and locks do not survive a fork."""

    def __init__(self, settings: Settings, url: URL, **options: Any) -> None:
        self.settings = settings
        # A read is one statement and needs no transaction; `write` opens its own.
        self._engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            json_serializer=_json,
            json_deserializer=orjson.loads,
            **options,
        )
        event.listen(
            self._engine, "connect", lambda connection, _: self._prepare(connection), insert=True
        )
        self._probe_again_at = 0.0

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with _as_outage(), self._borrow() as connection:
            yield connection

    def rows(self, query: Executable, **values: Any) -> Sequence[RowMapping]:
        with self.read() as connection:
            return connection.execute(query, values).mappings().all()

    def row(self, query: Executable, **values: Any) -> RowMapping | None:
        return next(iter(self.rows(query, **values)), None)

    def find(self, query: Executable, if_absent: str, **values: Any) -> RowMapping:
        if (row := self.row(query, **values)) is None:
            raise NotFoundError(if_absent)
        return row

    def now(self) -> float:
        return float(self.rows(_TIME)[0]["now"])

    @contextmanager
    def write(
        self, ended: Sequence[str] = (), *, urgent: bool = False, durable: bool = True
    ) -> Iterator[Connection]:
        """A transaction. Listeners hear the ids that ``ended`` holds when it commits.

        An ``urgent`` one frees room or takes next to none, and may use what a full disk keeps back.
        One that is not ``durable`` may be undone by a power cut that stops all its readers too.
        """
        with self._writing(urgent), self.read() as connection:
            self._begin(connection, durable)
            yield connection
            self._commit(connection, ended, urgent)

    def change(self, statement: Executable, *, urgent: bool = False, **values: Any) -> int:
        """One statement in a transaction of its own. Returns how many rows it touched."""
        with self.write(urgent=urgent) as connection:
            return connection.execute(statement, values).rowcount

    def probe(self) -> None:
        """Raise unless a process that has no connection yet could store something now."""
        if time.monotonic() < self._probe_again_at:
            return
        self._check_room_for_more()
        row = {"id": new_id("prt"), "position": 0, "content": os.urandom(_PROBE_BYTES)}
        with self.write() as connection:
            connection.execute(insert(parts), row)
            connection.execute(delete(parts).where(parts.c.id == row["id"]))
        self._probe_again_at = time.monotonic() + _PROBE_SECONDS

    def tidy(self) -> bool:
        """Give some unused room back to the disk. Returns whether there may be more."""
        return False

    def make_shrinkable(self) -> None:  # noqa: B027
        """Let ``tidy`` work on a database of an earlier release. This may take minutes."""

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def lock_topic(self, connection: Connection, topic: str) -> None:
        """Wait for other transactions on this topic, and keep them out until this one ends."""

    @abstractmethod
    def listen(self, seconds: float) -> Iterator[list[str]]:
        """Ids that have ended, or an empty list after that much quiet. Some may be missed."""

    @abstractmethod
    def _prepare(self, connection: Any) -> None: ...

    @abstractmethod
    def _borrow(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _begin(self, connection: Connection, durable: bool) -> None: ...

    @abstractmethod
    def _commit(self, connection: Connection, ended: Sequence[str], urgent: bool) -> None: ...

    @abstractmethod
    def _check_room_for_more(self) -> None: ...

    def _writing(self, urgent: bool) -> AbstractContextManager[None]:
        return nullcontext()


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
        mode = {"mode": "rw", "uri": "true"}
        url = URL.create("sqlite", database=self._path.as_uri(), query=mode)
        super().__init__(settings, url, pool_size=8, max_overflow=8, pool_use_lifo=True)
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

    def _borrow(self) -> Connection:
        return self._engine.connect()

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
        if not self._thread_lock.acquire(timeout=_LOCK_WAIT_SECONDS):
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

    def lock_topic(self, connection: Connection, topic: str) -> None:
        """Writers take turns already."""

    def listen(self, seconds: float) -> Iterator[list[str]]:
        while True:
            wait_for_any([self._ended], seconds)
            yield self._ended.receive().decode().split()

    def close(self) -> None:
        with self._one_writer():
            super().close()
        os.close(self._ended.descriptor)
        os.close(self._lock_file)


class Postgresql(Database):
    _NETWORK_DEFAULTS: Mapping[str, str] = {
        "connect_timeout": "3",
        "keepalives_idle": "10",
        "keepalives_interval": "2",
        "tcp_user_timeout": "20000",
    }

    def __init__(self, settings: Settings, url: URL, role: Role) -> None:
        url = url.set(
            drivername="postgresql+psycopg", query={**self._NETWORK_DEFAULTS, **url.query}
        )
        super().__init__(settings, url, poolclass=NullPool, client_encoding="utf8")
        self._pool = ConnectionPool(self._engine.connect, settings.database_connections, role)

    def _prepare(self, connection: Any) -> None:
        # A process that freezes inside a transaction must not hold its project's lock for ever.
        connection.pgconn.send_query(
            f"SET idle_in_transaction_session_timeout = '{self.settings.lease_seconds}s';"
            f"SET lock_timeout = '{_LOCK_WAIT_SECONDS}s';"
            "SET default_transaction_isolation = 'read committed'".encode()
        )
        # A pooler that has no session left admits a client, and then leaves it waiting.
        if not has_spoken(connection, _SESSION_WAIT_SECONDS):
            connection.close()
            raise UnavailableError("the database, or its pooler, has no session to give")
        while result := connection.pgconn.get_result():
            if result.error_message:
                connection.close()
                raise UnavailableError(result.error_message.decode(errors="replace").strip())

    def _borrow(self) -> AbstractContextManager[Connection]:
        return self._pool.borrow()

    def _begin(self, connection: Connection, durable: bool) -> None:
        connection.exec_driver_sql("BEGIN")

    def _check_room_for_more(self) -> None:
        with _as_outage(), self._pool.borrow(new=True):
            pass

    def close(self) -> None:
        self._pool.close()
        super().close()

    def _commit(self, connection: Connection, ended: Sequence[str], urgent: bool) -> None:
        for name in ended:
            connection.exec_driver_sql("SELECT pg_notify(%s, %s)", (_CHANNEL, name))
        connection.commit()

    def lock_topic(self, connection: Connection, topic: str) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(topic.encode()))))

    def listen(self, seconds: float) -> Iterator[list[str]]:
        import psycopg

        with _as_outage(), self._engine.connect() as connection:
            connection.exec_driver_sql(f"LISTEN {_CHANNEL}")
            driver: Any = connection.connection.driver_connection
            try:
                while True:
                    yield [note.payload for note in driver.notifies(timeout=seconds, stop_after=1)]
            except psycopg.OperationalError as error:
                raise UnavailableError("the connection to the database was lost") from error
            finally:
                connection.invalidate()


def connect(settings: Settings, role: Role = "helper", *, create: bool = False) -> Database:
    """An embedded database that is not there is an error, unless it is to be created."""
    if settings.database_url is None:
        return Sqlite(settings, create=create)
    return Postgresql(settings, make_url(settings.database_url.get_secret_value()), role)
