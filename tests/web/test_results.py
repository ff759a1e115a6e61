"""Results that exist already: verdicts, plots, overlays, and what users' text may do there."""

import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from pypdf import PdfReader

from tests.web.steps import (
    COUNTS,
    PHONE,
    QUICK,
    barriers,
    download,
    drag,
    drawn,
    edit,
    finished,
    fits,
    follow,
    go,
    plot,
    press,
    sent,
    sign_in,
    summary,
    ticks,
)

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<a href='x'>%{y}</a>"
LABELS = {"a": MARKUP, "<b>": "<script>alert(1)</script>", "c": "=1+1 '$(touch made)' `id` \\ !"}
BLANK = {"counts": dict.fromkeys(COUNTS, 10), "live_time": 600}
REPORTED = {
    "spheres": {},
    "poor fit": {"measurement": {"counts": COUNTS | {"5in": 90_000}, "live_time": 600}},
    "upper limit": {"measurement": BLANK | {"background": BLANK}},
    "entropy": {
        "method": "entropy-mise",
        "detector": {"response": (0.6 * np.eye(3) + 0.1).tolist(), "edges": [0, 1, 2, 3]},
        "measurement": {"counts": [420, 610, 330]},
        "options": {"n_bootstrap": 50},
    },
}


def test_a_poor_fit_and_an_upper_limit_cannot_be_missed(page, project):
    poor = finished(project, **REPORTED["poor fit"])
    go(page, f"#/jobs/{poor['id']}")
    expect(page.get_by_role("alert")).to_contain_text("POOR FIT")
    expect(page.locator(".tile", has_text="H*(10)")).to_contain_text("unreliable")
    expect(plot(page)).to_contain_text("Spectrum (poor fit)")
    assert barriers(page) == []

    limit = finished(project, **REPORTED["upper limit"])
    go(page, f"#/jobs/{limit['id']}")
    expect(page.get_by_role("status")).to_contain_text("UPPER LIMIT")
    sign, figure = page.locator(".tile", has_text="H*(10)").locator(".value").inner_text().split()
    highest = limit["result"]["integrals"]["h10"]["ci_high"] * 3600e-6
    assert sign == "<"
    assert highest <= float(figure) < 1.1 * highest
    expect(plot(page).locator("[data-name=Spectrum]")).to_have_count(0)


@pytest.mark.parametrize("name", REPORTED)
def test_the_page_and_the_report_show_the_same_words_and_figures(page, project, name):
    go(page, f"#/jobs/{finished(project, **REPORTED[name])['id']}")
    plot(page)
    for fold in page.locator("main details").all():
        fold.locator("summary").click()
        fold.locator(".stack").wait_for()
    lines = page.locator(".verdict, .sections :is(h2, tr, .stack > p.hint)").all_inner_texts()
    names, values = (page.locator(f".facts {tag}").all_inner_texts() for tag in ("dt", "dd"))
    lines += map(" ".join, zip(names, values, strict=True))
    sheets = PdfReader(io.BytesIO(download(page, "PDF report"))).pages
    report = " ".join(" ".join(sheet.extract_text() for sheet in sheets).split())

    lines = [" ".join(line.split()) for line in lines]
    assert len(lines) > 40
    assert [line for line in lines if line not in report] == []
    # And the other way. Only paper has the job's times, its pages' numbers, and signatures.
    figures = set(re.findall(r"\S*\d\.\d\S*", report))
    assert figures - set(page.locator("main").inner_text().split()) == set()


def test_each_view_of_the_spectrum_is_drawn_to_scale_and_comes_back_after_a_zoom(page, project):
    result = (job := finished(project))["result"]
    go(page, f"#/jobs/{job['id']}")
    figure = plot(page)
    for view, title, widths in (("bin", "bin", 1), ("energy", "MeV", np.diff(result["edges"]))):
        page.get_by_label(f"Per {view}").check()
        expect(figure).to_contain_text(f"Per {title}")
        values = np.delete(np.divide(result["spectrum"], widths), result["unconstrained_bins"])
        page.get_by_label("Log scale").check()
        np.testing.assert_allclose(drawn(figure, "Spectrum", log=True)[::2], values, rtol=1e-3)

    def axes():
        return ticks(figure, "x"), ticks(figure, "y")

    first = axes()
    drag(figure, 0.6, 0.8)
    assert all(now != before for now, before in zip(axes(), first, strict=True))
    figure.locator(".plot").dblclick()
    assert axes() == first

    for key in ["ArrowRight"] * 4 + ["+"]:
        figure.locator(".plot").press(key)
    fourth = result["spectrum"][3] / widths[3]
    read = re.search(
        r"Spectrum: (\S+)", figure.locator(".readout").inner_text().replace("\u202f", "")
    )
    assert float(read[1]) == pytest.approx(fourth, 1e-3)
    assert axes() != first
    figure.locator(".plot").press("Escape")
    assert axes() == first


