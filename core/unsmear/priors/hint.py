"""The caller's spectrum as a prior: taken at its word with an uncertainty, and a hint without."""

from typing import NamedTuple

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.priors.neutron_fields import second_lines

# Of the prior. The other families stay, for a hint that is of another field altogether.
HINT_WEIGHT = 0.7
# Fewer than of a family of fields, since they are all alike.
_COUNT = 800


class Hint(NamedTuple):
    contents: Floats
    noise: Floats
    """The relative statistical errors of the calculation behind it."""

    def fields(self, places: Floats, rooms: Floats) -> tuple[Floats, Floats]:
        """Spectra that it may stand for, one to a row, and how loose each is, up to 1.

        A calculation may be nearly right, or wrong by a factor of several in any region, and may
        lack a line or the scatter of a room. ``places`` are in lethargy.
        """
        random = np.random.RandomState(0)
        doubt = random.uniform(0.1, 1, (_COUNT, 1))
        centres = np.arange(places[0] - 2, places[-1] + 3)
        regions = np.exp(-((places - centres[:, None]) ** 2) / 2)
        regions /= np.sqrt((regions**2).sum(axis=0))
        logs = 1.5 * doubt * (random.standard_normal((_COUNT, len(centres))) @ regions)
        # A narrow peak's strength is a guess of its own, such as a generator's yield.
        densities = self.contents / np.gradient(places) if len(places) > 1 else self.contents
        around = regions.T @ regions
        peaks = densities > 2 * (around @ densities) / around.sum(axis=1)
        logs += peaks * random.standard_normal((_COUNT, 1))
        if self.noise.any():
            logs += self.noise * random.standard_normal(logs.shape)
        scatter = np.maximum(random.uniform(-0.5, 1, (_COUNT, 1)), 0) ** 2 * doubt
        fields, rooms = self.contents * np.exp(logs), rooms[np.arange(_COUNT) % len(rooms)]
        lines, _, shares = second_lines(random, np.full(_COUNT, places[densities.argmax()]))
        nearest = np.abs(places - lines[:, None]).argmin(axis=1)
        fields[np.arange(_COUNT), nearest] += shares * fields.sum(axis=1)
        fields *= (1 - scatter) / fields.sum(axis=1, keepdims=True)
        return fields + rooms * (scatter / rooms.sum(axis=1, keepdims=True)), doubt[:, 0]


def without_gaps(contents: Floats) -> Floats:
    """Where the caller's spectrum is empty, the data must still be able to put something."""
    filled = np.where(contents > 0, contents, 1e-3 * contents.mean())
    return np.asarray(filled.clip(1e-30 * contents.max()))
