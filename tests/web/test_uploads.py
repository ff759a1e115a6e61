"""Files and pasted tables: the readers' questions, and which answers hold for which files."""

import os

import numpy as np
import pytest
import uproot

from tests.web.steps import (
    COUNTS,
    EXAMPLES,
    barriers,
    choose_detector,
    drag,
    drop,
    follow,
    go,
    open_way,
    paste,
    plot,
    press,
    sent,
    step,
    summary,
    table_of,
    unfold,
    upload,
)

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_columns_meaning_and_unit_are_picked_and_outlast_a_corrected_digit(page, project):
    choose_detector(page)
    form = open_way(page, "Measurement", "Paste")
    area = form.get_by_label("Table", exact=True)
    paste(area, table_of(COUNTS, "Sphere,Counts,Time (<b>minuti),Temp", ",10,21.5"))
    expect(form.get_by_role("status")).to_contain_text("what the marked columns hold")
    expect(form.get_by_label("Meaning of Counts")).to_have_value("Counts")
    expect(form.get_by_label("Unit of Time (<b>minuti)")).to_have_value("Unit…")
    assert barriers(page) == []
    press(page, "Unfold")
    expect(page.get_by_role("alert")).to_contain_text("marked columns")
    form.get_by_label("Unit of Time").select_option("min")
    press(form, "Read them as shown")
    expect(summary(page)).to_contain_text("in 600 s")
    expect(page.get_by_role("alert")).to_have_count(0)

    area.evaluate(
        "area => area.setSelectionRange(...[3, 4].map((n) => area.value.indexOf(1243) + n))"
    )
    area.press("9")
    measurement = sent(page, project)["measurement"]
    assert measurement["counts"] == COUNTS | {"0in": 1249}
    assert set(measurement["live_time"].values()) == {600}
    assert len(project.get("/v1/measurements").json()["items"]) == 1


def test_a_live_time_holds_for_a_corrected_table_but_not_for_another(page, project):
    choose_detector(page)
    form = open_way(page, "Measurement", "Paste")
    area, seconds = form.get_by_label("Table", exact=True), form.get_by_label("Live time (s)")
    paste(area, table_of(COUNTS).strip())
    expect(summary(page)).to_contain_text("No live time")
    seconds.fill("1.800")
    expect(summary(page)).to_contain_text("could mean 1800 or 1.8")
    seconds.fill("1 800,5")
    expect(summary(page)).to_contain_text("could be one number or a list")
    seconds.fill("600,5")
    area.press("ControlOrMeta+End")
    area.press("Backspace")
    area.press("3")
    expect(summary(page)).to_contain_text("12\u202f397 counts in 600.5 s")

    paste(area, table_of(dict.fromkeys(COUNTS, 1000)))
    expect(summary(page)).to_contain_text("No live time")
    expect(form).to_contain_text("cleared. Live time: 600.5 s")
    press(form, "They hold here too")
    measurement = sent(page, project)["measurement"]
    assert (measurement["counts"]["3in"], measurement["live_time"]) == (1000, 600.5)


def excel_text(rows):
    """Lines end with CR LF, and a cell with a line break is quoted."""
    lines = ("\t".join(f'"{cell}"' if "\n" in cell else cell for cell in row) for row in rows)
    return "".join(f"{line}\r\n" for line in lines)


def libreoffice_text(rows):
    """Lines end with LF, and a line break in a cell becomes a space."""
    return "".join("\t".join(row).replace("\n", " ") + "\n" for row in rows)


@pytest.mark.parametrize("text_of", [excel_text, libreoffice_text])
def test_cells_from_a_german_spreadsheet_are_pasted_as_a_table_or_into_the_grid(
    page, project, text_of
):
    def copy(control, rows):
        cells = "".join(f"<tr>{''.join(f'<td>{c}</td>' for c in row)}</tr>" for row in rows)
        paste(control, text_of(rows), f"<table>{cells}</table>")

    choose_detector(page)
    form = open_way(page, "Measurement", "Type")
    rows = [(f'{name[:-2]}"', f"{n:,}".replace(",", "."), "1.800,5") for name, n in COUNTS.items()]
    copy(form.get_by_label("Counts, 0in"), [("Kugel", "Impulse", "Messzeit\n[s]"), *rows])
    expect(form.get_by_label("Paste", exact=True)).to_be_checked()
    expect(summary(page)).to_contain_text("12\u202f396 counts in 1800.5 s")

    open_way(page, "Measurement", "Type")
    copy(form.get_by_label("Counts, 2in"), [("1654",), ("2612",), ("",), ("3.809",)])
    copy(form.get_by_label("Live time (s), 2in"), [("600,5",), ("1.200,0",), ("",), ("9,00E+01",)])
    expect(summary(page)).to_contain_text("Counts, 6in: “3.809” could mean 3809 or 3.8090")
    form.get_by_label("Counts, 8in").fill("3249")
    copy(form.get_by_label("Counts, 5in"), [("",), ("3809",), ("",)])
    measurement = sent(page, project)["measurement"]
    assert measurement["counts"] == {"2in": 1654, "3in": 2612, "6in": 3809}
    assert measurement["live_time"] == {"2in": 600.5, "3in": 1200, "6in": 90}


