"""The recipe of the paper: a pilot fit, a bootstrap scan of the MISE, and percentile intervals."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import input_errors
from unsmear.foundation.models import Assumption
from unsmear.inference.intervals import spread_of_replicates
from unsmear.likelihood.conventions import AS_PUBLISHED
from unsmear.likelihood.goodness import Fit, judge_fit
from unsmear.likelihood.lost_events import lost_events, measured_events
from unsmear.likelihood.model import forward_model
from unsmear.likelihood.observation import observe
from unsmear.likelihood.problem import Problem, pose
from unsmear.methods.entropy.changes import content_changes
from unsmear.methods.entropy.models import EntropyRequest, EntropyResult, MiseScan, Quality
from unsmear.methods.entropy.quality import assess
from unsmear.methods.entropy.recipe import (
    CALIBRATION_STREAM,
    FLOPS,
    REPLICATE_STREAM,
    SCAN_STREAM,
    Account,
    EntropyTask,
    Estimate,
)
from unsmear.methods.entropy.solver import REPLICATE_TOLERANCE, Solver, Tick
from unsmear.methods.entropy.system import System, flat_shape, shares, system_of
from unsmear.methods.smearing import smearing_of
from unsmear.methods.task import Progress, ignore_progress, random_stream
from unsmear.results.assembly import assemble
from unsmear.results.checks import Smearing

GRID = np.geomspace(0.15, 100, 40)
PILOT_GRID = np.geomspace(0.1, 100, 19)
_PILOT_LEVEL = 0.05
# Replicates are solved in blocks whose arrays stay in the processor's cache.
_BLOCK, _BLOCK_CELLS = 512, 1_000_000


class Fitted(NamedTuple):
    estimate: Estimate
    resampled: Floats
    """The contents that replicates are drawn from. The paper takes those of the pilot fit."""


class PublishedTask(EntropyTask[Fitted]):
    def __init__(self, request: EntropyRequest) -> None:
        if request.options.regularization is None and request.options.regularization_grid is None:
            request = request.with_options(regularization_grid=GRID.tolist())
        super().__init__(pose(request, AS_PUBLISHED))
        self.system = _system(self.problem)
        channels, bins = self.system.response.shape
        step = 5e-8 * (channels + bins) + (channels * bins**2 + bins**3) / FLOPS
        scanned = 0 if self.options.regularization else (2.5 * len(self._grid) + 15)
        self.lay_out_work(0.02 + step * (100 + scanned * self.options.n_bootstrap), 8 * step)
        self._model = forward_model(self.problem, self.problem.seen) if self.n_chunks else None

    def fit(self, progress: Progress) -> Fitted:
        solver, strength = self.system.solver, self.options.regularization
        pilot_strength = scan = None
        if strength is None:
            pilot_strength, pilot = self._pilot(lambda: progress(0, "choosing the pilot fit"))
            scan = self._scan(pilot, pilot_strength, progress)
            strength = scan.best_strength
        elif self.options.pilot_regularization is not None:
            pilot_strength, pilot = self._pilot(lambda: progress(0, "choosing the pilot fit"))
        contents = solver.fit(self.system.counts, strength, tick=lambda: progress(1, "fitting"))
        quality = assess(self.system, contents, strength)
        estimate = Estimate(
            contents,
            self.system.scale,
            np.ones(solver.bins),
            strength,
            pilot_strength,
            scan,
            quality,
        )
        return Fitted(estimate, contents if pilot_strength is None else pilot)

    def _pilot(self, tick: Tick) -> tuple[float, Floats]:
        """The lowest λ whose fit passes the tests, or else the one that comes closest."""
        given, solver, counts = (
            self.options.pilot_regularization,
            self.system.solver,
            self.system.counts,
        )
        tried = []
        for strength in PILOT_GRID.tolist() if given is None else [given]:
            contents = solver.fit(counts, strength, tick=tick)
            quality = assess(self.system, contents, strength)
            if _passes(quality):
                return strength, contents
            tried.append((-quality.pearson.p_value, strength, contents))
        return min(tried, key=lambda entry: entry[:2])[1:]

    def _scan(self, pilot: Floats, pilot_strength: float, progress: Progress) -> MiseScan:
        random = random_stream(self.options.random_state, SCAN_STREAM)
        counts = self._resample(pilot, random, self.options.n_bootstrap)
        volumes = self.problem.bins.volumes[self.problem.seen]
        return bootstrap_scan(
            self.system.solver,
            counts,
            pilot,
            pilot_strength,
            self._grid,
            volumes,
            progress=progress,
        )

    @property
    def _grid(self) -> Floats:
        given = self.options.regularization_grid
        return GRID if given is None else np.unique(given)

    def _resample(self, contents: Floats, random: np.random.Generator, count: int) -> Floats:
        """Multinomial, if the counts are a fixed number of events shared among the channels."""
        system = self.system
        expected = system.solver.expected(contents)
        plain = len(self.problem.detectors) == 1 and self.problem.detectors[0].response_unit is None
        if not plain or system.offset.any() or (system.dispersion != 1).any():
            drawn = random.poisson(expected, (count, len(expected)))
        else:
            # The last outcome is the lost events that have no row: each fit estimates them afresh.
            events = min(max(contents.sum(), expected.sum()), 1e18)
            outcomes = np.append(expected, max(events - expected.sum(), 0))
            drawn = random.multinomial(round(events), outcomes / outcomes.sum(), count)[:, :-1]
        return np.ascontiguousarray(drawn.T, dtype=np.float64)

    def replicate(self, fitted: Fitted, index: int, progress: Progress) -> Floats:
        estimate, solver = fitted.estimate, self.system.solver
        random = random_stream(self.options.random_state, REPLICATE_STREAM, index)
        counts = self._resample(fitted.resampled, random, self.chunk_size(index))
        start, strength = estimate.contents[:, None], estimate.strength
        tick = partial(progress, 0.5, "bootstrap")
        return np.hstack(
            [
                solver.refine(block, start, strength, None, REPLICATE_TOLERANCE, tick)
                for block in _blocks(solver, counts)
            ]
        ).T

    def finish(self, fitted: Fitted, chunks: Sequence[Floats]) -> EntropyResult:
        problem, estimate, spread = self.problem, fitted.estimate, None
        spectrum = self.spectra(estimate, estimate.contents)
        if self._model is not None:
            replicates = self.spectra(estimate, np.concatenate(chunks))
            calibration = max(each.calibration_uncertainty for each in problem.detectors)
            random = random_stream(self.options.random_state, CALIBRATION_STREAM)
            replicates *= random.lognormal(0, calibration, (len(replicates), 1))
            spread = spread_of_replicates(problem, self._model, spectrum, replicates)
        accounts = [_account(problem, index, spectrum) for index in range(len(problem.detectors))]
        return assemble(
            EntropyResult,
            problem,
            spectrum,
            self._judge(spectrum, estimate.quality),
            spread,
            diagnostics=self.diagnostics(estimate, spectrum, accounts),
            assumptions=self._notes(),
        )

    def smearing(self, fitted: Fitted, progress: Progress) -> Smearing:
        estimate, system = fitted.estimate, self.system
        return smearing_of(
            self.spectra(estimate, system.response * estimate.scale**2),
            system.counts - system.offset,
            self.spectra(estimate, estimate.contents),
            lambda counts: self.spectra(estimate, content_changes(system, estimate, counts)),
        )

    def _judge(self, spectrum: Floats, quality: Quality) -> Fit:
        observation, system = self.problem.observation, self.system
        signal = observation.signal(spectrum)
        dispersion, offset = system.dispersion[: len(signal)], system.offset[: len(signal)]
        variances = (signal + offset * dispersion) * dispersion
        freedom = max(len(system.counts) - quality.effective_parameters, 0)
        return judge_fit(observation, signal, variances, freedom, p_value=quality.pearson.p_value)

    def _notes(self) -> list[Assumption]:
        notes = []
        if self.problem.start is not None:
            message = (
                "The published recipe pulls towards equal bins: 'initial_spectrum' served only as "
                "the prior of the Kullback–Leibler divergence."
            )
            notes.append(Assumption(code="initial_spectrum_unused", message=message))
        return notes


def _system(problem: Problem) -> System:
    """A channel with a stated uncertainty is worth correspondingly fewer counts."""
    lost, relative = [], []
    for index, (path, _) in enumerate(problem.request.pairs()):
        detector, part = problem.detectors[index], problem.by_input[index]
        with input_errors(path):
            lost += lost_events(problem, index, part, detector.response[:, problem.bins.columns])
        # Between sets of counters, calibrations may differ by what each one states.
        differs = len(problem.detectors) > 1 and len(part.counts) <= limits.MAX_FEW_CHANNELS
        relative.append(
            np.hypot(part.response_uncertainty, detector.calibration_uncertainty * differs)
        )
    system = system_of(problem, problem.observation.extended(lost))
    uncertainties = np.concatenate([*relative, np.zeros(len(lost))])
    if not uncertainties.any():
        return system
    # A rough fit is all that the variances need.
    response, contents = system.response, flat_shape(problem)[:, None]
    net, efficiency = np.maximum(system.counts - system.offset, 1e-3), response.sum(axis=0)
    for _ in range(30):
        ratios = net[:, None] / (response @ contents + 1e-100)
        contents = contents * (response.T @ ratios) / efficiency[:, None]
    signal = response @ contents[:, 0]
    expected = np.maximum(signal + system.offset, 1e-100)
    return system.dispersed(1 + (uncertainties * signal) ** 2 / expected)


def _account(problem: Problem, index: int, spectrum: Floats) -> Account:
    """Fakes and events from outside the range are the simulation's shares."""
    detector, part = problem.detectors[index], problem.by_input[index]
    exposure = (part.exposure * part.count_size).mean()
    chances = detector.response.sum(axis=0)[problem.bins.columns]
    missed = exposure * max((1 / detector.calibration_factor - chances) @ spectrum, 0)
    if (origin := detector.origin) is None:
        return Account(missed, 0.0, 0.0)
    measured, options = measured_events(problem, index), problem.request.options
    fakes, outside = measured * origin.fake_shares.sum(), measured * origin.outside_shares.sum()
    # The channels that no true bin reaches are not fitted, so their counts are taken as they are.
    every = observe(detector, problem.measurements[index], options, problem.conventions, [])
    unreached = every.count_size * ~every.response[:, problem.bins.columns].any(axis=1)
    outside += unreached @ (every.counts - every.offset)
    if options.measured_range is not None or options.channel_range is not None:
        # In the channels left out, the share is only extrapolated.
        outside = min(outside, measured - fakes - exposure * chances @ spectrum)
    return Account(missed, fakes, max(outside, 0) if origin.outside_shares.any() else 0.0)


