import pytest


@pytest.fixture
def http(any_server):
    """The client of an empty project, on either kind of server."""
    return any_server.new_project()
