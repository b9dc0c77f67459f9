"""Hold the values that a model is given, and those that it forecasts, against its training data."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from orthosolver.data.io.cf import missing_in
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.statistics import RangeWatch, limits_around
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.inputs import Inputs, checked_inputs, require_positive
from orthosolver.utils.errors import OrthoSolverError, note, warn
from orthosolver.utils.shapes import Frames

MOST_LISTED = 5
CONSTANT_WITHIN = 0.01  # of a channel that has one value, and so a range of no width


class Guard:
    """For one file or one call, which messages name as `place`."""

    def __init__(
        self, data: Metadata, mask: Bool[np.ndarray, "*space channel"] | None, place: object
    ) -> None:
        self._data, self._mask, self._place = data, mask, place
        self._ranges = RangeWatch(place)

    def frames(self, frames: Frames) -> Frames:
        """With NaN at the model's mask. Any other NaN is refused, unless runs have their own."""
        data, missing = self._data, frames.isnan()
        allowed = missing.new_zeros(())
        if self._mask is not None and self._mask.shape == frames.shape[2:]:
            allowed = torch.tensor(self._mask, device=frames.device)
            if (allowed & ~missing).any():
                note(f"{self._place}: has values at points that the model masks; they are left out")
                frames = frames.masked_fill(allowed, torch.nan)
        elif data.mask:
            allowed = missing.all(dim=1, keepdim=True)
            allowed = allowed & ~allowed.all(dim=tuple(range(2, frames.ndim - 1)), keepdim=True)
        if (wrong := ~frames.isfinite() & ~allowed).any():
            _, _, *point, channel = map(
                int, np.unravel_index(int(wrong.byte().argmax()), wrong.shape)
            )
            why = "outside the model's mask" if data.mask else "and the model has no mask"
            raise OrthoSolverError(
                f"{self._place}: has NaN or infinite values in {data.channels[channel]}, first at "
                f"{self._point_text(point, frames.shape[2:-1])}, {why}"
            )
        for channel, usual in enumerate(data.ranges):
            self._warn_if_far(frames[..., channel], data.channels[channel], *usual)
        return frames

    def inputs(self, inputs: Inputs, frames: Frames, steps: int) -> None:
        """A field may be missing where the `frames` are."""
        data = self._data
        for each, values in zip(
            data.inputs, checked_inputs(inputs, data, frames, steps), strict=True
        ):
            wrong = ~values.isfinite()
            if not each.is_parameter:
                masked = frames[:, -1:].isnan().any(dim=-1)
                wrong = wrong & ~(values.isnan() & (masked if each.changes else masked[:, 0]))
            if wrong.any():
                raise OrthoSolverError(f"{self._place}: has NaN or infinite values in {each.name}")
            self._warn_if_far(values, each.name, each.low, each.high, logarithmic=each.logarithmic)

    def _warn_if_far(
        self, values: Tensor, name: str, low: float, high: float, *, logarithmic: bool = False
    ) -> None:
        least, most = map(float, values.detach().nan_to_num((low + high) / 2).aminmax())
        self._ranges.see(name, (least, most), (low, high), logarithmic=logarithmic)

    def _point_text(self, point: Sequence[int], grid: Sequence[int]) -> str:
        axes = self._data.axes if tuple(grid) == self._data.grid else ()
        if not axes or any(axis.first is None for axis in axes):
            space = self._data.layout.space
            return f"the grid index {tuple(point[sorted(space).index(axis)] for axis in space)}"
        places = zip(axes, grid, point, strict=True)
        return ", ".join(f"{a.name} = {np.asarray(a.values(n))[at]:.6g}" for a, n, at in places)


def require_as_trained(inputs: Sequence[Tensor], data: Metadata) -> None:
    """An input that never varied in training is not read, so another value would change nothing."""
    for each, values in zip(data.inputs, inputs, strict=True):
        low, high = limits_around(each.low, each.high)
        if not each.std and has_values(values) and ((values < low) | (values > high)).any():
            raise OrthoSolverError(
                f"{each.name} was {each.low:.6g} in all of the training data, so the model cannot "
                "forecast for another value; train on runs in which it varies"
            )


