"""The options and diagnostics of entropy-MISE."""

from typing import Annotated, Literal

from pydantic import Field

from unsmear import limits
from unsmear.arrays import ResultVector
from unsmear.model import Model, Positive
from unsmear.options import UnfoldingOptions
from unsmear.request import UnfoldingRequest
from unsmear.result import Result


class EntropyOptions(UnfoldingOptions):
    """Null means that the choice is left to the recipe."""

    regularization: Positive | None = None
    """λ. Giving it skips the scan."""
    pilot_regularization: Positive | None = None
    """λ_bs, at which the fit that the scan resamples from is made."""
    regularization_grid: (
        Annotated[list[Positive], Field(min_length=1, max_length=limits.MAX_GRID)] | None
    ) = None
    """The values of λ to scan."""


class EntropyRequest(UnfoldingRequest):
    """Unfold with entropy regularisation, at the strength with the lowest MISE."""

    method: Literal["entropy-mise"]
    options: EntropyOptions = EntropyOptions()


class MiseScan(Model):
    regularization: ResultVector
    mise: ResultVector
    mise_error: ResultVector


class EntropyDiagnostics(Model):
    probabilities: ResultVector
    density: ResultVector
    regularization: float
    pilot_regularization: float | None = None
    mise_scan: MiseScan | None = None


class EntropyResult(Result):
    method: Literal["entropy-mise"] = "entropy-mise"
    diagnostics: EntropyDiagnostics
