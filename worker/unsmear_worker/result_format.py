"""The bytes of a stored result. What they stand for must stay the same in every release.

Release 0.1.0 stored a MessagePack map of the result's fields. Later ones store a list of four:

1. That map, compressed with Zstandard, and with null for what the other three hold.
2. The shape of ``covariance_factor``, or null.
3. Its little-endian doubles in eight planes, each compressed by itself: all their first bytes, all
   their second bytes, and so on. Bytes of one kind compress far better than mixed ones.
4. Whether ``correlation`` was left out, because the factor gives it bit for bit.
"""

from typing import Any

import cramjam
import numpy as np

from unsmear.foundation.arrays import Floats
from unsmear.foundation.packing import pack, unpack
from unsmear.results.covariance_factor import rounded

_LEVEL = 1


def encode(fields: dict[str, Any]) -> tuple[bytes, int]:
    """With the size that the fields have apart from the factor, which few readers need."""
    shape, planes, derived_bytes = None, [], 0
    if (factor := fields.get("covariance_factor")) is not None:
        fields, shape = fields | {"covariance_factor": None}, factor.shape
        doubles = np.ascontiguousarray(factor, "<f8").reshape(-1, 1).view(np.uint8)
        planes = [_compressed(plane.tobytes()) for plane in doubles.T]
        if (correlation := fields["correlation"]) is not None and _gives(factor, correlation):
            fields["correlation"], derived_bytes = None, correlation.nbytes
    packed = pack(fields)
    content = pack([_compressed(packed), shape, planes, derived_bytes > 0])
    return content, len(packed) + derived_bytes


def decode(content: bytes, *, with_factor: bool = True) -> dict[str, Any]:
    fields: dict[str, Any] | list[Any] = unpack(content)
    if isinstance(fields, list):
        packed, shape, planes, is_derived = fields
        fields = dict(unpack(_expanded(packed)))
        if shape and (with_factor or is_derived):
            doubles = np.frombuffer(_expanded(b"".join(planes)), np.uint8).reshape(8, -1).T.copy()
            fields["covariance_factor"] = doubles.view("<f8").reshape(shape)
        if is_derived:
            fields["correlation"] = _correlation(fields["covariance_factor"])
    if not with_factor:
        fields.pop("covariance_factor", None)
    return fields


def _compressed(content: bytes) -> bytes:
    return bytes(cramjam.zstd.compress(content, _LEVEL))


def _expanded(content: bytes) -> bytes:
    return bytes(cramjam.zstd.decompress(content))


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
