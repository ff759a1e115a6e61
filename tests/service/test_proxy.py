"""Behind nginx, under a path of its own, with the lines that the manual gives."""

import re
import shutil
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest

from tests.servers import Process, free_port, is_listening
from tests.service.calls import MEASUREMENT, WAIT, problem, sphere_job
from unsmear_service.examples import EXAMPLES

MANUAL = Path(__file__).parents[2] / "docs" / "server.md"


class Nginx(Process):
    def __init__(self, folder, upstream):
        program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        if not program:
            pytest.skip("nginx is not installed")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/unsmear/"
        lines = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        lines, count = re.subn(r"(?<=proxy_pass )http://[^/;]+", upstream, lines)
        assert count == 1
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/pid; events {{}}"
            f"http {{ access_log off; {paths} server {{ listen 127.0.0.1:{self.port}; {lines} }} }}"
        )
        super().__init__([program, "-e", "stderr", "-c", folder / "nginx.conf"], folder)

    def is_ready(self):
        return is_listening(self.port)


@pytest.fixture(scope="module")
def proxied(server, tmp_path_factory):
    with (
        Nginx(tmp_path_factory.mktemp("nginx"), server.url) as nginx,
        httpx.Client(
            base_url=nginx.url, headers=server.http.headers, timeout=120, trust_env=False
        ) as http,
    ):
        yield http


def follow(http, answer, reference):
    """As a browser would."""
    return http.get(urljoin(str(answer.url), reference)).raise_for_status()


def test_every_address_in_an_answer_leads_through_the_proxy(proxied):
    for plural, body in {
        "measurements": MEASUREMENT,
        "batches": EXAMPLES["batch"]["Two positions"],
        "jobs": sphere_job(),
    }.items():
        answer = proxied.post(f"/v1/{plural}", json=body, headers=WAIT)
        assert answer.headers["cache-control"] == "no-store"
        found = follow(proxied, answer, answer.headers["location"])
        assert found.json()["id"] == answer.json()["id"]
    for result in (found.json()["result"], proxied.get(f"{found.url}/result").json()):
        matrices = follow(proxied, found, result["correlation_url"]).json()
        assert matrices["correlation"] == result["correlation"]
    # A client that puts its base address in front of every path.
    assert proxied.get(result["correlation_url"]).json() == matrices


@pytest.mark.parametrize("page", ["", "docs"])
def test_the_pages_find_all_that_they_load(proxied, page):
    answer = proxied.get(page).raise_for_status()
    references = re.findall(r"""(?:src=|href=|url: )["']([^"'#]+)["']""", answer.text)
    assert len(references) >= 4
    for reference in references:
        follow(proxied, answer, reference)


def test_the_reference_sends_its_calls_through_the_proxy(proxied, server):
    answer = proxied.get("openapi.json")
    follow(proxied, answer, answer.json()["servers"][0]["url"] + "/v1/me")
    assert "servers" not in server.http.get("/openapi.json").json()


@pytest.mark.parametrize("prefix", ["//other.example", "unsmear", "/a'</script>", "/a/../b"])
def test_a_prefix_that_is_no_plain_path_is_refused(server, prefix):
    problem(server.http.get("/docs", headers={"X-Forwarded-Prefix": prefix}), 400, "bad-request")
