"""Runs in bssunfold's own environment, and calls it as a black box: a JSON line in, one out."""

import json
import sys
import time

import bssunfold
import numpy as np


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        call = json.loads(line)
        with np.load(call["case"]) as case:
            names = [f"c{index}" for index in range(len(case["counts"]))]
            sensitivities = dict(zip(names, case["response"], strict=True))
            detector = bssunfold.Detector(E_MeV=case["energies"], sensitivities=sensitivities)
            readings, start = dict(zip(names, case["counts"].tolist(), strict=True)), case["start"]
        seconds = []
        for _ in range(call["repeats"]):
            began = time.perf_counter()
            unfold = getattr(detector, f"unfold_{call['method']}")
            result = unfold(readings, initial_spectrum=start, **call["options"])
            seconds.append(time.perf_counter() - began)
        runs = (
            result["auto_selection"]["candidates"]
            if call["options"].get("auto_params")
            else [result]
        )
        answer = {"seconds": seconds, "iterations": sum(int(run["iterations"]) for run in runs)}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
