"""A survey, in this process or on a server, and where its summary goes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from unsmear import exports, formats
from unsmear.exports import survey as summaries
from unsmear.results.result import Result
from unsmear.results.survey import PositionResult, SurveyResult
from unsmear_client.commands.arguments import Files, UnfoldArguments, faults_as_flags
from unsmear_client.commands.common import CommandError, ExitCode, attending
from unsmear_client.commands.display import print_summary, progress_bar
from unsmear_client.commands.outputs import Outputs, Render, is_template, named, write_files
from unsmear_client.commands.startup import skip_numba_extensions

if TYPE_CHECKING:
    from unsmear_client.answers import Batch
    from unsmear_client.client import Client


@dataclass(frozen=True)
class _Outcome:
    survey: SurveyResult
    """For the names and labels. From a server, it comes without the results."""
    verdicts: Sequence[str]
    render_summary: Render
    renderers: Sequence[Render | None]
    """Of each position's own result, if it has one."""


def survey_locally(arguments: UnfoldArguments, outputs: Outputs) -> None:
    from unsmear.methods.registry import parse_request
    from unsmear.surveys import run_survey
    from unsmear_client.commands.running import local_record, read_locally

    def read(kind: Any, files: Files, fields: Mapping[str, str]) -> Any:
        if kind != "measurement":
            return read_locally(kind, files, fields)
        return formats.read_survey([formats.File(*file) for file in files], fields)

    started = datetime.now(UTC)
    skip_numba_extensions()
    with progress_bar() as progress, faults_as_flags():
        request = arguments.request(read)
        shared = parse_request(request | {"measurement": "each position"})
        survey, requests = run_survey(shared, request["measurement"], progress)
    records = [local_record(each, started) if each else None for each in requests]
    renderers = [
        partial(_render, position.result, record) if position.result and record else None
        for position, record in zip(survey.positions, records, strict=True)
    ]
    summary = partial(summaries.render, survey, record=next(filter(None, records)))
    verdicts = [position.verdict for position in survey.positions]
    _deliver(_Outcome(survey, verdicts, summary, renderers), outputs)


def _render(result: Result, record: exports.Record, format: str) -> bytes:
    return exports.render(result, format, record)


def survey_on_server(client: "Client", arguments: UnfoldArguments, outputs: Outputs | None) -> None:
    """Without ``outputs``, it prints the batch's id and leaves the batch running."""
    with client.temporary_uploads() as upload, faults_as_flags():

        def send(kind: Any, files: Files, fields: Mapping[str, str]) -> Any:
            is_survey = kind == "measurement"
            return (
                client.read_survey(*files, **fields) if is_survey else upload(kind, files, fields)
            )

        request = arguments.request(send)
        options, survey = request.pop("options"), request.pop("measurement")
        batch = client.submit_batch(**request, survey=survey, **options)
    if outputs is None:
        click.echo(batch.id)
        return
    with attending(batch.id, client.cancel_batch):
        deliver_batch(client, batch, outputs, None)


def deliver_batch(
    client: "Client", batch: "Batch | str", outputs: Outputs, timeout: float | None
) -> None:
    with progress_bar() as progress:
        batch = client.wait_batch(batch, timeout=timeout, progress=progress)
    rows = {row.index: row for row in batch.rows}
    entries = {row.index: row for row in batch.refused} | rows
    found = [entries.get(index) for index in range(max(entries, default=0) + 1)]
    positions = [PositionResult(e.name, e.labels) if e else PositionResult(None) for e in found]
    verdicts = [(row and row.verdict) or "failed" for row in map(rows.get, range(len(found)))]
    renderers = [
        None if verdict == "failed" else partial(client.download, rows[index].job_id)
        for index, verdict in enumerate(verdicts)
    ]
    survey = SurveyResult(batch.name, positions)
    _deliver(_Outcome(survey, verdicts, partial(client.summary, batch), renderers), outputs)


def _deliver(outcome: _Outcome, outputs: Outputs) -> None:
    files, digits = [], len(str(len(outcome.verdicts)))
    for path in outputs.files:
        if not is_template(path):
            files.append((named(path, summaries.file_stem(outcome.survey)), outcome.render_summary))
            continue
        own = zip(outcome.survey.positions, outcome.renderers, strict=True)
        for number, (position, render) in enumerate(own, 1):
            # Two positions may have one name.
            stem = exports.Record(labels=position.labels, measurement_name=position.name).file_stem
            files += [(named(path, f"{number:0{digits}}_{stem}"), render)] if render else []
    with progress_bar() as progress:
        faults = write_files(files, progress)
    shown = json.loads(outcome.render_summary("json"))
    if outputs.format is None:
        print_summary(shown)
    else:
        click.echo(outcome.render_summary(outputs.format), nl=False)
        if shown["banners"][0]["tone"] != "good":
            click.echo(shown["banners"][0]["headline"], err=True)
    if faults:
        raise CommandError("; ".join(faults))
    for verdict, code in (("failed", ExitCode.JOB_FAILED), ("poor_fit", ExitCode.POOR_FIT)):
        if verdict in outcome.verdicts:
            raise click.exceptions.Exit(code)
