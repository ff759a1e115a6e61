import io
import itertools
import struct

import numpy as np
import pytest
import SpecUtils
from hypothesis import given
from hypothesis import strategies as st

from unsmear import InputError

COUNTS = list(range(100, 164))


def spe(counts=COUNTS, times="90 100", regions=("10 12",), fit="0 0", first=0):
    lines = [
        *("$SPEC_ID:", "A test", "$DATE_MEA:", "05/01/2024 10:00:00", "$MEAS_TIM:", times),
        *("$DATA:", f"{first} {first + len(counts) - 1}", *counts),
        *("$ROI:", len(regions), *regions, "$ENER_FIT:", fit),
    ]
    return "".join(f"{line}\r\n" for line in lines)


def chn(first=0):
    head = struct.pack(
        "<hhh2sii8s4shh", -1, 1, 1, b"00", 5000, 4500, b"01May241", b"1000", first, 128
    )
    tail = struct.pack("<hhfff", -102, 0, 1.0, 2.0, 0.0).ljust(512, b"\0")
    return head + struct.pack("<128i", *COUNTS, *COUNTS) + tail


def n42(*runs):
    measurements = "".join(
        f"""<RadMeasurement id="Sample{number}"><MeasurementClassCode>{kind}</MeasurementClassCode>
<StartDateTime>2024-05-0{number}T10:00:00Z</StartDateTime>
<RealTimeDuration>PT{number}00S</RealTimeDuration>
<Spectrum energyCalibrationReference="c" radDetectorInformationReference="d">
<LiveTimeDuration>PT{number}00S</LiveTimeDuration>
<ChannelData>{" ".join(str(number * count) for count in COUNTS)}</ChannelData>
</Spectrum></RadMeasurement>\n"""
        for number, kind in enumerate(runs, 1)
    )
    return f"""<?xml version="1.0"?>
<RadInstrumentData xmlns="http://physics.nist.gov/N42/2011/N42">
<RadDetectorInformation id="d"><RadDetectorCategoryCode>Gamma</RadDetectorCategoryCode>
</RadDetectorInformation>
<EnergyCalibration id="c"><CoefficientValues>1 2 0</CoefficientValues></EnergyCalibration>
{measurements}</RadInstrumentData>"""


LIST = "".join(f"{count}\n" for count in COUNTS)
NUMBERED = "".join(f"{channel}\t{count}\n" for channel, count in enumerate(COUNTS))


def amptek(calibration="LABEL - keV\n10 21\n20 41\n", live="90.000000"):
    head = f"<<PMCA SPECTRUM>>\nGAIN - 2\nLIVE_TIME - {live}\nREAL_TIME - 100.000000\n"
    head += "START_TIME - 05/01/2024 10:00:00\n" + f"<<CALIBRATION>>\n{calibration}" * bool(
        calibration
    )
    return f"{head}<<ROI>>\n10 12\n<<DATA>>\n{LIST}<<END>>\n"


def radiacode():
    def spectrum(tag, seconds):
        points = "".join(f"        <DataPoint>{count}</DataPoint>\n" for count in COUNTS * 4)
        return f"""<StartTime>2024-05-01T10:00:00</StartTime><{tag}>
<NumberOfChannels>256</NumberOfChannels><EnergyCalibration><Coefficients>
<Coefficient>1</Coefficient><Coefficient>2</Coefficient></Coefficients></EnergyCalibration>
<MeasurementTime>{seconds}</MeasurementTime><Spectrum>{points}</Spectrum></{tag}>"""

    return f"""<?xml version="1.0"?><ResultDataFile><FormatVersion>120920</FormatVersion>
<ResultDataList><ResultData><DeviceConfigReference><Name>RadiaCode-102</Name>
</DeviceConfigReference>{spectrum("EnergySpectrum", 90)}{spectrum("BackgroundEnergySpectrum", 500)}
</ResultData></ResultDataList></ResultDataFile>"""


def with_neutrons(text, element):
    detector = '<RadDetectorInformation id="n"><RadDetectorCategoryCode>Neutron'
    detector += "</RadDetectorCategoryCode></RadDetectorInformation><EnergyCalibration "
    end = "</RadMeasurement>"
    return text.replace("<EnergyCalibration ", detector).replace(end, element + end)


