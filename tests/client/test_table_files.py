"""Tables that are easily misread give their values or a question, over HTTP and by command."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import unsmear
from unsmear_client import BadInputError

CASES = Path(__file__).parents[1] / "data" / "cases"
QUICK = ["--no-bootstrap-ci", "--random-state", 1, "--format", "json"]
COUNTS = {"3in": 5300, "5in": 18400, "10in": 17200, "18in": 3400}


@pytest.fixture(scope="module")
def post(server):
    http = server.new_project("submit")

    def post(plural, path, status=201, **fields):
        files = {"file": (Path(path).name, (CASES / path).read_bytes())}
        answer = http.post(f"/v1/{plural}", files=files, data=fields)
        assert answer.status_code == status, answer.text
        return answer.json() if status == 201 else answer.json()["errors"][0]

    return post


@pytest.fixture
def unfold(here, monkeypatch, tmp_path):
    """The command's result, or with `code` its message. A dictionary is sent as a JSON file."""
    monkeypatch.chdir(CASES)

    def unfold(*arguments, code=0):
        for index, argument in enumerate(arguments := list(arguments)):
            if isinstance(argument, dict):
                arguments[index] = tmp_path / f"{index}.json"
                arguments[index].write_text(json.dumps(argument))
        outcome = here("unfold", *arguments, *QUICK, code=code)
        return outcome.stderr if code else json.loads(outcome.stdout)

    return unfold


@pytest.mark.parametrize(
    "name",
    ["heures.csv", "line-break.csv", "minuten.csv", "per-minute.csv", "unicode.txt", "windows.csv"],
)
def test_headings_in_any_language_and_encoding_equal_the_clean_table(post, unfold, name):
    def rates(stored):
        counts = stored["counts"] or {}
        return stored["rates"] or {key: n / stored["live_time"][key] for key, n in counts.items()}

    paths = (f"headings/{name}", "headings/clean.csv")
    found, clean = (rates(post("measurements", path)) for path in paths)
    assert found == pytest.approx(clean, rel=1e-5)
    assert clean["0in"] == 3890 / 1200
    dose, right = (unfold("-d", "ptb", path)["integrals"]["h10"] for path in paths)
    assert (dose["value"], dose["unit"]) == (pytest.approx(right["value"], rel=1e-3), "pSv/s")


@pytest.mark.parametrize("name", ["run.csv", "run.root"])
def test_a_digitisers_list_is_asked_about(post, unfold, name):
    path = f"compass-channel-as-events/{name}"
    question = post("measurements", path, 422)["question"]
    offered = [c["heading"] for c in question["columns"]] + [
        a["value"] for a in question["answers"]
    ]
    assert {"energy", "channel"} <= {text.lower() for text in offered}
    stored = post("measurements", path, events="Energy")
    assert (stored["n_events"], stored["maximum"][0] > 2000) == (500, True)
    arguments = ["-d", "compass-channel-as-events/response.json", path]
    assert "un it again with" in unfold(*arguments, code=2)
    total = unfold(*arguments, "--events", "Energy")["integrals"]["total"]["value"]
    assert total == pytest.approx(500, rel=0.01)


def test_an_axis_is_never_dropped(post, unfold):
    paths = ["ebins-axis-dropped/start.csv", "ebins-axis-dropped/start_energy.csv"]
    found, right = (post("spectra", path) for path in paths)
    assert (found["edges"], found["values"]) == (right["edges"], right["values"])
    assert found["edges"][:2] == [0.125, 0.375]
    arguments = ["-d", "gsf", "ebins-axis-dropped/spheres.csv", "--initial-spectrum"]
    found, right = (unfold(*arguments, path)["spectrum"] for path in paths)
    assert found == right


@pytest.mark.parametrize("name", ["spheres.csv", "value.csv"])
def test_an_empty_column_is_an_absent_one(post, unfold, name):
    path = f"empty-error-column/{name}"
    assert post("measurements", path)["counts"] == COUNTS
    assert (
        unfold("-d", "gsf", path)["spectrum"] == unfold("-d", "gsf", {"counts": COUNTS})["spectrum"]
    )


def test_a_hepdata_table_gives_its_values_and_not_its_errors(post, unfold):
    stored = post("spectra", "hepdata-offers-errors/table.csv")
    assert (stored["values"], stored["per"], stored["energy_unit"]) == (
        [900, 400, 50],
        "energy",
        "GeV",
    )
    arguments = ["-d", "gsf", "hepdata-offers-errors/spheres.csv", "--initial-spectrum"]
    in_mev = {"edges": [0, 2, 4, 10], "values": [1.8, 0.8, 0.3], "energy_unit": "MeV"}
    found = unfold(*arguments, "hepdata-offers-errors/table.csv")
    assert found["spectrum"] == pytest.approx(unfold(*arguments, in_mev)["spectrum"], rel=1e-6)


