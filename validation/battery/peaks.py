"""Lines, and narrow peaks that a detector can hardly tell from lines.

Only the bins of the peaks are scored: among hundreds of others, a miss there would not show.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from scipy.special import ndtr

from unsmear import Detector
from unsmear.foundation.arrays import Floats
from validation.battery.scoring import Family, Trial

Random = np.random.Generator


def families() -> Iterator[Family]:
    for name, width in (("lines", 0.0), ("peaks one to three bins wide", 2.0)):
        yield Family(f"Blurred over 2 to 8 of 600 bins: {name}", partial(_blurred, width), 20)
    yield Family("A line and a peak, blurred over 2 to 8 bins", partial(_blurred, None), 20)
    yield Family("Lines with no continuum, 100 bins", _bare_lines, 40)
    yield Family("Lines anywhere inside bins of 1 to 1.5σ", inside_bins, 30)
    yield Family("Lines of a few counts", _faint_lines, 40)
    yield Family("One weak line on a background", _line_on_background, 100)
    yield Family("Three close peaks, 3,000 events", _close_peaks, 60)


@cache
def blurring(bins: int, channels: int, blur: float) -> Detector:
    """A Gaussian peak of ``blur`` bins, and as many counts again spread evenly below it."""
    centres, channel_edges = np.arange(bins) + 0.5, np.linspace(0, bins, channels + 1)[:, None]
    cumulative = ndtr((channel_edges - centres) / blur) + np.minimum(channel_edges / centres, 1)
    return Detector(
        response=np.diff(cumulative, axis=0) / 4,
        edges=np.arange(bins + 1),
        channel_edges=channel_edges[:, 0],
    )


def peak(bins: int, place: float, width: float) -> Floats:
    return np.diff(ndtr((np.arange(bins + 1) - place) / max(width, 1e-9)))


def _places(random: Random, bins: int, count: int) -> Floats:
    return random.choice(np.arange(bins // 10, 0.9 * bins, bins // 10), count, replace=False) + 0.5


def _trial(random: Random, detector: Detector, peaks: Floats, continuum: Floats) -> Trial:
    truth = peaks + continuum
    request = {
        "detector": detector,
        "measurement": {"counts": random.poisson(detector.response @ truth)},
    }
    return Trial(request, truth, scored=peaks > peaks.max() / 100)


def _blurred(width: float | None, random: Random, done: float) -> Trial:
    widths = np.array([0, 2, 0] if width is None else [width] * 3) * random.uniform(0.5, 1.5, 3)
    peaks = sum(
        10 ** random.uniform(4.3, 5.3) * peak(600, place, each)
        for place, each in zip(_places(random, 600, 3), widths, strict=True)
    )
    continuum = 10 ** random.uniform(2.5, 3.5) * np.exp(-np.arange(600) / 200)
    return _trial(random, blurring(600, 600, 2 + 2 * int(4 * done)), peaks, continuum)


def _bare_lines(random: Random, done: float) -> Trial:
    peaks = sum(10 ** random.uniform(4, 5) * peak(100, at, 0) for at in _places(random, 100, 3))
    return _trial(random, blurring(100, 200, random.choice([0.5, 1, 2])), peaks, np.zeros(100))


def inside_bins(random: Random, done: float) -> Trial:
    """Folded on a grid that is eight times as fine."""
    fine = blurring(640, 200, 8 / (1 + int(3 * done) / 4))
    coarse = fine.response.reshape(200, 80, 8).mean(axis=2)
    places = _places(random, 640, 3) + random.integers(8, size=3)
    lines = sum(10 ** random.uniform(4.5, 6) * peak(640, at, 0) for at in places)
    truth = lines + 300 * np.exp(-np.arange(640) / 200)
    request = {
        "detector": fine.replace(response=coarse, edges=fine.bin_edges[::8]),
        "measurement": {"counts": random.poisson(fine.response @ truth)},
    }
    near = np.convolve(lines.reshape(80, 8).sum(axis=1), np.ones(3), "same") > 0
    return Trial(request, truth.reshape(80, 8).sum(axis=1), scored=near)


def _faint_lines(random: Random, done: float) -> Trial:
    peaks = sum(random.uniform(12, 60) * peak(400, at, 0) for at in _places(random, 400, 3))
    return _trial(random, blurring(400, 400, 0.7), peaks, np.exp(-np.arange(400) / 100))


def _line_on_background(random: Random, done: float) -> Trial:
    detector = blurring(30, 60, 1)
    truth = random.uniform(600, 2000) * peak(30, random.integers(3, 27) + 0.5, 0)
    measurement = {
        "counts": random.poisson(detector.response @ truth + 50),
        "background": {"counts": random.poisson(50, 60)},
    }
    return Trial({"detector": detector, "measurement": measurement}, truth, scored=truth > 0)


def _close_peaks(random: Random, done: float) -> Trial:
    places = random.uniform(12, 16) + np.arange(3) * random.uniform(4, 7)
    peaks = sum(1600 * peak(40, place, random.uniform(0.6, 1.5)) for place in places)
    return _trial(random, blurring(40, 60, 2), peaks, np.full(40, 30.0))
