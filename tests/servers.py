"""Real servers for tests: Redis, PostgreSQL, the API and workers, each on loopback.

Every part has `start`, `stop` and `kill`, and keeps its port and its data across restarts.
"""

import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import trustme

COMMAND = [sys.executable, "-m", "unsmear_service"]
FULL = bool(os.environ.get("UNSMEAR_TESTS_FULL"))
"""Whether the tests of faults take their full size, which CI has no time for."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=60, what="the condition"):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not hold within {seconds} s"
        time.sleep(0.03)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Process:
    """A command with its output in `log`. As a context, it runs from entry to exit."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, folder, **options):
        self.command, self.options = command, options
        self.log = Path(folder) / f"{type(self).__name__.lower()}-{secrets.token_hex(3)}.log"
        self.popen = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.stop()

    def start(self, wait=True):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )
        return self.wait_ready() if wait else self

    def wait_ready(self):
        def ready():
            assert self.popen.poll() is None, self.log.read_text()
            return self.is_ready()

        # The first start of a checkout compiles the solvers.
        wait_until(ready, 240, f"readiness (see {self.log})")
        return self

    def is_ready(self):
        return True

    def family(self):
        """The process and all its descendants."""
        if self.popen is None or self.popen.poll() is not None:
            return []
        parent = psutil.Process(self.popen.pid)
        return [parent, *parent.children(recursive=True)]

    def signal_all(self, number):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def stop(self):
        if self.family():
            self.popen.send_signal(self.stop_signal)
            try:
                self.popen.wait(20)
            finally:
                self.kill()

    def kill(self):
        """SIGKILL for the whole family."""
        if family := self.family():
            self.popen.send_signal(signal.SIGSTOP)  # Or it could replace a child meanwhile.
            family = self.family()
            self.signal_all(signal.SIGKILL)
            self.popen.wait()
            wait_until(lambda: not any(map(is_alive, family)))


class Redis(Process):
    """It saves nothing, so a restart loses every message."""

    def __init__(self, folder):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__(["redis-server", *options], folder, cwd=folder)

    def is_ready(self):
        return is_listening(self.port)


def postgres_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    return str(Path(initdb).resolve().with_name(name))


class Postgres(Process):
    stop_signal = signal.SIGINT  # Its "fast" shutdown, which does not wait for clients.

    def __init__(self, folder, fsync=True):
        """Without `fsync` it is quicker, and still survives a kill, though no power cut."""
        initdb = postgres_program("initdb")
        # Not under `folder`, which another user cannot enter.
        self.data = tempfile.mkdtemp(prefix="unsmear-postgres-")
        options = {"cwd": self.data}
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(self.data, user.pw_uid, user.pw_gid)
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        create = [initdb, "-D", self.data, "-U", "unsmear", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run([*create, "--no-locale"], check=True, capture_output=True, **options)
        self.port = free_port()
        listen = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", *["-F"] * (not fsync)]
        super().__init__(
            [postgres_program("postgres"), "-D", self.data, *listen], folder, **options
        )

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.data)

    def url(self, database="postgres"):
        return f"postgresql://unsmear@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False

    def new_database(self):
        """The URL of an empty one."""
        import psycopg

        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Unsmear(Process):
    """`settings` become `UNSMEAR_*` variables; `None` leaves one unset."""

    def __init__(self, subcommand, folder, **settings):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.folder = Path(folder)
        self.settings = {"data_dir": self.folder / "data", "workers": 2} | settings
        self.data_dir = Path(self.settings["data_dir"])
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("UNSMEAR_")}
        self.env |= {
            f"UNSMEAR_{k.upper()}": str(v) for k, v in self.settings.items() if v is not None
        }
        super().__init__([*COMMAND, subcommand], folder, env=self.env)

    def events(self):
        """The lines of the log so far."""
        lines = self.log.read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]

    def is_ready(self):
        return self.has_logged("ready")

    def has_logged(self, event):
        """The supervisor, since its last start."""
        return any(e["event"] == event and e["pid"] == self.popen.pid for e in self.events())

    def run(self, *arguments):
        """Another `unsmear` command, with the same settings."""
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)

    @contextmanager
    def database(self):
        from unsmear_worker.database import connect
        from unsmear_worker.settings import Settings

        database = connect(
            Settings(data_dir=self.data_dir, database_url=self.settings.get("database_url"))
        )
        try:
            yield database
        finally:
            database.close()

    def worker_of(self, job_id):
        """A process that holds a step of this job right now, or `None`."""
        from sqlalchemy import select

        from unsmear_worker.schema import steps, workers

        query = select(workers.c.pid).join(steps, steps.c.worker == workers.c.name)
        with self.database() as database:
            row = database.row(query.where(steps.c.job_id == job_id))
        with suppress(psutil.NoSuchProcess):
            return row and psutil.Process(row["pid"])
        return None


