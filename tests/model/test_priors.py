"""Which prior a request gets, what its dose covers, and the caller's own spectrum."""

import numpy as np
import pytest

import unsmear
from tests.fields import codes, dose_of, holds, sphere_case, width, workplace
from unsmear import InputError
from unsmear.exports import Record, render
from unsmear.inputs.sphere_sets import SPHERE_SETS
from unsmear.results.presentation import present
from validation import standard_problems
from validation.battery.neutrons import exact_line, line, maxwellian, sources
from validation.battery.scoring import figures, scores
from validation.scintillators import SHAPES, scintillator

RECORD = Record(job_id=None, labels={}, created_at=None, ended_at=None, options={})


def hard_field(name):
    detector = unsmear.sphere_set(name)
    truth = 1e4 * (workplace(detector) + 0.5 * maxwellian(detector.bin_edges, 50))
    return detector, truth, {"counts": np.round(detector.response @ truth)}


@pytest.mark.parametrize("name", SPHERE_SETS)
def test_a_dose_says_everywhere_that_it_ends_at_20_mev_unless_a_sphere_has_lead(name):
    detector, _, counts = sphere_case(name)
    result = unsmear.unfold(name, {"counts": counts})
    has_lead = any("Pb" in channel for channel in detector.channels)
    title = present(result, RECORD).key_figures[0].title
    assert title == ("H*(10)" if has_lead else "H*(10) up to 20 MeV")
    assert (b"# energy_range,h10,," in render(result, "csv", RECORD)) != has_lead
    covered = result.spectrum * (has_lead | (detector.energies < 21))
    assert result.integrals["h10"].value == pytest.approx(dose_of(detector, covered), rel=2e-3)
    assert sum(result.prior.values()) == pytest.approx(1)


def test_a_spectrometers_dose_says_where_it_begins_and_ends():
    detector = scintillator(60, 30).replace(response_unit="cm2")
    counts = np.round(detector.response @ (1e4 * SHAPES["fission"](detector.bin_centres)))
    shown = present(unsmear.unfold(detector, {"counts": counts}), RECORD)
    assert shown.key_figures[0].title == "H*(10) from 0.8 MeV up to 12 MeV"


@pytest.mark.parametrize("name", ["gsf", "fermilab", "lanl"])
def test_the_high_energy_prior_holds_the_whole_dose(name):
    detector, truth, measurement = hard_field(name)
    dose = unsmear.unfold(name, measurement, prior="high_energy").integrals["h10"]
    assert dose.energy_range is None
    assert holds(dose, dose_of(detector, truth))


@pytest.mark.parametrize("name", ["ptb", "eurados"])
def test_a_table_that_stops_short_of_high_energies_is_refused_for_them(name):
    with pytest.raises(InputError, match="table stops at"):
        unsmear.unfold(name, {"counts": sphere_case(name)[2]}, prior="high_energy")


@pytest.mark.parametrize("own_grid", [False, True])
def test_fast_neutrons_of_a_start_beyond_the_table_are_refused_and_not_dropped(own_grid):
    detector, truth, _ = hard_field("ptb")
    start = {"values": truth, "edges": detector.bin_edges, "energy_unit": "MeV"}
    name = "eurados" if own_grid else "ptb"
    with pytest.raises(InputError, match=r"of its fast neutrons above 2[02.]"):
        unsmear.unfold(name, {"counts": sphere_case(name)[2]}, initial_spectrum=start)
    result = unsmear.unfold(
        "gsf", hard_field("gsf")[2], initial_spectrum=start, prior="high_energy"
    )
    assert holds(result.integrals["h10"], dose_of(detector, truth))


def test_a_prior_that_cannot_apply_is_refused():
    with pytest.raises(InputError, match="take 'auto' or 'smooth'"):
        unsmear.unfold(
            {"response": np.eye(2), "edges": [0, 1, 2]}, {"counts": [9, 9]}, prior="workplace"
        )
    with pytest.raises(InputError, match="published"):
        unsmear.unfold("gsf", {"counts": 100}, prior="broad", recipe="published")


