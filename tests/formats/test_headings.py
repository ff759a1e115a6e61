"""A heading is understood whole, or it is a question: no table is misread."""

import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unsmear import InputError
from unsmear.formats.headings import heading

SPHERES = ["0in", "3in", "8in", "12in"]
COUNTS, SECONDS = [3890, 6228, 71160, 6277], [1200, 900, 600, 450]
# Names, counts, rates, times; "per"; a second, a minute and an hour; and several of those.
PLAIN = [
    "Sphere, Detector; Counts, Gross counts, Number of counts; Count rate; Live time, Counting "
    "time, Duration; per; second, minute, hour; seconds, minutes, hours",
    "Kugel, Detektor; Impulse, Impulszahl, Bruttoimpulse; Zählrate, Impulsrate; Messzeit, "
    "Messdauer, Zählzeit; pro; Sekunde, Minute, Stunde; Sekunden, Minuten, Stunden",
    "Sphère, Détecteur; Coups, Nombre de coups, Comptages; Taux de comptage; Temps de comptage, "
    "Durée, Temps d'acquisition; par; seconde, minute, heure; secondes, minutes, heures",
    "Esfera, Detector; Cuentas, Número de cuentas; Tasa de conteo; Tiempo vivo, Tiempo de medida, "
    "Duración; por; segundo, minuto, hora; segundos, minutos, horas",
]
FOREIGN = [
    "Sfera; Conteggi, Impulsi; Rateo; Tempo, Durata; al; secondo, minuto, ora; secondi, minuti, "
    "ore",
    "Kula; Zliczenia, Impulsy; Częstość; Czas; na; sekundę, minutę, "
    "godzinę; sekundy, minuty, godziny",
    "Bol; Pulsen, Tellingen; Teltempo; Meettijd; per; seconde, minuut, uur; seconden, minuten, "
    "uren",
    "Сфера; Импульсы; Скорость счёта; Время; в; секунду, минуту, час; сек, мин, ч",
    "球; 计数; 计数率; 时间; 每; 秒, 分钟, 小时; 秒, 分钟, 小时",
]
SYMBOLS = {"s": 1, "min": 60, "h": 3600, "ms": 1e-3, "µs": 1e-6, "d": 86400}
SCALES = {"x1000": 1e3, "×10³": 1e3, "(10^3)": 1e3, "/ 100": 100, "in thousands": 1e3, "k": 1e3}
SCALES |= {"(Tsd.)": 1e3, "en milliers": 1e3, "*1e-3": 1e-3, "[1E6]": 1e6, "por cien": 100}
EXTRAS = ["Temperature", "Abstand (m)", "Facteur", "Dead time", "Corrección", "T", "d", ""]


@st.composite
def tables(draw, plain):
    """A table's bytes. Its columns are those of the clean table, in the units of their headings."""

    def pick(items):
        return draw(st.sampled_from(list(items)))

    def words(place):
        return (language if plain else pick(PLAIN + FOREIGN)).split("; ")[place].split(", ")

    language, lengths = pick(PLAIN), (1, 60, 3600)
    unit, seconds = pick([*SYMBOLS.items(), *zip(words(6), lengths, strict=True)])
    time = pick(["{} ({})", "{} [{}]", "{}/{}", "{}_{}", "{}\n({})"]).format(pick(words(3)), unit)
    columns = {time: [each / seconds for each in SECONDS]}
    per, length = pick([*zip(words(5), lengths, strict=True), ("s", 1), ("min", 60)])
    rates = [n / t * length for n, t in zip(COUNTS, SECONDS, strict=True)]
    counts, rate = pick(words(1)), pick(words(2))
    names = [f"{counts} {words(4)[0]} {per}", f"{counts}/{per}", f"{rate} (1/{per})"]
    name, values = pick([(counts, COUNTS), *((name, rates) for name in names)])
    columns[name] = values
    if not plain and draw(st.booleans()):
        scaled, (text, factor) = pick(columns), pick(SCALES.items())
        columns[f"{scaled} {text}"] = [value / factor for value in columns.pop(scaled)]
    if not plain and draw(st.booleans()):
        columns[pick(EXTRAS)] = [1.5, 2.5, 2.25, 1.75]
    columns[pick(words(0))] = SPHERES
    if draw(st.booleans()):
        columns[pick(["Remarks", "Uwagi"])] = ["ok", "", "moved; again", "ok"]
    separator, mark = pick([(",", "."), (";", ","), ("\t", ","), ("\t", ".")])
    order, text, case = draw(st.permutations(list(columns))), io.StringIO(), pick([str, str.lower])
    rows = zip(*(columns[name] for name in order), strict=True)
    cells = [[c if isinstance(c, str) else f"{c:.9e}".replace(".", mark) for c in r] for r in rows]
    csv.writer(text, delimiter=separator).writerows([[*map(case, order)], *cells])
    return text.getvalue().encode(pick(["utf-8", "utf-8-sig", "cp1252", "utf-16"]), "replace")


def assert_is_the_clean_table(found):
    rates = [n / t for n, t in zip(COUNTS, SECONDS, strict=True)]
    errors = [n**0.5 / t for n, t in zip(COUNTS, SECONDS, strict=True)]
    pairs = [(found.rates, rates), (found.uncertainties, errors)]
    for read, right in (
        pairs if found.rates else [(found.counts, COUNTS), (found.live_time, SECONDS)]
    ):
        assert read == pytest.approx(dict(zip(SPHERES, right, strict=True)), rel=1e-8)


