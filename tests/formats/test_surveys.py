"""Every way to lay out a survey gives the same positions."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unsmear import InputError
from unsmear.formats import File, read_curves, read_survey
from unsmear.inputs.survey import Refusal

DOOR, ROOF = {"3in": 5300, "5in": 18400}, {"3in": 530, "5in": 1840}
WIDE = "Position,3in,5in,live time\nDoor,5300,18400,600\nRoof,530,1840,300\n"
LONG = """{},sphere,counts,live time
Door,3in,5300,600
Door,5in,18400,600
Roof,3in,530,300
Roof,5in,1840,300
"""


def single(counts, seconds):
    return [["sphere", "counts", "live time"], *([name, n, seconds] for name, n in counts.items())]


def text_of(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def spe(count, seconds):
    counts = f"0\n{count}\n" + "0\n" * 14
    times = f"$MEAS_TIM:\n{seconds} {seconds}\n"
    return f"$SPEC_ID:\nx\n{times}$DATA:\n0 15\n{counts}$ROI:\n1\n1 2\n"


def analysed(pattern):
    runs = ("Door", DOOR, 600), ("Roof", ROOF, 300)
    return {pattern.format(p, s): spe(n, t) for p, counts, t in runs for s, n in counts.items()}


@pytest.fixture
def survey(as_bytes):
    def read(files, **fields):
        named = files if isinstance(files, dict) else {"hall.csv": files}
        return read_survey([File(n, as_bytes(n, c)) for n, c in named.items()], fields).positions

    return read


def seconds_of(reading):
    times = reading.live_time
    return {*times.values()} if isinstance(times, dict) else {times}


@pytest.mark.parametrize(
    "files",
    [
        WIDE,
        "Hall B, March\n\n" + WIDE.replace(",", ";").replace("Position", "Messpunkt") + "\n",
        WIDE.replace("Position", "Miejsce"),
        WIDE.replace("Position", "name"),
        WIDE.replace("Position", ""),
        "point,counts_3in,counts_5in,3in time (min),5in time (min)\n"
        "Door,5300,18400,10,10\nRoof,530,1840,5,5",
        LONG.format("Location"),
        LONG.format("Sample"),
        LONG.format("Position").replace("Door,5in", "door.,5in"),
        LONG.format("Position").replace("Door,5in", ",5in").replace("Roof,5in", ",5in"),
        "sphere,Door,Door time,Roof counts,time Roof\n"
        "3in,5300,600,530,300\n5in,18400,600,1840,300\n",
        {"a.xlsx": {"Info": [["by", 7]], "Survey": [*csv.reader(WIDE.splitlines())]}},
        {"a.xlsx": {"Door": single(DOOR, 600), "Roof": single(ROOF, 300)}},
        {"s/Roof.csv": text_of(single(ROOF, 300)), "s/Door.csv": text_of(single(DOOR, 600))},
        {"s/Door/a.csv": text_of(single(DOOR, 600)), "s/Roof/a.csv": text_of(single(ROOF, 300))},
        analysed("s/{}/{}.Spe"),
        analysed("{}_{}.Spe"),
    ],
)
def test_each_layout_gives_the_same_positions(survey, files):
    read = [(p.name, p.labels["position"], p.counts, seconds_of(p)) for p in survey(files)]
    assert read == [("Door", "Door", DOOR, {600}), ("Roof", "Roof", ROOF, {300})]


@pytest.mark.parametrize("channels", [("Au", "Ni"), ("3", "5")])
def test_channels_need_not_be_named_as_spheres(survey, channels):
    first, _ = survey(WIDE.replace("3in,5in", ",".join(channels)))
    assert first.counts == dict(zip(channels, DOOR.values(), strict=True))


def test_labels_stay_as_typed(survey):
    text = "Position;Sample ID;Room;x (m);Temp;3in;5in\n"
    text += "1.10;007;=A1;2,50;21,5;53;184\n2;008;;3;20;5;18\n"
    with pytest.raises(InputError) as caught:
        survey(text)
    (answer,) = caught.value.question.answers
    assert answer.value == "Temp=label"
    first, second = survey(text, columns=answer.value)
    typed = {"position": "1.10", "Sample ID": "007", "Room": "=A1", "x (m)": "2,50", "Temp": "21,5"}
    assert (first.labels, first.counts) == (typed, {"3in": 53, "5in": 184})
    assert "Room" not in second.labels


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Maze,53O,184,600", "column 2: '53O' is not a number"),
        ("Maze,53,184,", "column 4: has no value"),
        ("Maze,53,184,ten", "column 4: 'ten' is not a number"),
        ("Maze,,,600", "has no readings"),
        ("Maze,0,0,600", "no counts at all"),
        ("Maze,-53,184,600", "must not be negative"),
    ],
)
def test_a_flawed_position_costs_no_other(survey, row, cause):
    door, roof, first, second = survey(f"{WIDE}{row}\n{row}\n", quantity="counts")
    assert (door.counts, roof.counts) == (DOOR, ROOF)
    for line, position in ((4, first), (5, second)):
        assert isinstance(position, Refusal)
        assert position.name == "Maze"
        assert cause in position.error
        assert "column" not in cause or f"line {line}," in position.error


def test_so_does_a_flawed_file_or_row_of_a_long_table(survey):
    files = {"P10.csv": text_of(single(DOOR, 6)), "P2.csv": text_of(single(ROOF, 3)), "P3.csv": "x"}
    assert [(p.name, isinstance(p, Refusal)) for p in survey(files)] == [
        ("P2", False),
        ("P3", True),
        ("P10", False),
    ]
    door, roof = survey(LONG.format("position").replace("18400", "broken"))
    assert "line 3, column 3" in door.error
    assert roof.counts == ROOF


def test_a_sphere_that_was_not_used_is_left_out_and_named(survey):
    door, roof = survey(WIDE.replace("530,1840", "530,"))
    assert (door.counts, roof.counts) == (DOOR, {"3in": 530})
    assert any("'5in'" in note.message for note in roof.notes)


BACKGROUND = single({"3in": 12, "5in": 17}, 3600)


@pytest.mark.parametrize(
    "files",
    [
        f"{WIDE}Background,12,17,3600\n",
        LONG.format("position") + "Untergrund,3in,12,3600\nUntergrund,5in,17,3600\n",
        {"hall.csv": WIDE, "hall_bg.csv": text_of(BACKGROUND)},
        {"a.xlsx": {"Door": single(DOOR, 6), "Background": BACKGROUND, "Roof": single(ROOF, 3)}},
        {"Door.csv": text_of(single(DOOR, 6)), "Roof.csv": text_of(single(ROOF, 3))}
        | {"background.csv": text_of(BACKGROUND)},
        analysed("{}/{}.Spe") | {"bg_3in.Spe": spe(12, 3600), "bg_5in.Spe": spe(17, 3600)},
    ],
)
def test_one_background_serves_every_position(survey, files):
    read = [(p.name, p.background.counts, seconds_of(p.background)) for p in survey(files)]
    assert read == [(name, {"3in": 12, "5in": 17}, {3600}) for name in ("Door", "Roof")]


def test_a_positions_own_background_serves_no_other(survey):
    files = {"Door.csv": text_of(single(DOOR, 6)), "Roof.csv": text_of(single(ROOF, 3))}
    door, roof = survey(files | {"Door_bg.csv": text_of(BACKGROUND)})
    assert (door.background.counts["3in"], roof.background) == (12, None)
    with pytest.raises(InputError, match="no position has the rest of its name"):
        survey(files | {"Dor_bg.csv": text_of(BACKGROUND)})


def test_corrections_and_repeats_go_with_their_position(survey):
    rows = ["A,3in,53,6,5", "A,5in,184,6,5", "A,5in,190,6,5", "B,3in,7,6,2", "B,5in,9,6,2"]
    a, b = survey("\n".join(["position,sphere,counts,live time,dead time (µs)", *rows]))
    assert ([each.counts for each in a.repeats], b.repeats) == ([{"5in": 190}], None)
    assert b.dead_time == pytest.approx({"3in": 2e-6, "5in": 2e-6})


def test_what_concerns_every_position_is_asked_once(survey):
    for text, field in (
        (WIDE.replace("530,", "530.5,"), "quantity"),
        (WIDE.replace(",", ";").replace(";600", ";100.000"), "decimal"),
        (WIDE.replace("live time", "time (minuti)"), "columns"),
    ):
        with pytest.raises(InputError) as caught:
            survey(text)
        assert (caught.value.field, bool(caught.value.question)) == (field, True)
    door, _ = survey(WIDE.replace("live time", "Czas"), columns="Czas=live time (min)")
    assert seconds_of(door) == {36_000}


def test_a_factor_beside_a_row_of_spheres_is_common_to_them(survey):
    first, _ = survey("position,3in,5in,monitor,correction factor\nA,53,184,9,1.1\nB,5,18,7,1.2\n")
    assert (first.monitor, first.corrections) == (9, 1.1)


@pytest.mark.parametrize(
    "rows", ["A,counts,53,184\nA,live time,60,60", "A,signal,53,184\nA,background,5,4"]
)
def test_a_row_of_other_figures_is_no_position(survey, rows):
    with pytest.raises(InputError, match="each row is a position"):
        survey(f"position,kind,3in,5in\n{rows}\n")


def test_too_many_positions_are_refused(survey):
    with pytest.raises(InputError, match="limit of 1,000 positions"):
        survey("position,3in,5in\n" + "A,1,2\n" * 1001)


@settings(max_examples=40, derandomize=True)
@given(
    st.lists(st.lists(st.integers(1, 10**7), min_size=3, max_size=3), min_size=2, max_size=6),
    st.sampled_from(",;\t"),
    st.randoms(use_true_random=False),
)
def test_long_and_wide_tables_agree_in_any_order(counts, separator, random):
    spheres = ["bare", "3in", "4.5in"]
    wide = [["position", *spheres], *([f"P{n}", *row] for n, row in enumerate(counts))]
    long = [[row[0], *pair] for row in wide[1:] for pair in zip(spheres, row[1:], strict=True)]
    random.shuffle(long)
    expected = {row[0]: dict(zip(spheres, row[1:], strict=True)) for row in wide[1:]}
    for rows in (wide, [["position", "sphere", "counts"], *long]):
        read = read_survey([File("a.csv", text_of(rows, separator).encode())], {})
        assert {p.name: p.counts for p in read.positions} == expected


def curves(text, **fields):
    return read_curves([File("kerma.csv", text.encode())], fields)


def test_each_column_beside_the_energies_is_a_curve():
    found = curves("E (keV);Tissue (pGy cm²);meter_psv_cm2;gold\n100;3,5;;1\n10;2;7;1\n1;1;5;1\n")
    assert {name: curve.unit for name, curve in found.items()} == {
        "Tissue": "pGy",
        "meter": "pSv",
        "gold": None,
    }
    meter = found["meter"]
    assert (meter.energies.tolist(), meter.values.tolist()) == ([1, 10], [5, 7])
    assert meter.energy_unit == "keV"


def test_a_curves_energy_unit_is_asked_for():
    with pytest.raises(InputError) as caught:
        curves("1,5\n10,7\n20,8.5\n")
    assert caught.value.field == "energy_unit"
    (curve,) = curves("1 5\n10 7\n", energy_unit="eV", unit="pGy", name="k").values()
    assert (curve.energy_unit, curve.unit, curve.values.tolist()) == ("eV", "pGy", [5, 7])


@pytest.mark.parametrize("name", ["Door background", "door_bg", "Door (shadow cone)", "BG Door"])
def test_a_row_that_is_named_as_a_positions_background_is_that_ones_alone(survey, name):
    door, roof = survey(f"{WIDE}{name},50,60,600\nBackground,5,6,6000\n")
    assert (door.background.counts["3in"], roof.background.counts["3in"]) == (50, 5)


def test_a_background_of_no_position_stays_a_position_and_says_so(survey):
    door, _, last = survey(f"{WIDE}Background after,5,6,600\n")
    assert door.background is None
    assert "background_as_position" in {n.code for n in last.notes} - {n.code for n in door.notes}


def test_a_row_that_a_remark_marks_as_the_shadow_cone_is_no_repeat(survey):
    rows = "A,3in,100,\nA,3in,90,shadow cone\nB,3in,100,\n"
    marked, plain = survey(f"position,sphere,counts,comment\n{rows}")
    assert "marks a row as a background" in marked.error
    assert plain.counts == {"3in": 100}


def test_one_cell_beside_a_row_of_spheres_is_one_error_and_the_background_needs_none(survey):
    headings = "monitor,monitor uncertainty (%),correction factor,correction uncertainty (%)"
    rows = "Door,2026-03-04,530,1840,600,900,1,1.2,5\nBackground,2026-01-01,5,6,6000,,,,\n"
    (door,) = survey(f"position,date,3in,5in,live time,{headings}\n{rows}")
    assert (door.monitor_uncertainty, door.correction_uncertainty) == (0.01, 0.05)
    assert (door.background.monitor, door.background.corrections) == (None, None)
    assert (f"{door.measured_at:%F}", door.labels["date"]) == ("2026-03-04", "2026-03-04")
