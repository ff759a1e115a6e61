import json
from pathlib import Path

import numpy as np
import pytest

import unsmear
from tests.service.calls import (
    MEASUREMENT,
    WAIT,
    cancel,
    ended,
    endless_job,
    numbers,
    numbers_of_split_job,
    problem,
    read,
    refusal,
    run,
    smearing,
    sphere_job,
    split_job,
    submit,
    until_running,
    upload,
)
from unsmear_service.examples import EXAMPLES

CASES = json.loads((Path(__file__).parents[1] / "data" / "mlem_bs_expected.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_the_reference_cases_match_through_http(any_server, case):
    result = run(any_server.http, case["request"])["result"]
    found = result["diagnostics"] | {"spectrum": result["spectrum"]}
    for name, expected in case["expected"].items():
        tolerance = 1e-6 * np.max(np.abs(expected), initial=0)
        np.testing.assert_allclose(found[name], expected, rtol=0, atol=tolerance, err_msg=name)


def test_a_job_is_accepted_polled_and_fetched(http):
    accepted = http.post("/v1/jobs", json=sphere_job(labels={"sample": "A-17"}))
    assert accepted.status_code == 202
    job = http.get(accepted.headers["location"], headers=WAIT)
    assert "retry-after" not in job.headers
    job = job.json()
    assert (job["status"], job["verdict"], job["labels"]) == ("succeeded", "ok", {"sample": "A-17"})
    assert job["progress"]["fraction"] == 1
    assert job["created_at"] <= job["started_at"] <= job["ended_at"]
    assert read(http, f"/v1/jobs/{job['id']}/result") == job["result"]
    assert numbers(job) == json.loads(unsmear.run(sphere_job()).to_json())


def test_a_job_split_over_workers_gives_the_numbers_of_the_library(any_server):
    assert numbers(run(any_server.http, split_job())) == numbers_of_split_job()


def test_a_missing_result_tells_not_yet_from_never(http):
    job_id = submit(http, endless_job())
    until_running(http, job_id, fraction=1e-6)
    waited = http.get(f"/v1/jobs/{job_id}", headers={"Prefer": "respond-async, wait=0.1"})
    assert (waited.json()["status"], waited.headers["retry-after"]) == ("running", "1")
    problem(http.get(f"/v1/jobs/{job_id}/result"), 409, "result-not-ready")
    problem(http.delete(f"/v1/jobs/{job_id}"), 409, "conflict")
    assert http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "canceled"
    problem(http.get(f"/v1/jobs/{job_id}/result"), 409, "result-never")
    assert http.delete(f"/v1/jobs/{job_id}").status_code == 204
    problem(http.get(f"/v1/jobs/{job_id}"), 404, "not-found")
    assert read(http, "/v1/usage")["storage_bytes"] == 0


def test_cancelling_an_ended_job_keeps_its_result(http):
    job = run(http, sphere_job())
    cancel(http, job["id"])
    assert ended(http, job["id"]) == job


def test_the_resolved_request_repeats_the_numbers_after_its_uploads_are_gone(http):
    detector, measurement = smearing(60, 40)
    uploads = {
        "detectors": upload(http, "detectors", detector),
        "measurements": upload(http, "measurements", measurement),
        "spectra": upload(http, "spectra", {"values": [1] * 40}),
    }
    options = {"initial_spectrum": uploads["spectra"], "n_bootstrap": 20}
    named = {"detector": uploads["detectors"], "measurement": uploads["measurements"]}
    job_id = submit(http, {"method": "mlem-bs", **named, "options": options})
    for plural, upload_id in uploads.items():
        assert http.delete(f"/v1/{plural}/{upload_id}").status_code == 204
    first = ended(http, job_id)
    resolved = read(http, f"/v1/jobs/{job_id}/request")
    assert resolved["options"]["random_state"] == first["result"]["provenance"]["seed"]
    assert resolved["detector"]["response"] == detector["response"]
    assert numbers(run(http, resolved)) == numbers(first)


def test_a_large_inline_input_is_stored_once_and_goes_with_its_last_job(http):
    detector, measurement = smearing(400, 300)
    matrix_bytes = 400 * 300 * 8
    request = sphere_job({"bootstrap_ci": False}, detector=detector, measurement=measurement)
    first, second = run(http, request), run(http, request)
    assert matrix_bytes < read(http, "/v1/usage")["storage_bytes"] < 1.5 * matrix_bytes
    http.delete(f"/v1/jobs/{first['id']}").raise_for_status()
    assert read(http, f"/v1/jobs/{second['id']}/request")["detector"]["edges"] == detector["edges"]
    http.delete(f"/v1/jobs/{second['id']}").raise_for_status()
    assert read(http, "/v1/usage")["storage_bytes"] == 0


def test_correlations_are_served_where_the_result_leaves_them_out(http):
    detector, measurement = smearing(300, 300)
    named = {"detector": upload(http, "detectors", detector), "measurement": measurement}
    result = run(http, sphere_job({"recipe": "published", "max_iterations": 20}, **named))["result"]
    assert result["correlation"] is None
    assert "covariance_factor" not in result
    matrices = read(http, result["correlation_url"])
    np.testing.assert_allclose(np.diag(matrices["correlation"]), np.ones(300))
    np.testing.assert_allclose(
        np.diag(matrices["covariance"]) ** 0.5, result["bootstrap_std"], 0.01
    )


def test_an_identification_stores_one_detector_that_a_job_can_use(http):
    job = run(http, EXAMPLES["job"]["A detector from a simulation"])
    stored = [item["id"] for item in read(http, "/v1/detectors")["items"] if not item["shared"]]
    assert stored == [job["detector_id"]] == [job["result"]["detector_id"]]
    request = sphere_job(detector=job["detector_id"], measurement={"counts": [90, 110, 100, 95]})
    assert len(run(http, request)["result"]["spectrum"]) == 3
    assert refusal(http.get(f"/v1/jobs/{job['id']}/result?format=png"))[0] == "format"


@pytest.mark.parametrize(
    ("format", "media_type", "mark"),
    [
        ("csv", "text/csv", b"A-17"),
        ("flu", "text/plain", b"\n"),
        ("png", "image/png", b"\x89PNG"),
        ("pdf", "application/pdf", b"%PDF"),
    ],
)
def test_a_result_downloads_in_each_format(server, format, media_type, mark):
    job = run(server.http, sphere_job(labels={"sample": "A-17"}))
    answer = server.http.get(f"/v1/jobs/{job['id']}/result", params={"format": format})
    assert answer.headers["content-type"].startswith(media_type), answer.text
    assert f'"A-17_{job["number"]}.{format}"' in answer.headers["content-disposition"]
    assert mark in answer.content


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"method": "mlem"}, "method", "mlem-bs"),
        ({"expire_after": 5}, "expire_after", "'expires_after'"),
        ({"expires_after": True}, "expires_after", "number"),
        ({"lables": {}}, "lables", "'labels'"),
        ({"options": {"n_boostrap": 5}}, "options.n_boostrap", "'n_bootstrap'"),
        ({"options": {"beta": 1, "beta_relative": 1}}, "options.beta", "not both"),
        ({"detector": "gfs"}, "detector", "built in are gsf"),
        ({"detector": "sha256:" + "0" * 64}, "detector", "no detector"),
        ({"measurement": "mea_0"}, "measurement", "no measurement"),
        ({"measurement": {"counts": {"3in": float("nan")}}}, "measurement.counts.3in", "NaN"),
        ({"measurement": {"counts": {"3in": float("inf")}}}, "measurement.counts.3in", "finite"),
        ({"measurement": {"counts": {"77in": 5}}}, "measurement.counts", "18in"),
        ({"measurement": MEASUREMENT | {"live_time": 10**400}}, "measurement.live_time", ""),
        ({"labels": {"a": "\0"}}, "labels.a", "pattern"),
    ],
)
def test_bad_input_is_refused_by_field_and_cause(server, changes, field, words):
    found = refusal(server.http.post("/v1/jobs", content=json.dumps(sphere_job() | changes)))
    assert found[0].startswith(field)
    assert words in found[1]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b'{"method": "\\ud800"}'])
def test_a_body_that_is_no_json_object_is_refused(server, body):
    assert refusal(server.http.post("/v1/jobs", content=body))[0] == "body"


def test_unknown_paths_and_methods_get_problem_documents(server):
    problem(server.http.get("/v1/job"), 404, "not-found")
    problem(server.http.put("/v1/jobs"), 405, "method-not-allowed")
    assert server.http.put("/v1/jobs").headers["allow"] == "GET, HEAD, POST"
