"""A simulation, its variations and the backgrounds, all from one file and by name."""

import json

import hist
import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose, assert_array_equal

import unsmear
from unsmear.formats import File, read
from unsmear_client.encoding import as_event_file, form_fields

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.uniform(0, 10, 20_000)
RECO = RANDOM.normal(TRUTH, 0.4)
BRANCHES = {
    "gen": TRUTH,
    "reco": RECO,
    "reco_up": 1.02 * RECO,
    "reco_down": 0.98 * RECO,
    "y": -TRUTH,
    "weight": np.full(len(TRUTH), 0.5),
    "weight_pileup": RANDOM.normal(0.5, 0.05, len(TRUTH)),
    "weight_trigger": 0.5 + RECO / 100,
    "tight": RECO > 1,
}
NOMINAL = {"object": "mc", "truth": "gen", "measured": "reco"}


def histogram(*values, bins=10):
    return hist.Hist(*(hist.axis.Regular(bins, 1, 9) for _ in values)).fill(*values)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    path = tmp_path_factory.mktemp("root") / "analysis.root"
    top, qcd = RANDOM.uniform(1, 9, 800), 1 + RANDOM.exponential(1, 400)
    with uproot.recreate(path) as file:
        file.mktree("mc", {name: array.dtype for name, array in BRANCHES.items()}).extend(BRANCHES)
        file["data"] = histogram(np.concatenate([RECO[:8000], top, qcd]))
        file["bkg_top"], file["bkg_qcd"] = histogram(top), histogram(qcd)
        file["generated"], file["twice"] = histogram(TRUTH), histogram(np.tile(TRUTH, 2))
        for name in ("reco", "reco_up", "reco_down"):
            file[f"matrix_{name}"] = histogram(BRANCHES[name], TRUTH)
        file["coarse"] = histogram(RECO, TRUTH, bins=5)
    return {"analysis.root": path.read_bytes()}


def test_one_file_gives_what_its_arrays_give(upload, files):
    text = "scale.measured=reco_up, scale.down.measured=reco_down, *.weights=weight_*"
    simulation = upload("simulation", files, **NOMINAL, variations=text, energy_unit="GeV")
    scales = "top=0.2, qcd=free"
    measurement = upload(
        "measurement", files, object="data", backgrounds="bkg_*", scale_uncertainty=scales
    )
    variations = {
        "scale": {"measured": 1.02 * RECO, "down": {"measured": 0.98 * RECO}},
        **{name: {"weights": BRANCHES[f"weight_{name}"]} for name in ("pileup", "trigger")},
    }
    arrays = {"truth": TRUTH, "measured": RECO, "weights": BRANCHES["weight"]}
    found, expected = (
        unsmear.unfold(None, measurement, simulation=each, true_edges=np.linspace(1, 9, 6))
        for each in (simulation, {**arrays, "variations": variations})
    )
    assert set(found.shifts) == {"scale", "pileup", "trigger", "top", "qcd"}
    assert found.energy_unit == "GeV"
    assert_allclose(found.covariance(), expected.covariance())
    assert [run.scale_uncertainty for run in measurement.backgrounds.values()] == [0.2, "free"]
    assert measurement.backgrounds["top"].counts.sum() == 800


def test_variations_may_be_nested_as_in_the_api_and_have_several_dimensions(upload, files):
    nested = json.dumps({"a.down": {"measured": ["reco_up", "y"], "down": {"weights": "weight"}}})
    fields = {**NOMINAL, "measured": "reco, y", "weights": "-"}
    for text, name in ((nested, "a.down"), ("a.measured=reco_up+y, a.down.weights=weight", "a")):
        found = upload("simulation", files, **fields, variations=text).variations[name]
        assert_allclose(found.measured, np.column_stack([1.02 * RECO, -TRUTH]), rtol=1e-7)
        assert (found.weights, found.down.measured, found.down.weights[0]) == (None, None, 0.5)


def test_a_variation_may_select_other_events(upload, files):
    found = upload("simulation", files, **NOMINAL, weights="weight", variations="cut.passed=tight")
    assert_allclose(found.variations["cut"].measured, np.where(RECO > 1, RECO, np.nan))


def test_scale_factors_are_picked_by_name(upload, files):
    text = "*.measured_weights=weight_*"
    found = upload("simulation", files, **NOMINAL, weights="weight", variations=text)
    assert found.variations["trigger"].weights is None
    assert_allclose(found.variations["trigger"].measured_weights, BRANCHES["weight_trigger"], 1e-6)


