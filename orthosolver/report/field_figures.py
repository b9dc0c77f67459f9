"""Fields side by side in physical units, and the energies of modes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from orthosolver.description.dataset import Description
from orthosolver.report.space import axis_label, channel_label, coordinates
from orthosolver.report.style import COLOURS, LINES, WIDTH, has_both_signs, literal, scale

COLUMNS, WIDEST_RATIO = 3, 4


def draw_fields(
    figure: Figure,
    fields: Mapping[str, Float[np.ndarray, "*space"]],
    data: Description,
    channel: int,
) -> Figure:
    """The first axis runs across. A volume is cut through the middle of its last axis."""
    names = [literal(axis_label(data, axis)) for axis in range(len(data.grid))]
    points = [coordinates(data, axis) for axis in range(len(data.grid))]
    label = literal(channel_label(data, channel))
    columns = min(COLUMNS, len(fields))
    rows, is_line = math.ceil(len(fields) / columns), len(data.grid) == 1
    tall = 0.5 if is_line else np.clip(data.grid[1] / data.grid[0], 1 / WIDEST_RATIO, 2)
    figure.set_size_inches(WIDTH, 0.3 + rows * (0.8 + 0.7 * tall * WIDTH / columns))
    for number, (title, field) in enumerate(fields.items(), start=1):
        axes = figure.add_subplot(rows, columns, number, title=title, xlabel=names[0])
        if is_line:
            axes.plot(points[0], field, color=COLOURS[0], linewidth=1.2)
        else:
            plane = field[..., field.shape[2] // 2] if field.ndim == 3 else field
            colours, low, high = scale(plane, has_both_signs(plane))
            image = axes.pcolormesh(*points[:2], plane.T, cmap=colours, vmin=low, vmax=high)
            image.set_rasterized(True)
            figure.colorbar(image, label=label if number % columns == 0 else None)
        if (number - 1) % columns == 0:
            axes.set_ylabel(label if is_line else names[1])
    return figure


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
