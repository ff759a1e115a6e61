"""The examples on the OpenAPI page. Each works as it stands, on any server."""

from typing import Any

_COUNTS = {"3in": 5300, "5in": 18400, "10in": 17200, "18in": 3400}
_MEASUREMENT = {"name": "position 1", "counts": _COUNTS, "live_time": 600}
_DETECTOR = {
    "name": "three channels",
    "response": [[0.7, 0.15, 0.0], [0.2, 0.6, 0.2], [0.0, 0.15, 0.7]],
    "edges": [0, 1, 2, 3],
}
_TRUTH = [round(0.05 * event, 2) for event in range(60)]
_SIMULATION = {
    "truth": _TRUTH,
    "measured": [round(value + 0.2 * (event % 5 - 2), 2) for event, value in enumerate(_TRUTH)],
}

EXAMPLES: dict[str, dict[str, Any]] = {
    "job": {
        "Bonner spheres": {
            "method": "mlem-bs",
            "detector": "gsf",
            "measurement": _MEASUREMENT,
            "options": {"random_state": 42},
            "labels": {"sample": "A-17"},
        },
        "A histogram and a response": {
            "method": "entropy-mise",
            "detector": _DETECTOR,
            "measurement": {"counts": [420, 610, 330]},
        },
        "A detector from a simulation": {
            "method": "identification",
            "simulation": _SIMULATION,
            "options": {"n_true_bins": 3, "n_measured_bins": 4},
        },
    },
    "batch": {
        "Two positions": {
            "method": "mlem-bs",
            "detector": "gsf",
            "measurements": [_MEASUREMENT, _MEASUREMENT | {"name": "position 2", "live_time": 900}],
        }
    },
    "detector": {"Three channels": _DETECTOR},
    "measurement": {"Sphere counts": _MEASUREMENT},
    "simulation": {"Sixty events": _SIMULATION},
    "spectrum": {"Three bins": {"edges": [0, 1, 2, 3], "values": [5, 8, 3]}},
    "project": {"With the server's limits": {"name": "dosimetry"}},
    "limits": {"A longer queue": {"max_queued_jobs": 50_000}},
    "key": {"For an instrument": {"role": "submit", "name": "monitor in hall 2"}},
}
