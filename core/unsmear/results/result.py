"""What a job returns: a spectrum, or a detector."""

from typing import ClassVar, Literal

import numpy as np
import orjson
from numpy.typing import ArrayLike
from pydantic.json_schema import SkipJsonSchema

from unsmear.foundation.arrays import Floats, ResultMatrix, ResultVector
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Assumption, Choice, Frozen, SourceFile
from unsmear.inputs.detector import Detector
from unsmear.inputs.options import Recipe
from unsmear.likelihood.goodness import Fit
from unsmear.likelihood.readings import ReadingRow
from unsmear.results.baseline import Baseline
from unsmear.results.blocks import Block
from unsmear.results.checks import Checks, Smearing

Verdict = Literal["ok", "poor_fit", "upper_limit"]


class Integral(Frozen):
    """A sum over the spectrum, with its uncertainty."""

    value: float
    """In `unit`."""
    ci_low: float | None = None
    """The lower limit; 0 if the verdict is `upper_limit`."""
    ci_high: float | None = None
    """The upper limit."""
    standard_uncertainty: float | None = None
    """One standard deviation, in `unit`."""
    bounds_low: float | None = None
    """The least value that fits the data at the same level, with no prior at all: any spectrum
    that is nowhere negative may be the true one. Null for a mean or a fraction."""
    bounds_high: float | None = None
    """The greatest such value; null if there is none."""
    unit: str
    """Empty for a fraction."""
    energy_range: tuple[float | None, float | None] | None = None
    """For a dose that leaves some particles out: the energies that it covers, in MeV. An end that
    leaves nothing out is null."""
    budget: dict[str, float] | None = None
    """Each source of error's share of the variance. The shares sum to 1."""


class FittedNuisance(Frozen):
    """How far the data put something from its stated value, as a share of that value."""

    value: float
    uncertainty: float
    """Standard, after the fit."""
    unit: Literal["sigma"] | None = None
    """`sigma` for a variation, whose value is in its own standard deviations and not a share."""


class CrossCheck(Frozen):
    """What another method makes of the same input."""

    title: str
    """The method's name as people read it."""
    verdict: Verdict
    """That method's own."""
    spectrum: ResultVector
    """On the result's bins, in its unit."""
    integrals: dict[str, Integral]
    """As the result's, without budgets."""
    chi2: float
    """Of that method's fit."""
    from_posterior: bool
    """True if the estimate starts from the [posterior](model.md), as the default's does. Two such
    estimates agree by construction."""


class Provenance(Frozen):
    """What is needed to get the same numbers again."""

    version: str
    """Of Unsmear."""
    seed: int | None = None
    """The `random_state` that was used."""
    input_hashes: dict[str, str]
    """SHA-256 of each input's content, by its path in the request."""
    input_names: dict[str, str] = {}
    """The names of the inputs that have one."""
    input_files: dict[str, list[SourceFile]] = {}
    """The files that inputs were read from."""
    input_choices: dict[str, list[Choice]] | None = None
    """How those files were read; null if no input records that."""


