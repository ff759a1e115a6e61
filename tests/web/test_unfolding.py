"""From the form to a job: what is shown is what is sent."""

import json
import re

import numpy as np
import pytest

from tests.web.steps import (
    COUNTS,
    EXAMPLES,
    PHONE,
    QUICK,
    barriers,
    choose_detector,
    clipped,
    download,
    drawn,
    drop,
    edit,
    finished,
    fits,
    follow,
    go,
    open_way,
    paste,
    plot,
    press,
    sent,
    shown_job,
    step,
    summary,
    type_counts,
    unfold,
    upload,
)

expect = pytest.importorskip("playwright.sync_api").expect


def test_sphere_counts_give_a_spectrum_per_lethargy_a_dose_and_every_file(page, project):
    choose_detector(page)
    upload(page, "Measurement", EXAMPLES / "spheres.csv")
    press(page, "Thermal, epithermal, fast")
    page.get_by_label("Cross-check").check()
    page.get_by_label("Label 1 text").fill("A-17")
    job = unfold(page, project)
    result = job["result"]

    per_lethargy = result["spectrum"] / np.diff(np.log(result["edges"]))
    measured = np.delete(per_lethargy, result["unconstrained_bins"])
    np.testing.assert_allclose(drawn(plot(page), "Spectrum")[::2], measured, atol=1e-3)
    expect(plot(page)).to_contain_text("Not measured")
    fitted = drawn(plot(page, "Measured and fitted"), "Fitted")
    np.testing.assert_allclose(fitted, result["fit"]["expected"], rtol=1e-5)
    dose, h10 = page.locator(".tile", has_text="H*(10)"), result["integrals"]["h10"]
    expect(dose).to_contain_text("µSv/h")
    shown = float(dose.locator(".value").inner_text()) / 3600e-6
    assert shown == pytest.approx(h10["value"], abs=h10["standard_uncertainty"] / 9)
    share = result["groups"]["fast"]["total"]["value"] / result["integrals"]["total"]["value"]
    assert share == pytest.approx(result["integrals"]["fast_fraction"]["value"], abs=0.02)
    expect(page.locator("[data-section=groups]")).to_contain_text("epithermal")
    expect(page.locator("[data-section=cross_checks]")).to_contain_text("GRAVEL")
    expect(page.locator("[data-section=bounds]")).to_contain_text("Upper bound")
    expect(page.get_by_text(result["assumptions"][0]["message"])).to_be_visible()
    plot(page, "Correlation")
    assert barriers(page) == []
    assert clipped(page.locator(".scroll")) == 0

    with page.expect_download() as started:
        press(page, "Download JSON")
    assert started.value.suggested_filename.startswith("A-17")
    assert json.loads(started.value.path().read_bytes()) == result
    beginnings = {"PNG": b"\x89PNG", "Workbook": b"PK", "ROOT": b"root", "HEPData": b"PK"}
    for name, beginning in beginnings.items():
        assert download(page, name).startswith(beginning)
    for name, format in (("CSV", "csv"), (".flu", "flu")):
        served = project.get(f"/v1/jobs/{job['id']}/result", params={"format": format})
        assert download(page, name) == served.content


def test_a_simulation_and_events_unfold_by_entropy_to_a_density(page, project):
    open_way(page, "Detector", "Simulated events")
    upload(page, "Detector", EXAMPLES / "simulation.csv")
    upload(page, "Measurement", EXAMPLES / "events.csv")
    page.get_by_label("Method", exact=True).select_option("Entropy-MISE")
    result = unfold(page, project)["result"]
    assert result["method"] == "entropy-mise"
    density = result["spectrum"] / np.diff(result["edges"])
    np.testing.assert_allclose(drawn(plot(page), "Spectrum")[::2], density, atol=0.1)
    expect(plot(page, "MISE")).to_contain_text("Chosen: λ")
    expect(page.get_by_role("button", name="Download CSV")).to_be_visible()
    expect(page.get_by_role("button", name="Download .flu")).to_have_count(0)


def test_each_other_method_is_run_and_drawn(page, project):
    job = finished(project, options=QUICK)
    for method in ("gravel", "maxed", "iterative-bayes", "tikhonov", "fold"):
        edit(page, job)
        page.get_by_label("Method", exact=True).select_option(method)
        if method == "fold":
            expect(summary(page)).to_contain_text("Spectrum to compareGive the spectrum")
            open_way(page, "Field and method", "Choose")
            page.get_by_label("Built-in or stored spectrum").select_option("Cf-252")
        result = unfold(page, project, "Compare" if method == "fold" else "Unfold")["result"]
        assert result["method"] == method
        fitted = drawn(plot(page, "Measured and fitted"), "Fitted")
        np.testing.assert_allclose(fitted, result["fit"]["expected"], rtol=1e-4, atol=0.1)


