"""GRAVEL, MAXED and iterative Bayes on the compendium's fields, which the prior has not seen.

python -m validation.classic_spheres SPECTRA.csv
"""

import sys
from pathlib import Path

import numpy as np

from validation.battery.neutrons import SETS, workplace_rooms
from validation.battery.scoring import print_table, scores
from validation.compendium import Compendium

SEED = 2027
VARIANTS = {
    "default": {},
    "`fitted_start: false`": {"fitted_start": False},
    "published": {"recipe": "published", "n_bootstrap": 200},
}


def main(compendium: Compendium) -> None:
    rows = []
    families = [workplace_rooms(compendium, name).plain("workplaces", 1) for name in SETS]
    for method in ("gravel", "maxed", "iterative-bayes"):
        for title, options in VARIANTS.items():
            if method == "iterative-bayes" and title == "published":
                continue
            found = [scores(family, SEED, method=method, **options) for family in families]
            errors = ", ".join(f"{np.median(each.dose_error):.1%}" for each in found)
            held, bins, ok, width = (
                np.concatenate([getattr(each, name) for each in found])
                for name in ("dose_held", "bins_held", "ok", "dose_width")
            )
            shares = held.mean(), np.median(width), bins.mean(), ok.mean()
            rows.append([f"`{method}`", title, errors, *(f"{share:.0%}" for share in shares)])
    errors = f"Median dose error: {', '.join(f'`{name}`' for name in SETS)}"
    print_table(["Method", "Options", errors, "Dose held", "Width", "Bins held", "`ok`"], rows)


if __name__ == "__main__":
    main(Compendium.read(Path(sys.argv[1])))
