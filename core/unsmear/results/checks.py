"""What a result says about its own method: how it smears a spectrum, and whether it closes."""

from unsmear.foundation.arrays import ResultMatrix, ResultVector
from unsmear.foundation.models import Frozen


class Smearing(Frozen):
    """The expected estimate of a true spectrum is `offset` + `matrix` · spectrum, at the strength
    that was used. Unless the method is linear, that holds for spectra near the estimate. It
    acts on contents, even if the result is normalised."""

    matrix: ResultMatrix
    """A row for each bin of the estimate, and a column for each true bin."""
    offset: ResultVector
    """What the start or the prior contributes, in the result's unit."""


class Closure(Frozen):
    """The simulation's own measured spectrum, scaled to the data and unfolded as they were."""

    truth: ResultVector
    """The simulation's true spectrum at that scale, in the result's unit."""
    unfolded: ResultVector
    """What the method made of it."""
    largest_pull: float
    """The largest difference between the two, in standard deviations of that unfolding's bins."""
    passed: bool
    """Whether `largest_pull` is below 1."""


class BottomLine(Frozen):
    """Unfolding must not make the simulation's spectrum, scaled to the data, easier to reject."""

    measured_chi2: float
    """Of that spectrum, folded, against the counts."""
    unfolded_chi2: float
    """Of that spectrum against the result, with the result's covariance."""
    passed: bool
    """False if the root of `unfolded_chi2` exceeds that of `measured_chi2` by over 5% and 0.5."""


class Checks(Frozen):
    """Tests of the method on the simulation. They have no say in the verdict."""

    closure: Closure | None = None
    """Null with several inputs, or if the method refuses the simulation's own counts."""
    bottom_line: BottomLine | None = None
    """Null without intervals."""
    purity: ResultVector | None = None
    """Of the simulated events that are measured in each bin, the share that came from it. Null if
    the measured and the true values share no axis."""
    stability: ResultVector | None = None
    """Of the measured events that came from each bin, the share that is measured in it."""
