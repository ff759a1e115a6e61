"""What the commands share: the server's address, exit codes, and how errors are told."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from functools import partial

import click

import unsmear_client
from unsmear.results.wording import printable
from unsmear_client import errors


class ExitCode(IntEnum):
    BAD_INPUT = 2  # As click's own, for a wrong flag.
    POOR_FIT = 3
    JOB_FAILED = 4
    UNREACHABLE = 5
    REFUSED = 6
    NOT_ENDED = 7
    INTERRUPTED = 130


EXIT_CODES_HELP = "Exit codes: 0 done, " + ", ".join(
    f"{code.value} {code.name.lower().replace('_', ' ')}" for code in ExitCode
)


class CommandError(click.ClickException):
    def __init__(
        self, message: str, code: ExitCode = ExitCode.BAD_INPUT, more: Sequence[str] = ()
    ) -> None:
        """``more`` lines are laid out already, so whoever makes them makes them printable."""
        super().__init__("\n".join([printable(message), *more]))
        self.exit_code = code  # type: ignore[misc]


def server_options(command: Callable[..., None]) -> Callable[..., None]:
    url = click.option(
        "--url",
        envvar="UNSMEAR_URL",
        show_envvar=True,
        metavar="URL",
        help="The server. Its key is read from UNSMEAR_API_KEY.",
    )
    retry = click.option(
        "--retry",
        type=click.FloatRange(min=0),
        default=20,
        show_default=True,
        metavar="SECONDS",
        help="How long to keep trying a server that is down or busy.",
    )
    return url(retry(command))


@contextmanager
def connect(url: str | None, retry: float) -> Iterator["unsmear_client.Client"]:
    """A client for the block, whose errors end the command with their exit codes."""
    if not url:
        raise CommandError("name the server with --url or UNSMEAR_URL")
    with errors_as_exit_codes(), unsmear_client.Client(url, retry_seconds=retry) as client:
        yield client


@contextmanager
def attending(id: str, cancel: Callable[[str], object]) -> Iterator[None]:
    """While the command waits for work that it has started, Ctrl-C cancels that work."""
    try:
        yield
    except errors.UnreachableError as error:
        raise errors.UnreachableError(f"{error}. Later, run: unsmear fetch {id}") from None
    except KeyboardInterrupt:
        with suppress(errors.ClientError):
            cancel(id)
        raise


def as_lines(address: str) -> str:
    """A shell makes a line break hard to type, so a semicolon stands for one."""
    return "\n".join(line.strip() for line in address.split(";"))


def _key_values(_context: object, _flag: object, texts: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise click.BadParameter(f"{text!r} needs a name, then '=', then its value")
        if key in pairs:
            raise click.BadParameter(f"{key!r} is given twice")
        pairs[key] = value
    return pairs


pairs_option = partial(click.option, multiple=True, callback=_key_values, metavar="KEY=VALUE")
"""A repeated flag, which the command receives as a map."""


@contextmanager
def errors_as_exit_codes() -> Iterator[None]:
    """End with a message and an exit code, in place of a traceback."""
    codes = {
        errors.ApiError: ExitCode.REFUSED,
        errors.JobFailedError: ExitCode.JOB_FAILED,
        errors.UnreachableError: ExitCode.UNREACHABLE,
        errors.WaitTimeoutError: ExitCode.NOT_ENDED,
    }
    try:
        yield
    except errors.ClientError as error:
        raise CommandError(str(error), codes.get(type(error), ExitCode.BAD_INPUT)) from None
    except KeyboardInterrupt:
        raise CommandError("interrupted", ExitCode.INTERRUPTED) from None