def test_the_data_move_the_families_weights_and_a_named_family_narrows_the_interval():
    detector, truth, counts = sphere_case("ptb")
    auto, named = (
        unsmear.unfold("ptb", {"counts": counts}, prior=p) for p in ("auto", "workplace")
    )
    assert width(named.integrals["h10"]) < 0.98 * width(auto.integrals["h10"])
    generator = np.round(detector.response @ (truth + truth.sum() * line(detector.bin_edges, 14)))
    assert unsmear.unfold("ptb", {"counts": generator}).prior["generator"] > 0.9
    assert auto.prior["workplace"] > 0.3


@pytest.mark.parametrize("family", list(sources()), ids=lambda family: family.name)
def test_the_fields_of_generators_and_targets_are_held(family):
    found = figures(scores(family, 0, 60))
    assert found.ok > 0.85
    assert min(found.dose_held, found.bins_held, found.bounds_held) >= 0.8


def test_a_line_where_the_dose_curve_bends_is_held_by_the_interval_and_the_bounds():
    random, held = np.random.default_rng(0), []
    for trial in (exact_line(unsmear.sphere_set("ptb"), 1.2, random) for _ in range(20)):
        dose = trial.run()[1].integrals["h10"]
        held.append([holds(dose, trial.dose), dose.bounds_low <= trial.dose <= dose.bounds_high])
        assert dose.budget["resolution"] > 0.1
    assert np.mean(held, axis=0).min() >= 0.7


def test_the_place_inside_a_bin_leaves_the_total_and_the_edges_of_a_group_alone():
    detector = unsmear.sphere_set("ptb")
    counts = np.round(1e4 * detector.response @ line(detector.bin_edges, 1))
    low, high = detector.bin_edges[np.searchsorted(detector.bin_edges, 1) + np.array([-1, 0])]
    result = unsmear.unfold(detector, {"counts": counts}, energy_groups={"line": (low, high)})
    index, group = result.spectrum.argmax(), result.groups["line"]["total"]
    assert group.standard_uncertainty == pytest.approx(result.bootstrap_std[index], rel=0.01)
    total = result.integrals["total"].standard_uncertainty
    assert total == pytest.approx(result.covariance().sum() ** 0.5, rel=0.01)


def test_a_stated_uncertainty_is_taken_at_its_word():
    detector, truth, counts = sphere_case("eurados")
    wrong = truth * np.where(detector.energies > 0.1, 3, 1)

    def unfold(values, **stated):
        start = {"values": values / 1e9, **stated}
        return unsmear.unfold(detector, {"counts": counts}, initial_spectrum=start)

    tight, hinted = unfold(truth, uncertainty=0.01), unfold(truth)
    # The shape is known, so the dose has the error of the mean of 13 spheres.
    assert width(tight.integrals["h10"]) == pytest.approx(3.92 * 0.031 / 13**0.5, rel=0.1)
    assert width(hinted.integrals["h10"]) > 2 * width(tight.integrals["h10"])
    assert unfold(wrong, uncertainty=0.05).verdict == "poor_fit"
    assert unfold(wrong).verdict == unfold(wrong, uncertainty=0.9).verdict == "ok"
    noisy = unfold(truth, statistical_uncertainty=0.8)
    assert noisy.bootstrap_std.sum() > 1.2 * hinted.bootstrap_std.sum()


def test_a_start_outside_the_bins_is_named():
    detector = {"response": 0.9 * np.eye(3), "edges": [1, 2, 3, 4]}
    start = {"edges": [0, 4], "values": [8]}
    result = unsmear.unfold(detector, {"counts": [90, 90, 90]}, initial_spectrum=start)
    assert "initial_spectrum_beyond_axis" in codes(result)
    assert any(note.message.startswith("25% of") for note in result.assumptions)


def test_a_steep_smooth_flank_is_not_fitted_as_a_cliff():
    problem = standard_problems.PROBLEMS["testUnfold1"]
    requests = (standard_problems.trial(problem, seed) for seed in range(3))
    results = (unsmear.unfold(**request, method="entropy-mise") for request in requests)
    assert np.mean([standard_problems.score(problem, result)[0] for result in results]) < 6e-3
