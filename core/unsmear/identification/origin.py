"""What a simulation says beyond the response matrix."""

from unsmear.arrays import Vector
from unsmear.model import Model


class Origin(Model):
    """The simulation behind an identified detector."""

    generated: Vector
    """The simulated weight in each true bin."""
    effective_events: Vector
    """The number of unweighted events that each true bin's column is worth."""
    fake_shares: Vector
    """For each channel, its fakes as a share of all measured events."""
    outside_shares: Vector
    """For each channel, its events from outside the true range, as a share of all measured."""
