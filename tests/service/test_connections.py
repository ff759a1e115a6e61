"""Callers who stall, leave, or lose their key in the middle of a call."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import orjson
import pytest

import unsmear
from tests.servers import Server, is_alive, wait_until
from tests.service.calls import (
    WAIT,
    cancel,
    endless_job,
    problem,
    read,
    run,
    smearing,
    sphere_job,
    submit,
)

STALL_SECONDS = 2
FEW_REPLICATES = {"recipe": "published", "max_iterations": 2, "n_basis": 6, "n_bootstrap": 8}


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impatient")
    with Server(folder, max_stall_seconds=STALL_SECONDS, workers=1) as started:
        yield started


@pytest.fixture(scope="module")
def wide_job(impatient):
    """Its two matrices are 4 GB of JSON."""
    detector, measurement = smearing(6, 10_000)
    return run(
        impatient.http, sphere_job(FEW_REPLICATES, detector=detector, measurement=measurement)
    )


def begin(server, line, key=None, body=b"", length=None, end=b"\r\n"):
    """A socket on which a request has been sent, or a part of one."""
    connection = socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=60)
    head = f"{line} HTTP/1.1\r\nHost: unsmear\r\nAuthorization: Bearer {key or server.key}\r\n"
    head += f"Content-Length: {length or len(body)}\r\n"
    connection.sendall(head.encode() + end + body)
    return connection


def until_closed(connection):
    received = bytearray()
    with connection, suppress(ConnectionResetError):
        while block := connection.recv(2**20):
            received += block
    return bytes(received)


def is_open(server, connection):
    """At the server's end."""
    sockets = [found for process in server.family()[:2] for found in process.net_connections("tcp")]
    return connection.getsockname() in [found.raddr for found in sockets]


def test_stalled_callers_are_dropped_while_a_patient_one_goes_on_waiting(impatient, wide_job):
    job_id = submit(impatient.http, endless_job())
    headless = begin(impatient, "GET /v1/me", end=b"")
    upload = begin(impatient, "POST /v1/detectors", body=b" " * 2**20, length=2**21)
    reader = begin(impatient, f"GET {wide_job['result']['correlation_url']}")
    waited = impatient.http.get(
        f"/v1/jobs/{job_id}", headers={"Prefer": f"wait={1.5 * STALL_SECONDS}"}
    )
    cancel(impatient.http, job_id)
    assert waited.json()["id"] == job_id
    assert until_closed(headless) == b""
    answer = until_closed(upload)
    assert answer.startswith(b"HTTP/1.1 408")
    assert b"urn:unsmear:problem:stalled" in answer
    wait_until(lambda: not is_open(impatient, reader), 30)
    assert len(until_closed(reader)) < 2**26


def test_ten_thousand_bins_stream_with_no_file_and_stop_when_the_reader_leaves(impatient, wide_job):
    def written():
        return sum(process.io_counters().write_bytes for process in impatient.family())

    wait_until(lambda: impatient.has_logged("warm"))
    before, family = written(), set(impatient.family())
    with impatient.http.stream("GET", wide_job["result"]["correlation_url"]) as answer:
        text = b""
        for block in answer.iter_bytes():
            text += block
            if text.count(b"]") > 2:
                assert written() - before < 2**22
                break
    rows = json.loads(b"]".join(text.split(b"]")[:2]) + b"]]}")["correlation"]
    assert np.shape(rows) == (2, 10_000)
    assert (rows[1][1], rows[0][1]) == (1, pytest.approx(rows[1][0]))
    wait_until(lambda: family - set(impatient.family()), 10, "the end of the helper")


def test_other_projects_are_served_while_every_helper_of_a_pool_is_busy(impatient, wide_job):
    request = read(impatient.http, f"/v1/jobs/{wide_job['id']}/request")
    neighbour = impatient.new_project()
    urls = [(impatient.http, wide_job["result"]["correlation_url"])] * 2
    urls.append((neighbour, run(neighbour, request)["result"]["correlation_url"]))
    http = impatient.new_project()
    job = run(http, sphere_job())
    done, reading = [], []

    def read_slowly(client, url):
        with client.stream("GET", url) as answer:
            reading.append(url)
            for _ in answer.iter_bytes(2**20):
                time.sleep(0.1)
                if done:
                    break

    with ThreadPoolExecutor(3) as threads:
        readers = [threads.submit(read_slowly, *pair) for pair in urls]
        try:
            wait_until(lambda: len(reading) == 3)
            answer = http.get(job["result"]["correlation_url"], timeout=20)
        finally:
            done.append(True)
    assert [reader.result() for reader in readers] == [None] * 3
    assert answer.json()["correlation"] == job["result"]["correlation"]