class Result(Frozen):
    """Expected counts = response · spectrum · live time + background."""

    method_title: ClassVar[str]
    """The method's name as people read it."""

    method: str
    """The method that was used."""
    recipe: Recipe
    """Its recipe."""
    verdict: Verdict
    """`ok`, `poor_fit`, or `upper_limit` if nothing stands out from the background."""
    edges: ResultVector | None = None
    """Bin edges; null in several dimensions."""
    centroids: ResultMatrix | None = None
    """In several dimensions, the centre of each cell."""
    volumes: ResultVector | None = None
    """In several dimensions, the volume of each cell."""
    axes: list[ResultVector] | None = None
    """If those cells are rectangular, the edges along each axis. The last axis runs fastest."""
    open_ended: list[bool] | None = None
    """For each axis, whether its last bin has no upper end; null if none is open. The last edge is
    then a stand-in, which puts that bin's centre at the mean of its simulated events."""
    energy_unit: str | None = None
    """The unit of `edges`, if the detector states it."""
    spectrum: ResultVector
    """The content of each bin, or its share of the total if `normalized`."""
    unit: str
    """Of `spectrum` and its intervals; empty for shares."""
    normalized: bool | None = None
    """Whether `spectrum` sums to 1. Times the integral `total`, it is the contents again."""
    ci_alpha: float
    """Intervals are at the level 1 − `ci_alpha`."""
    ci_low: ResultVector | None = None
    """Each bin's lower limit; null without `bootstrap_ci`."""
    ci_high: ResultVector | None = None
    """Each bin's upper limit."""
    bootstrap_mean: ResultVector | None = None
    """The mean of the distribution behind the intervals: the posterior, or the replicates."""
    bootstrap_std: ResultVector | None = None
    """Its standard deviation."""
    unconstrained_bins: list[int] = []
    """Bins to which no channel responds. They are 0, unless `prior` is `high_energy`."""
    correlation: ResultMatrix | None = None
    """Between bins; null above 200 bins."""
    correlation_url: str | None = None
    """Where a service serves the correlation and the covariance, at any size."""
    covariance_factor: SkipJsonSchema[ResultMatrix | None] = None
    """F with covariance = FᵀF: far smaller than the matrix when there are many bins."""
    shifts: dict[str, ResultMatrix] | None = None
    """For each of `nuisances`, how `spectrum` changes if it is taken one standard deviation higher:
    a row for each of its parameters, and a column for each bin. With these rows as S, its part of
    the covariance is SᵀS. A variation with a `down` has two rows: half the difference between its
    two shifts, and their mean. Null without intervals from the model."""
    baseline: Baseline | None = None
    """The `spectrum` that the plot's ratio panel divides by, and its `source`: `initial_spectrum`
    or else the `simulation`."""
    fit: Fit
    """Measured against expected."""
    readings: list[ReadingRow] | None = None
    """Each reading as it was given, with its backgrounds and corrections."""
    integrals: dict[str, Integral]
    """`total` and `mean_energy`; for neutrons `thermal_fraction` (below 0.5 eV),
    `epithermal_fraction` and `fast_fraction` (above 0.1 MeV); for a fluence of neutrons or photons,
    the doses, `h10_per_fluence` (the spectrum-averaged coefficient) and `dose_mean_energy`
    (weighted by H*(10)); and each weighting curve. Where the doses end at 20 MeV, so does
    `mean_energy`."""
    groups: dict[str, dict[str, Integral]] = {}
    """For each of `energy_groups`: its `total`, its doses and the weighting curves."""
    prior: dict[str, float] | None = None
    """Each prior family's weight, given the data. Null if the recipe has no prior."""
    nuisances: dict[str, FittedNuisance] = {}
    """The fitted `value` and `uncertainty` of `calibration`, `gain`, `resolution`, `fakes` and
    `outside_range`, where they apply, and of each variation and uncertain background by its name.
    With several inputs, each name but a variation's begins with its path."""
    cross_checks: dict[str, CrossCheck] | None = None
    """With `cross_check`, each other method that suits the input, by its name."""
    checks: Checks | None = None
    """With a simulation: `closure`, `bottom_line`, `purity` and `stability`."""
    smearing: Smearing | None = None
    """The `matrix` and `offset` that turn a true spectrum into the expected estimate."""
    assumptions: list[Assumption]
    """What was chosen on the caller's behalf, each with a stable `code` and a `message`."""
    provenance: Provenance
    """What is needed to get the same numbers again."""

    def panels(self) -> list[Block]:
        """The method's own plots and figures, which the page and the report show as diagnostics."""
        return []

    def covariance(self) -> Floats | None:
        factor = self.covariance_factor
        return None if factor is None else factor.T @ factor

    def smear(self, theory: ArrayLike) -> Floats:
        """What this unfolding would be expected to give if the bins truly held these contents.
        If the result is `normalized`, only their shape counts."""
        if self.smearing is None:
            raise InputError("options.smearing", "must be true for a result that is to smear")

        def in_unit(contents: Floats) -> Floats:
            return contents / contents.sum(-1, keepdims=True) if self.normalized else contents

        smeared = in_unit(np.asarray(theory, float)) @ self.smearing.matrix.T
        return in_unit(self.smearing.offset + smeared)

    def to_json(self) -> bytes:
        fields = self.model_dump(exclude={"covariance_factor"})
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


class DetectorResult(Frozen):
    """The result of a job that yields a detector."""

    method_title: ClassVar[str]

    method: str
    """The method that was used."""
    verdict: Verdict = "ok"
    detector: Detector
    """The detector that the job made."""
    detector_id: str | None = None
    """The id under which a service stored it."""
    readings: list[ReadingRow] | None = None
    """Of a calibration: each reading as it was given, with its backgrounds and corrections."""
    assumptions: list[Assumption]
    """What was chosen on the caller's behalf."""
    provenance: Provenance
    """What is needed to get the same numbers again."""

    def panels(self) -> list[Block]:
        """As for a spectrum."""
        return []


JobResult = Result | DetectorResult


def correlation_of(covariance: Floats, variances: Floats | None = None, first: int = 0) -> Floats:
    """A bin that never varies is correlated with itself alone.

    With every bin's ``variances``, the covariance may be only some rows, from the ``first`` on.
    """
    deviation = np.sqrt(np.diag(covariance) if variances is None else variances)
    deviation[deviation == 0] = 1
    of_rows = deviation[first : first + len(covariance), None]
    correlation: Floats = np.clip(covariance / deviation / of_rows, -1, 1)
    np.fill_diagonal(correlation[:, first:], 1)
    return correlation
