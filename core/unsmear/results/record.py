"""What a result is filed under, and what its job and its files are called."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from unsmear.results.wording import printable, shortened

_NAMING_LABELS = ("sample", "position")
_LONGEST_WORD = 32
_LONGEST_STEM = 48  # In UTF-8, this stays below every file system's 255 bytes.
_TABLE_ENDING = re.compile(r"\.(xlsx|csv|txt)$", re.IGNORECASE)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³])(?=\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Laboratory:
    """Who answers for a report."""

    name: str
    address: str = ""
    """It may have several lines."""


@dataclass(frozen=True)
class Record:
    """What is known of the job behind a result. A result made in process may have none of it."""

    job_id: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    created_at: datetime | None = None
    ended_at: datetime | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    project: str | None = None
    laboratory: Laboratory | None = None
    number: int | None = None
    """The job's place among those of its project."""
    measurement_name: str | None = None

    @property
    def name(self) -> str:
        """What people call the job. Its number tells it from other runs of the same sample."""
        words = [shortened(word, _LONGEST_WORD) for word in self._sample]
        if self.number is None:
            return " · ".join(words) or "Unfolding"
        return " · ".join([*words, f"#{self.number}"]) if words else f"Job #{self.number}"

    @property
    def file_stem(self) -> str:
        """The name in letters, digits and ``._-``, which every file system takes."""
        words = (_TABLE_ENDING.sub("", word) for word in self._sample)
        words = (re.sub(r"[^\w.]+", "-", word).strip("-.") for word in words)
        stem = "_".join(filter(None, words))[:_LONGEST_STEM].rstrip("-._") or "unfolding"
        stem = f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem
        return stem if self.number is None else f"{stem}_{self.number}"

    @property
    def _sample(self) -> list[str]:
        """The sample with its position, or else the two texts that say best what was measured."""
        by_key = {key.casefold(): text for key, text in self.labels.items()}
        texts = [*map(by_key.get, _NAMING_LABELS)]
        if not by_key.get("sample", "").strip():
            texts += [self.measurement_name, *self.labels.values()]
        words = (printable(unicodedata.normalize("NFC", text or "")) for text in texts)
        return list(dict.fromkeys(filter(None, words)))[:2]
