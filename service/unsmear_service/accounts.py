"""Projects and their keys. Of a key, only the hash is stored."""

import base64
import hashlib
import os
import secrets
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StringConstraints, model_validator
from sqlalchemy import Connection, RowMapping, bindparam, delete, func, insert, select, update

from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model, Name, Text
from unsmear.results.record import Laboratory
from unsmear_service.api_errors import ApiError
from unsmear_service.settings import ServiceSettings
from unsmear_service.views import View, as_datetime
from unsmear_worker.database import NOW, Database
from unsmear_worker.errors import ConflictError
from unsmear_worker.schema import keys, new_id, projects

FIRST_PROJECT = "default"
KEY_FILE = "admin.key"
_KEY_FROM_ENVIRONMENT = "key_environment"
_TOPIC = "unsmear accounts"

Role = Literal["read", "submit", "admin"]
_Count = Annotated[int, Field(ge=1, le=2**53, strict=True)]

_CALLER = (
    select(
        *keys.c["id", "project", "role", "server_admin", "revoked_at"],
        projects.c.max_requests_per_second,
    )
    .join(projects)
    .where(keys.c.sha256 == bindparam("sha256"))
)
_LABORATORY = select(*projects.c["laboratory_name", "laboratory_address"]).where(
    projects.c.name == bindparam("project")
)


class ProjectLimits(Model):
    """Null leaves a limit at the server's setting."""

    max_queued_jobs: _Count | None = None
    """Jobs that have not ended."""
    max_storage_bytes: _Count | None = None
    """Uploads, requests and results together."""
    max_requests_per_second: Annotated[float, Field(ge=0.01, le=1e9, strict=True)] | None = None
    """Ten seconds' worth may come at once."""


class ProjectSettings(ProjectLimits):
    """Null leaves a limit at the server's setting, and a report without a laboratory."""

    laboratory_name: Name | None = None
    """Printed on the project's reports."""
    laboratory_address: Text | None = None
    """Printed below the name. It may have several lines."""


class NewProject(ProjectSettings):
    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_.-]{0,62}$")]
    """Lower-case letters, digits and `_.-`."""


class Project(View):
    """A project's laboratory, its usage, and the limits in force."""

    name: str
    created_at: datetime
    laboratory_name: str | None
    laboratory_address: str | None
    queued_jobs: int
    """Jobs that have not ended."""
    storage_bytes: int
    max_queued_jobs: int
    max_storage_bytes: int
    max_requests_per_second: float

    @classmethod
    def of(cls, row: RowMapping, settings: ServiceSettings) -> Self:
        limits = {name: row[name] or getattr(settings, name) for name in ProjectLimits.model_fields}
        usage = {"queued_jobs": row["open_jobs"], "storage_bytes": row["stored_bytes"]}
        return cls.model_validate({**row, **limits, **usage})


class NewKey(Model):
    role: Role
    """`read` reads; `submit` also submits, uploads, cancels and deletes; `admin` also manages the
    project's keys."""
    name: Name | None = None
    """Who or what holds it."""
    server_admin: StrictBool = False
    """With the role `admin`: it also manages every project, and shares detectors."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.server_admin and self.role != "admin":
            raise InputError("server_admin", "needs the role 'admin'")
        return self


class Key(View):
    id: str
    project: str
    name: str | None
    role: Role
    server_admin: bool
    created_at: datetime
    revoked_at: datetime | None


class IssuedKey(Key):
    key: str
    """Shown this once."""


def find_caller(database: Database, key_hash: str) -> RowMapping:
    """The key's row, unless it is unknown or revoked."""
    key = database.row(_CALLER, sha256=key_hash)
    if key is None:
        raise ApiError("unauthorized", "the key is unknown")
    if key["revoked_at"] is not None:
        when = f"{as_datetime(key['revoked_at']):%Y-%m-%d at %H:%M} UTC"
        raise ApiError("unauthorized", f"the key was revoked on {when}")
    return key


def create_project(database: Database, project: NewProject) -> RowMapping:
    with database.write() as connection:
        database.lock_topic(connection, _TOPIC)
        if not _add_project(connection, project):
            raise ConflictError(f"there is a project '{project.name}' already")
    return find_project(database, project.name)


