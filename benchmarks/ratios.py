"""The published recipes beside bssunfold and SLSQP, through the library and through HTTP."""

from typing import Any

import httpx
import numpy as np

import unsmear
from benchmarks import entropy
from benchmarks.cases import Case, large_case, sphere_case
from benchmarks.timing import Peer, median_seconds, run_job, seconds_once, shown, store
from tests.servers import Server
from unsmear.inputs.sphere_sets import SPHERE_SETS
from unsmear.methods.mlem.solver import LinearModel
from unsmear.methods.registry import parse_request, plan
from validation.entropy_paper import REPLICATES

# bssunfold gives each candidate of its scan 400 iterations at most, so both sides get as many.
SCAN = {"auto_params": True, "max_iterations": 400, "n_basis": None}
# The alternatives repeat the same work for each replicate, so they are timed on one in so many.
_SHARE = 10


def print_table(server: Server, seed: int) -> None:
    http = server.http
    print(f"\nInput set {seed}\n")
    print("| Work | Peer | Library | Through HTTP | Iterations: peer, ours | Share of peak |")
    print("| --- | --- | --- | --- | --- | --- |")
    with Peer() as peer:
        for title, case, replicates in (
            ("10 spheres × 60 bins", sphere_case(seed), 1000),
            ("2,048 channels × 1,000 bins, 200 splines", large_case(seed), 200),
        ):
            stored = store(http, case.detector)
            bootstrap = {"bootstrap_ci": True, "n_bootstrap": replicates, "random_state": seed}
            for work, options, repeats in (
                (f"{title}, 1,000 iterations", {}, 9),
                ("The same, `auto_params`", SCAN, 5),
                (f"The same, {replicates:,} replicates", bootstrap, 3),
            ):
                options = case.options | {"bootstrap_ci": False} | options
                print(
                    f"| {work} | {_mlem_cells(peer, http, case, stored, options, repeats)} |",
                    flush=True,
                )
    scan = entropy.scan_case(seed)
    theirs = _SHARE * seconds_once(entropy.slsqp_scan, scan, REPLICATES // _SHARE)
    cells = _cells(theirs, *_ours(http, scan.request, scan.request))
    print(f"| Entropy scan, 500 × 40, against an SLSQP loop | {cells} | | |", flush=True)


def print_sets(server: Server, seed: int) -> None:
    http = server.http
    print(f"\nThe published recipe with 1,000 replicates, input set {seed}\n")
    print("| Sphere set | Peer | Library | Through HTTP | Iterations: peer, ours | |")
    print("| --- | --- | --- | --- | --- | --- |")
    bootstrap = {"bootstrap_ci": True, "n_bootstrap": 1000, "random_state": seed}
    with Peer() as peer:
        for name in SPHERE_SETS:
            case = sphere_case(seed, name)
            cells = _mlem_cells(peer, http, case, name, case.options | bootstrap, 3)
            print(f"| `{name}` | {cells} |", flush=True)


def _mlem_cells(
    peer: Peer, http: httpx.Client, case: Case, stored: str, options: dict[str, Any], repeats: int
) -> str:
    theirs, their_iterations = peer.time(case, options | {"bootstrap_ci": False}, repeats)
    if options["bootstrap_ci"]:
        fewer = options | {"n_bootstrap": options["n_bootstrap"] // _SHARE}
        theirs += _SHARE * (peer.time(case, fewer, 1)[0] - theirs)
    if not options.get("auto_params"):
        # The peer runs to its last iteration on these inputs; ours must not stop sooner.
        options = options | {"ks_patience": None}
    request = {
        "method": "mlem-bs",
        "detector": case.detector,
        "measurement": {"counts": case.counts},
        "options": options | {"recipe": "published", "initial_spectrum": case.start},
    }
    library, through_http = _ours(http, request, request | {"detector": stored})
    diagnostics = unsmear.run(request).diagnostics
    runs = diagnostics.auto_selection.candidates if diagnostics.auto_selection else [diagnostics]
    iterations = f"{their_iterations:,}, {sum(run.iterations for run in runs):,}"
    share = _share_of_peak(request, runs, library) if len(case.counts) > 100 else ""
    return f"{_cells(theirs, library, through_http)} | {iterations} | {share}"


def _ours(http: httpx.Client, local: dict[str, Any], remote: dict[str, Any]) -> tuple[float, float]:
    return median_seconds(lambda: unsmear.run(local)), median_seconds(lambda: run_job(http, remote))


def _cells(theirs: float, *ours: float) -> str:
    return " | ".join(
        [
            shown(theirs),
            *(f"{shown(own)}, {theirs / own:,.{int(theirs < 100 * own)}f}×" for own in ours),
        ]
    )


def _share_of_peak(request: dict[str, Any], runs: list[Any], seconds: float) -> str:
    """The products with the non-zero entries of R·B, against a large dense product on one core."""
    task = plan(parse_request(request))
    lanes = 1 + task.options.n_bootstrap * task.options.bootstrap_ci
    matrices = {run.n_basis: task.folded(task.basis(run.n_basis)) for run in runs}
    operations = sum(
        4 * np.count_nonzero(matrices[run.n_basis]) * run.iterations * lanes for run in runs
    )
    observation = task.observation
    model = LinearModel(matrices[runs[0].n_basis], observation.offset)
    single = lanes > 1 and model.allows_single_precision(observation.counts)
    square = np.ones((1500, 1500), np.float32 if single else np.float64)
    peak = 2 * 1500**3 / median_seconds(lambda: square @ square, 0.5)
    return f"{operations / seconds / peak:.0%} of {peak / 1e9:.0f} GFLOP/s"
