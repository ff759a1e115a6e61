"""A spectrum that the caller brings, such as a start for the unfolding."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Discriminator, Tag, model_validator

from unsmear.axes.grids import has_lethargy_bins, lethargy_axis, rebin
from unsmear.axes.units import EnergyUnit, axis_factor
from unsmear.foundation import limits
from unsmear.foundation.arrays import (
    Floats,
    Matrix,
    Vector,
    require_increasing,
    require_non_negative,
)
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Input, NonNegative, Summary
from unsmear.inputs.covariance import check_covariance
from unsmear.inputs.detector import Particle

PerBin = Annotated[
    Annotated[NonNegative, Tag("<number>")] | Annotated[Vector, Tag("<list>")],
    Discriminator(lambda value: "<number>" if np.isscalar(value) else "<list>"),
]


class Spectrum(Input):
    """Values on a grid of their own."""

    edges: Vector | None = None
    """Bin edges. Without them the values belong to the detector's bins."""
    values: Vector
    """One value for each bin."""
    per: Literal["bin", "energy", "lethargy"] = "bin"
    """Whether the values are bin contents or densities."""
    energy_unit: EnergyUnit | None = None
    """The unit of the edges, if it is not the detector's."""
    particle: Particle | None = None
    """What it is a spectrum of. One of another particle is no start for a `neutron` detector."""
    uncertainty: PerBin | None = None
    """How far the real field may differ: standard and relative, one number or one per bin."""
    covariance: Matrix | None = None
    """In place of `uncertainty`, if the bins' errors are correlated. It is relative too: each
    entry is the product of two bins' relative uncertainties and their correlation."""
    statistical_uncertainty: PerBin | None = None
    """A Monte Carlo tally's relative errors, which say only how precise the calculation is."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_increasing("edges", self.edges)
        require_non_negative("values", self.values)
        if len(self.values) > limits.MAX_CHANNELS:
            raise InputError("values", f"has more than the limit of {limits.MAX_CHANNELS:,} bins")
        if not self.values.any():
            raise InputError("values", "needs at least one value above zero")
        if self.edges is not None and len(self.edges) != len(self.values) + 1:
            raise InputError(
                "edges",
                f"{len(self.values)} values need {len(self.values) + 1} edges, "
                f"but there are {len(self.edges)}",
            )
        for field in ("uncertainty", "statistical_uncertainty"):
            if (errors := getattr(self, field)) is not None:
                self._check_errors(field, np.asarray(errors))
        if self.covariance is not None:
            if self.uncertainty is not None:
                raise InputError("covariance", "stands in place of 'uncertainty'; give only one")
            check_covariance(self.covariance, len(self.values), "bins", limits.MAX_UNCERTAIN_BINS)
            if self.covariance.diagonal()[self.values > 0].min() > 1:
                cause = "is relative, and above 1 in every bin: divide each entry by its two values"
                raise InputError("covariance", cause)
        return self

    def summary(self) -> Summary:
        """Every field, with a covariance reduced to its shape."""
        fields = self.model_dump(mode="json", exclude={"covariance"})
        if self.covariance is not None:
            fields["covariance_shape"] = list(self.covariance.shape)
        return fields

    def _check_errors(self, field: str, errors: Floats) -> None:
        if errors.ndim and len(errors) != len(self.values):
            raise InputError(field, f"has {len(errors)} values for {len(self.values)} bins")
        require_non_negative(field, np.atleast_1d(errors))
        least = np.broadcast_to(errors, self.values.shape)[self.values > 0].min()
        if field == "uncertainty" and least > 1:
            raise InputError(field, "is relative, and above 1 in every bin: write 0.3 for 30%")

    def contents_beyond(self, edges: Floats, energy_unit: str | None) -> tuple[float, float]:
        """What lies below the given bins, and above them."""
        assert self.edges is not None
        ends = self.edges[[0, -1]] * axis_factor("energy_unit", self.energy_unit, energy_unit)
        cuts = np.unique(np.clip([ends[0], edges[0], edges[-1], ends[1]], *ends))
        contents = self.contents_on(cuts, energy_unit)
        return contents[cuts[1:] <= edges[0]].sum(), contents[cuts[:-1] >= edges[-1]].sum()

    def contents_on(self, edges: Floats, energy_unit: str | None) -> Floats:
        """The content of each of the given bins, conserving what lies inside them."""
        if self.edges is None and len(self.values) != len(edges) - 1:
            raise InputError(
                "", f"has {len(self.values)} values, but the detector has {len(edges) - 1} bins"
            )
        if self.edges is None and self.per == "bin":
            return self.values
        factor = axis_factor("energy_unit", self.energy_unit, energy_unit)
        given = edges if self.edges is None else self.edges * factor
        if self.per == "lethargy" and given[0] < 0:
            raise InputError("per", "values per lethargy need edges that are not negative")
        contents = self.values
        if self.per != "bin":
            contents = contents * np.diff(
                given / factor if self.per == "energy" else lethargy_axis(given)
            )
        if min(given[0], edges[0]) >= 0 and has_lethargy_bins(given):
            return rebin(contents, lethargy_axis(given), lethargy_axis(edges))
        return rebin(contents, given, edges)
