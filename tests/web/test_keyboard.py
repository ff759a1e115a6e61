"""Each task, with nothing but keys."""

import pytest

from tests.service.test_proxy import Nginx
from tests.web.steps import COUNTS, EXAMPLES, plot, shown_job, step, summary, table_of

expect = pytest.importorskip("playwright.sync_api").expect


def tab_to(page, control, key="Tab"):
    control.wait_for()
    target = control.element_handle()
    for _ in range(100):
        if target.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press(key)
    pytest.fail(f"{control} cannot be reached by keyboard")


def enter(page, control, text=""):
    """Type into a box or a menu or, without a text, press Enter on a button or a link."""
    tab_to(page, control)
    page.keyboard.type(text or "\n")


def switch(page, chosen, steps):
    tab_to(page, chosen)
    for _ in range(steps):
        page.keyboard.press("ArrowRight")


def choose_file(page, name, path):
    with page.expect_file_chooser() as chooser:
        enter(page, step(page, name).get_by_role("button", name="Choose files"))
    chooser.value.set_files(path)


def test_a_whole_job_is_done_by_keyboard_alone_below_a_proxys_prefix(
    tab, server, project, tmp_path
):
    keys, role = tab.keyboard, tab.get_by_role
    with Nginx(tmp_path, server.url) as proxy:
        tab.goto(proxy.url)
        tab_to(tab, tab.get_by_label("API key"))
        keys.type(f"{project.key}\n")
        expect(tab.get_by_label("Built in or stored")).to_contain_text("gsf")
        tab_to(tab, tab.get_by_label("Built in or stored"))
        keys.type("gsf")
        tab_to(tab, role("radio", name="Files").first)
        keys.press("ArrowRight")
        tab_to(tab, tab.get_by_label("Live time of all"))
        keys.type("600\n")
        tab_to(tab, tab.get_by_label("Counts, 0in"))
        keys.type("1243\n1654\n2612\n3870\n\n3249\n")
        tab_to(tab, role("button", name="Unfold"))
        keys.press("Enter")
        plot(tab)
        counts = shown_job(tab, project, "/request")["measurement"]["counts"]
        assert counts == {"0in": 1243, "2in": 1654, "3in": 2612, "5in": 3870, "8in": 3249}

        tab_to(tab, role("button", name="Download CSV"))
        with tab.expect_download():
            keys.press("Enter")
        tab_to(tab, role("button", name="Delete"))
        keys.press("Enter")
        tab_to(tab, role("button", name="Delete for good"))
        keys.press("Enter")
        expect(tab.get_by_text("There are no jobs yet")).to_be_visible()
        tab_to(tab, role("button", name="Sign out"), "Shift+Tab")
        keys.press("Enter")
        expect(tab.get_by_label("API key")).to_be_visible()


def test_a_calibration_and_a_survey_with_its_detector_are_done_by_keyboard(page, project, tmp_path):
    role, label = page.get_by_role, page.get_by_label
    expect(label("Built in or stored")).to_contain_text("gsf")
    switch(page, role("radio", name="One measurement"), 2)
    enter(page, label("Built in or stored"), "gsf")
    choose_file(page, "Measurement", EXAMPLES / "calibration.csv")
    expect(summary(page)).to_contain_text("in 1200 s")
    enter(page, label("Built-in or stored spectrum"), "Cf")
    enter(page, label("Fluence rate at the detector"), "250")
    enter(page, role("button", name="Calibrate"))
    enter(page, role("link", name="Unfold with this detector"))

    rows = [",".join(str(factor * n) for n in COUNTS.values()) for factor in (1, 2)]
    survey = tmp_path / "hall.csv"
    survey.write_text(
        f"Position,{','.join(COUNTS)},Time (Zt)\ndoor,{rows[0]},10\ndesk,{rows[1]},10"
    )
    switch(page, role("radio", name="One measurement"), 1)
    choose_file(page, "Survey", survey)
    enter(page, label("Unit of Time"), "h")
    expect(summary(page)).to_contain_text("live time 36\u202f000 s")
    expect(label("Unit of Time")).to_be_focused()
    enter(page, role("button", name="Unfold all"))
    enter(page, role("link", name="desk"))
    request = shown_job(page, project, "/request")
    assert request["detector"]["name"] == "gsf, calibrated in Cf-252"
    assert request["measurement"]["counts"]["5in"] == 2 * COUNTS["5in"]


def test_jobs_are_edited_found_and_overlaid_and_inputs_deleted_by_keyboard(page, project):
    role, label = page.get_by_role, page.get_by_label
    files = {"file": ("door.csv", table_of(COUNTS))}
    project.post("/v1/measurements", files=files, data={"live_time": "600"}).raise_for_status()
    enter(page, role("button", name="Bonner spheres"))
    plot(page)
    enter(page, role("link", name="Edit and run again"))
    enter(page, role("button", name="Thermal, epithermal, fast"))
    enter(page, label("Coverage of the intervals"), "90")
    enter(page, role("button", name="Unfold"))
    plot(page)
    options = shown_job(page, project, "/request")["options"]
    assert (options["ci_alpha"], options["energy_groups"]["fast"]) == (0.1, [0.1, None])

    enter(page, role("link", name="Overlay…"))
    enter(page, label("Search"), "fission\n")
    enter(page, role("checkbox", checked=False), " ")
    tab_to(page, role("button", name="Overlay"), "Shift+Tab")
    page.keyboard.press("Enter")
    plot(page)

    def open_view(name):
        tab_to(page, role("link", name=name), "Shift+Tab")
        page.keyboard.press("Enter")

    open_view("Stored")
    switch(page, role("radio", name="Detectors"), 1)
    enter(page, role("button", name="Delete door.csv"))
    enter(page, role("button", name="Delete for good"))
    expect(page.get_by_text("There are no stored measurements")).to_be_visible()
    open_view("Laboratory")
    enter(page, label("Name"), "Neutron Metrology\n")
    expect(role("status")).to_contain_text("Saved")
