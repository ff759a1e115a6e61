"""What every process of a server must agree on. Each field is an ``UNSMEAR_*`` variable."""

import os
import re
import ssl
import stat
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


def _user_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "unsmear"


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="UNSMEAR_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=_user_data_dir)
    """Holds the embedded database, the pipes of the embedded broker, and the first key."""
    database_url: SecretStr | None = None
    """PostgreSQL, in place of the embedded SQLite."""
    database_connections: int = Field(default=24, ge=6)
    """The most connections to PostgreSQL that the processes of one command have together."""
    broker_url: SecretStr | None = None
    """Redis, in place of the embedded broker."""
    ca_file: Path | None = None
    """The laboratory's own certificate authorities, for Redis and for callbacks."""
    workers: NonNegativeInt = Field(default_factory=_usable_cores)
    """Steps of any length that may run at once. Unless it is 0, two short jobs may run too."""
    lease_seconds: float = Field(default=10, ge=2)
    """How long a silent worker keeps its work."""
    job_time_limit: PositiveFloat = 6 * 3600
    """Seconds of computing, summed over workers, after which a job fails."""
    max_estimated_seconds: PositiveFloat = 3 * 3600
    """A job that is expected to compute for longer is refused."""
    max_queued_jobs: PositiveInt = 10_000
    """Jobs of one project that have not ended."""
    max_storage_bytes: PositiveInt = 2**40
    """Uploads, requests and results of one project."""
    cache_bytes: NonNegativeInt = 2**30
    """Inputs that the processes of one command keep in memory, together."""

    @field_validator("database_url")
    @classmethod
    def _check_database_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()):
            raise ValueError("must start with postgresql://; leave it unset for SQLite")
        return url

    @field_validator("broker_url")
    @classmethod
    def _check_broker_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"redis(s|\+socket)?://", url.get_secret_value()):
            raise ValueError("must start with redis:// or rediss://")
        return url

    @field_validator("ca_file")
    @classmethod
    def _check_ca_file(cls, path: Path | None) -> Path | None:
        try:
            if path:
                ssl.create_default_context(cafile=path)
        except OSError as error:
            raise ValueError(f"must be a file of PEM certificates: {error.strerror}") from None
        return path

    def make_data_dir(self) -> None:
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a folder such as /tmp to everyone else would break the machine.
        if self.data_dir.stat().st_mode & stat.S_ISVTX and any(self.data_dir.iterdir()):
            raise PermissionError(f"{self.data_dir} is shared; give Unsmear a folder of its own")
        self.data_dir.chmod(0o700)
