"""Deleting jobs whose time is up, by a clock that is not believed at once when it jumps ahead."""

import logging
import time
from contextlib import suppress

from sqlalchemy import delete, insert, select

from unsmear_worker.database import Database
from unsmear_worker.errors import NotFoundError, UnavailableError
from unsmear_worker.jobs import remove
from unsmear_worker.logs import log
from unsmear_worker.schema import believed_time, jobs

_DELETED_AT_ONCE = 200
_HARMLESS_JUMP_SECONDS = 300
_DOUBT_SECONDS = 3600
_SAVE_SECONDS = 60


class Retention:
    def __init__(self, database: Database, days: float | None) -> None:
        self._database, self._days = database, days
        self._believed: float | None = None
        self._doubted_seconds = 0.0
        self._checked_at = time.monotonic()
        self._save_at = 0.0

    def remove_expired(self) -> list[str]:
        """Delete some of the jobs whose time is up, and name them."""
        database, now = self._database, self._believed_time()
        conditions = [jobs.c.expires_at < now]
        if self._days is not None:
            conditions.append(jobs.c.ended_at < now - self._days * 86_400)
        removed: list[str] = []
        for condition in conditions:
            due = database.rows(
                select(jobs.c.id, jobs.c.project).where(condition).limit(_DELETED_AT_ONCE)
            )
            for project in {job["project"] for job in due}:
                ids = [job["id"] for job in due if job["project"] == project]
                with suppress(NotFoundError):  # Another process was quicker.
                    remove(database, project, jobs.c.id.in_(ids))
                    removed += ids
        return removed

    def _believed_time(self) -> float:
        """The database's time, unless that is ahead of what has been seen to pass.

        A clock that is wrong as the server starts looks just like a long stop, so both are doubted.
        """
        now = self._database.now()
        if self._believed is None:
            saved = self._database.row(select(believed_time))
            self._believed = saved["time"] if saved else now
            self._doubted_seconds = saved["doubted_seconds"] if saved else 0.0
        passed = time.monotonic() - self._checked_at
        self._checked_at += passed
        expected = self._believed + passed
        if now - expected > _HARMLESS_JUMP_SECONDS and self._doubted_seconds < _DOUBT_SECONDS:
            if not self._doubted_seconds:
                event = "the clock is ahead of its last reading, so expiry waits for an hour"
                log(event, logging.WARNING, seconds=round(now - expected))
            self._believed, self._doubted_seconds = expected, self._doubted_seconds + passed
        else:
            self._believed, self._doubted_seconds = now, 0.0
        if self._checked_at >= self._save_at:
            with suppress(UnavailableError):  # Expiry may be what frees a full disk.
                self._save()
        return self._believed

    def _save(self) -> None:
        row = {"id": 1, "time": self._believed, "doubted_seconds": self._doubted_seconds}
        with self._database.write(urgent=True) as connection:
            self._database.lock_topic(connection, "unsmear believed time")
            connection.execute(delete(believed_time))
            connection.execute(insert(believed_time), row)
        self._save_at = self._checked_at + _SAVE_SECONDS
