"""A disk that is really full, a folder that is mistyped or moved, and the SQLite of RHEL 9."""

import lzma
import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg
import pytest
from click.testing import CliRunner
from sqlalchemy import select

from tests.servers import FULL, Server, wait_until
from tests.service.calls import MEASUREMENT, WAIT, problem, read, run, sphere_job, upload
from tests.worker.rigs import MEBIBYTE, fill, on_old_sqlite, small_disk
from unsmear import Measurement
from unsmear_service import commands
from unsmear_service.accounts import NewProject, admit_administrator, create_project
from unsmear_service.settings import ServiceSettings
from unsmear_worker import logs, parts, schema, uploads
from unsmear_worker.database import SQLITE_FILE, connect
from unsmear_worker.errors import DiskFullError, UnavailableError
from unsmear_worker.migrations import migrate
from unsmear_worker.settings import Settings

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "unsmear.db.xz"


def events(seed, mebibytes=1):
    return np.random.default_rng(seed).random(int(mebibytes * MEBIBYTE) // 8)


def store_until_refused(database):
    stored = []
    with pytest.raises(DiskFullError):  # noqa: PT012
        for seed in range(100):
            measurement = Measurement(events=events(seed))
            stored.append(uploads.create(database, "a", "measurement", measurement, False))
    return stored


def remove_and_tidy(database, project, ids):
    for upload_id in ids:
        uploads.remove(database, project, upload_id)
    while parts.erase_one(database) or database.tidy():
        pass


def test_a_server_on_old_sqlite_frees_a_full_disk_and_notices_a_moved_folder(tmp_path):
    with (
        small_disk(32) as disk,
        on_old_sqlite(Server(tmp_path, data_dir=disk / "data", workers=1)) as server,
    ):
        http, file = server.new_project(), disk / "data" / SQLITE_FILE
        large = upload(http, "measurements", {"events": events(0, 6).round(3).tolist()})
        job = run(http, sphere_job())
        batch = {"method": "mlem-bs", "detector": "gsf", "measurements": [MEASUREMENT] * 2}
        assert http.post("/v1/batches", json=batch, headers=WAIT).json()["status"] == "ended"
        wait_until(lambda: file.stat().st_size > 4 * MEBIBYTE)

        def readiness():
            answer = http.get("/readyz")
            return answer.status_code, answer.json()["disk_full"]

        def refused():
            fill(disk)  # The server's log gives a little back as it is emptied.
            return http.post("/v1/jobs", json=sphere_job()).status_code == 503

        wait_until(refused)
        if FULL:
            server.stop()
            fill(disk)
            server.start(wait=False)
            wait_until(lambda: server.has_logged("ready"))
        wait_until(lambda: readiness() == (503, True))
        assert read(http, f"/v1/jobs/{job['id']}") == job
        for path in (f"/v1/jobs/{job['id']}", f"/v1/measurements/{large}"):
            fill(disk)
            assert http.delete(path).status_code == 204
        wait_until(lambda: file.stat().st_size < MEBIBYTE)
        wait_until(lambda: readiness() == (200, False))
        run(http, sphere_job())

        server.data_dir.rename(disk / "moved")
        problem(http.post("/v1/jobs", json=sphere_job()), 503, "unavailable")
        problem(
            http.post("/v1/measurements", files={"file": ("a.csv", b"counts\n1\n2\n")}),
            503,
            "unavailable",
        )
        wait_until(lambda: readiness() == (503, False))
        assert not server.data_dir.exists()
        (disk / "moved").rename(server.data_dir)
        run(http, sphere_job())


def test_a_database_that_filled_its_own_disk_opens_again_and_shrinks():
    with small_disk(16) as disk:
        settings = ServiceSettings(data_dir=disk / "data", api_key="k" * 20)
        with closing(connect(settings, create=True)) as database:
            migrate(database)
            create_project(database, NewProject(name="a"))
            database.tidy()
            stored = store_until_refused(database)
            assert len(stored) >= 8
        fill(disk)
        with closing(connect(settings)) as database:
            admit_administrator(database, settings)
            with pytest.raises(DiskFullError):
                database.probe()
            remove_and_tidy(database, "a", stored)
            assert (disk / "data" / SQLITE_FILE).stat().st_size < MEBIBYTE
            database.probe()


def test_postgresql_on_a_full_disk_is_not_ready_and_deletes(postgres):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    with small_disk(16) as disk, psycopg.connect(postgres.url(), autocommit=True) as admin:
        (disk / "tables").mkdir()
        shutil.chown(disk / "tables", Path(postgres.data).stat().st_uid)
        admin.execute(f"CREATE TABLESPACE {name} LOCATION '{disk / 'tables'}'")
        admin.execute(f"ALTER DATABASE {name} SET TABLESPACE {name}")
        try:
            with closing(connect(Settings(database_url=url))) as database:
                migrate(database)
                create_project(database, NewProject(name="a"))
                first = uploads.create(database, "a", "measurement", Measurement(events=[1]), False)
                remove_and_tidy(database, "a", [first])
                stored = store_until_refused(database)
                fill(disk)
                with pytest.raises(UnavailableError):  # It may even admit no new connection.
                    database.probe()
                remove_and_tidy(database, "a", stored)
                assert not database.rows(select(schema.parts.c.id))
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin.execute(f"DROP TABLESPACE {name}")


def test_a_released_database_is_rewritten_so_that_it_shrinks(tmp_path):
    file = tmp_path / SQLITE_FILE
    file.write_bytes(lzma.decompress(RELEASED.read_bytes()))
    with closing(connect(Settings(data_dir=tmp_path))) as database:
        migrate(database)
        results = database.rows(select(schema.results).order_by(schema.results.c.job_id))
        database.make_shrinkable()
        before = file.stat().st_size
        large = uploads.create(
            database, "lab", "measurement", Measurement(events=events(0, 6)), False
        )
        assert file.stat().st_size > before + 3 * MEBIBYTE
        remove_and_tidy(database, "lab", [large])
        assert file.stat().st_size < before + MEBIBYTE / 2
        assert database.rows(select(schema.results).order_by(schema.results.c.job_id)) == results


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (commands.keys, ["create", "default", "--role", "read"]),
        (commands.projects, ["create", "lab"]),
        (commands.projects, ["list"]),
    ],
)
def test_a_mistyped_folder_is_named_and_not_made(command, arguments, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(logs, "configure", lambda: None)
    done = CliRunner().invoke(command, [*arguments, "--data-dir", str(tmp_path / "typo")])
    assert done.exit_code == 1
    assert f"no database in {tmp_path / 'typo'}" in done.output
    assert list(tmp_path.iterdir()) == []


def test_a_process_does_not_write_to_a_database_that_has_taken_the_place_of_its_own(tmp_path):
    settings = Settings(data_dir=tmp_path / "a folder?#%20")
    with closing(connect(settings, create=True)) as database:
        migrate(database)
        settings.data_dir.rename(tmp_path / "moved")
        with (
            closing(connect(settings, create=True)),
            pytest.raises(UnavailableError, match="no longer"),
        ):
            create_project(database, NewProject(name="a"))
