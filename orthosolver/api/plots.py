"""A model's modes and their energies, as figures for a notebook or a script."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from matplotlib import pyplot
from matplotlib.figure import Figure

from orthosolver.api.arguments import opened
from orthosolver.data.io.memory import Source
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.evaluation.canvas import Canvas
from orthosolver.report.figures import draw_energy, draw_fields, draw_waves
from orthosolver.report.style import WIDTH
from orthosolver.surrogate.base import Decomposed, Surrogate
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.eigenmodes import Eigenmodes
from orthosolver.surrogate.inputs import Inputs
from orthosolver.utils.errors import OrthoSolverError


@torch.no_grad()
def plot_modes(
    model: Surrogate,
    history: Source,
    inputs: Inputs | None,
    reading: Mapping[str, Any],
    count: int,
    channel: str | int,
) -> Figure:
    channel = _channel(model, channel, count)
    if model.reference_name:
        return _without_modes(model.reference_name)
    if isinstance(model, CompactSurrogate):
        latent = _typical(model) if history is None else _latest(model, history, reading)
        ranks = range(min(count, model.mode_count) + 1)
        frames = torch.stack([model.decode(latent[:rank]) for rank in ranks])
        base, modes, first = frames[0], frames.diff(dim=0), "Mean"
        notes = [f" ({share:.1%})" for share in model.network.energy.tolist()]
    else:
        found = _decomposed(model, history, inputs, reading)
        base, modes, first = found.base[0], found.contributions[0, :count], "With no mode"
        notes = [" adds"] * len(modes)
    fields = {first: base} | {f"Mode {k + 1}{notes[k]}": mode for k, mode in enumerate(modes)}
    return draw_fields(_new_figure(), *_planes(model, fields, channel), channel)


def plot_eigenmodes(model: Surrogate, found: Eigenmodes, count: int, channel: str | int) -> Figure:
    channel, clock = _channel(model, channel, count), model.config.data.clock
    pairs = enumerate(zip(found.frequencies.tolist()[:count], found.modes, strict=False), start=1)
    fields = {f"Mode {k}, at {frequency:.3g}": mode.real for k, (frequency, mode) in pairs}
    unit = (clock.units or "unit of time") if clock else "frame"
    spectrum = (found.frequencies.numpy(), found.growth_rates.numpy(), found.energy.numpy())
    planes, data = _planes(model, fields, channel)
    return draw_waves(_new_figure(), *spectrum, unit, planes, data, channel)


def _channel(model: Surrogate, channel: str | int, count: int) -> int:
    data = model.config.data
    if isinstance(channel, str):
        (channel,) = data.channel_indices([channel], "channel")
    if not 0 <= channel < len(data.channels) or count < 1:
        raise OrthoSolverError(
            f"channel must be from 0 to {len(data.channels) - 1}, and modes at least 1"
        )
    return channel


def _planes(
    model: Surrogate, fields: Mapping[str, torch.Tensor], channel: int
) -> tuple[dict[str, np.ndarray], Metadata]:
    """On the model's canvas, with its grid."""
    canvas = Canvas.of(model)
    drawn = {title: canvas.draw(field[None])[0, ..., channel] for title, field in fields.items()}
    return {title: each.cpu().numpy() for title, each in drawn.items()}, canvas.data


@torch.no_grad()
def plot_energy(
    model: Surrogate, history: Source, inputs: Inputs | None, reading: Mapping[str, Any]
) -> Figure:
    if model.reference_name:
        return _without_modes(model.reference_name)
    if isinstance(model, CompactSurrogate):
        ours, plain = model.network.errors.tolist()
        errors = {"this model": ours, "POD": plain}
        return draw_energy(_new_figure(), model.network.energy.tolist(), "the variance", errors)
    added = _decomposed(model, history, inputs, reading).contributions / model.scaling.std
    squares = added.square().transpose(0, 1).flatten(1).nansum(dim=1)
    return draw_energy(_new_figure(), (squares / squares.sum()).tolist(), "what the modes add", {})


def _without_modes(reference: str) -> Figure:
    figure = _new_figure()
    figure.set_size_inches(WIDTH, 0.8)
    figure.suptitle(
        f"This model is only a reference forecast, {reference}.\n"
        "Its network is switched off, so it has no modes to draw."
    )
    figure.add_subplot().set_axis_off()  # a notebook shows no figure that has no axes
    return figure


def _new_figure() -> Figure:
    """Through pyplot, so that a notebook or `pyplot.show` shows it."""
    return pyplot.figure(layout="constrained")


def _typical(model: CompactSurrogate) -> Float[torch.Tensor, " K"]:
    """The kept training frame whose latent coordinates are nearest to their usual sizes."""
    network = model.network
    sizes = network.autoencoder.pod.standardized(network.kept).abs().clamp_min(math.ulp(1) ** 0.5)
    return network.kept[sizes.log().abs().sum(dim=1).argmin()] * network.autoencoder.unit


def _latest(
    model: CompactSurrogate, history: Source, reading: Mapping[str, Any]
) -> Float[torch.Tensor, " K"]:
    with opened(model, history, "history", None, reading, needs_inputs=False) as door:
        return model.encode(door.last_frame())[0, 0]


def _decomposed(
    model: Surrogate, history: Source, inputs: Inputs | None, reading: Mapping[str, Any]
) -> Decomposed:
    if history is None:
        raise OrthoSolverError("in this form each state has its own modes; give a history")
    with opened(model, history, "history", inputs, reading) as door:
        return model.decompose(*door.start(1))