def test_a_tables_corrections_and_repeats_are_shown_before_they_are_sent(page):
    table = "sphere,counts,live time (s),dead time (us)\n3in,712,600,4\n3in,698,300,4\n"
    form = drop(page, "Measurement", "door.csv", table)
    expect(summary(page)).to_contain_text("1 repeat · dead time 4 µs")
    expect(form.get_by_role("row", name="3in, run 2")).to_have_text("3in, run 2698300")


def test_a_corrected_or_replaced_file_gives_new_numbers_and_no_old_answers(page, project, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text(table_of(COUNTS))
    second.write_text(table_of(dict.fromkeys(COUNTS, 2000)))
    choose_detector(page)
    form = upload(page, "Measurement", first)
    form.get_by_label("Live time (s)").fill("600")
    expect(summary(page)).to_contain_text("in 600 s")

    first.write_text(table_of(COUNTS | {"5in": 3780}))
    os.utime(first, (1e9, 1e9))
    press(page, "Unfold")
    expect(summary(page).get_by_role("alert")).to_contain_text("first.csv has changed")
    assert project.get("/v1/jobs").json()["items"] == []
    upload(page, "Measurement", first)
    expect(summary(page)).to_contain_text("12\u202f306 counts ·")

    form.get_by_label("Live time (s)").fill("600")
    upload(page, "Measurement", second, "Add files")
    expect(form.get_by_role("status").first).to_be_visible()
    press(form, "Remove first.csv")
    measurement = sent(page, project)["measurement"]
    assert (measurement["counts"]["5in"], measurement.get("live_time")) == (2000, None)

    follow(page, "New")
    expect(summary(page)).to_contain_text("Give a measurement")


def write_run(path, peak):
    spectrum = "\n".join(map(str, [9000, 500, 0, 0, 0, peak, 0, 0]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"$SPEC_ID:\nrun\n$MEAS_TIM:\n600 610\n$DATA:\n0 7\n{spectrum}\n")


def test_folders_with_equal_names_keep_their_roles_and_a_forgotten_file_is_added(
    page, project, tmp_path
):
    spheres = dict(list(COUNTS.items())[:4])
    for name, counts in spheres.items():
        write_run(tmp_path / "hall" / "source" / f"backroom7_{name[:-2]}.Spe", counts)
        write_run(tmp_path / "hall" / "background" / f"backroom7_{name[:-2]}.Spe", 6)
    (tmp_path / "hall" / "notes.txt").write_text("Source at one metre.")
    write_run(tmp_path / "late.Spe", COUNTS["12in"])
    choose_detector(page)
    form = upload(page, "Measurement", tmp_path / "hall", "Choose a folder")
    press(form, "Take inches from the file names")
    expect(form.get_by_role("status")).to_contain_text("region of interest")
    expect(form.get_by_label("Role of notes.txt")).to_have_value("none")
    form.get_by_label("Region of interest (channels) from").fill("2")
    expect(summary(page)).to_contain_text("Region of interest: give both ends")
    drag(plot(page, "The measured spectrum"), 0.45, 0.99)
    expect(form.get_by_label("Region of interest (channels) from")).to_have_value("3")
    expect(summary(page)).to_contain_text("Region of interest: 3 to 7 channels")
    assert barriers(page) == []

    upload(page, "Measurement", tmp_path / "late.Spe", "Add files")
    expect(summary(page)).to_contain_text("Name the sphere of late.Spe")
    form.get_by_label("Sphere of late.Spe").fill("12in")
    measurement = sent(page, project)["measurement"]
    assert measurement["counts"] == COUNTS
    assert measurement["background"]["counts"] == dict.fromkeys(spheres, 6)


def test_a_square_response_is_asked_for_its_energies_and_orientation(page, project):
    open_way(page, "Detector", "Response file")
    form = drop(page, "Detector", "square.csv", "0.7,0.1,0\n0.2,0.6,0.3\n0,0.2,0.5\n")
    expect(form.get_by_role("status")).to_contain_text("energies")
    form.get_by_label("Bin centres").fill("array([0.5, 1.5,\n       2.5])")
    form.get_by_label("A column for each channel").check()
    expect(summary(page)).to_contain_text("3 bins")
    drop(page, "Measurement", "counts.csv", "counts\n420\n610\n330\n")
    detector = sent(page, project)["detector"]
    assert detector["energies"] == [0.5, 1.5, 2.5]
    assert detector["response"][0] == [0.7, 0.2, 0]


def test_a_root_object_is_searched_for_and_a_threshold_picked_on_its_plot(page, project, tmp_path):
    low, high, counts = np.loadtxt(
        EXAMPLES / "scintillator_counts.csv", delimiter=",", skiprows=1
    ).T
    edges, stem = np.append(low, high[-1]), "light_output_of_the_liquid_scintillator_at_position"
    with uproot.recreate(tmp_path / "runs.root") as file:
        for number in range(30):
            file[f"{stem}_{number}"] = counts + number, edges
    open_way(page, "Detector", "Response file")
    upload(page, "Detector", EXAMPLES / "scintillator_response.csv")
    form = upload(page, "Measurement", tmp_path / "runs.root")
    expect(form.locator(".answers").get_by_role("radio")).to_have_count(30)
    form.get_by_role("searchbox").fill("POSITION_27")
    expect(form.locator(".answers label")).to_contain_text([f"{stem}_27 TH1D, 80 bins"])
    form.locator(".answers").get_by_role("radio").check()

    drag(plot(page, "The measured spectrum"), 0.25, 0.25)
    lower = form.get_by_role("textbox", name="Pulse heights to use (MeVee) from")
    threshold = float(lower.input_value())
    assert threshold in edges[5:20]
    expect(plot(page, "The measured spectrum")).to_contain_text("Not used")
    request = sent(page, project)
    assert request["options"]["measured_range"] == [threshold, None]
    assert request["measurement"]["counts"] == (counts + 27).tolist()


def test_a_click_on_a_spectrum_without_an_axis_picks_the_channels_from_there_on(page, project):
    detector = {"response": np.ones((50, 2)).tolist(), "edges": [0, 1, 2]}
    stored = project.post("/v1/detectors", json=detector).json()["id"]
    choose_detector(page)
    drop(page, "Measurement", "counts.csv", "counts\n" + "500\n" * 50)
    drag(plot(page, "The measured spectrum"), 0.3, 0.3)
    press(page, "Unfold")
    expect(page.get_by_role("alert")).to_contain_text("Measurement: has 50 values")
    go(page, f"#/?detector={stored}")
    expect(summary(page)).to_contain_text("2 bins")
    first, last = sent(page, project)["options"]["channel_range"]
    assert (first in range(5, 20), last) == (True, None)


def test_variations_and_backgrounds_come_by_name_from_one_root_file(page, project, tmp_path):
    truth, edges = np.linspace(0, 3, 300), np.linspace(0, 3, 5)
    with uproot.recreate(tmp_path / "analysis.root") as file:
        file["events"] = {"truth": truth, "measured": 0.99 * truth, "up": 0.995 * truth}
        for name, counts in {"data": 500.0, "h_top": 40.0, "h_qcd": 20.0}.items():
            file[name] = np.full(4, counts), edges
    open_way(page, "Detector", "Simulated events")
    detector = upload(page, "Detector", tmp_path / "analysis.root")
    detector.get_by_text("More about the files").click()
    detector.get_by_label("Systematic variations").fill("scale.measured=up")
    expect(summary(page)).to_contain_text("variations: scale")
    form = upload(page, "Measurement", tmp_path / "analysis.root")
    form.get_by_role("radio", name="data TH1D").check()
    form.get_by_label("Live time (s)").wait_for()
    form.get_by_text("More about the files").click()
    form.get_by_label("Further backgrounds").fill("top=h_top, qcd=h_qcd")
    form.get_by_label("background’s scale (%)").fill("top=0,5 %; qcd=free")
    expect(summary(page)).to_contain_text("top = 0.5 %; qcd = free")
    request = sent(page, project)
    backgrounds = request["measurement"]["backgrounds"]
    assert [backgrounds[name]["scale_uncertainty"] for name in ("top", "qcd")] == [0.005, "free"]
    assert request["simulation"]["variations"]["scale"]["measured"] == pytest.approx(0.995 * truth)


def test_real_instrument_files_unfold(page, project, samples):
    open_way(page, "Detector", "Response file")
    upload(page, "Detector", samples / "lbnl-ambe/smearedResp_01_250.rsp")
    upload(page, "Measurement", samples / "lbnl-ambe/stat_100_phs_01.phs")
    step(page, "Measurement").get_by_label("Pulse heights to use (MeV) from").fill("0,16")
    expect(summary(page)).to_contain_text("from 0.16 MeV")
    integrals = unfold(page, project)["result"]["integrals"]
    assert integrals["mean_energy"]["value"] == pytest.approx(4, abs=0.2)

    follow(page, "New")
    detector = upload(page, "Detector", samples / "root/Test_ns.root")
    detector.get_by_role("radio", name="hresponse").check()
    detector.get_by_role("radio", name="25 bins").last.check()
    measurement = upload(page, "Measurement", samples / "root/Test_ns.root")
    measurement.get_by_role("radio", name="Rmeasure").check()
    assert len(unfold(page, project)["result"]["spectrum"]) == 20
