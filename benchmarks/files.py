"""Uploads, exports and the page's first plot, for a small detector and a large one."""

import io
import shutil
import time

import numpy as np
import openpyxl
from playwright.sync_api import sync_playwright

from benchmarks.cases import Case, default_job, large_case
from benchmarks.timing import Rows, median_seconds, post, run_job, shown, store
from tests.servers import Server
from tests.web.conftest import FLAGS
from tests.web.steps import plot


def _response_files(case: Case) -> dict[str, bytes]:
    detector = case.detector
    table, archive = io.BytesIO(), io.BytesIO()
    header = ",".join(["channel", *(f"{energy:.6g} MeV" for energy in detector.bin_centres)])
    rows = np.column_stack([np.arange(len(detector.response)), detector.response])
    np.savetxt(table, rows, "%.6g", ",", header=header, comments="")
    np.savez(archive, response=detector.response, edges=detector.bin_edges)
    workbook, book = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    for row in [
        header.split(","),
        *np.loadtxt(io.BytesIO(table.getvalue()), delimiter=",", skiprows=1).tolist(),
    ]:
        sheet.append(row)
    workbook.save(book)
    return {"csv": table.getvalue(), "xlsx": book.getvalue(), "npz": archive.getvalue()}


def rows(server: Server, seed: int) -> Rows:
    http, small, large = server.http, large_case(seed, 0.001, 1e7), large_case(seed, total=1e7)
    measured: dict[str, list[float]] = {}
    for case in (small, large):
        fields = case.detector.model_dump(exclude_none=True)
        works = {"Upload, JSON": lambda fields=fields: post(http, "/v1/detectors", fields)}
        for suffix, content in _response_files(case).items():
            files = {"file": (f"response.{suffix}", content)}
            works[f"Upload, {suffix}"] = lambda files=files: http.post(
                "/v1/detectors", files=files
            ).raise_for_status()
        job = run_job(http, default_job(store(http, case.detector), case.counts))["id"]
        paths = {f"Export, {f}": f"result?format={f}" for f in ("json", "csv", "flu", "png", "pdf")}
        for title, path in (paths | {"Correlation and covariance": "correlation"}).items():
            works[title] = lambda url=f"/v1/jobs/{job}/{path}": http.get(url).raise_for_status()
        for title, work in works.items():
            measured.setdefault(title, []).append(median_seconds(work, 0.5))
        for visit, seconds in zip(("first", "next"), _first_plots(server, job), strict=True):
            measured.setdefault(f"The page's first plot, {visit} visit", []).append(seconds)
    for title, seconds in measured.items():
        yield f"{title}: 65 × 32, 2,048 × 1,000", ", ".join(map(shown, seconds))


def _first_plots(server: Server, job: str) -> list[float]:
    """From opening a job's link to the drawn spectrum: with an empty cache, then again."""
    seconds = []
    with sync_playwright() as driver:
        bmeasureder = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = bmeasureder.new_page()
        time.sleep(2)  # The bmeasureder's own start goes on for a while.
        for signed_in in (False, True):
            page.goto("about:blank")
            began = time.perf_counter()
            page.goto(f"{server.url}/#/jobs/{job}", wait_until="commit")
            if not signed_in:
                page.get_by_label("API key").fill(server.key)
                page.keyboard.press("Enter")
            plot(page)
            seconds.append(time.perf_counter() - began)
        bmeasureder.close()
    return seconds
