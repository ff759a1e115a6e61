"""The points on which recipes differ. A recipe states them, and shared code follows."""

from dataclasses import dataclass, replace

from unsmear.inputs.binning_options import Identification


@dataclass(frozen=True)
class Conventions:
    """The defaults give intervals that hold."""

    assumes_response_uncertainty: bool = True
    """Whether a response that states no uncertainty gets a usual one, or is taken as exact."""
    steadies_weights: bool = True
    """Whether the weights of faint net values, and of a few channels on an axis, are kept from
    following each value's own fluctuation."""
    identification: Identification = "migration"
    """How a simulation becomes a response, unless the options say."""
    uses_prior: bool = True
    """Whether a prior fills in what the detector cannot see. Since that would be all there is to
    the dose above 20 MeV from spheres without lead, it is then left out."""
    finds_threshold: bool = True
    """Whether the model leaves out the lowest channels if they lie behind a threshold."""
    takes_every_error: bool = True
    """Whether variations and the errors of monitors, corrections and backgrounds are used."""
    unused_detector_errors: tuple[str, ...] = ()
    """The uncertainties of a detector that stay out of the intervals."""
    rescales_covariance: bool = True
    """Whether correlated errors that were worked out as shares of the values follow the fit."""


AS_PUBLISHED = Conventions(
    assumes_response_uncertainty=False,
    steadies_weights=False,
    identification="impulses",
    uses_prior=False,
    takes_every_error=False,
    unused_detector_errors=("gain_uncertainty", "resolution_uncertainty"),
    rescales_covariance=False,
)
AS_TEXTBOOKS = replace(
    AS_PUBLISHED,
    identification="migration",
    finds_threshold=False,
    takes_every_error=True,
    unused_detector_errors=(),
)
