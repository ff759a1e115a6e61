"""Real parts for an operator's bad day: a pooler, a small disk and an old SQLite."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.servers import Process, free_port, is_listening

MEBIBYTE = 2**20
# Python's own module names functions that an old SQLite lacks. They are never called.
_ON_OLD_SQLITE = """
import os, runpy, sys
flags = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)
import sqlite3
sys.setdlopenflags(flags)
assert sqlite3.sqlite_version_info[:2] == (3, 34), sqlite3.sqlite_version
runpy.run_module("unsmear_service", run_name="__main__")
"""


class PgBouncer(Process):
    """With its own defaults, but for `settings`."""

    stop_signal = signal.SIGKILL  # It keeps nothing, and SIGQUIT is ignored in a background job.

    def __init__(self, folder, postgres, **settings):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not program:
            pytest.skip("PgBouncer is not installed")
        self.port = free_port()
        self._home = tempfile.TemporaryDirectory()  # Another user cannot enter `folder`.
        home = Path(self._home.name)
        home.chmod(0o755)
        settings |= {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        settings |= {"auth_type": "trust", "auth_file": "users"}
        (home / "users").write_text('"unsmear" ""\n')
        (home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        user = {"user": pwd.getpwnam("nobody").pw_uid} if os.geteuid() == 0 else {}
        super().__init__([program, "pgbouncer.ini"], folder, cwd=home, **user)

    def __exit__(self, *_):
        self.stop()
        self._home.cleanup()

    def url(self, database="postgres"):
        return f"postgresql://unsmear@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        return is_listening(self.port)


@contextmanager
def small_disk(mebibytes):
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m,mode=755", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("this user may not mount a filesystem")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    """As another program would, to the last byte."""
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(MEBIBYTE))


def on_old_sqlite(server):
    if not (prefix := os.environ.get("UNSMEAR_TESTS_OLD_SQLITE")):
        pytest.skip(
            "UNSMEAR_TESTS_OLD_SQLITE does not name a folder with conda-forge's SQLite 3.34"
        )
    server.command = [sys.executable, "-c", _ON_OLD_SQLITE, server.command[-1]]
    server.env["LD_LIBRARY_PATH"] = f"{prefix}/lib"
    return server
