import re
import subprocess
import sys

from tests.service.calls import WAIT, read
from unsmear_service.settings import ServiceSettings


def test_every_example_works_as_it_stands(server):
    paths = read(server.http, "/openapi.json")["paths"]
    project = server.new_project().project
    calls = [
        (method, path.replace("{name}", project), example["value"])
        for path, operations in paths.items()
        for method, operation in operations.items()
        if "application/json" in operation.get("requestBody", {}).get("content", ())
        for example in operation["requestBody"]["content"]["application/json"]["examples"].values()
    ]
    assert len(calls) >= 11
    for method, path, body in calls:
        answer = server.http.request(method, path, json=body, headers=WAIT)
        assert answer.status_code in {200, 201}, answer.text
        assert answer.json().get("status") in {None, "succeeded", "ended"}, answer.text


def test_schemas_keep_the_names_that_generated_clients_use(server):
    answer = server.http.get("/openapi.json")
    schemas = answer.json()["components"]["schemas"]
    for name in ("Problem", "Limits", "Progress"):
        assert schemas[name]["title"] == name
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', answer.text)) <= schemas.keys()


def test_the_openapi_page_needs_no_other_host(server):
    anyone = server.client(None)
    assets = re.findall(r'(?:src|href)="([^"]+)"', anyone.get("/docs").text)
    assert len(assets) >= 2
    for asset in assets:
        assert re.match("/[a-z]", asset)
        assert anyone.get(asset).status_code == 200


def test_schemathesis_finds_no_server_error_and_no_breach_of_the_schema(any_server, tmp_path):
    http = any_server.new_project(max_queued_jobs=3)
    key = http.headers["authorization"]
    (tmp_path / "schemathesis.toml").write_text(f'headers = {{ Authorization = "{key}" }}\n')
    # No schema can say that a detector's parts fit together, so valid forms may get a 422.
    options = ["--exclude-checks", "positive_data_acceptance", "--phases", "examples,fuzzing"]
    options += ["--max-examples", "5", "--seed", "1"]
    options += ["--exclude-operation-id", "revoke_key"]  # It would find and revoke its own.
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{any_server.url}/openapi.json"]
    done = subprocess.run(
        [*command, *options, "--no-color"], cwd=tmp_path, capture_output=True, text=True
    )
    for job in read(http, "/v1/jobs", status=["queued", "running"])["items"]:
        http.post(f"/v1/jobs/{job['id']}/cancel")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Tested: \d\d", done.stdout)


def test_the_manual_lists_every_setting(request):
    manual = (request.config.rootpath / "docs" / "server.md").read_text()
    listed = re.findall(r"^\| `UNSMEAR_(\w+)`", manual, re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in ServiceSettings.model_fields)
