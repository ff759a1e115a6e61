"""What a simulation says about an unfolding that rests on it."""

from unsmear.foundation.arrays import Floats
from unsmear.inputs.detector import Detector


def purity_and_stability(detector: Detector) -> tuple[Floats, Floats] | None:
    """For each true bin: the share of the events measured in it that truly belong there, and the
    share of its own measured events that stay in it. None without such events."""
    origin = detector.origin
    if origin is None or origin.purity is None or origin.stability is None:
        return None
    return origin.purity, origin.stability


def closure_counts(detector: Detector) -> tuple[Floats, Floats] | None:
    """The simulation's own counts in each channel, with its fakes and its events from outside the
    range, and the true contents that unfolding them should give back."""
    if (origin := detector.origin) is None:
        return None
    signal, others = (
        detector.response @ origin.generated,
        origin.fake_shares + origin.outside_shares,
    )
    return signal + others * signal.sum() / max(1 - others.sum(), 1e-12), origin.generated
