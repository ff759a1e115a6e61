"""Files as laboratories, their information systems and transport codes write them."""

import io

import numpy as np
import openpyxl
import pytest

COUNTS = {"3in": 5300, "5in": 18400}
ENERGIES = np.array([1e-8, 1e-5, 1e-2, 10])
RESPONSE = np.array([[1.5, 2.5, 2.0, 0.5], [0.25, 1.25, 2.75, 2.25]])


def table(header, first="", second=None):
    return f"{header}\n3in,5300{first}\n5in,18400{first if second is None else second}\n"


def each(value):
    return pytest.approx(dict.fromkeys(COUNTS, value))


def codes(found):
    return {note.code for note in found.notes or ()}


@pytest.mark.parametrize(
    "title", ["# Live time: 600 s", "Live time (min),10", "live_time=600", "LiveTime 10,0 min"]
)
def test_a_live_time_above_the_header_is_read(upload, refusal, title):
    text = f"Hall B\n{title}\n\n{table('Sphere,Counts')}"
    found = upload("measurement", text)
    assert (found.counts, found.live_time) == (COUNTS, 600)
    assert refusal("measurement", text, live_time="300").startswith("live_time: the file says")


@pytest.mark.parametrize(
    "title", ["# Live time 1,200 s", "# Live time 1 h 5 min", "Live time: 9 m"]
)
def test_a_live_time_in_a_title_that_is_unclear_is_asked_for(upload, refusal, title):
    text = f"{title}\n{table('Sphere,Counts')}"
    assert refusal("measurement", text).startswith("decimal: " if "," in title else "live_time: ")
    found = upload("measurement", text, live_time="60")
    assert (found.live_time, codes(found)) == (60, {"title_not_read"})


def test_every_time_around_a_table_is_read(upload):
    titles = "Time: 10:30\nEchtzeit: 800 s\nTotzeit: 25 %\nBackground live time: 1:00:00\n"
    found = upload("measurement", titles + table("Sphere,Counts,Background", ",12"))
    assert (found.live_time, found.real_time, found.background.live_time) == (600, 800, 3600)
    assert upload("measurement", table("Sphere,Counts") + "Live time (min),10\n").live_time == 600


@pytest.mark.parametrize(
    "text",
    [
        "3in,5in,live_time\n5300,18400,600\n",
        "Run,Date,counts_3in,counts_5in,Live time (min)\nA17,2024-03-01,5300,18400,10\n",
        "3in counts,3in live time,5in counts,5in live time\n5300,600,18400,600\n",
        table("Sphere,Counts,Live time (µs)", ",600000000"),
        table("Sphere,Counts,Real time,Dead time", ",800,25%"),
        table("Kugel,Impulse,Messzeit (s)", ",600"),
        table("Sphere,Counts,Live time", ",600")
        + "Sum of all,23700,1200\n\nChecked 2024-03-01,,\n",
    ],
)
def test_counts_and_times_are_found_wherever_they_stand(upload, text):
    found = upload("measurement", text)
    assert (found.counts, found.live_time) == (COUNTS, each(600))


@pytest.mark.parametrize(
    "text",
    [
        "Sphere,Result,Unit,Uncertainty\n3in,600,cpm,12\n5in,600,cpm,12\n",
        "Sphere,Result,Uncertainty,Unit\n3in,600,12,cpm\n5in,600,12,cpm\n",
        "Sphere,Rate (cpm),Error (cps)\n3in,600,0.2\n5in,600,0.2\n",
        "Sphere,Reading (mcps),Error\n3in,10000,200\n5in,10000,200\n",
        "Sphere,Rate,Uncertainty\n3in,10,2%\n5in,10,2.0%\n",
        "Kugel;Zählrate (1/s);Unsicherheit\n3in;10;2,0 %\n5in;10;2,0 %\n",
        "Sphere,Rate,Variance\n3in,10,0.04\n5in,10,0.04\n",
        "Sphere,Counts,Time,Rate,Rate error\n3in,600,60,10,0.2\n5in,600,60,10,0.2\n",
        "Sphere,Dead time corrected rate,Error\n3in,10,0.2\n5in,10,0.2\n",
        "3in (cpm),5in (cpm),3in error,5in error\n600,600,12,12\n",
    ],
)
def test_rates_and_their_errors_keep_their_units(upload, text):
    found = upload("measurement", text)
    assert (found.rates, found.uncertainties) == (each(10), each(0.2))


