"""How well a spectrum that was not fitted explains the counts."""

import numpy as np
from scipy.special import chdtrc

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.goodness import Fit, judge_fit
from unsmear.likelihood.whole import WholeModel

# Relative. What comes from beyond the bins is extrapolated from the spectrum's ends.
_OUTSIDE_UNCERTAINTY = 0.3


def compare(model: WholeModel, spectrum: Floats, changes: Floats | None = None) -> Fit:
    """With every nuisance, the common scale among them. ``changes`` has a row for each σ of the
    spectrum's own uncertainty."""
    contents, inside = model.contents_of(spectrum, tilted=True), model.parts.inside
    whole, observation = model.observation.signal(contents), model.over_bins(contents)
    shifts = [model.scale_uncertainty * whole[None]]
    if changes is not None:
        shifts.append(observation.signal(changes))
    if len(contents) > inside:
        shifts.append(_OUTSIDE_UNCERTAINTY * model.observation.signal(np.diag(contents)[inside:]))
    noise = model.noise(whole, contents, 1.0).with_shared(np.vstack(shifts).T)
    chi2, freedom = noise.chi2(model.net - whole), model.test(whole, contents, 0).freedom
    return judge_fit(
        observation,
        observation.signal(spectrum),
        noise.marginal_variances(),
        freedom,
        chi2=chi2,
        p_value=float(chdtrc(max(freedom, 1), chi2)),
    )
