"""A transaction that holds one project's row.

Every change to a project's jobs and uploads is made in one. So its counters are exact, and its
jobs are numbered in the order in which they commit, which is what lets the feed miss none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, bindparam, select, update

from unsmear_worker.database import NOW, Database
from unsmear_worker.errors import QueueFullError, StorageFullError
from unsmear_worker.schema import projects

_COUNTERS = ("open_jobs", "stored_bytes", "last_number", "last_end_number", "served_at", "tallies")
_THIS = projects.c.name == bindparam("project")
_LOCK = (
    select(
        NOW.label("now"),
        *projects.c["max_queued_jobs", "max_storage_bytes"],
        *projects.c[_COUNTERS],
    )
    .where(_THIS)
    .with_for_update(key_share=True)
)
_SAVE = update(projects).where(_THIS)


@dataclass
class LockedProject:
    database: Database
    connection: Connection
    project: str
    now: float
    max_queued_jobs: int | None
    max_storage_bytes: int | None
    open_jobs: int
    stored_bytes: int
    last_number: int
    last_end_number: int
    served_at: float
    tallies: dict[str, float]
    ended: list[str] = field(default_factory=list)
    """Ids of jobs and batches, to be announced on commit."""

    def run(self, statement: Executable, **values: Any) -> CursorResult[Any]:
        return self.connection.execute(statement, values)

    def run_many(self, statement: Executable, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(statement, rows)

    def admit_jobs(self, count: int) -> None:
        limit = self.max_queued_jobs or self.database.settings.max_queued_jobs
        if self.open_jobs + count > limit:
            raise QueueFullError(
                f"the project has {self.open_jobs:,} jobs that have not ended, "
                f"and {count:,} more would pass its limit of {limit:,}"
            )
        self.open_jobs += count

    def check_quota(self) -> None:
        limit = self.max_storage_bytes or self.database.settings.max_storage_bytes
        if self.stored_bytes > limit:
            raise StorageFullError(
                f"the project would hold {self.stored_bytes:,} bytes, past its quota of {limit:,}; "
                "delete jobs or uploads, or ask the administrator for more"
            )


@contextmanager
def lock_project(
    database: Database, project: str, *, urgent: bool = False, durable: bool = True
) -> Iterator[LockedProject]:
    ended: list[str] = []
    with database.write(ended, urgent=urgent, durable=durable) as connection:
        row: dict[str, Any] = dict(connection.execute(_LOCK, {"project": project}).mappings().one())
        locked = LockedProject(database, connection, project, ended=ended, **row)
        yield locked
        counters = {name: getattr(locked, name) for name in _COUNTERS}
        if changed := {name: value for name, value in counters.items() if value != row[name]}:
            locked.run(_SAVE, project=project, **changed)
