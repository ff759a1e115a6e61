import hashlib

import numpy as np
import pytest

from unsmear.axes.channels import channel_key

COUNTS = {"0in": 950, "3in": 5300, "10in": 172000}
TIMES = {"0in": 600, "3in": 600, "10in": 1200.5}
CLEAN = "sphere,counts,live_time\n0in,950,600\n3in,5300,600\n10in,172000,1200.5\n"
BODY = CLEAN.partition("\n")[2]
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned tabs": CLEAN.replace(",", "\t").replace("950\t", "950\t\t"),
    "blanks": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "german": "sep=;\n"
    + CLEAN.replace(",", ";").replace("1200.5", "1.200,5").replace("5300", "5.300"),
    "french": CLEAN.replace(",", ";").replace("1200.5", "1\u202f200,5").replace("5300", "5 300"),
    "thousands": CLEAN.replace("5300", '"5,300"').replace("1200.5", '"1,200.5"'),
    "quoted decimal comma": CLEAN.replace("1200.5", '"1200,5"'),
    "blanks and decimal comma": CLEAN.replace(",", " ").replace(".", ","),
    "title": "Room 12, run 7,,\n,,\n" + CLEAN,
    "metadata": "Operator,7\nDistance,1.5\n" + CLEAN,
    "remarks": "# Exported 2024-05-01\n" + CLEAN + "\nMeasured in the hall\n",
    "numpy header": "# sphere counts live_time\n" + BODY.replace(",", " "),
    "units row": "Sphere,Gross Counts,Live time\n,-,(s)\n" + BODY,
    "group row": "Details,Values,\n" + CLEAN,
    "total": CLEAN + ",,\nTotal,178250,2400.5\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "remarks column": CLEAN.replace("live_time", "live_time,notes").replace(
        "950,600", "950,600,ok"
    ),
    "row numbers": ",sphere,counts,time\n0,0in,950,600\n1,3in,5300,600\n2,10in,172000,1200.5\n",
    "reversed": "LIVE TIME,COUNTS,SPHERE\n600,950,BARE\n600,5300,3IN\n1200.5,172000,10IN\n",
    "inch marks": 'sphere,counts,liveTime\nbare,950,600\n3",5300,600\n"10""",172000,1200.5\n',
    "inches apart": "Sphere Counts Live time (s)\n" + BODY.replace(",", " ").replace("in", " inch"),
    "diameters": "Diameter (inch),counts,live_time\n0,950,600\n3,5300,600\n10,172000,1200.5\n",
    "bare and diameters": 'Sphere ("),counts,time\n'
    + BODY.replace("in", "").replace("0,950", "bare,950"),
    "across": "sphere,0in,3in,10in\ncounts,950,5300,172000\nlive time,600,600,1200.5\n",
    "markdown": "| sphere | counts | live_time |\n|---|---|---|\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n" for line in BODY.split()),
    "dates as numbers": CLEAN.replace("\n", ",45352\n").replace("time,45352", "time,Date"),
    "across under a group": "Details,Values,,\nsphere,0in,3in,10in\ncounts,950,5300,172000\n"
    "live time,600,600,1200.5\n",
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title in another code page": "Prüfung 測定\n".encode("cp437", "ignore") + CLEAN.encode(),
    "line breaks in quotes": CLEAN.replace("live_time", '"live\ntime",notes').replace(
        "5300,600", '5300,600,"moved,\n\n# twice"'
    ),
    "empty column and row": CLEAN.replace("time", "time,error").replace("600\n", "600,\n,,,\n"),
    "latin-1 title": "Mesure à l'étage\n".encode("latin-1") + CLEAN.encode(),
}


def keyed(values):
    return {channel_key(name): value for name, value in values.items()}


@pytest.mark.parametrize("way", SAVED)
def test_readings_are_the_same_however_they_were_saved(upload, way):
    measurement = upload("measurement", SAVED[way])
    assert keyed(measurement.counts) == COUNTS
    assert keyed(measurement.live_time) == TIMES


def test_a_workbook_is_read_from_the_sheet_that_has_numbers(upload, refusal):
    rows = [[], [None, "Sphere", "Counts"], [None, "3in", 5300], [None, "5in", "18400"]]
    book = {"About": [["Some words"]], "Data": rows}
    assert upload("measurement", {"a.xlsx": book}).counts == {"3in": 5300, "5in": 18400}
    book["Other"] = [["sphere", "counts"], ["3in", 1]]
    assert refusal("measurement", {"a.xlsx": book}).startswith("sheet: ")
    assert upload("measurement", {"a.xlsx": book}, sheet="other").counts == {"3in": 1}


