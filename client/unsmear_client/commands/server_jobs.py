"""`unsmear jobs`, `fetch`, `cancel` and `laboratory`."""

import json
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import click

from unsmear.exports import Record
from unsmear.results.wording import printable
from unsmear_client.commands.common import (
    EXIT_CODES_HELP,
    as_lines,
    connect,
    pairs_option,
    server_options,
)
from unsmear_client.commands.display import print_table, progress_bar
from unsmear_client.commands.outputs import Outputs, output_options

if TYPE_CHECKING:
    from unsmear_client.answers import Job, Status
    from unsmear_client.client import Client

_BATCH_PREFIX = "bat_"


@click.command()
@click.option(
    "--status",
    type=click.Choice(["queued", "running", "succeeded", "failed", "canceled"]),
    help="Only the jobs in this state.",
)
@pairs_option("--label", help="Only the jobs with this label. May be repeated.")
@click.option(
    "--limit", type=click.IntRange(min=0), default=50, show_default=True, help="0 lists them all."
)
@click.option("--json", "as_json", is_flag=True, help="Print each job as a line of JSON.")
@server_options
def jobs(
    status: "Status | None",
    label: dict[str, str],
    limit: int,
    as_json: bool,
    url: str | None,
    retry: float,
) -> None:
    """List a server's jobs, newest first."""
    with connect(url, retry) as client:
        found = islice(client.jobs(status=status, labels=label), limit or None)
        if as_json:
            for job in found:
                click.echo(json.dumps(job.raw))
        else:
            titles = ["Job", "Submitted", "Method", "Status", "Verdict", "Labels"]
            print_table([titles, *map(_row, found)], "<" * len(titles))


@click.command(epilog=EXIT_CODES_HELP)
@click.argument("job")
@output_options
@click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    metavar="SECONDS",
    help="Stop waiting after this long; 0 only looks.  [default: never]",
)
@server_options
def fetch(job: str, outputs: Outputs, timeout: float | None, url: str | None, retry: float) -> None:
    """Wait for a job or a batch, and print or save its result or its summary."""
    is_batch = job.startswith(_BATCH_PREFIX)
    outputs = outputs.of_summary() if is_batch else outputs
    outputs.check()
    with connect(url, retry) as client:
        if is_batch:
            from unsmear_client.commands.running_surveys import deliver_batch

            deliver_batch(client, job, outputs, timeout)
        else:
            deliver_job(client, job, outputs, timeout)


@click.command()
@click.argument("job", nargs=-1, required=True)
@server_options
def cancel(job: tuple[str, ...], url: str | None, retry: float) -> None:
    """Stop jobs or batches that have not ended."""
    with connect(url, retry) as client:
        for job_id in job:
            if job_id.startswith(_BATCH_PREFIX):
                click.echo(f"{job_id} {client.cancel_batch(job_id).raw['status']}")
            else:
                click.echo(f"{job_id} {client.cancel(job_id).status}")


@click.command()
@click.option("--name", help="Set the name; '' removes it.")
@click.option("--address", help="Set the address, with ; between its lines.")
@server_options
def laboratory(name: str | None, address: str | None, url: str | None, retry: float) -> None:
    """Show or set the laboratory at the head of the project's reports on a server."""
    given = {"name": name, "address": address and as_lines(address)}
    changes = {part: text or None for part, text in given.items() if text is not None}
    with connect(url, retry) as client:
        for text in filter(None, client.laboratory(**changes).values()):
            click.echo("\n".join(map(printable, text.splitlines())))


def deliver_job(
    client: "Client", job: "Job | str", outputs: Outputs, timeout: float | None
) -> None:
    from unsmear.methods.registry import parse_result
    from unsmear.results.result import Result

    with progress_bar() as progress:
        job = client.wait(job, timeout=timeout, progress=progress)
    answer = client.result(job)
    result = parse_result(answer.raw)
    assert isinstance(result, Result)
    name = result.provenance.input_names.get("measurement")
    record = Record(job.id, job.labels, measurement_name=name)
    outputs.deliver(result, record, partial(client.download, job))


def _row(job: "Job") -> list[str]:
    return [
        job.id,
        f"{job.created_at.astimezone():%Y-%m-%d %H:%M:%S}",
        job.method,
        f"running {job.fraction:.0%}" if job.status == "running" else job.status,
        job.verdict or "",
        " ".join(f"{key}={value}" for key, value in job.labels.items()),
    ]
