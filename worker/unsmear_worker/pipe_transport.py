"""The embedded broker: kombu's in-memory transport, with a named pipe between processes."""

# mypy: allow-untyped-calls

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from kombu.transport import memory
from kombu.utils.json import dumps, loads

from unsmear_worker.named_pipe import NamedPipe, wait_for_any

# Messages are padded to one size, so that a read takes exactly one. A pipe holds 32, which is
# enough: they all say the same, and a woken worker empties the whole queue in SQL.
_MESSAGE_BYTES = 2048
_LONGEST_WAIT_SECONDS = 2.0
_open_pipe = cache(NamedPipe)
_last_sent: dict[tuple[str, str], tuple[NamedPipe, bytes]] = {}


def send_again(folder: str, queue: str) -> bool:
    """The queue's last message, if there was one. Making another costs far more than sending it."""
    if last := _last_sent.get((folder, queue)):
        last[0].send(last[1])
    return last is not None


class Channel(memory.Channel):
    def basic_publish(self, message: Any, exchange: str, routing_key: str, **_: Any) -> None:
        folder, content = self.connection.folder, dumps(message).encode().ljust(_MESSAGE_BYTES)
        _last_sent[folder, routing_key] = self.connection.pipe(routing_key), content
        send_again(folder, routing_key)

    def basic_consume(self, queue: str, *arguments: Any, **options: Any) -> None:
        self.connection.consumers[queue] = self
        super().basic_consume(queue, *arguments, **options)


class Transport(memory.Transport):
    Channel = Channel

    def __init__(self, client: Any, **options: Any) -> None:
        super().__init__(client, **options)
        self.consumers: dict[str, memory.Channel] = {}
        self.folder = client.transport_options["folder"]

    def pipe(self, queue: str) -> NamedPipe:
        return _open_pipe(Path(self.folder, f"{queue}.pipe"))

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        wait_for_any(map(self.pipe, self.consumers), timeout or _LONGEST_WAIT_SECONDS)
        for queue, channel in self.consumers.items():
            with suppress(ValueError):  # Nothing has come, or another worker was quicker.
                message = loads(self.pipe(queue).receive(_MESSAGE_BYTES))
                memory.Channel.basic_publish(channel, message, "", queue)
                break
        super().drain_events(connection, timeout=0)