def guard_array(
    recent: Frames, inputs: Inputs, steps: int, data: Metadata, mask: np.ndarray | None
) -> Frames:
    """A caller's array has no coordinates, so only its values can be checked."""
    if not has_values(recent):
        return recent
    if data.doubles and recent.dtype != torch.float64:
        warn(f"history is {recent.dtype}, too coarse for this model's small changes; use float64")
    guard = Guard(data, mask, "history")
    recent = guard.frames(without_fills(recent, data))
    guard.inputs(inputs, recent, steps)
    return recent


def guard_frames(
    frames: Frames, data: Metadata, mask: np.ndarray | None, logarithmic: Sequence[int]
) -> Frames:
    """For frames on the model's own grid, which start no rollout."""
    if not has_values(frames):
        return frames
    for channel in logarithmic:
        require_positive(frames[..., channel], "frames", data.channels[channel])
    return Guard(data, mask, "frames").frames(without_fills(frames, data))


def without_fills(frames: Frames, data: Metadata) -> Frames:
    """With NaN where a file's reader would put it."""
    missing = missing_in(frames.detach().cpu().double().numpy(), data.fill_value)
    frames = frames if frames.is_floating_point() else frames.double()
    return frames.masked_fill(torch.from_numpy(missing).to(frames.device), torch.nan)


def has_values(tensor: Tensor) -> bool:
    """A tensor that is being traced, or mapped over, has none to look at."""
    if torch.compiler.is_compiling():
        return False
    return not (tensor.is_meta or torch._C._functorch.is_functorch_wrapped_tensor(tensor))


class Limits:
    """For each trajectory, the training range and that of its `known` frames, with a margin."""

    def __init__(self, model: Surrogate, history: Frames, *known: Frames) -> None:
        self._masked = history[:, -1:].isnan()
        ranges = history.new_tensor(model.config.data.ranges, dtype=torch.float64)
        low, high = ranges.unbind(-1)
        for frames in (history, *known):
            least, most = _ends(frames.detach(), frames.isnan())
            low, high = low.minimum(least.amin(dim=1)), high.maximum(most.amax(dim=1))
        slack = (high == low) * CONSTANT_WITHIN * high.abs().where(high != 0, 1)
        low, high = low - slack, high + slack
        self._low, self._high = limits_around(low, high)
        if positive := model.scaling.positive:
            lowest, _ = limits_around(low[:, positive], high[:, positive], logarithmic=True)
            self._low[:, positive] = lowest.nan_to_num()

    def first_outside(self, frames: Frames) -> Int[Tensor, " batch"]:
        """Counted from 1, and 0 for a trajectory that stays inside."""
        least, most = _ends(frames.detach(), self._masked)
        outside = ~((least >= self._low[:, None]) & (most <= self._high[:, None])).all(dim=-1)
        return (outside.byte().argmax(dim=1) + 1) * outside.any(dim=1)


def blow_ups_in(firsts: Int[Tensor, " batch"], offset: int = 0) -> dict[int, int]:
    """Those that blew up."""
    return {index: frame for index, frame in enumerate(firsts.tolist(), offset) if frame}


def blow_up_text(frames: Mapping[int, int], count: int) -> str:
    listed = [
        f"trajectory {i} at frame {frame}" for i, frame in islice(frames.items(), MOST_LISTED)
    ]
    return (
        f"{len(frames):,} of {count:,} rollouts blew up, and left the range of the training data: "
        + ", ".join(listed + ["and more"] * (len(frames) > MOST_LISTED))
    )


def warn_of_blow_ups(frames: Mapping[int, int], count: int, place: object) -> None:
    if frames:
        warn(f"{place}: {blow_up_text(frames, count)}. Do not trust them from that frame on")


def _ends(
    frames: Frames, masked: Tensor
) -> tuple[Float[Tensor, "batch time channel"], Float[Tensor, "batch time channel"]]:
    """Channels go first, since a reduction over any but the last axis is many times slower."""
    values, masked = (each.movedim(-1, 2).flatten(3) for each in (frames, masked))
    if not masked.any():
        return values.amin(dim=3), values.amax(dim=3)
    least, most = (values.masked_fill(masked, far) for far in (torch.inf, -torch.inf))
    return least.amin(dim=3), most.amax(dim=3)