def test_each_example_fits(page, project):
    for title, method in (("Bonner spheres", "mlem-bs"), ("Two peaks", "entropy-mise")):
        go(page, "#/")
        page.get_by_role("button", name=title).click()
        plot(page)
        job = shown_job(page, project)
        assert (job["method"], job["verdict"]) == (method, "ok")


def test_typed_numbers_that_could_mean_two_things_are_asked_about_also_on_a_phone(page, project):
    page.set_viewport_size(PHONE)
    type_counts(page, COUNTS | {"5in": "3,870"}, seconds="1.800")
    alert = page.get_by_role("alert")
    for label, doubt, meant in (
        ("Counts, 5in", "could mean 3870 or 3.87", "3 870"),
        ("Live time of all", "could mean 1800 or 1.8", "1800"),
    ):
        press(page, "Unfold")
        expect(alert).to_contain_text(doubt)
        expect(page.get_by_label(label)).to_be_focused()
        page.get_by_label(label).fill(meant)
        expect(alert).to_have_count(0)
        expect(page.get_by_label(label)).not_to_have_attribute("aria-invalid", "true")

    page.get_by_label("The readings are").select_option("Net counts")
    page.get_by_label("Net counts, 3in").fill("12.456")
    expect(summary(page)).to_contain_text("could mean 12456 or 12.4560")
    page.get_by_label("The readings are").select_option("Counts")

    page.get_by_label("Live time (s), 8in").fill("590,5")
    page.get_by_label("With a background run").check()
    page.get_by_label("Background time of all").fill("86400")
    for sphere in COUNTS:
        page.get_by_label(f"Background counts, {sphere}").fill("4")
    page.get_by_label("Background time (s), 3in").fill("1234567")
    assert clipped(page.locator(".entry input, .scroll")) == 0
    assert fits(page)
    page.get_by_text("Corrections and details").click()
    page.get_by_text("More options").click()
    for label, in_other_unit, meant in (
        ("Dead time per count (µs)", "2,5e-6", "2,5 us"),
        ("Calibration uncertainty (%)", "0,05", "0,5 %"),
        ("Coverage of the intervals (%)", "5", "95"),
    ):
        page.get_by_label(label).fill(in_other_unit)
        expect(summary(page)).to_contain_text(f"“{in_other_unit}” is unusually small")
        page.get_by_label(label).fill(meant)
    page.get_by_label("Correction factor").fill("1,025 1 1 1 0.98")
    expect(summary(page)).to_contain_text("dead time 2.5 µs · correction factor 0.98 to 1.025")
    assert barriers(page) == []

    measurement = sent(page, project)["measurement"]
    assert measurement["counts"] == COUNTS
    assert measurement["live_time"] == dict.fromkeys(COUNTS, 1800) | {"8in": 590.5}
    assert measurement["background"]["live_time"] == dict.fromkeys(COUNTS, 86400) | {"3in": 1234567}
    assert measurement["dead_time"] == 2.5e-6
    assert measurement["corrections"] == dict.fromkeys(COUNTS, 1) | {"0in": 1.025, "12in": 0.98}
    follow(page, "Edit and run again")
    expect(summary(page)).to_contain_text("Calibration uncertainty: 0.5 %")


def test_a_job_is_edited_after_a_reload_and_the_next_one_keeps_only_its_detector(page, project):
    type_counts(page, COUNTS)
    page.get_by_label("Calibration factor").fill("1,025")
    page.get_by_label("Kind of field").select_option("workplace")
    start = open_way(page, "Field and method", "Paste")
    paste(start.get_by_label("Table", exact=True), "\n".join(["fluence", *["2"] * 60]))
    expect(summary(page)).to_contain_text("60 bins · values per bin")
    page.get_by_label("Kind of field").select_option("Not known")
    first = sent(page, project)
    address = page.url

    follow(page, "New")
    expect(summary(page)).to_contain_text(re.compile(r"gsf.*factor: 1\.025.*Start spectrumNone"))
    expect(summary(page)).to_contain_text("Give a measurement")
    expect(summary(page)).not_to_contain_text("was given for")
    choose_detector(page, "ptb")
    expect(summary(page)).to_contain_text("“Calibration factor” was given for gsf")
    page.get_by_label("Calibration factor").fill("1,1")
    expect(summary(page)).not_to_contain_text("was given for")
    choose_detector(page, "lanl")
    expect(summary(page)).to_contain_text("“Calibration factor” was given for ptb")
    press(page, "Thermal, epithermal, fast")
    open_way(page, "Detector", "Response file")
    drop(page, "Detector", "own.csv", "energy (keV),a,b\n1,1,2\n10,2,2\n100,3,1\n")
    expect(summary(page)).to_contain_text("“Energy groups” was given for MeV")

    page.goto(address)
    follow(page, "Edit and run again")
    page.get_by_text("This is a copy of").wait_for()
    page.get_by_label("Live time of all").fill("60")
    follow(page, "Stored")
    follow(page, "Use ptb")
    expect(summary(page)).to_contain_text(re.compile("ptb.*counts in 60 s"))
    page.goto(address)
    page.get_by_role("link", name="Edit and run again").wait_for()
    page.go_back()
    expect(summary(page)).to_contain_text("counts in 60 s")
    page.go_forward()
    follow(page, "Edit and run again")
    expect(summary(page)).to_contain_text(re.compile("gsf.*counts in 600 s"))
    page.reload()
    expect(summary(page)).to_contain_text("60 bins · values per bin")
    expect(summary(page)).to_contain_text("Every option at its default")
    page.get_by_label("Counts, 5in").fill("3780")
    second = sent(page, project)
    first["measurement"]["counts"]["5in"] = 3780
    assert first["options"].pop("random_state") != second["options"].pop("random_state")
    assert second == first


