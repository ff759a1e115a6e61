"""Run every family, and the checks beside them.

    python -m validation.battery SPECTRA.csv [SEED]

The file is the compendium; see `validation.compendium`.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from validation.battery import checks, later, neutrons, particles, peaks, spectrometers
from validation.battery.scoring import Family, Score, figures, print_table, scores
from validation.compendium import Compendium

HEADER = [
    "Family",
    "Trials",
    "`poor_fit`",
    "Dose",
    "Total",
    "Bins",
    "Bounds",
    "Dose error",
    "Width",
]


def run(families: Iterable[Family], seed: int) -> list[tuple[Family, Score]]:
    found = [(family, scores(family, seed)) for family in families]
    rows = []
    for family, each in found:
        ok, *held, error, width, _ = figures(each)
        cells = [
            f"{1 - ok:.1%}",
            *(f"{share:.0%}" for share in held),
            f"{error:.1%}",
            f"{width:.0%}",
        ]
        rows.append(
            [family.name, str(family.trials), *(cell.replace("nan%", "") for cell in cells)]
        )
    print_table(HEADER, rows)
    return found


def main(compendium: Compendium, seed: int) -> None:
    planned = [
        *neutrons.families(compendium),
        *spectrometers.families(),
        *peaks.families(),
        *particles.families(),
    ]
    found = run(planned, seed) + run(later.families(compendium), seed)
    every = Score(*np.array([figures(each) for _, each in found]).T)
    alarms = np.concatenate([1 - each.ok for family, each in found if family.correct])
    rows = [
        [
            f"{name} held: mean over the families, and the lowest",
            f"{np.nanmean(v):.1%}, {np.nanmin(v):.1%}",
        ]
        for name, v in zip(HEADER[3:7], every[1:5], strict=True)
    ]
    rows.append(["Correct measurements called `poor_fit`", f"{alarms.mean():.1%}"])
    for name in ("gsf", "ptb", "lanl"):
        each = scores(neutrons.faulty(neutrons.Rooms(compendium, name)), seed)
        misleading = np.mean(each.ok * (each.dose_error > 0.4))
        rows.append(
            [f"`{name}`, one sphere off by 0.5 to 2: `ok` with a dose 40% off", f"{misleading:.1%}"]
        )
    random = np.random.default_rng(seed)
    for method in ("entropy-mise", "mlem-bs"):
        rejected = checks.truth_rejected(random, 400, method=method)
        ratio = checks.bottom_line(random, 200, method=method)
        errors = checks.errors_over_unregularised(random, 100, method=method)
        rows += [
            [f"Jets, `{method}`: the truth is rejected at 1%", f"{rejected:.1%}"],
            [
                f"Jets, `{method}`: a wrong model's χ², over that from the counts",
                f"at most {ratio:.2f}",
            ],
            [f"Jets, `{method}`: errors over unregularised ones", f"at most {errors:.2f}"],
        ]
    held, share = checks.weak_line_held(random, 100)
    rows.append(
        ["Germanium, a weak line: area held, and share of it found", f"{held:.0%}, {share:.0%}"]
    )
    rows.append(
        ["Germanium, strong lines' areas", f"within {checks.strong_line_error(random, 5):.1%}"]
    )
    print_table(["Check", "Result"], rows)


if __name__ == "__main__":
    threadpool_limits(1)
    main(Compendium.read(Path(sys.argv[1])), int(sys.argv[2]) if len(sys.argv) > 2 else 2027)
