"""What a classic method is given, and what it must answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from unsmear.foundation.arrays import Floats, Mask
from unsmear.likelihood.noise import Noise
from unsmear.likelihood.parts import Parts
from unsmear.methods.classic.models import StopDiagnostics, TikhonovDiagnostics

Tick = Callable[[], None]
"""Called often during long work, so that it can be canceled."""
FLOPS = 2e10
"""What one core does in matrix products, roughly."""


@dataclass(frozen=True)
class System:
    """net ≈ matrix · contents, over the bins that some channel sees."""

    matrix: Floats
    net: Floats
    noise: Noise
    corrected: Floats
    """``net`` for a method that weighs each channel alone: less the shared errors, where the
    posterior has fitted them, or else less the free backgrounds."""
    correction: LinearOperator | None
    """In that last case, what makes them from ``net``."""
    variances: Floats
    """Of each of those, from its own count."""
    count_size: Floats
    """One count, in the unit in which such a method adds channels up."""
    shape: Floats
    """Of the start."""
    is_fitted: bool
    """Whether that shape is the posterior's estimate, which needs no scaling."""
    usual_chi2: float | None
    """Where the calibrated recipe stops; None in the textbook's arithmetic."""
    expected: Floats | None
    """The posterior's ``net``; None in the textbook's arithmetic."""
    parts: Parts
    seen: Mask

    @cached_property
    def scale_gain(self) -> Floats:
        """How the least-squares factor on the start's shape follows each count."""
        folded = self.noise.whiten(self.matrix @ self.shape)
        return self.noise.weigh(folded) / (folded @ folded)

    @cached_property
    def start(self) -> Floats:
        if self.is_fitted:
            return self.shape
        # Below the background, start from what its noise could hide.
        least = self.noise.chi2(self.matrix @ self.shape) ** -0.5
        return self.shape * max(float(self.scale_gain @ self.net), least)

    def chi2(self, contents: Floats) -> float:
        return self.noise.chi2(self.net - self.matrix @ contents)

    def target(self, per_channel: float | None) -> float:
        if per_channel is None and self.usual_chi2 is not None:
            return self.usual_chi2
        channels = int(self.matrix.any(axis=1).sum())
        return channels * (1.0 if per_channel is None else per_channel)

    def on_all_bins(self, contents: Floats) -> Floats:
        spectra = np.zeros((*contents.shape[:-1], len(self.seen)))
        spectra[..., self.seen] = contents
        return spectra


class Estimate(NamedTuple):
    contents: Floats
    diagnostics: StopDiagnostics | TikhonovDiagnostics
    n_parameters: float = 0.0
    """Left at 0 by a method that steers towards a χ²."""


class Solver(ABC):
    """A method's arithmetic. What it finds on the measured counts fixes its strength."""

    weighs_channels_alone: ClassVar[bool] = False
    """Whether it takes the system's ``corrected`` counts."""

    @abstractmethod
    def solve(self, system: System, tick: Tick) -> Estimate: ...

    @abstractmethod
    def gain(self, system: System, estimate: Estimate, tick: Tick) -> Floats:
        """The estimate's derivative by each count, at its strength: a row for each bin."""

    @abstractmethod
    def seconds(self, channels: int, bins: int) -> tuple[float, float]:
        """Rough estimates for one core: of ``solve``, and of ``gain``."""


class ReplicatingSolver(Solver):
    """One that is far from linear, so that its published errors come from replicates."""

    @abstractmethod
    def replicate(self, system: System, estimate: Estimate, nets: Floats, tick: Tick) -> Floats:
        """The estimate for each row of counts, at the same strength."""

    @abstractmethod
    def replicate_seconds(self, channels: int, bins: int) -> float:
        """A rough estimate for one of many."""
