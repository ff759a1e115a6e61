"""A ROOT file of the result's histograms."""

import io

import orjson
import uproot

from unsmear.exports import contents
from unsmear.exports.hists import histograms
from unsmear.results.record import Record
from unsmear.results.result import Result


def write(result: Result, record: Record) -> bytes:
    integrals: dict[str | None, dict[str, object]] = {}
    for group, name, integral in contents.every_integral(result):
        figures = contents.integral_figures(result, name, integral)
        extras = {"unit": integral.unit, "energy_range": integral.energy_range}
        integrals.setdefault(group, {})[name] = figures | extras
    texts = {
        "description": list(contents.description(result, record)),
        "integrals": integrals.pop(None),
        "groups": integrals,
    }
    content = io.BytesIO()
    file = uproot.recreate(content)
    file.update(histograms(result))
    file.update({name: orjson.dumps(tree).decode() for name, tree in texts.items() if tree})
    # Each write is flushed, and closing the file would throw the buffer away.
    return content.getvalue()
