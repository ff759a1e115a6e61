"""Tables and a progress bar for the terminal. Users' text is never taken as markup."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from unsmear.results.wording import as_typed, printable

if TYPE_CHECKING:
    from unsmear.results.blocks import Presentation

_COLOURS = {"good": "green", "bad": "red", "warn": "yellow"}


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """On standard error, and only where that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda fraction, stage: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    stage_column = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage_column
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda fraction, stage: bar.update(
            task, completed=fraction, description=printable(stage)
        )


def print_table(rows: Iterable[Sequence[str]], align: str) -> None:
    """A heading and rows; ``align`` has < or > for each column. No cell is wrapped or cut."""
    lines = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for index, line in enumerate(lines):
        cells = (
            f"{cell:{to}{width}}" for cell, to, width in zip(line, align, widths, strict=False)
        )
        text = "  ".join(cells).rstrip()
        click.echo(text if index else click.style(text, bold=True))


def print_result(shown: "Presentation", job_id: str | None, *, bins: bool) -> None:
    """The verdict comes last, where a long table cannot scroll it away."""
    from unsmear.results.blocks import Facts, Table

    sections = ["spectrum"] * bins + ["integrals", "groups", "bounds", "cross_checks"]
    for table in (table for name in sections for table in shown.blocks(name, Table)):
        # A cell's second line is its interval.
        rows = [[re.sub("\n(.+)", r" (\1)", as_typed(c)) for c in row] for row in table.rows]
        align = [
            "<" if title in ("Quantity", "Method", "Unit") else ">" for title in table.headings
        ]
        print_table([table.headings, *rows], "".join(align))
        if table.title == "Cross-checks":
            click.echo(printable(table.note))
        click.echo()
    for facts in shown.blocks("assumptions", Facts):
        for _, message in facts.rows:
            click.echo(f"Note: {printable(message)}")
    click.secho(" · ".join(filter(None, [shown.origin, job_id])), dim=True)
    for banner in shown.banners:
        click.secho(banner.headline, fg=_COLOURS[banner.tone], bold=True)
        click.echo(printable(as_typed(banner.detail)))


def print_summary(shown: dict[str, Any]) -> None:
    """A survey's presentation, as its JSON has it."""

    def blocks(section: str) -> list[dict[str, Any]]:
        return list(shown["sections"].get(section, {}).get("blocks", ()))

    for table in blocks("positions"):
        rows = [[row[0], *map(as_typed, row[1:])] for row in table["rows"]]
        print_table([table["headings"], *rows], "<>>><")
        click.echo()
    for section, lead in (("assumptions", "Note: "), ("trouble", "")):
        for title, message in (row for facts in blocks(section) for row in facts["rows"]):
            click.echo(f"{lead}{printable(title)}: {printable(message)}")
    for banner in shown["banners"]:
        click.secho(banner["headline"], fg=_COLOURS[banner["tone"]], bold=True)
        click.echo(banner["detail"])
