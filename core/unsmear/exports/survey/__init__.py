"""A survey's summary as a file. Each format's libraries are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from unsmear import exports
from unsmear.results.record import Record

if TYPE_CHECKING:
    from unsmear.results.survey import SurveyResult

MEDIA_TYPES = {
    f: kind for f, kind in exports.MEDIA_TYPES.items() if f in {"json", "csv", "xlsx", "pdf"}
}


def render(survey: "SurveyResult", format: str, record: Record | None = None) -> bytes:
    """As ``json``, it is the summary's presentation. The ``record`` is that of the whole survey."""
    from unsmear.foundation.errors import InputError
    from unsmear.results.presentation.survey import present_survey

    if format not in MEDIA_TYPES:
        raise InputError("format", f"must be one of {', '.join(MEDIA_TYPES)}")
    record = record or Record()
    if format == "json":
        return present_survey(survey, record).to_json()
    content: bytes = import_module(f"{__name__}.{format}").write(survey, record)
    return content


def file_stem(survey: "SurveyResult") -> str:
    """After the sample or the survey's file, in letters, digits and ``._-``."""
    name = survey.name or "survey"
    sample = {key: text for key, text in survey.shared_labels.items() if key.casefold() == "sample"}
    return Record(labels=sample, measurement_name=name).file_stem + "_summary"
