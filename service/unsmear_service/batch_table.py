"""A batch's results as one table."""

import csv
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import RowMapping

from unsmear.exports.csv import as_text
from unsmear.inputs.survey import MAX_POSITIONS, Refusal
from unsmear_service.helpers import HelperContext
from unsmear_service.listing import batch_members
from unsmear_service.views import Batch, BatchRow, RefusedPosition
from unsmear_worker.database import Database
from unsmear_worker.jobs import JobRow
from unsmear_worker.schema import ENDED, OPEN

_FURTHER_PARTS = "standard_uncertainty", "bounds_low", "bounds_high"


def survey_record(
    name: str | None, labels: Mapping[str, str], planned: Sequence[object]
) -> dict[str, Any]:
    """What a batch keeps of its survey, beside the jobs."""
    refused = [
        {
            "index": index,
            "name": each.name,
            "labels": {**labels, **each.labels},
            "error": each.error,
        }
        for index, each in enumerate(planned)
        if isinstance(each, Refusal)
    ]
    return {"name": name, "size": len(planned), "refused": refused}


def refusals(batch: RowMapping) -> list[RefusedPosition]:
    return [RefusedPosition(**each) for each in (batch["survey"] or {}).get("refused", ())]


def placed_jobs(database: Database, batch: RowMapping) -> dict[int, JobRow]:
    """By their place among the positions, of which the refused ones have no job."""
    refused = {each.index for each in refusals(batch)}
    places = [index for index in range(MAX_POSITIONS) if index not in refused]
    return {places[job["batch_index"] or 0]: job for job in batch_members(database, batch["id"])}


def render(helper: HelperContext, batch: RowMapping, format: str) -> tuple[bytes, bool]:
    """The table, and whether every job in it has ended."""
    jobs = placed_jobs(helper.database, batch)
    rows = [BatchRow.of(job).model_copy(update={"index": index}) for index, job in jobs.items()]
    counts = Counter(row.status for row in rows)
    ended = not any(counts[status] for status in OPEN)
    if format == "csv":
        return _csv(rows, refusals(batch)), ended
    view = Batch(
        id=batch["id"],
        name=(batch["survey"] or {}).get("name"),
        status="ended" if ended else "running",
        created_at=batch["created_at"],
        counts={status: counts[status] for status in OPEN + ENDED},
        items=rows,
        refused=refusals(batch),
    )
    without_budgets = {"items": {"__all__": {"integrals": {"__all__": {"budget"}}}}}
    return view.model_dump_json(exclude=without_budgets).encode(), ended


def _csv(rows: list[BatchRow], refused: list[RefusedPosition]) -> bytes:
    lines = [_cells(row) for row in rows]
    lines += [
        _as_text(each.model_dump(exclude={"labels"}) | {"status": "failed"}) for each in refused
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for line in lines for name in line)))
    writer.writeheader()
    writer.writerows(sorted(lines, key=itemgetter("index")))
    return text.getvalue().encode()


def _cells(row: BatchRow) -> dict[str, Any]:
    cells = row.model_dump(exclude={"integrals", "labels"}) | {
        "error": row.error and row.error.detail
    }
    for parts in (("value", "ci_low", "ci_high", "unit"), _FURTHER_PARTS):
        for name, integral in row.integrals.items():
            cells |= {f"{name}_{part}": getattr(integral, part) for part in parts}
    if row.verdict == "upper_limit":  # What was fitted is noise, and must not pass for a value.
        fitted = "value", "standard_uncertainty"
        cells |= {f"{name}_{part}": None for name in row.integrals for part in fitted}
    for name, integral in row.integrals.items():
        if integral.energy_range is not None:
            cells[f"{name}_from_mev"], cells[f"{name}_up_to_mev"] = integral.energy_range
    return _as_text(cells)


def _as_text(cells: dict[str, Any]) -> dict[str, Any]:
    return {
        as_text(name): as_text(value) if isinstance(value, str) else value
        for name, value in cells.items()
    }
