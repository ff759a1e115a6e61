"""What MLEM-BS shows of its iteration, and of its scan of settings."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.results.blocks import PALETTE, Block, Chart, Note, Scale, Series, Table
from unsmear.results.wording import exact, rounded

if TYPE_CHECKING:
    from unsmear.methods.mlem.models import AutoSelection, Candidate

_VISIBLE_CHANGE = 0.02  # Of the greatest value.
_SETTINGS = {"n_basis": "B-splines", "beta_relative": "Relative β"}


def convergence(history: Floats, returned: int) -> list[Block]:
    if _is_flat(history):
        return []
    iterations = np.arange(len(history), dtype=np.float64)
    curve = Series("K_S", "line", iterations, history, in_legend=False)
    x, y = Scale("Iteration", "whole", (-0.5, len(history) - 0.5)), Scale.around("K_S", history)
    marks = {f"Returned: iteration {returned}": returned}
    return [Chart("K_S after each iteration", x, y, [curve], marks)]


def scan(selection: "AutoSelection | None") -> list[Block]:
    if selection is None:
        return []
    rows = [
        [
            str(each.n_basis) + " (chosen)" * (each == selection.chosen),
            exact(each.beta_relative),
            str(each.iterations),
            rounded(each.ks_final),
        ]
        for each in selection.candidates
    ]
    headings = [*_SETTINGS.values(), "Iterations", "K_S"]
    table = Table("The scan’s candidates", headings, rows, placement="appendix")
    return [*_scan_chart(selection.candidates, selection.chosen), table]


def _scan_chart(candidates: Sequence["Candidate"], chosen: "Candidate") -> list[Block]:
    """The setting with more values runs along the axis, and the other has a curve for each."""
    scores = np.array([each.ks_final for each in candidates])
    if _is_flat(scores):
        return [Note(f"Every candidate of the scan has a K_S of about {rounded(scores[0], 2)}.")]
    tried = {name: np.array([getattr(each, name) for each in candidates]) for name in _SETTINGS}
    across, along = sorted(tried, key=lambda name: len(set(tried[name])))
    values, places = np.unique(tried[along], return_inverse=True)
    x = places.astype(np.float64)
    curves = []
    for value, colour in zip(np.unique(tried[across]), cycle(PALETTE)):
        at = np.flatnonzero(tried[across] == value)
        at, name = at[np.argsort(x[at])], f"{_SETTINGS[across]}: {exact(value)}"
        curves.append(Series(name, "line", x[at], scores[at], colour=colour))
        curves.append(Series(name, "dots", x[at], scores[at], in_legend=False, colour=colour))
    best = [candidates.index(chosen)]
    curves.append(Series("Chosen", "dots", x[best], scores[best], "data"))
    labels = [exact(float(f"{value:.3g}")) for value in values]
    axis = Scale(_SETTINGS[along], "named", (-0.4, len(values) - 0.6), labels)
    return [Chart("K_S of each candidate", axis, Scale.around("K_S", scores), curves)]


def _is_flat(values: Floats) -> bool:
    """A curve that the eye cannot tell from a level line says nothing."""
    return len(values) < 2 or bool(np.ptp(values) <= _VISIBLE_CHANGE * values.max())
