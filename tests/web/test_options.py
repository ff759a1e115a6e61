"""Every option is set through the page, arrives as it was meant, and comes back to be edited."""

import json

import numpy as np
import pytest

from tests.web.steps import COUNTS, choose_detector, drop, follow, go, open_way, press, sent
from unsmear.inputs.reference_fields import reference_field
from unsmear.methods.registry import METHODS

expect = pytest.importorskip("playwright.sync_api").expect


def field(name):
    return json.loads(reference_field(name).to_json())


CURVE = {"energies": [1e-9, 1000], "values": [2, 3], "unit": None, "energy_unit": "MeV"}
# Options that go together, by the job's method and input: what is entered, and what that means.
JOBS = [
    ("mlem-bs", "spheres", {
        "prior": ("Neutron generator: lines", "generator"),
        "calibration_factor": ("1,025", 1.025),
        "calibration_uncertainty": ("2,5", 0.025),
        "response_uncertainty": (str(np.repeat([2.0, 3.0], 5)), [0.02] * 5 + [0.03] * 5),
        "ci_alpha": ("68,27", 0.3173),
        "random_state": (str(2**64 - 1), 2**64 - 1),
        "true_range": (("", "20"), [None, 20]),
        "channel_range": (("0", "8"), [0, 8]),
        "energy_groups": (("fast", "0,1", ""), {"fast": [0.1, None]}),
        "normalize": (True, True),
        "weighting_curves": ("energy (MeV),k\n1e-9,2\n1000,3\n", {"k": CURVE}),
    }),
    ("mlem-bs", "spheres", {
        "recipe": ("As published", "published"),
        "bootstrap_ci": (False, False),
        "auto_params": (True, True),
        "n_basis_grid": ("6; 8", [6, 8]),
        "beta_relative_grid": ("array([0.  , 0.01])", [0, 0.01]),
        "spline_order": ("3", 3),
        "knot_spacing": ("Log", "log"),
        "max_iterations": ("1 200", 1200),
        "tolerance": ("1e-4", 1e-4),
        "ks_patience": ("none", None),
        "initial_spectrum": ("Am-Be", field("Am-Be")),
    }),
    ("mlem-bs", "events", {
        "n_basis": ("4", 4),
        "beta": ("0,5", 0.5),
        "n_bootstrap": ("20", 20),
        "true_edges": ("0 1 2 2,5 3", [0, 1, 2, 2.5, 3]),
        "measured_edges": ("0, 0.5, 1, 2, 3.2", [0, 0.5, 1, 2, 3.2]),
        "measured_range": (("0,5", ""), [0.5, None]),
        "gain_uncertainty": ("1", 0.01),
        "resolution_uncertainty": ("10 %", 0.1),
        "fake_uncertainty": ("20", 0.2),
    }),
    ("mlem-bs", "spheres", {"beta_relative": ("1e-3", 1e-3), "cross_check": (True, True)}),
    ("gravel", "spheres", {"fitted_start": ("No", False), "chi2_per_channel": ("1,125", 1.125)}),
    ("tikhonov", "events", {
        "penalty": ("Slope", "slope"),
        "criterion": ("Global correlation", "global_correlation"),
        "checks": ("No", False),
        "smearing": ("Yes", True),
        "n_true_bins": ("3", 3),
    }),
    ("entropy-mise", "events", {
        "regularization_grid": ("1 10 100", [1, 10, 100]),
        "pilot_regularization": ("5", 5),
        "n_true_bins": ("3", 3),
        "n_measured_bins": ("5", 5),
        "identification": ("Impulses", "impulses"),
    }),
    ("entropy-mise", "events", {"regularization": ("2,5", 2.5)}),
    ("calibration", "spheres", {
        "initial_spectrum": ("Cf-252", field("Cf-252")),
        "fluence_rate": ("1.234,5", 1234.5),
    }),
]  # fmt: skip


def test_no_option_is_left_out_below():
    models = (method.request.model_fields["options"].annotation for method in METHODS.values())
    declared = {name for model in models for name in model.model_fields}
    assert {name for *_, options in JOBS for name in options} == declared


def enter(page, name, entry):
    control = page.locator(f'[data-place="options.{name}"]')
    if name == "initial_spectrum":
        page.get_by_role("radio", name="Choose").last.click()
    elif name == "energy_groups":
        press(page, "Add a group")
    if name == "weighting_curves":
        page.get_by_role("radiogroup", name="Weighting curves").get_by_label("Files").click()
        drop(page, "Field and method", "curve.csv", entry)
    elif isinstance(entry, bool):
        control.set_checked(entry)
    elif isinstance(entry, tuple):
        for place, text in enumerate(entry):
            control.locator("..").locator("input").nth(place).fill(text)
    elif control.evaluate("control => control.matches('select')"):
        control.select_option(label=entry)
    else:
        control.fill(entry)


def test_each_option_arrives_as_it_was_entered_and_again_when_the_job_is_repeated(page, project):
    def stored(plural, **fields):
        return project.post(f"/v1/{plural}", json=fields).raise_for_status().json()["id"]

    truth = np.linspace(0, 3, 300)
    measured = (truth + 0.1 * np.sin(40 * truth) + 0.1).tolist()
    inputs = {
        "spheres": ("gsf", stored("measurements", counts=COUNTS, live_time=600)),
        "events": (
            stored("simulations", truth=truth.tolist(), measured=measured),
            stored("measurements", events=measured[::2]),
        ),
    }
    for method, kind, options in JOBS:
        detector, measurement = inputs[kind]
        go(page, "#/")
        press(page, "Clear the form")
        choose_detector(page, detector)
        open_way(page, "Measurement", "Stored").get_by_role("combobox").select_option(measurement)
        if method == "calibration":
            page.get_by_role("radio", name="Calibration").click()
        else:
            page.get_by_label("Method", exact=True).select_option(method)
        page.locator("details").evaluate_all("folds => folds.forEach((fold) => fold.open = true)")
        for name, (entry, _) in options.items():
            enter(page, name, entry)
        button = "Calibrate" if method == "calibration" else "Unfold"
        request = sent(page, project, button)
        meant = {name: value for name, (_, value) in options.items()}
        assert {name: request["options"][name] for name in options} == meant
        follow(page, "Edit and run again")
        page.get_by_text("This is a copy of").wait_for()
        for name in {"n_basis", "spline_order", "identification"} - set(options):
            filled = page.locator(f'[data-place="options.{name}"]')
            assert not any(control.input_value() for control in filled.all())
        assert sent(page, project, button) == request
