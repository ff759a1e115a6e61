import json
import re

import pytest

from tests.service.calls import (
    MEASUREMENT,
    WAIT,
    problem,
    read,
    refusal,
    run,
    smearing,
    sphere_job,
    upload,
)
from unsmear_service.examples import EXAMPLES
from unsmear_service.routes.uploads import PLURALS

FOR_ADMINS = re.compile("/keys|/callback-secret")


def furnish(server, http):
    """One of everything, by the name of its collection."""
    batch = http.post("/v1/batches", json=EXAMPLES["batch"]["Two positions"], headers=WAIT)
    return {
        "jobs": run(http, sphere_job())["id"],
        "batches": batch.json()["id"],
        "projects": http.project,
        "keys": server.new_key(http.project, "read")["id"],
        **{
            plural: upload(http, plural, next(iter(EXAMPLES[kind].values())))
            for kind, plural in PLURALS.items()
        },
    }


def routes(server, ids):
    for template, operations in read(server.http, "/openapi.json")["paths"].items():
        path = re.sub(r"(\w+)/\{\w+\}", lambda found: f"{found[1]}/{ids[found[1]]}", template)
        for method in operations:
            if template not in {"/healthz", "/readyz"}:
                yield method.upper(), path, template != path


def test_every_route_checks_the_key_its_role_and_its_project(any_server, http):
    ids = furnish(any_server, http)
    revoked = any_server.new_key(http.project, "admin")
    http.delete(f"/v1/projects/{http.project}/keys/{revoked['id']}").raise_for_status()
    strangers = [any_server.client(key) for key in (None, "wrong", revoked["key"])]
    reader, submitter = (
        any_server.client(any_server.new_key(http.project, role)["key"])
        for role in ("read", "submit")
    )
    neighbour = any_server.new_project()
    before = read(http, "/v1/usage")
    walked = list(routes(any_server, ids))
    assert len(walked) >= 39
    for method, path, names_an_object in walked:
        for stranger in strangers:
            problem(stranger.request(method, path), 401, "unauthorized")
        if method == "GET" and not FOR_ADMINS.search(path):
            assert reader.get(path).status_code == 200, path
        else:
            problem(reader.request(method, path), 403, "forbidden")
        if FOR_ADMINS.search(path) or (method != "GET" and "/projects" in path):
            problem(submitter.request(method, path), 403, "forbidden")
        if names_an_object:
            problem(neighbour.request(method, path), 404, "not-found")
        elif method == "GET":
            text = neighbour.get(path).raise_for_status().text
            assert not [name for name in ids.values() if name in text], path
    assert read(http, "/v1/usage") == before


def test_a_job_cannot_name_the_uploads_of_another_project(any_server, http):
    ids = furnish(any_server, http)
    run(http, sphere_job(measurement=ids["measurements"]))
    neighbour = any_server.new_project()
    for field, changes in {
        "detector": {"detector": ids["detectors"]},
        "measurement": {"measurement": ids["measurements"]},
        "simulation": {"detector": None, "simulation": ids["simulations"]},
        "options.initial_spectrum": {"options": {"initial_spectrum": ids["spectra"]}},
    }.items():
        found = refusal(neighbour.post("/v1/jobs", json=sphere_job() | changes))
        assert (found[0], found[1][:19]) == (field, "this project has no")
    assert read(neighbour, "/v1/jobs", batch_id=ids["batches"])["items"] == []


def test_a_projects_admin_is_not_the_servers(server):
    http = server.new_project()
    own = f"/v1/projects/{http.project}"
    strong = server.http.post(f"{own}/keys", json={"role": "admin", "server_admin": True}).json()
    for answer in (
        http.post("/v1/projects", json={"name": "mine"}),
        http.patch(own, json={"max_queued_jobs": 10**6}),
        http.post(f"{own}/keys", json={"role": "admin", "server_admin": True}),
        http.delete(f"{own}/keys/{strong['id']}"),
        http.post("/v1/detectors?shared=true", json=smearing(5, 4)[0]),
    ):
        problem(answer, 403, "forbidden")
    assert (
        refusal(http.post(f"{own}/keys", json={"role": "admin", "server_admin": 0}))[0]
        == "server_admin"
    )
    issued = http.post(f"{own}/keys", json={"role": "submit"}).json()
    me = read(server.client(issued["key"]), "/v1/me")
    assert (me["project"], me["role"], me["server_admin"]) == (http.project, "submit", False)
    problem(server.http.post("/v1/projects", json={"name": http.project}), 409, "conflict")


def test_a_shared_detector_serves_everyone_and_its_jobs_outlive_it(any_server, http):
    detector, measurement = smearing(40, 30)
    shared = upload(any_server.http, "detectors", detector, shared=True)
    assert shared in [item["id"] for item in read(http, "/v1/detectors")["items"]]
    job = run(http, sphere_job(detector=shared, measurement=measurement))
    problem(http.delete(f"/v1/detectors/{shared}"), 403, "forbidden")
    assert any_server.http.delete(f"/v1/detectors/{shared}").status_code == 204
    assert (
        read(http, f"/v1/jobs/{job['id']}/request")["detector"]["response"] == detector["response"]
    )
    assert (
        refusal(any_server.http.post("/v1/measurements?shared=1", json=MEASUREMENT))[0] == "shared"
    )


def test_the_commands_make_a_project_and_make_and_revoke_its_key(server):
    assert server.run("projects", "create", "hall-2", "--max-queued-jobs", 7).returncode == 0
    http = server.client(server.run("keys", "create", "hall-2", "--role", "read").stdout.strip())
    assert read(http, "/v1/usage")["max_queued_jobs"] == 7
    key_id = json.loads(server.run("keys", "list", "hall-2").stdout)["id"]
    assert server.run("keys", "revoke", "hall-2", key_id).returncode == 0
    problem(http.get("/v1/me"), 401, "unauthorized")


@pytest.mark.parametrize("role", ["read", "admin"])
def test_no_key_reaches_the_log_or_the_disk(server, role):
    key = server.new_key("default", role)["key"]
    for sent in (key, key + "x"):
        assert key not in server.client(sent).post("/v1/jobs", json={}).text
    assert key not in server.http.get("/v1/projects/default/keys").text
    for path in (server.log, *server.data_dir.glob("unsmear.db*")):
        content = path.read_bytes()
        assert key.encode() not in content
        assert server.key.encode() not in content
