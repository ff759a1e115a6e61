"""Plausible fields as one detector sees them. None of this depends on a measurement."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any, NamedTuple, cast

import numpy as np

from unsmear.foundation.arrays import Floats, Indices
from unsmear.priors.choice import PriorChoice
from unsmear.priors.neutron_fields import LOOSENESS, SHORTEST_VARIATION, NeutronPrior, variation
from unsmear.quantities.doses import DOSES, interpolate

# A fault is tried with every so many fields: it is rare, and its result is not reported anyway.
FAULT_STRIDE = 7


class Fields(NamedTuple):
    spectra: Floats
    """One to a row, scaled so that its compressed readings have the length 1."""
    looseness: Floats
    """What each field's variation is multiplied by."""
    log_priors: Floats
    families: Indices
    doses: Floats
    readings: Floats
    """Compressed, in a column for each field."""
    covariances: Floats
    """Of those, packed."""

    def every(self, stride: int) -> "Fields":
        spectra, *rest = cast(tuple[Any, ...], self)
        return Fields(
            spectra[::stride], *(np.ascontiguousarray(each[..., ::stride]) for each in rest)
        )

    def extended(self, other: "Fields") -> "Fields":
        spectra, *rest = cast(Any, zip(self, other, strict=True))
        return Fields(np.vstack(spectra), *map(np.hstack, rest))


@dataclass(frozen=True, eq=False)
class FieldSpace:
    log_edges: Floats
    """Of all bins, in MeV."""
    bins: Indices
    """Those that are fitted."""
    response: Floats

    @classmethod
    def of(cls, log_edges: Floats, bins: Indices, response: Floats) -> "FieldSpace":
        """The same object each time, so that what follows from it can be cached."""
        return _space(log_edges.tobytes(), bins.tobytes(), response.tobytes())

    @cached_property
    def places(self) -> Floats:
        return (self.log_edges[1:] + self.log_edges[:-1])[self.bins] / 2

    @cached_property
    def variation(self) -> Floats:
        return variation(self.places)

    @cached_property
    def _runs(self) -> tuple[Indices, Floats]:
        """Where each run of bins that vary as one starts, and the variation between the runs."""
        starts = np.unique(self.places // SHORTEST_VARIATION, return_index=True)[1]
        sizes = np.diff(starts, append=len(self.bins))
        sums = np.add.reduceat(np.add.reduceat(self.variation, starts, axis=1), starts)
        return starts, sums / sizes / sizes[:, None]

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """response = readings · summaries: a column, and a row, for each direction in which spectra
        can move the readings. The summaries of a spectrum are its compressed readings."""
        lengths = np.maximum(np.linalg.norm(self.response, axis=1, keepdims=True), 1e-300)
        left, values, right = np.linalg.svd(self.response / lengths, full_matrices=False)
        # No table of responses has more digits than this.
        kept = values > 1e-6 * values[0]
        return left[:, kept] * lengths, right[kept] * values[kept, None]

    def fields(self, choice: PriorChoice) -> tuple[Fields, Fields]:
        """Also those to try faults with."""
        return _fields(self, choice.fields, tuple(choice.families.items()))

    def describe(self, spectra: Floats, looseness: Floats, weight: float, family: int) -> Fields:
        """Equally likely fields, which have this ``weight`` together."""
        summaries, count = self.axes[1], len(spectra)
        readings = spectra @ summaries.T
        lengths = np.maximum(np.linalg.norm(readings, axis=1, keepdims=True), 1e-100)
        spectra, readings = spectra / lengths, readings / lengths
        rows, columns = np.tril_indices(len(summaries))
        covariances = readings.T[rows] * readings.T[columns]
        starts, between_runs = self._runs
        for some in np.array_split(np.arange(count), 1 + count * len(starts) // 10_000):
            effects = (spectra[some] * looseness[some, None])[:, None] * summaries
            if len(starts) < len(self.bins):
                effects = np.add.reduceat(effects, starts, axis=2)
            varied = (effects.reshape(-1, len(starts)) @ between_runs).reshape(effects.shape)
            covariances[:, some] += (varied @ effects.transpose(0, 2, 1))[:, rows, columns].T
        log_priors, families = np.full(count, np.log(weight / count)), np.full(count, family)
        doses = spectra @ interpolate(np.exp(self.places), *DOSES["h10"].curve)
        return Fields(
            spectra, looseness, log_priors, families, doses, readings.T.copy(), covariances
        )


@lru_cache(maxsize=16)
def _space(edge_bytes: bytes, bin_bytes: bytes, response_bytes: bytes) -> FieldSpace:
    bins = np.frombuffer(bin_bytes, np.intp)
    response = np.frombuffer(response_bytes).reshape(-1, len(bins))
    return FieldSpace(np.frombuffer(edge_bytes), bins, response)


@lru_cache(maxsize=12)
def _fields(
    space: FieldSpace, prior: NeutronPrior, families: tuple[tuple[str, float], ...]
) -> tuple[Fields, Fields]:
    groups = []
    for index, (family, weight) in enumerate(families):
        spectra = prior.fields_on(space.log_edges, family, weight)[:, space.bins] + 1e-30
        # A field that lies mostly beyond the detector's range is not one it would be used in.
        inside = spectra.sum(axis=1)
        spectra = spectra[inside >= min(0.5, np.median(inside))]
        groups.append(
            space.describe(spectra, np.full(len(spectra), LOOSENESS[family]), weight, index)
        )
    fields = reduce(Fields.extended, groups)
    return fields, fields.every(FAULT_STRIDE)
