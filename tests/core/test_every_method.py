"""What every registered method does, in every recipe. A new method is tested here unasked."""

import json
import subprocess
import sys
from functools import cache
from typing import get_args

import numpy as np
import pytest

import unsmear
from unsmear import InputError, exports
from unsmear.foundation.packing import pack, unpack
from unsmear.inference.budget import SOURCES
from unsmear.inputs.options import Recipe
from unsmear.inputs.request import UnfoldingRequest
from unsmear.methods.registry import METHODS, UNFOLDING_METHODS, parse_request, parse_result, plan
from unsmear.methods.task import ignore_progress

GSF = unsmear.sphere_set("gsf")
LETHARGY = np.log(GSF.bin_centres)
FIELD = 2e3 * (np.exp(-0.5 * LETHARGY**2) + 0.3 * np.exp(-0.5 * (LETHARGY + 17) ** 2) + 0.03)
BLUR = np.exp(-0.5 * ((np.linspace(0, 1, 40)[:, None] - np.linspace(0, 1, 12)) / 0.06) ** 2)
SCENES = {
    "spheres": (GSF.replace(channels=None), FIELD * (LETHARGY < 2)),
    "spectrometer": (
        unsmear.Detector(
            response=BLUR, edges=np.arange(13), energy_unit="MeV", response_unit="cm2"
        ),
        300 * np.exp(-np.arange(12) / 4) + 150 * np.exp(-0.5 * (np.arange(12) - 7) ** 2),
    ),
}


def cases(methods):
    """A method that makes a detector has one case."""
    found = []
    for name, method in methods.items():
        if issubclass(method.request, UnfoldingRequest):
            found += [(name, recipe, scene) for recipe in get_args(Recipe) for scene in SCENES]
        else:
            measured = "measurement" in method.request.model_fields
            found.append((name, None, "known field" if measured else "simulation"))
    return pytest.mark.parametrize("case", found, ids=lambda case: "-".join(filter(None, case)))


every_method, every_unfolding = cases(METHODS), cases(UNFOLDING_METHODS)


def request_for(case, *, seconds=1.0, area=1.0, kev=False, shuffled=False, **options):
    method, recipe, scene = case
    random = np.random.default_rng(1)
    if scene == "simulation":
        truth = random.exponential(size=3000)
        simulation = {"truth": truth, "measured": random.normal(truth, 0.2)}
        return {"method": method, "simulation": simulation}
    if scene == "known field":
        inputs = {"detector": GSF, "measurement": {"counts": random.poisson(GSF.response @ FIELD)}}
        return {"method": method, **inputs, "options": {"initial_spectrum": FIELD}}
    detector, truth = SCENES[scene]
    counts = random.poisson(detector.response @ truth)
    order = random.permutation(len(counts)) if shuffled else slice(None)
    detector = detector.replace(
        response=detector.response[order] * area,
        edges=None,
        energies=detector.bin_centres * (1000 if kev else 1),
        energy_unit="keV" if kev else "MeV",
    )
    options = {"recipe": recipe, "n_bootstrap": 200, "random_state": 7} | options
    measurement = {"counts": counts[order], "live_time": seconds}
    request = {"method": method, "detector": detector, "measurement": measurement}
    try:
        plan(parse_request(request | {"options": options}))
    except InputError as error:
        if error.field != "options.initial_spectrum":
            raise
        options["initial_spectrum"] = truth / (seconds * area)
    return request | {"options": options}


@cache
def result_of(case, **changes):
    return unsmear.run(request_for(case, **changes))


def assert_close(found, wanted, share):
    np.testing.assert_allclose(found, wanted, rtol=share, atol=share * wanted.max())


@every_unfolding
@pytest.mark.parametrize("units", [{"seconds": 1e6}, {"area": 1e-6}, {"kev": True}], ids=str)
def test_units_change_nothing_but_the_scale(case, units):
    plain, scaled = result_of(case), result_of(case, **units)
    factor = units.get("seconds", 1) * units.get("area", 1)
    assert_close(scaled.spectrum * factor, plain.spectrum, 1e-4)
    assert scaled.fit.chi2 == pytest.approx(plain.fit.chi2, rel=1e-3)
    if plain.ci_high is not None:
        assert_close(scaled.ci_high * factor, plain.ci_high, 1e-3)


