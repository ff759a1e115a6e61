"""A new database is made from ``schema``. Alembic migrates one that an earlier release made."""

from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.schema import CreateTable

from unsmear_worker.database import Database
from unsmear_worker.errors import ConflictError
from unsmear_worker.logs import log
from unsmear_worker.schema import REVISION, metadata

_TOPIC = "unsmear migration"


def migrate(database: Database) -> bool:
    """Bring the schema up to date, in one transaction, while other processes wait.

    Returns whether the database was empty.
    """
    with database.read() as connection:
        found = _revision(connection)
    if found == REVISION:
        return False
    if found is not None and found < REVISION:
        log("bringing the database up to date, which may take minutes", revision=REVISION)
    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command
    from alembic.config import Config

    with database.write(urgent=True) as connection:
        database.lock_topic(connection, _TOPIC, patient=True)
        found = _revision(connection)
        if found is not None and found > REVISION:
            raise ConflictError(
                f"the database has schema {found}, from a later release than this one ({REVISION})"
            )
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        if found is None:
            _create_tables(connection)
            command.stamp(config, "head")
        else:
            command.upgrade(config, "head")
    return found is None


def _create_tables(connection: Connection) -> None:
    # `create_all` makes indexes in any order, and SQLite chooses between equal ones by their order.
    for table in metadata.sorted_tables:
        connection.execute(CreateTable(table))
        for index in sorted(table.indexes, key=lambda index: str(index.name)):
            index.create(connection)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
