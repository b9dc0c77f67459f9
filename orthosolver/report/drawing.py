"""A picture as PNG and PDF files, with its provenance at the foot."""

import textwrap
from pathlib import Path

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from orthosolver.report.document import Picture
from orthosolver.report.panels import TRUTH, Chart, Image
from orthosolver.report.style import LINES, WIDTH, literal

DPI = 110
MOST_COLUMNS, PANEL_WIDTH = 4, 3.3  # inches
LETTERS_AN_INCH = 19  # of the line of provenance


def save(picture: Picture, folder: Path) -> None:
    figure, path = figure_of(picture), folder / picture.name
    width, height = figure.get_size_inches()
    lines = textwrap.wrap(f"{picture.title}. {picture.provenance}", int(width * LETTERS_AN_INCH))
    footer = (0.06 + 0.11 * len(lines)) / height
    figure.text(0.005, 0.03 / height, literal("\n".join(lines)), size=6, color="0.4", va="bottom")
    figure.set_layout_engine("constrained", rect=(0, footer, 1, 1 - footer))
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # laid out once, for both files
    path.parent.mkdir(exist_ok=True)
    figure.savefig(f"{path}.png", dpi=DPI)
    figure.savefig(f"{path}.pdf", dpi=2 * DPI, metadata={"CreationDate": None})


def figure_of(picture: Picture) -> Figure:
    columns = min(MOST_COLUMNS, max(map(len, picture.rows)))
    rows = [row[n : n + columns] for row in picture.rows for n in range(0, len(row), columns)]
    width = max(WIDTH, PANEL_WIDTH * columns)
    side = min(width / columns, 1.4 * PANEL_WIDTH) - 1.4
    heights = [
        0.9 + (row[0].plane.aspect * side if isinstance(row[0], Image) else 2) for row in rows
    ]
    figure = Figure(figsize=(width, 0.6 + sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    legend: dict[str, Artist] = {}
    for down, row in enumerate(rows):
        for across, panel in enumerate(row):
            axes = figure.add_subplot(grid[down, across])
            axes.set_title(literal(panel.title), fontsize=10)
            if isinstance(panel, Image):
                _image(figure, axes, panel)
            else:
                _chart(axes, panel)
                handles, names = axes.get_legend_handles_labels()
                legend |= dict(zip(names, handles, strict=True))
    if legend:
        figure.legend(legend.values(), legend, loc="outside upper left", ncols=5)
    return figure


def _chart(axes: Axes, chart: Chart) -> None:
    for line in chart.lines:
        look = {"linewidth": 1.2, **LINES[line.look % len(LINES)]}
        look |= {"color": "0.65", "linestyle": "-", "linewidth": 3.5} if line.look == TRUTH else {}
        look |= {"linestyle": "none", "marker": "o", "markersize": 4} if line.is_dots else {}
        axes.plot(line.x, line.y, label=literal(line.name) or None, **look)
    axes.set(xlabel=literal(chart.x_label), ylabel=literal(chart.y_label), ylim=chart.y_range)
    axes.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
    if isinstance(chart.lines[0].x, range) and not chart.log_x:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _image(figure: Figure, axes: Axes, image: Image) -> None:
    plane, (colours, low, high) = image.plane, image.scale
    drawn = axes.pcolormesh(
        plane.x, plane.y, image.values.T, cmap=colours, vmin=low, vmax=high, rasterized=True
    )
    axes.set(xlabel=literal(plane.x_label), ylabel=literal(plane.y_label), box_aspect=plane.aspect)
    figure.colorbar(drawn, cax=axes.inset_axes((1.04, 0, 0.05, 1)), label=literal(image.label))
