"""A presentation's plots, drawn with Matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from unsmear.exports.canvas import LEFT, WIDTH, as_plain, new_axes, set_scale, tick
from unsmear.exports.style import COLOURS, INK, MUTED, SHADE, drawable
from unsmear.results.blocks import Block, CellMap, Chart, Correlations, Scale, Series, Views

ROW_HEIGHT = 3.0  # inches, with labels and legend
_LEGEND_ROW = 0.15


def row_height(plots: Sequence[Block]) -> float:
    """A spectrum keeps its height when a ratio panel is put under it."""
    has_ratio = any(isinstance(plot, Views) and plot.charts[plot.usual].below for plot in plots)
    return ROW_HEIGHT + 0.7 * has_ratio


def draw_row(figure: Figure, bottom: float, plots: Sequence[Block]) -> None:
    """Side by side, across the figure."""
    share, bottom, height = WIDTH / len(plots), bottom + 0.5, row_height(plots) - 0.75
    for index, block in enumerate(plots):
        plot = block.charts[block.usual] if isinstance(block, Views) else block
        left, width = index * share + LEFT, share - LEFT - 0.12
        match plot:
            case Chart(below=Chart() as below):
                upper = new_axes(figure, left, bottom + 0.8, width, height - 0.8)
                _draw_chart(upper, plot, plot.x)
                upper.set(xticks=[], xlabel="")
                _draw_chart(new_axes(figure, left, bottom, width, 0.7), below, plot.x)
            case Chart():
                _draw_chart(new_axes(figure, left, bottom, width, height), plot, plot.x)
            case CellMap():
                _draw_cells(new_axes(figure, left, bottom, width - 0.4, height), plot)
            case Correlations():
                _draw_correlations(new_axes(figure, left, bottom, width - 0.4, height), plot)


def _draw_chart(axes: Axes, chart: Chart, x: Scale) -> None:
    for series in chart.series:
        _draw_series(axes, series)
    for name, place in chart.marks.items():
        axes.axvline(place, color=MUTED, linewidth=0.8, linestyle="--", label=name)
    for name, gaps in chart.gaps.items():
        if gaps:
            stretches = [(start, end - start) for start, end in gaps]
            shade = axes.broken_barh(stretches, (0, 1), transform=axes.get_xaxis_transform())
            shade.set(facecolor=SHADE, edgecolor="#c3cbd3", hatch="////", linewidth=0, label=name)
    if chart.tolerance:
        axes.axhspan(-chart.tolerance, chart.tolerance, color=SHADE, zorder=0)
        axes.axhline(0, color=MUTED, linewidth=0.6)
    set_scale(axes, "x", x)
    set_scale(axes, "y", chart.y)
    if names := axes.get_legend_handles_labels()[1]:
        _add_legend(axes, names)


def _add_legend(axes: Axes, names: Sequence[str]) -> None:
    """Above the axes, where it hides no data. They give up the room for its further rows."""
    box = axes.get_position()
    room, widths = box.width * WIDTH + LEFT / 2, [0.42 + 0.055 * len(name) for name in names]
    columns = len(names) if sum(widths) <= room else max(int(room / max(widths)), 1)
    further = (
        (-(-len(names) // columns) - 1) * _LEGEND_ROW / axes.figure.bbox.height * axes.figure.dpi
    )
    axes.set_position((box.x0, box.y0, box.width, max(box.height - further, box.height / 2)))
    legend = axes.legend(
        loc="lower right",
        ncols=columns,
        frameon=False,
        fontsize=7,
        borderaxespad=0,
        columnspacing=1,
    )
    legend.set_bbox_to_anchor((1, 1))
    for text in legend.get_texts():
        as_plain(text, 7)


def _draw_series(axes: Axes, series: Series) -> None:
    x, y, interval = series.x, series.y, series.interval
    colour = series.colour or COLOURS[series.ink]
    name = drawable(series.name) if series.in_legend else ""
    if series.style == "steps":
        x, y = np.repeat(x, 2)[1:-1], np.repeat(y, 2)
        interval = interval and (np.repeat(interval[0], 2), np.repeat(interval[1], 2))
    match series.style:
        case "steps" | "line":
            dash = "--" if series.dashed else "-"
            axes.plot(x, y, dash, color=colour, linewidth=1.2, label=name)
            if interval:
                band = axes.fill_between(x, *interval, color=colour, alpha=0.27, linewidth=0)
                band.set_label(series.interval_name)
        case "dots":
            axes.plot(x, y, "o", color=colour, ms=3, label=name)
            if interval:
                axes.vlines(x, *interval, colour, linewidth=0.8)
        case "cloud":
            axes.plot(x, y, ".", color=colour, alpha=0.7, ms=3.5, mew=0, label=name)
        case "dashes":
            axes.hlines(y, x - 0.35, x + 0.35, colour, linewidth=1.4, label=name)
        case "bars":
            shown = np.isfinite(y)
            axes.bar(x[shown], y[shown], 0.5, color=colour, zorder=2, label=name)


def _draw_cells(axes: Axes, cells: CellMap) -> None:
    """In the first two coordinates."""
    coordinates = [*cells.coordinates.items(), ("", np.zeros_like(cells.values))]
    (x_title, x), (y_title, y) = coordinates[:2]
    size, seen = np.clip(5000 / len(x), 3, 110), np.isfinite(cells.values)
    colours: ScalarMappable
    if cells.grid is None:
        colours = axes.scatter(x[seen], y[seen], size, cells.values[seen], vmin=0, linewidths=0)
        axes.margins(0.08)
    else:
        rows = cells.values.reshape(len(cells.grid[0]) - 1, -1).T
        colours = axes.pcolormesh(*cells.grid, rows, vmin=0)
    axes.scatter(x[~seen], y[~seen], size / 2, MUTED, marker="x", linewidths=0.8)
    of_all = f" of {len(cells.coordinates)}" if len(cells.coordinates) > 2 else ""
    set_scale(axes, "x", Scale(x_title + of_all))
    set_scale(axes, "y", Scale(y_title + of_all))
    _add_colour_bar(axes, colours, cells.title)


def _draw_correlations(axes: Axes, matrix: Correlations) -> None:
    places = matrix.places
    half = (places[1] - places[0]) / 2 if len(places) > 1 else 0.5
    ends = (places[0] - half, places[-1] + half)
    image = axes.imshow(matrix.values, "RdBu_r", vmin=-1, vmax=1, origin="lower")
    image.set(extent=(*ends, *ends), interpolation="nearest")
    axes.grid(False)
    set_scale(axes, "x", Scale(matrix.axis_title, "whole"))
    set_scale(axes, "y", Scale(matrix.axis_title, "whole"))
    _add_colour_bar(axes, image, matrix.title)


def _add_colour_bar(axes: Axes, colours: ScalarMappable, title: str) -> None:
    bar = axes.inset_axes((1.03, 0, 0.04, 1))
    axes.figure.colorbar(colours, bar, format=FuncFormatter(tick))
    bar.set_frame_on(False)
    bar.tick_params(labelsize=7, labelcolor=INK, length=0)
    as_plain(axes.set_title(drawable(title), loc="left"), 7)