@every_unfolding
def test_the_order_of_the_channels_does_not_matter(case):
    """An estimate that rests on random draws may move as it does with another seed."""
    plain, shuffled = result_of(case), result_of(case, shuffled=True)
    reseeded = [result_of(case, random_state=seed).spectrum for seed in (8, 9, 10)]
    scatter = np.abs(reseeded - plain.spectrum).max() / plain.spectrum.max()
    assert_close(shuffled.spectrum, plain.spectrum, 1e-4 + 2 * scatter)
    assert shuffled.verdict == plain.verdict


@every_method
def test_a_seed_repeats(case):
    assert unsmear.run(request_for(case)) == result_of(case)


@every_method
def test_steps_survive_packing_and_run_anywhere_in_any_order(case):
    """Each step is planned anew from the resolved request, which holds the seed that was drawn."""
    for replicates in (200, 2000, 8000, 32000):
        first = plan(parse_request(request_for(case, random_state=None, n_bootstrap=replicates)))
        if first.n_chunks != 1:
            break
    stored = first.request.to_bytes()
    fitter, replicator, finisher = (plan(parse_request(unpack(stored))) for _ in range(3))
    fitted = pack(fitter.fit(ignore_progress))
    chunks = [
        replicator.replicate(replicator.unpack_fitted(fitted), index, ignore_progress)
        for index in reversed(range(first.n_chunks))
    ]
    chunks = finisher.unpack_chunks(pack(chunks[::-1]))
    assert finisher.finish(finisher.unpack_fitted(fitted), chunks) == first.run()


@every_method
def test_a_result_is_finite_and_reads_back(case):
    result = result_of(case)
    json.dumps(result.model_dump(), default=np.ndarray.tolist, allow_nan=False)
    assert result.method == case[0]
    assert parse_result(result.to_bytes()) == result


@every_unfolding
def test_a_budget_has_only_sources_that_the_reference_explains(case):
    for integral in result_of(case).integrals.values():
        assert (integral.budget or {}).keys() <= SOURCES.keys()


@pytest.mark.parametrize("method", UNFOLDING_METHODS)
@pytest.mark.parametrize("setting", [("calibrated", "spheres"), ("published", "spectrometer")])
def test_every_export_works(method, setting):
    result = result_of((method, *setting))
    files = {kind: exports.render(result, kind, exports.Record()) for kind in exports.MEDIA_TYPES}
    assert json.loads(files["json"])["spectrum"] == result.spectrum.tolist()
    assert result.method in files["csv"].decode()
    assert files["pdf"].startswith(b"%PDF")
    assert files["png"].startswith(b"\x89PNG")


def test_the_models_need_no_slow_library():
    script = "import sys, unsmear.methods.registry, unsmear.results.assembly; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    slow = {"numba", "sklearn", "matplotlib", "scipy.special", "scipy.linalg", "scipy.sparse"}
    assert loaded & slow == set()


@every_unfolding
def test_a_bin_without_any_content_has_an_interval_of_exactly_zero(case):
    result = result_of(case)
    if result.ci_high is not None:
        assert not ((result.ci_high > 0) & (result.ci_high < 1e-140)).any()


@pytest.mark.parametrize("recipe", get_args(Recipe))
@pytest.mark.parametrize("method", UNFOLDING_METHODS)
def test_a_detectors_calibration_uncertainty_is_in_the_intervals_or_is_said_not_to_be(
    method, recipe
):
    request = request_for((method, recipe, "spheres"))
    request["detector"] = request["detector"].replace(calibration_uncertainty=0.3)
    result = unsmear.run(request)
    total = result.integrals["total"]
    is_left_out = any("'calibration_uncertainty'" in note.message for note in result.assumptions)
    assert is_left_out == ((method, recipe) == ("mlem-bs", "published"))
    if total.standard_uncertainty is not None:
        assert (total.standard_uncertainty < 0.2 * total.value) == is_left_out
