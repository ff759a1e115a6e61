"""What a reader asks when a file leaves something open, in a form that a program can offer."""

from pydantic import BaseModel, ConfigDict


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Answer(_Part):
    """One value that the form field may take."""

    value: str
    """The field's text, whole."""
    detail: str = ""
    """What tells it from the others, such as a histogram's shape."""


class ColumnInQuestion(_Part):
    """One column of a table, and what the reader makes of it."""

    key: str
    """What to call it in `columns`: its heading if that tells it apart, or else such as `#3`."""
    heading: str
    """As in the file; empty if it has none."""
    values: list[str]
    """Its first cells."""
    reading: str
    """What it is read as, or proposed to be. `-` skips it, and `?` is for the caller to fill in."""
    doubt: str | None = None
    """Why this column is asked about; null if it is understood."""


class Question(_Part):
    """The choices that would settle a refusal. The answer goes into the form field at fault."""

    answers: list[Answer] = []
    """The values to pick from, or for `columns` the one that is proposed."""
    columns: list[ColumnInQuestion] = []
    """For a table, its columns from the left."""
    headings: list[str] = []
    """Some of the headings that a column may be given."""
    objects: list[Answer] = []
    """For a ROOT file, everything in it, whether or not it would answer the question."""
