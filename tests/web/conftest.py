import re
import shutil

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# The browser logs every refusal, though a wrong key and a reader's question are part of the flow.
REFUSAL = re.compile(r"Failed to load resource: .* status of (401|422)")


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright holds this thread's event loop while it runs."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        # One context, so that its cache keeps the plotting library. Each tab has its own key.
        yield launched.new_context(viewport={"width": 1280, "height": 900}, locale="en-GB")
        launched.close()


@pytest.fixture
def project(server):
    client = server.new_project()
    client.key = client.headers["Authorization"].removeprefix("Bearer ")
    return client


@pytest.fixture
def visitor(browser, server, project):
    """A tab that is not signed in. It may log no error, and reach no other origin."""
    page = browser.new_page()
    page.set_default_timeout(30_000)
    messages, addresses = [], []
    page.on("console", lambda line: line.type == "error" and messages.append(line.text))
    page.on("pageerror", lambda error: messages.append(error.stack))
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(server.url, wait_until="commit")
    yield page
    page.close()
    assert [text for text in messages if not REFUSAL.match(text)] == []
    own = (f"{server.url}/", f"blob:{server.url}/", "data:")
    assert [url for url in addresses if not url.startswith(own) or project.key in url] == []


@pytest.fixture
def page(visitor, project):
    """Signed in to an empty project, by keyboard."""
    visitor.get_by_label("API key").fill(project.key)
    visitor.keyboard.press("Enter")
    visitor.get_by_role("heading", name="New unfolding").wait_for()
    return visitor
