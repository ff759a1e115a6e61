"""What the two recipes share: the scan, the chunks of the bootstrap and the diagnostics."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from unsmear.axes.splines import Basis, check_spacing
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError
from unsmear.likelihood.problem import Problem
from unsmear.methods.mlem.kernel import Rules
from unsmear.methods.mlem.models import (
    AutoSelection,
    Candidate,
    MlemDiagnostics,
    MlemOptions,
    MlemRequest,
    MlemResult,
    StopReason,
)
from unsmear.methods.mlem.solver import STOP_REASONS, LinearModel, solve
from unsmear.methods.task import ChunkT, FittedT, Progress, Task

BETA_RELATIVE_GRID = (0.0, 1e-4, 1e-3, 1e-2, 1e-1)

# Rough figures for one core.
SECONDS_PER_PRODUCT = 1e-10
_CHUNK_SECONDS = 0.25
_FEWEST_IN_CHUNK = 50  # Narrower matrix products waste much of the processor.


def default_grid(bins: int, order: int) -> list[int]:
    most = max(min(bins, 150), order + 1)
    return sorted({round(size) for size in np.geomspace(min(max(8, order + 1), most), most, 8)})


class Setup(NamedTuple):
    """One size of basis, ready to iterate."""

    model: LinearModel
    counts: Floats
    start: Floats
    beta_unit: float
    """The β of ``beta_relative`` = 1."""
    penalty_scale: float
    """What β is multiplied by in the iteration."""
    distance: float = 0.0
    """Decides between candidates of equal K_S."""


class Scan(NamedTuple):
    """The candidates, and the iteration of the one that was chosen."""

    candidates: list[Candidate]
    chosen: Candidate
    coefficients: Floats
    start: Floats
    penalty: float
    best_iteration: int
    stop_reason: StopReason
    ks_history: Floats


class MlemTask(Task[FittedT, ChunkT, MlemResult]):
    request: MlemRequest
    problem: Problem
    options: MlemOptions

    def __init__(self, problem: Problem) -> None:
        request = cast(MlemRequest, problem.request)
        self.observation = problem.observation
        if problem.bins.edges is None or problem.bins.centres is None:
            raise InputError("method", "'mlem-bs' needs one true dimension; use 'entropy-mise'")
        self.edges, self.centres = problem.bins.edges, problem.bins.centres
        check_spacing(self.centres, request.options.knot_spacing)
        self.options = self._resolved(request.options)
        self.request = request.model_copy(update={"options": self.options})
        self.problem = replace(problem, request=self.request)
        if any(size > limits.MAX_SPLINES and not self.is_per_bin(size) for size in self.sizes()):
            field = "options.n_basis" + "_grid" * bool(self.options.n_basis_grid)
            raise InputError(field, f"the limit is {limits.MAX_SPLINES:,} splines")
        self._lay_out_work()

    @abstractmethod
    def basis_defaults(self, options: MlemOptions) -> dict[str, object]:
        """``spline_order``, and ``n_basis`` or its grid, where the caller leaves them open."""

    @abstractmethod
    def basis(self, size: int) -> Basis: ...

    def is_per_bin(self, size: int) -> bool:
        """Whether this basis is just the bins, and so costs nothing to build."""
        return False

    def sizes(self) -> Sequence[int]:
        """The values of ``n_basis`` that the options name."""
        size = self.options.n_basis
        return self.options.n_basis_grid or ([] if size is None else [size])

    def iterations(self) -> int:
        """How many to expect."""
        return self.options.max_iterations

    def rules(self, goal: float = 0.0) -> Rules:
        options = self.options
        return Rules(
            options.max_iterations, options.tolerance, options.ks_patience or 0, goal, goal > 0
        )

    def chunk_size(self, index: int) -> int:
        total = self.options.n_bootstrap
        return (index + 1) * total // self.n_chunks - index * total // self.n_chunks

    def scan(
        self, sizes: Sequence[int], set_up: Callable[[int], Setup], rules: Rules, progress: Progress
    ) -> Scan:
        """Iterate every candidate, of which there is one without ``auto_params``; keep the best."""
        options = self.options
        candidates: list[Candidate] = []
        winner: tuple[tuple[float, ...], Scan] | None = None
        for position, size in enumerate(sizes):
            setup = set_up(size)
            if options.beta is None:
                betas = np.array(self._relative_betas()) * setup.beta_unit
                relatives = self._relative_betas()
            else:
                betas, relatives = np.array([options.beta]), [options.beta / setup.beta_unit]
            found = solve(
                setup.model,
                setup.counts[None],
                setup.start[None],
                betas * setup.penalty_scale,
                rules,
                lambda part, done=position: progress((done + part) / len(sizes), "fitting"),  # type: ignore[misc]
                keep_history=True,
            )
            for k, relative in enumerate(relatives):
                candidate = Candidate(
                    n_basis=size,
                    beta_relative=relative,
                    beta_effective=float(betas[k]),
                    iterations=int(found.iterations[k]),
                    ks_final=float(found.score[k]),
                )
                candidates.append(candidate)
                rank = (found.score[k], setup.distance)
                if winner is None or rank < winner[0]:
                    kept = Scan(
                        candidates,
                        candidate,
                        found.coefficients[k],
                        setup.start,
                        float(betas[k] * setup.penalty_scale),
                        int(found.best_iteration[k]),
                        STOP_REASONS[found.status[k]],
                        found.histories[k],
                    )
                    winner = rank, kept
        assert winner is not None
        return winner[1]

    def diagnostics(self, scan: Scan, signal: Floats) -> MlemDiagnostics:
        chosen, expected = scan.chosen, signal + self.observation.offset
        residuals = (self.observation.counts - expected)[expected > 1e-100]
        selection = AutoSelection(chosen=chosen, candidates=scan.candidates)
        return MlemDiagnostics(
            coefficients=scan.coefficients,
            interior_knots=self.basis(chosen.n_basis).interior_knots,
            n_basis=chosen.n_basis,
            beta_effective=chosen.beta_effective,
            iterations=chosen.iterations,
            best_iteration=scan.best_iteration,
            stop_reason=scan.stop_reason,
            ks_history=scan.ks_history,
            ks_final=chosen.ks_final,
            chi2_pearson=float(residuals**2 @ (1 / expected[expected > 1e-100])),
            auto_selection=selection if self.options.auto_params else None,
        )

    def _resolved(self, options: MlemOptions) -> MlemOptions:
        changes = self.basis_defaults(options)
        if options.beta is None and options.beta_relative is None:
            if not options.auto_params:
                changes["beta_relative"] = 0.0
            elif options.beta_relative_grid is None:
                changes["beta_relative_grid"] = list(BETA_RELATIVE_GRID)
        return options.model_copy(update=changes)

    def _relative_betas(self) -> Sequence[float]:
        return self.options.beta_relative_grid or [self.options.beta_relative or 0.0]

    def _products(self, size: int) -> float:
        return float(self.iterations() * (len(self.observation.counts) + 10) * size)

    def _lay_out_work(self) -> None:
        channels, bins = self.observation.response.shape
        sizes, total = self.sizes(), self.options.n_bootstrap
        folding = 20 * channels * bins * len(sizes)
        scanning = 3 * len(self._relative_betas()) * sum(map(self._products, sizes))
        self.fit_seconds = 0.001 + SECONDS_PER_PRODUCT * (folding + scanning)
        each = SECONDS_PER_PRODUCT * (self._products(max(sizes)) + 1000 * (channels + bins))
        per_chunk = max(_CHUNK_SECONDS / each, _FEWEST_IN_CHUNK)
        self.n_chunks = int(np.ceil(total / per_chunk)) if self.options.bootstrap_ci else 0
        self.chunk_seconds = each * total / max(self.n_chunks, 1)
