"""Large contents, written and erased a part at a time, so that no lock is held for long.

Parts that no blob owns have a row in ``drafts``, which says when they may be erased.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from unsmear_worker.database import NOW, Database
from unsmear_worker.errors import UnavailableError
from unsmear_worker.locked_project import LockedProject
from unsmear_worker.schema import drafts, new_id, parts

PART_BYTES = 2**22
_DRAFT_SECONDS = 3600  # After this long, its writer has died.
_DISCARDED = 0

_THIS = drafts.c.id == bindparam("draft")
_DISCARD = update(drafts).where(_THIS).values(expires_at=_DISCARDED)
_KEEP = delete(drafts).where(_THIS, drafts.c.expires_at > _DISCARDED)
_DUE = select(drafts.c.id).where(drafts.c.expires_at < NOW).limit(1)
_OF_DRAFT = parts.c.id == bindparam("draft")
_FIRST = select(parts.c.position).where(_OF_DRAFT).order_by(parts.c.position).limit(1)
_ERASE_ONE = delete(parts).where(_OF_DRAFT, parts.c.position == _FIRST.scalar_subquery())


@dataclass(frozen=True)
class Parts:
    id: str
    size: int

    @classmethod
    def of(cls, content: bytes) -> "Parts":
        return cls(new_id("prt"), len(content))

    def rows(self, content: bytes) -> Iterator[dict[str, Any]]:
        for position, at in enumerate(range(0, self.size, PART_BYTES)):
            yield {"id": self.id, "position": position, "content": content[at : at + PART_BYTES]}


def write(locked: LockedProject, content: bytes) -> Parts:
    """All at once, in the caller's transaction."""
    written = Parts.of(content)
    for row in written.rows(content):
        locked.run(insert(parts), **row)
    return written


def write_draft(database: Database, content: bytes) -> Parts:
    written = Parts.of(content)
    database.change(insert(drafts).values(id=written.id, expires_at=NOW + _DRAFT_SECONDS))
    try:
        for row in written.rows(content):
            database.change(insert(parts), **row)
    except BaseException:
        discard_draft(database, written)  # A full disk needs the room back.
        raise
    return written


def keep_draft(locked: LockedProject, written: Parts) -> Parts:
    if not locked.run(_KEEP, draft=written.id).rowcount:
        raise UnavailableError("storing an input took too long")
    return written


def discard_draft(database: Database, written: Parts) -> None:
    """Does nothing to a draft that was kept."""
    with suppress(UnavailableError):
        database.change(_DISCARD, urgent=True, draft=written.id)


def mark_for_erasure(locked: LockedProject, parts_id: str) -> None:
    locked.run(insert(drafts), id=parts_id, expires_at=_DISCARDED)


def erase_one(database: Database) -> bool:
    """Erase a part that nothing owns. Returns whether there may be more."""
    if (due := database.row(_DUE)) is None:
        return False
    key = {"draft": due["id"]}
    with database.write(urgent=True) as connection:
        still_a_draft = connection.execute(_DISCARD, key).rowcount
        if still_a_draft and not connection.execute(_ERASE_ONE, key).rowcount:
            connection.execute(delete(drafts).where(_THIS), key)
    return True
