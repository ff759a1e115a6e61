import io

import numpy as np
import openpyxl
import pytest

from unsmear import InputError
from unsmear.formats import File, read


def _as_bytes(name, content):
    if isinstance(content, bytes):
        return content
    if isinstance(content, str):
        return content.encode()
    buffer = io.BytesIO()
    if name.endswith(".npy"):
        np.save(buffer, content)
    elif name.endswith(".npz"):
        np.savez_compressed(buffer, **content)
    else:
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in content.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(buffer)
    return buffer.getvalue()


@pytest.fixture(scope="session")
def as_bytes():
    """The bytes of a text, an array (.npy), a map of arrays (.npz) or a map of sheets (.xlsx)."""
    return _as_bytes


@pytest.fixture(scope="session")
def upload():
    """Read a table's text, or a map from file name to content, with some form fields."""

    def upload(kind, files, **fields):
        named = files if isinstance(files, dict) else {"table.csv": files}
        return read(
            kind, [File(name, _as_bytes(name, item)) for name, item in named.items()], fields
        )

    return upload


@pytest.fixture(scope="session")
def refusal(upload):
    """The message, as ``field: cause``, with which an upload is refused."""

    def refusal(kind, files, **fields):
        with pytest.raises(InputError) as caught:
            upload(kind, files, **fields)
        return str(caught.value)

    return refusal
