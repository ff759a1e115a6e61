"""What every request has in common: labels, and inputs given inline or by id."""

import zlib
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, Tag, WrapValidator, model_validator

from unsmear.axes.units import axis_factor
from unsmear.foundation import limits
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Assumption, Input, Model, Name
from unsmear.inputs.detector import Detector
from unsmear.inputs.measurement import Labels, Measurement
from unsmear.inputs.options import UnfoldingOptions
from unsmear.inputs.simulation import Simulation
from unsmear.inputs.spectrum import Spectrum

InputKind = Literal["detector", "measurement", "simulation", "spectrum"]
INPUT_MODELS: dict[InputKind, type[Input]] = {
    "detector": Detector,
    "measurement": Measurement,
    "simulation": Simulation,
    "spectrum": Spectrum,
}
Swap = Callable[[InputKind, str | Input], str | Input]
"""Turns an input of some kind, an id or an object, into another id or object."""

_BY_FORM = Discriminator(lambda value: "<id>" if isinstance(value, str) else "<object>")
_Id = Annotated[Name, Tag("<id>")]


def _inline(model: type[Input]) -> WrapValidator:
    """Pydantic would run an object's checks again, over every entry of its arrays."""
    return WrapValidator(lambda value, check: value if type(value) is model else check(value))


_OBJECT = Tag("<object>")
DetectorOrId = Annotated[_Id | Annotated[Detector, _inline(Detector), _OBJECT], _BY_FORM]
MeasurementOrId = Annotated[_Id | Annotated[Measurement, _inline(Measurement), _OBJECT], _BY_FORM]
SimulationOrId = Annotated[_Id | Annotated[Simulation, _inline(Simulation), _OBJECT], _BY_FORM]


class HoldsInputs(Model):
    def swap_inputs(self, swap: Swap) -> Self:
        """A copy in which every input, at any depth, is what ``swap`` makes of it."""
        return _swapped(self, swap)  # type: ignore[no-any-return]


class Pair(HoldsInputs):
    """A measurement, and the detector or simulation that explains it."""

    detector: DetectorOrId | None = None
    """A built-in name, an id, or the object. Give this or `simulation`."""
    simulation: SimulationOrId | None = None
    """An id, or the object."""
    measurement: MeasurementOrId | None = None
    """An id, or the object."""


class BaseRequest(HoldsInputs):
    method: str
    """The name of one of the methods."""
    labels: Labels = {}
    """The caller's own text, to find the job by and to print on its report."""

    def with_options(self, **changes: object) -> Self:
        """A copy in which options that were left open are settled. They are not checked again."""
        return self.model_copy(update={"options": vars(self)["options"].model_copy(update=changes)})

    def inputs_by_path(self) -> Iterator[tuple[str, Input]]:
        """Every input that is given as an object."""
        return _inputs(self, "")

    def seed(self) -> int:
        """One that follows from the inputs, and is small enough to survive any JSON parser."""
        return zlib.crc32("".join(item.digest for _, item in self.inputs_by_path()).encode()) >> 1

    def input_notes(self) -> list[Assumption]:
        """What reading the inputs' files took for granted."""
        return [note for _, item in self.inputs_by_path() for note in item.notes or ()]