GROSS = """<GrossCounts radDetectorInformationReference="n">
<LiveTimeDuration>PT97S</LiveTimeDuration><CountData>55</CountData></GrossCounts>"""
PULSE_HEIGHTS = f"""<Spectrum energyCalibrationReference="c" radDetectorInformationReference="n">
<LiveTimeDuration>PT97S</LiveTimeDuration><ChannelData>55{" 0" * 63}</ChannelData></Spectrum>"""
N42_OF_2006 = f"""<?xml version="1.0"?><N42InstrumentData><Measurement><Spectrum Type="PHA">
<RealTime>PT100S</RealTime><LiveTime>PT100S</LiveTime><ChannelData>{LIST}</ChannelData></Spectrum>
<CountDoseData DetectorType="Neutron"><SampleRealTime>PT97S</SampleRealTime><Counts>55</Counts>
</CountDoseData></Measurement></N42InstrumentData>"""


def answers(upload, files, field, **fields):
    with pytest.raises(InputError) as caught:
        upload("measurement", files, **fields)
    assert caught.value.field == field
    return [answer.value for answer in caught.value.question.answers]


def said(found):
    return {note.code: note.message for note in found.notes or ()}


@pytest.mark.parametrize(
    "files",
    [
        {"a.mca": amptek()},
        {"renamed.txt": spe(fit="1 2")},
        {"a.Spe": spe(fit="1 2")},
        {"a.CHN": chn()},
    ],
)
def test_a_spectrum_brings_its_times_and_calibration(upload, files):
    found = upload("measurement", files)
    assert found.counts[:64].tolist() == found.counts[-64:].tolist() == COUNTS
    assert (found.channel_edges[:2].tolist(), found.channel_unit) == ([1, 3], "keV")
    assert (found.live_time, found.measured_at.isoformat()) == (90, "2024-05-01T10:00:00")
    assert found.summary()["dead_time_fraction"] == pytest.approx(0.1)


def test_an_all_zero_calibration_is_none(upload):
    assert upload("measurement", {"a.Spe": spe()}).channel_edges is None


def test_an_n42_file_brings_its_background_and_is_asked_for_one_of_several_runs(upload, refusal):
    found = upload("measurement", {"a.n42": n42("Foreground", "Background")})
    assert (found.counts[0], found.background.counts[0]) == (100, 200)
    files = {"a.n42": n42("Foreground", "Foreground")}
    assert refusal("measurement", files).startswith("object: ")
    assert upload("measurement", files, object="2 d").live_time == 200


def test_two_spectra_are_a_signal_and_its_background(upload):
    found = upload("measurement", {"room_bkg.Spe": spe(times="500 500"), "run.Spe": spe()})
    assert (found.live_time, found.background.live_time, len(found.counts)) == (90, 500, 64)


@pytest.mark.parametrize(
    ("names", "fields"),
    [
        (("Cf252_3in.Spe", "Cf252_10in.Spe", "Cf252_3in_bg.Spe"), {}),
        (("r3in.Spe", "r10in.Spe", "r3inbg.Spe"), {"signal": "r*.spe"}),
        (("s_3in.Spe", "s_10in.Spe", "e_3in.Spe"), {"signal": "s_*.Spe", "background": "e_*.Spe"}),
        (
            ("a.Spe", "b.Spe", "c.Spe"),
            {"signal": "a.Spe=3in, b.Spe=10in", "background": "c.Spe=3in"},
        ),
    ],
)
def test_a_folder_gives_each_sphere_the_sum_over_its_region(upload, names, fields):
    texts = (spe(), spe(times="50 100", regions=("0 1",)), spe([1] * 64, "600 600"))
    found = upload("measurement", dict(zip(names, texts, strict=True)), **fields)
    assert (found.counts, found.background.counts) == ({"3in": 333, "10in": 201}, {"3in": 3})
    assert found.summary()["dead_time_fraction"] == pytest.approx({"3in": 0.1, "10in": 0.5})


def test_a_sphere_is_never_given_the_total(upload, refusal):
    files = {"3in.Spe": spe(regions=()), "5in.Chn": chn()}
    assert refusal("measurement", files).startswith("roi: ")
    assert refusal("measurement", files, roi="60-64").startswith("roi: ")
    assert upload("measurement", files, roi="2-3").counts == {"3in": 205, "5in": 205}


