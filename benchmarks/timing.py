"""What the benchmarks share: a stopwatch, the peer, and jobs through HTTP."""

import json
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import httpx
import numpy as np
import orjson

from benchmarks.cases import Case
from tests.servers import Server
from unsmear import Detector

Rows = Iterator[tuple[str, str]]
"""Of a table: what was done, and what was measured."""
PEER = "bssunfold==0.31.0"
_PEER_HOME = Path(__file__).parent / ".peer"


def seconds_once(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def seconds_of(work: Callable[[], object], budget: float = 2.0) -> list[float]:
    """After one run to warm up: at least three, and more until the budget is spent."""
    work()
    found: list[float] = []
    while len(found) < 3 or (sum(found) < budget and len(found) < 300):
        found.append(seconds_once(work))
    return found


def median_seconds(work: Callable[[], object], budget: float = 2.0) -> float:
    return float(np.median(seconds_of(work, budget)))


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def post(http: httpx.Client, path: str, body: dict[str, Any]) -> dict[str, Any]:
    """From the arrays to the parsed answer, as a caller would experience it."""
    content = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    headers = {"Prefer": "wait=300", "Content-Type": "application/json"}
    return orjson.loads(
        http.post(path, content=content, headers=headers, timeout=310).raise_for_status().content
    )


def store(http: httpx.Client, detector: Detector) -> str:
    return post(http, "/v1/detectors", detector.model_dump(exclude_none=True))["id"]


def stored_bytes(server: Server) -> int:
    """What an embedded server's records take in its file, with their indexes and unused ends."""
    with server.database() as database, database.read() as connection:
        pages, free, size = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def run_job(http: httpx.Client, request: dict[str, Any]) -> dict[str, Any]:
    job = post(http, "/v1/jobs", request)
    if job["status"] != "succeeded":
        raise RuntimeError(f"the job is {job['status']}: {job.get('error')}")
    return job


class Peer:
    """bssunfold is under the GPL, so it has an environment and a process of its own."""

    def __enter__(self) -> Self:
        python, ready = _PEER_HOME / "bin" / "python", _PEER_HOME / "ready"
        if not ready.exists():
            print(f"Installing {PEER} …", file=sys.stderr)
            venv.create(_PEER_HOME, with_pip=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True)
            ready.touch()
        command = [python, Path(__file__).with_name("peer_server.py")]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def time(
        self, case: Case, options: dict[str, Any], repeats: int, method: str = "mlem_bs"
    ) -> tuple[float, int]:
        """The median seconds, and the iterations of the fit or of the whole scan."""
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            arrays = {"response": case.detector.response, "energies": case.detector.bin_centres}
            np.savez(file.name, counts=case.counts, start=case.start, **arrays)
            call = {"case": file.name, "method": method, "options": options, "repeats": repeats}
            print(json.dumps(call), file=self.process.stdin, flush=True)
            answer = json.loads(self.process.stdout.readline())
        return float(np.median(answer["seconds"])), answer["iterations"]
