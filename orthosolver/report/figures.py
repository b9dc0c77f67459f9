"""Truth, prediction and error at the last predicted frame of one trajectory."""

from itertools import cycle, product

import numpy as np
from matplotlib.figure import Figure

from orthosolver.config.architectures import title
from orthosolver.report.results import Results

MOST_CHANNELS = 6
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")  # told apart by colour-blind readers
DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))


def example_figure(results: Results) -> Figure:
    # Matplotlib reads text between dollar signs as mathematics.
    channels = tuple(name.replace("$", r"\$") for name in results.data.channels[:MOST_CHANNELS])
    last = {name: results.example[name][-1] for name in ("truth", *results.models)}
    if len(results.data.grid) == 3:
        last = {name: field[:, :, field.shape[2] // 2] for name, field in last.items()}
    truth = last.pop("truth")
    return (_lines if truth.ndim == 2 else _images)(truth, last, channels)


def _lines(
    truth: np.ndarray, predictions: dict[str, np.ndarray], channels: tuple[str, ...]
) -> Figure:
    figure = Figure(figsize=(11, 0.4 + 3 * len(channels)), layout="constrained")
    rows = figure.subplots(len(channels), 2, squeeze=False)
    for channel, (values, errors) in enumerate(rows):
        values.plot(truth[:, channel], color="black", linewidth=3, alpha=0.3, label="Truth")
        looks = zip(predictions.items(), cycle(product(DASHES, COLOURS)))
        for order, ((name, field), (dashes, colour)) in enumerate(looks):
            style = {"color": colour, "linestyle": dashes, "linewidth": 1, "zorder": 100 - order}
            values.plot(field[:, channel], label=title(name), **style)
            errors.plot(np.abs(field - truth)[:, channel], **style)
        values.set(title="Truth and prediction", xlabel="grid point", ylabel=channels[channel])
        errors.set(title="Absolute error", xlabel="grid point")
        largest = errors.get_ylim()[1]
        errors.set(yscale="log", ylim=(largest * 1e-4, largest * 1.5))
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def _images(
    truth: np.ndarray, predictions: dict[str, np.ndarray], channels: tuple[str, ...]
) -> Figure:
    """Two rows a channel: the fields, and the errors below them. A row has one colour scale."""
    columns = 1 + len(predictions)
    figure = Figure(figsize=(2.5 * columns + 1, 5 * len(channels)), layout="constrained")
    rows = figure.subplots(2 * len(channels), columns, subplot_kw={"xticks": [], "yticks": []})
    for channel, label in enumerate(channels):
        values, errors, true = rows[2 * channel], rows[2 * channel + 1], truth[..., channel]
        fields = {title(name): field[..., channel] for name, field in predictions.items()}
        for axes, (name, field) in zip(values, {"Truth": true, **fields}.items(), strict=True):
            image = axes.imshow(field, origin="lower", vmin=true.min(), vmax=true.max())
            axes.set_title(f"{name}: {label}")
        figure.colorbar(image, ax=values)
        limit = max(np.abs(field - true).max() for field in fields.values())
        errors[0].set_axis_off()
        for axes, (name, field) in zip(errors[1:], fields.items(), strict=True):
            image = axes.imshow(
                field - true, origin="lower", cmap="RdBu_r", vmin=-limit, vmax=limit
            )
            axes.set_title(f"{name}: error")
        figure.colorbar(image, ax=errors)
    return figure
