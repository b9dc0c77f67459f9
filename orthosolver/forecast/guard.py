"""Hold the values that a model is given against those that it was trained on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from orthosolver.description.dataset import Description
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note, warn
from orthosolver.support.shapes import Frames

MARGIN = 0.5  # of the training range's width, on each side of it
DEVIATIONS = 5  # around the mean, as the range of a model that did not store one


def has_values(tensor: Tensor) -> bool:
    """A tensor that is being traced, or mapped over, has none to look at."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined]
        return False
    return not (tensor.is_meta or torch._C._functorch.is_functorch_wrapped_tensor(tensor))


def guarded(frames: Frames, data: Description, mask: np.ndarray | None, place: object) -> Frames:
    """`frames` with NaN at the model's `mask`. Any other NaN is refused, unless each run has a mask
    of its own."""
    missing = frames.isnan()
    allowed = missing[:, :1] if data.mask else torch.zeros_like(missing[:1, :1])
    if mask is not None and mask.shape == frames.shape[2:]:
        allowed = torch.tensor(mask, device=frames.device)
        if (allowed & ~missing).any():
            note(f"{place}: has values at points that the model masks, and they are left out")
            frames = frames.masked_fill(allowed, torch.nan)
    elif data.mask:
        allowed = missing.all(dim=1, keepdim=True)
        allowed = allowed & ~allowed.flatten(2, -2).all(dim=2).view(
            len(frames), *[1] * (frames.ndim - 2), -1
        )
    if (wrong := ~frames.isfinite() & ~allowed).any():
        _, _, *point, channel = (
            int(i) for i in np.unravel_index(int(wrong.byte().argmax()), wrong.shape)
        )
        why = (
            "outside the model's mask" if data.mask else "and the model was trained without a mask"
        )
        raise OrthoSolverError(
            f"{place}: has NaN, infinite or masked values in {data.channels[channel]}, first at "
            f"{_point_text(data, point, frames.shape[2:-1])}, {why}"
        )
    meaning, scales = data.meaning, data.statistics
    for channel, (name, mean, std) in enumerate(
        zip(data.channels, scales.mean, scales.std, strict=True)
    ):
        usual = (mean - DEVIATIONS * std, mean + DEVIATIONS * std)
        usual = (meaning.low[channel], meaning.high[channel]) if meaning.low else usual
        _warn_if_far(frames[..., channel], name, *usual, place)
    return frames


def guard_inputs(
    inputs: Sequence[Tensor], data: Description, frames: Frames, place: object
) -> None:
    """A field may be missing where the `frames` are."""
    masked = frames[:, -1].isnan().any(dim=-1)
    for each, values in zip(data.inputs, inputs, strict=True):
        wrong = ~values.isfinite()
        if not each.is_parameter:
            wrong = wrong & ~(values.isnan() & (masked[:, None] if each.changes else masked))
        if wrong.any():
            raise OrthoSolverError(f"{place}: has NaN, infinite or masked values in {each.name}")
        if not each.is_cycle:
            _warn_if_far(values, each.name, each.low, each.high, place, each.logarithmic)


def _warn_if_far(
    values: Tensor, name: str, low: float, high: float, place: object, logarithmic: bool = False
) -> None:
    margin = MARGIN * (high - low) + 1e-6 * max(abs(low), abs(high)) * (low == high)
    limits = (low - margin, high + margin)
    if logarithmic:
        limits = (low * (low / high) ** MARGIN, high * (high / low) ** MARGIN)
    least, most = (float(end) for end in values.detach().nan_to_num((low + high) / 2).aminmax())
    if least < limits[0] or most > limits[1]:
        warn(
            f"{place}: {name} reaches {least if least < limits[0] else most:.3g}, far outside the "
            f"training range of {low:.6g} to {high:.6g}; check its units"
        )


def _point_text(data: Description, point: Sequence[int], grid: Sequence[int]) -> str:
    axes = data.meaning.axes if tuple(grid) == data.grid else ()
    if not axes or any(axis.first is None for axis in axes):
        return f"the grid index {tuple(point)}"
    values = (np.asarray(axis.values(n))[at] for axis, n, at in zip(axes, grid, point, strict=True))
    return ", ".join(f"{axis.name} = {value:.6g}" for axis, value in zip(axes, values, strict=True))
