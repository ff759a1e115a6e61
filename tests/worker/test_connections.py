"""A machine stays within its budget of connections, however many processes it has.

UNSMEAR_TESTS_FULL=1 runs 64 workers against the defaults of PostgreSQL and of PgBouncer.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest

from tests.servers import FULL, Postgres, Server, wait_until
from tests.service.calls import (
    MEASUREMENT,
    WAIT,
    numbers,
    numbers_of_split_job,
    run,
    sphere_job,
    split_job,
)
from tests.worker.rigs import PgBouncer
from unsmear_worker.database import connect, postgresql
from unsmear_worker.errors import UnavailableError
from unsmear_worker.migrations import migrate
from unsmear_worker.settings import Settings

# Every slot is taken. Four workers ask for one, and each prints its number whenever it tries.
FOUR_WAITING_WORKERS = """
import os, signal, time
from unsmear_worker import slots
from unsmear_worker.database.connection_pool import ConnectionPool
pool = ConnectionPool(None, 6, "worker")
pool._kept.take(), pool._passing.take(3)
take, children = slots.Slots.take, []
for number in b"1", b"2", b"3", b"4":
    if (pid := os.fork()) == 0:
        slots.Slots.take = lambda self: os.write(1, number) and take(self)
        pool._wait_for_link(False)
    children.append(pid)
input()
time.sleep(0.3)
for pid in children:
    os.kill(pid, signal.SIGSTOP)
for pid in children:
    os.kill(pid, signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def few_connections(tmp_path_factory):
    """Beside a budget of six, it has room for three that are closing."""
    postgres = Postgres(tmp_path_factory.mktemp("few"), fsync=False)
    postgres.command += [] if FULL else ["-N", "9"]
    with postgres:
        yield postgres


@pytest.mark.parametrize("pooled", [False, True] if FULL else [True])
def test_more_workers_than_connections_finish_a_batch_while_jobs_come(
    pooled, few_connections, tmp_path
):
    sizes = {"workers": 64} if FULL else {"workers": 4, "database_connections": 6}
    jobs = 300 if FULL else 12
    with ExitStack() as stack:
        url = few_connections.new_database()
        if pooled:
            pool = {} if FULL else {"default_pool_size": 5}
            pooler = stack.enter_context(PgBouncer(tmp_path, few_connections, **pool))
            url = pooler.url(url.rpartition("/")[2])
        server = stack.enter_context(Server(tmp_path, database_url=url, **sizes))
        wait_until(lambda: server.http.get("/readyz").json()["workers"] == sizes["workers"])
        batch = {"method": "mlem-bs", "detector": "gsf", "measurements": [MEASUREMENT] * jobs}
        posted = server.http.post("/v1/batches", json=batch).raise_for_status().json()
        other = server.new_project()
        with ThreadPoolExecutor(6) as callers:
            list(callers.map(lambda _: run(other, sphere_job()), range(jobs // 2)))
        assert server.http.get("/readyz").status_code == 200
        done = server.http.get(f"/v1/batches/{posted['id']}", headers=WAIT).json()
        assert done["counts"]["succeeded"] == jobs
        if FULL:
            assert numbers(run(other, split_job())) == numbers_of_split_job()
        assert [event for event in server.events() if event["level"] == "error"] == []
    assert "too many clients" not in few_connections.log.read_text()


def test_many_threads_share_the_budget_and_give_back_what_goes_round(few_connections):
    settings = Settings(database_url=few_connections.new_database(), database_connections=6)
    count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"

    def sessions(_=None):
        with database.read() as connection:
            return connection.exec_driver_sql(f"SELECT ({count}), pg_sleep(0.02)").scalar()

    with closing(connect(settings, "worker")) as database:
        with ThreadPoolExecutor(20) as threads:
            assert max(threads.map(sessions, range(40))) > 1
        wait_until(lambda: sessions() == 1, 5)
    assert "too many clients" not in few_connections.log.read_text()


def test_of_the_workers_that_wait_for_a_connection_only_the_first_keeps_trying():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", FOUR_WAITING_WORKERS], **pipes) as parent:
        tries = parent.stdout.read(1) + parent.communicate(b"\n")[0]
    assert len(set(tries)) == 1


def test_a_server_that_admits_no_connection_is_not_ready_though_an_old_one_works(few_connections):
    url = few_connections.new_database()
    with closing(connect(Settings(database_url=url), "api")) as database:
        migrate(database)
        with ExitStack() as others, suppress(psycopg.OperationalError):
            try:
                while True:
                    others.enter_context(psycopg.connect(url))
            finally:
                assert database.now()
                with pytest.raises(UnavailableError, match="too many clients"):
                    database.probe()
        wait_until(few_connections.is_ready)
        database.probe()
    few_connections.log.write_text("")


def test_a_pooler_with_no_session_left_gives_an_error_and_no_hang(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(postgresql, "_SESSION_WAIT_SECONDS", 0.5)
    with (
        PgBouncer(tmp_path, postgres, default_pool_size=1) as pooler,
        psycopg.connect(pooler.url()) as other,
        closing(connect(Settings(database_url=pooler.url()))) as database,
    ):
        other.execute("SELECT 1")
        began = time.monotonic()
        with pytest.raises(UnavailableError, match="no session"):
            database.now()
        assert time.monotonic() - began < 20