def test_a_named_th2_is_a_measurement_with_its_last_axis_running_fastest(upload, refusal, files):
    found = upload("measurement", files, object="matrix_reco_up", backgrounds="matrix_reco_down")
    for reading, scale in ((found, 1.02), (found.backgrounds["matrix_reco_down"], 0.98)):
        counts = np.histogram2d(scale * RECO, TRUTH, np.linspace(1, 9, 11))[0]
        assert_array_equal(reading.counts, counts.ravel())
        assert reading.channel_edges is None
    assert "other bins" in refusal("measurement", files, object="matrix_reco", backgrounds="coarse")


def test_a_table_has_variations_too(upload):
    table = "true;measured;passed;up\n1;1,5;1;1,6\n2;0;0;0\n"
    found = upload("simulation", table, variations="scale.measured=up")
    assert_array_equal(found.variations["scale"].measured, [1.6, np.nan])


def test_other_histograms_vary_a_response(upload, files):
    fields = {"object": "matrix_reco", "measured_axis": "x", "generated": "generated"}
    text = "*=matrix_*_up, *.down=matrix_*_down, half=matrix_reco, half.generated=twice"
    found = upload("detector", files, **fields, variations=text)
    for side, name in ((found.variations["reco"], "up"), (found.variations["reco"].down, "down")):
        alone = upload("detector", files, **fields | {"object": f"matrix_reco_{name}"})
        assert_array_equal(side.response, alone.response)
        shares = found.origin.outside_shares + side.origin.outside_shares
        assert_allclose(shares, alone.origin.outside_shares, atol=1e-15)
    assert_allclose(found.variations["half"].response, found.response / 2)


@pytest.mark.parametrize(
    ("kind", "field", "text", "cause"),
    [
        ("simulation", "variations", "reco_up", "must be NAME=OBJECT"),
        ("simulation", "variations", "scale=reco_up", "must say what differs"),
        ("simulation", "variations", "scale.measured=reco_upp", "no single list named 'reco_upp'"),
        ("simulation", "variations", "scale.down.measured=reco_down", "nothing at +1σ"),
        ("simulation", "variations", "scale.measured=reco_up+y", "give the same events"),
        ("simulation", "variations", "*.weights=w_*", "has nothing like 'w_*'"),
        ("simulation", "variations", "cut.passed=y", "0 or 1"),
        ("simulation", "variations", '{"scale": {"measured": 3}}', "must be names"),
        ("detector", "variations", "scale=coarse", "other bins"),
        ("detector", "variations", "scale.generated=twice", "one histogram"),
        ("measurement", "backgrounds", "bkg_top, bkg_*", "twice"),
        ("measurement", "backgrounds", "dat*", "the measurement itself"),
        ("measurement", "scale_uncertainty", "tpo=0.2", "is no background"),
    ],
)
def test_a_wrong_name_is_refused_with_its_cause(refusal, files, kind, field, text, cause):
    fields = {
        "simulation": {**NOMINAL, "weights": "weight"},
        "detector": {"object": "matrix_reco", "measured_axis": "x", "generated": "generated"},
        "measurement": {"object": "data", "backgrounds": "bkg_*"},
    }
    message = refusal(kind, files, **fields[kind] | {field: text})
    assert message.startswith(f"{field}: ")
    assert cause in message


def test_the_client_sends_long_variations_in_the_same_file():
    variations = {
        "a+b.down": {"weights": BRANCHES["weight_pileup"], "down": {"measured": 0.98 * RECO}}
    }
    given = {"truth": TRUTH, "measured": RECO, "variations": variations, "channel_unit": "GeV"}
    file, fields = as_event_file(given)
    found = read("simulation", [File(*file)], form_fields(fields))
    assert found.replace(name=None, files=None, choices=None) == unsmear.Simulation.parse(given)


def test_a_response_of_counted_events_brings_its_statistics_without_any_overflow(upload, tmp_path):
    inside = (TRUTH > 1) & (TRUTH < 9)
    with uproot.recreate(path := tmp_path / "response.root") as file:
        file["matrix"], file["generated"] = histogram(RECO[inside], TRUTH[inside]), histogram(TRUTH)
    fields = {"object": "matrix", "measured_axis": "x", "generated": "generated"}
    detector = upload("detector", {"response.root": path.read_bytes()}, **fields)
    counts = {"counts": 10 * histogram(RECO[inside]).values()}
    result = unsmear.unfold(detector, counts, method="tikhonov", regularization=0)
    assert (result.bootstrap_std > 2 * np.sqrt(result.spectrum)).all()
    assert result.integrals["total"].budget["simulation"] > 0
