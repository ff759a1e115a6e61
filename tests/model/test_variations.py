"""Stated variations reach the intervals, and are measured only by what really tells them."""

import hashlib

import msgpack
import numpy as np
import orjson
import pytest
from numpy.testing import assert_allclose

import unsmear
from tests.classic.scenes import simulated
from tests.fields import codes, sphere_case
from unsmear import Detector, InputError, Simulation
from unsmear.methods.registry import UNFOLDING_METHODS
from validation.entropy_cases import smearing
from validation.systematics import CASES, trial

EDGES, CHANNELS = np.arange(11.0), np.linspace(0, 10, 31)
RESPONSE = 0.8 * smearing(EDGES, CHANNELS, 0.3)
TRUTH = 1e6 * np.exp(-0.3 * EDGES[1:])
SLOPED = RESPONSE * np.linspace(0.95, 1.1, 10)
"""An efficiency that depends on the true value, which another spectrum imitates exactly."""
STRIPED = RESPONSE * (1 + 0.05 * (np.arange(30) % 3 == 0))[:, None]
"""One that depends on the channel, as no spectrum could."""


def unfold(nature, variations, **options):
    detector = {"response": RESPONSE, "edges": EDGES, "response_uncertainty": 0}
    counts = np.random.default_rng(0).poisson(nature @ TRUTH)
    return unsmear.unfold(detector | {"variations": variations}, {"counts": counts}, **options)


@pytest.mark.parametrize("method", sorted(UNFOLDING_METHODS.keys() - {"fold"}))
def test_a_shift_is_what_the_other_response_does_to_the_spectrum(method):
    result = unfold(SLOPED, {"slope": {"response": SLOPED}}, method=method)
    expected = -result.spectrum * np.linspace(-0.05, 0.1, 10)
    assert_allclose(result.shifts["slope"] / TRUTH, [expected / TRUTH], atol=0.004)
    assert (np.abs(result.spectrum - TRUTH) < 3.5 * result.bootstrap_std).all()
    assert result.integrals["total"].budget["slope"] > 0.8
    rest = result.covariance() - result.shifts["slope"].T @ result.shifts["slope"]
    assert np.linalg.eigvalsh(rest / np.outer(TRUTH, TRUTH)).min() > -1e-12


def test_the_simulated_shape_does_not_measure_what_a_spectrum_imitates():
    result = unfold(SLOPED, {"slope": {"response": SLOPED}}, initial_spectrum=TRUTH)
    fitted = result.nuisances["slope"]
    assert (abs(fitted.value) < 0.05, fitted.uncertainty > 0.99, fitted.unit) == (1, 1, "sigma")


def test_what_no_spectrum_imitates_is_fitted_and_corrected_for():
    nature = RESPONSE + 1.5 * (STRIPED - RESPONSE)
    result = unfold(nature, {"stripes": {"response": STRIPED}})
    fitted = result.nuisances["stripes"]
    assert fitted.uncertainty < 0.05
    assert fitted.value == pytest.approx(1.5, abs=3 * fitted.uncertainty)
    assert (result.verdict, unfold(nature, None).verdict) == ("ok", "poor_fit")
    # Uncorrected, it would be 2.5% high.
    assert result.spectrum.sum() == pytest.approx(TRUTH.sum(), rel=0.003)


def test_two_sides_that_move_the_same_way_do_not_cancel():
    sides = {"response": 1.1 * RESPONSE, "down": {"response": 1.04 * RESPONSE}}
    result = unfold(RESPONSE, {"resolution": sides})
    half, mean = result.shifts["resolution"] / result.spectrum
    assert_allclose([mean + half, mean - half], [[-0.1] * 10, [-0.04] * 10], atol=0.002)
    total = result.integrals["total"]
    assert total.standard_uncertainty / total.value == pytest.approx(0.0762, rel=0.02)
    assert total.budget["variations.resolution"] > 0.99 > 0.01 > total.budget["resolution"]


def test_inputs_share_a_variation_of_one_name():
    def error(*names):
        inputs = [
            {
                "detector": {
                    **{"response": RESPONSE, "edges": EDGES, "response_uncertainty": 0},
                    "variations": {name: {"response": 1.1 * RESPONSE}},
                },
                "measurement": {"counts": np.round(RESPONSE @ TRUTH)},
            }
            for name in names
        ]
        return unsmear.unfold(inputs=inputs).integrals["total"].standard_uncertainty / TRUTH.sum()

    assert error("a", "a") == pytest.approx(0.1, rel=0.03)
    assert 0.1 / np.sqrt(2) < 1.01 * error("a", "b") < 0.102


