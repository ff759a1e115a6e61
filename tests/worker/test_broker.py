"""The brokers: a real Redis behind TLS, and the embedded one."""

from contextlib import suppress

import pytest
import trustme
from pydantic import ValidationError

from tests.servers import Redis, Server
from tests.service.calls import run, sphere_job
from unsmear_worker.broker import TASK, Waker, celery_app
from unsmear_worker.settings import Settings


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A Redis whose certificate is for the name "localhost", signed by the CA in `ca_file`."""
    folder = tmp_path_factory.mktemp("tls")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other.pem")
    for name in ("localhost", "client"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / name)
    redis = Redis(folder)
    redis.command += ["--port", "0", "--tls-port", str(redis.port)]
    redis.command += ["--tls-cert-file", "localhost", "--tls-key-file", "localhost"]
    redis.command += ["--tls-ca-cert-file", "ca.pem", "--tls-auth-clients", "optional"]
    redis.folder = folder
    with redis:
        yield redis


def connect(tls, host="localhost", query="", ca_file="ca.pem"):
    url = f"rediss://{host}:{tls.port}/0{query.format(tls.folder)}"
    app = celery_app(Settings(broker_url=url, ca_file=ca_file and tls.folder / ca_file))
    with app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
    return Waker(app).broker_answers()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"ca_file": None}, "certificate verify failed"),
        ({"ca_file": "other.pem"}, "certificate verify failed"),
        ({"host": "127.0.0.1"}, "mismatch"),
        ({"ca_file": None, "query": "?ssl_cert_reqs=requierd"}, "certificate verify failed"),
        ({"host": "127.0.0.1", "query": "?ssl_certfile={}/client"}, "mismatch"),
    ],
)
def test_a_certificate_from_another_ca_or_for_another_host_is_refused(tls, given, cause):
    with pytest.raises(Exception, match=cause):
        connect(tls, **given)


def test_the_ca_may_be_named_or_be_one_that_the_system_trusts(tls, monkeypatch):
    assert connect(tls)
    assert connect(tls, query="?ssl_certfile={}/client")
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.folder / "ca.pem"))
    assert connect(tls, ca_file=None)


def test_a_ca_file_without_a_certificate_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("no certificate")
    for name in ("notes.txt", "absent.pem"):
        with pytest.raises(ValidationError, match="ca_file"):
            Settings(ca_file=tmp_path / name)


def test_a_server_runs_jobs_through_redis_with_tls(tls, tmp_path):
    broker = {"broker_url": f"rediss://localhost:{tls.port}/0", "ca_file": tls.folder / "ca.pem"}
    # With this lease, a worker that is not woken looks for work after the wait has run out.
    with Server(tmp_path, workers=1, lease_seconds=1000, **broker) as server:
        for _ in range(2):
            run(server.http, sphere_job())


def test_the_embedded_broker_delivers_a_message_once_and_keeps_few_of_a_flood(tmp_path):
    app = celery_app(Settings(data_dir=tmp_path))
    sent = [app.send_task(TASK, queue="flooded").id for _ in range(100)]
    received = []
    with app.connection_for_read() as connection, suppress(TimeoutError):
        keep = [lambda _, message: received.append(message.headers["id"])]
        with connection.Consumer([app.amqp.queues["flooded"]], callbacks=keep, no_ack=True):
            while True:
                connection.drain_events(timeout=0.05)
    assert 0 < len(received) < len(sent)
    assert received == sent[: len(received)]


def test_an_embedded_server_that_is_well_warns_only_that_its_database_is_new(tmp_path):
    with Server(tmp_path, workers=1) as server:
        run(server.http, sphere_job())
    [warning] = [event for event in server.events() if event["level"] != "info"]
    assert warning["event"] == "found no database, and started an empty one"
    assert warning["folder"] == str(server.data_dir)