class Worker(Unsmear):
    """`unsmear worker`"""

    def __init__(self, folder, **settings):
        super().__init__("worker", folder, **settings)


class Server(Unsmear):
    """`unsmear serve`, with `url`, the administrator's `key`, and `http`, a client with both."""

    def __init__(self, folder, **settings):
        defaults = {"port": free_port(), "api_key": secrets.token_urlsafe(24)}
        super().__init__("serve", folder, **defaults | settings)
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        self.key = self.settings["api_key"]
        self._clients = ExitStack()
        self.http = self.client(self.key)

    def __exit__(self, *_):
        self._clients.close()
        self.stop()

    def is_ready(self):
        """With `workers=0`, it does not wait for workers."""
        probe = "/readyz" if self.settings["workers"] else "/healthz"
        with suppress(httpx.TransportError):
            return super().is_ready() and self.http.get(probe).is_success
        return False

    def client(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        options = {"timeout": 120, "trust_env": False, "verify": False}  # No TLS: skip its set-up.
        return self._clients.enter_context(
            httpx.Client(base_url=self.url, headers=headers, **options)
        )

    def connections(self):
        """How many sockets are open at its port."""
        sockets = [found for process in self.family() for found in process.net_connections("tcp")]
        return sum(found.laddr.port == self.settings["port"] for found in sockets)

    def new_key(self, project, role):
        answer = self.http.post(f"/v1/projects/{project}/keys", json={"role": role})
        return answer.raise_for_status().json()

    def new_project(self, role="admin", **limits):
        """A client for an empty project, whose name it has as `project`."""
        name = f"p{secrets.token_hex(4)}"
        self.http.post("/v1/projects", json={"name": name, **limits}).raise_for_status()
        client = self.client(self.new_key(name, role)["key"])
        client.project = name
        return client

    def worker(self, **settings):
        """More workers for this server, not yet started."""
        return Worker(self.folder, **self.settings | {"workers": 1} | settings)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """Shared: a test that stops PostgreSQL starts one of its own."""
    with Postgres(tmp_path_factory.mktemp("postgres"), fsync=False) as started:
        yield started


def _shared_server(folder, **settings):
    """Its callbacks can reach one port only, `callback_port`, where a test may listen. They trust
    the certificates of its `authority`."""
    port, authority = free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    callbacks = {"callback_hosts": f"127.0.0.1:{port}", "callback_retry_seconds": 0.1}
    # With so long a lease, workers seldom look for work unasked, which would hide lost wake-ups.
    shared = Server(folder, lease_seconds=120, ca_file=folder / "ca.pem", **callbacks, **settings)
    shared.callback_port, shared.authority = port, authority
    return shared


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The embedded default."""
    with _shared_server(tmp_path_factory.mktemp("embedded")) as started:
        yield started


@pytest.fixture(scope="session")
def production_server(tmp_path_factory, postgres):
    """On Redis and PostgreSQL."""
    folder = tmp_path_factory.mktemp("production")
    with (
        Redis(folder) as redis,
        _shared_server(
            folder, database_url=postgres.new_database(), broker_url=redis.url
        ) as started,
    ):
        yield started


@pytest.fixture(
    scope="session", params=["server", "production_server"], ids=["embedded", "production"]
)
def any_server(request):
    return request.getfixturevalue(request.param)
