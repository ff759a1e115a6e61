"""From simulated events to a detector."""