def test_a_variation_follows_the_channels_that_are_measured():
    edges = np.linspace(2, 10, 17)
    detector = {"response": RESPONSE, "edges": EDGES, "channel_edges": CHANNELS}
    measurement = {"counts": np.round(0.8 * smearing(EDGES, edges, 0.3) @ TRUTH)}
    varied = detector | {"variations": {"more": {"response": 1.1 * RESPONSE}}}
    result = unsmear.unfold(varied, measurement | {"channel_edges": edges})
    assert_allclose((result.shifts["more"][0] / result.spectrum)[3:], -0.1, atol=0.01)


def test_counted_losses_measure_an_efficiency():
    counts = np.round(1.1 * RESPONSE @ TRUTH)
    detector = {"response": RESPONSE, "edges": EDGES}
    detector["variations"] = {"more": {"response": 1.1 * RESPONSE}}
    measurement = {"counts": counts, "n_lost": TRUTH.sum() - counts.sum()}
    result = unsmear.unfold(detector, measurement, method="entropy-mise")
    assert result.nuisances["more"].value == pytest.approx(1, abs=0.02)
    assert_allclose(result.spectrum, TRUTH, rtol=0.01)


def test_spheres_take_a_variation_as_they_take_a_calibration():
    detector, _, counts = sphere_case()
    varied = detector.replace(variations={"all": {"response": 1.1 * detector.response}})
    found = unsmear.unfold(varied, {"counts": counts}).integrals["h10"]
    stated = unsmear.unfold(detector, {"counts": counts}, calibration_uncertainty=0.1)
    expected = stated.integrals["h10"].standard_uncertainty
    assert found.standard_uncertainty == pytest.approx(expected, rel=0.15)


@pytest.fixture(scope="module")
def jets():
    case = CASES["jets"]._replace(simulated_events=200_000, events=200_000)
    return case, trial(case, np.random.default_rng(0))[0]


def test_an_energy_scale_shifts_a_power_law_as_it_must(jets):
    _, arguments = jets
    result = unsmear.unfold(method="entropy-mise", **arguments)
    assert_allclose((result.shifts["scale"][0] / result.spectrum)[:5], -3.3 * 0.02, atol=0.015)
    assert result.nuisances["scale"].uncertainty > 0.9


def test_variations_survive_identification_and_storage(jets):
    case, arguments = jets
    events = case.nature(np.random.default_rng(1), 20_000)
    bins = {"true_edges": case.edges, "measured_edges": case.channel_edges}
    detector = unsmear.identify(arguments["simulation"], **bins)
    stored = Detector.parse(orjson.loads(detector.to_json()))
    assert stored.summary()["variations"] == {
        "scale": "response, two-sided",
        "smearing": "response",
    }
    direct = unsmear.unfold(None, {"events": events}, simulation=arguments["simulation"], **bins)
    later = unsmear.unfold(stored, {"events": events})
    assert_allclose(later.shifts["scale"], direct.shifts["scale"])
    assert "field_not_used" in codes(
        unsmear.unfold(stored, {"events": events}, recipe="published", bootstrap_ci=False)
    )


def test_the_noise_of_a_new_smearing_is_not_taken_for_information():
    """Nothing differs but the random numbers. Fitted, they would undo half of the first ones."""
    random, found = np.random.default_rng(0), []
    for _ in range(5):
        truth = random.uniform(0, 10, 20_000)
        first, second = (random.normal(truth, 0.5) for _ in range(2))
        result = unsmear.unfold(
            measurement={"events": random.normal(random.uniform(0, 10, 200_000), 0.5)},
            simulation={
                "truth": truth,
                "measured": first,
                "variations": {"a": {"measured": second}},
            },
            true_edges=np.linspace(0, 10, 6),
            measured_edges=np.linspace(0, 10, 61),
            method="entropy-mise",
        )
        found.append(result.nuisances["a"].uncertainty)
    assert np.median(found) > 0.95


