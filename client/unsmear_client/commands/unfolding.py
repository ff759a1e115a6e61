"""`unsmear unfold`, and the flags that it shares with `survey` and `calibrate`."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from unsmear_client.commands.common import (
    EXIT_CODES_HELP,
    connect,
    errors_as_exit_codes,
    pairs_option,
    server_options,
)
from unsmear_client.commands.outputs import Outputs, output_options
from unsmear_client.commands.startup import start_quickly

if TYPE_CHECKING:
    from unsmear_client.commands.arguments import UnfoldArguments

Command = Callable[..., None]
_NEEDS_DECLARED = "unsmear.needs_declared_flags"
input_option = partial(click.option, multiple=True, metavar="FILE_OR_ID")


class WithDeclaredFlags(click.Command):
    """Adds what the core declares only when this very command is called for."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from unsmear_client.commands.flags import declared_flags, method_option

        declared = declared_flags(self.name) if ctx.meta.get(_NEEDS_DECLARED, True) else []
        return [*method_option(self.name), *super().get_params(ctx), *declared]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        start_quickly(ctx)
        # Making those flags takes the schema of every model, which a plain call can do without.
        own = {flag for each in self.params for flag in (*each.opts, *each.secondary_opts)}
        given = {word.partition("=")[0] for word in args if word.startswith("-")}
        ctx.meta[_NEEDS_DECLARED] = not given <= own | {"-m", "--method"}
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "section", "Options")].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


detector_option = input_option(
    "-d",
    "--detector",
    metavar="FILE_OR_NAME",
    help="A response file, a built-in set or an id. Repeat it for a second file with the energies.",
)
background_option = input_option(
    "-b",
    "--background",
    metavar="FILE_OR_NAME",
    help="The background's file or ROOT histogram; for analyser files of spheres, as --signal.",
)
label_option = pairs_option(
    "-l", "--label", help="Text to find the job by and to print on its report. May be repeated."
)
local_option = click.option(
    "--local", is_flag=True, help="Do the work in this process, though a server is named."
)
detector_options = _together(
    detector_option,
    input_option(
        "-s", "--simulation", help="Simulated events, in place of a detector. May be repeated."
    ),
    background_option,
    input_option("--initial-spectrum", help="What the spectrum is expected to look like."),
    click.option(
        "--weighting-curve",
        multiple=True,
        metavar="FILE_OR_POINTS",
        help="Further integrals: a table of energies and coefficients, or NAME[:UNIT]=E,V;E,V... "
        "May be repeated.",
    ),
    label_option,
)
job_options = _together(
    local_option,
    click.option("--no-wait", is_flag=True, help="Print the id, and leave the work to the server."),
    click.option(
        "--laboratory",
        envvar="UNSMEAR_LABORATORY",
        show_envvar=True,
        help="The name at the head of a report made in this process.",
    ),
    click.option(
        "--laboratory-address",
        envvar="UNSMEAR_LABORATORY_ADDRESS",
        show_envvar=True,
        help="Its address, with ; between the lines.",
    ),
)


@click.command(cls=WithDeclaredFlags, epilog=EXIT_CODES_HELP)
@click.argument("measurement", nargs=-1, required=True)
@detector_options
@output_options
@server_options
@job_options
def unfold(outputs: Outputs, url: str | None, retry: float, no_wait: bool, **_: object) -> None:
    """Unfold a measurement, on a server or in this process.

    MEASUREMENT is a file, the files or the folder of one measurement, or a stored one's id.

    NUMBERS are written as 1,2,3, as 0.16,none (an open range), as '0,1;0,2' (a list for each
    dimension), as 3in=0.02,5in=0.04, as 'thermal=none,5e-7;fast=0.1,none', or as JSON.
    """
    from unsmear_client.commands.running import unfold_locally, unfold_on_server

    local = runs_locally(outputs)
    arguments = arguments_of(is_survey=False)
    outputs.check(arguments.paths())
    if local:
        with errors_as_exit_codes():
            unfold_locally(arguments, outputs)
    else:
        with connect(url, retry) as client:
            unfold_on_server(client, arguments, None if no_wait else outputs)


def runs_locally(outputs: Outputs) -> bool:
    """Flags that have no use where the work is done are refused."""
    context = click.get_current_context()
    given = context.params
    local: bool = given["local"] or not given["url"]
    if given["no_wait"] and (local or outputs.files or outputs.format or outputs.bins):
        raise click.UsageError("--no-wait needs a server, and leaves output to 'unsmear fetch'")
    sources = map(context.get_parameter_source, ("laboratory", "laboratory_address"))
    if not local and ParameterSource.COMMANDLINE in sources:
        raise click.UsageError("a server prints its project's laboratory; see 'unsmear laboratory'")
    return local


def arguments_of(is_survey: bool) -> "UnfoldArguments":
    """Those of the command that is running."""
    from unsmear_client.commands.arguments import UnfoldArguments, input_argument, with_background
    from unsmear_client.commands.curves import weighting_curves
    from unsmear_client.commands.flags import flag_values

    given: dict[str, Any] = defaultdict(tuple, click.get_current_context().params)
    if bool(given["detector"]) == bool(given["simulation"]):
        raise click.UsageError("give exactly one of --detector and --simulation")
    options = flag_values("options")
    if curves := weighting_curves(given["weighting_curve"], flag_values("curve")):
        options["weighting_curves"] = curves
    measurement = next(input_argument("measurement", given["measurement"], is_survey))
    inputs = [
        *input_argument("detector", given["detector"]),
        *input_argument("simulation", given["simulation"]),
        with_background(measurement, given["background"]),
        *input_argument("spectrum", given["initial_spectrum"]),
    ]
    return UnfoldArguments(given["method"] or "calibration", given["label"], options, inputs)
