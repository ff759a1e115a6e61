"""Trees of plain values and arrays as bytes: MessagePack, never a pickle.

Stored data is in this format, so it may gain types but must not change the ones it has.
"""

import secrets
import struct
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from typing import Any

import msgpack
import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

_ARRAY = "\0array"  # No name that a caller can give holds a control character.
# From this size on, MessagePack gives bytes the format `bin 32`, which begins with this code.
_LARGE_BYTES, _BIN_32 = 2**16, 0xC6


def pack(tree: Any) -> bytes:
    return b"".join(pieces(tree))


def pieces(tree: Any) -> list[bytes | memoryview]:
    """The packed tree in order, with its large arrays as views. Copying those takes the time."""
    mark, large = b"", list[memoryview]()

    def encode(value: Any) -> Any:
        nonlocal mark
        encoded = _encode(value)
        if isinstance(value, np.ndarray) and value.nbytes >= _LARGE_BYTES:
            mark = mark or secrets.token_bytes(16)
            large.append(encoded[_ARRAY][-1])
            encoded[_ARRAY][-1] = mark
        return encoded

    packed: bytes = msgpack.packb(tree, default=encode, buf_size=4096)
    if not large:
        return [packed]
    first, *rest = packed.split(msgpack.packb(mark))
    found: list[bytes | memoryview] = [first]
    for content, after in zip(large, rest, strict=True):
        found += [struct.pack(">BI", _BIN_32, len(content)), content, after]
    return found


def unpack(packed: bytes) -> Any:
    """The tree that was packed. Its arrays are read-only, and its times are ISO 8601 text."""
    return msgpack.unpackb(packed, object_hook=_decode)


def unpack_as(kind: Any, packed: bytes) -> Any:
    """With the named tuples, dataclasses and models that the type ``kind`` is made of."""
    return _adapter(kind).validate_python([unpack(packed)])[0]


@cache
def _adapter(kind: Any) -> TypeAdapter[tuple[Any]]:
    # Pydantic takes settings only for a type that cannot have its own, hence the tuple.
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))


def _encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        content = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        return {_ARRAY: [value.dtype.str, value.shape, content]}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"cannot pack a {type(value).__name__}")


def _decode(mapping: dict[str, Any]) -> Any:
    if _ARRAY not in mapping:
        return mapping
    dtype, shape, content = mapping[_ARRAY]
    return np.frombuffer(content, dtype).reshape(shape)
