"""A model's modes and their energies, as figures for a notebook or a script."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from jaxtyping import Float
from matplotlib import pyplot
from matplotlib.figure import Figure

from orthosolver.forecast.arguments import Inputs
from orthosolver.report.field_figures import draw_energy, draw_fields
from orthosolver.report.style import WIDTH
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Frames

if TYPE_CHECKING:
    from orthosolver.forecast.forecaster import Forecaster


@torch.no_grad()
def plot_modes(
    model: "Forecaster",
    history: Frames | np.ndarray | None,
    inputs: Inputs | None,
    count: int,
    channel: str | int,
) -> Figure:
    data = model.blueprint.data
    if isinstance(channel, str):
        (channel,) = data.channel_indices([channel], "channel")
    if not 0 <= channel < len(data.channels) or count < 1:
        raise OrthoSolverError(
            f"channel must be from 0 to {len(data.channels) - 1}, and modes at least 1"
        )
    if model.reference:
        return _without_modes(model.reference)
    if model.is_compact:
        codes = _typical(model) if history is None else model.encode(history)[0, -1]
        ranks = range(min(count, model.mode_count) + 1)
        frames = torch.stack([model.decode(codes[:rank]) for rank in ranks])
        base, modes, first = frames[0], frames.diff(dim=0), "Mean"
        notes = [f" ({share:.1%})" for share in model.energy.tolist()]
    else:
        found = model.decompose(_given(history), inputs)
        base, modes, first = found.base[0], found.contributions[0, :count], "With no mode"
        notes = [" adds"] * len(modes)
    fields = {first: base} | {f"Mode {k + 1}{notes[k]}": mode for k, mode in enumerate(modes)}
    planes = {title: field[..., channel].cpu().numpy() for title, field in fields.items()}
    return draw_fields(_new_figure(), planes, data, channel)


@torch.no_grad()
def plot_energy(
    model: "Forecaster", history: Frames | np.ndarray | None, inputs: Inputs | None
) -> Figure:
    if model.reference:
        return _without_modes(model.reference)
    if model.is_compact:
        ours, plain = model.compact.errors.tolist()
        errors = {"this model": ours, "POD": plain}
        return draw_energy(_new_figure(), model.energy.tolist(), "the variance", errors)
    added = model.decompose(_given(history), inputs).contributions / model.std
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


def _typical(model: "Forecaster") -> Float[torch.Tensor, " K"]:
    """The kept training frame whose numbers are nearest to their usual sizes, so none is near 0."""
    network = model.compact
    sizes = network.codec.pod.standardized(network.kept).abs().clamp_min(math.ulp(1) ** 0.5)
    return network.kept[sizes.log().abs().sum(dim=1).argmin()] * network.codec.unit


def _given(history: Frames | np.ndarray | None) -> Frames | np.ndarray:
    if history is None:
        raise OrthoSolverError("in the paper's form each state has its own modes; give a history")
    return history
