"""How each named source of error moves the bins together."""

import numpy as np
from scipy.sparse.linalg import LinearOperator

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.model import ForwardModel


def shifts_by_source(
    model: ForwardModel, contents: Floats, gain: Floats | LinearOperator, *, imitated: bool = False
) -> dict[str, Floats]:
    """A row for each parameter of each source: what taking it one σ higher adds to the bins.

    ``contents`` are over the parts. ``gain`` has a row for each bin, with how the estimate follows
    each count. With ``imitated``, that holds only for what the spectrum cannot imitate, as for a
    posterior; the rest then moves the bins in full.
    """
    signal, found = model.observation.signal(contents), {}
    for each in (each for each in model.shared if each.reported):
        seen = model.shifts(each, signal, contents) if imitated else each.at(signal, contents)
        rows = np.asarray(gain @ np.asarray(seen)).T
        if imitated and each.imitation is not None:
            rows = rows + model.parts.collect(each.imitation(contents))
        # The more counts a source explains, the fewer are left for the spectrum.
        found[each.reported[0][0] if len(each.reported) == 1 else each.source] = -rows
    if scale := model.scale_uncertainty:
        common = -scale * model.parts.collect(contents)
        found["calibration"] = np.vstack([common, *found.get("calibration", ())])
    return found
