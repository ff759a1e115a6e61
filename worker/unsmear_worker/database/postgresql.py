"""The database that several machines share."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    func,
    select,
)

from unsmear_worker.database.base import LOCK_WAIT_SECONDS, Database, as_outage
from unsmear_worker.database.connection_pool import ConnectionPool, Role, has_spoken
from unsmear_worker.errors import UnavailableError
from unsmear_worker.settings import Settings

_SESSION_WAIT_SECONDS = 5
_CHANNEL = "unsmear_ended"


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
        super().__init__(settings, url, client_encoding="utf8")
        self._pool = ConnectionPool(self._engine.connect, settings.database_connections, role)

    def _prepare(self, connection: Any) -> None:
        # A process that freezes inside a transaction must not hold its project's lock for ever.
        connection.pgconn.send_query(
            f"SET idle_in_transaction_session_timeout = '{self.settings.lease_seconds}s';"
            f"SET lock_timeout = '{LOCK_WAIT_SECONDS}s';"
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
        with as_outage(), self._pool.borrow(new=True):
            pass

    def close(self) -> None:
        self._pool.close()

    def _commit(self, connection: Connection, ended: Sequence[str], urgent: bool) -> None:
        for name in ended:
            connection.exec_driver_sql("SELECT pg_notify(%s, %s)", (_CHANNEL, name))
        connection.commit()

    def lock_topic(self, connection: Connection, topic: str, *, patient: bool = False) -> None:
        if patient:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(topic.encode()))))

    def listen(self, seconds: float) -> Iterator[list[str]]:
        import psycopg

        with as_outage(), self._engine.connect() as connection:
            connection.exec_driver_sql(f"LISTEN {_CHANNEL}")
            driver: Any = connection.connection.driver_connection
            try:
                while True:
                    yield [note.payload for note in driver.notifies(timeout=seconds, stop_after=1)]
            except psycopg.OperationalError as error:
                raise UnavailableError("the connection to the database was lost") from error
            finally:
                connection.invalidate()
