"""A detector: its response, and the axes on both sides of it."""

from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from unsmear.axes.channels import channel_key, spread
from unsmear.axes.grids import centres_between, edges_around
from unsmear.axes.units import EnergyUnit
from unsmear.foundation import limits
from unsmear.foundation.arrays import (
    ChannelValues,
    Floats,
    Matrix,
    PerChannel,
    Vector,
    flat_values,
    require_increasing,
    require_non_negative,
)
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Input, Name, Positive, Summary
from unsmear.inputs.calibration import Calibration
from unsmear.inputs.origin import Origin
from unsmear.inputs.variations import ResponseVariations, check_responses, described


def _check_relative(values: ChannelValues) -> ChannelValues:
    numbers = flat_values(values)
    if ((numbers < 0) | (numbers > 1)).any():
        raise ValueError("is relative, so it must lie between 0 and 1: write 0.03 for 3%")
    return values


def _check_factors(values: ChannelValues) -> ChannelValues:
    if (flat_values(values) < limits.MIN_MAGNITUDE).any():
        raise ValueError("must be above zero")
    return values


def _plain_particle(name: str) -> str:
    lower = name.strip().lower()
    return "neutron" if lower in {"neutron", "neutrons"} else name


def plain_area(unit: str) -> str:
    return "cm2" if unit.replace(" ", "").lower() in {"cm2", "cm^2", "cm²", "cm**2"} else unit


Particle = Annotated[Name, AfterValidator(_plain_particle)]
Relative = Annotated[float, Field(ge=0, le=1)]
RelativeUncertainty = Annotated[PerChannel, AfterValidator(_check_relative)]
Factors = Annotated[PerChannel, AfterValidator(_check_factors)]


