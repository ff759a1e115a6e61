"""The options and diagnostics of MLEM-BS."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from unsmear.foundation import limits
from unsmear.foundation.arrays import ResultVector
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Frozen, NonNegative
from unsmear.inputs.options import UnfoldingOptions
from unsmear.inputs.request import UnfoldingRequest
from unsmear.methods.mlem.panels import convergence, scan
from unsmear.results.blocks import Block, Facts
from unsmear.results.result import Result

SplineCount = Annotated[int, Field(ge=2, le=limits.MAX_BINS)]
Iterations = Annotated[int, Field(ge=1, le=limits.MAX_ITERATIONS)]
StopReason = Literal["max_iterations", "tolerance", "ks_patience", "explained"]
_GRID = Field(min_length=1, max_length=limits.MAX_GRID)


class MlemOptions(UnfoldingOptions):
    """Null means that the choice is left to the recipe."""

    n_basis: SplineCount | None = None
    """The number of B-splines."""
    spline_order: Annotated[int, Field(ge=2, le=8)] | None = None
    """4, cubic; but 2 where the calibrated recipe puts a spline on each bin."""
    knot_spacing: Literal["auto", "uniform", "log"] = "auto"
    """Whether the interior knots are equally spaced or geometric."""
    beta: NonNegative | None = None
    """The strength of the second-difference penalty."""
    beta_relative: NonNegative | None = None
    """The same, in units of the mean sensitivity. Give at most one of the two."""
    max_iterations: Iterations = 1000
    """Stop after this many iterations."""
    tolerance: NonNegative = 1e-6
    """Stop when the coefficients' relative change falls below this."""
    ks_patience: Iterations | None = 50
    """Stop after this many iterations without a lower K_S, and return the best iterate. Null
    returns the last."""
    auto_params: bool = False
    """Scan `n_basis` and `beta_relative`, and keep the best pair."""
    n_basis_grid: Annotated[list[SplineCount], _GRID] | None = None
    """The `n_basis` values that `auto_params` scans."""
    beta_relative_grid: Annotated[list[NonNegative], _GRID] | None = None
    """The `beta_relative` values that `auto_params` scans."""

    @model_validator(mode="after")
    def _check_mlem(self) -> Self:
        if self.beta is not None and self.beta_relative is not None:
            raise InputError("beta", "give 'beta' or 'beta_relative', not both")
        for grid, singles in (
            ("n_basis_grid", ["n_basis"]),
            ("beta_relative_grid", ["beta", "beta_relative"]),
        ):
            if getattr(self, grid) is not None and not self.auto_params:
                raise InputError(grid, "is only used with 'auto_params': true")
            for single in singles:
                if getattr(self, grid) is not None and getattr(self, single) is not None:
                    raise InputError(grid, f"give '{single}' or '{grid}', not both")
        order = self.spline_order or 4
        for field, counts in (("n_basis", [self.n_basis]), ("n_basis_grid", self.n_basis_grid)):
            if any(count is not None and count < order for count in counts or ()):
                raise InputError(field, f"must be at least 'spline_order', {order}")
        return self


class MlemRequest(UnfoldingRequest):
    """Unfold with B-spline MLEM."""

    method: Literal["mlem-bs"]
    options: MlemOptions = MlemOptions()

    needs_one_dimension = True


class Candidate(Frozen):
    """One pair of settings that the scan tried."""

    n_basis: int
    beta_relative: float
    beta_effective: float
    iterations: int
    ks_final: float


class AutoSelection(Frozen):
    chosen: Candidate
    candidates: list[Candidate]


class MlemDiagnostics(Frozen):
    coefficients: ResultVector
    """Of the B-splines."""
    interior_knots: ResultVector
    """In the unit of the edges."""
    n_basis: int
    """The number of B-splines that was used."""
    beta_effective: float
    """The β that was used."""
    iterations: int
    """How many were run."""
    best_iteration: int
    """The one that was returned."""
    stop_reason: StopReason
    """`explained`: the residuals are as small as the uncertainties lead one to expect."""
    ks_history: ResultVector
    """K_S of the start, and after each iteration."""
    ks_final: float
    """K_S of the iterate returned."""
    chi2_pearson: float
    """Pearson's χ² of the iterate returned, from counting alone."""
    auto_selection: AutoSelection | None = None
    """With `auto_params`: the `chosen` settings, and all the `candidates`."""


class MlemResult(Result):
    method_title = "MLEM-BS"

    method: Literal["mlem-bs"] = "mlem-bs"
    diagnostics: MlemDiagnostics

    def panels(self) -> list[Block]:
        found = self.diagnostics
        history = convergence(found.ks_history, found.best_iteration)
        return [*history, *scan(found.auto_selection), Facts.of(found)]
