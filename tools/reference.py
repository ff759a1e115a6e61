"""Write docs/reference.md from the models and tables of the core: python -m tools.reference"""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from unsmear import Detector, Measurement, Simulation, Spectrum, unfold
from unsmear.foundation.assumptions import MEANINGS
from unsmear.foundation.models import Frozen, Input
from unsmear.inference.budget import SOURCES
from unsmear.inputs.calibration import Calibration
from unsmear.inputs.measurement import Repeat
from unsmear.inputs.options import UnfoldingOptions, WeightingCurve
from unsmear.inputs.request import UnfoldingRequest
from unsmear.likelihood.goodness import Fit
from unsmear.likelihood.readings import BackgroundRow, ReadingRow
from unsmear.methods.registry import METHODS
from unsmear.quantities.doses import DOSES
from unsmear.results.result import DetectorResult, Integral, Provenance, Result

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
INTRODUCTION = """\
# Fields and options

The library, the HTTP API and the command take the same names. An unknown name is refused, with the
nearest valid one in the message. A running server has the full schema at `/docs`.

<!-- Written from the code by `python -m tools.reference`. -->
"""
BUDGET = """\
An integral's `budget` gives the share of its variance that comes from each source of error. The
largest share says what to improve first. The `published` recipes give no budget."""
ASSUMPTIONS = """\
Whatever Unsmear chooses on your behalf is listed in the result's `assumptions`. Each entry has one
of the codes below, for programs, and a message that gives the particulars."""


def text() -> str:
    return "\n".join([INTRODUCTION, *_requests(), *_results()])


def _requests() -> Iterator[str]:
    methods = [(name, each.title, inspect.getdoc(each.request)) for name, each in METHODS.items()]
    yield _table("## Methods", ["`method`", "Name", "What it does"], methods)
    yield _fields("A job", UnfoldingRequest)
    meanings = dict(re.findall(r":param (\w+): (.*?)(?=:param|\Z)", unfold.__doc__, re.DOTALL))
    parameters = inspect.signature(unfold).parameters.values()
    rows = [(each.name, _default(each.default), meanings[each.name]) for each in parameters]
    yield _table("## Parameters of `unsmear.unfold`", ["Parameter", "Default", "Meaning"], rows)
    yield _fields("Every input", Input)
    yield _fields("Detector", Detector, Input)
    yield _fields("A detector's `calibration`", Calibration)
    yield _fields("Measurement", Measurement, Input)
    yield _fields("Each of a measurement's `repeats`", Repeat)
    yield _fields("Simulation", Simulation, Input)
    yield _fields("Start spectrum", Spectrum, Input)
    yield _fields("Options of every unfolding method", UnfoldingOptions)
    yield _fields("Weighting curve", WeightingCurve)
    for name, method in METHODS.items():
        shared = UnfoldingOptions if issubclass(method.options, UnfoldingOptions) else Frozen
        if method.options is not shared:
            yield _fields(f"Options of `{name}`", method.options, shared)


def _results() -> Iterator[str]:
    yield _fields("Result", Result)
    yield _fields("`fit`", Fit)
    yield _fields("Each of the `readings`", ReadingRow)
    yield _fields("Each of a reading's `backgrounds`", BackgroundRow)
    yield _fields("Each of the `integrals`", Integral)
    doses = [
        (name, dose.title, ", ".join(dose.tables), dose.unit, dose.source)
        for name, dose in DOSES.items()
    ]
    yield _table("## Doses", ["Integral", "Quantity", "Particles", "Unit", "Coefficients"], doses)
    yield _table(f"## Sources in the `budget`\n\n{BUDGET}", ["Source", "Meaning"], SOURCES.items())
    yield _fields("`provenance`", Provenance)
    for name, method in METHODS.items():
        if diagnostics := method.result.model_fields.get("diagnostics"):
            yield _fields(f"`diagnostics` of `{name}`", diagnostics.annotation)
    yield _fields("Result of a job that makes a detector", DetectorResult)
    yield f"## Assumption codes\n\n{ASSUMPTIONS}\n"
    for stage, meanings in MEANINGS.items():
        yield _table(f"### {stage}", ["Code", "Meaning"], meanings.items())


def _fields(title: str, model: type[Frozen], described: type[Frozen] = Frozen) -> str:
    """Without the fields of ``described``, which have a section already."""
    rows = [
        (name, _default(field.default), field.description)
        for name, field in model.model_fields.items()
        if name not in described.model_fields and field.description
    ]
    return _table(f"## {title}", ["Field", "Default", "Meaning"], rows)


def _default(value: object) -> str:
    return f"`{str(value).lower()}`" if isinstance(value, bool | int | float | str) else ""


def _table(heading: str, titles: list[str], rows: Iterable[tuple[str, ...]]) -> str:
    """The first cell of each row is a name."""
    lines = [titles, ["---"] * len(titles), *([f"`{name}`", *rest] for name, *rest in rows)]
    cells = [
        [re.sub(r"([|*])", r"\\\1", " ".join(cell.split())) for cell in line] for line in lines
    ]
    return f"{heading}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
