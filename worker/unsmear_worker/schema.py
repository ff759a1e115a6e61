"""The tables. Times are seconds since 1970, on the database's clock."""

import secrets
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

REVISION = "0002"
"""The newest migration."""

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
OPEN: tuple[Status, ...] = ("queued", "running")
ENDED: tuple[Status, ...] = ("succeeded", "failed", "canceled")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def _required(name: str, kind: Any, default: Any = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


def _project(*, primary_key: bool = False) -> Column[Any]:
    return Column("project", ForeignKey("projects.name"), nullable=False, primary_key=primary_key)


def _job() -> Column[Any]:
    return Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)


def _partial_index(condition: str, *columns: str, unique: bool = False) -> Index:
    where = text(condition)
    return Index(None, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


projects = Table(
    "projects",
    metadata,
    Column("name", Text, primary_key=True),
    _required("created_at", Double),
    _required("callback_secret", Text),
    # Null leaves a limit at the server's setting.
    Column("max_queued_jobs", BigInteger),
    Column("max_storage_bytes", BigInteger),
    Column("max_requests_per_second", Double),
    _required("open_jobs", BigInteger, 0),
    _required("stored_bytes", BigInteger, 0),
    _required("last_number", BigInteger, 0),
    _required("last_end_number", BigInteger, 0),
    _required("served_at", Double, 0),
    _required("tallies", JSON, {}),
    Column("laboratory_name", Text),
    Column("laboratory_address", Text),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    _project(),
    Column("sha256", Text, nullable=False, unique=True),
    Column("name", Text),
    _required("role", Text),
    _required("server_admin", Boolean),
    _required("created_at", Double),
    Column("revoked_at", Double),
)

blobs = Table(
    "blobs",
    metadata,
    _project(primary_key=True),
    Column("digest", Text, primary_key=True),
    _required("size", BigInteger),
    _required("parts_id", Text),
)

parts = Table(
    "parts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("content", LargeBinary),
)

drafts = Table(
    "drafts", metadata, Column("id", Text, primary_key=True), _required("expires_at", Double)
)

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    _project(),
    _required("kind", Text),
    _required("digest", Text),
    _required("size", BigInteger),
    _required("shared", Boolean),
    _required("created_at", Double),
    _required("summary", LargeBinary),
    ForeignKeyConstraint(["project", "digest"], [blobs.c.project, blobs.c.digest]),
    Index(None, "project", "kind", "created_at", "id"),
    Index(None, "project", "digest"),
    Index(None, "shared", "kind"),
)

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    _project(),
    _required("created_at", Double),
    _required("open_jobs", Integer),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("survey", JSON(none_as_null=True)),
    UniqueConstraint("project", "idempotency_key"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    _project(),
    _required("number", BigInteger),
    Column("end_number", BigInteger),
    _required("method", Text),
    _required("status", Text, "queued"),
    _required("labels", JSON),
    Column("measurement_name", Text),
    _required("stage", Text, "queued"),
    _required("fraction", Double, 0),
    _required("fraction_stored", Double, 0),
    _required("attempts", Integer, 0),
    _required("estimated_seconds", Double),
    _required("run_seconds", Double, 0),
    _required("size", BigInteger),
    _required("result_size", BigInteger, 0),
    _required("created_at", Double),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("expires_after", Double),
    Column("expires_at", Double),
    Column("verdict", Text),
    Column("figures", JSON(none_as_null=True)),
    Column("detector_id", Text),
    Column("error_code", Text),
    Column("error_detail", Text),
    Column("batch_id", ForeignKey("batches.id")),
    Column("batch_index", Integer),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("callback_url", Text),
    Column("callback_status", Text),
    _required("callback_attempts", Integer, 0),
    Column("callback_error", Text),
    Column("callback_due_at", Double),
    Column("search_text", Text),
    # Null unless the result is compressed, which those of release 0.1.0 are not.
    Column("result_unpacked_size", BigInteger),
    UniqueConstraint("project", "number"),
    Index(None, "project", "status", "number"),
    Index(None, "project", "method", "number"),
    _partial_index("end_number IS NOT NULL", "project", "end_number", unique=True),
    _partial_index("verdict IS NOT NULL", "project", "verdict", "number"),
    _partial_index("idempotency_key IS NOT NULL", "project", "idempotency_key", unique=True),
    _partial_index("batch_id IS NOT NULL", "batch_id", "project", "number"),
    _partial_index("ended_at IS NOT NULL", "ended_at"),
    _partial_index("expires_at IS NOT NULL", "expires_at"),
    _partial_index("callback_due_at IS NOT NULL", "callback_due_at"),
)

requests = Table("requests", metadata, _job(), _required("content", LargeBinary))
results = Table("results", metadata, _job(), _required("content", LargeBinary))

job_inputs = Table(
    "job_inputs",
    metadata,
    _job(),
    Column("digest", Text, primary_key=True),
    _required("project", Text),
    ForeignKeyConstraint(["project", "digest"], [blobs.c.project, blobs.c.digest]),
    Index(None, "project", "digest"),
)

# A label may be longer than an index entry, so its hash stands for it.
job_labels = Table(
    "job_labels",
    metadata,
    _job(),
    Column("label_hash", Text, primary_key=True),
    _required("project", Text),
    _required("number", BigInteger),
    Index(None, "project", "label_hash", "number"),
)

# The queue. A row lives until its work is stored, so the table stays small.
steps = Table(
    "steps",
    metadata,
    _job(),
    Column("position", Integer, primary_key=True),
    _required("project", Text),
    _required("kind", Text),
    _required("first_chunk", Integer, 0),
    _required("n_chunks", Integer, 0),
    _required("lane", Integer),
    _required("rank", Double),
    Column("version", Text),
    _required("attempt", Integer, 0),
    _required("deaths", Integer, 0),
    Column("worker", Text),
    Column("lease_until", Double),
    _partial_index("worker IS NULL", "project", "rank", "position"),
    _partial_index("worker IS NULL", "project", "lane", "rank", "position"),
    _partial_index("worker IS NOT NULL", "worker"),
    _partial_index("version IS NOT NULL", "version"),
)

states = Table(
    "states",
    metadata,
    _job(),
    Column("position", Integer, primary_key=True),
    _required("content", LargeBinary),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    _required("pid", Integer),
    _required("version", Text),
    _required("short_only", Boolean),
    _required("seen_at", Double),
)

# One row: how far the clock has been followed by what deletes jobs.
believed_time = Table(
    "believed_time",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("time", Double),
    _required("doubted_seconds", Double),
)
