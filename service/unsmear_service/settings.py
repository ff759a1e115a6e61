"""The settings of the API, beside those that it shares with the workers."""

from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import NoDecode

from unsmear_worker.settings import Settings


class ServiceSettings(Settings):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port to listen on."""
    api_key: SecretStr | None = None
    """The server administrator's key. Without it, the first start makes one."""
    max_requests_per_second: PositiveFloat = 300
    """Of one project, in each API process. Ten seconds' worth may come at once."""
    max_body_bytes: PositiveInt = 2**29
    """Of a request, before and after decompression."""
    max_json_values: PositiveInt = 60_000_000
    """Numbers in one JSON body. A list, a map or a string counts as several."""
    max_wait_seconds: PositiveInt = 300
    """The longest that `Prefer: wait` waits."""
    max_stall_seconds: PositiveInt = 75
    """A caller who sends or reads nothing for this long, when it is their turn, is dropped."""
    helper_memory_bytes: PositiveInt = 2**32
    """For reading one body or file, checking one job, or writing one export."""
    helper_seconds: PositiveFloat = 120
    """The time allowed for the same."""
    retention_days: PositiveFloat | None = None
    """Delete every job this long after its end. Unset, jobs stay."""
    callback_hosts: Annotated[frozenset[str], NoDecode] = frozenset()
    """Where callbacks may go: `host` or `host:port`, separated by commas."""
    callback_retry_seconds: PositiveFloat = 5
    """The pause after a callback's first failure. Each further one doubles it."""

    @field_validator("callback_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: Any) -> Any:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("api_key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not all("!" <= character <= "~" for character in key.get_secret_value()):
            raise ValueError("must be printable ASCII without spaces, to fit in a header")
        return key
