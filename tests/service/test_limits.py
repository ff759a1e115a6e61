"""Each limit, on a server whose helpers have little memory and time."""

import gzip
import json
import resource
import subprocess
import sys

import psutil
import pytest

from tests.servers import Server, wait_until
from tests.service.calls import (
    MEASUREMENT,
    cancel,
    ended,
    endless_job,
    problem,
    read,
    refusal,
    run,
    slow_job,
    smearing,
    sphere_job,
    submit,
)

MEBIBYTE = 2**20


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {
        "max_body_bytes": 16 * MEBIBYTE,
        "max_json_values": 1_000_000,
        "helper_memory_bytes": 128 * MEBIBYTE,
        "helper_seconds": 20,
        "job_time_limit": 2,
        "retention_days": 4 / 86_400,
    }
    with Server(tmp_path_factory.mktemp("strict"), **limits) as started:
        wait_until(lambda: started.has_logged("warm"))
        yield started


def resident(server):
    return sum(process.memory_info().rss for process in server.family())


def test_a_long_body_is_refused_whether_declared_chunked_or_compressed(strict):
    before = resident(strict)
    block = b" " * MEBIBYTE
    problem(strict.http.post("/v1/jobs", content=block * 17), 413, "too-large")
    problem(
        strict.http.post("/v1/detectors", content=(block for _ in range(200))), 413, "too-large"
    )
    bomb = gzip.compress(block * 8) * 1000
    problem(
        strict.http.post("/v1/jobs", content=bomb, headers={"Content-Encoding": "gzip"}),
        413,
        "too-large",
    )
    assert resident(strict) - before < 100 * MEBIBYTE


def test_a_refused_body_does_not_stay_in_memory(strict):
    before = resident(strict)
    for _ in range(4):
        body = b'{"name":"' + b"x" * 15 * MEBIBYTE + b'"}'
        refusal(strict.http.post("/v1/measurements", content=body))
    wait_until(lambda: resident(strict) - before < 60 * MEBIBYTE, 10)


def test_other_encodings_and_broken_gzip_are_refused(strict):
    problem(
        strict.http.post("/v1/jobs", content=b"{}", headers={"Content-Encoding": "br"}),
        415,
        "unsupported-encoding",
    )
    cut = gzip.compress(b"{}")[:-4]
    assert (
        "gzip"
        in refusal(strict.http.post("/v1/jobs", content=cut, headers={"Content-Encoding": "gzip"}))[
            1
        ]
    )


def test_deep_nesting_is_refused(strict):
    body = b'{"labels":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    assert "nested" in refusal(strict.http.post("/v1/jobs", content=body))[1]


@pytest.mark.parametrize("item", [b"0,", b"[],", b"{},"])
def test_too_many_values_are_refused_before_they_are_parsed(strict, item):
    body = b'{"events":[' + item * 5_000_000 + b"0]}"
    problem(strict.http.post("/v1/measurements", content=body), 413, "too-large")


def test_arrays_and_forms_past_their_limits_are_refused(strict):
    field, cause = refusal(strict.http.post("/v1/measurements", json={"counts": [1] * 200_000}))
    assert (field, "limit" in cause) == ("counts", True)
    files = [("file", ("a.csv", b"1"))] * 2000
    assert "parts" in refusal(strict.http.post("/v1/measurements", files=files))[1]


def test_absurd_work_is_refused_at_submission(strict):
    detector, measurement = smearing(300, 200)
    request = slow_job(1_000_000, 100_000, detector=detector, measurement=measurement)
    assert "past the limit of 10,800 s" in refusal(strict.http.post("/v1/jobs", json=request))[1]


def test_a_job_fails_at_its_time_limit_and_goes_after_the_retention_period(strict):
    job = ended(strict.http, submit(strict.http, endless_job()))
    assert (job["status"], job["error"]["type"]) == ("failed", "urn:unsmear:problem:time-limit")
    problem(strict.http.get(f"/v1/jobs/{job['id']}/result"), 409, "result-never")
    assert 'unsmear_job_failures_total{cause="time-limit"} 1.0' in strict.http.get("/metrics").text
    wait_until(lambda: strict.http.get(f"/v1/jobs/{job['id']}").status_code == 404)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs prlimit, which is Linux's")
def test_a_disk_that_takes_no_write_gives_a_503_and_stores_nothing(strict):
    http = strict.new_project()

    def allow_files_up_to(size):
        for process in strict.family():
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    allow_files_up_to(0)
    try:
        for body in (json.dumps(sphere_job()), json.dumps(sphere_job()) + " " * MEBIBYTE):
            answer = http.post("/v1/jobs", content=body)
            problem(answer, 503, "unavailable")
            assert "retry-after" in answer.headers
    finally:
        allow_files_up_to(resource.RLIM_INFINITY)
    assert read(http, "/v1/jobs")["items"] == []
    run(http, sphere_job())


def test_a_full_queue_answers_429_until_a_job_ends(any_server):
    http = any_server.new_project(max_queued_jobs=1)
    job_id = submit(http, endless_job())
    refused = http.post("/v1/jobs", json=sphere_job())
    problem(refused, 429, "queue-full")
    assert int(refused.headers["retry-after"]) > 0
    cancel(http, job_id)
    run(http, sphere_job())


def test_a_project_past_its_rate_answers_429_and_slows_no_other(server):
    http = server.new_project(max_requests_per_second=0.2)
    answers = [http.get("/v1/me") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 1 <= int(answers[2].headers["retry-after"]) <= 5
    assert server.http.get("/v1/me").status_code == 200


def test_a_full_quota_has_its_own_error_and_keeps_what_is_stored(any_server):
    http = any_server.new_project(max_storage_bytes=5000)
    job = run(http, sphere_job())
    usage = read(http, "/v1/usage")
    assert usage["storage_bytes"] > usage["max_storage_bytes"] == 5000
    problem(http.post("/v1/jobs", json=sphere_job()), 403, "storage-full")
    problem(http.post("/v1/measurements", json=MEASUREMENT), 403, "storage-full")
    assert (read(http, "/v1/usage"), ended(http, job["id"])) == (usage, job)
    any_server.http.patch(
        f"/v1/projects/{http.project}", json={"max_storage_bytes": None}
    ).raise_for_status()
    run(http, sphere_job())


BAD_READERS = """
import asyncio, os, time
from unsmear_service.helpers import HelperPools
from unsmear_service.settings import ServiceSettings
from unsmear_worker.supervisor import Child, Supervisor

def crash(helper): os.abort()
def hang(helper): time.sleep(60)
def swell(helper): return len(bytearray(2**30))
def behave(helper): return "read"

async def call_each():
    for reader in (crash, hang, swell, behave):
        [outcome] = await asyncio.gather(pool.call("p", None, reader), return_exceptions=True)
        print(outcome, flush=True)
    os.kill(os.getppid(), 15)
    time.sleep(60)

settings = ServiceSettings(helper_seconds=0.5, helper_memory_bytes=2**27)
pool = HelperPools(settings).files
supervisor = Supervisor()
for child in (*pool.children(), Child("api", lambda: asyncio.run(call_each()))):
    supervisor.start(child)
supervisor.watch()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_reader_that_crashes_hangs_or_swells_costs_only_its_own_call():
    done = subprocess.run(
        [sys.executable, "-c", BAD_READERS], capture_output=True, text=True, timeout=60
    )
    assert done.stdout.splitlines() == [
        "file: is damaged, or too large: its reader crashed",
        "file: takes over the limit of 0.5 s",
        "needs more than the limit of 134,217,728 bytes of memory",
        "read",
    ], done.stderr
