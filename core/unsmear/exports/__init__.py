"""A result as a file. Each format's libraries are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from unsmear.results.record import Laboratory, Record

if TYPE_CHECKING:
    from unsmear.exports.hists import Histogram
    from unsmear.results.result import JobResult, Result

__all__ = [
    "ENDINGS",
    "MEDIA_TYPES",
    "Laboratory",
    "Record",
    "file_name",
    "formats_for",
    "histograms",
    "render",
]

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "flu": "text/plain; charset=utf-8",
    "png": "image/png",
    "pdf": "application/pdf",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "root": "application/octet-stream",
    "hepdata": "application/zip",
}
ENDINGS = {format: "zip" if format == "hepdata" else format for format in MEDIA_TYPES}
"""Of each format's files."""


def file_name(record: Record, format: str) -> str:
    """After the sample. It holds letters of any script, digits and ``._-``, and nothing else."""
    return f"{record.file_stem}.{ENDINGS[format]}"


def formats_for(result: "JobResult") -> list[str]:
    return [format for format in MEDIA_TYPES if not _obstacle(result, format)]


def render(result: "JobResult", format: str, record: Record) -> bytes:
    """The file's content. Raises ``InputError`` if the format cannot hold this result."""
    from unsmear.foundation.errors import InputError

    if obstacle := _obstacle(result, format):
        raise InputError("format", obstacle)
    if format == "json":
        return result.to_json()
    content: bytes = import_module(f"unsmear.exports.{format}").write(result, record)
    return content


def histograms(result: "Result") -> dict[str, "Histogram"]:
    """The spectrum, its covariance and each source's part in it as `hist` objects, by name."""
    from unsmear.exports import hists

    return hists.histograms(result)


def _obstacle(result: "JobResult", format: str) -> str | None:
    from unsmear.results.presentation.spectrum import NO_FIGURES, has_figures
    from unsmear.results.result import Result

    if format not in MEDIA_TYPES:
        return f"must be one of {', '.join(MEDIA_TYPES)}"
    if not isinstance(result, Result):
        able = ["json", "pdf"] if result.detector.calibration else ["json"]
        obstacle = f"this job gave a detector, which only {' or '.join(able)} can hold"
        return None if format in able else obstacle
    if format in ("flu", "root", "hepdata") and not has_figures(result):
        return NO_FIGURES
    if format == "flu" and result.edges is None:
        return "a .flu file holds one dimension only; ask for csv or json"
    if format == "flu" and result.energy_unit is None:
        return "a .flu file states its energy unit, and this spectrum has none"
    if format == "flu" and result.open_ended:
        return "a .flu file needs every bin's upper edge, and the last bin is open"
    return None