def test_a_file_with_no_sphere_is_asked_about(refusal):
    files = dict.fromkeys(("cf2.Spe", "cf3.Spe", "cf5.Spe"), spe())
    assert refusal("measurement", files).startswith("signal: which sphere measured cf2.Spe")
    assert "cf3.Spe, cf5.Spe?" in refusal("measurement", files, signal="cf2.Spe=2in")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.Spe": spe()[:200]}, "line 8: promises 64 channels"),
        ({"a.Spe": spe().replace("105", "1o5")}, "line 14: '1o5' is not a whole number"),
        ({"a.Spe": spe(fit="1 2.25")[:-4]}, "cut short inside its $ENER_FIT section"),
        ({"a.Spe": "1\n2\n"}, "holds no spectrum in the format ORTEC or IAEA .Spe"),
        ({"a.Spe": spe(fit="1.000 2.125")[:-3]}, "cut short inside its $ENER_FIT section"),
        ({"a.Spe": spe(times="ten 12")}, "line 6: 'ten' is not a number"),
        ({"a.Spe": spe() + spe()}, "holds a second spectrum"),
        ({"a.Chn": chn()[:-520]}, "is cut short inside its counts"),
        ({"a.Chn": chn()[:-500]}, "is cut short inside its calibration"),
        ({"a.mca": amptek()[:-30]}, "is cut short"),
        ({"a.tka": "100\n90\n" + LIST}, "needs the live time, the real time and the counts"),
        ({"a.n42": n42("Foreground").replace(" 105", " 1o5")}, "among its counts"),
        ({"a.txt": f"Live time: 3 fortnights\n{LIST}"}, "is not understood"),
        ({"a.txt": f"Live time: 3\nLive time: 4\n{LIST}"}, "more than one live time"),
        ({"a.n42": n42("Foreground")[:-150]}, "is cut short"),
        ({"a.n42": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}, "entities"),
    ],
)
def test_a_truncated_or_damaged_file_is_refused(refusal, files, message):
    assert message in refusal("measurement", files)


@pytest.mark.parametrize(
    ("suffix", "writer"),
    [("pcf", "Pcf"), ("spc", "SpcBinaryInt"), ("spc", "SpcAscii"), ("cnf", "Cnf"), ("tka", "Tka")],
)
def test_other_formats_are_read_whole_or_refused(upload, suffix, writer):
    source, written = SpecUtils.SpecFile(), io.BytesIO()
    source.loadFromIaea(io.BytesIO(spe(COUNTS * 16, fit="1 2").encode()))
    kind = getattr(SpecUtils.SaveSpectrumAsType, writer)
    source.writeToStream(written, source.sampleNumbers(), source.detectorNames(), kind)
    content = written.getvalue()
    found = upload("measurement", {f"a.{suffix}": content})
    assert found.counts.tolist() == COUNTS * 16
    assert (found.live_time, found.real_time) == pytest.approx((90, 100))
    # A .TKA file does not state its length.
    for length in range(1, len(content), 97) if suffix != "tka" else ():
        try:
            cut = upload("measurement", {f"a.{suffix}": content[:length]})
        except InputError:
            continue
        assert cut.replace(files=None) == found.replace(files=None), length


def test_a_radiacode_file_brings_its_background(upload):
    found = upload("measurement", {"a.xml": radiacode()})
    assert (found.counts.tolist(), found.channel_edges[1]) == (COUNTS * 4, 3)
    assert (found.real_time, found.background.real_time) == (90, 500)
    assert 89 < found.live_time <= 90


@pytest.mark.parametrize(
    ("name", "text", "seconds"),
    [
        ("a.Spe", spe(times="89,5 100,25"), 89.5),
        ("a.Spe", spe(times="90,100"), 90),
        ("a.Spe", spe(times="89.5,100.25"), 89.5),
        ("a.Spe", spe(times="89,5"), 89.5),
        ("a.Spe", spe(times="0 100"), 100),
        ("a.Spe", spe(times="89,5 100").encode("utf-16"), 89.5),
        ("a.txt", amptek().encode("utf-16"), 90),
        ("a.mca", amptek(live="89,500000"), 89.5),
        ("a.tka", '"90"\n100\n' + LIST.replace("100", "1.0e+02"), 90),
        ("a.tka", "89,5\n100\n" + LIST, 89.5),
        ("a.n42", n42("Foreground").replace("PT100S", "PT89,5S"), 89.5),
        ("a.n42", n42("Foreground").replace("PT100S", "P1DT1M"), 86_460),
        ("a.txt", f"Live Time: 1,5 min   Real Time: 100\n{LIST}", 90),
        ("a.txt", f"Preset live time: 300\nLive time (h) = 2\n\nChn Counts\n{NUMBERED}", 7200),
        ("a.asc", f"LIVETIME=0:01:30\n{NUMBERED}End of data\n", 90),
        ("a.csv", f"Live time;3.600,5\nChannel;Counts\n{NUMBERED.replace(chr(9), ';')}", 3600.5),
    ],
    ids=itertools.count(),
)
def test_a_stated_time_is_never_lost(upload, name, text, seconds):
    found = upload("measurement", {name: text})
    assert (found.counts.tolist(), found.live_time) == (COUNTS, seconds)


