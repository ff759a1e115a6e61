"""The paper's usage example and other people's measurements, through HTTP."""

import numpy as np
import pytest

import unsmear
from tests.fields import USAGE_RATES, width
from unsmear_client import Client


@pytest.fixture
def client(server):
    with Client(server.url, server.key) as opened:
        yield opened


@pytest.mark.parametrize("auto_params", [False, True])
def test_the_usage_example_folds_back(client, auto_params):
    result = client.unfold("gsf", {"rates": USAGE_RATES}, auto_params=auto_params, random_state=1)
    gsf = unsmear.sphere_set("gsf")
    rows = [gsf.channels.index(name) for name in USAGE_RATES]
    np.testing.assert_allclose(
        gsf.response[rows] @ result.spectrum, [*USAGE_RATES.values()], rtol=0.06
    )
    total = result.integrals["total"]
    assert total.ci_low < total.value < total.ci_high
    assert width(total) < 0.5


@pytest.mark.parametrize("name", ["stat_100_phs_01.phs", "phs_01.phs"])
def test_a_measured_am_be_spectrum_has_its_known_figures(client, samples, name):
    detector = client.upload("detector", samples / "lbnl-ambe" / "smearedResp_01_250.rsp")["id"]
    measurement = client.upload("measurement", samples / "lbnl-ambe" / name)["id"]
    result = client.unfold(detector, measurement, measured_range=(0.16, None), random_state=1)
    assert result.verdict == "ok"
    assert 0.8 < result.fit.chi2 / len(result.fit.channels) < 1.3
    assert result.integrals["total"].value == pytest.approx(1.8e5, rel=0.1)
    assert result.integrals["mean_energy"].value == pytest.approx(4, abs=0.2)
    assert "h10" not in result.integrals


@pytest.mark.parametrize("run", ["filtered", "unfiltered"])
def test_reactor_beam_runs_fit_with_their_background(client, samples, run):
    folder, columns = (
        samples / "ksu-spheres",
        "sphere,upper energy (MeV),response (cm2),relative error",
    )
    detector = client.upload(
        "detector", folder / "nebp_response_functions.txt", columns=columns, particle="neutron"
    )
    counts, floor = (
        np.loadtxt(folder / f"2_{name}.txt", skiprows=2)
        for name in (f"responses_{run}", "background")
    )
    measurement = {
        "counts": counts,
        "live_time": 300,
        "background": {"counts": floor, "live_time": 300},
    }
    result = client.unfold(detector["id"], measurement, random_state=1)
    assert result.verdict == "ok"
    np.testing.assert_allclose(result.fit.expected, counts, rtol=0.06)