def test_a_scans_candidates_are_drawn_and_a_plot_that_says_nothing_is_not(page, project):
    go(page, f"#/jobs/{finished(project, options=QUICK)['id']}")
    plot(page)
    expect(page.get_by_role("figure", name="K_S")).to_have_count(0)
    scan = {
        "recipe": "published",
        "auto_params": True,
        "n_basis_grid": [6, 8],
        "max_iterations": 50,
    }
    job = finished(project, options=QUICK | scan)
    go(page, f"#/jobs/{job['id']}")
    plot(page, "K_S")
    assert plot(page, "each candidate").locator(".series").count() >= 2


def test_an_identification_leads_to_its_detector(page, project):
    truth = np.linspace(0, 3, 300)
    job = finished(
        project,
        method="identification",
        detector=None,
        measurement=None,
        simulation={"truth": truth.tolist(), "measured": (truth + 0.1).tolist()},
        options={"n_true_bins": 3, "n_measured_bins": 4},
    )
    go(page, f"#/jobs/{job['id']}")
    expect(page.get_by_text("4 channels and 3 bins")).to_be_visible()
    expect(page.get_by_role("button", name="Download")).to_have_text("JSON")
    follow(page, "Edit and run again")
    expect(summary(page)).to_contain_text("Number of true bins: 3")
    page.go_back()
    follow(page, "Unfold with this detector")
    expect(page.get_by_label("Built in or stored")).to_have_value(job["detector_id"])


def test_two_runs_of_one_sample_are_told_apart_and_read_on_a_phone(page, project):
    page.set_viewport_size(PHONE)
    first = finished(project, labels={"sample": "A-17"})
    finished(project, labels={"sample": "A-17"}, measurement={"counts": COUNTS, "live_time": 1200})
    follow(page, "Jobs")
    page.get_by_label("Overlay A-17 · #1").check()
    page.get_by_label("Overlay A-17 · #2").check()
    assert fits(page)
    press(page, "Overlay")
    a, b = (drawn(plot(page), name).sum() for name in ("A: A-17 · #1", "B: A-17 · #2"))
    assert b == pytest.approx(a / 2, rel=0.02)
    expect(page.get_by_role("row", name="H*(10)").first).to_contain_text("µSv/h")
    assert fits(page)
    assert barriers(page) == []

    go(page, f"#/jobs/{first['id']}")
    plot(page, "Correlation")
    assert fits(page)
    expect(page.locator(".tile").first).to_be_in_viewport(ratio=1)
    row = page.locator("[data-section=integrals] tbody tr").first
    tile = page.locator(".tile", has_text="H*(10)").locator("dd").first.inner_text().split()
    row.scroll_into_view_if_needed()
    for text in tile:
        expect(row.get_by_role("cell", name=text, exact=True)).to_be_in_viewport(ratio=1)


def test_a_job_with_several_detectors_is_run_again_as_it_was(page, project):
    names = list(COUNTS)
    inputs = [
        {
            "detector": "gsf",
            "measurement": {"counts": {n: COUNTS[n] for n in part}, "live_time": 600},
        }
        for part in (names[:2], names[2:])
    ]
    options = QUICK | {"random_state": 2**64 - 1, "ks_patience": None, "true_range": [None, 1.125]}
    job = finished(project, detector=None, measurement=None, inputs=inputs, options=options)
    edit(page, job)
    assert sent(page, project) == project.get(f"/v1/jobs/{job['id']}/request").json()


