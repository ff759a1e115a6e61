"""Recover the true spectrum from what a detector measured.

>>> import unsmear
>>> counts = {"3in": 5300, "5in": 18400, "10in": 17200, "18in": 3400}
>>> result = unsmear.unfold("gsf", {"counts": counts, "live_time": 600}, random_state=42)
>>> result.integrals["h10"].unit
'pSv/s'
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from unsmear.detector import Detector as Detector
    from unsmear.errors import InputError as InputError
    from unsmear.library import identify as identify
    from unsmear.library import run as run
    from unsmear.library import unfold as unfold
    from unsmear.measurement import Measurement as Measurement
    from unsmear.result import Result as Result
    from unsmear.simulation import Simulation as Simulation
    from unsmear.spectrum import Spectrum as Spectrum
    from unsmear.spheres import sphere_set as sphere_set

# Imported on first use, so that a command which needs no physics starts at once.
_HOMES = {
    "Detector": "detector",
    "InputError": "errors",
    "Measurement": "measurement",
    "Result": "result",
    "Simulation": "simulation",
    "Spectrum": "spectrum",
    "identify": "library",
    "run": "library",
    "sphere_set": "spheres",
    "unfold": "library",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unsmear' has no attribute {name!r}")
    return getattr(import_module(f"unsmear.{_HOMES[name]}"), name)
