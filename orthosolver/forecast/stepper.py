"""A network that predicts one frame, with the scaling around it: all that training runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice

import numpy as np
import torch
from jaxtyping import Bool
from torch import Tensor, nn

from orthosolver.description.maps import Maps
from orthosolver.description.statistics import Statistics
from orthosolver.forecast.activity import Uniform
from orthosolver.forecast.arguments import (
    Inputs,
    as_tensor,
    check_history,
    checked_inputs,
    require_positive,
    scaled_input,
    stack_inputs,
)
from orthosolver.forecast.blueprint import Blueprint
from orthosolver.forecast.conservation import corrections
from orthosolver.forecast.floor import Floor
from orthosolver.forecast.logarithms import exponential, logarithm
from orthosolver.forecast.networks import NetworkClass, build_network, shipped_class
from orthosolver.forecast.turning import Components, vectors_of
from orthosolver.forecast.views import View, views
from orthosolver.layers.detail import fine_detail
from orthosolver.layers.patches import crop, fold, pad, patch_shape, unfold
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.fusion import fused
from orthosolver.support.shapes import Field, Frames


class Stepper(nn.Module):
    """Frames are normalized, unless a method says otherwise. A masked point is NaN."""

    mean: Tensor
    std: Tensor
    step: Tensor

    def __init__(self, blueprint: Blueprint, kind: NetworkClass | None = None) -> None:
        super().__init__()
        self.blueprint, self.maps, self.is_compiled = blueprint, Maps(), False
        data, settings = blueprint.data, blueprint.framing
        # A coordinate along a periodic axis would break shift equivariance.
        self._coordinate_axes = [
            axis
            for axis, wraps in enumerate(data.periodic)
            if settings.coordinates == "all" or not wraps
        ]
        channels = len(data.channels)
        inputs = settings.frames_read * channels + len(self._coordinate_axes) + len(data.inputs)
        inputs += len(data.cycles) + bool(data.mask)
        self.patch = patch_shape(data.grid, settings.patch, padded=blueprint.padded)
        uniform = channels + 1 if blueprint.activity else 0
        sizes = (inputs * math.prod(self.patch) + uniform, channels * math.prod(self.patch))
        grid = tuple(-(-points // side) for points, side in zip(data.grid, self.patch, strict=True))
        self.network = build_network(
            kind or shipped_class(blueprint.architecture),
            *sizes,
            data.periodic,
            vars(settings) | blueprint.settings | {"grid": grid, "description": data},
        )
        self.floor = Floor(blueprint.floor, data, settings.frames_read) if blueprint.floor else None
        self._vectors = vectors_of(data, blueprint.velocity)
        key = f"networks.{blueprint.architecture}.log_channels"
        self.logarithmic = data.channel_indices(settings.log_channels, key)
        knees = blueprint.knees or [0.0] * len(self.logarithmic)
        self._knees = dict(zip(self.logarithmic, knees, strict=True))
        self.positive = [channel for channel, knee in self._knees.items() if not knee]
        for name, values in vars(data.statistics).items():
            # Physical values take the mean's type, and the network stays in float32.
            dtype = torch.float64 if data.doubles and name == "mean" else torch.float32
            self.register_buffer(name, torch.tensor(values, dtype=dtype))

    @property
    def mode_count(self) -> int:
        """0 for a network that has no modes."""
        return int(getattr(self.network, "mode_count", 0))

    @property
    def reference(self) -> str | None:
        """The name of the reference forecast, if the model is that alone and its network is off."""
        return str(self.floor.shape) if self.floor is not None and not self.floor.gain else None

    @property
    def views(self) -> list[View]:
        """Where nothing damps a ripple from patch to patch, only all the shifts keep it away."""
        blueprint = self.blueprint
        is_undamped = blueprint.framing.predicts == "increment" and not (
            blueprint.damping or blueprint.floor
        )
        return views(
            blueprint.symmetries, self.patch, blueprint.data.periodic, every_shift=is_undamped
        )

    @property
    def fewest_frames(self) -> int:
        """That a forecast can start from."""
        blueprint = self.blueprint
        return blueprint.framing.frames_read if blueprint.first_change is None else 1

    @property
    def unit(self) -> Tensor:
        """The usual size of what the network has to predict, in each channel."""
        return self.step if self.floor is None else self.floor.miss

    def activity_of(self, frame: Field) -> Uniform | int:
        """The factor on `unit` for a step from this frame."""
        return self.blueprint.activity.of(frame) if self.blueprint.activity else 1

    def unchecked_rollout(
        self, history: Frames, steps: int, inputs: Inputs | None = None
    ) -> Frames:
        """`rollout`, for values that are known to suit the model."""
        recent = self.recent(history)
        checked = checked_inputs(inputs or {}, self.blueprint.data, recent, steps)
        return torch.stack([*islice(self.frames_after(recent, checked), steps)], dim=1)

    def start(
        self, history: Frames | np.ndarray, inputs: Inputs | None
    ) -> tuple[Frames, Field | None]:
        """The normalized frames to read, and the stacked inputs of the first step."""
        recent, data = self.recent(as_tensor(history)), self.blueprint.data
        checked = checked_inputs(inputs or {}, data, recent)
        return self.completed(recent, checked), stack_inputs(checked, data, recent)

    def recent(self, history: Frames) -> Frames:
        """The frames that the network reads, or as many of them as there are, normalized."""
        return self.normalize(self.latest(history))

    def completed(self, recent: Frames, inputs: Sequence[Tensor]) -> Frames:
        """With an estimate of any earlier frames that the network reads and `recent` lacks."""
        read, share = self.blueprint.framing.frames_read, self.blueprint.first_change
        if recent.shape[1] >= read or share is None:
            return recent
        first = recent[:, :1]
        from_rest = self.normalize(next(self.frames_after(torch.cat([first] * read, 1), inputs)))
        change = share * (from_rest[:, None] - first)
        earlier = [first - back * change for back in range(read - recent.shape[1], 0, -1)]
        return torch.cat([*earlier, recent], dim=1)

    def frames_after(
        self, recent: Frames, inputs: Sequence[Tensor], every: int = 1
    ) -> Iterator[Field]:
        """In physical units, for as long as any forcing among the checked `inputs` lasts."""
        data, conditions, recent = self.blueprint.data, None, self.completed(recent, inputs)
        advance = _compiled_advance if self.is_compiled else _advance
        for step in count():
            if not step or len(data.constant_inputs) < len(data.inputs):
                conditions = stack_inputs(inputs, data, recent, step)
            frame = advance(self, recent, conditions)
            if (step + 1) % every == 0:
                yield self.to_physical(frame)
            recent = torch.cat([recent[:, 1:], frame[:, None]], dim=1)

    def frames_for(
        self,
        outputs: Callable[[Field], Sequence[Field]],
        recent: Frames,
        conditions: Field | None,
        seen_from: Sequence[View] | None = None,
    ) -> list[Field]:
        """The next frame for each of the `outputs` of the features, as a mean over the views."""
        seen_from = seen_from or self.views
        seen = [self.seen_from(view, recent, conditions) for view in seen_from]
        history = torch.cat([each for each, _ in seen])
        beside = None if conditions is None else torch.cat([c for _, c in seen if c is not None])
        frames = [
            self.next_frame(history, each, beside, conserve=False)
            for each in outputs(self.features(history, beside))
        ]
        by_view = torch.unflatten(torch.stack(frames, dim=1), 0, (len(seen), -1)).unbind()
        back = [
            self._moved(view.undone, view.turns, each, inputs)[0]
            for view, each, (_, inputs) in zip(seen_from, by_view, seen, strict=True)
        ]
        mean = sum(back[1:], back[0]) / len(back)
        return [self.conserving(each, recent[:, -1]) for each in mean.unbind(1)]

    def seen_from(
        self, view: View, frames: Frames, conditions: Field | None
    ) -> tuple[Frames, Field | None]:
        return self._moved(view.of, view.turns, frames, conditions)

    def set_scales(self, statistics: Statistics) -> None:
        for name, values in vars(statistics).items():
            self.get_buffer(name).copy_(torch.tensor(values, dtype=torch.float64))

    def normalize(self, physical: Frames) -> Frames:
        centred = self._on_logarithmic(logarithm, physical.to(self.mean)) - self.mean
        return centred.to(self.std) / self.std

    def to_physical(self, normalized: Frames | Field) -> Frames | Field:
        return self._on_logarithmic(exponential, normalized * self.std + self.mean)

    def features(self, history: Frames, conditions: Field | None = None) -> Field:
        """The network's input, by patch: the frames that it reads, any coordinates, and any
        `conditions`, which are the stacked inputs in physical units."""
        frames, data = history[:, -self.blueprint.framing.frames_read :], self.blueprint.data
        *earlier, last = frames.unbind(1)
        if earlier and self.blueprint.framing.predicts == "increment":
            scale = self.std / self.step / self.activity_of(last)
            earlier = [change * scale for change in (frames[:, 1:] - frames[:, :-1]).unbind(1)]
        activity = self.blueprint.activity
        last, uniform = activity.apart(last) if activity else (last, None)
        stacked = torch.cat([*earlier, last], dim=-1)
        others = [_coordinate(stacked, axis) for axis in self._coordinate_axes]
        if conditions is not None:
            others += map(scaled_input, data.inputs, conditions.to(stacked).split(1, dim=-1))
        if data.mask:
            others.append(history[:, -1].isnan().to(stacked).mean(dim=-1, keepdim=True))
        folded = self._folded(torch.cat([stacked, *others], dim=-1))
        if uniform is None:
            return folded
        return torch.cat([folded, uniform.expand(*folded.shape[:-1], -1)], dim=-1)

    def next_frame(
        self, history: Frames, output: Field, conditions: Field | None = None, conserve: bool = True
    ) -> Field:
        """The frame that the network's `output` stands for."""
        last, frame = history[:, -1], self.on_grid(output, history.shape[2:-1])
        if self.floor is not None or self.blueprint.framing.predicts == "increment":
            base, scale = self._base_and_scale(history, conditions)
            frame = base + frame * (scale if self.floor is None else self.floor.gain * scale)
        if self.floor is not None and (extra := self.blueprint.extra_damping):
            frame = frame - extra * fine_detail(frame, self.patch, self.blueprint.data.periodic)
        frame = self.conserving(frame, last) if conserve else frame
        return frame.masked_fill(last.isnan(), torch.nan) if self.blueprint.data.mask else frame

    def conserving(self, frame: Field, before: Field) -> Field:
        """`frame`, with the invariants that `before` has."""
        if not (invariants := self.blueprint.invariants):
            return frame
        now, then = self.to_physical(frame), self.to_physical(before)
        added = corrections(invariants, now, then, self.blueprint.data, self._knees)
        return frame + added.to(frame) / self.std

    def output_for(self, history: Frames, frame: Field, conditions: Field | None = None) -> Field:
        """The inverse of `next_frame`. A patch that is wholly masked is NaN."""
        if self.floor is not None or self.blueprint.framing.predicts == "increment":
            base, scale = self._base_and_scale(history, conditions)
            frame = (frame - base) / scale
        live = self.live_patches(history)
        return self._folded(frame) if live is None else self._folded(frame).where(live, torch.nan)

    def live_patches(self, history: Frames) -> Bool[Tensor, "batch *patches 1"] | None:
        """Those with any point that is not masked. None for a model without a mask."""
        if not self.blueprint.data.mask:
            return None
        return (self._folded((~history[:, -1].isnan()).to(self.std)) > 0.5).any(-1, keepdim=True)

    def on_grid(self, by_patch: Field, grid: Sequence[int]) -> Field:
        return crop(unfold(by_patch, self.patch), grid, self.blueprint.data.periodic)

    def _moved(
        self,
        move: Callable[[Frames, Sequence[Components]], Frames],
        turns: bool,
        frames: Frames,
        conditions: Field | None,
    ) -> tuple[Frames, Field | None]:
        if not (turns and self._vectors):
            inputs = None if conditions is None else move(conditions[:, None], [])[:, 0]
            return move(frames, []), inputs
        physical = self.to_physical(frames)
        if conditions is not None:
            beside = conditions[:, None].expand(*physical.shape[:-1], -1)
            physical = torch.cat([physical, beside], dim=-1)
        moved, inputs = move(physical, self._vectors).tensor_split([frames.shape[-1]], dim=-1)
        return self.normalize(moved), None if conditions is None else inputs[:, 0].to(conditions)

    def _base_and_scale(self, history: Frames, conditions: Field | None) -> tuple[Field, Tensor]:
        """What the network's output is added to, and its factor."""
        blueprint, last = self.blueprint, history[:, -1]
        activity = self.activity_of(last)
        scale = self.unit / self.std * activity
        if self.floor is not None:
            return self.floor(history[:, -blueprint.framing.frames_read :], conditions), scale
        if not blueprint.damping:
            return last, scale
        # A network's errors repeat from patch to patch. Carried on whole, they would pile up.
        detail = fine_detail(last, self.patch, blueprint.data.periodic)
        if blueprint.activity and isinstance(activity, Tensor):
            detail = detail * blueprint.activity.damped_share(activity)
        return last - (blueprint.damping + blueprint.extra_damping) * detail, scale

    def _folded(self, field: Field) -> Field:
        """A masked point is read as 0, which is its channel's mean."""
        data = self.blueprint.data
        field = field.masked_fill(field.isnan(), 0) if data.mask else field
        return fold(pad(field, self.patch, data.periodic), self.patch)

    def latest(self, history: Frames) -> Frames:
        blueprint, data = self.blueprint, self.blueprint.data
        patch = (1,) * len(data.grid) if blueprint.padded else self.patch
        check_history(history, data, self.fewest_frames, patch)
        has_map = blueprint.floor is not None and blueprint.floor.on_anomalies
        if (has_map or "rank" in blueprint.settings) and tuple(history.shape[2:-1]) != data.grid:
            raise OrthoSolverError(
                f"history has the grid {tuple(history.shape[2:-1])}; this model's "
                f"{'climatology is' if has_map else 'POD modes are'} for {data.grid} alone"
            )
        latest = history[:, -blueprint.framing.frames_read :]
        for channel in self.positive:
            require_positive(latest[..., channel], "history", data.channels[channel])
        return latest

    def _on_logarithmic(
        self, function: Callable[[Tensor, float], Tensor], values: Tensor
    ) -> Tensor:
        if not self.logarithmic:
            return values
        knees, channels = self._knees, enumerate(values.unbind(-1))
        return torch.stack([function(x, knees[i]) if i in knees else x for i, x in channels], -1)


def _advance(model: Stepper, recent: Frames, conditions: Field | None) -> Field:
    return model.frames_for(lambda features: [model.network(features)], recent, conditions)[0]


_FUSED, _GRAPHED = fused(_advance), fused(_advance, graphs=True)


def _compiled_advance(model: Stepper, recent: Frames, conditions: Field | None) -> Field:
    # One layout, or the first frame and the later ones would each be compiled.
    recent = recent.clone(memory_format=torch.contiguous_format)
    if recent.is_cuda and not torch.is_grad_enabled():
        return _GRAPHED(model, recent, conditions).clone()
    return _FUSED(model, recent, conditions)


def _coordinate(field: Field, axis: int) -> Field:
    """Cell centres in (0, 1) along one space axis, as a one-channel field."""
    points = field.shape[axis + 1]
    centres = (torch.arange(points, dtype=field.dtype, device=field.device) + 0.5) / points
    return centres.view(-1, *[1] * (field.ndim - axis - 2)).expand(*field.shape[:-1], 1)
