"""A network that predicts one frame, with the scaling and the rollout around it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from orthosolver.config import schema
from orthosolver.forecast.networks import build_network
from orthosolver.layers.patches import fold, patch_shape, unfold
from orthosolver.prepared import Description, Statistics
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Field, Frames


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to rebuild a forecaster, but for its weights."""

    architecture: str
    K: schema.ModeCount | None
    network: schema.Network
    data: Description


class Forecaster(nn.Module):
    """`rollout` works in physical units. `features` and `next_frame` work on normalized frames."""

    mean: Tensor
    std: Tensor
    step: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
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
        inputs = settings.frames_read * channels + len(self._coordinate_axes)
        self.patch = patch_shape(data.grid, settings.patch)
        sizes = (inputs * math.prod(self.patch), channels * math.prod(self.patch))
        self.network = build_network(
            blueprint.architecture, settings, blueprint.K, *sizes, data.periodic
        )
        key = f"networks.{blueprint.architecture}.log_channels"
        self.logarithmic = data.channel_indices(settings.log_channels, key)
        for name, values in vars(data.statistics).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def set_scales(self, statistics: Statistics) -> None:
        for name, values in vars(statistics).items():
            self.get_buffer(name).copy_(torch.tensor(values))

    def rollout(self, history: Frames, steps: int) -> Frames:
        """The `steps` frames after `history`, each predicted from the predictions before it."""
        self._check(history, steps)
        recent = self.normalize(history[:, -self.blueprint.network.frames_read :])
        predicted = []
        for _ in range(steps):
            predicted.append(self.next_frame(recent, self.network(self.features(recent))))
            recent = torch.cat([recent[:, 1:], predicted[-1][:, None]], dim=1)
        return self.to_physical(torch.stack(predicted, dim=1))

    def normalize(self, physical: Frames) -> Frames:
        return (self._on_logarithmic(torch.log, physical.to(self.mean)) - self.mean) / self.std

    def to_physical(self, normalized: Frames | Field) -> Frames | Field:
        return self._on_logarithmic(torch.exp, normalized * self.std + self.mean)

    def features(self, history: Frames) -> Field:
        """The network's input: the frames that it reads, then any coordinates, by patch."""
        frames = history[:, -self.blueprint.network.frames_read :]
        if self.blueprint.network.predicts == "increment":
            changes = frames.diff(dim=1) * (self.std / self.step)
            frames = torch.cat([changes, frames[:, -1:]], dim=1)
        stacked = frames.movedim(1, -2).flatten(-2)
        coordinates = [_coordinate(stacked, axis) for axis in self._coordinate_axes]
        return fold(torch.cat([stacked, *coordinates], dim=-1), self.patch)

    def next_frame(self, history: Frames, output: Field) -> Field:
        """The frame that the network's `output` stands for."""
        output = unfold(output, self.patch)
        if self.blueprint.network.predicts == "increment":
            return history[:, -1] + output * (self.step / self.std)
        return output

    def _on_logarithmic(self, function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
        if not self.logarithmic:
            return values
        channels = enumerate(values.unbind(-1))
        return torch.stack([function(x) if i in self.logarithmic else x for i, x in channels], -1)

    def _check(self, history: Frames, steps: int) -> None:
        data, frames = self.blueprint.data, self.blueprint.network.frames_read
        if (
            history.ndim != len(data.grid) + 3
            or history.shape[1] < frames
            or history.shape[-1] != len(data.channels)
        ):
            raise OrthoSolverError(
                f"history has shape {tuple(history.shape)}; this model takes (batch, time of at "
                f"least {frames}, {len(data.grid)} space axes, {len(data.channels)} channels)"
            )
        grid = tuple(history.shape[2:-1])
        if any(points % side for points, side in zip(grid, self.patch, strict=True)):
            raise OrthoSolverError(
                f"history has the grid {grid}, which this model's patches of {self.patch} do not "
                f"divide; it was trained on {data.grid}"
            )
        for channel in self.logarithmic:
            if (history[:, -frames:, ..., channel] <= 0).any():
                raise OrthoSolverError(
                    f"history has {data.channels[channel]} at or below 0, and this model takes "
                    "its logarithm"
                )
        if steps < 1:
            raise OrthoSolverError(f"steps must be at least 1, not {steps}")


def _coordinate(field: Field, axis: int) -> Field:
    """Cell centres in (0, 1) along one space axis, as a one-channel field."""
    points = field.shape[axis + 1]
    centres = (torch.arange(points, dtype=field.dtype, device=field.device) + 0.5) / points
    return centres.view(-1, *[1] * (field.ndim - axis - 2)).expand(*field.shape[:-1], 1)
