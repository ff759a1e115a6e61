"""Inputs that a project has stored under an id."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import orjson
from sqlalchemy import RowMapping, bindparam, delete, func, insert, or_, select, tuple_

from unsmear.foundation.models import Input
from unsmear.inputs.request import InputKind
from unsmear_worker import input_store
from unsmear_worker.database import Database
from unsmear_worker.locked_project import LockedProject, lock_project
from unsmear_worker.schema import new_id, uploads

_PAGE_BYTES = 2**23
_PREFIXES = {"detector": "det", "measurement": "mea", "simulation": "sim", "spectrum": "spe"}
_VISIBLE = (uploads.c.kind == bindparam("kind")) & or_(
    uploads.c.project == bindparam("project"), uploads.c.shared.is_(True)
)
_THIS = _VISIBLE & (uploads.c.id == bindparam("id"))
_LOCATE = select(*uploads.c["project", "digest", "size", "shared"]).where(_THIS)
_READ = select(uploads).where(_THIS)


def summary_of(value: Input) -> bytes:
    return orjson.dumps(value.summary())


@contextmanager
def prepared(
    database: Database, project: str, kind: InputKind, value: Input, upload_id: str, shared: bool
) -> Iterator[Callable[[LockedProject], None]]:
    """Does all that is slow, and gives what is left to do under the project's lock."""
    row = {"id": upload_id, "project": project, "kind": kind, "shared": shared}
    row |= {"digest": value.digest, "summary": summary_of(value)}

    def add(locked: LockedProject) -> None:
        size = input_store.store(locked, value, drafts)
        locked.run(insert(uploads), **row, size=size, created_at=locked.now)

    with input_store.written_ahead(database, project, [value]) as drafts:
        yield add


def new_upload_id(kind: InputKind) -> str:
    return new_id(_PREFIXES[kind])


def create(database: Database, project: str, kind: InputKind, value: Input, shared: bool) -> str:
    upload_id = new_upload_id(kind)
    with (
        prepared(database, project, kind, value, upload_id, shared) as add,
        lock_project(database, project) as locked,
    ):
        add(locked)
        locked.check_quota()
    return upload_id


def find(
    database: Database, project: str, kind: InputKind, upload_id: str, *, summary: bool = False
) -> RowMapping:
    """One of the project's uploads, or one that is shared with everyone."""
    query, absent = _READ if summary else _LOCATE, f"this project has no {kind} with that id"
    return database.find(query, absent, project=project, kind=kind, id=upload_id)


def page(
    database: Database, project: str, kind: InputKind, before: tuple[float, str] | None, limit: int
) -> tuple[Sequence[RowMapping], bool]:
    """Newest first, and whether there are more. Long summaries make a shorter page."""
    order = uploads.c["created_at", "id"]
    heads = select(*order, func.length(uploads.c.summary).label("length")).where(
        uploads.c.kind == kind
    )
    if before is not None:
        heads = heads.where(tuple_(*order) < before)
    newest = [column.desc() for column in order]
    # Two queries, since each has an index that gives its order, and their union has none.
    found = {
        (head["created_at"], head["id"]): head["length"]
        for whose in (uploads.c.project == project, uploads.c.shared.is_(True))
        for head in database.rows(heads.where(whose).order_by(*newest).limit(limit + 1))
    }
    keys = sorted(found, reverse=True)[:limit]
    offsets = accumulate((found[key] for key in keys), initial=0)
    ids = [key[1] for key, offset in zip(keys, offsets, strict=False) if offset < _PAGE_BYTES]
    rows = database.rows(select(uploads).where(uploads.c.id.in_(ids)).order_by(*newest))
    return rows, bool(rows) and len(ids) < len(found)


def remove(database: Database, owner: str, upload_id: str) -> None:
    with lock_project(database, owner, urgent=True) as locked:
        this = (uploads.c.id == upload_id) & (uploads.c.project == owner)
        digests = locked.run(select(uploads.c.digest).where(this)).scalars().all()
        locked.run(delete(uploads).where(this))
        input_store.drop_unused(locked, digests)
