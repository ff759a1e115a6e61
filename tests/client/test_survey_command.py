"""A survey goes from its table to its summary, by command and with or without a server."""

import csv
import io
import json
import re
from pathlib import Path

import openpyxl
import pytest
from pypdf import PdfReader

import unsmear
from unsmear_client import ApiError, BadInputError

SPHERES = ["0in", "3in", "5in", "8in", "10in", "18in"]
GOOD = [1288, 5535, 14227, 16267, 12833, 2788]
BACKGROUND = [12, 14, 17, 11, 9, 4]
HOSTILE = '=HYPERLINK("x")<b>$\\frac$'
ROWS = [
    ["Position", "Sample ID", *SPHERES, "live time (min)"],
    ["Door", "007", *GOOD, 10],
    ["Typo", "008", "12O8", *GOOD[1:], 10],
    ["Office", "009", *BACKGROUND, 10],
    ["Dead tube", "010", *GOOD[:2], 100, *GOOD[3:], 10],
    [HOSTILE, "+1", *(2 * n for n in GOOD), 10],
    ["Background", "", *BACKGROUND, 10],
]
VERDICTS = ["ok", "failed", "upper_limit", "poor_fit", "ok"]
DOSE = "h10 (µSv/h)"


def saved(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def rows_in(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def reading(counts):
    return {"counts": dict(zip(SPHERES, counts, strict=True)), "live_time": 600}


def test_only_an_acceptable_fit_has_a_value_in_any_format(anywhere, tmp_path):
    table, out = saved(tmp_path / "hall.csv", ROWS), tmp_path / "out"
    out.mkdir()
    files = [out / "s.csv", out / "s.xlsx", out, out / "{name}.json"]
    flags = [word for file in files for word in ("-o", file)]
    printed = anywhere("survey", "-d", "gsf", table, "-l", "site=B", *flags, code=4).stdout
    assert "NO VALUE at 2 of 5 positions" in printed

    rows = rows_in((out / "s.csv").read_bytes())
    assert [row["verdict"] for row in rows] == VERDICTS
    alone = unsmear.unfold("gsf", reading(GOOD) | {"background": reading(BACKGROUND)})
    dose = alone.integrals["h10"].value * 3600 / 1e6
    assert float(rows[0][DOSE]) == pytest.approx(dose, rel=0.01)
    assert [row["label: Sample ID"] for row in rows] == ["007", "008", "009", "010", "'+1"]
    assert {(row["label: site"], row["detector"]) for row in rows} == {("B", "gsf")}
    assert "line 3, column 3: '12O8' is not a number" in rows[1]["remark"]
    for row in rows[1:4]:
        figures = {name for name, cell in row.items() if cell and "µSv/h" in name}
        assert all("upper limit" in name for name in figures)
        assert bool(figures) == (row["verdict"] == "upper_limit")

    book = openpyxl.load_workbook(out / "s.xlsx")
    headings, *cells = book["Summary"].values
    column = [row[headings.index(DOSE)] for row in cells]
    assert column == pytest.approx([float(row[DOSE]) if row[DOSE] else None for row in rows])
    assert (book["Summary"]["B6"].value, book["Summary"]["B6"].data_type) == (HOSTILE, "s")
    assert {row[0] for row in [*book["Spectra"].values][1:]} == {1, 5}

    first = PdfReader(out / "hall_summary.pdf").pages[0].extract_text()
    lines = " ".join(first.split())
    for words in ("2. Typo – FAILED", "3. Office < ", "4. Dead tube – POOR FIT", HOSTILE):
        assert words in lines

    own = sorted(path.name for path in out.glob("*.json"))
    assert [name[:6] for name in own] == ["1_Door", "3_Offi", "4_Dead", "5_HYPE"]
    dose = json.loads((out / own[0]).read_text())["integrals"]["h10"]["value"] * 3600 / 1e6
    assert dose == pytest.approx(float(rows[0][DOSE]))


def test_a_folder_gives_the_same_numbers_here_and_there(here, there, client, tmp_path):
    for name, factor in (("P10", 2), ("P9", 1)):
        (tmp_path / "hall" / name).mkdir(parents=True)
        rows = [[sphere, factor * n, 600] for sphere, n in zip(SPHERES, GOOD, strict=True)]
        saved(tmp_path / "hall" / name / "run.csv", [["sphere", "counts", "live time"], *rows])
    (tmp_path / "hall" / "~$run.xlsx").write_text("x")
    empty = [[sphere, n, 600] for sphere, n in zip(SPHERES, BACKGROUND, strict=True)]
    night = saved(tmp_path / "night.csv", [["sphere", "counts", "live time"], *empty])
    flags = ["-d", "gsf", tmp_path / "hall", "-b", night]
    batch = there("survey", *flags, "--no-wait").stdout.strip()
    ours = rows_in(here("survey", *flags, "--format", "csv").stdout_bytes)
    theirs = rows_in(there("fetch", batch, "--format", "csv").stdout_bytes)
    assert [row["position"] for row in ours] == ["P9", "P10"]
    assert [row | {"job_id": ""} for row in theirs] == ours
    (job,) = client.jobs(labels={"position": "P10"})
    assert job.id == theirs[1]["job_id"]
    assert client.request(job)["measurement"]["background"]["counts"]["0in"] == 12
    names = [position["name"] for position in client.read_survey(tmp_path / "hall")["positions"]]
    assert names == ["P9", "P10"]


def test_a_batch_keeps_the_places_of_positions_that_it_refused(client):
    unknown = {"name": "b", "counts": {"7in": 5}, "labels": {"lims": "2"}}
    positions = [{"name": "a", "error": "unread"}, unknown, reading(GOOD) | {"name": "c"}]
    batch = client.wait_batch(client.submit_batch("gsf", survey={"positions": positions}))
    assert [(row.index, row.name, row.verdict) for row in batch.rows] == [(2, "c", "ok")]
    assert [(r.index, r.labels) for r in batch.refused] == [(0, {}), (1, {"lims": "2"})]
    assert "unknown channel '7in'" in batch.refused[1].error
    assert [row["position"] for row in rows_in(client.summary(batch, "csv"))] == ["a", "b", "c"]
    with pytest.raises(BadInputError, match="unknown channel '7in'"):
        client.submit_batch("gsf", survey={"positions": positions[:2]})
    with pytest.raises(BadInputError, match="exactly one of"):
        client.submit_batch("gsf")
    with pytest.raises(ApiError, match="no batch"):
        client.summary("bat_0", "pdf")


def test_the_library_unfolds_a_list_of_measurements():
    positions = [reading(GOOD) | {"labels": {"room": "1"}}, {"counts": {"7in": 5}}]
    seen = []
    survey = unsmear.unfold_survey(
        "gsf", positions, labels={"site": "B"}, progress=lambda done, _: seen.append(done)
    )
    first, second = survey.positions
    assert first.labels == {"site": "B", "room": "1"}
    assert (first.verdict, second.verdict) == ("ok", "failed")
    assert seen == sorted(seen) != []


def test_a_curve_from_a_file_is_in_its_own_energy_unit(anywhere, client, tmp_path):
    curve = saved(tmp_path / "c.csv", [["E (keV)", "fast (pSv cm2)"], [100, 2], [1e6, 2]])
    spheres = saved(tmp_path / "m.csv", [row[2:] for row in ROWS[:2]])
    flags = ["--weighting-curve", curve, "--energy-groups", "slow=none,0.1;quick=0.1,none"]
    result = json.loads(anywhere("unfold", "-d", "gsf", spheres, *flags, "--format", "json").stdout)
    fast, above = result["integrals"]["fast"], result["groups"]["quick"]["total"]
    assert (fast["value"], fast["unit"]) == (pytest.approx(2 * above["value"]), "pSv/s")
    assert client.read_weighting_curves(curve)["fast"]["energy_unit"] == "keV"


def test_other_methods_are_reached_by_flags_and_by_the_client(here, client, tmp_path):
    spheres = saved(tmp_path / "m.csv", [row[2:] for row in ROWS[:2]])
    flags = ["-m", "gravel", "--max-iterations", 500, "--n-bootstrap", 20, "--format", "json"]
    gravel = json.loads(here("unfold", "-d", "gsf", spheres, *flags).stdout)["integrals"]["h10"]
    groups = {"fast": [0.1, None]}
    result = client.unfold("gsf", reading(GOOD), cross_check=True, energy_groups=groups)
    checked = result.cross_checks["gravel"]
    assert checked["integrals"]["h10"].value == pytest.approx(gravel["value"], rel=0.05)
    assert checked["spectrum"].shape == result.spectrum.shape
    assert 0 < result.groups["fast"]["h10"].value < result.integrals["h10"].value


def test_a_report_is_named_after_its_sample_and_has_the_laboratory(
    here, server, there_at, tmp_path
):
    spheres = saved(tmp_path / "m.csv", [row[2:] for row in ROWS[:2]])
    key = server.new_project("admin").headers["Authorization"].removeprefix("Bearer ")
    there = there_at(server.url, key)
    shown = there("laboratory", "--name", "Dosimetry", "--address", "Lane 1; Town").stdout
    assert shown.splitlines() == ["Dosimetry", "Lane 1", "Town"]
    flags = ["unfold", "-d", "gsf", spheres, "-l", "sample=A/17"]
    there(*flags, "--laboratory", "Other", code=2)
    here(*flags, "-o", tmp_path, "-o", tmp_path / "{name}.zip", "--laboratory", "Dosimetry")
    assert "Dosimetry" in PdfReader(tmp_path / "A-17.pdf").pages[0].extract_text()
    assert (tmp_path / "A-17.zip").read_bytes().startswith(b"PK")


def test_groups_and_cross_checks_that_were_asked_for_are_shown(here, tmp_path):
    spheres = saved(tmp_path / "m.csv", [row[2:] for row in ROWS[:2]])
    groups = ["-d", "gsf", "--energy-groups", "quick=0.1,none"]
    printed = here("unfold", *groups, spheres, "--cross-check", "--no-bins").stdout
    assert re.search(r"quick: Total +\d", printed)
    assert re.search(r"GRAVEL +[\d.]+ \([\d.]+ to [\d.]+\)", printed)
    table = saved(tmp_path / "s.csv", ROWS[:2])
    sections = json.loads(here("survey", *groups, table, "--format", "json").stdout)["sections"]
    (whole,), (part,) = (sections[name]["blocks"] for name in ("quantities", "groups"))
    assert part["headings"][0] == "Position, in “quick”"
    totals = [float(t["rows"][0][at].split()[0]) for t, at in ((part, 3), (whole, 2))]
    assert 0 < totals[0] < totals[1]


def test_no_position_of_the_example_is_close_to_a_poor_fit(here):
    table = Path(__file__).parents[2] / "examples" / "survey.csv"
    rows = rows_in(here("survey", "-d", "gsf", table, "--format", "csv").stdout_bytes)
    assert min(float(row["p_value"]) for row in rows) > 0.1
