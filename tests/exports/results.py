"""Results of every shape that an export must cope with, made up so that no test waits for a fit."""

from datetime import UTC, datetime

import numpy as np

from unsmear.exports import Record
from unsmear.methods.mlem.models import MlemResult

HOSTILE = [
    "<script>alert(1)</script>",
    "<b>bold",
    "$x$ and $\\frac{$",
    "=1+1",
    "Zürich Ωμέγα Дубна",
]
RECORD = Record(
    job_id="0193f2c7a1",
    labels={f"key{index}": text for index, text in enumerate(HOSTILE)},
    created_at=datetime(2026, 3, 4, 9, 30, tzinfo=UTC),
    ended_at=datetime(2026, 3, 4, 9, 31, tzinfo=UTC),
    options={"n_bootstrap": 500, "measured_range": [0.16, None], "initial_spectrum": [1.0] * 60},
)
BUDGET = {"counting": 0.125, "response": 0.875}


def made_up(n_bins=60, n_channels=10, *, lethargy=True, intervals=True, dimensions=1, **changes):
    rng = np.random.default_rng(1)
    spectrum = 1 + 40 * np.exp(-(np.linspace(-6, 2, n_bins) ** 2))
    expected = 1e4 * np.exp(-np.linspace(0, 2 if n_channels < 50 else 8, n_channels))
    measured = rng.poisson(expected).astype(float)
    named = n_channels < 50

    def integral(value, unit):
        band = {"ci_low": 0.9 * value, "ci_high": 1.2 * value, "budget": BUDGET}
        band |= {"standard_uncertainty": 0.07 * value}
        return {"value": value, "unit": unit} | (band if intervals else {})

    fields = {
        "recipe": "calibrated",
        "verdict": "ok",
        "spectrum": spectrum,
        "unit": "1/(cm2 s)",
        "ci_alpha": 0.05,
        "fit": {
            "channels": [f"{i + 2}in" if named else i for i in range(n_channels)],
            "measured": measured,
            "expected": expected,
            "residuals": measured - expected,
            "uncertainties": np.sqrt(expected),
            "chi2": 7.25,
            "degrees_of_freedom": 5.5,
            "p_value": 0.25,
            "acceptable": changes.get("verdict") != "poor_fit",
        },
        "integrals": {
            "total": integral(spectrum.sum(), "1/(cm2 s)"),
            "mean_energy": integral(1.234, "MeV"),
            "h10": integral(1000.0, "pSv/s"),
        },
        "assumptions": [{"code": "neutron_prior", "message": "A prior for neutrons was used."}],
        "provenance": {
            "version": "9.8.7",
            "seed": 424242,
            "input_hashes": {"detector": "ab" * 32, "measurement": "cd" * 32},
            "input_names": {"detector": "gsf"},
            "input_files": {"measurement": [{"name": "run 7.csv", "sha256": "ef" * 32}]},
        },
        "diagnostics": {
            "coefficients": [1.0, 2.0],
            "interior_knots": [],
            "n_basis": 2,
            "beta_effective": 0.0,
            "iterations": 99,
            "best_iteration": 80,
            "stop_reason": "explained",
            "ks_history": 50 / np.arange(1, 101),
            "ks_final": 0.6,
            "chi2_pearson": 11.0,
        },
    }
    if dimensions > 1:
        fields |= {"centroids": rng.random((n_bins, dimensions)), "volumes": np.full(n_bins, 0.5)}
    else:
        edges = np.geomspace(1e-9, 1e3, n_bins + 1) if lethargy else np.linspace(0, 20, n_bins + 1)
        fields |= {"edges": edges, "energy_unit": "MeV"}
    if intervals:
        fields |= {
            "ci_low": 0.7 * spectrum,
            "ci_high": 1.4 * spectrum,
            "bootstrap_mean": spectrum,
            "bootstrap_std": 0.15 * spectrum,
            "covariance_factor": rng.normal(size=(50, n_bins)).cumsum(axis=1),
        }
    return MlemResult.parse(fields | changes)


def with_fit(result, **changes):
    return result.replace(fit=result.fit.replace(**changes))


def with_everything(result):
    """With named sources, groups, cross-checks, checks and a spectrum to compare with."""
    size, spectrum, rows = len(result.spectrum), result.spectrum, result.covariance_factor
    higher = {
        name: each.replace(value=1.1 * each.value, budget=None)
        for name, each in result.integrals.items()
    }
    check = {"verdict": "ok", "spectrum": 1.1 * spectrum, "integrals": higher, "chi2": 9.5}
    return result.replace(
        shifts={"JES": rows[:1], "=a/b;1": rows[1:3], "=a:b;1": rows[3:4]},
        groups={"fast": {name: result.integrals[name] for name in ("total", "h10")}},
        cross_checks={
            "gravel": check | {"title": "GRAVEL", "from_posterior": False},
            "maxed": check | {"title": "MAXED", "from_posterior": True, "verdict": "poor_fit"},
        },
        checks={
            "closure": {
                "truth": spectrum,
                "unfolded": 1.02 * spectrum,
                "largest_pull": 1.4,
                "passed": False,
            },
            "bottom_line": {"measured_chi2": 12, "unfolded_chi2": 8, "passed": True},
            "purity": np.full(size, 0.6),
            "stability": np.full(size, 0.7),
        },
        smearing={"matrix": np.tri(size), "offset": 0.01 * spectrum},
        baseline={"source": "simulation", "spectrum": np.full(size, 50.0)},
    )
