from contextlib import closing

import pytest

from unsmear_service.accounts import NewProject, create_project
from unsmear_worker.database import connect
from unsmear_worker.migrations import migrate
from unsmear_worker.settings import Settings


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    """Of an empty database."""
    embedded = request.param == "sqlite"
    url = None if embedded else request.getfixturevalue("postgres").new_database()
    return Settings(data_dir=tmp_path, database_url=url)


@pytest.fixture
def database(settings):
    """With the projects "a" and "b"."""
    with closing(connect(settings, create=True)) as database:
        migrate(database)
        for name in "ab":
            create_project(database, NewProject(name=name))
        yield database
