"""A short run of the validation. Its limits leave room for the luck of so few trials."""

import numpy as np
import pytest

import unsmear
from validation import exact
from validation.battery import checks, later, neutrons, particles, peaks, spectrometers
from validation.battery.scoring import Family, figures, scores
from validation.compendium import Compendium

OTHERS = [f for f in (*spectrometers.families(), *particles.families()) if "4,000" not in f.name]
both_methods = pytest.mark.parametrize("method", ["mlem-bs", "entropy-mise"])


@pytest.mark.parametrize("family", OTHERS, ids=lambda family: family.name)
def test_intervals_hold_in_each_family_of_spectrometers_and_histograms(family):
    found = figures(scores(family, 0, 10, n_bootstrap=50))
    assert found.ok >= 0.7
    assert found.total_held >= 0.6
    assert found.bins_held >= 0.85


@pytest.mark.parametrize("family", list(peaks.families()), ids=lambda family: family.name)
def test_the_bins_of_lines_and_narrow_peaks_are_held(family):
    found = figures(scores(family, 0, 4 if "600" in family.name else 8))
    assert found.ok >= 0.7
    assert found.bins_held >= (0.7 if "few" in family.name or "close" in family.name else 0.8)


@pytest.mark.parametrize("width", [0, 2])
def test_a_strong_peak_is_found_as_wide_as_it_is_under_a_blur_of_five_bins(width):
    detector = peaks.blurring(400, 400, 5)
    truth = 1000 + 1e6 * peaks.peak(400, 200.5, width)
    counts = np.random.default_rng(0).poisson(detector.response @ truth)
    result = unsmear.unfold(detector, {"counts": counts}, response_uncertainty=0)
    assert result.spectrum[199:202].sum() == pytest.approx(truth[199:202].sum(), rel=0.15)
    assert (np.abs(result.spectrum - truth) < 4 * result.bootstrap_std)[190:211].all()


@pytest.fixture(scope="module")
def compendium(samples):
    """With two folds in place of ten, since each needs its own fields for every detector."""
    whole = Compendium.read(samples / "compendium" / "spectra.csv")
    vars(whole)["folds"] = [fold % 2 for fold in whole.folds]
    return whole


def test_intervals_hold_in_each_family_of_neutron_fields(compendium):
    families = [f for f in neutrons.families(compendium) if "workplaces" not in f.name]
    found = {family.name: figures(scores(family, 0, 36)) for family in families}
    for name, each in found.items():
        assert min(each.dose_held, each.total_held, each.bins_held) >= 0.65, name
        assert each.bounds_held >= 0.85, name
    assert 0.9 < np.mean([each.dose_held for each in found.values()]) < 0.99
    assert np.mean([found[family.name].ok for family in families if family.correct]) > 0.96


@pytest.mark.parametrize("name", neutrons.SETS)
def test_workplace_doses_are_close_and_no_faulty_sphere_slips_a_wrong_one_through(compendium, name):
    rooms = neutrons.workplace_rooms(compendium, name)
    found = figures(scores(rooms.plain("workplaces"), 0))
    assert found.dose_error < 0.047
    assert found.dose_width < 0.29
    faulty = scores(neutrons.faulty(rooms, 2), 0)
    assert np.mean(faulty.ok * (faulty.dose_error > 0.4)) <= 0.025


@both_methods
def test_the_covariance_neither_rejects_the_truth_nor_outdoes_the_counts(method):
    random = np.random.default_rng(0)
    assert checks.truth_rejected(random, 60, method=method) <= 0.05
    assert checks.bottom_line(random, 20, method=method) < 1.1
    assert 0.9 < checks.errors_over_unregularised(random, 20, method=method) < 1.15


def test_gamma_lines_keep_their_areas():
    random = np.random.default_rng(0)
    assert checks.strong_line_error(random, 1, size=1000) < 0.02
    held, share = checks.weak_line_held(random, 12)
    assert held >= 0.75
    assert share > 0.5


def test_the_wide_peaks_of_a_gamma_scintillator_are_fitted_as_lines():
    found = scores(Family("Gamma", later.gamma_scintillator, 9), 1)
    assert found.ok.mean() > 0.6
    assert found.bins_held.mean() > 0.95


def test_the_fast_intervals_are_the_exact_samplers():
    for found in (*exact.spheres(300, 0, 300_000), *exact.histogram(30_000, 0, 1200)):
        assert found.gap < 0.12, found.name
