"""The factorized transformer, FactFormer (Li et al., 2023).

It has the form of the authors' Darcy example, without the norms in its last block. It predicts one
frame, with no marching in the latent space.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.config.schema import Depth, HeadCount, Width
from orthosolver.nn.attention import Heads, split_heads
from orthosolver.nn.convolution import Conv
from orthosolver.nn.geometry import positions, resample
from orthosolver.nn.modules import GatedMLP, mlp
from orthosolver.utils.shapes import Field

ROTARY_BASE = 10_000


def rotate(heads: Heads) -> Heads:
    """Rotary positions: products of the results depend only on the distance between points."""
    points, pairs = heads.shape[-2], heads.shape[-1] // 2
    rates = ROTARY_BASE ** (-torch.arange(pairs, device=heads.device) / pairs)
    angles = torch.outer(torch.arange(points, device=heads.device), rates).to(heads.dtype)
    (first, second), cos, sin = heads.chunk(2, dim=-1), angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


def group_norm(field: Field, groups: int) -> Field:
    return functional.group_norm(field.movedim(-1, 1), groups).movedim(1, -1)


class AxialKernel(nn.Module):
    """A kernel between the points of one axis, from the field's mean over the other axes."""

    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self._heads = heads
        self.encode = nn.Sequential(
            nn.Linear(width, width, bias=False),
            nn.LayerNorm(width),
            GatedMLP(width, width, functional.gelu),
        )
        self.query, self.key = (nn.Linear(width, heads * head_width, False) for _ in range(2))
        for layer in (self.query, self.key):
            nn.init.xavier_uniform_(layer.weight, gain=0.02)

    def forward(self, field: Field, axis: int) -> Float[Tensor, "batch head point point"]:
        line = self.encode(field.movedim(axis, 1).unsqueeze(2).flatten(2, -2).mean(dim=2))
        query, key = (rotate(split_heads(f(line), self._heads)) for f in (self.query, self.key))
        return query @ key.mT


class FactorizedAttention(nn.Module):
    frequencies: Float[Tensor, "axis frequency"]

    def __init__(self, width: int, heads: int, dimensions: int) -> None:
        super().__init__()
        self._heads, own = heads, width // 2
        self.register_buffer("frequencies", 2 * torch.pi * torch.randn(dimensions, own))
        self.place = nn.Linear(2 * own, width)
        self.norm = nn.LayerNorm(width)
        self.value = nn.Linear(width, heads * own, bias=False)
        self.shared = nn.Linear(width, width, bias=False)
        self.kernels = nn.ModuleList(AxialKernel(width, heads, 2 * own) for _ in range(dimensions))
        self.out = nn.Sequential(
            nn.Linear(heads * own, width, False), nn.GELU(), nn.Linear(width, width, False)
        )

    def forward(self, field: Field) -> Field:
        angles = positions(field) @ self.frequencies
        field = field + self.place(torch.cat([angles.sin(), angles.cos()], dim=-1))
        return torch.add(field, self.out(group_norm(self.integrate(self.norm(field)), self._heads)))

    def integrate(self, field: Field) -> Field:
        """Apply each axis's kernel in turn, so that their product is the kernel on the grid."""
        values, shared = self.value(field).unflatten(-1, (self._heads, -1)), self.shared(field)
        for axis, kernel in enumerate(self.kernels, start=1):
            lines = values.movedim(axis, 1)
            values = torch.einsum("bhij,bj...hc->bi...hc", kernel(shared, axis), lines)
            values = values.movedim(1, axis)
        flat: Field = values.flatten(-2)
        return flat


class FactFormer(nn.Module):
    """Factorized attention, and then the paper's small convolutional block for boundaries."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 40,
        depth: Depth = 4,
        heads: HeadCount = 4,
    ) -> None:
        super().__init__()
        self._periodic, half = tuple(periodic), width // 2
        self.lift = nn.Linear(in_channels, width)
        self.layers = nn.Sequential(
            *(FactorizedAttention(width, heads, len(periodic)) for _ in range(depth))
        )
        self.down = nn.Sequential(
            Conv(width, half, periodic, stride=2), nn.GELU(), Conv(half, half, periodic)
        )
        self.up = nn.Sequential(Conv(half, half, periodic), nn.GELU(), Conv(half, width, periodic))
        self.project = mlp(2 * width, width, out_channels)

    def forward(self, features: Field) -> Field:
        state = self.layers(self.lift(features))
        local = self.up(resample(self.down(state), state.shape[1:-1], self._periodic))
        output: Field = self.project(torch.cat([local, state], dim=-1))
        return output
