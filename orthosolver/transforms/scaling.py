"""Between physical values and normalized ones, with logarithms where a channel calls for them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.data.metadata.dataset import Input, Metadata
from orthosolver.data.metadata.statistics import Statistics


class Logarithms:
    """Each goes on as its tangent below a knee, so that any value has one. A knee of 0 gives the
    plain logarithm. `knees` is by channel, and the other channels stay as they are."""

    def __init__(self, knees: Mapping[int, float]) -> None:
        self.knees = knees

    def encode(self, values: Tensor) -> Tensor:
        return self._by_channel(_logarithm, values)

    def decode(self, values: Tensor) -> Tensor:
        return self._by_channel(_exponential, values)

    def _by_channel(self, function: Callable[[Tensor, float], Tensor], values: Tensor) -> Tensor:
        if not (knees := self.knees):
            return values
        channels = enumerate(values.unbind(-1))
        return torch.stack([function(x, knees[i]) if i in knees else x for i, x in channels], -1)


class Scaling(nn.Module):
    """A channel that is read as a logarithm has the statistics of that logarithm."""

    mean: Float[Tensor, " channel"]  # physical values take its type, and a network has float32
    std: Float[Tensor, " channel"]
    change: Float[Tensor, " channel"]  # the RMS from one frame to the next

    def __init__(self, data: Metadata, logarithms: Logarithms) -> None:
        super().__init__()
        self.logarithms, statistics = logarithms, data.statistics
        precision = torch.float64 if data.doubles else torch.float32
        self.register_buffer("mean", torch.tensor(statistics.mean, dtype=precision))
        self.register_buffer("std", torch.tensor(statistics.std, dtype=torch.float32))
        self.register_buffer("change", torch.tensor(statistics.step, dtype=torch.float32))

    @property
    def positive(self) -> list[int]:
        """The channels that have to stay above 0."""
        return [channel for channel, knee in self.logarithms.knees.items() if not knee]

    def encode(self, physical: Tensor) -> Tensor:
        centred = self.logarithms.encode(physical.to(self.mean)) - self.mean
        return centred.to(self.std) / self.std

    def decode(self, normalized: Tensor) -> Tensor:
        return self.logarithms.decode(normalized * self.std + self.mean)

    def set_to(self, statistics: Statistics) -> None:
        for buffer, values in zip(self.buffers(), astuple(statistics), strict=True):
            buffer.copy_(torch.tensor(values, dtype=torch.float64))


def scaled_input(kind: Input, values: Tensor) -> Tensor:
    """Training taught nothing about an input that never varied, so that one is read as 0."""
    if kind.is_cycle:
        return torch.cat([wave(2 * math.pi * values) for wave in (torch.sin, torch.cos)], dim=-1)
    centred = (values.log() if kind.logarithmic else values) - kind.mean
    return centred / kind.std if kind.std else centred * 0


def _logarithm(values: Tensor, knee: float) -> Tensor:
    if not knee:
        return values.log()
    above = values.clamp_min(knee)
    return above.log() + (values - above) / knee


def _exponential(values: Tensor, knee: float) -> Tensor:
    if not knee:
        return values.exp()
    above = values.clamp_min(math.log(knee))
    return above.exp() + (values - above) * knee