def test_users_text_stays_text_in_the_page_its_plots_and_the_command(page, project, tmp_path):
    detector = {
        "name": MARKUP,
        "response": [[0.7, 0.1, 0], [0.2, 0.6, 0.2], [0, 0.1, 0.7]],
        "edges": [0, 1, 2, 3],
        "channels": ["<b>1</b>", MARKUP, "&lt;3"],
    }
    fields = {"detector": detector, "measurement": {"counts": [420, 610, 330]}, "labels": LABELS}
    job = finished(project, **fields, options={"random_state": 2**64 - 1})
    injected = page.locator("main :is(script, b, svg a)")

    go(page, f"#/jobs/{job['id']}")
    fit = plot(page, "Measured and fitted")
    for text in (*LABELS.values(), f"seed {2**64 - 1}"):
        expect(page.locator("main")).to_contain_text(text)
    expect(fit.locator(".x .tick")).to_contain_text(["<b>1</b>", "<a href=", "&lt;3"])
    for _ in range(2):
        fit.locator(".plot").press("ArrowRight")
    expect(fit.locator(".readout")).to_contain_text(MARKUP)
    expect(injected).to_have_count(0)

    press(page, "Copy as curl")
    again = run_copied_command(page, project, tmp_path)
    assert again["labels"] == LABELS
    assert again["result"]["ci_high"] == job["result"]["ci_high"]
    assert list(tmp_path.iterdir()) == []

    go(page, f"#/compare/{job['id']}/{again['id']}")
    expect(page.get_by_role("heading", name="Overlay")).to_be_visible()
    expect(plot(page).locator(".legend")).to_contain_text(f"A: {MARKUP}")
    expect(injected).to_have_count(0)
    go(page, "#/jobs")
    expect(page.locator("tbody tr").first).to_contain_text(LABELS["<b>"])
    expect(injected).to_have_count(0)
    edit(page, job)
    expect(summary(page)).to_contain_text(LABELS["<b>"])
    expect(page.get_by_label(f"Counts, {MARKUP}")).to_have_value("610")
    expect(injected).to_have_count(0)


def run_copied_command(page, project, folder):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    command = page.get_by_label("Command").input_value()
    press(page, "Close")
    assert project.key not in command
    variables = {"PATH": os.environ["PATH"], "UNSMEAR_API_KEY": project.key}
    ran = subprocess.run(["sh", "-c", command], env=variables, cwd=folder, capture_output=True)
    assert ran.returncode == 0, ran
    return json.loads(ran.stdout)


def test_cells_in_two_dimensions_are_mapped_and_a_large_request_is_piped(page, project, tmp_path):
    random = np.random.default_rng(1)
    truth = random.normal(size=(3000, 2))
    measured = (truth + random.normal(0, 0.2, truth.shape)).tolist()
    job = finished(
        project,
        method="entropy-mise",
        detector=None,
        simulation={"truth": truth[:2000].tolist(), "measured": measured[:2000]},
        measurement={"events": measured[2000:]},
        options={"n_true_bins": 6, "n_bootstrap": 20, "regularization": 5},
    )
    result = job["result"]
    page.set_viewport_size(PHONE)
    go(page, f"#/jobs/{job['id']}")
    cells = plot(page, "per volume")
    assert len(ticks(cells, "x")) > 1
    expect(cells.locator("circle")).to_have_count(6)
    cells.locator("circle").last.hover()
    shown = float(cells.locator(".readout").inner_text().removeprefix("Cell 5: "))
    assert shown == pytest.approx(result["spectrum"][5] / result["volumes"][5], 1e-3)
    press(page, "Copy as curl")
    assert len(page.get_by_label("Command").input_value()) < 1000
    assert run_copied_command(page, project, tmp_path)["result"]["spectrum"] == result["spectrum"]


def test_a_large_correlation_matrix_is_drawn_on_request(page, project):
    bins = np.arange(210)
    response = np.exp(-(((bins[::7, None] - bins) / 8) ** 2))
    detector = {"response": response.tolist(), "edges": list(range(211))}
    job = finished(
        project, detector=detector, measurement={"counts": [900] * 30}, options={"n_bootstrap": 10}
    )
    go(page, f"#/jobs/{job['id']}")
    script = """async ({ href }) => {
        const image = Object.assign(new Image(), { src: href.baseVal });
        await image.decode();
        return image.width;
    }"""
    assert plot(page, "one in 2 shown").locator("image").evaluate(script) == 105
    press(page, "Load the 210 × 210 matrix")
    expect(page.get_by_text("one in 2 shown")).to_have_count(0)
    assert plot(page, "Correlation").locator("image").evaluate(script) == 210
    page.get_by_text("Spectrum, bin by bin").click()
    press(page, "Load all 210 bins")
    expect(page.get_by_role("group", name="bin by bin").locator("tbody tr")).to_have_count(210)


def test_a_reading_key_sees_results_but_is_offered_no_change(visitor, server, project):
    finished(project, labels={"place": "door"})
    sign_in(visitor, server.new_key(project.project, "read")["key"])
    follow(visitor, "door · #1")
    expect(visitor.get_by_role("button", name="Download CSV")).to_be_visible()
    expect(visitor.get_by_role("button", name="Delete")).to_have_count(0)
    expect(visitor.get_by_role("link", name=re.compile("New|Edit"))).to_have_count(0)