def test_a_time_that_may_have_thousands_is_asked_about(upload):
    files = {"a.Spe": spe(times="16,543 16,557")}
    assert answers(upload, files, "decimal") == ["comma", "point"]
    assert upload("measurement", files, decimal="comma").live_time == 16.543
    assert upload("measurement", files, decimal="point").live_time == 16_543


@pytest.mark.parametrize(
    "files",
    [
        {"a.Spe": spe(fit="1,0 2,0")},
        {"a.Spe": spe(fit="1.000 2.000").rstrip()},
        {"a.Spe": spe() + "$MCA_CAL:\n3\n1E-3 2E-3 0 MeV\n"},
        {"a.Chn": chn()[:-496]},
        {"a.mca": amptek("LABEL - eV\n10 21000\n20 41000\n30 61000\n")},
        {"a.n42": n42("Foreground").replace("1 2 0", "1,0 2,0 0,0")},
    ],
)
def test_a_calibration_is_read_however_it_is_written(upload, files):
    assert upload("measurement", files).channel_edges[:3] == pytest.approx([1, 3, 5])


def test_a_file_may_lack_a_calibration(upload):
    for files in ({"a.Chn": chn()[:-512]}, {"a.mca": amptek("")}):
        found = upload("measurement", files)
        assert (found.channel_edges, found.counts[0], found.live_time) == (None, 100, 90)


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        (f"Live time: 90\nA = 1.0\nB = 2.0\n{LIST}", ["1, 2, 0", "2, 1, 0", "-"]),
        (amptek("LABEL - Channel\n10 21\n20 41\n"), ["1, 2", "-"]),
    ],
    ids=["header block", "Amptek"],
)
def test_an_unclear_calibration_is_asked_about(upload, refusal, text, offered):
    files = {"a.mca": text}
    assert answers(upload, files, "energy_calibration") == offered
    assert upload("measurement", files, energy_calibration=offered[0]).channel_edges[2] == 5
    assert upload("measurement", files, energy_calibration="-").channel_edges is None
    assert "must rise" in refusal("measurement", files, energy_calibration="5, -1")


@pytest.mark.parametrize("files", [{"5in.Spe": spe(fit="1 2", first=40)}, {"5in.Chn": chn(40)}])
def test_the_first_channel_keeps_its_number(upload, files):
    found = upload("measurement", files)
    assert (found.counts[0], found.channel_edges[0]) == (100, 81)
    assert upload("measurement", files, energy_calibration="-").channel_edges[0] == 40
    assert upload("measurement", files, roi="40-41").counts == {"5in": 201}


def test_a_tka_file_keeps_its_channel_numbers(upload):
    overwritten = "90\n100\n" + LIST.split("\n", 2)[2]
    assert upload("measurement", {"a.TKA": overwritten}).counts.tolist() == [0, 0, *COUNTS[2:]]


@pytest.mark.parametrize(
    "text",
    [
        with_neutrons(n42("Foreground"), GROSS),
        with_neutrons(n42("Foreground"), PULSE_HEIGHTS),
        N42_OF_2006,
    ],
    ids=["gross counts", "pulse heights", "2006"],
)
def test_neutron_and_gamma_counts_are_asked_about(upload, text):
    files = {"3in.n42": text, "5in.n42": text}
    assert answers(upload, files, "radiation", roi="0-63") == ["gamma", "neutron"]
    found = upload("measurement", {"a.n42": text}, radiation="neutron")
    assert (found.counts.sum(), found.live_time) == (55, 97)
    assert "gamma" in said(found)["runs_not_read"]
    found = upload("measurement", files, radiation="gamma", roi="0-1")
    assert (found.counts["5in"], found.live_time["5in"]) == (201, 100)


