"""Truth, prediction and error at the last predicted frame of one trajectory."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from orthosolver.config.architectures import title
from orthosolver.report.results import Results
from orthosolver.report.style import LINES, has_both_signs, literal, new_figure, scale


def example_figure(results: Results) -> Figure:
    last = {title(name): results.example[name][-1] for name in results.models}
    truth = results.example["truth"][-1]
    if len(results.data.grid) == 3:
        middle = truth.shape[2] // 2
        truth, last = truth[:, :, middle], {name: f[:, :, middle] for name, f in last.items()}
    channels, grid = [*map(literal, results.channels)], results.drawn_grid
    if truth.ndim == 2:
        return _lines(truth, last, channels)
    return _images(truth, last, channels, grid[0] / grid[1] * truth.shape[1] / truth.shape[0])


def _lines(
    truth: np.ndarray, predictions: Mapping[str, np.ndarray], channels: Sequence[str]
) -> Figure:
    figure = new_figure(0.4 + 2.6 * len(channels))
    rows = figure.subplots(len(channels), 2, squeeze=False)
    for channel, (values, errors) in enumerate(rows):
        values.plot(truth[:, channel], color="black", linewidth=3, alpha=0.3, label="Truth")
        for order, ((name, field), look) in enumerate(zip(predictions.items(), cycle(LINES))):
            style = look | {"linewidth": 1, "zorder": 100 - order}
            values.plot(field[:, channel], label=name, **style)
            errors.plot(np.abs(field - truth)[:, channel], **style)
        values.set(title="Truth and prediction", xlabel="grid point", ylabel=channels[channel])
        errors.set(title="Absolute error", xlabel="grid point")
        largest = errors.get_ylim()[1]
        errors.set(yscale="log", ylim=(largest * 1e-4, largest * 1.5))
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def _images(
    truth: np.ndarray, predictions: Mapping[str, np.ndarray], channels: Sequence[str], aspect: float
) -> Figure:
    """Two rows a channel: the fields on one scale, and below them each error on its own."""
    columns = 1 + len(predictions)
    figure = new_figure(4.4 * len(channels), max(7, 2 * columns + 1))
    rows = figure.subplots(2 * len(channels), columns, subplot_kw={"xticks": [], "yticks": []})
    for channel, label in enumerate(channels):
        values, errors, true = rows[2 * channel], rows[2 * channel + 1], truth[..., channel]
        fields = {name: field[..., channel] for name, field in predictions.items()}
        colours, low, high = scale(true, has_both_signs(true))
        for axes, (name, field) in zip(values, {"Truth": true, **fields}.items(), strict=True):
            image = axes.imshow(field, colours, vmin=low, vmax=high, origin="lower", aspect=aspect)
            axes.set_title(name)
        figure.colorbar(image, ax=values, label=label)
        errors[0].set_axis_off()
        for axes, field in zip(errors[1:], fields.values(), strict=True):
            colours, low, high = scale(field - true, signed=True)
            image = axes.imshow(
                field - true, colours, vmin=low, vmax=high, origin="lower", aspect=aspect
            )
            axes.set_title(f"error, limit {high:.2g}")
        bar = figure.colorbar(image, ax=errors)
        bar.set_ticks([low, 0, high], labels=["-limit", "0", "+limit"])
    return figure
