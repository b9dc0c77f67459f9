"""A trivial forecast of the next frame, on top of which a network learns what it leaves."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.config.schema import ReferenceKind, WindowSize
from orthosolver.data.metadata.climatology import cycles_for, phase_steps, term_count, terms
from orthosolver.data.metadata.dataset import CYCLES, Metadata, cycle_input
from orthosolver.nn.convolution import convolve
from orthosolver.nn.geometry import Grid
from orthosolver.transforms.step import Step, Transform
from orthosolver.utils.devices import constant
from orthosolver.utils.shapes import Field, Frames


@dataclass(frozen=True)
class ReferenceConfig:
    kind: ReferenceKind
    kernel_size: WindowSize = 1  # along each axis
    on_anomalies: bool = False  # from the climatology, which ties it to the training grid

    def __str__(self) -> str:
        if self.kind == "linear":
            return f"a linear step on {self.kernel_size} point{'s' * (self.kernel_size > 1)} a side"
        return "a damped anomaly" if self.kind == "damped" else self.kind


def with_cycles(data: Metadata) -> Metadata:
    present = [each.name for each in data.cycles]
    lacking = [name for name in cycles_for(data.seasons) if name not in present]
    return replace(data, inputs=(*data.inputs, *map(cycle_input, lacking)))


class ReferenceForecast(nn.Module, Transform):
    """Every kind is one stencil, the same at each point, that gives the change to the next frame.

    It works on normalized frames, or on their anomalies.
    """

    weight: Float[Tensor, "channel frames*channel *kernel"]
    bias: Float[Tensor, " channel"]
    usual: Float[Tensor, "term *space channel"]
    miss: Float[Tensor, " channel"]  # the RMS of what it leaves, in the units of `Scaling.change`
    gain: Float[Tensor, ""]  # of the network's output: 0 in a model that is this forecast alone

    def __init__(self, shape: ReferenceConfig, data: Metadata, frames: int) -> None:
        super().__init__()
        self.shape, self._data, channels = shape, data, len(data.channels)
        kernel_size = (shape.kernel_size,) * len(data.grid)
        self.register_buffer("weight", torch.zeros(channels, frames * channels, *kernel_size))
        self.register_buffer("bias", torch.zeros(channels))
        self.register_buffer("miss", torch.ones(channels))
        self.register_buffer("gain", torch.zeros(()))
        if shape.on_anomalies:
            count = term_count(data.seasons)
            self.register_buffer("usual", torch.zeros(count, *data.grid, channels))

    def encode(self, step: Step) -> Step:
        base = self(step.recent, step.conditions, step.grid)
        return step._replace(base=base, scale=self.gain * step.scale)

    def forward(self, recent: Frames, conditions: Field | None, grid: Grid) -> Field:
        """`recent` has just the frames that the model reads."""
        if self.shape.kind == "persistence":
            return recent[:, -1]
        read, start = self.parts(recent, conditions, grid)
        padded = grid.extended(read, self.shape.kernel_size // 2).movedim(-1, 1)
        change = convolve(padded, self.weight, self.bias).movedim(1, -1)
        # Or a NaN gradient at a masked point would reach the points around it.
        return start + (change.masked_fill(start.isnan(), 0) if self._data.mask else change)

    def parts(self, recent: Frames, conditions: Field | None, grid: Grid) -> tuple[Field, Field]:
        """What the stencil reads, which is each change and then the last frame, and what its
        result is added to."""
        start = recent[:, -1]
        if self.shape.on_anomalies:
            usual = self._usual(recent.shape[1], conditions, grid)
            recent = recent - usual[:, :-1]
            start = recent[:, -1] + usual[:, -1]
        read = torch.cat([recent[:, 1:] - recent[:, :-1], recent[:, -1:]], dim=1)
        read = read.movedim(1, -2).flatten(-2)
        return read.masked_fill(read.isnan(), 0) if self._data.mask else read, start

    def _usual(self, frames: int, conditions: Field | None, grid: Grid) -> Frames:
        """For the frames read and the next. The dates of the others follow from that one's."""
        data, seasons, maps = self._data, self._data.seasons, grid.cut(self.usual)
        if not seasons:
            return maps.expand(-1, frames + 1, *maps.shape[2:])
        assert conditions is not None
        assert data.clock is not None
        names, point = [each.name for each in data.inputs], conditions.flatten(1, -2)[:, 0]
        columns = [point[:, names.index(c)] if c in names else 0 * point[:, 0] for c in CYCLES]
        before = torch.arange(-frames, 1, device=point.device).to(self.usual)[:, None]
        steps = constant(tuple(phase_steps(data.clock)), self.usual)
        phases = torch.stack(columns, dim=-1).to(self.usual)[:, None] + before * steps
        weights = terms(phases - phases.floor(), seasons, torch)
        usual: Frames = torch.einsum("bft,bt...->bf...", weights, maps)
        return usual
