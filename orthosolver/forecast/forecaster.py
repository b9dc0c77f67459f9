"""A network that predicts one frame, with the scaling and the rollout around it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.config import schema
from orthosolver.description.dataset import Description, Input
from orthosolver.description.statistics import Statistics
from orthosolver.forecast.arguments import (
    Inputs,
    as_tensor,
    check_history,
    checked_inputs,
    stack_inputs,
)
from orthosolver.forecast.networks import NetworkClass, build_network, shipped_class
from orthosolver.layers.patches import fold, patch_shape, unfold
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Field, Frames


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to rebuild a forecaster, but for its weights."""

    architecture: str
    K: schema.ModeCount | None
    network: schema.Network
    data: Description
    own_class: str | None = None  # the name of a user's class, for messages: it is never imported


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
    training, and work on normalized frames.
    """

    mean: Tensor
    std: Tensor
    step: Tensor

    def __init__(self, blueprint: Blueprint, kind: NetworkClass | None = None) -> None:
        super().__init__()
        self.blueprint = blueprint
        data, settings = blueprint.data, blueprint.network
        # A coordinate along a periodic axis would break shift equivariance.
        self._coordinate_axes = [
            axis
            for axis, wraps in enumerate(data.periodic)
            if settings.coordinates == "all" or not wraps
        ]
        channels = len(data.channels)
        inputs = settings.frames_read * channels + len(self._coordinate_axes) + len(data.inputs)
        self.patch = patch_shape(data.grid, settings.patch)
        sizes = (inputs * math.prod(self.patch), channels * math.prod(self.patch))
        grid = tuple(points // side for points, side in zip(data.grid, self.patch, strict=True))
        self.network = build_network(
            kind or shipped_class(blueprint.architecture),
            *sizes,
            data.periodic,
            vars(settings) | {"K": blueprint.K, "grid": grid},
        )
        key = f"networks.{blueprint.architecture}.log_channels"
        self.logarithmic = data.channel_indices(settings.log_channels, key)
        for name, values in vars(data.statistics).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def rollout(
        self, history: Frames | np.ndarray, steps: int, inputs: Inputs | None = None
    ) -> Frames:
        """The `steps` frames after `history`, each predicted from the predictions before it.

        `inputs` has the parameters and static fields that the model was trained with, by name.
        """
        if steps < 1:
            raise OrthoSolverError(f"steps must be at least 1, not {steps}")
        return torch.stack([*islice(self.frames_after(*self.start(history, inputs)), steps)], dim=1)

    def decompose(self, history: Frames | np.ndarray, inputs: Inputs | None = None) -> Decomposed:
        """The modes of the latest state in `history`. A baseline has none."""
        if self.blueprint.K is None:
            raise OrthoSolverError(f"this model is {self.blueprint.architecture}, and has no modes")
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

    def start(
        self, history: Frames | np.ndarray, inputs: Inputs | None
    ) -> tuple[Frames, Field | None]:
        """A caller's arguments, checked: the normalized frames to read, and the stacked inputs."""
        history, data = as_tensor(history), self.blueprint.data
        count = self.blueprint.network.frames_read
        check_history(history, data, count, self.patch, self.logarithmic)
        if self.blueprint.network.rank and tuple(history.shape[2:-1]) != data.grid:
            raise OrthoSolverError(
                f"history has the grid {tuple(history.shape[2:-1])}; this model's POD modes are "
                f"for {data.grid} alone"
            )
        recent = self.normalize(history[:, -count:])
        return recent, stack_inputs(checked_inputs(inputs or {}, data, recent), data, recent)

    def frames_after(self, recent: Frames, conditions: Field | None) -> Iterator[Field]:
        """In physical units, without end."""
        while True:
            frame = self.next_frame(recent, self.network(self.features(recent, conditions)))
            yield self.to_physical(frame)
            recent = torch.cat([recent[:, 1:], frame[:, None]], dim=1)

    def set_scales(self, statistics: Statistics) -> None:
        for name, values in vars(statistics).items():
            self.get_buffer(name).copy_(torch.tensor(values))

    def normalize(self, physical: Frames) -> Frames:
        return (self._on_logarithmic(torch.log, physical.to(self.mean)) - self.mean) / self.std

    def to_physical(self, normalized: Frames | Field) -> Frames | Field:
        return self._on_logarithmic(torch.exp, normalized * self.std + self.mean)

    def features(self, history: Frames, conditions: Field | None = None) -> Field:
        """The network's input, by patch: the frames that it reads, any coordinates, and any
        `conditions`, which are the stacked inputs in physical units."""
        frames = history[:, -self.blueprint.network.frames_read :]
        if self.blueprint.network.predicts == "increment":
            changes = (frames[:, 1:] - frames[:, :-1]) * (self.std / self.step)
            frames = torch.cat([changes, frames[:, -1:]], dim=1)
        stacked = frames.movedim(1, -2).flatten(-2)
        others = [_coordinate(stacked, axis) for axis in self._coordinate_axes]
        if conditions is not None:
            others += map(_scaled, self.blueprint.data.inputs, conditions.split(1, dim=-1))
        return fold(torch.cat([stacked, *others], dim=-1), self.patch)

    def next_frame(self, history: Frames, output: Field) -> Field:
        """The frame that the network's `output` stands for."""
        output = unfold(output, self.patch)
        if self.blueprint.network.predicts == "increment":
            return history[:, -1] + output * (self.step / self.std)
        return output

    def output_for(self, history: Frames, frame: Field) -> Field:
        """The inverse of `next_frame`."""
        if self.blueprint.network.predicts == "increment":
            frame = (frame - history[:, -1]) * (self.std / self.step)
        return fold(frame, self.patch)

    def _on_logarithmic(self, function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
        if not self.logarithmic:
            return values
        channels = enumerate(values.unbind(-1))
        return torch.stack([function(x) if i in self.logarithmic else x for i, x in channels], -1)


def _scaled(kind: Input, values: Field) -> Field:
    """Training taught nothing about an input that never varied, so that one is read as 0."""
    centred = (values.log() if kind.logarithmic else values) - kind.mean
    return centred / kind.std if kind.std else centred * 0


def _coordinate(field: Field, axis: int) -> Field:
    """Cell centres in (0, 1) along one space axis, as a one-channel field."""
    points = field.shape[axis + 1]
    centres = (torch.arange(points, dtype=field.dtype, device=field.device) + 0.5) / points
    return centres.view(-1, *[1] * (field.ndim - axis - 2)).expand(*field.shape[:-1], 1)
