"""Room that is kept on the embedded database's disk, because even a deletion has to write."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_BYTES = 2**25
_BLOCK_BYTES = 2**18


class DiskReserve:
    """A file that holds nothing of value. Only the holder of the write lock may change it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserve"
        self.size = min(shutil.disk_usage(folder).total // 8, _MOST_BYTES)

    def free_bytes(self) -> int:
        """Beside the reserve."""
        return shutil.disk_usage(self._path.parent).free

    def missing_bytes(self) -> int:
        return self.size - (self._path.stat().st_size if self._path.exists() else 0)

    def fill(self) -> None:
        """As far as there is room."""
        block = os.urandom(_BLOCK_BYTES)  # Some filesystems store zeros in no space.
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            while file.tell() < self.size:
                file.write(block)

    @contextmanager
    def released(self) -> Iterator[None]:
        """It is taken back at once, before whatever filled the disk can have it."""
        with suppress(FileNotFoundError):
            os.truncate(self._path, 0)
        try:
            yield
        finally:
            self.fill()
