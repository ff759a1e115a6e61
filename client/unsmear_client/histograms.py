"""UHI histograms (hist, boost-histogram, uproot) as the fields of an input, and from a result."""

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from unsmear_client.answers import Floats, Json
from unsmear_client.errors import ClientError

_TRUE_AXIS = re.compile(r"(?<![a-z])(tru|gen)", re.IGNORECASE)
_MEASURED_AXIS = re.compile(r"(?<![a-z])(meas|rec|obs|chan)", re.IGNORECASE)


def is_histogram(value: Any) -> bool:
    return all(hasattr(value, name) for name in ("axes", "values", "variances", "kind"))


def measurement_fields(value: Any) -> Any:
    """A histogram or an array stands for `counts`, alone or among other fields."""
    if is_histogram(value) or isinstance(value, np.ndarray | list):
        value = {"counts": value}
    if not isinstance(value, Mapping):
        return value
    fields = dict(value)
    if "background" in fields:
        fields["background"] = measurement_fields(fields["background"])
    if isinstance(several := fields.get("backgrounds"), Mapping):
        fields["backgrounds"] = {name: measurement_fields(each) for name, each in several.items()}
    if is_histogram(fields.get("counts")):
        return _readings(fields.pop("counts")) | fields
    return fields


def detector_fields(value: Any) -> Any:
    """A two-dimensional histogram stands for `response`, with both its axes."""
    if is_histogram(value):
        value = {"response": value}
    if not isinstance(value, Mapping) or not is_histogram(value.get("response")):
        return value
    histogram = value["response"]
    response = _contents(histogram, "response", 2)
    measured, true = histogram.axes
    if _is_true_axis_first(measured, true):
        measured, true, response = true, measured, response.T
    names = _names(measured)
    channels = {"channel_edges": _edges(measured)} if names is None else {"channels": names}
    return {"edges": _edges(true), **channels, **value, "response": response}


def spectrum_fields(value: Any) -> Any:
    if not is_histogram(value):
        return value
    return {"values": _contents(value, "start spectrum", 1), "edges": _edges(value.axes[0])}


def histograms_in(root_file: bytes) -> dict[str, Any]:
    """By their paths. The client alone does not install these two libraries."""
    import uproot

    with uproot.open(io.BytesIO(root_file)) as file:
        found = file.items(cycle=False, filter_classname="TH*")
        return {name: histogram.to_hist() for name, histogram in found}


def _readings(histogram: Any) -> Json:
    values, variances = _contents(histogram, "measurement", 1), histogram.variances()
    if variances is None:
        raise ClientError(
            "the measurement's histogram was weighted or scaled without keeping its variances; "
            "give it a Weight storage"
        )
    fields = {"counts": values}
    if not np.array_equal(values, variances):
        fields = {"net_counts": values, "uncertainties": np.sqrt(variances)}
    names = _names(histogram.axes[0])
    if names is None:
        return fields | {"channel_edges": _edges(histogram.axes[0])}
    return {key: dict(zip(names, column.tolist(), strict=True)) for key, column in fields.items()}


def _is_true_axis_first(first: Any, second: Any) -> bool:
    """A square matrix would fit either way round, so the axes have to say which is which."""
    one, other = (f"{getattr(a, 'name', '')} {getattr(a, 'label', '')}" for a in (first, second))
    true_first = bool(_TRUE_AXIS.search(one) or _MEASURED_AXIS.search(other))
    if true_first == bool(_MEASURED_AXIS.search(one) or _TRUE_AXIS.search(other)):
        raise ClientError(
            "cannot tell the response histogram's axes apart: name them 'measured' and 'true', "
            "or give 'response' as an array with a row per channel"
        )
    return true_first


def _contents(histogram: Any, role: str, dimensions: int) -> Floats:
    if histogram.kind != "COUNT":
        raise ClientError(f"the {role}'s histogram is a profile of means, not of counts")
    if len(histogram.axes) != dimensions:
        raise ClientError(
            f"the {role}'s histogram has {len(histogram.axes)} axes, not {dimensions}"
        )
    return np.asarray(histogram.values(), dtype=np.float64)


def _names(axis: Any) -> list[str] | None:
    return [str(name) for name in axis] if axis.traits.discrete else None


def _edges(axis: Any) -> Floats:
    if axis.traits.discrete:
        raise ClientError("a histogram's true axis needs bin edges, not categories")
    bounds = np.array(list(axis), dtype=np.float64)
    return np.append(bounds[:, 0], bounds[-1, 1])
