"""The options that every unfolding method takes."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from unsmear.axes.units import EnergyUnit
from unsmear.foundation import limits
from unsmear.foundation.arrays import Vector, require_increasing
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model, Name, Real
from unsmear.inputs.binning_options import BinningOptions
from unsmear.inputs.detector import Factors, Relative, RelativeUncertainty
from unsmear.inputs.spectrum import Spectrum

Recipe = Literal["calibrated", "published"]
Prior = Literal["auto", "workplace", "generator", "high_energy", "broad", "smooth"]
_CALIBRATED_ONLY = (
    "prior",
    "calibration_uncertainty",
    "gain_uncertainty",
    "resolution_uncertainty",
    "fake_uncertainty",
)


def _ordered(pair: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if pair[0] is not None and pair[1] is not None and pair[0] > pair[1]:
        raise ValueError("out of order: give the lower end first")
    return pair


def _spectrum_form(value: Any) -> str:
    if isinstance(value, str):
        return "<id>"
    return "<object>" if isinstance(value, dict | Spectrum) else "<list>"


Interval = Annotated[tuple[Real | None, Real | None], AfterValidator(_ordered)]
ChannelNumber = Annotated[int, Field(ge=0, le=2**31)]
ChannelRange = Annotated[tuple[ChannelNumber, ChannelNumber | None], AfterValidator(_ordered)]
StartSpectrum = Annotated[
    Annotated[Name, Tag("<id>")]
    | Annotated[Vector, Tag("<list>")]
    | Annotated[Spectrum, Tag("<object>")],
    Discriminator(_spectrum_form),
]


class WeightingCurve(Model):
    """A coefficient as a function of energy, to be integrated over the spectrum."""

    energies: Vector
    """In `energy_unit`, or else in the detector's."""
    values: Vector
    """Interpolated linearly in log–log where energies and values are positive, else linearly.
    Outside its points the curve is zero."""
    unit: Name | None = None
    """The unit of the integral, before any "per second"."""
    energy_unit: EnergyUnit | None = None
    """The unit of `energies`, if it is not the detector's."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_increasing("energies", self.energies)
        if len(self.energies) > limits.MAX_BINS:
            raise InputError("energies", f"has more than the limit of {limits.MAX_BINS:,} points")
        if len(self.values) != len(self.energies):
            raise InputError(
                "values", f"has {len(self.values)} values for {len(self.energies)} energies"
            )
        return self


class UnfoldingOptions(BinningOptions):
    """Null means that the choice is left to the recipe."""

    recipe: Recipe = "calibrated"
    """`published` follows the source text exactly; `calibrated` gives intervals that hold."""
    prior: Prior = "auto"
    """What the spectrum is expected to look like. `auto` mixes the families that suit the
    detector. For spheres and foils there are `workplace`, `generator` (lines on a room's spectrum),
    `high_energy` and `broad`; for any detector, `smooth`."""
    bootstrap_ci: bool = True
    """Whether to compute intervals."""
    n_bootstrap: Annotated[int, Field(ge=2, le=limits.MAX_REPLICATES)] = 500
    """The number of replicates. The calibrated recipe needs them only if you set the
    regularisation yourself."""
    ci_alpha: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    """Intervals are meant to hold the truth with probability 1 − `ci_alpha`, so 0.05 gives 95%."""
    random_state: Annotated[int, Field(ge=0, lt=2**64)] | None = None
    """The seed of the replicates. If absent, it follows from the inputs, and is recorded."""
    response_uncertainty: RelativeUncertainty | None = None
    """Overrides the detector's."""
    calibration_factor: Factors | None = None
    """A scale on the response: one number, or one per channel. It overrides the detector's, and
    gives a simulation one."""
    calibration_uncertainty: RelativeUncertainty | None = None
    """One number is common to all channels: it overrides the detector's, and gives a simulation
    one. One for each channel is independent between them, and adds to the response's."""
    gain_uncertainty: Relative | None = None
    """Overrides the detector's."""
    resolution_uncertainty: Relative | None = None
    """Overrides the detector's."""
    fake_uncertainty: Relative = 0.3
    """With a simulation: the relative uncertainty of its number of fakes."""
    measured_range: Interval | None = None
    """Use only the channels inside this range, in the unit of `channel_edges`. Null is open."""
    channel_range: ChannelRange | None = None
    """The first and last channel to use, from 0, inclusive."""
    initial_spectrum: StartSpectrum | None = None
    """What the spectrum is expected to look like: bin contents, a spectrum, an upload's id, or
    one of the built-in fields `Cf-252` and `Am-Be`."""
    weighting_curves: (
        Annotated[dict[Name, WeightingCurve], Field(max_length=limits.MAX_CURVES)] | None
    ) = None
    """Further integrals to report, by name."""
    energy_groups: (
        Annotated[dict[Name, Interval], Field(max_length=limits.MAX_ENERGY_GROUPS)] | None
    ) = None
    """Ranges of the true axis, by name, for which to report the total and the doses. Each is
    `[low, high]` in the detector's energy unit, and null is open."""
    normalize: bool = False
    """Whether to report each bin's share of the total, with the covariance of those shares. The
    `integrals` stay absolute."""
    cross_check: bool = False
    """Whether to run the other methods that suit the input too, for `cross_checks`."""
    checks: bool | None = None
    """Whether to test the method on the simulation, which takes a second unfolding. By default the
    calibrated recipe does so if there is a simulation."""
    smearing: bool | None = None
    """Whether to report the matrix that turns a true spectrum into the expected estimate. By
    default the calibrated recipe does so if there is a simulation, for up to 200 bins."""

    calibrated_only: ClassVar[tuple[str, ...]] = _CALIBRATED_ONLY

    @model_validator(mode="after")
    def _check_recipe(self) -> Self:
        for field in self.calibrated_only if self.recipe == "published" else ():
            if not np.array_equal(
                getattr(self, field), UnfoldingOptions.model_fields[field].default
            ):
                raise InputError(field, "is not part of the 'published' recipe; leave one out")
        return self
