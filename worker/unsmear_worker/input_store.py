"""Detectors, measurements, simulations and spectra: stored once for each project, by hash."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, exists, insert, select

from unsmear.foundation.models import Input
from unsmear.inputs.request import BaseRequest, InputKind
from unsmear.inputs.sphere_sets import SPHERE_SETS, sphere_set
from unsmear_worker import input_cache, parts, records, schema
from unsmear_worker.database import Database
from unsmear_worker.errors import NotFoundError
from unsmear_worker.locked_project import LockedProject
from unsmear_worker.schema import blobs, job_inputs, uploads

_REFERENCE = "sha256:"
_INLINE_BYTES = 2048  # A smaller input stays inside its request.

_THIS = (blobs.c.project == bindparam("project")) & (blobs.c.digest == bindparam("digest"))
_FIND = select(blobs.c.size).where(_THIS)
_PARTS = (
    select(schema.parts.c.content)
    .where(_THIS, schema.parts.c.id == blobs.c.parts_id)
    .order_by(schema.parts.c.position)
)
_UNUSED = select(blobs.c.size, blobs.c.parts_id).where(
    _THIS,
    *(
        ~exists().where(user.c.project == blobs.c.project, user.c.digest == blobs.c.digest)
        for user in (uploads, job_inputs)
    ),
)
_DROP = delete(blobs).where(_THIS)

Drafts = Mapping[str, parts.Parts]
"""By the digest of their input."""


@dataclass(frozen=True)
class PackedRequest:
    """A request as it is stored, with references in place of its large inputs."""

    content: bytes
    inputs: dict[str, Input]


class InputCache:
    """Reads stored inputs, through the process's cache."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self, project: str, kind: InputKind, digest: str) -> Input:
        """The caller must have found the digest in a row that its project may read."""
        if known := input_cache.find(digest):
            return known.value
        rows = self._database.rows(_PARTS, project=project, digest=digest)
        if not rows:
            raise NotFoundError(f"the {kind} has just been deleted")
        packed = b"".join(row["content"] for row in rows)
        del rows
        loaded = records.open_input(kind, packed)
        vars(loaded)["digest"] = digest  # Fills the cached property, which is slow when large.
        self._keep(loaded, len(packed))
        return loaded

    def pack_request(self, request: BaseRequest, given: BaseRequest | None = None) -> PackedRequest:
        """``given`` is what a planned request was made from."""
        apart: dict[str, Input] = {}

        def refer(_: InputKind, value: str | Input) -> str | Input:
            if isinstance(value, str):
                return value
            if value.name in SPHERE_SETS and value == sphere_set(value.name):
                return value.name
            known = input_cache.find(value.digest)
            size = known.size if known else len(value.to_bytes())
            if size <= _INLINE_BYTES:
                return value
            self._keep(value, size)
            apart[value.digest] = value
            return _REFERENCE + value.digest

        content = records.pack_request(request.swap_inputs(refer), given or request)
        return PackedRequest(content, apart)

    def open_request(self, project: str, content: bytes) -> BaseRequest:
        def look_up(kind: InputKind, value: str | Input) -> str | Input:
            if isinstance(value, str) and value.startswith(_REFERENCE):
                return self.load(project, kind, value.removeprefix(_REFERENCE))
            return value

        return records.open_request(content).swap_inputs(look_up)

    def _keep(self, value: Input, size: int) -> None:
        input_cache.keep(value, size, self._database.settings.cache_bytes)


@contextmanager
def written_ahead(database: Database, project: str, values: Iterable[Input]) -> Iterator[Drafts]:
    """Write large inputs ahead of the transaction that stores them, which then ends quickly."""
    drafts: dict[str, parts.Parts] = {}
    try:
        for value in set(values):
            is_new = database.row(_FIND, project=project, digest=value.digest) is None
            if is_new and len(packed := value.to_bytes()) > parts.PART_BYTES:
                drafts[value.digest] = parts.write_draft(database, packed)
        yield drafts
    finally:
        for draft in drafts.values():
            parts.discard_draft(database, draft)


def store(locked: LockedProject, value: Input, drafts: Drafts) -> int:
    """Make sure that the project holds this input, and return its size."""
    key = {"project": locked.project, "digest": value.digest}
    size: int | None = locked.run(_FIND, **key).scalar()
    if size is not None:
        return size
    draft = drafts.get(value.digest)
    written = parts.keep_draft(locked, draft) if draft else parts.write(locked, value.to_bytes())
    locked.run(insert(blobs), **key, size=written.size, parts_id=written.id)
    locked.stored_bytes += written.size
    return written.size


def drop_unused(locked: LockedProject, digests: Iterable[str]) -> None:
    for digest in digests:
        if blob := locked.run(_UNUSED, project=locked.project, digest=digest).first():
            locked.run(_DROP, project=locked.project, digest=digest)
            locked.stored_bytes -= blob.size
            parts.mark_for_erasure(locked, blob.parts_id)
