"""The base of every request and result model, and the field types that they share."""

import hashlib
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, model_validator

from unsmear.foundation import limits
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.packing import pack, pieces, unpack

_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
Name = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.MAX_NAME_LENGTH, pattern=_PRINTABLE)
]
Text = Annotated[
    str,
    StringConstraints(
        max_length=limits.MAX_TEXT_LENGTH, pattern=r"^[^\x00-\x08\x0b-\x0c\x0e-\x1f]*$"
    ),
]
Real = Annotated[float, Field(ge=-limits.MAX_MAGNITUDE, le=limits.MAX_MAGNITUDE)]
NonNegative = Annotated[float, Field(ge=0, le=limits.MAX_MAGNITUDE)]
Positive = Annotated[float, Field(ge=limits.MIN_MAGNITUDE, le=limits.MAX_MAGNITUDE)]
Summary = dict[str, JsonValue]
"""An input as it was understood, without its long arrays."""


class Frozen(BaseModel):
    """Immutable, finite, and compared and hashed by content."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Validate ``data``, raising ``InputError`` for its first fault."""
        with input_errors():
            return cls.model_validate(data)

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        return cls.model_validate(unpack(packed))

    def to_bytes(self) -> bytes:
        return pack(self.model_dump())

    def to_json(self) -> bytes:
        return orjson.dumps(self.model_dump(), option=orjson.OPT_SERIALIZE_NUMPY)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return self.parse(fields | changes)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        # Cached properties describe the original.
        for name in copy.__dict__.keys() - self.__pydantic_fields__.keys():
            del copy.__dict__[name]
        return copy

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content. Null fields are left out, so that a new one changes no hash."""
        found = hashlib.sha256()
        for piece in pieces(self.model_dump(exclude_none=True)):
            found.update(piece)
        return found.hexdigest()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Frozen) and type(self) is type(other) and self.digest == other.digest
        )

    def __hash__(self) -> int:
        return hash(self.digest)


class Model(Frozen):
    """What callers write, where an unknown name is answered with the nearest valid one."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.keys() <= cls.__pydantic_fields__.keys():
            for name in data.keys() - cls.__pydantic_fields__.keys():
                shown = str(name)[: limits.MAX_NAME_LENGTH].encode(errors="replace").decode()
                nearest = get_close_matches(shown.lower(), cls.model_fields, n=1, cutoff=0)[0]
                raise InputError(shown, f"unknown field; the nearest valid name is '{nearest}'")
        return data


class SourceFile(Model):
    """A file that an input was read from."""

    name: Text
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class Assumption(Model):
    """Something chosen on the caller's behalf."""

    code: Name
    """Stable, for programs. The reference lists the codes."""
    message: str
    """For people."""


class Choice(Model):
    """One decision on how a file was read, whether the file, the caller or a default made it."""

    file: Text
    """The file's name."""
    subject: Name
    """What was decided. Where a form field can decide it, that field's name."""
    value: Text
    """How it was decided."""


class Input(Model):
    """What detectors, measurements, simulations and spectra have in common."""

    name: Name | None = None
    """What to call it in lists and reports."""
    files: Annotated[list[SourceFile], Field(max_length=1000)] | None = None
    """The files that it was read from."""
    notes: Annotated[list[Assumption], Field(max_length=100)] | None = None
    """What reading those files took for granted. Results repeat these as assumptions."""
    choices: Annotated[list[Choice], Field(max_length=limits.MAX_CHOICES)] | None = None
    """How they were read: columns, units, sheet, histogram, axis, region of interest. Results
    repeat these in their provenance."""

    def summary(self) -> Summary:
        return self.model_dump(mode="json")