def test_a_lost_answer_makes_no_second_job_and_the_command_has_the_forms_seed(page, project):
    def lose_answer(route):
        route.fetch()
        route.abort()

    type_counts(page, COUNTS)
    press(page, "Copy as curl")
    command = json.loads(re.search(r"'(\{.*\})'", page.get_by_label("Command").input_value())[1])
    press(page, "Close")
    page.route("**/v1/jobs", lose_answer, times=1)
    press(page, "Unfold")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    assert sent(page, project)["options"]["random_state"] == command["options"]["random_state"]
    assert len(project.get("/v1/jobs").json()["items"]) == 1


def test_a_refused_option_is_pointed_at_and_canceling_asks_first(page, project):
    type_counts(page, COUNTS)
    page.get_by_text("More options").click()
    page.get_by_label("Recipe").select_option("published")
    endless = {
        "Most iterations": "1 000 000",
        "Stopping tolerance": "0",
        "without progress": "none",
    }
    for label, text in (endless | {"Number of replicates": "1"}).items():
        page.get_by_label(label).fill(text)
    press(page, "Unfold")
    expect(page.get_by_label("Number of replicates")).to_have_attribute("aria-invalid", "true")
    assert barriers(page) == []
    page.get_by_label("Number of replicates").fill("100000")
    press(page, "Unfold")
    press(page, "Cancel")
    assert barriers(page) == []
    press(page, "Let it run")
    assert shown_job(page, project)["status"] in {"queued", "running"}
    press(page, "Cancel")
    press(page, "Stop it")
    expect(page.get_by_text("This job was canceled.")).to_be_visible()
    assert shown_job(page, project)["status"] == "canceled"


def test_a_calibration_leads_to_its_detector_and_leaves_no_option_behind(page, project):
    type_counts(page, {"3in": 4100, "5in": 16500, "8in": 210000, "12in": 11000})
    page.get_by_role("radio", name="Calibration").click()
    page.get_by_label("Built-in or stored spectrum").select_option("Cf-252")
    page.get_by_label("Fluence rate at the detector").fill("100")
    page.get_by_label("Uncertainty of the fluence rate").fill("2 %")
    press(page, "Calibrate")
    expect(page.get_by_role("group", name="Calibration factors")).to_contain_text("12in")
    options = shown_job(page, project, "/request")["options"]
    assert (options["fluence_rate"], options["calibration_uncertainty"]) == (100, 0.02)
    stored = shown_job(page, project)["detector_id"]
    follow(page, "Edit and run again")
    expect(summary(page)).to_contain_text(re.compile("Cf-252.*fluence rate: 2 %"))
    page.go_back()
    follow(page, "Unfold with this detector")
    expect(page.get_by_label("Built in or stored")).to_have_value(stored)
    expect(summary(page)).to_contain_text("MLEM-BSEvery option at its default")
    page.get_by_label("Calibration factor").fill("2")
    expect(summary(page)).to_contain_text(re.compile("is doubtful.*8in.*calibrated already"))
    follow(page, "Jobs")
    expect(page.get_by_role("row").last).to_contain_text("Doubtful")


