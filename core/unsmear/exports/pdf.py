"""The report: the answer on its first page, and then what it rests on."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from unsmear.exports import pdf_layout as layout
from unsmear.exports.canvas import new_figure
from unsmear.exports.pdf_layout import Piece
from unsmear.exports.plots import draw_row, row_height
from unsmear.exports.style import COLOURS, DRAWING, MUTED
from unsmear.results.blocks import Block, Facts, Note, Plot, Presentation, Table
from unsmear.results.presentation import present
from unsmear.results.record import Record
from unsmear.results.result import JobResult, Result
from unsmear.results.wording import utc_time

_SHORT = 12  # A table of so many rows stays on one page.


def write(result: JobResult, record: Record) -> bytes:
    shown = present(result, record)
    job = record.job_id or utc_time(record.ended_at)
    footer = " · ".join(filter(None, [record.name, f"Unsmear {result.provenance.version}", job]))
    title = "Unfolding report" if isinstance(result, Result) else "Calibration record"
    return report(title, shown, record, footer)


def report(title: str, shown: Presentation, record: Record, footer: str) -> bytes:
    banner = shown.banners[0]
    warning = "" if banner.tone == "good" else banner.headline
    with DRAWING:
        pieces = [*layout.letterhead(title, record.laboratory), *_pieces(shown, record)]
        return layout.document(pieces, f"{title} · {footer}", footer, warning, COLOURS[banner.tone])


def _pieces(shown: Presentation, record: Record) -> Iterator[Piece]:
    yield layout.text(shown.origin, size=9, colour=MUTED)
    for banner in shown.banners:
        loud = banner.tone != "good"
        yield layout.banner(banner.headline, banner.detail, COLOURS[banner.tone], loud)
    yield from layout.facts(shown.filing)
    if record.labels:
        yield from _section("Labels", [Facts("Labels", list(record.labels.items()))])
    appendix = []
    for section in shown.sections.values():
        appendix += [block for block in section.blocks if block.placement == "appendix"]
        yield from _section(section.title, [b for b in section.blocks if b.placement != "appendix"])
    yield from layout.heading("Signatures", 65)
    yield layout.signatures("Prepared by", "Checked and approved by")
    for block in appendix:
        titles = [block.title] if isinstance(block, Table) and block.rows else []
        for title in titles:
            yield from layout.heading(title, 60)
        yield from _text(block, {*titles})


def _section(title: str, blocks: Sequence[Block]) -> Iterator[Piece]:
    """The heading stays with its first plot, or with its first table if that is short."""
    first = blocks[0]
    titles = {block.title for block in blocks[:1] if isinstance(block, Table)}
    if isinstance(first, Table) and len(first.rows) <= _SHORT:
        yield layout.together([layout.heading_text(title), *_table(first)])
        blocks = blocks[1:]
    else:
        rows = len(first.rows) if isinstance(first, Table | Facts) else 0
        room = (
            12 + 25.4 * row_height([first])
            if isinstance(first, Plot)
            else 22 + 5 * min(rows, _SHORT)
        )
        yield from layout.heading(title, room)
    for are_plots, group in groupby(blocks, lambda block: isinstance(block, Plot)):
        alike = list(group)
        if are_plots:
            for start in range(0, len(alike), 2):
                plots = alike[start : start + 2]
                figure = new_figure(row_height(plots))
                draw_row(figure, 0, plots)
                yield layout.Picture(figure)
        else:
            yield from (piece for block in alike for piece in _text(block, titles))


def _text(block: Block, headed: set[str]) -> Iterator[Piece]:
    """A table gets its title, unless that is among those that are ``headed`` already."""
    match block:
        case Note():
            yield layout.note(block.text)
        case Table():
            pieces = _table(block)
            if block.rows and block.title not in headed:
                pieces.insert(0, layout.heading_text(block.title, 8.5))
            yield from [layout.together(pieces)] if len(block.rows) <= _SHORT else pieces
        case Facts(style="settings"):
            yield from layout.heading(block.title, size=8.5)
            yield from layout.facts(block.rows, columns=2)
        case Facts():
            if block.placement == "folded":
                yield from layout.heading(block.title, size=8.5)
            font = layout.MONO if block.style == "hashes" else layout.REGULAR
            yield from layout.facts(block.rows, font=font)


def _table(table: Table) -> list[Piece]:
    stressed = table.style == "first_stressed"
    pieces = [layout.table([table.headings, *table.rows], stressed)] if table.rows else []
    return [*pieces, layout.note(table.note)] if table.note else pieces
