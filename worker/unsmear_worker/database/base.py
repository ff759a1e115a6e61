"""Reads, transactions and the clock, alike on SQLite and PostgreSQL."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
    insert,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
from tenacity import Retrying, retry_if_exception_type, wait_fixed

from unsmear_worker.errors import DiskFullError, NotFoundError, UnavailableError
from unsmear_worker.schema import new_id, parts
from unsmear_worker.settings import Settings

LOCK_WAIT_SECONDS = 20
_DISK_FULL = "53100"  # PostgreSQL's code for it.
_PROBE_BYTES = 2**14
_PROBE_SECONDS = 1.0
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
def as_outage() -> Iterator[None]:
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
            poolclass=NullPool,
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
        with as_outage(), self._borrow() as connection:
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

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def lock_topic(self, connection: Connection, topic: str, *, patient: bool = False) -> None:
        """Wait for other transactions on this topic, and keep them out until this one ends.

        A ``patient`` transaction waits for this and any further lock however long that takes.
        """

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
