"""`unsmear survey`."""

import click

from unsmear_client.commands.common import (
    EXIT_CODES_HELP,
    connect,
    errors_as_exit_codes,
    server_options,
)
from unsmear_client.commands.outputs import Outputs, summary_options
from unsmear_client.commands.unfolding import (
    WithDeclaredFlags,
    arguments_of,
    detector_options,
    job_options,
    runs_locally,
)


@click.command(cls=WithDeclaredFlags, epilog=EXIT_CODES_HELP)
@click.argument("measurement", metavar="SURVEY...", nargs=-1, required=True)
@detector_options
@summary_options
@server_options
@job_options
def survey(outputs: Outputs, url: str | None, retry: float, no_wait: bool, **_: object) -> None:
    """Unfold every position of a survey, and summarise them.

    SURVEY is a table with a row or a column for each position, a long table with a column
    'position', a workbook with a sheet for each, or a folder with a file or a folder for each.

    A position that cannot be unfolded keeps its row, and the others are not lost. The exit code is
    that of the worst position.
    """
    from unsmear_client.commands.running_surveys import survey_locally, survey_on_server

    local = runs_locally(outputs)
    arguments = arguments_of(is_survey=True)
    outputs.check(arguments.paths())
    if local:
        with errors_as_exit_codes():
            survey_locally(arguments, outputs)
    else:
        with connect(url, retry) as client:
            survey_on_server(client, arguments, None if no_wait else outputs)
