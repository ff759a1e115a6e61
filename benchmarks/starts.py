"""How long commands and the server take to start, and what an idle server costs."""

import subprocess
import time
from pathlib import Path

from benchmarks.timing import Rows, median_seconds, shown
from tests.servers import COMMAND, Server, wait_until


def commands(server: Server, seed: int) -> Rows:
    example = Path(__file__).parents[1] / "examples" / "spheres.csv"
    remote = {"UNSMEAR_URL": server.url, "UNSMEAR_API_KEY": server.key}
    unfold = ["unfold", "-d", "gsf", example]
    for title, arguments, variables in (
        ("`unsmear --help`", ["--help"], {}),
        ("`unsmear unfold`, spheres, on a server", unfold, remote),
        ("`unsmear unfold`, spheres, in process", unfold, {}),
    ):
        call = {
            "args": [*COMMAND, *arguments],
            "env": server.env | variables,
            "capture_output": True,
        }
        yield title, shown(median_seconds(lambda call=call: subprocess.run(**call, check=True)))


def start_and_rest(server: Server, seed: int) -> Rows:
    server.stop()
    began = time.perf_counter()
    server.start()
    yield "A second start of `unsmear serve`, until ready", shown(time.perf_counter() - began)

    def spent() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in server.family())

    wait_until(lambda: server.has_logged("warm"))
    time.sleep(2)
    before = spent()
    time.sleep(10)
    yield "Idle, all processes together", f"{(spent() - before) / 10:.1%} of a core"
