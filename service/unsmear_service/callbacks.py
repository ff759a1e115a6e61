"""Telling a caller's system that a job has ended, signed as in Standard Webhooks."""

import asyncio
import logging
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

import httpx
import orjson
from sqlalchemy import RowMapping, select, update
from standardwebhooks.webhooks import Webhook

from unsmear.foundation.errors import InputError
from unsmear_client.transport import retry_after
from unsmear_service.settings import ServiceSettings
from unsmear_service.views import JobSummary
from unsmear_worker.database import NOW, Database
from unsmear_worker.errors import UnavailableError
from unsmear_worker.jobs import JobRow, as_job
from unsmear_worker.logs import log
from unsmear_worker.schema import jobs, projects

MAX_ATTEMPTS = 16
_TIMEOUT_SECONDS = 10
_AT_ONCE = 64
_LONGEST_RETRY_AFTER_SECONDS = 86_400
_DEFAULT_PORTS = {"http": 80, "https": 443}


def check_url(text: str, settings: ServiceSettings) -> httpx.URL:
    """Parsed by the library that will connect, so that both see the same host."""
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode().lower()
    except (httpx.InvalidURL, ValueError):
        raise InputError("callback_url", "is not a URL") from None
    if url.scheme not in _DEFAULT_PORTS or url.userinfo or not 0 < (url.port or 1) < 2**16:
        raise InputError("callback_url", "must be an http or https URL without a user or password")
    host = f"[{host}]" if ":" in host else host
    if not {host, f"{host}:{url.port or _DEFAULT_PORTS[url.scheme]}"} & settings.callback_hosts:
        raise InputError(
            "callback_url",
            f"the host '{host}' is not allowed; an administrator can add it to "
            "UNSMEAR_CALLBACK_HOSTS",
        )
    return url


def _authorities(settings: ServiceSettings) -> ssl.SSLContext:
    """The public ones that httpx brings, the operating system's, and the laboratory's own."""
    trusted = httpx.create_ssl_context(trust_env=False)
    trusted.load_default_certs()
    if settings.ca_file is not None:
        trusted.load_verify_locations(settings.ca_file)
    return trusted


class _Outcome(NamedTuple):
    error: str | None = None
    is_final: bool = False
    least_pause: float = 0.0


class CallbackSender:
    """Any number of API processes may run one: each takes its own share from the database."""

    def __init__(self, database: Database, settings: ServiceSettings) -> None:
        self._database = database
        self._settings = settings
        self._under_way: set[asyncio.Task[None]] = set()
        self._client = httpx.AsyncClient(
            timeout=_TIMEOUT_SECONDS, trust_env=False, verify=_authorities(settings)
        )

    async def send_due(self) -> bool:
        """Returns whether more may be due."""
        if len(self._under_way) >= _AT_ONCE:
            await asyncio.wait(self._under_way, return_when=asyncio.FIRST_COMPLETED)
        room = max(_AT_ONCE - len(self._under_way), 1)
        due = await asyncio.to_thread(self._take_due, room)
        for job in due:
            task = asyncio.create_task(self._deliver(as_job(job), job["callback_secret"]))
            self._under_way.add(task)
            task.add_done_callback(self._under_way.discard)
        return len(due) == room

    def _take_due(self, most: int) -> list[RowMapping]:
        now = self._database.now()
        is_due = jobs.c.callback_due_at <= now
        query = select(jobs, projects.c.callback_secret).join(projects).where(is_due)
        found = self._database.rows(query.order_by(jobs.c.callback_due_at).limit(most))
        # Should this process die, the callback falls due again.
        take = update(jobs).where(is_due).values(callback_due_at=NOW + 1.5 * _TIMEOUT_SECONDS)
        return [job for job in found if self._database.change(take.where(jobs.c.id == job["id"]))]

    async def _deliver(self, job: JobRow, secret: str) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                outcome = await self._post(job, secret)
        except InputError as refusal:
            outcome = _Outcome(refusal.cause)
        except Exception as failure:
            outcome = _Outcome(_cause_of(failure))
        level = logging.WARNING if outcome.error else logging.INFO
        log("callback", level, job_id=job["id"], error=outcome.error)
        with suppress(UnavailableError):
            await asyncio.to_thread(self._record, job, outcome)

    async def _post(self, job: JobRow, secret: str) -> _Outcome:
        url = check_url(job["callback_url"] or "", self._settings)
        data = JobSummary.of(job).model_dump(mode="json", exclude={"callback"})
        event = {"type": f"job.{job['status']}", "timestamp": data["ended_at"], "data": data}
        body = orjson.dumps(event)
        message_id, now = job["id"].replace("job_", "msg_"), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(message_id, now, body.decode()),
        }
        # As a stream, so that no answer's body is read. The client follows no redirect.
        async with self._client.stream("POST", url, content=body, headers=headers) as answer:
            if answer.is_success:
                return _Outcome()
            return _Outcome(
                f"answered {answer.status_code}",
                is_final=answer.status_code == HTTPStatus.GONE,
                least_pause=min(retry_after(answer), _LONGEST_RETRY_AFTER_SECONDS),
            )

    def _record(self, job: JobRow, outcome: _Outcome) -> None:
        attempts, error = job["callback_attempts"] + 1, outcome.error
        again = error is not None and not outcome.is_final and attempts < MAX_ATTEMPTS
        pause = max(
            self._settings.callback_retry_seconds * 2 ** (attempts - 1), outcome.least_pause
        )
        change = update(jobs).values(
            callback_attempts=attempts,
            callback_error=error,
            callback_status="pending" if again else "failed" if error else "delivered",
            callback_due_at=NOW + pause if again else None,
        )
        self._database.change(change.where(jobs.c.id == job["id"]))


def _cause_of(failure: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(failure):
        return f"its certificate was refused; UNSMEAR_CA_FILE names further authorities ({failure})"
    return f"no answer ({type(failure).__name__})"
