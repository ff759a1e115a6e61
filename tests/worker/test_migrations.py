import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.servers import wait_until
from unsmear_worker import migrations
from unsmear_worker.database import connect, postgresql
from unsmear_worker.errors import ConflictError
from unsmear_worker.migrations import migrate
from unsmear_worker.schema import REVISION, metadata

MIGRATE_ON_CUE = """
import alembic.command
from unsmear_worker.database import connect
from unsmear_worker.migrations import migrate
from unsmear_worker.settings import Settings
settings = Settings(data_dir=input(), database_url=input() or None)
print(flush=True)
input()
migrate(connect(settings, create=True))
"""


def test_processes_that_start_at_once_leave_the_schema_that_the_code_declares(settings):
    url = settings.database_url.get_secret_value() if settings.database_url else ""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-c", MIGRATE_ON_CUE], **pipes) for _ in range(3)
    ]
    for process in processes:
        print(settings.data_dir, url, sep="\n", file=process.stdin, flush=True)
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        process.communicate(timeout=60)
    assert [process.returncode for process in processes] == [0, 0, 0]
    with closing(connect(settings)) as database, database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


@pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
def test_a_machine_waits_for_another_s_migration_however_long_it_takes(settings, monkeypatch):
    monkeypatch.setattr(postgresql, "LOCK_WAIT_SECONDS", 0.05)
    with closing(connect(settings, "api")) as database, ThreadPoolExecutor(1) as second:
        with database.write() as first:
            database.lock_topic(first, migrations._TOPIC)
            migrating = second.submit(migrate, database)
            blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
            wait_until(lambda: migrating.done() or first.exec_driver_sql(blocked).scalar())
            time.sleep(0.3)
        assert migrating.result()


def test_a_schema_from_a_later_release_is_left_alone(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConflictError, match="later release"):
        migrate(database)
