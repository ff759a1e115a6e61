"""Where a result goes: a table or a format on standard output, and any number of files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unsmear.exports import ENDINGS, Record
from unsmear.exports import survey as summaries
from unsmear_client.commands.common import CommandError, ExitCode
from unsmear_client.commands.display import print_result

if TYPE_CHECKING:
    from unsmear.results.result import Result

_MOST_PRINTED_BINS = 100
_NAME = "{name}"
_FORMATS = {f".{ending}": format for format, ending in ENDINGS.items()}
_SUMMARY_FORMATS = {f".{format}": format for format in summaries.MEDIA_TYPES}
Render = Callable[[str], bytes]


def _options(is_summary: bool, command: Callable[..., None]) -> Callable[..., None]:
    """The command receives these flags together, as ``outputs``."""
    formats = _SUMMARY_FORMATS if is_summary else _FORMATS
    naming = (
        f"With {_NAME} in it, each position's own result is written, under its name."
        if is_summary
        else f"{_NAME} stands for the sample's name."
    )

    @click.option(
        "-o",
        "--output",
        multiple=True,
        type=click.Path(writable=True, readable=False, path_type=Path),
        help=f"Write a file, in the format of its ending: {', '.join(formats)}. {naming} A folder "
        "gets the PDF, named after the sample. May be repeated.",
    )
    @click.option(
        "--format",
        type=click.Choice(list(formats.values()), case_sensitive=False),
        help="Print this format in place of the table.",
    )
    @wraps(command)
    def run(output: tuple[Path, ...], format: str | None, **others: Any) -> None:
        command(outputs=Outputs(output, format, others.pop("bins", None), is_summary), **others)

    bins = click.option(
        "--bins/--no-bins",
        default=None,
        help=f"Print the spectrum bin by bin.  [default: up to {_MOST_PRINTED_BINS} bins]",
    )
    return run if is_summary else bins(run)


output_options = partial(_options, False)
summary_options = partial(_options, True)


@dataclass(frozen=True)
class Outputs:
    files: tuple[Path, ...]
    format: str | None
    bins: bool | None
    is_summary: bool = False

    def of_summary(self) -> "Outputs":
        if self.format not in {None, *_SUMMARY_FORMATS.values()}:
            raise CommandError(f"--format: a summary is one of {', '.join(summaries.MEDIA_TYPES)}")
        return replace(self, is_summary=True)

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Find before the work is done what would keep its result from being saved."""
        sources = list(inputs)
        for path in (path for path in self.files if not path.is_dir()):
            is_summary = self.is_summary and not is_template(path)
            check_file(path, _SUMMARY_FORMATS if is_summary else _FORMATS, sources)

    def deliver(self, result: "Result", record: Record, render: Render) -> None:
        """One file that cannot be written costs neither the others nor the table."""
        from unsmear.results.presentation import present

        bins = len(result.spectrum) <= _MOST_PRINTED_BINS if self.bins is None else self.bins
        shown = present(result, Record(), in_full="spectrum" if bins else None)
        faults = write_files([(named(path, record.file_stem), render) for path in self.files])
        if self.format is None:
            print_result(shown, record.job_id, bins=bins)
        else:
            click.echo(render(self.format), nl=False)
            if shown.banners[0].tone != "good":
                click.echo(shown.banners[0].headline, err=True)
        if faults:
            raise CommandError("; ".join(faults))
        if result.verdict == "poor_fit":
            raise click.exceptions.Exit(ExitCode.POOR_FIT)


def check_file(path: Path, endings: Iterable[str], inputs: Sequence[Path]) -> None:
    if path.suffix.lower() not in endings:
        raise CommandError(f"--output: '{path}' must end in one of {', '.join(endings)}")
    if not path.parent.is_dir():
        raise CommandError(f"--output: there is no folder '{path.parent}'")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise CommandError(f"--output: '{path}' is one of the inputs")
    if is_template(path):
        before, _, after = path.name.partition(_NAME)
        beside = (source for source in inputs if source.parent.samefile(path.parent))
        for source in (s for s in beside if s.name.startswith(before) and s.name.endswith(after)):
            raise CommandError(f"--output: '{path}' could overwrite the input '{source}'")


def is_template(path: Path) -> bool:
    return _NAME in path.name


def named(path: Path, stem: str) -> Path:
    return path / f"{stem}.pdf" if path.is_dir() else path.with_name(path.name.replace(_NAME, stem))


def write_files(
    files: Sequence[tuple[Path, Render]], progress: Callable[[float, str], None] | None = None
) -> list[str]:
    """Each in the format of its ending. What went wrong comes back as a message for each."""
    faults = []
    for index, (path, render) in enumerate(files):
        if progress:
            progress(index / len(files), path.name)
        try:
            path.write_bytes(render(_FORMATS[path.suffix.lower()]))
        except (OSError, ValueError) as error:
            faults.append(f"'{path}' was not written: {error}")
    return faults
