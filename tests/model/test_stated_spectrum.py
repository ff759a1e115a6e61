"""A spectrum with a covariance is adjusted to the readings by least squares."""

import numpy as np
import pytest

import unsmear
from tests.fields import holds
from unsmear import InputError, formats

EDGES = np.geomspace(1e-9, 20, 41)
PLACES = np.log(EDGES[1:] * EDGES[:-1]) / 2
RESPONSE = np.array([np.exp(-(((PLACES - centre) / 2.5) ** 2)) for centre in range(-18, 3, 4)])
FOILS = {"response": RESPONSE, "edges": EDGES, "response_uncertainty": 0}
CALCULATED = 100 * (1 + 3 * np.exp(-(PLACES**2) / 4))
RELATIVE = 0.2**2 * np.exp(-np.abs(PLACES - PLACES[:, None]) / 3)
RATES = 1.7 * RESPONSE @ (CALCULATED * (1 + 0.15 * np.sin(PLACES / 3)))
ERRORS = np.outer(RATES, RATES) * 0.03**2 * 0.5 ** np.abs(np.arange(6) - np.arange(6)[:, None])


def adjusted(start, **options):
    measurement = {"rates": RATES, "covariance": ERRORS}
    return unsmear.unfold(FOILS, measurement, initial_spectrum=start, **options)


@pytest.mark.parametrize("method", ["mlem-bs", "entropy-mise"])
def test_it_equals_the_closed_form_after_normalising_the_calculation(method):
    scale, folded = 1.0, RESPONSE @ CALCULATED
    for _ in range(20):
        prior = RELATIVE * np.outer(CALCULATED, CALCULATED) * scale**2
        weights = np.linalg.inv(RESPONSE @ prior @ RESPONSE.T + ERRORS)
        scale = (folded @ weights @ RATES) / (folded @ weights @ folded)
    gain = prior @ RESPONSE.T @ weights
    spectrum = scale * CALCULATED + gain @ (RATES - scale * folded)
    of_scale = (CALCULATED - gain @ folded) / np.sqrt(folded @ weights @ folded)
    covariance = prior - gain @ RESPONSE @ prior + np.outer(of_scale, of_scale)

    detector = FOILS | {"response_unit": "cm2"}
    start = {"values": CALCULATED, "covariance": RELATIVE}
    measurement = {"rates": RATES, "covariance": ERRORS}
    result = unsmear.unfold(detector, measurement, method=method, initial_spectrum=start)
    assert result.verdict == "ok"
    assert result.bootstrap_mean == pytest.approx(spectrum, rel=1e-3)
    assert result.spectrum == pytest.approx(spectrum, rel=0.02)
    assert result.covariance() == pytest.approx(covariance, abs=0.02 * covariance.max())
    total = result.integrals["total"].standard_uncertainty
    assert total == pytest.approx(covariance.sum() ** 0.5, rel=0.01)


def test_a_diagonal_covariance_is_an_uncertainty_on_any_grid():
    start = {"edges": EDGES[::2], "values": CALCULATED[::2], "statistical_uncertainty": 0.1}
    stated = adjusted(start | {"uncertainty": 0.3})
    matrix = adjusted(start | {"covariance": 0.09 * np.eye(20)})
    assert matrix.spectrum == pytest.approx(stated.spectrum, rel=1e-6)
    assert matrix.ci_high == pytest.approx(stated.ci_high, rel=1e-6)


def test_correlations_that_were_printed_with_two_digits_are_taken():
    smooth = np.exp(-(((PLACES - PLACES[:, None]) / 6) ** 2))
    exact, printed = (
        adjusted({"values": CALCULATED, "covariance": 0.04 * each}).integrals["total"]
        for each in (smooth, smooth.round(2))
    )
    assert printed.ci_high == pytest.approx(exact.ci_high, rel=0.002)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"covariance": RELATIVE * np.outer(CALCULATED, CALCULATED)}, "is relative"),
        ({"covariance": RELATIVE[1:, 1:]}, "is 39 × 39, but there are 40 bins"),
        ({"covariance": np.tril(RELATIVE)}, "must be symmetric"),
        ({"covariance": RELATIVE, "uncertainty": 0.1}, "give only one"),
    ],
)
def test_a_bad_covariance_is_refused(fields, message):
    with pytest.raises(InputError, match=f"initial_spectrum.covariance: .*{message}"):
        adjusted({"values": CALCULATED} | fields)


def test_real_foils_agree_with_staysl(samples):
    def read(kind, name, **form):
        file = formats.File(name, (samples / "lbnl-foils" / name).read_bytes())
        return formats.read(kind, [file], form)

    detector = read("detector", "response.csv", particle="neutron", response_unit="cm2")
    rates, calculated = read("measurement", "rates.csv"), read("spectrum", "calculated.csv")
    hinted = unsmear.unfold(detector, rates, initial_spectrum=calculated)
    assert hinted.verdict == "ok"
    assert hinted.integrals["total"].value == pytest.approx(3.1e5, rel=0.05)
    # STAYSL too finds that the calculation, taken at its word, does not fit.
    stated = unsmear.unfold(detector, rates, initial_spectrum=calculated.replace(uncertainty=0.1))
    assert stated.verdict == "poor_fit"
    assert holds(stated.integrals["total"], 3.1e5)
