"""The web page's first plot, and the bytes of script that it loads."""

import shutil
import statistics
import time
from typing import NamedTuple

from playwright.sync_api import sync_playwright

from benchmarks.cases import default_job, sphere_readings
from benchmarks.timing import Rows, run_job, shown
from tests.servers import Server
from tests.web.conftest import FLAGS

# The page's own clock, so that the driver's polling does not count.
_MARK_SIGNING_IN_AND_PLOT = """
addEventListener("submit", () => performance.mark("signing in"), true);
new MutationObserver((_, observer) => {
    if (!document.querySelector("figure .series")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => performance.mark("painted")));
}).observe(document, { childList: true, subtree: true });
"""
_FIGURES = """() => {
    const [signedIn, painted] = ["signing in", "painted"].map(
        (name) => performance.getEntriesByName(name)[0]?.startTime / 1000);
    const scripts = performance.getEntriesByType("resource").filter((e) => e.name.endsWith(".js"));
    const bytes = scripts.reduce((total, script) => total + script.decodedBodySize, 0);
    return painted > 0 && [painted - signedIn, painted, bytes];
}"""


class Visit(NamedTuple):
    from_signing_in: float
    from_opening: float
    script_bytes: int


def first_visit(server: Server, job: str, runs: int = 5) -> Visit:
    """The median of some visits to a job's link, each with an empty cache."""
    visits = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        time.sleep(2)  # The browser's own start goes on for a while.
        for _ in range(runs):
            with browser.new_context() as context:
                page = context.new_page()
                page.add_init_script(_MARK_SIGNING_IN_AND_PLOT)
                page.goto(f"{server.url}/#/jobs/{job}", wait_until="commit")
                page.get_by_label("API key").fill(server.key)
                page.keyboard.press("Enter")
                while not (figures := page.evaluate(_FIGURES)):
                    page.locator("figure .series").first.wait_for(state="attached")
                visits.append(figures)
        browser.close()
    return Visit(*map(statistics.median, zip(*visits, strict=True)))


def rows(server: Server, seed: int) -> Rows:
    job = run_job(server.http, default_job("gsf", sphere_readings(seed)))
    visit = first_visit(server, job["id"])
    yield "The page, empty cache: from signing in to the first plot", shown(visit.from_signing_in)
    yield "The same, from opening the link", shown(visit.from_opening)
    yield "Script that the page loads", f"{visit.script_bytes:,} bytes"
