"""A double-differential spectrum with many variations, from the arrays to the result over HTTP."""

import time
from typing import Any

import numpy as np

from benchmarks.timing import shown
from tests.servers import Server
from unsmear_client import Client

PT = [100, 120, 145, 175, 210, 255, 310, 380, 470, 600, None]
RAPIDITY = np.linspace(0, 2.5, 11)


def analysis(seed: int, events: int = 1_000_000, variations: int = 50) -> dict[str, Any]:
    """Jets by momentum and rapidity. Four variations move the events, and the others weigh them."""
    random = np.random.default_rng(seed)

    def jets(count: int, power: float) -> tuple[Any, Any]:
        pt, rapidity = 80 * (1 + random.pareto(power, count)), np.abs(random.normal(0, 1.6, count))
        truth = np.column_stack([pt, rapidity])
        widths = np.column_stack([np.hypot(0.8 * np.sqrt(pt), 0.04 * pt), np.full(count, 0.04)])
        errors = widths * random.normal(size=truth.shape)
        errors[random.random(count) > 0.9] = np.nan
        return truth, errors

    truth, errors = jets(events, 2.5)
    measured = truth + errors
    varied: dict[str, Any] = {
        "scale": {"measured": measured * [1.02, 1]},
        "forward scale": {"measured": measured * (1 + [0.01, 0] * truth[:, 1:])},
        "momentum resolution": {"measured": truth + errors * [1.1, 1]},
        "angular resolution": {"measured": truth + errors * [1, 1.2]},
    }
    places = np.column_stack([np.log(truth[:, 0] / 100), truth[:, 1]])
    for index in range(variations - len(varied)):
        wave = np.cos(places @ random.normal(size=2) + index)
        varied[f"efficiency {index}"] = {"measured_weights": 1 + 0.03 * wave}
    data = np.add(*jets(events // 5, 2.7))
    return {
        "method": "entropy-mise",
        "simulation": {"truth": truth, "measured": measured, "variations": varied},
        "measurement": {"events": data[~np.isnan(data[:, 0])]},
        "options": {
            "true_edges": [PT, RAPIDITY],
            "measured_edges": [[80, 90, *PT], [*RAPIDITY, 2.75]],
        },
    }


def print_table(server: Server, seed: int) -> None:
    """Each run has new events, so that no cache helps. The first one warms the server up."""
    times = []
    with Client(server.url, server.key) as client:
        for run in range(4):
            request = analysis(4 * seed + run, 1_000_000 if run else 50_000)
            began = time.perf_counter()
            result = client.unfold(**request.pop("options"), **request)
            times.append(time.perf_counter() - began)
            if len(result.spectrum) != 100:
                raise RuntimeError("the result has other bins than were asked for")
    title = "10 × 10 bins from 10⁶ events with 50 variations, upload included"
    print("\n| Through the client | Measured |\n| --- | --- |")
    print(f"| {title} | {shown(float(np.median(times[1:])))} |")
