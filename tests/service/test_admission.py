"""What a submission checks, and what it leaves to a worker."""

import io

import numpy as np
import pytest

from tests.service.calls import (
    MEASUREMENT,
    WAIT,
    cancel,
    ended,
    numbers,
    read,
    refusal,
    run,
    submit,
)


def simulate(http, events, dimensions):
    random = np.random.default_rng(1)
    truth = random.normal(size=(events, dimensions)).squeeze()
    archive = io.BytesIO()
    np.savez(archive, truth=truth, measured=truth + random.normal(0, 0.2, truth.shape))
    files = {"file": ("events.npz", archive.getvalue())}
    return http.post("/v1/simulations", files=files).raise_for_status().json()["id"]


@pytest.fixture(scope="module")
def cloud(server):
    """Binning it finely takes many seconds."""
    return simulate(server.http, 200_000, 3)


def identification(simulation, **options):
    return {"method": "identification", "simulation": simulation, "options": options}


def test_a_submission_leaves_much_binning_to_a_worker(server, cloud):
    request = identification(cloud, n_true_bins=1500, n_measured_bins=2000)
    job_id = server.http.post("/v1/jobs", json=request, timeout=5).raise_for_status().json()["id"]
    cancel(server.http, job_id)
    assert ended(server.http, job_id)["status"] == "canceled"


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"options": {"true_range": [[50, 60]] * 3}}, "options.true_range"),
        ({"options": {"n_true_bins": 5000}}, "options.n_true_bins"),
        ({"measurement": {"events": [1.0, 2.0]}}, "measurement.events"),
        ({"measurement": {"counts": [1, 2]}}, "measurement"),
        ({"method": "mlem-bs"}, "method"),
    ],
)
def test_what_is_plainly_wrong_with_a_large_simulation_is_refused(server, cloud, changes, field):
    events = {"events": np.eye(3).tolist()}
    request = {"method": "entropy-mise", "simulation": cloud, "measurement": events}
    assert refusal(server.http.post("/v1/jobs", json=request | changes))[0] == field


def test_a_request_reads_the_same_before_and_after_its_worker_has_planned_it(server):
    http = server.new_project()
    events = {"events": np.random.default_rng(2).normal(size=(500, 2)).tolist()}
    options = {"n_true_bins": 4, "bootstrap_ci": False}
    request = {"method": "entropy-mise", "measurement": events, "options": options}
    request["simulation"] = simulate(http, 50_000, 2)
    job_id = submit(http, request)
    before = read(http, f"/v1/jobs/{job_id}/request")
    job = ended(http, job_id)
    assert before["options"]["random_state"] == job["result"]["provenance"]["seed"]
    assert read(http, f"/v1/jobs/{job_id}/request") == before
    assert numbers(run(http, before)) == numbers(job)


def test_a_measurements_labels_join_those_of_its_batch(server):
    http = server.new_project()
    batch = {"method": "mlem-bs", "detector": "gsf", "labels": {"hall": "2", "position": "?"}}
    batch["measurements"] = [MEASUREMENT | {"labels": {"position": "P1"}}, MEASUREMENT]
    http.post("/v1/batches", json=batch, headers=WAIT).raise_for_status()
    found = [job["labels"] for job in read(http, "/v1/jobs")["items"]]
    assert found == [batch["labels"], {"hall": "2", "position": "P1"}]
