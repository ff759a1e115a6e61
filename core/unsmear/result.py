"""What an unfolding returns."""

from typing import Literal

import numpy as np
import orjson
from pydantic.json_schema import SkipJsonSchema

from unsmear.arrays import Floats, ResultMatrix, ResultVector
from unsmear.model import Assumption, Model, SourceFile
from unsmear.options import Recipe

Verdict = Literal["ok", "poor_fit", "upper_limit"]


class Fit(Model):
    """How well the spectrum explains the channels that were used."""

    channels: list[str | int]
    """Their names, or else their numbers from 0."""
    channel_low: ResultVector | None = None
    """The lower edge of each on the measured axis, where there is one."""
    channel_high: ResultVector | None = None
    """The upper edge of each."""
    measured: ResultVector
    """In the measurement's unit."""
    expected: ResultVector
    """What the spectrum predicts, background included, in the same unit."""
    residuals: ResultVector
    """Measured minus expected, in the same unit."""
    uncertainties: ResultVector
    """The standard uncertainty that each residual is judged by, in the same unit."""
    chi2: float
    """The sum of the squares of residuals over uncertainties."""
    degrees_of_freedom: float
    """Channels, less the effective number of fitted parameters."""
    p_value: float
    """The chance of a fit this poor if the detector is as described. With few channels, calibrated
    MLEM-BS takes it from the closest spectrum of any shape, so that its prior has no say."""
    acceptable: bool
    """False when no spectrum explains the data."""
    worst_channels: list[str | int] = []
    """The channels that a poor fit misses most, worst first."""
    suspect_channels: list[str | int] = []
    """Channels that disagree with what the others predict for them."""


class Integral(Model):
    """A sum over the spectrum, with its interval taken from the replicates."""

    value: float
    ci_low: float | None = None
    ci_high: float | None = None
    unit: str
    budget: dict[str, float] | None = None
    """Each source's share of the variance. The shares sum to 1."""


class Provenance(Model):
    """What is needed to get the same numbers again."""

    version: str
    """Of Unsmear."""
    seed: int | None = None
    input_hashes: dict[str, str]
    """SHA-256 of each input's content, by its path in the request."""
    input_names: dict[str, str] = {}
    """The names of the inputs that have one."""
    input_files: dict[str, list[SourceFile]] = {}
    """The files that inputs were read from."""


class Result(Model):
    """Expected counts = response · spectrum · live time + background."""

    method: str
    recipe: Recipe
    verdict: Verdict
    edges: ResultVector | None = None
    """Bin edges; null in several dimensions."""
    centroids: ResultMatrix | None = None
    """In several dimensions, the centre of each cell."""
    volumes: ResultVector | None = None
    """In several dimensions, the volume of each cell."""
    energy_unit: str | None = None
    """The unit of `edges`, if the detector states it."""
    spectrum: ResultVector
    """The content of each bin."""
    unit: str
    """Of `spectrum` and its intervals."""
    ci_alpha: float
    """Intervals are at the level 1 − `ci_alpha`."""
    ci_low: ResultVector | None = None
    ci_high: ResultVector | None = None
    bootstrap_mean: ResultVector | None = None
    bootstrap_std: ResultVector | None = None
    unconstrained_bins: list[int] = []
    """Bins to which no channel responds. Their content is reported as 0, and is not measured."""
    correlation: ResultMatrix | None = None
    """Between bins; null above 200 bins."""
    correlation_url: str | None = None
    """Where a service serves the correlation and the covariance, at any size."""
    covariance_factor: SkipJsonSchema[ResultMatrix | None] = None
    """F with covariance = FᵀF: far smaller than the matrix when there are many bins."""
    fit: Fit
    integrals: dict[str, Integral]
    assumptions: list[Assumption]
    provenance: Provenance

    def covariance(self) -> Floats | None:
        factor = self.covariance_factor
        return None if factor is None else factor.T @ factor

    def to_json(self) -> bytes:
        fields = self.model_dump(exclude={"covariance_factor"})
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def correlation_of(covariance: Floats) -> Floats:
    """A bin that never varies is correlated with itself alone."""
    deviation = np.sqrt(np.diag(covariance))
    deviation[deviation == 0] = 1
    correlation: Floats = np.clip(covariance / deviation / deviation[:, None], -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation
