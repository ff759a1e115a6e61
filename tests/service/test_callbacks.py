import ssl
import threading
import time
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from standardwebhooks.webhooks import Webhook

from tests.servers import wait_until
from tests.service.calls import read, refusal, run, sphere_job
from unsmear.foundation.errors import InputError
from unsmear_service.callbacks import check_url
from unsmear_service.settings import ServiceSettings


@pytest.fixture
def receiver(any_server):
    """It redirects the first call to another of its own paths, and accepts the second."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(
                (
                    self.path,
                    dict(self.headers),
                    self.rfile.read(int(self.headers["content-length"])),
                )
            )
            self.send_response(307 if len(calls) == 1 else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", any_server.callback_port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server.server_port, calls
        server.shutdown()


def test_a_callback_is_signed_and_retried_and_follows_no_redirect(http, receiver):
    port, calls = receiver
    job = run(http, sphere_job(callback_url=f"http://127.0.0.1:{port}/hook"))
    wait_until(lambda: read(http, f"/v1/jobs/{job['id']}")["callback"]["status"] == "delivered")
    assert [path for path, _, _ in calls] == ["/hook", "/hook"]
    assert len({headers["webhook-id"] for _, headers, _ in calls}) == 1
    secret = read(http, f"/v1/projects/{http.project}/callback-secret")["secret"]
    event = Webhook(secret).verify(calls[1][2], calls[1][1])
    assert (event["type"], event["data"]["id"], event["data"]["verdict"]) == (
        "job.succeeded",
        job["id"],
        "ok",
    )
    assert http.post(f"/v1/projects/{http.project}/callback-secret").json()["secret"] != secret


def test_a_host_that_is_not_listed_is_refused_at_submission(http, receiver):
    answer = http.post("/v1/jobs", json=sphere_job(callback_url=f"http://localhost:{receiver[0]}/"))
    field, cause = refusal(answer)
    assert field == "callback_url"
    assert "UNSMEAR_CALLBACK_HOSTS" in cause


@pytest.mark.parametrize(
    ("hosts", "url"),
    [
        ("", "https://lims.example/"),
        ("lims.example", "https://lims.example.other.example/"),
        ("lims.example", "https://lims.example@other.example/"),
        ("lims.example", "https://other.example/#@lims.example"),
        ("lims.example", "ftp://lims.example/"),
        ("lims.example", "https://lims.example:99999/"),
        ("lims.example", "lims.example"),
        ("lims.example", "https://xn--/"),
        ("lims.example:8443", "https://lims.example/"),
    ],
)
def test_only_the_listed_host_and_port_pass_the_check(hosts, url):
    with pytest.raises(InputError, match="callback_url"):
        check_url(url, ServiceSettings(callback_hosts=hosts))


def test_a_listed_host_passes_the_check_however_it_is_typed():
    settings = ServiceSettings(callback_hosts="a.example, LIMS.example:443")
    assert check_url("HTTPS://Lims.Example/hook?a=1", settings).host == "lims.example"


@contextmanager
def answering(port, *answers, certificate=None):
    """Gives each status and headers in turn. The list holds the time of each call."""
    times = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            status, headers = answers[min(len(times), len(answers) - 1)]
            times.append(time.time())
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with HTTPServer(("127.0.0.1", port), Handler) as receiver:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
        threading.Thread(target=receiver.serve_forever, args=[0.02]).start()
        try:
            yield times
        finally:
            receiver.shutdown()


def delivery(server, scheme="http", attempts=1):
    """A job's `callback` after so many attempts. Deleting the job ends further ones."""
    url = f"{scheme}://127.0.0.1:{server.callback_port}/"
    path = f"/v1/jobs/{run(server.http, sphere_job(callback_url=url))['id']}"
    wait_until(lambda: read(server.http, path)["callback"]["attempts"] >= attempts)
    callback = read(server.http, path)["callback"]
    server.http.delete(path).raise_for_status()
    return callback


def test_a_callback_is_not_tried_again_after_a_410(server):
    with answering(server.callback_port, (410, {})):
        callback = delivery(server)
    assert (callback["status"], callback["last_error"]) == ("failed", "answered 410")


@pytest.mark.parametrize("as_date", [False, True])
def test_a_callback_waits_as_long_as_retry_after_asks(server, as_date):
    due = int(time.time()) + 5
    header = {"Retry-After": formatdate(due, usegmt=True) if as_date else "3"}
    with answering(server.callback_port, (429, header), (204, {})) as times:
        assert delivery(server, attempts=2)["status"] == "delivered"
    assert times[1] >= (due if as_date else times[0] + 3)


def test_callbacks_trust_the_laboratorys_authority_and_no_other(server):
    for authority, host, trusted in (
        (server.authority, "127.0.0.1", True),
        (server.authority, "lims.example", False),
        (trustme.CA(), "127.0.0.1", False),
    ):
        certificate = authority.issue_cert(host)
        with answering(server.callback_port, (204, {}), certificate=certificate) as times:
            callback = delivery(server, "https")
        assert len(times) == trusted
        assert ("certificate was refused" in (callback["last_error"] or "")) != trusted
