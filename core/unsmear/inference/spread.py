"""How uncertain a spectrum and its integrals are."""

from dataclasses import dataclass

from unsmear.foundation.arrays import Floats


@dataclass(frozen=True)
class Spread:
    """The first four have an entry for each bin, and then for each integral."""

    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats
    factor: Floats
    """F, with FᵀF the covariance of the bins."""
    bounds: tuple[Floats, Floats]
    """For each integral; not finite where there is none."""
    budgets: list[dict[str, float] | None] | None = None
    n_replicates: int | None = None
    shifts: dict[str, Floats] | None = None
    """By source, rows over the bins that account for a part of their covariance."""