def test_the_noise_of_a_varied_matrix_is_not_taken_for_information():
    """Both matrices have the 1% of noise in each channel that the detector states."""
    nominal, varied = 1 + 0.01 * np.random.default_rng(1).normal(size=(2, 30, 1))
    detector = {"response": nominal * RESPONSE, "edges": EDGES, "response_uncertainty": 0.01}
    detector["variations"] = {"slope": {"response": varied * SLOPED}}
    result = unsmear.unfold(detector, {"counts": np.round(RESPONSE @ TRUTH)})
    assert result.nuisances["slope"].uncertainty > 0.95


def test_weights_change_the_response_and_not_the_simulated_spectrum():
    random = np.random.default_rng(0)
    truth = random.uniform(0, 4, 20_000).round() + 0.5
    measured = np.where(random.random(len(truth)) < 0.5, truth, np.nan)
    weights = {"shape": truth, "efficiency": np.where(np.isnan(measured), 0.9, 1.1)}
    variations = {name: {"weights": each} for name, each in weights.items()}
    simulation = {"truth": truth, "measured": measured, "variations": variations}
    found = unsmear.identify(simulation, true_edges=EDGES[:6], measured_edges=EDGES[:6])
    assert_allclose(found.variations["shape"].response, found.response, atol=1e-9)
    assert_allclose(found.variations["efficiency"].response, 1.1 * found.response, rtol=0.01)


def test_scale_factors_change_the_efficiency_in_full_and_are_not_silently_diluted():
    arguments = simulated() | {"method": "entropy-mise", "checks": False}
    plain = arguments.pop("simulation")
    factors = np.where(np.isnan(plain.measured), 1, 1.05)
    found = {
        field: unsmear.unfold(
            simulation=plain.replace(variations={"lepton": {field: factors}}), **arguments
        )
        for field in ("measured_weights", "weights")
    }
    right, diluted = found.values()
    assert_allclose(right.shifts["lepton"][0] / right.spectrum, -0.05, atol=0.002)
    assert "weights_like_scale_factors" in set(codes(diluted)) - set(codes(right))


def test_single_precision_moves_no_event_off_an_edge():
    truth = np.tile(np.arange(1, 10) / 10, 50)
    simulation = {"truth": truth, "measured": truth, "variations": {"a": {"measured": truth}}}
    edges = np.arange(1, 11) / 10
    found = unsmear.identify(simulation, true_edges=edges, measured_edges=edges)
    assert Simulation.parse(simulation).variations["a"].measured.dtype == np.float32
    assert_allclose(found.variations["a"].response, np.eye(9))
    simulation["variations"]["a"]["measured"] = 1e9 + truth
    assert Simulation.parse(simulation).variations["a"].measured.dtype == np.float64


def test_a_large_input_is_packed_and_hashed_as_messagepack_would(jets):
    def plain(array):
        return {"\0array": [array.dtype.str, array.shape, array.tobytes()]}

    simulation = Simulation.parse(jets[1]["simulation"])
    assert simulation.to_bytes() == msgpack.packb(simulation.model_dump(), default=plain)
    packed = msgpack.packb(simulation.model_dump(exclude_none=True), default=plain)
    assert simulation.digest == hashlib.sha256(packed).hexdigest()
    assert Simulation.from_bytes(packed) == simulation


@pytest.mark.parametrize(
    ("variation", "field", "cause"),
    [
        ({}, "", "give what differs"),
        ({"weights": [1, 1]}, ".weights", "has 2 values for 3 events"),
        ({"weights": [1, 1, 1], "down": {"measured": [1, 2]}}, ".down.measured", "same events"),
        ({"measured": [[1, 1], [2, 2], [3, 3]]}, ".measured", "same events"),
        ({"weight": [1, 1, 1]}, ".weight", "nearest valid name is 'weights'"),
        ({"measured": [None] * 3}, "", "none of its events is measured"),
    ],
)
def test_a_bad_variation_of_a_simulation_is_refused(variation, field, cause):
    simulation = {"truth": [1, 2, 3], "measured": [1, 2, 3], "variations": {"a": variation}}
    with pytest.raises(InputError, match=cause) as caught:
        unsmear.identify(simulation, true_edges=[0, 2, 4], measured_edges=[0, 2, 4])
    assert caught.value.field == f"simulation.variations.a{field}"


@pytest.mark.parametrize(("response", "cause"), [(RESPONSE.T, "shape"), (-RESPONSE, "negative")])
def test_a_bad_variation_of_a_response_is_refused(response, cause):
    with pytest.raises(InputError, match=cause) as caught:
        unfold(RESPONSE, {"a": {"response": response}})
    assert caught.value.field == "detector.variations.a.response"
