"""The errors that a measurement states beside its counting errors, as changes of its channels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unsmear.foundation.arrays import Floats, Mask
from unsmear.inputs.covariance import standardised
from unsmear.likelihood.background import Background, Subtracted, during
from unsmear.likelihood.matching import Groups
from unsmear.likelihood.tally import Tally

# A free background is constrained only to this many times all that was measured.
_FREE = 10.0
# Of each variance. A covariance without full rank keeps this much as independent noise.
_LEAST_INDEPENDENT = 1e-6


@dataclass(frozen=True)
class StatedError:
    """One standard deviation adds ``of_signal`` · signal + ``fixed``: a row for each channel."""

    source: str
    """Its entry in the budget."""
    subject: str
    """What is uncertain, in words."""
    of_signal: Floats
    fixed: Floats
    shared: bool
    """Whether each column is one error of all channels, or each entry an error of its own."""
    name: str | None = None
    """Under which the result gives its fitted value, in units of ``size``."""
    size: float = 0.0
    background_variance: Floats | None = None
    """If it scales a background: the statistical variance of that."""
    within_variance: bool = False
    """Whether it is the correlated part of variances that the channels have already."""
    holds_scale: bool = False
    """Whether the part of it that scales all channels is to be left out of the fit."""
    input: int = 0

    def shifts(self, signal: Floats) -> Floats:
        return self.of_signal * signal[:, None] + self.fixed

    def in_counts(self, count_size: Floats, input: int) -> Self:
        noise = self.background_variance
        return replace(
            self,
            fixed=self.fixed / count_size[:, None],
            background_variance=None if noise is None else noise / count_size**2,
            input=input,
        )

    def select(self, keep: Mask) -> Self:
        return replace(self, **{name: rows[keep] for name, rows in self._arrays()})

    def placed(self, first: int, size: int) -> Self:
        """Among ``size`` channels, of which its own begin at ``first``."""
        around = first, size - first - len(self.fixed)
        padded: dict[str, Any] = {
            k: np.pad(v, [around, (0, 0)][: v.ndim]) for k, v in self._arrays()
        }
        return replace(self, **padded)

    def _arrays(self) -> list[tuple[str, Any]]:
        return [(name, v) for name, v in vars(self).items() if isinstance(v, np.ndarray)]


def stated_variances(read: Tally, groups: Groups) -> Floats | None:
    if read.covariance is not None:
        return _grouped(read.covariance, groups).diagonal()
    return None if read.variances is None else groups.total(read.variances)


def stated_errors(
    read: Tally, background: Background, groups: Groups, excess: list[float]
) -> list[StatedError]:
    """In the measurement's unit. ``excess`` is the relative scatter of repeats beyond their errors:
    the measurement's, and then each background's."""
    errors = list(_of_run(read, groups, excess[0], background=background))
    for part, scatter in zip(background.parts, excess[1:], strict=True):
        # What is a share of the background run is a fixed amount to the measurement.
        errors += [
            replace(
                each,
                of_signal=each.fixed,
                fixed=each.of_signal * part.expected[:, None],
                name=None,
            )
            for each in _of_run(part.read, groups, scatter)
        ]
        errors += _of_scale(part, groups.total(read.values))
    covariances = [
        np.outer(part.scale, part.scale) * _grouped(part.read.covariance, groups)
        for part in background.parts
        if part.read.covariance is not None
    ]
    if read.covariance is not None:
        covariances.append(_grouped(read.covariance, groups))
    if covariances and (modes := _correlated_part(np.sum(covariances, axis=0))).size:
        subject = "the correlations in a covariance"
        errors.append(
            StatedError("counting", subject, 0 * modes, modes, True, within_variance=True)
        )
    return [each for each in errors if each.of_signal.any() or each.fixed.any()]


def _of_run(
    read: Tally, groups: Groups, excess: float, background: Background | None = None
) -> Iterator[StatedError]:
    if (error := read.correction_error) is not None:
        relative = groups.mean(error.relative)[:, None]
        # A higher factor means that the same field gives a lower reading.
        named = "corrections", -float(relative[0, 0])
        subject = "the corrections"
        yield StatedError("corrections", subject, relative, 0 * relative, error.shared, *named)
    if read.monitor_error is None and not read.repeats and not excess:
        return
    for weights, exposure in read.exposures:
        share = np.nan_to_num(groups.mean(weights * exposure.exposure / read.exposure))[:, None]
        if excess:
            yield StatedError("repeats", "the repeats", excess * share, 0 * share, False)
        if (error := exposure.monitor_error) is not None and exposure.monitor is not None:
            relative, fixed = groups.mean(error.relative)[:, None], 0 * share
            # The same monitor reading also scales each background that has a monitor.
            for part in () if background is None else background.parts:
                if part.read.monitor is not None:
                    amount = groups.mean(weights) * during(exposure, read, part, groups)
                    fixed = fixed + np.nan_to_num(amount * part.expected)[:, None]
            name = None if read.repeats else "monitor"
            changes = relative * share, relative * fixed
            size = float(relative[0, 0])
            yield StatedError("monitor", "the monitor", *changes, error.shared, name, size)


def _of_scale(part: Subtracted, measured: Floats) -> list[StatedError]:
    size, amount = part.reading.scale_uncertainty, np.abs(part.expected).sum()
    if not size or not amount:
        return []
    if size == "free":
        size = _FREE * max(float(np.abs(measured).sum() / amount), 1.0)
    shifts, subject = size * part.expected[:, None], "the backgrounds' scales"
    return [
        StatedError(
            "background_scale", subject, 0 * shifts, shifts, True, part.name, size, part.variance
        )
    ]


def _grouped(covariance: Floats, groups: Groups) -> Floats:
    return groups.total(groups.total(covariance).T)


def _correlated_part(covariance: Floats) -> Floats:
    """M with covariance = diagonal + M Mᵀ, where the diagonal is nearly as large as it can be.

    Each channel keeps the same share of the variance that it would have if the others were known.
    """
    deviations, correlation = standardised((covariance + covariance.T) / 2)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    values = np.maximum(values, _LEAST_INDEPENDENT)
    root = vectors * np.sqrt(values)
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    alone = (vectors**2 @ (1 / values)) ** -0.5
    directions, lengths, _ = np.linalg.svd(root / alone[:, None])
    beyond = lengths**2 - lengths[-1] ** 2
    kept = beyond > 1e-6
    return np.asarray((deviations * alone)[:, None] * directions[:, kept] * np.sqrt(beyond[kept]))
