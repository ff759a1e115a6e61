"""What users stored with release 0.1.0 opens, whole, on SQLite and on PostgreSQL."""

import json
import lzma
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import JSON, MetaData, inspect, select

from tests.servers import Server
from tests.service.calls import ended, numbers, problem, read, run
from unsmear import sphere_set
from unsmear.exports import MEDIA_TYPES
from unsmear.foundation import limits
from unsmear_service import outputs
from unsmear_worker import migrations, schema
from unsmear_worker.database import connect
from unsmear_worker.settings import Settings

FIXTURE = Path(__file__).parent / "0.1.0"
RELEASE = json.loads(lzma.decompress((FIXTURE / "answers.json.xz").read_bytes()))
ANSWERS, KEYS = RELEASE["answers"], RELEASE["keys"]
JOBS = ANSWERS["/v1/jobs"]["items"]
SIGNATURES = {"png": b"\x89PNG", "pdf": b"%PDF", "root": b"root", "xlsx": b"PK", "hepdata": b"PK"}
# After the tables have been changed, and before their rows are.
KILLED_IN_MIGRATION = """
import signal, sys
from unsmear_worker import database, migrations, search_text, settings
search_text.search_text = lambda *_: signal.raise_signal(signal.SIGKILL)
place = settings.Settings(data_dir=sys.argv[1], database_url=sys.argv[2] or None)
migrations.migrate(database.connect(place))
"""


def unpack_database(folder):
    folder.mkdir()
    (folder / "unsmear.db").write_bytes(lzma.decompress((FIXTURE / "unsmear.db.xz").read_bytes()))
    return folder


def make_released_tables(connection):
    connection.exec_driver_sql((FIXTURE / "postgresql.sql").read_text())


