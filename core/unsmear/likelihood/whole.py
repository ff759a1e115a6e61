"""The model for a spectrum that no prior has shaped, in which every nuisance enters whole."""

from dataclasses import fields
from typing import Self

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.model import ForwardModel
from unsmear.likelihood.noise import Shifts
from unsmear.likelihood.nuisances import Shared


class WholeModel(ForwardModel):
    """Its noise also holds the part of each nuisance that a change of spectrum could imitate."""

    @classmethod
    def of(cls, model: ForwardModel) -> Self:
        return cls(**{field.name: getattr(model, field.name) for field in fields(model)})

    def shifts(self, nuisance: Shared, signal: Floats, contents: Floats) -> Shifts:
        return nuisance.at(signal, contents)

    def contents_of(self, spectrum: Floats) -> Floats:
        """Over the parts. They are positive, even where the spectrum is not."""
        return self.parts.spread(
            spectrum[self.parts.bins].clip(1e-30 * abs(spectrum).max() + 1e-99)
        )
