"""Tests of a method on the simulation that it unfolds with."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.inputs.binning_options import BinningOptions
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.request import BaseRequest
from unsmear.likelihood.lost_events import measured_events
from unsmear.likelihood.model import LEAST_VARIANCE, forward_model
from unsmear.likelihood.problem import Problem
from unsmear.likelihood.whole import WholeModel
from unsmear.methods.classic.posing import IGNORED, textbook_system
from unsmear.results.checks import BottomLine, Checks, Closure
from unsmear.results.result import Result
from unsmear.simulation.checks import closure_counts, purity_and_stability

# Of the largest. Directions with a smaller standard deviation are missing from a covariance.
_SINGULAR = 1e-6


def closure_of(problem: Problem, unfold: Callable[[BaseRequest], Result]) -> Closure | None:
    """``unfold`` runs a request like the problem's own. Several inputs share no simulation."""
    detector, options = problem.detectors[0], problem.request.options
    if len(problem.detectors) > 1 or (simulated := closure_counts(detector)) is None:
        return None
    counts, truth = simulated
    scale = max(measured_events(problem, 0), 1) / counts.sum()
    # The simulation is not varied, so the variations' errors would only hide a bias. Its counts
    # are expectations, which may be fractions that no measurement has.
    pair = {
        "detector": detector.model_copy(update={"variations": None}),
        "measurement": Measurement.model_construct(counts=scale * counts),
    }
    request = problem.request.model_copy(update={**pair, "simulation": None, "inputs": None})
    # The detector has the bins already, and the simulated counts need no calibration.
    unused = [*BinningOptions.model_fields, "calibration_factor"]
    changes = {name: None for name in unused if name in type(options).model_fields}
    if problem.request.pairs()[0][1].simulation is None:
        del changes["true_range"]
    found = unfold(request.with_options(**changes, bootstrap_ci=True, normalize=False))
    assert found.bootstrap_std is not None
    truth = scale * truth[problem.bins.columns] * problem.seen / detector.calibration_factor
    deviations = np.where(found.bootstrap_std > 0, found.bootstrap_std, np.inf)
    pull = float((np.abs(found.spectrum - truth) / deviations).max())
    part = problem.by_input[0]
    exposure = (part.exposure * part.count_size).mean() / detector.calibration_factor
    truth, unfolded = (
        each / ((each.sum() or 1) if options.normalize else exposure)
        for each in (truth, found.spectrum)
    )
    return Closure(truth=truth, unfolded=unfolded, largest_pull=pull, passed=pull < 1)


def checks_of(problem: Problem, result: Result, closure: Closure | None) -> Checks:
    detector = next(each for each in problem.detectors if each.origin is not None)
    assert detector.origin is not None
    columns, found = problem.bins.columns, purity_and_stability(detector)
    return Checks(
        closure=closure,
        bottom_line=_bottom_line(problem, result, detector.origin.generated[columns]),
        purity=None if found is None else found[0][columns],
        stability=None if found is None else found[1][columns],
    )


def _bottom_line(problem: Problem, result: Result, simulated: Floats) -> BottomLine | None:
    if result.covariance_factor is None:
        return None
    model = WholeModel.of(forward_model(problem, problem.seen))
    # Both sides take their variances from the estimate, or empty channels would decide the test.
    total = result.integrals["total"].value if result.normalized else 1
    contents, system = model.contents_of(result.spectrum * total), textbook_system(problem, model)
    noise = model.noise(model.observation.signal(contents), contents, LEAST_VARIANCE)
    noise = noise.with_variances(np.where(system.matrix.any(axis=1), noise.variances, IGNORED))
    system = replace(system, shape=simulated[problem.seen], noise=noise)
    measured, theory = system.chi2(system.start), system.on_all_bins(system.start)
    misses = result.spectrum - theory / (theory.sum() if result.normalized else 1)
    deviations = np.linalg.norm(result.covariance_factor, axis=0)
    varies = deviations > 0
    factor = result.covariance_factor[:, varies] / deviations[varies]
    scores = np.linalg.lstsq(factor.T, misses[varies] / deviations[varies], _SINGULAR)[0]
    unfolded = float(scores @ scores)
    passed = unfolded**0.5 <= max(1.05 * measured**0.5, measured**0.5 + 0.5)
    return BottomLine(measured_chi2=measured, unfolded_chi2=unfolded, passed=passed)
