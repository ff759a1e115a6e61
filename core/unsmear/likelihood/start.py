"""The caller's ``initial_spectrum``, on the bins of the unfolding."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError
from unsmear.inputs.covariance import standardised
from unsmear.inputs.detector import Detector
from unsmear.inputs.spectrum import Spectrum
from unsmear.inputs.true_bins import Bins


@dataclass(frozen=True)
class Start:
    given: Floats | Spectrum
    detector: Detector
    bins: Bins

    @cached_property
    def contents(self) -> Floats:
        given = self.given
        if isinstance(given, np.ndarray) and len(given) == self.bins.size and given.min() >= 0:
            return given
        return self._on_bins(self._spectrum.values)

    @cached_property
    def beyond(self) -> tuple[float, float]:
        """What it has below the bins, and above them."""
        given, edges = self.given, self.bins.edges
        if isinstance(given, np.ndarray) or given.edges is None or edges is None:
            return 0.0, 0.0
        below, above = given.contents_beyond(edges, self.bins.energy_unit)
        return below, 0.0 if self.bins.open_ended else above

    @cached_property
    def noise(self) -> Floats:
        """The relative statistical error in each bin, if the calculation states one."""
        stated = getattr(self.given, "statistical_uncertainty", None)
        if stated is None:
            return np.zeros(self.bins.size)
        errors = self._on_bins(self._spectrum.values * stated)
        return np.minimum(errors / np.where(self.contents > 0, self.contents, np.inf), 1)

    @cached_property
    def changes(self) -> Floats | None:
        """With a stated uncertainty or covariance: a row for what each independent σ adds."""
        given = self.given
        if isinstance(given, np.ndarray):
            return None
        noise = 0 if given.statistical_uncertainty is None else given.statistical_uncertainty
        if given.covariance is not None:
            own = np.broadcast_to(noise, given.values.shape) ** 2
            deviations, correlation = standardised(given.covariance + np.diag(own))
            variances, modes = np.linalg.eigh((correlation + correlation.T) / 2)
            # A printed matrix's rounding leaves some variances below zero.
            rows = (modes * np.sqrt(variances.clip(0))).T[variances >= 1e-9 * variances[-1]]
            rows = rows * deviations * given.values
        elif given.uncertainty is not None:
            if len(given.values) > limits.MAX_UNCERTAIN_BINS:
                raise InputError("uncertainty", f"the limit is {limits.MAX_UNCERTAIN_BINS:,} bins")
            rows = np.diag(given.values * np.hypot(given.uncertainty, noise))
        else:
            return None
        return np.array([self._on_bins(row) for row in rows])

    @cached_property
    def _spectrum(self) -> Spectrum:
        given = self.given
        return given if isinstance(given, Spectrum) else Spectrum.parse({"values": given})

    def _on_bins(self, values: Floats) -> Floats:
        """Of a spectrum like the given one, with these values."""
        spectrum, bins = self._spectrum.model_copy(update={"values": values}), self.bins
        if bins.edges is None:
            if spectrum.edges is not None or spectrum.per != "bin" or len(values) != bins.size:
                raise InputError(
                    "", f"in several dimensions, give the content of the {bins.size} cells"
                )
            return values
        if spectrum.edges is None and len(values) != bins.size:
            whole_axis = cast(Floats, self.detector.bin_edges)
            return spectrum.contents_on(whole_axis, bins.energy_unit)[bins.columns]
        contents = spectrum.contents_on(bins.edges, bins.energy_unit)
        if bins.open_ended and spectrum.edges is not None:
            contents[-1] += spectrum.contents_beyond(bins.edges, bins.energy_unit)[1]
        return contents
