"""What a result says, before any renderer draws it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.exports.results import RECORD, made_up, with_everything
from unsmear import unfold
from unsmear.results.blocks import Chart, Correlations, Note, Table, Views
from unsmear.results.presentation import present
from unsmear.results.presentation.overlay import overlay
from unsmear.results.presentation.verdict import VERDICTS


@given(
    st.lists(st.just(0) | st.floats(1e-70, 1e70), min_size=1, max_size=8),
    st.sets(st.integers(0, 7)),
    st.sampled_from(list(VERDICTS)),
    st.booleans(),
    st.booleans(),
)
def test_every_view_has_axes_that_hold_its_peak(contents, unmeasured, verdict, lethargy, intervals):
    size, contents = len(contents), np.array(contents, dtype=float)
    band = {"ci_low": contents / 2, "ci_high": contents * 2} if intervals else {}
    result = made_up(
        size,
        lethargy=lethargy,
        intervals=intervals,
        spectrum=contents,
        verdict=verdict,
        unconstrained_bins=sorted(unmeasured & set(range(size))),
        **band,
    )
    drawn = present(result, RECORD).blocks("spectrum", Views)
    assert len(drawn) == (intervals or verdict != "upper_limit")
    for chart in (chart for views in drawn for chart in views.charts.values()):
        for scale in filter(None, [chart.x, chart.y, chart.other_y]):
            low, high = scale.limits
            assert (0 if scale.spacing == "log" else -np.inf) < low < high < np.inf
        assert np.nanmax(chart.series[0].y, initial=0) <= chart.y.limits[1]


def test_the_most_bins_come_as_excerpts_until_they_are_asked_for():
    result = made_up(10_000, lethargy=False)
    shown = present(result, RECORD)
    assert len(shown.to_json()) < 3e6
    assert shown.blocks("spectrum", Table)[0].rows == []
    (table,) = present(result, RECORD, "spectrum").blocks("spectrum", Table)
    assert (len(table.rows), table.excerpt) == (10_000, None)
    (matrix,) = shown.blocks("diagnostics", Correlations)
    factor = result.covariance_factor[:, matrix.places.astype(int)]
    factor = factor / np.linalg.norm(factor, axis=0)
    np.testing.assert_allclose(matrix.values, factor.T @ factor, atol=0.00501)


def test_a_bin_that_is_not_measured_is_null_in_the_json():
    tree = json.loads(present(made_up(3, unconstrained_bins=[1]), RECORD).to_json())
    chart = tree["sections"]["spectrum"]["blocks"][0]["charts"]["Per bin"]
    assert [value is None for value in chart["series"][0]["y"]] == [False, True, False]
    assert chart["gaps"]["Not measured"] == [pytest.approx([1e-5, 1e-1])]


def test_k_s_is_drawn_unless_it_never_changed():
    result = made_up()
    (chart,) = present(result, RECORD).blocks("diagnostics", Chart)
    np.testing.assert_array_equal(chart.series[0].y, result.diagnostics.ks_history)
    flat = result.replace(diagnostics=result.diagnostics.replace(ks_history=[1.001, 1, 1]))
    assert present(flat, RECORD).blocks("diagnostics", Chart) == []


def test_an_overlay_puts_both_spectra_in_the_first_ones_energy_unit():
    a = made_up()
    b = a.replace(edges=a.edges * 1000, energy_unit="keV")
    (views,) = overlay(a, b, RECORD, RECORD).blocks("spectra", Views)
    for chart in views.charts.values():
        first, second = chart.series
        np.testing.assert_allclose([*second.x, *second.y], [*first.x, *first.y])


def test_spectra_in_different_units_are_overlaid_by_shape():
    a = made_up()
    shown = overlay(a, a.replace(unit="counts", spectrum=600 * a.spectrum), RECORD, RECORD)
    assert "The units differ" in shown.blocks("spectra", Note)[0].text
    curves = shown.blocks("spectra", Views)[0].charts["Per bin"].series
    assert [curve.y.sum() for curve in curves] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("other", "cause"),
    [(made_up(dimensions=2), "different cells"), (made_up(energy_unit=None), "energy unit")],
)
def test_spectra_without_a_common_axis_are_compared_by_their_integrals_alone(other, cause):
    shown = overlay(made_up(), other, RECORD, RECORD)
    (note,) = shown.sections["spectra"].blocks
    assert cause in note.text
    dose = "3.60 µSv/h\n3.24 to 4.32"
    assert shown.blocks("ratios", Table)[0].rows[0] == ["H*(10)", dose, dose, "1.00"]


def test_an_upper_limit_has_no_ratio():
    shown = overlay(made_up(), made_up(verdict="upper_limit"), RECORD, RECORD)
    assert {row[-1] for row in shown.blocks("ratios", Table)[0].rows} == {"–"}
    assert shown.banners[0].headline.startswith("B · UPPER LIMIT")


FULL = with_everything(made_up(6))


def test_the_ratio_panel_divides_by_the_baseline_at_the_same_total():
    (views,) = present(FULL, RECORD).blocks("spectrum", Views)
    for chart in views.charts.values():
        ratio = chart.below.series[0]
        np.testing.assert_allclose(ratio.y, FULL.spectrum / FULL.spectrum.mean())
        np.testing.assert_allclose(ratio.y, chart.series[0].y / chart.series[1].y)
        np.testing.assert_allclose(ratio.interval[1], 1.4 * ratio.y)
    same = FULL.replace(baseline={"source": "initial_spectrum", "spectrum": 2 * FULL.spectrum})
    assert present(same, RECORD).blocks("spectrum", Views)[0].charts["Per bin"].below is None


def test_the_baseline_is_the_callers_spectrum_or_else_the_simulations():
    rng = np.random.default_rng(1)
    truth = rng.uniform(0, 3, 3000)
    inputs = {"simulation": {"truth": truth, "measured": truth}, "measurement": {"events": truth}}
    options = {"true_edges": [0, 1, 2, 3], "bootstrap_ci": False, "random_state": 1}
    baseline = unfold(**inputs, **options).baseline
    assert baseline.spectrum.tolist() == np.bincount(truth.astype(int)).tolist()
    baseline = unfold(**inputs, **options, initial_spectrum=[3, 2, 1]).baseline
    assert (baseline.source, baseline.spectrum.tolist()) == ("initial_spectrum", [3, 2, 1])


def test_cross_checks_stand_side_by_side():
    shown = present(FULL, RECORD)
    (table,), (views,) = (shown.blocks("cross_checks", kind) for kind in (Table, Views))
    assert table.headings[1] == "H*(10) (µSv/h)"
    assert [[row[0], row[1].split()[0], *row[-3:]] for row in table.rows] == [
        ["MLEM-BS", "3.60", "1.000", "7.25", "Acceptable fit"],
        ["GRAVEL", "3.96", "1.100", "9.50", "Acceptable fit"],
        ["MAXED †", "3.96", "1.100", "9.50", "Poor fit"],
    ]
    own, gravel, maxed = views.charts["Per bin"].series
    np.testing.assert_allclose(gravel.y, 1.1 * own.y)
    assert gravel.colour != maxed.colour


def test_groups_and_checks_are_listed():
    shown = present(FULL, RECORD)
    dose = ["fast: H*(10)", "3.60", "0.25", "0.50", "3.24 to 4.32", "µSv/h"]
    assert shown.blocks("groups", Table)[0].rows[0] == dose
    assert [row[-1] for row in shown.blocks("checks", Table)[0].rows] == ["FAILED", "passed"]
    closure, migration = shown.blocks("checks", Chart)
    np.testing.assert_allclose(closure.series[0].y, 1.02)
    assert {each.name: each.y[0] for each in migration.series} == {"Purity": 0.6, "Stability": 0.7}


def test_bounds_are_rounded_outwards_and_a_source_keeps_its_users_name():
    dose = (
        made_up()
        .integrals["h10"]
        .replace(bounds_low=802.7, bounds_high=1300.1, budget={"JES_up": 1})
    )
    shown = present(made_up(integrals={"h10": dose}), RECORD)
    assert shown.blocks("bounds", Table)[0].rows == [["H*(10)", "2.88", "4.69", "µSv/h"]]
    assert shown.blocks("budget", Table)[0].rows[0] == ["JES_up", "0.25 (100%)"]


def test_every_candidate_of_a_scan_is_drawn():
    candidates = [
        {
            "n_basis": n,
            "beta_relative": beta,
            "beta_effective": 0,
            "iterations": 9,
            "ks_final": n + beta,
        }
        for n in (16, 8, 12)
        for beta in (0, 0.1)
    ]
    selection = {"chosen": candidates[2], "candidates": candidates}
    result = made_up()
    result = result.replace(diagnostics=result.diagnostics.replace(auto_selection=selection))
    chart = present(result, RECORD).blocks("diagnostics", Chart)[1]
    assert chart.x.labels == ["8", "12", "16"]
    assert {each.name: each.y.tolist() for each in chart.series} == {
        "Relative β: 0": [8, 12, 16],
        "Relative β: 0.1": [8.1, 12.1, 16.1],
        "Chosen": [8],
    }


def test_a_value_ends_at_the_last_digit_of_its_two_digit_expanded_uncertainty():
    figures = {"value": 15.13, "standard_uncertainty": 6.84, "ci_low": 1.2, "ci_high": 28.1}
    shown = present(made_up(integrals={"total": figures | {"unit": "counts"}}), RECORD)
    (table,) = shown.blocks("integrals", Table)
    assert table.rows == [["Total", "15", "6.8", "14", "1 to 28", "counts"]]


def test_a_variation_is_fitted_in_standard_deviations_and_any_other_nuisance_in_percent():
    nuisances = {
        "gain": {"value": -0.0123, "uncertainty": 0.004},
        "JES": {"value": 0.413, "uncertainty": 0.9, "unit": "sigma"},
    }
    (table,) = present(made_up(nuisances=nuisances), RECORD).blocks("bounds", Table)
    assert table.rows == [["Gain", "−1.23%", "0.40%"], ["JES", "0.41 σ", "0.90 σ"]]
