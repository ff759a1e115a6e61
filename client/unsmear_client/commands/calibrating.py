"""`unsmear calibrate`."""

import json
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unsmear.results.wording import printable
from unsmear_client.commands.common import (
    EXIT_CODES_HELP,
    CommandError,
    ExitCode,
    connect,
    errors_as_exit_codes,
    server_options,
)
from unsmear_client.commands.display import print_table
from unsmear_client.commands.outputs import Outputs, Render, check_file, write_files
from unsmear_client.commands.unfolding import (
    WithDeclaredFlags,
    arguments_of,
    background_option,
    detector_option,
    input_option,
    job_options,
    label_option,
    runs_locally,
)

if TYPE_CHECKING:
    from unsmear.results.result import JobResult


@click.command(cls=WithDeclaredFlags, epilog=EXIT_CODES_HELP)
@click.argument("measurement", nargs=-1, required=True)
@detector_option
@background_option
@input_option(
    "--initial-spectrum",
    required=True,
    metavar="FILE_OR_NAME",
    help="The known field: Cf-252, Am-Be, a file or an id.",
)
@label_option
@click.option(
    "-o",
    "--output",
    multiple=True,
    type=click.Path(dir_okay=False, writable=True, readable=False, path_type=Path),
    help="Write the calibrated detector as .json, which --detector reads, or the calibration's "
    "record as .pdf. May be repeated.",
)
@server_options
@job_options
def calibrate(
    output: tuple[Path, ...], url: str | None, retry: float, no_wait: bool, **given: object
) -> None:
    """Calibrate a detector by its readings in a known field.

    MEASUREMENT is a file, the files or the folder of one measurement, or a stored one's id. A
    server stores the calibrated detector, and its id is printed.
    """
    from unsmear import exports
    from unsmear.methods.registry import parse_request, parse_result, plan
    from unsmear_client.commands.arguments import faults_as_flags
    from unsmear_client.commands.running import local_record, read_locally

    if not given["detector"]:
        raise click.UsageError("give the --detector to calibrate")
    local, arguments = runs_locally(Outputs(output, None, None)), arguments_of(is_survey=False)
    for path in output:
        check_file(path, [".json", ".pdf"], arguments.paths())
    if local:
        started = datetime.now(UTC)
        with errors_as_exit_codes(), faults_as_flags():
            task = plan(parse_request(arguments.request(read_locally)))
            result, record = task.run(), local_record(task.request, started)
        _deliver(result, output, partial(exports.render, result, record=record))
        return
    with connect(url, retry) as client:
        with client.temporary_uploads() as upload, faults_as_flags():
            job = client.submit_request(arguments.request(upload))
        if no_wait:
            click.echo(job.id)
            return
        download = partial(client.download, client.wait(job))
        _deliver(parse_result(json.loads(download("json"))), output, download)


def _deliver(result: "JobResult", paths: tuple[Path, ...], render: Render) -> None:
    from unsmear.results.blocks import Facts, Table
    from unsmear.results.presentation.detector import calibration_banners, detector_section
    from unsmear.results.result import DetectorResult

    assert isinstance(result, DetectorResult)

    def content(format: str) -> bytes:
        return result.detector.to_json() if format == "json" else render(format)

    faults = write_files([(path, content) for path in paths])
    for block in detector_section(result).blocks:
        if isinstance(block, Table):
            print_table([block.headings, *block.rows], "<" + ">" * (len(block.headings) - 1))
        elif isinstance(block, Facts):
            for name, value in block.rows:
                click.echo(f"{name}: {printable(value)}")
    for note in result.assumptions:
        click.echo(f"Note: {printable(note.message)}")
    for banner in calibration_banners(result):
        click.secho(banner.headline, bold=True)
    if result.detector_id:
        click.echo(f"Stored as {result.detector_id}")
    if faults:
        raise CommandError("; ".join(faults))
    if result.verdict == "poor_fit":
        raise click.exceptions.Exit(ExitCode.POOR_FIT)
