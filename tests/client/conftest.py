import pytest
from click.testing import CliRunner

from unsmear_client import Client
from unsmear_service.__main__ import main


@pytest.fixture(scope="module")
def key(server):
    """Of a project that only this module's tests use, and no administrator."""
    http = server.new_project("submit")
    return http.headers["Authorization"].removeprefix("Bearer ")


@pytest.fixture(scope="module")
def client(server, key):
    with Client(server.url, key) as connected:
        yield connected


def command_with(url, key):
    def run(*arguments, code=0):
        environment = {"UNSMEAR_URL": url, "UNSMEAR_API_KEY": key}
        outcome = CliRunner(env=environment).invoke(
            main, list(map(str, arguments)), catch_exceptions=False
        )
        assert outcome.exit_code == code, outcome.output
        return outcome

    return run


@pytest.fixture
def here():
    """The `unsmear` command with no server named. It must end with the exit `code`."""
    return command_with(None, None)


@pytest.fixture
def there(server, key):
    """The same, with a server."""
    return command_with(server.url, key)


@pytest.fixture(params=["here", "there"])
def anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def there_at():
    """The same, for a URL and a key."""
    return command_with