@settings(max_examples=300)
@given(tables(plain=True))
def test_plain_headings_in_four_languages_need_no_question(upload, content):
    assert_is_the_clean_table(upload("measurement", content))


@settings(max_examples=600)
@given(tables(plain=False))
def test_any_table_equals_the_clean_one_or_is_refused(upload, content):
    try:
        found = upload("measurement", content)
    except InputError:
        return
    assert_is_the_clean_table(found)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Nettozählrate (Imp/min)", "net rate (1/min)"),
        ("Untergrund-Messzeit in Stunden", "background time (h)"),
        ("Count rate [s⁻¹]", "rate (1/s)"),
        ("Rate (Mcps)", "rate (1/µs)"),
        ("Rate (mcps)", "rate (1/ks)"),
        ("Impulse pro 10 s", "counts in 10 s"),
        ("Incertitude élargie (%, k = 2)", "percent uncertainty (k=2)"),
        ("2σ", "uncertainty (k=2)"),
        ("E_keVee", "measured energy (keVee)"),
        ("LightOutputMeVee", "measured energy (MeVee)"),
        ("Emin/keV", "low (keV)"),
        ("Diameter in cm", "sphere (cm)"),
        ("dΦ/dE (cm⁻² s⁻¹ MeV⁻¹)", "fluence per MeV"),
        ("flux (1/(cm2 s keV))", "fluence per keV"),
    ],
)
def test_a_reading_is_spelled_so_that_it_can_be_given_back(text, meaning):
    assert heading(text).role is not None
    assert str(heading(text)) == str(heading(meaning)) == meaning


@pytest.mark.parametrize(
    "text",
    [
        *("counts (min)", "counts/cm2", "counts per keV", "counts - bg", "live time (%)"),
        *("live time (m)", "time (min) (s)", "rate (s)", "monitor (cps)", "time error"),
        *("dose rate", "rate (counts/10 s)", "systematic error", "E (meV)", "counts/monitor"),
    ],
)
def test_known_words_that_do_not_go_together_are_not_understood(text):
    assert heading(text).role is None


@pytest.mark.parametrize(
    "text",
    [
        "All times in minutes\nSphere,Counts,Time\n3in,5,10\n5in,6,10\n",
        "Sphere,Counts,Time\n-,-,minuti\n3in,5,10\n5in,6,10\n",
        ",,minuti\nSphere,Counts,Time\n3in,5,10\n5in,6,10\n",
        "Sphere,Value,Jednostka\n3in,5,cpm\n5in,6,cpm\n",
        "Sphere,Counts,Czas\n3in,5,10 min\n5in,6,10 min\n",
        "Sphere,Counts,Time (hh:mm:ss)\n3in,5,0.25\n5in,6,0.25\n",
        "Sphere,Counts in 5 min,Time (s)\n3in,5,600\n5in,6,600\n",
        "Sphere,Corrected counts,Error,Background\n3in,50,9,3\n5in,60,9,3\n",
        "Sphere,Counts,Error (cps)\n3in,50,9\n5in,60,9\n",
        "Sfera Impulsi al minuto\n3in 194\n5in 300\n",
        "Impulsi al minuto\n194\n300\n",
        "# counts (x1000)\n194\n300\n",
        "3in (x1000),5in (x1000)\n5,6\n",
    ],
)
def test_a_unit_that_hides_elsewhere_is_asked_about(upload, text):
    with pytest.raises(InputError) as caught:
        upload("measurement", text)
    assert caught.value.field == "columns"
    assert any(column.doubt for column in caught.value.question.columns)


def test_an_answer_by_heading_serves_each_file_and_adds_to_the_earlier_ones(upload):
    files = {"a.csv": "Kula,Impulsy\n3in,50\n5in,60\n", "bg.csv": "Tło,Kula\n5,3in\n6,5in\n"}
    with pytest.raises(InputError, match="Impulsy=counts, Tło=\\?"):
        upload("measurement", files, columns="Impulsy=counts")
    found = upload("measurement", files, columns="Impulsy=counts, Tło=counts")
    assert (found.counts["5in"], found.background.counts["5in"]) == (60, 6)
    with pytest.raises(InputError, match="has no column 'Impuls'"):
        upload("measurement", files, columns="Impulsy=counts, Tło=counts, Impuls=-")


def test_the_rows_of_a_table_that_lies_across_are_asked_about_and_answered(upload, refusal):
    text = "Sphere,3in,5in\nCounts,50,60\nCzas,2,3\n"
    assert "column 'Czas'" in refusal("measurement", text)
    assert upload("measurement", text, columns="Czas=time (min)").live_time["5in"] == 180


@pytest.mark.parametrize("style", ["[h]:mm:ss", "h:mm:ss"])
def test_a_workbooks_durations_may_be_longer_than_a_day(upload, style):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    hours = {"0in": 0.25, "3in": 24, "5in": 26.5, "8in": 24 * 70 + 1}
    book.active.append(["Sphere", "Counts", "Live time"])
    for row, (name, length) in enumerate(hours.items(), 2):
        book.active.append([name, 50, datetime.timedelta(hours=length) / datetime.timedelta(1)])
        book.active.cell(row, 3).number_format = style
    book.save(buffer)
    found = upload("measurement", {"a.xlsx": buffer.getvalue()})
    assert found.live_time == {name: 3600 * length for name, length in hours.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["µ", "Größe", "€–’", "σ", "Φ"])
def test_names_keep_their_letters_in_each_encoding(upload, encoding, name):
    name = name.encode(encoding, "replace").decode(encoding)
    assert upload("measurement", f"name,counts\n{name},5\n".encode(encoding)).counts == {name: 5}
