import json
import signal
import stat
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import Postgres, Redis, Server, Unsmear, is_alive, postgres_program, wait_until
from tests.service.calls import (
    MEASUREMENT,
    cancel,
    ended,
    numbers,
    problem,
    read,
    run,
    sphere_job,
    submit,
    unsplittable_job,
    until_running,
    upload,
)
from unsmear_service import outputs
from unsmear_worker.settings import Settings


def metrics(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_count_the_queue_and_the_jobs_that_end(any_server, http):
    before = metrics(any_server)
    run(http, sphere_job())
    held = [submit(http, unsplittable_job()) for _ in range(2)]
    until_running(http, held[0])
    after = metrics(any_server)
    cancel(http, *held)
    assert after["unsmear_jobs", "queued"] >= 1
    assert after["unsmear_jobs", "running"] >= 1
    assert after["unsmear_workers",] == 2
    for name in (
        ("unsmear_jobs_ended_total", "succeeded"),
        ("unsmear_job_wait_seconds_count",),
        ("unsmear_job_run_seconds_sum",),
    ):
        assert after[name] > before[name]


def test_the_log_ties_a_request_to_its_job(server):
    answer = server.http.post("/v1/jobs", json=sphere_job(), headers={"X-Request-ID": "daq-17"})
    assert answer.headers["x-request-id"] == "daq-17"
    job_id = ended(server.http, answer.json()["id"])["id"]
    wait_until(
        lambda: any(
            (e["event"], e.get("job_id")) == ("job succeeded", job_id) for e in server.events()
        )
    )
    lines = {e["event"]: e for e in server.events() if e.get("request_id") == "daq-17"}
    assert (lines["job submitted"]["job_id"], lines["request"]["status"]) == (job_id, 202)


def test_the_embedded_server_hands_work_back_and_leaves_no_process(tmp_path):
    with Server(tmp_path, api_key=None, lease_seconds=3) as server:
        key_file = server.data_dir / "admin.key"
        key = key_file.read_text().strip()
        assert stat.S_IMODE(server.data_dir.stat().st_mode) == 0o700
        assert str(key_file) in server.log.read_text()
        assert key not in server.log.read_text()
        http = server.client(key)
        held = submit(http, unsplittable_job())
        until_running(http, held)

        family = server.family()
        server.signal_all(signal.SIGINT)  # As Ctrl-C does.
        assert server.popen.wait(20) == 0
        assert not any(map(is_alive, family))
        assert [e["deaths"] for e in server.events() if e["event"] == "work requeued"] == [0]

        server.start()
        wait_until(lambda: read(http, f"/v1/jobs/{held}")["attempts"] == 2)
        cancel(http, held)

        family = server.family()
        server.popen.kill()
        server.popen.wait()
        wait_until(lambda: not any(map(is_alive, family)), 10, "the end of every child")


def test_a_backup_of_a_running_server_restores_keys_uploads_and_results(server, tmp_path):
    http = server.new_project()
    measurement = upload(http, "measurements", MEASUREMENT)
    job = run(http, sphere_job(measurement=measurement))
    assert server.run("backup", tmp_path / "copy.db").returncode == 0
    assert "empty folder" in server.run("restore", tmp_path / "copy.db").stderr
    restored = Server(tmp_path, workers=1)
    assert restored.run("restore", tmp_path / "copy.db").returncode == 0
    with restored:
        again = restored.client(http.headers["authorization"].removeprefix("Bearer "))
        assert ended(again, job["id"]) == job
        assert numbers(run(again, sphere_job(measurement=measurement))) == numbers(job)
        problem(restored.client(server.key).get("/v1/me"), 401, "unauthorized")


def test_a_dump_of_postgresql_restores_results(production_server, postgres, tmp_path):
    job = run(production_server.http, sphere_job())
    dump, target = tmp_path / "unsmear.dump", postgres.new_database()
    source = production_server.settings["database_url"]
    subprocess.run(
        [postgres_program("pg_dump"), "--format=custom", f"--file={dump}", source], check=True
    )
    subprocess.run(
        [postgres_program("pg_restore"), "--no-owner", f"--dbname={target}", dump], check=True
    )
    with Unsmear("serve", tmp_path, database_url=target).database() as database:
        assert json.loads(b"".join(outputs.result_json(database, job["id"], ""))) == job["result"]


def test_readiness_and_submission_follow_the_workers_the_broker_and_the_database(tmp_path):
    with (
        Postgres(tmp_path, fsync=False) as postgres,
        Redis(tmp_path) as redis,
        Server(
            tmp_path, workers=0, database_url=postgres.url(), broker_url=redis.url, lease_seconds=3
        ) as server,
    ):
        http = server.http

        def readiness():
            answer = server.client(None).get("/readyz")
            return answer.status_code, *map(answer.json().get, ("database", "broker", "workers"))

        assert readiness() == (503, True, True, 0)
        early = submit(http, sphere_job())
        with server.worker(data_dir=tmp_path / "unused") as worker:
            assert ended(http, early)["status"] == "succeeded"
            wait_until(lambda: readiness() == (200, True, True, 1))
            redis.kill()
            assert readiness() == (503, True, False, 1)
            run(http, sphere_job())
            redis.start()

            held = submit(http, unsplittable_job())
            until_running(http, held)
            postgres.stop()
            assert readiness() == (503, False, True, 0)
            problem(http.post("/v1/jobs", json=sphere_job()), 503, "unavailable")
            assert http.get("/healthz").status_code == 200
            postgres.start()
            run(http, sphere_job())
            assert read(http, f"/v1/jobs/{held}")["attempts"] == 1
        assert not worker.data_dir.exists()
        assert readiness() == (503, True, True, 0)


@pytest.mark.parametrize(
    ("setting", "value"), [("database_url", "mysql://me:hidden@db/x"), ("api_key", "hidden key")]
)
def test_a_bad_setting_is_named_but_not_shown(tmp_path, setting, value):
    done = Unsmear("serve", tmp_path, **{setting: value}).run("projects", "list")
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: UNSMEAR_{setting.upper()}: must")
    assert "hidden" not in done.stderr


def test_a_folder_that_all_users_share_is_not_taken_as_the_data_folder(tmp_path):
    (tmp_path / "someone's file").touch()
    tmp_path.chmod(0o1777)
    with pytest.raises(PermissionError, match="folder of its own"):
        Settings(data_dir=tmp_path).make_data_dir()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777
