"""Around the jobs: keys and tabs, the list, stored inputs, and the laboratory."""

import io
import re

import pytest
from pypdf import PdfReader

from tests.web.steps import (
    COUNTS,
    PHONE,
    QUICK,
    barriers,
    choose_detector,
    download,
    finished,
    fits,
    follow,
    go,
    plot,
    press,
    sign_in,
    summary,
)

expect = pytest.importorskip("playwright.sync_api").expect

TINY = {
    "detector": {"response": [[0.7, 0.1], [0.2, 0.6]], "edges": [0, 1, 2]},
    "options": QUICK | {"recipe": "published", "n_basis": 2, "spline_order": 2},
}


def test_a_wrong_key_is_refused_and_a_revoked_one_is_told_why(visitor, server, project):
    visitor.get_by_label("API key").fill("not-the-key")
    press(visitor, "Sign in")
    expect(visitor.get_by_role("alert")).to_contain_text("unknown")
    assert barriers(visitor) == []
    key = server.new_key(project.project, "submit")
    sign_in(visitor, key["key"], stay=True)
    expect(visitor.get_by_label("Built in or stored")).to_contain_text("gsf")
    project.delete(f"/v1/projects/{project.project}/keys/{key['id']}").raise_for_status()
    visitor.get_by_role("link", name="Jobs", exact=True).click()
    expect(visitor.get_by_role("alert")).to_contain_text("signed out. The key was revoked on")
    assert visitor.evaluate("localStorage.length + sessionStorage.length") == 0


def test_between_signing_in_and_the_first_plot_lie_two_calls_and_no_script(visitor, project):
    job = finished(project, **TINY, measurement={"counts": [420, 610]})
    go(visitor, f"#/jobs/{job['id']}")
    visitor.get_by_label("API key").wait_for()
    visitor.evaluate("performance.mark('signing in')")
    sign_in(visitor, project.key)
    plot(visitor)
    fetched = visitor.evaluate("""() => {
        const [{ startTime }] = performance.getEntriesByName("signing in");
        return performance.getEntriesByType("resource")
            .filter((entry) => entry.startTime > startTime)
            .map(({ name }) => name.split("/").pop());
    }""")
    assert set(fetched) - {"icon.svg"} == {"me", "presentation"}


def test_a_tab_follows_when_another_signs_in_to_another_project(visitor, server, project):
    other = server.new_project()
    sign_in(visitor, project.key, stay=True)
    with visitor.context.new_page() as second:
        second.goto(server.url)
        press(second, "Sign out")
        expect(visitor.get_by_role("alert")).to_contain_text("signed out in another tab")
        sign_in(second, other.headers["Authorization"].removeprefix("Bearer "), stay=True)
    expect(visitor.get_by_role("navigation")).to_contain_text(other.project)


def test_the_list_is_searched_kept_up_to_date_and_found_again_as_it_was_left(page, project):
    measurements = [{"counts": [420, 610 + number]} for number in range(55)]
    batch = {"method": "mlem-bs", **TINY, "measurements": measurements, "labels": {"hall": "B"}}
    project.post("/v1/batches", json=batch, headers={"Prefer": "wait=60"}).raise_for_status()
    follow(page, "Jobs")
    rows, search = page.locator("tbody tr"), page.get_by_label("Search")
    expect(rows).to_have_count(50)
    finished(project, **TINY, measurement=measurements[0], labels={"sample": "A-17"})
    expect(rows.first).to_contain_text("A-17")

    for text in ("A-17", "a-17", "sample: A-17", "A-18"):
        search.fill(text)
        with page.expect_response("**/v1/jobs?*search=*"):
            search.press("Enter")
        expect(rows).to_have_count(0 if text == "A-18" else 1)
    expect(page.get_by_text("No job matches")).to_be_visible()
    assert barriers(page) == []

    search.fill("hall: b")
    page.get_by_label("Status").select_option("succeeded")
    press(page, "Show older jobs")
    expect(rows).to_have_count(55)
    assert len(set(rows.locator("[data-job]").all_inner_texts())) == 55
    rows.nth(52).get_by_role("checkbox").check()
    opened = rows.nth(53).locator("[data-job]")
    opened.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    opened.click()
    plot(page)
    page.go_back()
    expect(opened).to_be_focused()
    assert page.evaluate("scrollY") == place > 1000
    expect(search).to_have_value("hall: b")
    expect(rows.nth(52).get_by_role("checkbox")).to_be_checked()

    page.route("**/v1/jobs?*", lambda route: route.abort())
    search.fill("A-17")
    search.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(rows).to_have_count(0)
    page.unroute_all()
    expect(rows).to_have_text([re.compile("A-17")])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_stored_inputs_are_told_apart_used_and_deleted(page, project):
    page.set_viewport_size(PHONE)
    for seconds in (600, 900):
        stored = {"name": "door", "counts": COUNTS, "live_time": seconds}
        kept = project.post("/v1/measurements", json=stored).json()["id"]
    follow(page, "Stored")
    expect(page.get_by_role("heading", name="gsf")).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    page.get_by_role("radio", name="Measurements").click()
    entries = page.get_by_role("listitem").filter(has_text="door")
    expect(entries).to_contain_text(["900 s", "600 s"])
    entries.first.locator("summary").click()
    expect(entries.first.get_by_role("row", name="5in")).to_contain_text("3870")
    assert fits(page)
    entries.last.get_by_role("button", name="Delete").click()
    assert barriers(page) == []
    press(page, "Delete for good")
    expect(entries).to_have_count(1)
    assert [each["id"] for each in project.get("/v1/measurements").json()["items"]] == [kept]

    entries.get_by_role("link", name="Use").click()
    expect(summary(page)).to_contain_text("in 900 s")
    press(page, "Edit these readings")
    expect(page.get_by_label("Live time of all")).to_have_value("900")
    too_few = project.post("/v1/measurements", json={"counts": [5, 6, 7]}).json()["id"]
    choose_detector(page)
    go(page, f"#/?measurement={too_few}")
    expect(summary(page)).to_contain_text("3 channels")
    expect(page.get_by_role("button", name="Edit these readings")).to_have_count(0)


def test_the_laboratory_is_named_on_the_page_and_heads_the_report(page, project):
    follow(page, "Laboratory")
    page.get_by_label("Name").fill("Neutron Metrology")
    page.get_by_label("Address").fill("Hall 2\nSpringfield")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert barriers(page) == []
    go(page, f"#/jobs/{finished(project, **TINY, measurement={'counts': [420, 610]})['id']}")
    text = PdfReader(io.BytesIO(download(page, "PDF report"))).pages[0].extract_text()
    assert all(words in text for words in ("Neutron Metrology", "Springfield"))
