"""What the tasks of both recipes share: chunks of replicates, and the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.problem import Problem
from unsmear.methods.entropy.models import (
    EntropyDiagnostics,
    EntropyRequest,
    EntropyResult,
    MiseScan,
    Quality,
)
from unsmear.methods.entropy.quality import kl_divergence
from unsmear.methods.entropy.system import flat_shape, known_shape, require_solvable, shares
from unsmear.methods.task import FittedT, Task

SCAN_STREAM, REPLICATE_STREAM, CALIBRATION_STREAM = range(3)
FLOPS = 2e10
"""What one core does in matrix products, roughly."""
_CHUNK_SECONDS = 0.2


@dataclass(frozen=True)
class Estimate:
    """What a recipe found."""

    contents: Floats
    scale: float
    """``contents`` are the spectrum times this."""
    reference: Floats
    strength: float
    pilot_strength: float | None
    scan: MiseScan | None
    quality: Quality


class Account(NamedTuple):
    """One input's events that the spectrum and the channels do not share."""

    missed: float
    fakes: float
    outside: float


class EntropyTask(Task[FittedT, Floats, EntropyResult]):
    """A chunk has a replicate's contents in each row."""

    request: EntropyRequest
    problem: Problem

    def __init__(self, problem: Problem) -> None:
        self.request = cast(EntropyRequest, problem.request)
        self.options, self.problem = self.request.options, problem
        require_solvable(problem)

    def lay_out_work(self, fit_seconds: float, each: float | None) -> None:
        """``each`` is the seconds for one replicate, if replicates are needed."""
        replicates = self.options.n_bootstrap if self.options.bootstrap_ci and each else 0
        self._chunk_size = max(min(int(_CHUNK_SECONDS / (each or 1)), replicates), 1)
        self.fit_seconds, self.n_chunks = fit_seconds, -(-replicates // self._chunk_size)
        self.chunk_seconds = (each or 0) * self._chunk_size

    def chunk_size(self, index: int) -> int:
        return min(self._chunk_size, self.options.n_bootstrap - index * self._chunk_size)

    def spectra(self, estimate: Estimate, contents: Floats) -> Floats:
        """On all bins, in the result's unit."""
        spectra = np.zeros((*contents.shape[:-1], self.problem.bins.size))
        spectra[..., self.problem.seen] = contents / estimate.scale
        return spectra

    def diagnostics(
        self, estimate: Estimate, spectrum: Floats, accounts: Sequence[Account]
    ) -> EntropyDiagnostics:
        """``accounts`` has an entry for each input."""
        problem, scan = self.problem, estimate.scan
        probabilities, prior = spectrum / spectrum.sum(), known_shape(problem)
        origin = problem.detectors[0].origin
        stated = [each.n_lost for each in problem.measurements]
        lost = [a.missed if n is None else n for a, n in zip(accounts, stated, strict=True)]
        known = problem.detectors[0].response_unit is None
        return EntropyDiagnostics(
            **dict(estimate.quality),
            probabilities=probabilities,
            density=probabilities / problem.bins.volumes,
            reference=self.spectra(estimate, shares(estimate.reference)) * estimate.scale,
            regularization=estimate.strength,
            pilot_regularization=estimate.pilot_strength,
            mise_scan=scan,
            mise=None if scan is None else scan.mise[scan.best],
            mise_without_constant=None if scan is None else scan.mise[scan.best] - scan.constant,
            mse=None if scan is None else scan.mse[scan.best],
            kl_divergence=kl_divergence(
                shares(estimate.contents),
                flat_shape(problem) if prior is None else prior,
                estimate.contents.sum(),
            ),
            axis_scales=None if origin is None else origin.true_scales,
            n_lost=sum(lost) if known else None,
            n_lost_estimated=known and None in stated,
            n_fakes=sum(each.fakes for each in accounts),
            n_out_of_range=sum(each.outside for each in accounts),
        )
