"""python -m benchmarks [PART ...] [--seed 1]"""

import argparse
import os
import tempfile
import time

# Before NumPy loads, and for the peer too: every process computes on one thread.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


def main() -> None:
    from benchmarks import files, large, page, ratios, spheres, starts, variations
    from tests.servers import Server, wait_until

    # Each prints a table of its own, or gives the rows of one.
    parts = {
        "ratios": ratios.print_table,
        "sets": ratios.print_sets,
        "spheres": spheres.rows,
        "bins": large.thousand_bins,
        "lines": large.lines,
        "entropy": large.entropy_bins,
        "growth": large.growth,
        "events": large.events,
        "variations": variations.print_table,
        "files": files.rows,
        "page": page.rows,
        "commands": starts.commands,
        "rest": starts.start_and_rest,
    }
    parser = argparse.ArgumentParser(description="Print the tables of docs/performance.md.")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=1, help="of the inputs; 0 guided the tuning")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        wait_until(lambda: server.has_logged("warm"))
        for name in arguments.parts:
            began = time.perf_counter()
            if rows := parts[name](server, arguments.seed):
                print("\n| Default recipe, embedded server | Measured |\n| --- | --- |")
                for title, figure in rows:
                    print(f"| {title} | {figure} |", flush=True)
            print(f"\n`{name}` took {time.perf_counter() - began:.0f} s.", flush=True)


if __name__ == "__main__":
    main()