@pytest.mark.parametrize(
    ("heading", "value", "style"),
    [
        ("Uncertainty", 0.02, "0.00%"),
        ("Uncertainty (%)", 0.02, "0.0%"),
        ("Uncertainty (%)", 2, '0.0"%"'),
    ],
)
def test_a_workbook_gives_the_percentage_that_it_shows(upload, heading, value, style):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [[], [None, "Sphere", "Rate", heading], *([None, n, 10, value] for n in COUNTS)]:
        book.active.append(row)
    book.active["D3"].number_format = book.active["D4"].number_format = style
    book.save(buffer)
    assert upload("measurement", {"a.xlsx": buffer.getvalue()}).uncertainties == each(0.2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Sphere,Result,Unit\n3in,600,cpm\n5in,10,cps\n", "line 3, column 3: 'cps' differs"),
        (table("Sphere,Rate,Expanded uncertainty", ",20"), "may be no standard uncertainty"),
        (table("Sphere,Rate,Error", ",2%", ",0.2"), "line 2, column 3: '2%' is not a number"),
        (table("Sphere,Rate", " ± 70"), "in separate columns"),
        ("3in,5in,3in error\n5300,18400,70\n", "no column 'error' for '5in'"),
        (table("Sphere,Gross,Background,Net", ",10,99"), "give 'quantity'"),
    ],
)
def test_unclear_readings_are_refused_with_the_cause(refusal, text, message):
    assert message in refusal("measurement", text)


@pytest.mark.parametrize("heading", ["Net counts", "Net rate", "Background-subtracted counts"])
def test_a_background_is_not_taken_off_net_readings_again(upload, heading):
    found = upload("measurement", table(f"Sphere,{heading},Error,Background", ",200,25"))
    assert (found.values, found.background) == (COUNTS, None)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (table("Sphere,Counts,Background,Live time", ",12,600"), 600),
        (table("Sphere,Counts,Live time,Background,Live time", ",600,12,3600"), 3600),
        (table("Sphere,Gross,Background,Net,Time", ",12,5288,600", ",12,18388,600"), 600),
    ],
)
def test_a_background_column_finds_its_time(upload, text, seconds):
    found = upload("measurement", text)
    assert (found.counts, found.live_time) == (COUNTS, each(600))
    assert (found.background.counts, found.background.live_time) == (each(12), each(seconds))


def test_diameters_that_count_up_are_still_diameters(upload):
    found = upload("measurement", "Diameter (in),Counts\n0,10\n1,20\n2,30\n")
    assert found.counts == {"0in": 10, "1in": 20, "2in": 30}


@pytest.mark.parametrize(
    ("header", "extra"),
    [
        ("Energy (MeV),Response 3in,Response 5in", ""),
        ("Energy (MeV),3in (cm2),5in (cm2),5in error", ",4"),
        ("Energy,3,5\nMeV,in,in", ""),
    ],
)
def test_a_response_has_its_spheres_as_channels_and_nothing_else(upload, header, extra):
    rows = "".join(f"{e},{a},{b}{extra}\n" for e, a, b in zip(ENERGIES, *RESPONSE, strict=True))
    found = upload("detector", f"{header}\n{rows}", response_unit="cm²")
    assert (found.channels, found.response.tolist()) == (list(COUNTS), RESPONSE.tolist())


def test_a_mean_energy_beside_the_edges_is_no_channel(upload):
    found = upload("detector", "Emin,Emax,Emean,3in,5in\n1,2,1.5,3,4\n2,4,3,5,6\n")
    assert (found.channels, found.edges.tolist()) == (list(COUNTS), [1, 2, 4])


def test_one_workbook_serves_as_response_and_as_readings(upload, refusal):
    book = {
        "Info": [["Version", 2], ["Year", 2021]],
        "Response": [["Energy (MeV)", *COUNTS], *np.c_[ENERGIES, RESPONSE.T].tolist()],
        "Readings": [["Sphere", "Counts"], *COUNTS.items()],
    }
    assert upload("detector", {"a.xlsx": book}).response.tolist() == RESPONSE.tolist()
    assert upload("measurement", {"a.xlsx": book}).counts == COUNTS
    book["Background"] = [["Sphere", "Counts"], ["3in", 4], ["5in", 6]]
    assert refusal("measurement", {"a.xlsx": book}).startswith("sheet: ")


@pytest.mark.parametrize(
    "arrays",
    [
        {"R": RESPONSE, "E_MeV": ENERGIES, "spheres": list(COUNTS), "seed": 7},
        {"response_matrix": RESPONSE.T, "energy_mev": ENERGIES, "names": list(COUNTS)},
        {"response": RESPONSE.T, "energies": ENERGIES, "channels": list(COUNTS)},
    ],
)
def test_a_response_archive_may_use_natural_names_either_way_round(upload, arrays):
    found = upload("detector", {"a.npz": arrays}, energy_unit="MeV")
    assert (found.channels, found.response.tolist()) == (list(COUNTS), RESPONSE.tolist())
    assert found.energies.tolist() == ENERGIES.tolist()


