import struct

import pytest

COUNTS = list(range(100, 164))


def spe(counts=COUNTS, times="90 100", regions=("10 12",), fit="0 0"):
    lines = [
        *("$SPEC_ID:", "A test", "$DATE_MEA:", "05/01/2024 10:00:00", "$MEAS_TIM:", times),
        *("$DATA:", f"0 {len(counts) - 1}", *counts),
        *("$ROI:", len(regions), *regions, "$ENER_FIT:", fit),
    ]
    return "".join(f"{line}\r\n" for line in lines)


def chn():
    head = struct.pack("<hhh2sii8s4shh", -1, 1, 1, b"00", 5000, 4500, b"01May241", b"1000", 0, 128)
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


@pytest.mark.parametrize("files", [{"a.Spe": spe(fit="1 2")}, {"a.CHN": chn()}])
def test_a_spectrum_brings_its_times_and_calibration(upload, files):
    found = upload("measurement", files)
    assert found.counts[2:64].tolist() == COUNTS[2:]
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
        ({"a.Spe": "1\n2\n"}, "has no $DATA section"),
        ({"a.Chn": chn()[:-10]}, "is cut short"),
        ({"a.n42": n42("Foreground")[:-150]}, "is cut short"),
        ({"a.n42": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}, "entities"),
    ],
)
def test_a_truncated_or_damaged_file_is_refused(refusal, files, message):
    assert message in refusal("measurement", files)
