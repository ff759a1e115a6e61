"""What a search for jobs looks through."""

import re
import unicodedata
from collections.abc import Mapping


def folded(text: str) -> str:
    """The same for every letter case, width and spacing."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return re.sub(" ?: ?", ":", " ".join(words))


def search_text(labels: Mapping[str, str], measurement_name: str | None) -> str:
    lines = [f"{key}:{value}" for key, value in labels.items()]
    return "\n".join(map(folded, filter(None, [*lines, measurement_name])))
