"""The model for a spectrum that no prior has shaped, in which every nuisance enters whole."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.model import ForwardModel
from unsmear.likelihood.noise import Shifts
from unsmear.likelihood.nuisances import Nuisance, Shared


@dataclass(frozen=True)
class WholeModel(ForwardModel):
    """Its noise also holds the part of each nuisance that a change of spectrum could imitate."""

    for_fits: ForwardModel = field(kw_only=True)
    """The same without that part."""

    @classmethod
    def of(cls, model: ForwardModel) -> Self:
        own = {each.name: getattr(model, each.name) for each in fields(ForwardModel)}
        return cls(**own, for_fits=model)

    @cached_property
    def nuisances(self) -> list[Nuisance]:
        return self.for_fits.nuisances

    def shifts(self, nuisance: Shared, signal: Floats, contents: Floats) -> Shifts:
        return nuisance.at(signal, contents)

    def contents_of(self, spectrum: Floats, *, tilted: bool = False) -> Floats:
        """Over the parts, shaped as simulated. They are positive even where the spectrum is not."""
        positive = spectrum[self.parts.bins].clip(1e-30 * abs(spectrum).max() + 1e-99)
        return self.parts.as_simulated(positive, tilted=tilted)
