"""Unfolding as plain function calls, with the fields and options of the HTTP API."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.request import BaseRequest
from unsmear.inputs.simulation import Simulation
from unsmear.methods.registry import DEFAULT_METHOD, UNFOLDING_METHODS, choose, parse_request, plan
from unsmear.methods.task import Progress, ignore_progress
from unsmear.results.result import DetectorResult, JobResult, Result

Fields = Mapping[str, Any]


def run(request: Fields | BaseRequest, progress: Progress = ignore_progress) -> JobResult:
    """Run what would be the body of ``POST /v1/jobs``."""
    return plan(parse_request(request)).run(progress)


def unfold(
    detector: str | Fields | Detector | None = None,
    measurement: Fields | Measurement | None = None,
    *,
    method: str = DEFAULT_METHOD,
    simulation: Fields | Simulation | None = None,
    inputs: Sequence[Fields] | None = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> Result:
    """Unfold a measurement. Bad input raises ``InputError``.

    :param detector: A built-in name, a `Detector`, or a dictionary of its fields.
    :param measurement: A `Measurement`, or a dictionary of its fields.
    :param method: One of the methods that give a spectrum.
    :param simulation: A `Simulation` or a dictionary of its fields, in place of `detector`.
    :param inputs: For several detectors that see one spectrum, a list of dictionaries, each with a
        `measurement` and its `detector` or `simulation`. They are then not given separately.
    :param progress: A function that is called with the fraction done and the name of the stage.
        An exception that it raises ends the unfolding.
    :param options: Every other keyword is one of the method's options.
    """
    choose(UNFOLDING_METHODS, method)
    pair = {"detector": detector, "simulation": simulation, "measurement": measurement}
    request = {"method": method, **pair, "inputs": inputs, "options": options}
    return cast(Result, run(request, progress))


def identify(simulation: Fields | Simulation, **options: Any) -> Detector:
    """Turn a simulation into a detector that any unfolding method can use."""
    request = {"method": "identification", "simulation": simulation, "options": options}
    return cast(DetectorResult, run(request)).detector


def calibrate(
    detector: str | Fields | Detector, measurement: Fields | Measurement, **options: Any
) -> Detector:
    """Calibrate a detector by its readings in the known field ``initial_spectrum``.

    Its ``notes`` hold any doubt about the calibration, and every result made with it repeats them.
    """
    inputs = {"detector": detector, "measurement": measurement}
    request = {"method": "calibration", **inputs, "options": options}
    return cast(DetectorResult, run(request)).detector
