"""An unfolding, in this process or on a server."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from unsmear import exports, formats
from unsmear.foundation.models import Input
from unsmear.inputs.request import BaseRequest, InputKind
from unsmear.methods.registry import parse_request, plan
from unsmear.results.result import Result
from unsmear_client.commands.arguments import Files, UnfoldArguments, faults_as_flags
from unsmear_client.commands.common import as_lines, attending
from unsmear_client.commands.display import progress_bar
from unsmear_client.commands.outputs import Outputs
from unsmear_client.commands.server_jobs import deliver_job
from unsmear_client.commands.startup import skip_numba_extensions

if TYPE_CHECKING:
    from unsmear_client.client import Client


def unfold_locally(arguments: UnfoldArguments, outputs: Outputs) -> None:
    started = datetime.now(UTC)
    skip_numba_extensions()
    with progress_bar() as progress, faults_as_flags():
        task = plan(parse_request(arguments.request(read_locally)))
        result = task.run(progress)
    assert isinstance(result, Result)
    record = local_record(task.request, started)
    with faults_as_flags():
        outputs.deliver(result, record, lambda format: exports.render(result, format, record))


def local_record(request: BaseRequest, started: datetime) -> exports.Record:
    """What a server would know of the job, with the laboratory that the command was given."""
    given = click.get_current_context().params
    name, address = given["laboratory"] or "", given["laboratory_address"] or ""
    options = request.swap_inputs(_by_hash).model_dump(mode="json", include={"options"})
    measurement = getattr(request, "measurement", None)
    return exports.Record(
        labels=request.labels,
        created_at=started,
        ended_at=datetime.now(UTC),
        options=options["options"],
        laboratory=exports.Laboratory(name, as_lines(address)) if name or address else None,
        measurement_name=getattr(measurement, "name", None),
    )


def unfold_on_server(client: "Client", arguments: UnfoldArguments, outputs: Outputs | None) -> None:
    """Without ``outputs``, it prints the job's id and leaves the job running."""
    with client.temporary_uploads() as upload, faults_as_flags():
        job = client.submit_request(arguments.request(upload))
    if outputs is None:
        click.echo(job.id)
        return
    with attending(job.id, client.cancel):
        deliver_job(client, job, outputs, None)


def read_locally(kind: InputKind, files: Files, fields: Mapping[str, str]) -> Input:
    return formats.read(kind, [formats.File(*file) for file in files], fields)


def _by_hash(_kind: InputKind, value: str | Input) -> str:
    """As a server stores it in the options."""
    return value if isinstance(value, str) else value.digest