def find_project(database: Database, name: str) -> RowMapping:
    query = select(projects).where(projects.c.name == name)
    return database.find(query, "there is no such project")


def laboratory_of(database: Database, project: str) -> Laboratory | None:
    row = database.rows(_LABORATORY, project=project)[0]
    name, address = row["laboratory_name"] or "", row["laboratory_address"] or ""
    return Laboratory(name, address) if name or address else None


def list_projects(database: Database) -> list[RowMapping]:
    return list(database.rows(select(projects).order_by(projects.c.name)))


def change_project(database: Database, name: str, **columns: Any) -> RowMapping:
    if columns:
        database.change(update(projects).where(projects.c.name == name).values(columns))
    return find_project(database, name)


def new_callback_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def create_key(database: Database, project: str, wanted: NewKey) -> IssuedKey:
    find_project(database, project)
    key = _new_key()
    with database.write() as connection:
        row = _add_key(connection, project, wanted, key, new_id("key"))
    return IssuedKey.model_validate({**row, "key": key})


def list_keys(database: Database, project: str) -> list[Key]:
    find_project(database, project)
    rows = database.rows(select(keys).where(keys.c.project == project).order_by(keys.c.created_at))
    return [Key.model_validate(dict(row)) for row in rows]


def find_key(database: Database, project: str, key_id: str) -> Key:
    query = select(keys).where(keys.c.id == key_id, keys.c.project == project)
    return Key.model_validate(dict(database.find(query, "the project has no key with that id")))


def revoke_key(database: Database, key: Key) -> None:
    revoked_at = func.coalesce(keys.c.revoked_at, NOW)
    database.change(
        update(keys).where(keys.c.id == key.id).values(revoked_at=revoked_at), urgent=True
    )


def admit_administrator(database: Database, settings: ServiceSettings) -> str | None:
    """See that the server has an administrator. Returns the key if one had to be made."""
    with database.write(urgent=True) as connection:
        database.lock_topic(connection, _TOPIC)
        _add_project(connection, NewProject(name=FIRST_PROJECT))
        if settings.api_key is not None:
            _adopt_key(connection, settings.api_key.get_secret_value())
        usable = select(keys.c.id).where(keys.c.server_admin, keys.c.revoked_at.is_(None))
        if connection.execute(usable).first():
            return None
        key = _new_key()
        _add_key(connection, FIRST_PROJECT, _administrator(KEY_FILE), key, new_id("key"))
        # Before the commit: a key that reached no file would lock everyone out.
        settings.make_data_dir()
        with (settings.data_dir / KEY_FILE).open("w") as file:
            os.fchmod(file.fileno(), 0o600)
            print(key, file=file, flush=True)
            os.fsync(file.fileno())
        return key


def _adopt_key(connection: Connection, key: str) -> None:
    """A known key keeps its role, or stays revoked; a new one replaces the variable's last."""
    if connection.execute(select(keys.c.id).where(keys.c.sha256 == hash_of(key))).first() is None:
        connection.execute(delete(keys).where(keys.c.id == _KEY_FROM_ENVIRONMENT))
        wanted = _administrator("UNSMEAR_API_KEY")
        _add_key(connection, FIRST_PROJECT, wanted, key, _KEY_FROM_ENVIRONMENT)


def _administrator(name: str) -> NewKey:
    return NewKey(role="admin", name=name, server_admin=True)


def _add_project(connection: Connection, project: NewProject) -> bool:
    if connection.execute(select(projects.c.name).where(projects.c.name == project.name)).first():
        return False
    new = project.model_dump() | {"callback_secret": new_callback_secret(), "created_at": NOW}
    connection.execute(insert(projects).values(new))
    return True


def _add_key(
    connection: Connection, project: str, wanted: NewKey, key: str, key_id: str
) -> RowMapping:
    new = insert(keys).values(id=key_id, project=project, sha256=hash_of(key), created_at=NOW)
    connection.execute(new.values(wanted.model_dump()))
    return connection.execute(select(keys).where(keys.c.id == key_id)).mappings().one()


def _new_key() -> str:
    return f"unsmear_{secrets.token_urlsafe(32)}"


def hash_of(key: str) -> str:
    # A made key has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
