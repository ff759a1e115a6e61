"""Copies of the embedded database. PostgreSQL has ``pg_dump`` for that."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from unsmear_worker.database import SQLITE_FILE
from unsmear_worker.errors import ConflictError
from unsmear_worker.settings import Settings


def back_up(settings: Settings, target: Path) -> None:
    """A consistent snapshot, taken while the server runs."""
    _copy(_embedded(settings), target)


def restore(settings: Settings, source: Path) -> None:
    target = _embedded(settings)
    settings.make_data_dir()
    if any(settings.data_dir.glob(f"{SQLITE_FILE}*")):
        raise ConflictError(f"{settings.data_dir} holds a database; restore into an empty folder")
    _copy(source, target)


def _embedded(settings: Settings) -> Path:
    if settings.database_url is not None:
        raise ConflictError("the database is PostgreSQL: use pg_dump and pg_restore")
    return settings.data_dir / SQLITE_FILE


def _copy(source: Path, target: Path) -> None:
    if target.exists():
        raise ConflictError(f"{target} exists already")
    # The copy gets its name only when it is whole.
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "draft")
        try:
            _snapshot(source, draft)
        except sqlite3.Error as error:
            raise ConflictError(f"cannot copy the Unsmear database {source}: {error}") from None
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.chmod(0o600)
        draft.rename(target)


def _snapshot(source: Path, target: Path) -> None:
    # Read-only, the connection can run no checkpoint beside the server's writers.
    with closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        connection.execute("SELECT version_num FROM alembic_version").fetchall()
        connection.execute("VACUUM INTO ?", [str(target)])
