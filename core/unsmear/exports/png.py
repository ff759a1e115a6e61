"""One picture that can stand alone: verdict, main figure, spectrum, fit and residuals."""

import io
from itertools import accumulate

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from unsmear.exports.canvas import LEFT, RIGHT, WIDTH, as_plain, new_figure, picture
from unsmear.exports.plots import draw_row, row_height
from unsmear.exports.style import COLOURS, DRAWING, INK, MUTED, drawable
from unsmear.results.blocks import Plot, Presentation
from unsmear.results.presentation import present
from unsmear.results.record import Record
from unsmear.results.result import Result

_FOOT, _HEAD = 0.15, 0.95  # inches


def write(result: Result, record: Record) -> bytes:
    shown = present(result, record)
    rows = [plots for name in ("fit", "spectrum") if (plots := _plots(shown, name))]
    with DRAWING:
        *bottoms, top = accumulate(map(row_height, rows), initial=_FOOT)
        figure = new_figure(top + _HEAD)
        _draw_captions(figure, shown, record)
        for bottom, plots in zip(bottoms, rows, strict=True):
            draw_row(figure, bottom, plots)
        image = picture(figure)
    content = io.BytesIO()
    image.save(content, "png", dpi=(figure.dpi, figure.dpi), compress_level=3)
    return content.getvalue()


def _plots(shown: Presentation, section: str) -> list[Plot]:
    return [block for block in shown.sections[section].blocks if isinstance(block, Plot)]


def _draw_captions(figure: Figure, shown: Presentation, record: Record) -> None:
    top, inches = figure.get_figheight(), figure.dpi_scale_trans

    def caption(x: float, y: float, text: str, size: float, colour: str) -> Text:
        side = "left" if x == LEFT else "right"
        return as_plain(figure.text(x, y, text, transform=inches, ha=side), size, colour)

    banner = shown.banners[0]
    colour = COLOURS[banner.tone]
    if banner.tone != "good":
        figure.add_artist(Rectangle((0, top - 0.4), WIDTH, 0.4, color=colour, transform=inches))
        colour = "white"
    caption(LEFT, top - 0.26, banner.headline, 11, colour).set_fontweight("bold")
    caption(RIGHT, top - 0.26, banner.fit_in_brief, 8, colour)
    for main in shown.key_figures[:1]:
        line = f"{main.title}: {main.value} {main.unit}"
        line += f" ({main.interval_name}: {main.interval})" if main.interval else ""
        caption(LEFT, top - 0.6, drawable(line, 95), 8, INK)
    labels = ",  ".join(f"{key}: {value}" for key, value in record.labels.items())
    caption(LEFT, top - 0.8, drawable(labels, 100), 7.5, MUTED)
    caption(RIGHT, 0.07, " · ".join(filter(None, [shown.origin, record.job_id])), 6, MUTED)