class Detector(Input):
    """What each channel counts for one unit of the spectrum in each bin."""

    response: Matrix
    """A row per channel, a column per bin."""
    edges: Vector | None = None
    """Bin edges. Give these or `energies`."""
    energies: Vector | None = None
    """Bin centres. Edges then lie midway, geometrically if the grid spans over two decades."""
    centroids: Matrix | None = None
    """In several dimensions, the centre of each true Voronoi cell, in place of `edges`."""
    volumes: Vector | None = None
    """The volume of each of those cells."""
    channels: list[Name] | None = None
    """Channel names."""
    channel_edges: Vector | None = None
    """The measured axis."""
    channel_centroids: Matrix | None = None
    """In several dimensions, the centre of each measured cell, in place of `channel_edges`."""
    particle: Particle | None = None
    """`neutron`, with an `energy_unit`, allows the neutron prior and dose."""
    energy_unit: EnergyUnit | None = None
    """The unit of `edges` or `energies`."""
    channel_unit: Name | None = None
    """The unit of `channel_edges`, such as `keV` or `MeVee`."""
    response_unit: Annotated[Name, AfterValidator(plain_area)] | None = None
    """`cm2` makes the spectrum a fluence, which dose needs."""
    response_uncertainty: RelativeUncertainty | None = None
    """Relative, and independent between channels: one number, or one per channel."""
    calibration_factor: Positive = 1.0
    """A scale on the response, common to all channels."""
    calibration_uncertainty: Relative = 0.0
    """The relative error of that scale. No fit can detect it, so it goes into the intervals.
    Only the published recipe of `mlem-bs` leaves it out, and says so."""
    gain_uncertainty: Relative | None = None
    """Relative, of the measured axis's scale. If absent, 1% for an axis in light units."""
    resolution_uncertainty: Relative | None = None
    """Relative, of the width of the blur along that axis. If absent, 10% in light units."""
    variations: ResponseVariations | None = None
    """Systematic errors, by name: the response if each is one standard deviation higher."""
    calibration: Calibration | None = None
    """For a detector that the `calibration` method made, where its factors came from."""
    origin: Origin | None = None
    """For a detector identified from a simulation, what else the simulation says."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_size()
        self._check_axes()
        require_non_negative("response", self.response)
        if self.response.max() < limits.MIN_MAGNITUDE:
            raise InputError("response", "is zero everywhere")
        check_responses(self.variations, self.response, self.origin.slices if self.origin else 1)
        require_increasing("edges", self.edges)
        require_increasing("energies", self.energies)
        require_increasing("channel_edges", self.channel_edges)
        if self.volumes is not None and (self.volumes <= 0).any():
            raise InputError("volumes", "must all be above zero")
        seen: set[str] = set()
        for name in self.channels or ():
            if channel_key(name) in seen:
                raise InputError("channels", f"'{name}' is there twice")
            seen.add(channel_key(name))
        if self.response_uncertainty is not None:
            spread("response_uncertainty", self.response_uncertainty, self.channel_names)
        return self

    def _check_size(self) -> None:
        rows, columns = self.response.shape
        if self.response.size == 0:
            raise InputError("response", "is empty")
        for size, limit, what in (
            (rows, limits.MAX_CHANNELS, "channels"),
            (columns, limits.MAX_BINS, "bins"),
            (self.response.size, limits.MAX_RESPONSE_CELLS, "entries"),
        ):
            if size > limit:
                raise InputError("response", f"has {size:,} {what}; the limit is {limit:,}")

    def _check_axes(self) -> None:
        if sum(axis is not None for axis in (self.edges, self.energies, self.centroids)) != 1:
            raise InputError("edges", "give exactly one of 'edges', 'energies' and 'centroids'")
        if (self.centroids is None) != (self.volumes is None):
            raise InputError("volumes", "'centroids' and 'volumes' go together")
        if self.channel_edges is not None and self.channel_centroids is not None:
            raise InputError(
                "channel_edges", "give 'channel_edges' or 'channel_centroids', not both"
            )
        rows, columns = self.response.shape
        for fields, size, other, what, line in (
            (("edges", "energies", "centroids", "volumes"), columns, rows, "bins", "columns"),
            (("channels", "channel_edges", "channel_centroids"), rows, columns, "channels", "rows"),
        ):
            for field in fields:
                axis = getattr(self, field)
                described = size if axis is None else len(axis) - field.endswith("edges")
                if described != size:
                    hint = "; it looks transposed: give a row per channel" * (described == other)
                    raise InputError(
                        field,
                        f"describes {described} {what}, but 'response' has {size} {line}{hint}",
                    )
        if self.origin is not None:
            cells = (self.channel_centroids, self.centroids)
            self.origin.check_sizes(rows, columns, *(1 if c is None else c.shape[1] for c in cells))

    @cached_property
    def bin_edges(self) -> Floats | None:
        """The true axis, however it was given; ``None`` in several dimensions."""
        if self.energies is None:
            return self.edges
        edges = edges_around(self.energies)
        # An energy is never negative, however wide the first bin's neighbour is.
        return np.maximum(edges, 0) if self.energy_unit and self.energies[0] >= 0 else edges

    @cached_property
    def bin_centres(self) -> Floats | None:
        return self.energies if self.edges is None else centres_between(self.edges)

    @cached_property
    def channel_names(self) -> list[str]:
        """The names that a map may use: without `channels`, their numbers from 0."""
        return self.channels or [str(index) for index in range(len(self.response))]

    def scaled(self, factors: Floats) -> Self:
        """With each channel's response multiplied by its factor, in the variations too."""
        fields = self.model_dump()
        varied = (fields["variations"] or {}).values()
        for each in filter(None, [fields, *varied, *(each["down"] for each in varied)]):
            each["response"] = each["response"] * factors[:, None]
        return self.parse(fields)

    def summary(self) -> Summary:
        """Every field but the matrix, and the matrix's shape."""
        rows, columns = self.response.shape
        fields = self.model_dump(
            mode="json",
            exclude={
                "response": True,
                "variations": True,
                "origin": {"shifts", "inner_parts", "outside_parts"},
            },
        )
        fields["variations"] = described(self.variations)
        edges = None if self.bin_edges is None else self.bin_edges.tolist()
        return fields | {"edges": edges, "n_channels": rows, "n_bins": columns}