def test_a_counter_needs_no_region_and_keeps_its_stored_background(upload, refusal):
    text = with_neutrons(n42("Foreground", "Background"), GROSS)
    files = {"3in.n42": text, "5in.n42": text, "5in_bg.n42": text.replace(">55<", ">7<")}
    found = upload("measurement", files, radiation="neutron")
    assert found.counts == {"3in": 55, "5in": 55}
    assert found.background.counts == {"3in": 55, "5in": 7}
    assert "runs_not_read" in said(found)
    only_gamma = {"a.n42": n42("Foreground")}
    assert refusal("measurement", only_gamma, radiation="neutron").startswith("radiation: ")


def test_each_stored_background_is_used_asked_about_or_named(upload):
    files = {"a.n42": n42("Foreground", "Background", "Background")}
    assert answers(upload, files, "background") == ["2 d", "3 d"]
    found = upload("measurement", files, background="3 d")
    assert (found.background.live_time, "'2 d'" in said(found)["runs_not_read"]) == (300, True)
    assert upload("measurement", files, background="-").background is None
    found = upload("measurement", files | {"bg.n42": n42("Foreground", "Background")})
    assert (found.background.live_time, "runs_not_read" in said(found)) == (100, True)


def test_each_files_sphere_and_region_are_recorded(upload):
    found = upload("measurement", {"3in.mca": amptek(), "5in.Spe": spe(regions=("0 1",))})
    assert found.counts == {"3in": 333, "5in": 201}
    recorded = {(choice.file, choice.subject): choice.value for choice in found.choices}
    assert [recorded["3in.mca", "roi"], recorded["5in.Spe", "roi"]] == ["10-12", "0-1"]
    files = {"3in.Spe": spe(regions=("1 2", "5 9"))}
    assert answers(upload, files, "roi", signal="*.Spe") == ["1-2", "5-9"]


def test_a_table_with_a_time_in_its_title_stays_a_table(upload):
    found = upload("measurement", f"Live time: 90 s\nEnergy (keV)\tCounts\n{NUMBERED}")
    assert found.channel_unit == "keV"


@given(
    st.lists(st.integers(0, 2**31 - 1), min_size=16, max_size=80).filter(any),
    st.integers(2, 500),
    st.integers(1, 8),
)
def test_counts_come_back_exactly_from_any_first_channel(upload, counts, first, per_row):
    head = chn(first)[:30] + struct.pack("<h", len(counts))
    rows = (
        f"{first + at}: {' '.join(map(str, counts[at : at + per_row]))}\n"
        for at in range(0, len(counts), per_row)
    )
    for files in (
        {"a.Spe": spe(counts, first=first)},
        {"a.Chn": head + np.array(counts, "<u4").tobytes()},
        {"a.txt": "Live time: 90\n" + "".join(rows)},
    ):
        found = upload("measurement", files)
        assert (found.counts.tolist(), found.channel_edges[0], found.live_time) == (
            counts,
            first,
            90,
        )


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": f"Live time: 1.200 s\n{LIST}"},
        {"a.Spe": spe(times="1.200 1.250")},
        {"a.tka": f"1.200\n1.250\n{LIST}"},
        {"a.mca": amptek(live="1.200").replace("100.000000", "100")},
    ],
)
def test_a_point_in_a_time_may_part_thousands(upload, files):
    assert answers(upload, files, "decimal") == ["point", "comma"]
    assert upload("measurement", files, decimal="point").live_time == pytest.approx(1.2)


def test_the_answer_settles_a_point_in_a_time(upload):
    files = {"a.txt": f"Live time: 1.200 s\n{LIST}"}
    assert upload("measurement", files, decimal="comma").live_time == 1200


def test_a_time_of_a_day_or_more_is_asked_about_unless_the_file_has_decimal_points(upload):
    text = f"Version: 1.2\nDate: 01.02.2024\nLive time: 100.000 s\n{LIST}"
    assert answers(upload, {"a.txt": text}, "decimal") == ["point", "comma"]
    assert upload("measurement", {"a.txt": text}, decimal="comma").live_time == 100_000
    assert upload("measurement", {"a.txt": f"Gain: 0.125\n{text}"}).live_time == 100
    assert upload("measurement", {"a.mca": amptek(live="90.000")}).live_time == 90