def copy_rows(source, target):
    """Into the release's schema, which the server then has to migrate."""
    tables = MetaData()
    with source.read() as old, target.write() as new:
        make_released_tables(new)
        tables.reflect(old, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            for column in table.c:
                if isinstance(column.type, JSON):
                    column.type = JSON(none_as_null=True)
            if rows := old.execute(select(table)).mappings().all():
                new.execute(table.insert(), rows)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgraded(request, tmp_path_factory):
    """Today's server on the released records, with `first_answers` from before any worker ran."""
    folder = tmp_path_factory.mktemp("released")
    settings = {"data_dir": unpack_database(folder / "embedded")}
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        with (
            closing(connect(Settings(**settings))) as source,
            closing(connect(Settings(database_url=url))) as target,
        ):
            copy_rows(source, target)
        settings = {"database_url": url}
    with Server(folder, workers=0, api_key=None, **settings) as server:
        http = server.client(KEYS["admin"])
        server.first_answers = {path: http.get(path).json() for path in ANSWERS}
        yield server


def differences(stored, found, path=""):
    """Where `found` is not what was stored. A newer field may appear, as null or empty."""
    if isinstance(stored, dict) and isinstance(found, dict):
        for key in stored.keys() | found.keys():
            if key in stored and key in found:
                yield from differences(stored[key], found[key], f"{path}.{key}")
            elif key in stored or found[key] not in (None, [], {}):
                yield f"{path}.{key}"
    elif isinstance(stored, list) and isinstance(found, list) and len(stored) == len(found):
        for index, pair in enumerate(zip(stored, found, strict=True) if stored != found else ()):
            yield from differences(*pair, f"{path}.{index}")
    elif stored != found:
        yield path


def is_new_in_a_view(place):
    """Jobs and uploads show more of their stored rows than they did. Their records do not."""
    job = (
        r"/v1/jobs(/\w+|\?.*\.items\.\d+|\.items\.\d+)\.(number|name|measurement_name|batch_index)"
    )
    return re.fullmatch(rf"{job}|/v1/\w+(/\w+|\.items\.\d+)\.description", place)


def as_stored(path, answer):
    if path.startswith("/v1/batches/"):  # Its rows now repeat the labels of their jobs.
        labels = {job["id"]: job["labels"] for job in JOBS}
        rows = [row | {"labels": labels[row["job_id"]]} for row in answer["items"]]
        return answer | {"items": rows}
    if not path.endswith("/correlation"):
        return answer
    # A covariance is multiplied out of its stored factor, and processors round differently.
    return {
        name: [pytest.approx(row, rel=1e-9, abs=1e-12 * max(map(abs, row))) for row in matrix]
        for name, matrix in answer.items()
    }


def test_the_comparison_lets_only_empty_new_fields_pass():
    stored = {"a": [{"b": 1}], "lost": None, "short": [1, 2]}
    found = {"a": [{"b": 2, "new": None}], "short": [1], "empty": [], "invented": 0}
    assert sorted(differences(stored, found)) == [".a.0.b", ".invented", ".lost", ".short"]


def test_every_record_reads_back_as_the_release_gave_it(upgraded):
    assert {job["status"] for job in JOBS} == {*schema.OPEN, *schema.ENDED}
    changed = [
        place
        for path, answer in ANSWERS.items()
        for place in differences(as_stored(path, answer), upgraded.first_answers[path], path)
    ]
    assert [place for place in changed if not is_new_in_a_view(place)] == []


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_every_result_exports(upgraded, format):
    http = upgraded.client(KEYS["read"])
    # Drawing is slow, and does not depend on the database: PostgreSQL draws every sixth result.
    stride = 6 if format in SIGNATURES and "database_url" in upgraded.settings else 1
    for job_id, statuses in list(RELEASE["exports"].items())[::stride]:
        stored = ANSWERS[f"/v1/jobs/{job_id}"]
        answer = http.get(f"/v1/jobs/{job_id}/result", params={"format": format})
        # A format that is newer than the release holds whatever a CSV file could.
        if statuses.get(format, statuses["csv"]) == 422:
            assert answer.status_code in {200, 422}, stored["labels"]
            continue
        assert answer.status_code == 200, (stored["labels"], answer.text)
        assert answer.content.startswith(SIGNATURES.get(format, b""))
        if format == "json":
            assert list(differences(stored["result"], answer.json())) == []
        if format == "csv":
            shown = "ci_high" if stored["verdict"] == "upper_limit" else "spectrum"
            assert all(repr(float(value)) in answer.text for value in stored["result"][shown])


def test_keys_keep_their_roles_and_a_revoked_one_stays_revoked(upgraded):
    for role in ("read", "submit", "admin"):
        me = read(upgraded.client(KEYS[role]), "/v1/me")
        assert (me["project"], me["role"], me["server_admin"]) == ("lab", role, False)
    assert read(upgraded.client(KEYS["first"]), "/v1/me")["server_admin"]
    problem(upgraded.client(KEYS["revoked"]).get("/v1/me"), 401, "unauthorized")


def test_idempotency_keys_still_name_their_job_and_batch(upgraded):
    http = upgraded.client(KEYS["submit"])
    assert len(RELEASE["repeatable"]) == 2
    for sent in RELEASE["repeatable"]:
        answer = http.post(
            sent["path"], json=sent["body"], headers={"Idempotency-Key": sent["key"]}
        )
        assert (answer.status_code, answer.json().get("id")) == (200, sent["id"])


def test_unfinished_jobs_complete_and_use_no_step_that_the_release_stored(upgraded):
    http = upgraded.client(KEYS["submit"])
    [half_done] = [job["id"] for job in JOBS if job["status"] == "running"]
    with upgraded.database() as database:
        assert len(database.rows(select(schema.states).filter_by(job_id=half_done))) == 2
    with upgraded.worker() as worker:
        for job in (job for job in JOBS if job["status"] in schema.OPEN):
            done = ended(http, job["id"])
            assert done["status"] == "succeeded", done
            assert numbers(done) == numbers(run(http, read(http, f"/v1/jobs/{job['id']}/request")))
    restarted = [e for e in worker.events() if e["event"] == "job restarted on this version"]
    assert [event["job_id"] for event in restarted] == [half_done]


def test_records_open_under_stricter_rules_and_without_the_built_in_tables(tmp_path, monkeypatch):
    sphere_set.cache_clear()
    monkeypatch.setattr(limits, "MAX_CHANNELS", 1)
    with pytest.raises(ValueError, match="the limit is 1"):
        sphere_set("gsf")
    with closing(connect(Settings(data_dir=unpack_database(tmp_path / "data")))) as database:
        migrations.migrate(database)
        for job in JOBS:
            path = f"/v1/jobs/{job['id']}"
            request = json.loads(b"".join(outputs.resolved_request(database, "lab", job["id"])))
            assert request == ANSWERS[f"{path}/request"]
            if job["status"] == "succeeded":
                result = json.loads(outputs.stored_result(database, job["id"]).to_json())
                assert list(differences(ANSWERS[path]["result"], result)) == []


def migrated_schema(settings):
    """Each table's columns, keys, constraints and indexes, with their types and conditions."""
    with closing(connect(settings, create=True)) as database:
        migrations.migrate(database)
        with database.read() as connection:
            found = inspect(connection)
            parts = (
                found.get_columns,
                lambda table: [found.get_pk_constraint(table)],
                found.get_foreign_keys,
                found.get_unique_constraints,
                found.get_check_constraints,
                found.get_indexes,
            )
            return {
                table: sorted(
                    json.dumps(item, sort_keys=True, default=str)
                    for part in parts
                    for item in part(table)
                )
                for table in found.get_table_names()
            }


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_a_migrated_database_has_the_schema_of_a_new_one(engine, request, tmp_path):
    if engine == "sqlite":
        released = Settings(data_dir=unpack_database(tmp_path / "released"))
        new = Settings(data_dir=tmp_path / "new")
    else:
        postgres = request.getfixturevalue("postgres")
        released, new = (Settings(database_url=postgres.new_database()) for _ in range(2))
        with closing(connect(released)) as database, database.write() as connection:
            make_released_tables(connection)
    migrated = migrated_schema(released)
    assert migrated.keys() == {*schema.metadata.tables, "alembic_version"}
    assert migrated == migrated_schema(new)


def test_the_migration_lets_a_search_find_released_jobs(upgraded):
    with upgraded.database() as database:
        rows = database.rows(select(schema.jobs).where(schema.jobs.c.id.in_(j["id"] for j in JOBS)))
    assert len(rows) == len(JOBS)
    assert any(row["labels"] for row in rows)
    for row in rows:
        for key, value in row["labels"].items():
            assert f"{key}:{value}".casefold() in row["search_text"]


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_a_migration_that_is_killed_leaves_the_release_s_database(engine, request, tmp_path):
    settings = Settings(data_dir=unpack_database(tmp_path / "data"))
    url = request.getfixturevalue("postgres").new_database() if engine == "postgresql" else ""
    if url:
        source, settings = settings, Settings(database_url=url)
        with closing(connect(source)) as old, closing(connect(settings)) as new:
            copy_rows(old, new)
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_MIGRATION, tmp_path / "data", url])
    assert killed.returncode == -signal.SIGKILL
    with closing(connect(settings)) as database:
        with database.read() as connection:
            assert not inspect(connection).has_table("believed_time")
        migrations.migrate(database)
        texts = database.rows(select(schema.jobs.c.search_text))
    assert ["raum:süd" in row["search_text"] for row in texts] == [True] * len(JOBS)


def test_a_new_embedded_database_has_its_indexes_in_the_order_of_the_release(tmp_path):
    """SQLite's query plans depend on it."""
    query = "SELECT name FROM sqlite_master WHERE type = 'index' ORDER BY tbl_name, rowid"
    orders = []
    for folder in (unpack_database(tmp_path / "released"), tmp_path / "new"):
        with (
            closing(connect(Settings(data_dir=folder), create=True)) as database,
            database.read() as link,
        ):
            if folder.name == "new":
                migrations.migrate(database)
            orders.append(link.exec_driver_sql(query).scalars().all())
    released, new = orders
    assert [name for name in new if name in released] == [name for name in released if name in new]
