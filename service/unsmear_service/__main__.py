"""The ``unsmear`` command. What a subcommand needs is imported when it runs."""

import click

from unsmear import __version__
from unsmear_client.commands import COMMANDS as CLIENT_COMMANDS
from unsmear_service.commands import COMMANDS as SERVER_COMMANDS


@click.group(
    commands=[*CLIENT_COMMANDS, *SERVER_COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="unsmear")
def main() -> None:
    """Recover the true spectrum from what a detector measured."""


if __name__ == "__main__":
    main()
