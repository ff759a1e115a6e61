"""An uploaded file, and what every reader needs to report on one."""

import hashlib
import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest

from unsmear.foundation import limits
from unsmear.foundation.errors import InputError, listing
from unsmear.foundation.questions import Answer, Question

MAX_FILES = 1_000
MAX_LINES = 20_000_000
MAX_UNPACKED_BYTES = 1_250_000_000  # three lists of the most event values, as doubles
MAX_PACKING_RATIO = 200  # Numbers in a workbook shrink about tenfold, a bomb a thousandfold.
_ALWAYS_UNPACKED_BYTES = 100_000_000
# Latin-1 takes any bytes, so that a title in some other code page stops no file.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_MOST_ANSWERS = 10_000

_UNPRINTABLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class File:
    """A file's name, whose ending tells its format, and its bytes."""

    name: str
    content: bytes = field(repr=False)

    @property
    def base_name(self) -> str:
        """The name without its folder, fit to be shown."""
        return printable(re.split(r"[/\\]", self.name)[-1])[-limits.MAX_NAME_LENGTH :] or "file"

    @property
    def stem(self) -> str:
        return self.base_name.rpartition(".")[0] or self.base_name

    @property
    def suffix(self) -> str:
        return self.base_name.removeprefix(self.stem).lower()

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def head(self, size: int) -> bytes:
        """The first bytes, to tell a format by. Without its zeros, UTF-16 looks like ASCII."""
        head = self.content[:size].removeprefix(b"\xef\xbb\xbf")
        return head[2:].replace(b"\0", b"") if head[:2] in {b"\xff\xfe", b"\xfe\xff"} else head

    def lines(self) -> list[str]:
        if len(self.content) > MAX_LINES and max(map(self.content.count, b"\n\r")) > MAX_LINES:
            raise self.error(f"has more than the limit of {MAX_LINES:,} lines")
        # DOS programs end a file with Ctrl-Z.
        text = self.text().removesuffix("\x1a")
        return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split(
            "\n"
        )

    def text(self) -> str:
        from charset_normalizer import from_bytes

        # Tables are mostly digits and marks, which the library would take for a mess.
        matches = from_bytes(
            self.content, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        # Its own ranking may put Windows-1252 first for UTF-8 with a single σ.
        text = str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=""))
        if not text or text.count("\0", 0, 1000) > 0.2 * len(text[:1000]):
            raise self.error("is not text in UTF-8, Windows-1252 or UTF-16")
        return text

    def error(self, cause: str, place: int | str = "", field: str = "file") -> InputError:
        """A fault at a line or other ``place``, which the form's ``field`` would settle."""
        where = f"line {place}" if isinstance(place, int) else place
        return InputError(field, f"{self.base_name}{where and ', '}{where}: {cause}")

    def ask(
        self,
        field: str,
        cause: str,
        values: Sequence[str],
        details: Sequence[str] = (),
        place: int | str = "",
    ) -> InputError:
        """A question that one of the ``values`` in the form's ``field`` settles."""
        answers = [
            Answer(value=printable(value), detail=printable(detail))
            for value, detail in islice(zip_longest(values, details, fillvalue=""), _MOST_ANSWERS)
        ]
        return InputError(field, self.error(cause, place).cause, Question(answers=answers))

    def check_size(self, size: int, limit: int, what: str) -> None:
        if size > limit:
            raise self.error(f"holds {size:,} {what}; the limit is {limit:,}")

    def check_unpacked(self, size: int) -> None:
        """Refuse to unpack ``size`` bytes if no honest file of this length holds so many."""
        plausible = max(MAX_PACKING_RATIO * len(self.content), _ALWAYS_UNPACKED_BYTES)
        self.check_size(size, min(plausible, MAX_UNPACKED_BYTES), "bytes when unpacked")

    def archive(self) -> zipfile.ZipFile:
        archive = zipfile.ZipFile(io.BytesIO(self.content))
        self.check_unpacked(sum(member.file_size for member in archive.infolist()))
        return archive

    @contextmanager
    def parsed_as(self, what: str) -> Iterator[None]:
        """Report whatever another library's parser raises as a fault of this file."""
        try:
            yield
        except (InputError, KeyboardInterrupt, SystemExit):
            raise
        except MemoryError:
            raise self.error("needs more memory than there is to read it") from None
        except BaseException as error:  # A panic in Rust is no Exception.
            detail = shown(str(error).strip().partition("\n")[0] or type(error).__name__, 120)
            raise self.error(f"is not {what}, or is damaged or cut short: {detail}") from None


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", re.sub(r"\s", " ", unicodedata.normalize("NFC", text))).strip()


def shown(text: object, most: int = 40) -> str:
    """A piece of a file, quoted for a message."""
    whole = str(text).strip()
    return f"'{printable(whole[:most])}{'…' * (len(whole) > most)}'"


def only(files: Sequence[File]) -> File:
    if len(files) > 1:
        names = listing(file.base_name for file in files)
        raise InputError("file", f"{names} cannot be read together; send one at a time")
    return files[0]