def test_a_spreadsheet_error_is_refused_at_its_cell(refusal):
    book = {"Data": [[], ["sphere", "counts"], ["3in", 5], ["5in", "#DIV/0!"], ["8in", 7]]}
    assert "line 4, column 2: '#DIV/0!'" in refusal("measurement", {"a.xlsx": book})


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ('sphere,rate\n3in,"1,234"\n', 1234, 1.234),
        ("sphere;rate\n3in;1.234\n", 1.234, 1234),
        ("sphere\trate\n3in\t1.234\n", 1.234, 1234),
        ("rate\n1,234\n2,345\n", 1234, 1.234),
    ],
)
def test_a_number_with_two_meanings_is_asked_about(upload, refusal, text, point, comma):
    assert refusal("measurement", text).startswith("decimal: table.csv, line 2: ")
    for mark, expected in (("point", point), ("comma", comma)):
        rates = upload("measurement", text, decimal=mark).rates
        assert (rates["3in"] if isinstance(rates, dict) else rates[0]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("950", "about 950"), "line 2, column 2: 'about 950' is not a number"),
        (CLEAN.replace("5300", ""), "line 3, column 2: has no value"),
        (CLEAN.replace("5300", "inf"), "line 3, column 2: is infinite"),
        (CLEAN.replace("5300", "-4"), "line 3, column 2: must not be negative"),
        (CLEAN.replace("5300", "5,300"), "line 3: has 4 cells"),
        ("sphere,counts\n3in,5,300\n5in,18,400\n", "line 2: has more cells"),
        ("sphere,counts\n3in,broken\n5in,18\n8in,9\n", "line 2, column 2: 'broken'"),
        (CLEAN[:-12], "line 4: has 2 cells"),
        (CLEAN[:-18], "line 4: has 1 cells"),
        (CLEAN + CLEAN, "line 5"),
        ("n/a\n703\n711\n", "line 1, column 1: has no value"),
        ("counts\nn/a\n703\n711\n", "line 2, column 1: has no value"),
        ("about 707\n703\n711\n", "column 'about 707': its heading is not understood"),
        (
            "sphere;rate\n3in;1,5\n5in;2.25\n",
            "line 3, column 2: '2.25' is not a number with a decimal comma",
        ),
        ("sphere,counts,time\n3in,5,00:10:00\n", "a duration or the time of day"),
        ("sphere,counts (x1000)\n3in,5\n", "rescaled"),
        ("sphere,rate,error (95%)\n3in,5,1\n", "'95' in its heading is not understood"),
        ("sphere,rate\n3in,60 ± 2\n5in,120 ± 3\n", "no rows of numbers"),
        ("sphere,counts\n", "no rows of numbers"),
        (" \n", "is empty"),
        (CLEAN.encode("utf-32-le"), "is not text"),
    ],
)
def test_a_flawed_table_is_refused_where_the_flaw_is(refusal, text, message):
    assert message in refusal("measurement", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sphere,counts,time (min)\n3in,5,2\n", {"counts": 5, "live_time": 120}),
        ("sphere,cpm,error\n3in,120,6\n", {"rates": 2, "uncertainties": 0.1}),
        ("sphere,counts/s,error (%)\n3in,50,2\n", {"rates": 50, "uncertainties": 1}),
        ("sphere,rate,rel. error\n3in,50,0.1\n", {"rates": 50, "uncertainties": 5}),
        ("sphere,rate,live_time\n3in,4,100\n", {"rates": 4, "uncertainties": 0.2}),
        ("sphere,net counts,sigma\n3in,-4,3\n", {"net_counts": -4, "uncertainties": 3}),
        ("sphere,counts,error\n3in,100,30\n", {"net_counts": 100, "uncertainties": 30}),
        ("sphere,rate,U (k=2)\n3in,50,4\n", {"rates": 50, "uncertainties": 2}),
        ("sphere,counts,live time\n3in,5,0:10:30\n", {"counts": 5, "live_time": 630}),
        ("sphere,counts,time\n3in,5,5 min\n", {"counts": 5, "live_time": 300}),
        ("sphere,counts,time\n3in,5,2024-05-01 10:00\n", {"counts": 5}),
        ("sphere,counts,error\n3in,100,10\n", {"counts": 100}),
        ("sphere,counts,live_time,cps\n3in,100,10,10\n", {"counts": 100, "live_time": 10}),
        ("sphere,counts,monitor counts\n3in,100,7\n", {"counts": 100, "monitor": 7}),
        (
            "sphere,counts,real time,dead time (%)\n3in,5,100,25\n",
            {"counts": 5, "real_time": 100, "live_time": 75},
        ),
    ],
)
def test_headings_give_the_quantity_and_its_unit(upload, text, expected):
    found = upload("measurement", text).model_dump(
        exclude={"name", "files", "notes", "choices"}, exclude_none=True
    )
    assert {field: values["3in"] for field, values in found.items()} == pytest.approx(expected)


