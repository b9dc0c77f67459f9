"""Pictures drawn by Matplotlib: the report's as files, and a model's modes and their energies."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from orthosolver.data.metadata.dataset import Metadata
from orthosolver.report.document import TRUTH, Chart, Image, Picture
from orthosolver.report.style import (
    BLANK,
    COLOURS,
    LINES,
    WIDTH,
    axis_label,
    channel_label,
    coordinates,
    has_both_signs,
    literal,
    scale,
)

DPI = 110
MOST_COLUMNS, PANEL_WIDTH = 4, 3.3  # inches
LETTERS_AN_INCH = 19  # of the line of provenance

COLUMNS, WIDEST_RATIO = 3, 4


def save(picture: Picture, folder: Path) -> None:
    figure, path = figure_of(picture), folder / picture.name
    width, height = figure.get_size_inches()
    lines = textwrap.wrap(f"{picture.title}. {picture.provenance}", int(width * LETTERS_AN_INCH))
    footer = (0.06 + 0.11 * len(lines)) / height
    figure.text(0.005, 0.03 / height, literal("\n".join(lines)), size=6, color="0.4", va="bottom")
    # Laid out once, for both files. With any engine left on it, each would draw it twice.
    ConstrainedLayoutEngine(rect=(0, footer, 1, 1 - footer)).execute(figure)
    figure.set_layout_engine(None)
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
    axes.set_facecolor(BLANK)
    figure.colorbar(drawn, cax=axes.inset_axes((1.04, 0, 0.05, 1)), label=literal(image.label))


def draw_fields(
    figure: Figure,
    fields: Mapping[str, Float[np.ndarray, "*space"]],
    data: Metadata,
    channel: int,
) -> Figure:
    figure.set_size_inches(WIDTH, _arranged(data, len(fields))[2])
    _draw_fields(figure, fields, data, channel)
    return figure


def draw_waves(
    figure: Figure,
    frequencies: Float[np.ndarray, " wave"],
    growth_rates: Float[np.ndarray, " wave"],
    shares: Float[np.ndarray, " wave"],
    unit: str,
    fields: Mapping[str, Float[np.ndarray, "*space"]],
    data: Metadata,
    channel: int,
) -> Figure:
    """Their spectrum, above the `fields` of the first ones."""
    heights = (2.8, _arranged(data, len(fields))[2])
    figure.set_size_inches(WIDTH, sum(heights))
    above, below = figure.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
    labels = ("share of the energy", literal(f"growth rate (per {unit})"))
    for axes, values, label in zip(
        above.subplots(1, 2), (shares, growth_rates), labels, strict=True
    ):
        axes.vlines(frequencies, 0, values, color=COLOURS[0], linewidth=1)
        axes.plot(frequencies, values, "o", color=COLOURS[0], markersize=4)
        axes.set(xlabel=literal(f"frequency (cycles per {unit})"), ylabel=label)
        for number in range(len(fields)):
            place = (frequencies[number], values[number])
            axes.annotate(str(number + 1), place, (5, 0), textcoords="offset points")
    above.axes[0].set_yscale("log" if len(shares) else "linear")
    _draw_fields(below, fields, data, channel)
    return figure


def _arranged(data: Metadata, count: int) -> tuple[int, int, float]:
    """The rows and columns for so many fields, and their height. Long ones get more width."""
    tall = 0.5 if len(data.grid) == 1 else max(data.grid[1] / data.grid[0], 1 / WIDEST_RATIO)
    columns = max(1, min(2 if tall < 0.4 or count == 4 else COLUMNS, count))
    rows = math.ceil(count / columns)
    return rows, columns, 0.3 + rows * (0.8 + 0.7 * min(tall, 2) * WIDTH / columns)


def _draw_fields(
    figure: FigureBase,
    fields: Mapping[str, Float[np.ndarray, "*space"]],
    data: Metadata,
    channel: int,
) -> None:
    """The first axis runs across. A volume is cut through the middle of its last axis."""
    names = [literal(axis_label(data, axis)) for axis in range(len(data.grid))]
    points = [coordinates(data, axis) for axis in range(len(data.grid))]
    label, is_line = literal(channel_label(data, channel)), len(data.grid) == 1
    rows, columns, _ = _arranged(data, len(fields))
    for number, (title, field) in enumerate(fields.items(), start=1):
        axes = figure.add_subplot(rows, columns, number, title=title, xlabel=names[0])
        if is_line:
            axes.plot(points[0], field, color=COLOURS[0], linewidth=1.2)
        else:
            plane = field[..., field.shape[2] // 2] if field.ndim == 3 else field
            colours, low, high = scale(plane, has_both_signs(plane))
            image = axes.pcolormesh(*points[:2], plane.T, cmap=colours, vmin=low, vmax=high)
            image.set_rasterized(True)
            axes.set_facecolor(BLANK)
            figure.colorbar(image, label=label if number % columns == 0 else None)
        if (number - 1) % columns == 0:
            axes.set_ylabel(label if is_line else names[1])


def draw_energy(
    figure: Figure, shares: Sequence[float], whole: str, errors: Mapping[str, Sequence[float]]
) -> Figure:
    """`errors` are those of rebuilt frames by rank, for each method."""
    figure.set_size_inches(WIDTH if errors else WIDTH / 2, 3.2)
    (panels,) = figure.subplots(1, 1 + bool(errors), squeeze=False)
    ranks = range(1, len(shares) + 1)
    panels[0].bar(ranks, shares, color=COLOURS[0], log=max(shares) > 0)
    panels[0].set(xlabel="mode", ylabel=f"share of {whole}")
    for (name, values), look in zip(errors.items(), LINES, strict=False):
        panels[1].plot(ranks, np.maximum(values, 1e-9), marker=".", label=name, **look)
        panels[1].set(xlabel="rank", ylabel="error of a rebuilt frame", yscale="log")
        panels[1].legend()
    for axes in panels:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
