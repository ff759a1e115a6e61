"""python -m benchmarks [ratios] [sets] [service] [variations] [--seeds 0 1]"""

import argparse
import os
import tempfile

# Before NumPy loads, and for the peer too: every process computes on one thread.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


def main() -> None:
    from benchmarks import ratios, service, variations
    from tests.servers import Server

    parser = argparse.ArgumentParser(description="Print the tables of docs/performance.md.")
    parser.add_argument("tables", nargs="*", default=["ratios", "service", "variations"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        if "ratios" in arguments.tables:
            for seed in arguments.seeds:
                ratios.print_table(server.http, seed)
        if "sets" in arguments.tables:
            ratios.print_sets(server.http, arguments.seeds[-1])
        if "service" in arguments.tables:
            service.print_table(server, arguments.seeds[-1])
        if "variations" in arguments.tables:
            variations.print_table(server, arguments.seeds[-1])


if __name__ == "__main__":
    main()
