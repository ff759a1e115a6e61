import re
import shutil

import pytest

from tests.web.steps import sign_in

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# The browser logs every refusal, though a wrong key and a reader's question are part of the flow.
# So are a changed file, and the connections that a test cuts. Any other lost connection either
# fails the test itself, or was retried; one to another origin is caught by its address.
REFUSAL = re.compile(
    r"Failed to load resource: "
    r"(.* status of (401|422)|net::ERR_(FAILED|CONNECTION_REFUSED|UPLOAD_FILE_CHANGED))"
)


@pytest.fixture(scope="module")
def tab():
    """Tests share it. Not for the whole session: Playwright holds this thread's event loop."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        clipboard = ["clipboard-read", "clipboard-write"]
        yield browser.new_context(locale="en-GB", permissions=clipboard).new_page()
        browser.close()


@pytest.fixture
def project(server):
    client = server.new_project()
    client.key = client.headers["Authorization"].removeprefix("Bearer ")
    return client


@pytest.fixture
def visitor(tab, server, project):
    """A fresh page that is not signed in. It may log no error, and reach no other origin."""
    messages, addresses = [], []
    listeners = {
        "console": lambda line: line.type == "error" and messages.append(line.text),
        "pageerror": lambda error: messages.append(error.stack),
        "request": lambda request: addresses.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.goto(server.url)
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.evaluate("localStorage.clear(); sessionStorage.clear()")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert [text for text in messages if not REFUSAL.match(text)] == []
    own = (f"{server.url}/", f"blob:{server.url}/", "data:")
    assert [url for url in addresses if not url.startswith(own) or project.key in url] == []


@pytest.fixture
def page(visitor, project):
    """Signed in to an empty project."""
    sign_in(visitor, project.key)
    visitor.get_by_role("heading", name="New unfolding").wait_for()
    return visitor