@pytest.mark.parametrize("job_ends", [True, False])
def test_a_revoked_key_gets_nothing_from_an_open_wait(server, job_ends):
    http = server.new_project()
    key, job_id = server.new_key(http.project, "read"), submit(http, endless_job())
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(server.client(key["key"]).get, f"/v1/jobs/{job_id}", headers=WAIT)
        time.sleep(0.2)
        http.delete(f"/v1/projects/{http.project}/keys/{key['id']}").raise_for_status()
        try:
            if job_ends:
                cancel(http, job_id)
            answer = waiting.result(20)
        finally:
            cancel(http, job_id)
    assert "the key was revoked on 20" in problem(answer, 401, "unauthorized")["detail"]
    assert server.client("other").get("/v1/me").json()["detail"] == "the key is unknown"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/jobs", sphere_job()),
        ("/v1/measurements", {"counts": [1, 2]}),
        ("/v1/projects/{}/keys", {"role": "admin"}),
    ],
)
def test_a_revoked_key_cannot_finish_a_slow_post(server, path, body):
    http = server.new_project()
    key, keys = server.new_key(http.project, "admin"), f"/v1/projects/{http.project}/keys"

    def slowly():
        yield b" "
        time.sleep(0.2)
        http.delete(f"{keys}/{key['id']}").raise_for_status()
        yield json.dumps(body).encode()

    answer = server.client(key["key"]).post(path.format(http.project), content=slowly())
    assert "revoked" in problem(answer, 401, "unauthorized")["detail"]
    assert (read(http, "/v1/usage")["storage_bytes"], len(read(http, keys)["items"])) == (0, 2)


@pytest.mark.parametrize(
    ("lines", "waits"),
    [
        (["respond-async", "wait=100"], True),
        (["WAIT = 100; a=b", "wait=0"], True),
        (["wait=0", "wait=100"], False),
        (['note="a, wait=100"'], False),
    ],
)
def test_every_prefer_line_counts_and_the_first_wait_holds(server, lines, waits):
    answer = server.http.post(
        "/v1/jobs", json=sphere_job(), headers=[("Prefer", line) for line in lines]
    )
    assert answer.status_code == (200 if waits else 202)


def test_a_helpers_work_stops_when_its_caller_has_gone(impatient):
    def busiest():
        return max(family, key=lambda process: sum(process.cpu_times()[:2]) - before[process])

    wait_until(lambda: impatient.has_logged("warm"))
    http, family = impatient.new_project(), impatient.family()[2:]
    before = {process: sum(process.cpu_times()[:2]) for process in family}
    detector, measurement = smearing(400, 400)
    batch = {"method": "mlem-bs", "detector": detector, "measurements": [measurement] * 1000}
    key = http.headers["authorization"].removeprefix("Bearer ")
    with begin(impatient, "POST /v1/batches", key, json.dumps(batch).encode()):
        wait_until(lambda: sum(busiest().cpu_times()[:2]) - before[busiest()] > 0.15)
        helper = busiest()
    wait_until(lambda: not is_alive(helper), 10, "the end of the helper")
    assert read(http, "/v1/jobs")["items"] == []
    run(http, sphere_job())


def test_a_streamed_answer_arrives_whole_and_holds_the_librarys_matrices(server):
    detector, measurement = smearing(6, 600)
    request = sphere_job(FEW_REPLICATES, detector=detector, measurement=measurement)
    answer = server.http.get(run(server.http, request)["result"]["correlation_url"])
    assert "content-length" not in answer.headers
    matrices, covariance = orjson.loads(answer.content), unsmear.run(request).covariance()
    deviations = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(deviations, deviations)
    np.testing.assert_allclose(matrices["correlation"], correlation, atol=1e-12)
    np.testing.assert_allclose(matrices["covariance"], covariance, atol=1e-12 * covariance.max())
