"""Retention under a clock that jumps. The database's clock is the one that is moved."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from unsmear_service.accounts import NewProject, create_project
from unsmear_worker import jobs, retention, schema
from unsmear_worker.database import connect, sqlite
from unsmear_worker.input_store import PackedRequest
from unsmear_worker.migrations import migrate
from unsmear_worker.retention import Retention
from unsmear_worker.scheduling import Lane
from unsmear_worker.settings import Settings

DAY = 86_400


@pytest.fixture
def world(tmp_path, monkeypatch):
    """A job that has just ended. `error` is added to the clock, and `passed` to time itself."""
    world = SimpleNamespace(error=0, passed=0)
    clocks = SimpleNamespace(
        time=lambda: time.time() + world.passed + world.error,
        monotonic=lambda: time.monotonic() + world.passed,
    )
    for module in (sqlite, retention):
        monkeypatch.setattr(module, "time", clocks)
    with closing(connect(Settings(data_dir=tmp_path), create=True)) as database:
        migrate(database)
        create_project(database, NewProject(name="a"))
        job = jobs.NewJob("mlem-bs", {}, None, PackedRequest(b"", {}), 1, Lane.SHORT)
        jobs.submit(database, "a", [job], jobs.ServiceOptions(expires_after=60 * DAY))
        jobs.cancel(database, "a", schema.jobs.c.id == job.id)
        world.database, world.job = database, job.id
        yield world


@pytest.mark.parametrize(("days", "due"), [(30, 30), (None, 60)])
def test_a_clock_that_is_ahead_for_a_while_deletes_nothing_early(world, days, due):
    chore = Retention(world.database, days)
    assert chore.remove_expired() == []
    world.error = 365 * DAY
    for world.passed in (1, 100, 3000):
        assert chore.remove_expired() == []
    assert Retention(world.database, days).remove_expired() == []  # As after a restart.
    world.error, world.passed = 0, (due - 1) * DAY
    assert chore.remove_expired() == []
    world.passed += 2 * DAY
    assert chore.remove_expired() == [world.job]


def test_after_a_long_stop_jobs_expire_once_the_server_has_run_for_an_hour_in_all(world):
    Retention(world.database, 30).remove_expired()
    world.error = 40 * DAY
    removed = []
    for _ in range(3):
        chore = Retention(world.database, 30)
        world.passed += 1900
        removed.append(chore.remove_expired())
    assert removed == [[], [], [world.job]]