def test_a_survey_is_read_unfolded_summed_up_and_run_again(page, project):
    rows = [",".join(map(str, [*COUNTS.values()])), ",".join(str(2 * n) for n in COUNTS.values())]
    table = f"Position,{','.join(COUNTS)}\ndoor,{rows[0]}\ndesk,{rows[1]}\nroof,1,2,many,4,5\n"
    choose_detector(page)
    page.get_by_role("radio", name="Survey").click()
    form = drop(page, "Survey", "hall.csv", table)
    form.get_by_label("Live time (s)").fill("600")
    expect(form.get_by_role("row", name="desk").last).to_contain_text("24\u202f792 counts in 600 s")
    expect(summary(page)).to_contain_text("1 of the positions cannot be read")
    page.get_by_label("Label 1 text").fill("Hall B")
    press(page, "Unfold all")

    def doses():
        plot(page, "spectra")
        expect(page.locator("main")).to_contain_text("roof")
        batch = project.get(f"/v1/batches/{page.url.rpartition('/')[2]}").json()
        assert batch["items"][0]["labels"] == {"sample": "Hall B", "position": "door"}
        assert [each["name"] for each in batch["refused"]] == ["roof"]
        return [each["integrals"]["h10"]["value"] for each in batch["items"]]

    door, desk = doses()
    assert desk == pytest.approx(2 * door, rel=0.03)
    assert barriers(page) == []
    assert download(page, "Workbook").startswith(b"PK")
    follow(page, "Edit and run again")
    page.get_by_label("Calibration factor").fill("2")
    press(page, "Unfold all")
    assert doses() == pytest.approx([door / 2, desk / 2], rel=0.01)
    follow(page, "desk")
    follow(page, "Whole survey")
    expect(page.get_by_role("heading", name="hall.csv")).to_be_visible()
    expect(page.locator(".origin")).to_contain_text("2 jobs · gsf")


def test_a_new_option_of_the_schema_appears_with_each_methods_own_default(page, project):
    spec = project.get("/openapi.json").json()
    new = {"max_iterations": {"type": "integer", "default": 4}, "far_out": {"type": "boolean"}}
    spec["components"]["schemas"]["EntropyOptions"]["properties"] |= new
    page.route("**/openapi.json", lambda route: route.fulfill(json=spec), times=1)
    page.reload()
    page.get_by_text("More options").click()
    page.get_by_label("Method", exact=True).select_option("GRAVEL")
    expect(page.get_by_label("Most iterations")).to_be_visible()
    page.get_by_label("Method", exact=True).select_option("mlem-bs")
    page.get_by_label("Number of B-splines", exact=True).fill("7")
    expect(page.get_by_label("Most iterations")).to_have_attribute("placeholder", "1000")
    page.get_by_label("Method", exact=True).select_option("Entropy-MISE")
    expect(page.get_by_label("Most iterations")).to_have_attribute("placeholder", "4")
    expect(summary(page)).to_contain_text(
        "Not used by this method or detector: Number of B-splines"
    )
    expect(step(page, "Field and method").get_by_label("Far out")).to_have_count(1)


def call_each(page, function, arguments):
    """None stands for a refusal."""
    script = """async ([name, all]) => {
        const call = (await import("./static/numbers.js"))[name];
        return all.map((one) => { try { return call(one) } catch { return null } });
    }"""
    return page.evaluate(script, [function, list(arguments)])


def test_typed_numbers_and_lists_are_read_as_meant_or_refused(visitor):
    numbers = {
        **dict.fromkeys(["1234.5", "1234,5", "1.234,5", "1,234.5", "1 234,5", "1'234.5"], 1234.5),
        **dict.fromkeys(["0,053", ",053", "5,3e-2", " +5.3E-2 "], 0.053),
        **dict.fromkeys(["1,234,567", "1.234.567", "1\u202f234\u202f567"], 1234567),
        **dict.fromkeys(["1,234", "1.234", "1,2,3", "1 2", "1,234,5", "0x10", "1e999", ""]),
        "1.2340": 1.234,
        "−2,5": -2.5,
    }
    assert call_each(visitor, "parseNumber", numbers) == list(numbers.values())
    array = np.array([0.5, 1, 2])
    printed = [str(array), repr(array), repr(list(array)), repr(array.astype("f4")), "(0.5, 1, 2)"]
    spellings = ["0.5,1,2", "0.5, 1, 2", "0,5; 1; 2", "0,5 1 2", "0,5, 1, 2", *printed]
    lists = {
        **{text: [0.5, 1, 2] for text in spellings},
        **dict.fromkeys(["1,2,3 4", "1.125 1.375", "[1, 2", str(np.arange(5000))]),
        "1,2,3": [1, 2, 3],
        "0 1 none": [0, 1, None],
        "0,03": [0.03],
        "1.125 1.25": [1.125, 1.25],
        str(np.array([[1e-9, 1.125], [3, 4e3]])): [[1e-9, 1.125], [3, 4e3]],
    }
    assert call_each(visitor, "parseNumbers", lists) == list(lists.values())

    random = np.random.default_rng(1)
    values = (random.integers(1, 10**6, 300) / 10.0 ** random.integers(0, 7, 300)).tolist()
    assert call_each(visitor, "parseNumber", call_each(visitor, "asTyped", values)) == values
