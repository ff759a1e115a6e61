"""How the method fares on the simulation: closure, the bottom line, purity and stability."""

import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.results.blocks import Block, Chart, Ink, Scale, Section, Series, Table
from unsmear.results.checks import Checks, Closure
from unsmear.results.result import Result
from unsmear.results.wording import rounded


def checks_section(result: Result) -> Section:
    blocks: list[Block] = []
    if (checks := result.checks) is not None:
        blocks = [*_table(checks), *_closure(checks.closure), *_migration(checks)]
    return Section("Checks on the simulation", blocks)


def _table(checks: Checks) -> list[Table]:
    rows = []
    if (closure := checks.closure) is not None:
        found = f"largest pull {closure.largest_pull:.2f} σ"
        rows.append(["Closure", found, _outcome(closure.passed)])
    if (line := checks.bottom_line) is not None:
        found = f"χ² {rounded(line.unfolded_chi2, 3)}, folded {rounded(line.measured_chi2, 3)}"
        rows.append(["Bottom line", found, _outcome(line.passed)])
    note = (
        "Closure unfolds the simulation’s own counts. The bottom line asks that unfolding makes "
        "the simulation’s spectrum no easier to reject. Neither has a say in the verdict."
    )
    return [Table("Checks", ["Check", "Found", "Outcome"], rows, note)] if rows else []


def _outcome(passed: bool) -> str:
    return "passed" if passed else "FAILED"


def _closure(closure: Closure | None) -> list[Chart]:
    if closure is None:
        return []
    ratio = closure.unfolded / np.where(closure.truth > 0, closure.truth, np.nan)
    reach = 1.2 * float(np.nanmax(np.abs(ratio - 1), initial=0.05))
    y = Scale("Unfolded / true", limits=(max(1 - reach, 0), 1 + reach))
    return [Chart("Closure", _bins(len(ratio)), y, [_steps("Closure", ratio, "main")])]


def _migration(checks: Checks) -> list[Chart]:
    if checks.purity is None or checks.stability is None:
        return []
    curves = [
        _steps("Purity", checks.purity, "main"),
        _steps("Stability", checks.stability, "second"),
    ]
    y = Scale("Share of the events", limits=(0, 1.03))
    return [Chart("Purity and stability", _bins(len(checks.purity)), y, curves)]


def _bins(size: int) -> Scale:
    return Scale("Bin", "whole", (-0.5, size - 0.5))


def _steps(name: str, values: Floats, ink: Ink) -> Series:
    return Series(name, "steps", np.arange(-0.5, len(values), dtype=np.float64), values, ink)
