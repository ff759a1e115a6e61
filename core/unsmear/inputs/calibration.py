"""Where a calibrated detector's factors came from."""

from datetime import datetime

from unsmear.foundation.arrays import ResultVector
from unsmear.foundation.models import Model, Name, Text


class Calibration(Model):
    """A record only: the detector's response and uncertainties have all of this in them."""

    field: Name | None = None
    """The name of the known field, if it has one."""
    fluence_rate: float
    """Its total."""
    unit: Text
    """Of `fluence_rate`."""
    measured_at: datetime | None = None
    """When the readings were taken, if they say."""
    channels: list[Name] | None = None
    """Those that have a factor each; null for a spectrometer, which has one for all."""
    factors: ResultVector
    """The net readings, over what the original detector predicts for the field."""
    uncertainties: ResultVector
    """Of each factor: relative, and without the part that all have in common."""
    common_uncertainty: float
    """That part. It is the detector's `calibration_uncertainty`."""
    uncalibrated: list[Name] = []
    """Channels that were not read or that hardly see the field. They have the others' mean."""
    input_names: dict[Name, Name] = {}
    """The names of the original detector, the measurement and the field, where they have one."""
    input_hashes: dict[Text, Text] = {}
    """Their SHA-256 hashes, as in the provenance of the calibration's result."""
