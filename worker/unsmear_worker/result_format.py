"""The bytes of a stored result. What they stand for must stay the same in every release.

Release 0.1.0 stored a result's fields as MessagePack. Later ones store a Zstandard frame that
holds a MessagePack map of three entries:

- ``fields``: the result's, but for the following two;
- ``factor``: the shape of ``covariance_factor`` and its little-endian doubles, as all their first
  bytes, then all their second bytes, and so on, which compresses far better;
- ``correlated``: whether ``correlation`` was left out, because the factor gives it bit for bit.
"""

from typing import Any

import cramjam
import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.foundation.packing import pack, unpack
from unsmear.results.covariance_factor import rounded

_ZSTANDARD = b"\x28\xb5\x2f\xfd"  # No MessagePack map begins like this.
_LEVEL = 1


def encode(fields: dict[str, Any]) -> tuple[bytes, int]:
    """With the size that the fields have apart from the factor, which few readers need."""
    record: dict[str, Any] = {"fields": fields, "factor": None, "correlated": False}
    size = 0
    if (factor := fields.get("covariance_factor")) is not None:
        record["fields"] = fields = fields | {"covariance_factor": None}
        planes = np.ascontiguousarray(factor, "<f8").reshape(-1, 1).view(np.uint8).T
        record["factor"] = [factor.shape, planes.tobytes()]
        size -= factor.nbytes
        if (correlation := fields["correlation"]) is not None and _gives(factor, correlation):
            fields["correlation"], record["correlated"] = None, True
            size += correlation.nbytes
    packed = pack(record)
    return bytes(cramjam.zstd.compress(packed, _LEVEL)), size + len(packed)


def decode(content: bytes, *, with_factor: bool = True) -> dict[str, Any]:
    if content.startswith(_ZSTANDARD):
        record = unpack(bytes(cramjam.zstd.decompress(content)))
        fields: dict[str, Any] = record["fields"]
        if record["factor"] and (with_factor or record["correlated"]):
            shape, planes = record["factor"]
            doubles = np.ascontiguousarray(np.frombuffer(planes, np.uint8).reshape(8, -1).T)
            fields["covariance_factor"] = doubles.view("<f8").reshape(shape)
        if record["correlated"]:
            fields["correlation"] = _correlation(fields["covariance_factor"])
    else:
        fields = unpack(content)
    if not with_factor:
        fields.pop("covariance_factor", None)
    return fields


def _gives(factor: Floats, correlation: Floats) -> bool:
    """On any processor: only a rounded factor multiplies out exactly."""
    return np.array_equal(rounded(factor), factor) and np.array_equal(
        _correlation(factor), correlation
    )


def _correlation(factor: Floats) -> Floats:
    """Part of the format, so it must not follow a change in how new results are computed."""
    covariance = factor.T @ factor
    deviation = np.sqrt(covariance.diagonal())
    deviation[deviation == 0] = 1
    correlation: Floats = (covariance / deviation / deviation[:, None]).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation
