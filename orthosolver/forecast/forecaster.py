"""A network that predicts one frame, with the scaling and the rollout around it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import count, islice
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from orthosolver.config import schema
from orthosolver.description.dataset import Description, Input
from orthosolver.description.maps import Maps
from orthosolver.description.statistics import Statistics
from orthosolver.forecast.arguments import (
    Inputs,
    as_tensor,
    check_history,
    checked_inputs,
    repeated_ends,
    stack_inputs,
)
from orthosolver.forecast.guard import guard_array
from orthosolver.forecast.networks import NetworkClass, build_network, shipped_class
from orthosolver.layers.patches import crop, fold, pad, patch_shape, unfold
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Field, Frames

if TYPE_CHECKING:
    import xarray

Labelled = TypeVar("Labelled", "xarray.DataArray", "xarray.Dataset")


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to rebuild a forecaster, but for its weights."""

    architecture: str
    K: schema.ModeCount | None
    network: schema.Network
    data: Description
    own_class: str | None = None  # the name of a user's class, for messages: it is never imported
    padded: bool = False  # to whole patches; the earliest formats took smaller patches instead

    def with_patches_kept(self) -> "Blueprint":
        """For a new model."""
        grid, longest = self.data.grid, self.network.patch
        return replace(
            self, padded=patch_shape(grid, longest, padded=True) != patch_shape(grid, longest)
        )


@dataclass(frozen=True)
class Decomposed:
    """A state's modes, and what each adds to the next frame: `base + contributions.sum(1)`.

    `bases` and `coefficients` are in the network's hidden space, with a value for each patch.
    """

    bases: Float[Tensor, "batch K *patches width"]
    coefficients: Float[Tensor, "batch K *patches"]
    contributions: Float[Tensor, "batch K *space channel"]  # each on top of the modes before it
    base: Field  # the next frame with every mode switched off


