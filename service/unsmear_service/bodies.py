"""A request's body, as a helper reads it: decompressed and parsed, within the limits."""

import codecs
import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from pydantic_core import from_json
from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from unsmear.formats import File
from unsmear.foundation.errors import InputError
from unsmear.foundation.models import Model
from unsmear_service.api_errors import ApiError
from unsmear_service.helpers import HelperContext

MAX_FORM_PARTS = 1100
_MAX_FIELD_BYTES = 2**20
_PIECE_BYTES = 2**20
# What each costs in memory once parsed, in units of a number.
_JSON_WEIGHTS = {b",": 1, b"[": 2, b"{": 6, b'"': 1}

# It logs as an error what it also raises, though a broken form is the caller's to hear of.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Body:
    content: bytes | None
    """``None`` if it is in the file that comes with the call."""
    content_type: str
    gzipped: bool

    @property
    def is_form(self) -> bool:
        return self.content_type.lower().startswith("multipart/form-data")

    @property
    def is_small(self) -> bool:
        return self.content is not None and not self.gzipped


def too_large(limit: int) -> ApiError:
    return ApiError("too-large", f"the body is past the limit of {limit:,} bytes")


def read_json(helper: HelperContext, body: Body) -> dict[str, Any]:
    content = _content(helper, body).removeprefix(codecs.BOM_UTF8)
    limit = helper.settings.max_json_values
    if sum(content.count(mark) * weight for mark, weight in _JSON_WEIGHTS.items()) > limit:
        raise ApiError(
            "too-large", f"the JSON has over {limit:,} values; upload large arrays as .npy files"
        )
    try:
        # NaN is let through, for the field that holds it to refuse by name.
        tree = from_json(content, allow_inf_nan=True)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "nested over 200 levels deep")
        raise InputError("body", f"cannot be read as JSON: {cause}") from None
    if not isinstance(tree, dict):
        raise InputError("body", "must be a JSON object")
    return tree


def read_model(helper: HelperContext, body: Body, model: type[Model]) -> Any:
    return model.parse(read_json(helper, body))


def read_form(helper: HelperContext, body: Body) -> tuple[list[File], dict[str, str]]:
    parts: list[Any] = []

    def keep(part: Any) -> None:
        parts.append(part)
        if len(parts) > MAX_FORM_PARTS:
            raise InputError("file", f"the form has over {MAX_FORM_PARTS:,} parts")

    boundary = parse_options_header(body.content_type)[1].get(b"boundary")
    in_memory: Any = {"MAX_MEMORY_FILE_SIZE": helper.settings.max_body_bytes}
    ends: list[bool] = []
    try:
        parser = FormParser(
            "multipart/form-data", keep, keep, lambda: ends.append(True), boundary, config=in_memory
        )
        # In pieces, which stay in the processor's cache while the parser copies them about.
        with _opened(helper, body) as stream:
            while piece := stream.read(_PIECE_BYTES):
                parser.write(piece)
    except FormParserError as error:
        raise InputError("body", f"is not a valid multipart form: {error}") from None
    if not ends:
        raise InputError("body", "the multipart form is cut short")
    return _sorted_parts(parts)


def _sorted_parts(parts: list[Any]) -> tuple[list[File], dict[str, str]]:
    files: list[File] = []
    fields: dict[str, str] = {}
    for part in parts:
        name = _text(part.field_name)
        is_file = hasattr(part, "file_object")
        content = part.file_object.getvalue() if is_file else part.value or b""
        if name == "file":
            files.append(File(_text(part.file_name) if is_file else "file", content))
        elif name in fields:
            raise InputError(name, "is given twice")
        elif len(content) > _MAX_FIELD_BYTES:
            raise InputError(name, "is too long for a form field; send files as 'file'")
        else:
            fields[name] = _text(content)
    return files, fields


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def _content(helper: HelperContext, body: Body) -> bytes:
    with _opened(helper, body) as stream:
        return stream.read()


@contextmanager
def _opened(helper: HelperContext, body: Body) -> Iterator[BinaryIO]:
    content, file = body.content or b"", helper.file
    with io.BytesIO(content) if file is None else io.FileIO(file, closefd=False) as stream:
        stream.seek(0)
        limit = helper.settings.max_body_bytes
        yield io.BytesIO(_gunzip(stream, limit)) if body.gzipped else stream


def _gunzip(stream: Any, limit: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as unpacked:
            # Measured first and read second, a bomb costs no memory.
            while unpacked.read(_PIECE_BYTES):
                if unpacked.tell() > limit:
                    raise too_large(limit)
            unpacked.seek(0)
            return unpacked.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError("body", f"is not valid gzip: {error}") from None