def test_an_exponent_may_lack_its_letter(post, unfold):
    right = {"response": [[0.5, 1, 2], [3.5e-102, 0.5, 3]], "energies": [1e-6, 1e-3, 1]}
    path = "fortran-exponent/response.txt"
    assert post("detectors", path)["channels"] == ["3in", "5in"]
    by_hand = right | {"energy_unit": "MeV", "channels": ["3in", "5in"]}
    found, typed = (unfold("-d", each, "fortran-exponent/counts.txt") for each in (path, by_hand))
    assert found["spectrum"] == typed["spectrum"]


def test_readings_beside_a_response_are_read_once_the_columns_are_named(post, unfold):
    path = "readings-beside-response/foils.csv"
    stored = post("detectors", path)
    assert (stored["channels"], stored["energies"]) == (["Au", "Ni", "In"], [1e-6, 1e-3, 1, 14])
    (proposed,) = post("measurements", path, 422)["question"]["answers"]
    for columns in (proposed["value"], "name, -, -, -, -, rate, uncertainty"):
        stored = post("measurements", path, columns=columns)
        assert stored["rates"] == {"Au": 900, "Ni": 50, "In": 400}
        assert stored["uncertainties"] == {"Au": 20, "Ni": 2, "In": 9}
    # The last line of the command's question is the flag to add, as a shell takes it.
    flag = shlex.split(unfold("-d", path, path, code=2).splitlines()[-1])
    assert unfold("-d", path, path, *flag)["fit"]["measured"] == pytest.approx([900, 50, 400])


def corrected_by_hand(case):
    columns = np.loadtxt(CASES / case / "spheres.csv", dtype=str, delimiter=",", skiprows=1).T
    counts, seconds, third, *cone = columns[1:].astype(float)
    if case == "dead-time":
        return counts / (1 - third * 1e-6 * counts / seconds) / seconds
    return (counts - cone[0] * third / cone[2]) / third


@pytest.mark.parametrize("case", ["dead-time", "shadow-cone"])
def test_a_column_of_corrections_equals_the_correction_by_hand(unfold, case):
    result = unfold("-d", "gsf", f"{case}/spheres.csv")
    net = corrected_by_hand(case)
    assert [row["net"] for row in result["readings"]] == pytest.approx(net)
    rates = {"rates": net, "uncertainties": [row["net_uncertainty"] for row in result["readings"]]}
    by_hand = unsmear.unfold("gsf", rates).integrals["h10"].value
    assert result["integrals"]["h10"]["value"] == pytest.approx(by_hand, rel=0.01)


def test_a_question_is_answered_and_the_answer_reaches_the_result(anywhere, client, tmp_path):
    path = tmp_path / "run.csv"
    rows = "".join(f"{name},{n},10,21.5\n" for name, n in COUNTS.items())
    path.write_text(f"Sfera,Counts,Time (minuti),Temp\n{rows}")
    with pytest.raises(BadInputError) as caught:
        client.upload("measurement", path)
    listed = [
        (c["heading"], c["values"][0], c["reading"]) for c in caught.value.question["columns"]
    ]
    assert listed == [
        ("Sfera", "3in", "name"),
        ("Counts", "5300", "counts"),
        ("Time (minuti)", "10", "time (?)"),
        ("Temp", "21.5", "-"),
    ]
    lines = anywhere("unfold", "-d", "gsf", path, code=2).stderr.splitlines()
    assert lines[-1].strip() == "--columns 'Time (minuti)=time (?), Temp=-'"
    assert any(line.split()[:3] == ["4", "Temp", "21.5"] for line in lines)
    flag = shlex.split(lines[-1].replace("?", "min"))
    result = json.loads(anywhere("unfold", "-d", "gsf", path, *flag, *QUICK).stdout)
    choices = [choice["value"] for choice in result["provenance"]["input_choices"]["measurement"]]
    assert {"'Time (minuti)': time (min)", "'Temp': not read"} <= {*choices}
    (tmp_path / "a.json").write_text(json.dumps({"counts": COUNTS, "live_time": 600}))
    by_hand = json.loads(anywhere("unfold", "-d", "gsf", tmp_path / "a.json", *QUICK).stdout)
    np.testing.assert_allclose(result["spectrum"], by_hand["spectrum"])
