"""One simulated measurement, and how its unfolding scores against the truth."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import unsmear
from unsmear import Result
from unsmear.foundation.arrays import Floats, Mask
from unsmear.priors.neutron_fields import NeutronPrior
from unsmear.quantities.doses import DOSES, bin_averages


class Trial(NamedTuple):
    request: dict[str, Any]
    """The arguments of ``unfold``."""
    truth: Floats | Callable[[Result], Floats]
    """The content of each bin, or a function that gives it on a result's bins."""
    prior: NeutronPrior | None = None
    """In place of the packaged one, which may have been fitted to this field."""
    scored: Mask | None = None
    """The bins whose intervals count, if not all."""
    dose: float | None = None
    """The true one, if the bins' contents do not give it."""

    def run(self, **options: Any) -> tuple[Floats, Result]:
        with ExitStack() as stack:
            if self.prior is not None:
                stack.enter_context(
                    patch("unsmear.priors.choice.neutron_prior", lambda: self.prior)
                )
            result = unsmear.unfold(**self.request | options)
        truth = self.truth(result) if callable(self.truth) else self.truth
        return truth, result


@dataclass(frozen=True)
class Family:
    name: str
    draw: Callable[[np.random.Generator, float], Trial]
    """Also takes how far the run has come, from 0 to 1, so that it can go through a list."""
    trials: int
    correct: bool = True
    """Whether the detector is as the request describes it."""


class Score(NamedTuple):
    """NaN stands for a figure that does not apply."""

    ok: float
    dose_held: float
    total_held: float
    bins_held: float
    """The share, of the bins with over 0.2% of the truth; of all bins, if they are not neutrons."""
    bounds_held: float
    dose_error: float
    dose_width: float
    spectrum_error: float


def true_dose(truth: Floats, result: Result) -> float:
    """Over the energies that the result says its dose covers."""
    low, high = result.integrals["h10"].energy_range or (None, None)
    centres = np.sqrt(result.edges[1:] * result.edges[:-1])
    covered = (centres > (low or 0)) & (centres < 1.01 * (high or np.inf))
    return float(bin_averages(*DOSES["h10"].curve, result.edges) @ (truth * covered))


def score(
    truth: Floats, result: Result, scored: Mask | None = None, own_dose: float | None = None
) -> Score:
    reported = (result.spectrum > 0) | (result.ci_high > 0)
    fraction = 0.002 if "thermal_fraction" in result.integrals else 0
    counted = reported & (truth > fraction * truth.sum()) if scored is None else scored
    bins = ((result.ci_low <= truth) & (truth <= result.ci_high))[counted].mean()
    total, dose = result.integrals["total"], result.integrals.get("h10")
    whole, error = truth @ reported, np.abs(result.spectrum - truth).sum() / truth.sum()
    ok, total_held = result.verdict != "poor_fit", total.ci_low <= whole <= total.ci_high
    if dose is None:
        bounded = total.bounds_low <= whole <= (total.bounds_high or np.inf)
        return Score(ok, np.nan, total_held, bins, bounded, np.nan, np.nan, error)
    true = own_dose or true_dose(truth, result)
    return Score(
        ok,
        dose.ci_low <= true <= dose.ci_high,
        total_held,
        bins,
        dose.bounds_low <= true <= (dose.bounds_high or np.inf),
        abs(dose.value / true - 1),
        (dose.ci_high - dose.ci_low) / true,
        error,
    )


def scores(family: Family, seed: int, trials: int | None = None, **options: Any) -> Score:
    """Each field has an entry for each trial."""
    random, count = np.random.default_rng([seed, *family.name.encode()]), trials or family.trials
    drawn = (family.draw(random, k / count) for k in range(count))
    found = [score(*trial.run(**options), trial.scored, trial.dose) for trial in drawn]
    return Score(*np.array(found, float).T)


def figures(found: Score) -> Score:
    """A `poor_fit` misleads nobody, so it counts as held."""
    held = (np.maximum(values, 1 - found.ok).mean() for values in found[1:5])
    return Score(found.ok.mean(), *held, *np.median(found[5:], axis=1))


def print_table(header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)
