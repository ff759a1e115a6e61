"""Connections and transactions, with everything that differs between SQLite and PostgreSQL."""

from sqlalchemy import make_url

from unsmear_worker.database.base import NOW, OUTAGE_RETRIES, Database
from unsmear_worker.database.connection_pool import Role
from unsmear_worker.database.postgresql import Postgresql
from unsmear_worker.database.sqlite import SQLITE_FILE, Sqlite
from unsmear_worker.settings import Settings

__all__ = ["NOW", "OUTAGE_RETRIES", "SQLITE_FILE", "Database", "connect"]


def connect(settings: Settings, role: Role = "helper", *, create: bool = False) -> Database:
    """An embedded database that is not there is an error, unless it is to be created."""
    if settings.database_url is None:
        return Sqlite(settings, create=create)
    return Postgresql(settings, make_url(settings.database_url.get_secret_value()), role)
