"""Check what a caller gives to a trained model, and put it in the form that the model reads."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.config.schema import SPACE
from orthosolver.data.metadata.dataset import CYCLES, Input, Metadata
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field, Frames

# By name: a parameter is a number or (batch,), and a static field is (*space) or (batch, *space).
# One that changes in time has an axis of steps before its space axes.
Inputs: TypeAlias = Mapping[str, Any]


def as_tensor(values: Tensor | np.ndarray | float) -> Tensor:
    """torch takes no array that is big-endian, reversed or read-only, so an array is copied.

    What a masked array hides is missing, and so NaN.
    """
    if values.is_complex() if isinstance(values, Tensor) else np.iscomplexobj(values):
        raise OrthoSolverError("complex values go in as two channels, real and then imaginary")
    if isinstance(values, Tensor):
        return values
    return torch.from_numpy(np.array(np.ma.asarray(values, float).filled(np.nan), order="C"))


def check_history(history: Frames, data: Metadata, frames: int, patch: Sequence[int]) -> None:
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


def roles_of_input(kind: Input) -> tuple[str, ...]:
    return ("sample", *["time"] * kind.changes, *SPACE * (not kind.is_parameter))


def checked_inputs(inputs: Inputs, data: Metadata, like: Frames, steps: int = 1) -> list[Tensor]:
    """In the model's order, with the type and device of `like`, whose batch and grid they fit.

    The time of year and of day may be given to a model that does not read them.
    """
    names = [each.name for each in data.inputs]
    if not set(names) <= set(inputs) <= {*names, *CYCLES}:
        raise OrthoSolverError(
            f"inputs has {', '.join(map(str, inputs)) or 'nothing'}; this model takes "
            f"{', '.join(names) or 'none'}"
        )
    tensors = [as_tensor(inputs[name]).to(like) for name in names]
    for each, values in zip(data.inputs, tensors, strict=True):
        own = () if each.is_parameter else tuple(like.shape[2:-1])
        if each.changes:  # it may go on past the steps that are asked for
            own = (max([steps, *values.shape[-len(own) - 1 :][:1]]), *own)
        if values.shape not in (own, (1, *own), (len(like), *own)):
            raise OrthoSolverError(
                f"inputs has {each.name} of shape {tuple(values.shape)}; this history takes "
                f"{(len(like), *own)}, or {own} for the whole batch"
                + ", with a value for each step to predict"
                * each.changes
            )
        if each.logarithmic:
            require_positive(values, "inputs", each.name)
    return tensors


def inputs_from(tensors: Sequence[Tensor], data: Metadata, step: int) -> list[Tensor]:
    """Checked inputs, for a forecast that starts so many steps later."""
    later = []
    for each, values in zip(data.inputs, tensors, strict=True):
        axis = -1 if each.is_parameter else -1 - len(data.grid)
        later.append(values.tensor_split([step], dim=axis)[1] if each.changes else values)
    return later


def stack_inputs(
    tensors: Sequence[Tensor], data: Metadata, like: Frames, step: int = 0
) -> Field | None:
    """Side by side on the grid, for the frame that is predicted at `step`, counted from 0."""
    batch, _, *grid, _ = like.shape
    fields = []
    for each, values in zip(data.inputs, tensors, strict=True):
        if each.changes:
            values = values.select(-1 if each.is_parameter else -1 - len(grid), step)
        values = values.reshape(-1, *[1] * len(grid)) if each.is_parameter else values
        fields.append(values.expand(batch, *grid))
    return torch.stack(fields, dim=-1) if fields else None


def name_inputs(
    data: Metadata,
    constant: Field | None,
    forcing: Frames | None = None,
    phases: Float[Tensor, "batch time 2"] | None = None,
) -> dict[str, Tensor]:
    """By name, from the arrays of prepared data, with the frames to predict alone."""
    named = {} if phases is None else dict(zip(CYCLES, phases.unbind(-1), strict=True))
    for inputs, stacked in ((data.constant_inputs, constant), (data.forcings, forcing)):
        for each, field in zip(inputs, () if stacked is None else stacked.unbind(-1), strict=True):
            named[each.name] = (
                field.flatten(1 + each.changes)[..., 0] if each.is_parameter else field
            )
    return named


def require_positive(values: Tensor, argument: str, name: str) -> None:
    if (values <= 0).any():
        raise OrthoSolverError(
            f"{argument} has {name} at or below 0, and this model takes its logarithm"
        )
