"""MLEM-BS exactly as Mazankova et al. describe it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unsmear.axes.splines import Basis, published_basis
from unsmear.foundation.arrays import Floats
from unsmear.inference.intervals import spread_of_replicates
from unsmear.likelihood.conventions import AS_PUBLISHED
from unsmear.likelihood.goodness import judge_fit
from unsmear.likelihood.model import forward_model
from unsmear.likelihood.problem import pose
from unsmear.methods.mlem.changes import coefficient_changes
from unsmear.methods.mlem.models import MlemOptions, MlemRequest, MlemResult
from unsmear.methods.mlem.recipe import MlemTask, Scan, Setup, default_grid
from unsmear.methods.mlem.solver import LinearModel, solve
from unsmear.methods.smearing import smearing_of
from unsmear.methods.task import Progress, random_stream
from unsmear.results.assembly import assemble
from unsmear.results.checks import Smearing

# The paper's replicates draw new counts, and nothing else.
_COUNTING_ONLY = replace(
    AS_PUBLISHED,
    unused_detector_errors=(
        "calibration_uncertainty",
        "response_uncertainty",
        *AS_PUBLISHED.unused_detector_errors,
    ),
)


class PublishedTask(MlemTask[Scan, Floats]):
    """A chunk has a replicate's coefficients in each row."""

    def __init__(self, request: MlemRequest) -> None:
        super().__init__(pose(request, _COUNTING_ONLY))
        self._model = forward_model(self.problem, self.problem.seen) if self.n_chunks else None
        self._folded: tuple[Basis, Floats] | None = None

    def folded(self, basis: Basis) -> Floats:
        """The counts from each spline: built once, for the fit and for every replicate."""
        if self._folded is None or self._folded[0] is not basis:
            self._folded = basis, basis.fold(self.observation.response)
            self._folded[1][:] *= self.observation.exposure[:, None]
        return self._folded[1]

    def basis_defaults(self, options: MlemOptions) -> dict[str, object]:
        order, bins = options.spline_order or 4, len(self.centres)
        defaults: dict[str, object] = {"spline_order": order}
        if options.n_basis is None and not options.auto_params:
            defaults["n_basis"] = max(order + 1, min(bins // 2, 40))
        elif options.n_basis is None and options.n_basis_grid is None:
            defaults["n_basis_grid"] = default_grid(bins, order)
        return defaults

    def basis(self, size: int) -> Basis:
        order = self.options.spline_order or 4
        return published_basis(self.centres, size, order, self.options.knot_spacing)

    def fit(self, progress: Progress) -> Scan:
        return self.scan(self.sizes(), self._set_up, self.rules(), progress)

    def _set_up(self, size: int) -> Setup:
        counts, offset = self.observation.counts, self.observation.offset
        model = LinearModel(self.folded(self.basis(size)), offset)
        if self.problem.start is None:
            # Below the background, start from what its noise could hide.
            total = max((counts - offset).sum(), np.sqrt(offset.sum()))
            start = np.full(size, total / model.sensitivity.sum())
        else:
            start = self.basis(size).nearest(self.problem.start.contents)
        return Setup(
            model, counts, start, beta_unit=model.sensitivity.sum() / size, penalty_scale=1.0
        )

    def replicate(self, fitted: Scan, index: int, progress: Progress) -> Floats:
        size, count = fitted.chosen.n_basis, self.chunk_size(index)
        model = LinearModel(self.folded(self.basis(size)), self.observation.offset)
        expected = model.matrix @ fitted.coefficients + model.offset
        random = random_stream(self.options.random_state, index)
        counts = random.poisson(np.minimum(expected, 9e18), (count, len(expected))).astype(float)
        found = solve(
            model,
            counts,
            fitted.start[None],
            np.full(count, fitted.penalty),
            self.rules(),
            lambda part: progress(part, "bootstrap"),
            single_precision=model.allows_single_precision(expected),
        )
        return found.coefficients

    def smearing(self, fitted: Scan, progress: Progress) -> Smearing:
        observation, basis = self.observation, self.basis(fitted.chosen.n_basis)
        model = LinearModel(self.folded(basis), observation.offset)
        splines = basis.matrix * self.problem.seen[:, None]

        def respond(changes: Floats) -> Floats:
            starts = np.tile(fitted.start, (len(changes), 1))
            found = coefficient_changes(
                model, observation.counts, fitted, changes, lambda _: starts, progress
            )
            return found @ splines.T

        matrix = observation.response * observation.exposure[:, None]
        net = observation.counts - observation.offset
        return smearing_of(matrix, net, splines @ fitted.coefficients, respond)

    def finish(self, fitted: Scan, chunks: Sequence[Floats]) -> MlemResult:
        observation = self.observation
        # A spline reaches into bins that no channel sees, of which nothing is known.
        matrix = self.basis(fitted.chosen.n_basis).matrix * self.problem.seen[:, None]
        spectrum = matrix @ fitted.coefficients
        signal = observation.signal(spectrum)
        spread = None
        if self._model is not None:
            replicates = np.concatenate(chunks) @ matrix.T
            spread = spread_of_replicates(self.problem, self._model, spectrum, replicates)
        # K_S steers towards a χ² of one a channel, so no degree of freedom is taken off.
        variances = np.maximum(signal + observation.offset, 1)
        fit = judge_fit(observation, signal, variances, len(signal))
        diagnostics = self.diagnostics(fitted, signal)
        return assemble(MlemResult, self.problem, spectrum, fit, spread, diagnostics=diagnostics)