def squared_errors(errors: Floats, volumes: Floats) -> Floats:
    """From the errors of the probabilities (bins × n): each column's ISE and sum of squares."""
    return np.array([1 / volumes, np.ones(len(volumes))]) @ errors**2


def bootstrap_scan(
    solver: Solver,
    counts: Floats,
    pilot: Floats,
    pilot_strength: float,
    grid: Floats,
    volumes: Floats,
    *,
    progress: Progress = ignore_progress,
) -> MiseScan:
    """The MISE along ``grid``, with the replicates' mean fit at λ_bs standing in for the truth."""
    blocks, steps, done = _blocks(solver, counts), len(grid) + 1, 0

    def tick() -> None:
        progress(done / (steps * len(blocks)), "scanning λ")

    starts = []
    for block in blocks:
        starts.append(
            solver.refine(block, pilot[:, None], pilot_strength, None, REPLICATE_TOLERANCE, tick)
        )
        done += 1
    truth = shares(np.hstack(starts)).mean(axis=1, keepdims=True)
    errors = []
    for block, start in zip(blocks, starts, strict=True):
        along_path = []
        for contents in solver.path(block, start, grid, tick):
            along_path.append(squared_errors(contents / contents.sum(axis=0) - truth, volumes))
            done += 1
        errors.append(along_path)
    integrated, summed = np.concatenate(errors, axis=2).transpose(1, 0, 2)
    return MiseScan(
        regularization=grid,
        mise=integrated.mean(axis=1),
        mise_error=integrated.std(axis=1, ddof=1) / np.sqrt(integrated.shape[1]),
        mse=summed.mean(axis=1),
        constant=float(squared_errors(truth, volumes)[0].mean()),
    )


def _blocks(solver: Solver, counts: Floats) -> list[Floats]:
    size = int(np.clip(_BLOCK_CELLS // (solver.bins**2 + solver.channels), 1, _BLOCK))
    return [
        np.ascontiguousarray(counts[:, first : first + size])
        for first in range(0, counts.shape[1], size)
    ]


def _passes(quality: Quality) -> bool:
    checks = (quality.pearson, quality.kolmogorov_smirnov, quality.independence)
    return all(check.p_value >= _PILOT_LEVEL for check in checks)
