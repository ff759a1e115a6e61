"""Uploads, exports and the page's first plot, for a small detector and a large one."""

import io

import numpy as np
import openpyxl

from benchmarks.cases import Case, default_job, large_case
from benchmarks.page import first_visit
from benchmarks.timing import Rows, median_seconds, post, run_job, shown, store
from tests.servers import Server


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
        seconds = first_visit(server, job).from_signing_in
        measured.setdefault("The page, from signing in to the first plot", []).append(seconds)
    for title, seconds in measured.items():
        yield f"{title}: 65 × 32, 2,048 × 1,000", ", ".join(map(shown, seconds))
