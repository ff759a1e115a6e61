"""Whatever is accepted is used, refused, or named in the result."""

import numpy as np
import pytest

import unsmear
from unsmear import InputError
from unsmear.inputs.measurement import Measurement

COUNTS = {"3in": 5300.0, "5in": 18400.0, "10in": 17200.0, "18in": 3400.0}
TEXTS = {
    "measurement": "sphere,counts,live_time\n3in,5,60\n5in,7,60\n",
    "detector": "energy_mev,3in,5in\n1e-8,1,2\n1,3,4\n",
    "simulation": "truth,measured\n1,2\n3,1\n2,5\n",
    "spectrum": "low,high,fluence\n1,2,3\n2,3,4\n",
}
LOOKS = {
    "measurement": "a measurement",
    "detector": "a detector's response",
    "simulation": "simulated events",
    "spectrum": "a spectrum",
}


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("measurement", "weights", "w"),
        ("measurement", "object", "a"),
        ("measurement", "energies_are", "centres"),
        ("measurement", "radiation", "neutron"),
        ("detector", "generated", "sum"),
        ("detector", "measured_axis", "x"),
        ("simulation", "object", "tree"),
    ],
)
def test_a_form_field_that_the_file_has_no_use_for_is_refused(refusal, kind, field, value):
    assert refusal(kind, TEXTS[kind], **{field: value}).startswith(f"{field}: ")


@pytest.mark.parametrize("fields", [{"missing_value": "-9"}, {"columns": "a, b"}, {"weights": "w"}])
def test_json_takes_no_field_that_is_for_other_files(refusal, fields):
    files = {"a.json": '{"truth": [1, 2], "measured": [1, -9]}'}
    assert "has no use with this file" in refusal("simulation", files, **fields)


def test_a_field_that_cannot_matter_is_named(upload):
    found = upload("measurement", TEXTS["measurement"], sheet="Data")
    assert [note.code for note in found.notes] == ["field_not_used"]


@pytest.mark.parametrize("sent", TEXTS)
@pytest.mark.parametrize("held", TEXTS)
def test_a_table_in_the_wrong_place_says_what_it_looks_like(upload, refusal, sent, held):
    if sent == held:
        assert upload(sent, TEXTS[held]).choices
    else:
        assert f"this looks like {LOOKS[held]}," in refusal(sent, TEXTS[held])


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": '{"truth": [1], "measured": [1]}'},
        {"a.npz": {"truth": [1, 2], "measured": [1, 2]}},
    ],
)
def test_so_do_json_and_archives(refusal, files):
    assert "this looks like simulated events" in refusal("detector", files)


def test_only_a_file_that_ends_inside_a_line_is_called_cut_short(refusal):
    text = TEXTS["measurement"].removesuffix(",60\n")
    assert "cut short" in refusal("measurement", text)
    assert "cut short" not in refusal("measurement", text + "\n")


def test_an_archives_names_keep_their_units(upload, refusal):
    arrays = {"cpm": [120, 60], "rel_error": [0.5, 0.25]}
    found = upload("measurement", {"a.npz": arrays})
    assert (found.rates.tolist(), found.uncertainties.tolist()) == ([2, 1], [1, 0.25])
    assert upload("measurement", {"a.npz": {"counts": [5], "time_min": 2}}).live_time == 120
    assert upload("measurement", {"a.npz": {"events": [5, 6], "livetime_h": 1}}).live_time == 3600
    assert "'factor'" in refusal("measurement", {"a.npz": {"counts": [5, 6], "factor": [1, 2]}})
    found = upload("spectrum", {"a.npz": {"edges_keV": [1, 2, 4], "flux_per_lethargy": [5, 6]}})
    assert (found.per, found.energy_unit, found.edges.tolist()) == ("lethargy", "keV", [1, 2, 4])


def test_rates_that_do_not_follow_from_the_counts_beside_them_are_asked_about(upload, refusal):
    text = "sphere,counts,time,rate\n3in,600,60,{}\n"
    assert upload("measurement", text.format(10)).counts == {"3in": 600}
    assert refusal("measurement", text.format(600)).startswith("quantity: ")


def test_densities_keep_their_energy_unit(upload):
    found = upload("spectrum", "low (keV),high (keV),flux (1/MeV)\n0,500,4\n500,1000,2\n")
    assert found.contents_on(np.array([0, 0.5, 1]), "MeV") == pytest.approx([2, 1])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"real_time": 600}, "measurement.real_time"),
        ({"n_lost": 7}, "measurement.n_lost"),
        ({"channel_unit": "keV"}, "measurement.channel_unit"),
        ({"live_time": 600, "monitor": 9}, "measurement.live_time"),
        ({"background": {"counts": 5, "n_lost": 3}}, "measurement.background.n_lost"),
        ({"background": {"counts": 5, "real_time": 3}}, "measurement.background.real_time"),
        ({"live_time": 600, "real_time": 700}, None),
    ],
)
def test_a_field_without_effect_is_named_in_the_result(fields, named):
    result = unsmear.unfold("gsf", {"counts": COUNTS} | fields, bootstrap_ci=False)
    unused = [n.message.split("'")[1] for n in result.assumptions if n.code == "field_not_used"]
    assert unused == [named] * bool(named)


@pytest.mark.parametrize(
    ("background", "named"),
    [
        ({"counts": dict.fromkeys([*COUNTS, "8in"], 5)}, "8in"),
        ({"counts": [5] * 10, "channel_edges": list(range(11))}, "channel_edges"),
    ],
)
def test_the_unused_part_of_a_background_is_named(background, named):
    result = unsmear.unfold("gsf", {"counts": COUNTS, "background": background}, bootstrap_ci=False)
    assert any(named in n.message for n in result.assumptions if n.code == "field_not_used")


def test_times_that_are_swapped_are_refused():
    with pytest.raises(InputError, match="live_time: is longer"):
        Measurement.parse({"counts": COUNTS, "live_time": 700, "real_time": 600})


def test_events_in_another_unit_than_their_simulation_are_refused(upload):
    values = np.linspace(1, 9, 400)
    simulation = upload("simulation", {"a.npz": {"truth": values, "reco_MeV": values}})
    with pytest.raises(InputError, match="is keV, but the simulation's measured values are in MeV"):
        unsmear.unfold(None, {"events": values, "channel_unit": "keV"}, simulation=simulation)


def test_the_start_of_a_measurement_reaches_the_result():
    measurement = {"counts": COUNTS, "measured_at": "2024-03-01T10:30:00"}
    result = unsmear.unfold("gsf", measurement, bootstrap_ci=False)
    (choice,) = result.provenance.input_choices["measurement"]
    assert (choice.subject, choice.value) == ("measured_at", "2024-03-01T10:30:00")


def test_an_identified_detector_keeps_how_its_simulation_was_read(upload):
    values = np.linspace(1, 9, 400)
    simulation = upload("simulation", {"a.npz": {"truth": values, "reco": values, "w": values}})
    detector = unsmear.identify(simulation)
    assert [file.name for file in detector.files] == ["a.npz"]
    assert (detector.choices, detector.notes) == (simulation.choices, simulation.notes)
    assert detector.choices
    assert detector.notes
