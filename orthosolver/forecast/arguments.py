"""Check what a caller gives to a trained model, and put it in the form that the model reads."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from orthosolver.description.dataset import Description
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Field, Frames

# By name: a parameter is a number or (batch,), and a static field is (*space) or (batch, *space).
Inputs: TypeAlias = Mapping[str, Tensor | np.ndarray | float]


def as_tensor(values: Tensor | np.ndarray | float) -> Tensor:
    """torch takes no array that is big-endian, reversed or read-only, so an array is copied."""
    return (
        values
        if isinstance(values, Tensor)
        else torch.from_numpy(np.array(values, float, order="C"))
    )


def check_history(
    history: Frames,
    data: Description,
    frames: int,
    patch: Sequence[int],
    logarithmic: Sequence[int],
) -> None:
    if (
        history.ndim != len(data.grid) + 3
        or history.shape[1] < frames
        or history.shape[-1] != len(data.channels)
        or 0 in history.shape
    ):
        raise OrthoSolverError(
            f"history has shape {tuple(history.shape)}; this model takes (batch, time of at "
            f"least {frames}, {len(data.grid)} space axes, {len(data.channels)} channels)"
        )
    grid = tuple(history.shape[2:-1])
    if any(points % side for points, side in zip(grid, patch, strict=True)):
        raise OrthoSolverError(
            f"history has the grid {grid}, which this model's patches of {patch} do not "
            f"divide; it was trained on {data.grid}"
        )
    for channel in logarithmic:
        _require_positive(history[:, -frames:, ..., channel], "history", data.channels[channel])


def checked_inputs(inputs: Inputs, data: Description, like: Frames) -> list[Tensor]:
    """In the model's order, with the type and device of `like`, whose batch and grid they fit."""
    names = [each.name for each in data.inputs]
    if set(inputs) != set(names):
        raise OrthoSolverError(
            f"inputs has {', '.join(map(str, inputs)) or 'nothing'}; this model takes "
            f"{', '.join(names) or 'none'}"
        )
    tensors = [as_tensor(inputs[name]).to(like) for name in names]
    for each, values in zip(data.inputs, tensors, strict=True):
        own = () if each.is_parameter else tuple(like.shape[2:-1])
        if values.shape not in (own, (1, *own), (len(like), *own)):
            raise OrthoSolverError(
                f"inputs has {each.name} of shape {tuple(values.shape)}; this history takes "
                f"{(len(like), *own)}, or {own} for the whole batch"
            )
        if each.logarithmic:
            _require_positive(values, "inputs", each.name)
    return tensors


def stack_inputs(tensors: Sequence[Tensor], data: Description, like: Frames) -> Field | None:
    """Side by side on the grid, as prepared data has them."""
    batch, _, *grid, _ = like.shape
    fields = [
        (values.reshape(-1, *[1] * len(grid)) if each.is_parameter else values).expand(batch, *grid)
        for each, values in zip(data.inputs, tensors, strict=True)
    ]
    return torch.stack(fields, dim=-1) if fields else None


def name_inputs(stacked: Field | None, data: Description) -> dict[str, Tensor]:
    """The inverse of `stack_inputs`, by name."""
    fields = () if stacked is None else stacked.unbind(-1)
    return {
        each.name: field.flatten(1)[:, 0] if each.is_parameter else field
        for each, field in zip(data.inputs, fields, strict=True)
    }


def _require_positive(values: Tensor, argument: str, name: str) -> None:
    if (values <= 0).any():
        raise OrthoSolverError(
            f"{argument} has {name} at or below 0, and this model takes its logarithm"
        )
