"""The command from start to finish: one measurement, and a workbook of 30 positions to its PDF.

python -m benchmarks.survey [FOLDER]

With a folder, the workbook and its summary are left there.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from openpyxl import Workbook

import unsmear

POSITIONS, RUNS = 30, 5
SPHERES = Path(__file__).parents[1] / "examples" / "spheres.csv"


def write_workbook(path):
    """Workplace fields, from hard to soft, whose strengths span three decades."""
    detector, random = unsmear.sphere_set("gsf"), np.random.default_rng(1)
    energy = np.asarray(detector.energies)
    shapes = np.array(
        [
            (energy / 2.5e-8) ** 2 * np.exp(-energy / 2.5e-8),
            (energy > 1e-7) * np.exp(-energy / 0.5),
            energy**1.5 * np.exp(-energy / 1.4),
        ]
    )
    shapes /= shapes.sum(axis=1, keepdims=True)
    book = Workbook()
    book.active.append(["Position", "Room", *detector.channels, "Live time (min)"])
    for index in range(POSITIONS):
        fluence = 10 ** random.uniform(0, 3) * random.dirichlet([2, 2, 3]) @ shapes
        counts = random.poisson(600 * detector.response @ fluence)
        book.active.append([f"P{index + 1}", f"Hall {'ABC'[index // 10]}", *counts.tolist(), 10])
    book.save(path)


def seconds(*arguments):
    """The median of some runs, after one that fills the cache of compiled code."""
    command = [sys.executable, "-m", "unsmear_service", *map(str, arguments), "--local"]
    times = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def main(folder):
    workbook = folder / "survey.xlsx"
    write_workbook(workbook)
    one = seconds("unfold", "-d", "gsf", SPHERES)
    print(f"unsmear unfold, ten spheres: {one:.2f} s (target: under 1 s)")
    many = seconds("survey", "-d", "gsf", workbook, "-o", folder / "summary.pdf")
    print(f"unsmear survey, {POSITIONS} positions to a PDF: {many:.2f} s (target: under 10 s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