class UnfoldingRequest(BaseRequest, Pair):
    """One pair, or several in `inputs`."""

    inputs: Annotated[list[Pair], Field(min_length=1, max_length=limits.MAX_INPUTS)] | None = None
    """Several detectors that see one spectrum. Their channels are reported one after another."""
    options: UnfoldingOptions = UnfoldingOptions()
    """Those of every unfolding method, and those of this one."""

    fits_lost_events: ClassVar[bool] = False
    needs_one_dimension: ClassVar[bool] = False
    """A simulation in several is then refused before its events are binned."""

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.inputs is not None:
            for field in Pair.model_fields:
                if getattr(self, field) is not None:
                    raise InputError(field, "belongs inside 'inputs' when that is given")
        for path, pair in self.pairs():
            with input_errors(path):
                if (pair.detector is None) == (pair.simulation is None):
                    raise InputError("detector", "give exactly one of 'detector' and 'simulation'")
                if pair.measurement is None:
                    raise InputError("measurement", "is required")
        return self

    def input_notes(self) -> list[Assumption]:
        """With each field of a measurement that this unfolding has no use for.

        A stored input is not validated again, so what it cannot be used for is refused here.
        """
        notes = super().input_notes()
        for path, pair in self.pairs():
            _require_same_particle(self.options.initial_spectrum, pair.detector)
            measurement, simulation = pair.measurement, pair.simulation
            dimensions = simulation.truth[0].size if isinstance(simulation, Simulation) else 1
            if self.needs_one_dimension and dimensions > 1:
                cause = f"'{self.method}' needs one true dimension; use 'entropy-mise'"
                raise InputError("method", cause)
            if not isinstance(measurement, Measurement):
                continue
            place = f"{path}.measurement".lstrip(".")
            with input_errors(place):
                if isinstance(simulation, Simulation):
                    _require_same_unit(measurement.channel_unit, simulation.channel_unit)
            unused = measurement.unused_fields()
            if measurement.n_lost is not None and not self.fits_lost_events:
                unused["n_lost"] = f"{self.method} fits only the events that were detected"
            notes += [
                Assumption(code="field_not_used", message=f"'{place}.{field}' was not used: {why}.")
                for field, why in unused.items()
            ]
        return notes

    def pairs(self) -> list[tuple[str, Pair]]:
        """Each pair, with the path to it in the request."""
        if self.inputs is None:
            return [("", self)]
        return [(f"inputs.{index}", pair) for index, pair in enumerate(self.inputs)]


def _require_same_particle(start: object, detector: object) -> None:
    """Only neutrons have one name: a detector's `gamma` is a tally's `photon`."""
    if isinstance(start, Spectrum) and isinstance(detector, Detector):
        both = {start.particle, detector.particle} - {None}
        if len(both) > 1 and "neutron" in both:
            cause = f"is '{start.particle}', but the detector's is '{detector.particle}'"
            raise InputError("options.initial_spectrum.particle", cause)


def _require_same_unit(measured: str | None, simulated: str | None) -> None:
    if axis_factor("channel_unit", measured, simulated) != 1:
        cause = f"is {measured}, but the simulation's measured values are in {simulated}"
        raise InputError("channel_unit", f"{cause}; give both in one unit")


_SLOTS: dict[str, InputKind] = {
    "detector": "detector",
    "simulation": "simulation",
    "measurement": "measurement",
    "initial_spectrum": "spectrum",
}


def _inputs(model: Model, prefix: str) -> Iterator[tuple[str, Input]]:
    fields = vars(model)
    for field in _SLOTS:
        value = fields.get(field)
        if value is not None and isinstance(value, Input):
            yield prefix + field, value
            for _, path, run in value.named_backgrounds() if isinstance(value, Measurement) else ():
                yield f"{prefix}{field}.{path}", run
    for index, pair in enumerate(fields.get("inputs") or ()):
        yield from _inputs(pair, f"inputs.{index}.")
    if "options" in fields:
        yield from _inputs(fields["options"], "options.")


def _swapped(model: Any, swap: Swap) -> Any:
    changes: dict[str, Any] = {}
    for field in (*_SLOTS, "options", "inputs"):
        if (value := vars(model).get(field)) is None:
            continue
        if field in _SLOTS and isinstance(value, (str, Input)):
            with input_errors(field):
                changes[field] = swap(_SLOTS[field], value)
        elif field == "options":
            with input_errors(field):
                changes[field] = _swapped(value, swap)
        elif field == "inputs":
            changes[field] = []
            for index, pair in enumerate(value):
                with input_errors(f"inputs.{index}"):
                    changes[field].append(_swapped(pair, swap))
    unchanged = all(value is getattr(model, field) for field, value in changes.items())
    return model if unchanged else model.model_copy(update=changes)