class Forecaster(nn.Module):
    """A trained model, as `orthosolver.load` returns it.

    `rollout` and `decompose` are public, and work in physical units. The other methods serve
    training, and work on normalized frames. In both, a masked point is NaN.
    """

    mean: Tensor
    std: Tensor
    step: Tensor

    def __init__(self, blueprint: Blueprint, kind: NetworkClass | None = None) -> None:
        super().__init__()
        self.blueprint, self.maps = blueprint, Maps()
        data, settings = blueprint.data, blueprint.network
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
        sizes = (inputs * math.prod(self.patch), channels * math.prod(self.patch))
        grid = tuple(-(-points // side) for points, side in zip(data.grid, self.patch, strict=True))
        self.network = build_network(
            kind or shipped_class(blueprint.architecture),
            *sizes,
            data.periodic,
            vars(settings) | {"K": blueprint.K, "grid": grid},
        )
        key = f"networks.{blueprint.architecture}.log_channels"
        self.logarithmic = data.channel_indices(settings.log_channels, key)
        for name, values in vars(data.statistics).items():
            # Physical values take the mean's type, and the network stays in float32.
            dtype = torch.float64 if data.doubles and name == "mean" else torch.float32
            self.register_buffer(name, torch.tensor(values, dtype=dtype))

    @overload
    def rollout(
        self, history: Frames | np.ndarray, steps: int, inputs: Inputs | None = None
    ) -> Frames: ...

    @overload
    def rollout(self, history: Labelled, steps: int, inputs: Inputs | None = None) -> Labelled: ...

    def rollout(self, history: Any, steps: int, inputs: Inputs | None = None) -> Any:
        """The `steps` frames after `history`, each predicted from the predictions before it.

        `inputs` has the parameters, static fields and forcings that the model was trained with, by
        name. An xarray `history` is held against the model as a file is, and gives one back.
        """
        if steps < 1:
            raise OrthoSolverError(f"steps must be at least 1, not {steps}")
        if hasattr(history, "coords"):
            # By name, so that the stages that train are free of the readers.
            return import_module("orthosolver.labelled").rollout(self, history, steps, inputs)
        history = as_tensor(history)
        frames = self.unchecked_rollout(self._accepted(history, inputs, steps), steps, inputs)
        for axis in repeated_ends(history, self.blueprint.data):
            frames = torch.cat([frames, frames.narrow(axis, 0, 1)], axis)
        return frames

    def decompose(self, history: Frames | np.ndarray, inputs: Inputs | None = None) -> Decomposed:
        """The modes of the latest state in `history`. A baseline has none."""
        if self.blueprint.K is None:
            raise OrthoSolverError(f"this model is {self.blueprint.architecture}, and has no modes")
        return self.unchecked_decompose(self._accepted(as_tensor(history), inputs, 1), inputs)

    def unchecked_decompose(self, history: Frames, inputs: Inputs | None = None) -> Decomposed:
        recent, conditions = self.start(history, inputs)
        network: Any = self.network  # not imported, so that a baseline's stage is free of it
        modes = network.decompose(self.features(recent, conditions))
        outputs = network.predict_by_count(modes)
        frames = torch.stack([self.to_physical(self.next_frame(recent, o)) for o in outputs], dim=1)
        return Decomposed(
            bases=torch.stack(modes.bases, dim=1),
            coefficients=torch.stack(modes.coefficients, dim=1).squeeze(-1),
            contributions=frames.diff(dim=1),
            base=frames[:, 0],
        )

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
        return recent, stack_inputs(checked_inputs(inputs or {}, data, recent), data, recent)

    def recent(self, history: Frames) -> Frames:
        """The frames that the network reads, normalized."""
        return self.normalize(self._latest(history))

    def frames_after(self, recent: Frames, inputs: Sequence[Tensor]) -> Iterator[Field]:
        """In physical units, for as long as any forcing among the checked `inputs` lasts."""
        data, conditions = self.blueprint.data, None
        for step in count():
            if not step or len(data.constant_inputs) < len(data.inputs):
                conditions = stack_inputs(inputs, data, recent, step)
            frame = self.next_frame(recent, self.network(self.features(recent, conditions)))
            yield self.to_physical(frame)
            recent = torch.cat([recent[:, 1:], frame[:, None]], dim=1)

    def set_scales(self, statistics: Statistics) -> None:
        for name, values in vars(statistics).items():
            self.get_buffer(name).copy_(torch.tensor(values, dtype=torch.float64))

    def normalize(self, physical: Frames) -> Frames:
        centred = self._on_logarithmic(torch.log, physical.to(self.mean)) - self.mean
        return centred.to(self.std) / self.std

    def to_physical(self, normalized: Frames | Field) -> Frames | Field:
        return self._on_logarithmic(torch.exp, normalized * self.std + self.mean)

    def features(self, history: Frames, conditions: Field | None = None) -> Field:
        """The network's input, by patch: the frames that it reads, any coordinates, and any
        `conditions`, which are the stacked inputs in physical units."""
        frames = history[:, -self.blueprint.network.frames_read :]
        if self.blueprint.network.predicts == "increment":
            changes = (frames[:, 1:] - frames[:, :-1]) * (self.std / self.step)
            frames = torch.cat([changes, frames[:, -1:]], dim=1)
        stacked, data = frames.movedim(1, -2).flatten(-2), self.blueprint.data
        others = [_coordinate(stacked, axis) for axis in self._coordinate_axes]
        if conditions is not None:
            others += map(_scaled, data.inputs, conditions.to(stacked).split(1, dim=-1))
        if data.mask:
            others.append(history[:, -1].isnan().to(stacked).mean(dim=-1, keepdim=True))
        return self._folded(torch.cat([stacked, *others], dim=-1))

    def next_frame(self, history: Frames, output: Field) -> Field:
        """The frame that the network's `output` stands for."""
        last, frame = history[:, -1], self.on_grid(output, history.shape[2:-1])
        if self.blueprint.network.predicts == "increment":
            frame = last + frame * (self.step / self.std)
        return frame.masked_fill(last.isnan(), torch.nan) if self.blueprint.data.mask else frame

    def output_for(self, history: Frames, frame: Field) -> Field:
        """The inverse of `next_frame`. A patch that is wholly masked is NaN."""
        if self.blueprint.network.predicts == "increment":
            frame = (frame - history[:, -1]) * (self.std / self.step)
        live = self.live_patches(history)
        return self._folded(frame) if live is None else self._folded(frame).where(live, torch.nan)

    def live_patches(self, history: Frames) -> Bool[Tensor, "batch *patches 1"] | None:
        """Those with any point that is not masked. None for a model without a mask."""
        if not self.blueprint.data.mask:
            return None
        return (self._folded((~history[:, -1].isnan()).to(self.std)) > 0.5).any(-1, keepdim=True)

    def on_grid(self, by_patch: Field, grid: Sequence[int]) -> Field:
        return crop(unfold(by_patch, self.patch), grid, self.blueprint.data.periodic)

    def _folded(self, field: Field) -> Field:
        """A masked point is read as 0, which is its channel's mean."""
        data = self.blueprint.data
        field = field.masked_fill(field.isnan(), 0) if data.mask else field
        return fold(pad(field, self.patch, data.periodic), self.patch)

    def _latest(self, history: Frames) -> Frames:
        blueprint, data = self.blueprint, self.blueprint.data
        patch = (1,) * len(data.grid) if blueprint.padded else self.patch
        check_history(history, data, blueprint.network.frames_read, patch, self.logarithmic)
        if blueprint.network.rank and tuple(history.shape[2:-1]) != data.grid:
            raise OrthoSolverError(
                f"history has the grid {tuple(history.shape[2:-1])}; this model's POD modes are "
                f"for {data.grid} alone"
            )
        return history[:, -blueprint.network.frames_read :]

    def _accepted(self, history: Frames, inputs: Inputs | None, steps: int) -> Frames:
        data = self.blueprint.data
        for axis in repeated_ends(history, data):
            history = history.narrow(axis, 0, history.shape[axis] - 1)
        return guard_array(self._latest(history), inputs or {}, steps, data, self.maps.mask)

    def _on_logarithmic(self, function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
        if not self.logarithmic:
            return values
        channels = enumerate(values.unbind(-1))
        return torch.stack([function(x) if i in self.logarithmic else x for i, x in channels], -1)


def _scaled(kind: Input, values: Field) -> Field:
    """Training taught nothing about an input that never varied, so that one is read as 0."""
    if kind.is_cycle:
        return torch.cat([wave(2 * math.pi * values) for wave in (torch.sin, torch.cos)], dim=-1)
    centred = (values.log() if kind.logarithmic else values) - kind.mean
    return centred / kind.std if kind.std else centred * 0


def _coordinate(field: Field, axis: int) -> Field:
    """Cell centres in (0, 1) along one space axis, as a one-channel field."""
    points = field.shape[axis + 1]
    centres = (torch.arange(points, dtype=field.dtype, device=field.device) + 0.5) / points
    return centres.view(-1, *[1] * (field.ndim - axis - 2)).expand(*field.shape[:-1], 1)