def test_counts_per_stated_time_are_not_rates(upload):
    found = upload("measurement", "sphere,counts/5 min\n3in,60\n")
    assert (found.counts, found.live_time) == ({"3in": 60}, 300)


def test_a_background_column_needs_its_own_time(upload, refusal):
    text = "sphere,counts,live_time,background\n3in,500,60,7\n5in,900,60,9\n"
    assert refusal("measurement", text).startswith("background_live_time: ")
    background = upload("measurement", text, background_live_time="600").background
    assert (background.counts, background.live_time) == ({"3in": 7, "5in": 9}, 600)


def test_a_second_file_is_the_background(upload, refusal):
    files = {"b.txt": "Empty room, 5 min\n7\n9\n", "a.txt": "Source, 5 min\n500\n900\n"}
    assert refusal("measurement", files).startswith("background: ")
    found = upload(
        "measurement", files, background="b.txt", channels="3in, 5in", live_time="300, 60"
    )
    assert found.counts == {"3in": 500, "5in": 900}
    assert found.background.counts == {"3in": 7, "5in": 9}
    assert found.live_time == found.background.live_time == {"3in": 300, "5in": 60}


def test_fractions_without_a_heading_are_asked_about(upload, refusal):
    assert refusal("measurement", "0.5\n0.25\n").startswith("quantity: ")
    assert upload("measurement", "0.5, 0.25, 2", quantity="rates").rates.tolist() == [0.5, 0.25, 2]


def test_columns_without_a_header_are_asked_about(upload, refusal):
    assert refusal("measurement", BODY).startswith("columns: ")
    assert upload("measurement", BODY, columns="sphere,counts,live_time").live_time == TIMES


@pytest.mark.parametrize(
    "text",
    [
        "low_keV,high_keV,counts\n10,20,5\n20,30,0\n30,40,7\n",
        "Channel,Energy (keV),Counts\n0,15,5\n1,25,0\n2,35,7\n",
        "Light (keV),Frequency\n35,7\n25,0\n15,5\n",
        "edges (keV),counts\n10,5\n20,0\n30,7\n40,\n",
    ],
)
def test_a_histogram_brings_its_axis(upload, text):
    found = upload("measurement", text)
    assert (found.counts.tolist(), found.channel_unit) == ([5, 0, 7], "keV")
    np.testing.assert_allclose(found.channel_edges, [10, 20, 30, 40])


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"live_time": "60"}, "live_time: the file says otherwise"),
        ({"monitor": "1,2"}, "monitor: "),
        ({"monitor": "ten"}, "monitor: must be numbers"),
        ({"livetime": "60"}, "livetime: unknown field; the nearest valid name is 'live_time'"),
        ({"roi": "1-5"}, "roi: is for analyser files"),
    ],
)
def test_a_form_that_does_not_fit_the_file_names_its_field(refusal, fields, start):
    assert refusal("measurement", CLEAN, **fields).startswith(start)


def test_the_source_and_what_was_assumed_are_recorded(upload):
    text = "sphere,counts,temperature\n3in,5,20\n"
    found = upload("measurement", {"C:\\runs\\a\x07.csv": text}, live_time="", columns="#3=-")
    assert found.name == found.files[0].name == "a.csv"
    assert found.files[0].sha256 == hashlib.sha256(text.encode()).hexdigest()
    columns = [choice.value for choice in found.choices if choice.subject == "columns"]
    assert columns == ["'sphere': name", "'counts': counts", "'temperature': not read"]


def test_json_is_read_as_the_api_reads_it(upload, refusal):
    found = upload("measurement", {"a.json": '{"counts": [1, 2]}'}, live_time="5")
    assert (found.counts.tolist(), found.live_time) == ([1, 2], 5)
    assert "a.json, line 2: is not valid JSON" in refusal(
        "measurement", {"a.json": '{\n"counts": [1'}
    )
    assert "nearest valid name is 'counts'" in refusal("measurement", {"a.json": '{"count": [1]}'})


@pytest.mark.parametrize(
    ("title", "is_noted"),
    [("Time", True), ("Live time", True), ("Time (s)", False), ("live_time", False)],
)
def test_a_time_without_a_unit_is_said_to_be_seconds(upload, title, is_noted):
    found = upload("measurement", f"sphere,counts,{title}\n{BODY}")
    assert any("read as seconds" in note.message for note in found.notes or ()) == is_noted
