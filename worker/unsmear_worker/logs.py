"""One line per event: JSON for a log collector, plain text for a terminal."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_logger = logging.getLogger("unsmear")


def log(event: str, level: int = logging.INFO, *, trace: bool = False, **fields: object) -> None:
    _logger.log(level, event, exc_info=trace, extra={"fields": fields})


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        given = {"request_id": request_id.get(), **getattr(record, "fields", {})}
        fields = {name: value for name, value in given.items() if value is not None}
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if not self._as_json:
            pairs = " ".join(f"{name}={value!r}" for name, value in fields.items())
            return f"{time.astimezone():%H:%M:%S} {record.getMessage()}  {pairs}\n{trace}".rstrip()
        head = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "pid": record.process,
        }
        return json.dumps(head | fields | ({"trace": trace} if trace else {}), default=str)