def test_a_square_matrix_in_an_archive_is_not_guessed_at(upload, refusal):
    files = {"a.npz": {"R": [[1, 2], [3, 4]], "true_bins": [0, 1, 2], "reco_edges": [5, 6, 7]}}
    assert refusal("detector", files).startswith("orientation: ")
    found = upload("detector", files, orientation="channel_columns")
    assert (found.response.tolist(), found.channel_edges.tolist()) == ([[1, 3], [2, 4]], [5, 6, 7])


def test_an_archive_of_readings_may_use_natural_names(upload, refusal):
    arrays = {"counts": [5300, 18400], "spheres": list(COUNTS), "livetime": 600}
    found = upload("measurement", {"a.npz": arrays | {"bkg": [12, 12], "bkg_time": 60}})
    assert (found.counts, found.live_time) == (COUNTS, 600)
    assert (found.background.counts, found.background.live_time) == (each(12), 60)
    assert "'lifetime'" in refusal("measurement", {"a.npz": {"counts": [5], "lifetime": 60}})
    found = upload("measurement", {"a.npz": {"counts": [5, 7], "bin_edges": [0, 1, 3]}})
    assert found.channel_edges.tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    "text",
    [
        "Etrue,Emeas\n1.5,1.25\n2.5,\n",
        "trueE,recoE\n1.5,1.25\n2.5,\n",
        "E_primary [MeV],E_dep [MeV]\n1.5,1.25\n2.5,\n",
        "ptGen,ptReco,isReco\n1.5,1.25,1\n2.5,0,0\n",
        "#title Hits\n#column double Eprimary\n#column double Edep\n1.5,1.25\n2.5,nan\n",
    ],
)
def test_simulations_name_their_sides_in_many_ways(upload, text):
    found = upload("simulation", text)
    np.testing.assert_array_equal([found.truth, found.measured], [[1.5, 2.5], [1.25, np.nan]])


def test_many_deposits_of_exactly_zero_are_pointed_out(upload):
    found = upload("simulation", "truth,edep\n1.5,1.25\n2.5,0\n3.5,0\n")
    assert found.measured.tolist() == [1.25, 0, 0]
    assert "zeros_are_measured" in codes(found)


def test_measured_events_without_a_value_are_left_out_with_their_weights(upload):
    found = upload("measurement", "measured,weight\n0.5,1\n,2\n0.25,3\n")
    assert (found.events.tolist(), found.weights.tolist()) == ([0.5, 0.25], [1, 3])
    assert "events_without_value" in codes(found)


@pytest.mark.parametrize(
    ("arrays", "fields"),
    [
        ({"arr_0": RESPONSE, "arr_1": ENERGIES}, {}),
        ({"R": RESPONSE.T, "R_err": RESPONSE.T / 50, "E": ENERGIES, "diameters": [3, 5]}, {}),
        ({"R": RESPONSE.T, "names": [b"3in", b"5in"]}, {"energies": "1e-8, 1e-5, 1e-2, 10"}),
    ],
)
def test_the_only_matrix_of_an_archive_is_the_response(upload, arrays, fields):
    found = upload("detector", {"a.npz": arrays}, **fields)
    assert found.response.tolist() == RESPONSE.tolist()
    assert found.energies.tolist() == ENERGIES.tolist()


def test_nothing_that_belongs_to_a_measurement_is_lost_from_its_archive(upload):
    found = upload("measurement", {"a.npz": {"measured": [0.5, 1.5], "live_time": 60}})
    assert (found.events.tolist(), found.live_time) == ([0.5, 1.5], 60)
    found = upload("measurement", {"a.npz": {"events": [0.5, 1.5], "w": [2, 3]}})
    assert found.weights.tolist() == [2, 3]
    arrays = {"E_keV": [15, 25], "counts": [4, 9], "errors": [2, 3]}
    found = upload("measurement", {"a.npz": arrays})
    assert (found.counts.tolist(), found.channel_edges.tolist()) == ([4, 9], [10, 20, 30])
    assert found.channel_unit == "keV"


def test_one_row_of_readings_may_have_any_names(upload):
    found = upload("measurement", "Det 1,Det 2,Cd,Total\n5,7,9,21\n", columns="Total=-")
    assert found.counts == {"Det 1": 5, "Det 2": 7, "Cd": 9}


def test_a_live_time_below_the_table_is_read(upload):
    assert upload("measurement", table("Sphere,Counts") + "\nLive time: 600 s\n").live_time == 600


def test_an_array_in_place_of_a_name_is_refused(refusal):
    assert "name" in refusal("measurement", {"a.npz": {"counts": [5, 7], "name": [1, 2]}})
