"""Transolver (Wu et al., 2024). It reads its slices by a convolution on a grid, and
point by point on a mesh, as its authors do.

It lacks the authors' constant `placeholder` vector, which a bias makes redundant.
"""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.config.schema import Depth, HeadCount, TokenCount, Width
from orthosolver.nn.attention import Block, Heads, merge_heads, split_heads, start_small
from orthosolver.nn.convolution import Conv
from orthosolver.nn.mesh import MeshGeometry
from orthosolver.nn.modules import mlp
from orthosolver.utils.shapes import Field

SliceWeights: TypeAlias = Float[Tensor, "batch head point slice"]


class SliceAttention(nn.Module):
    """Average the points into slices, attend among those, and spread them back."""

    def __init__(self, width: int, heads: int, slices: int) -> None:
        super().__init__()
        self.heads, own = heads, width // heads
        self.temperature = nn.Parameter(torch.full((heads, 1, 1), 0.5))
        self.assign = nn.Linear(own, slices)
        self.query, self.key, self.value = (nn.Linear(own, own, bias=False) for _ in range(3))
        self.out = nn.Linear(width, width)

    def slice(self, field: Field) -> tuple[SliceWeights, Heads]:
        """Each point's shares in the slices, and what it brings to them."""
        raise NotImplementedError

    def forward(self, field: Field) -> Field:
        weights, values = self.slice(field)
        slices = weights.mT @ values / (weights.sum(dim=-2)[..., None] + 1e-5)
        slices = functional.scaled_dot_product_attention(
            self.query(slices), self.key(slices), self.value(slices)
        )
        output: Field = self.out(merge_heads(weights @ slices)).view(field.shape)
        return output


class PhysicsAttention(SliceAttention):
    def __init__(self, width: int, heads: int, slices: int, periodic: Sequence[bool]) -> None:
        """`periodic` is empty on a mesh."""
        super().__init__(width, heads, slices)
        self.read = Conv(width, 2 * width, periodic) if periodic else nn.Linear(width, 2 * width)

    def slice(self, field: Field) -> tuple[SliceWeights, Heads]:
        keys, values = split_heads(self.read(field).flatten(1, -2), 2 * self.heads).chunk(2, dim=1)
        return (self.assign(keys) / self.temperature.clamp(0.1, 5)).softmax(dim=-1), values


class Transolver(nn.Module):
    """`tokens` is the number of slices."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        mesh: MeshGeometry | None = None,
        width: Width = 40,
        depth: Depth = 4,
        heads: HeadCount = 4,
        tokens: TokenCount = 32,
    ) -> None:
        super().__init__()
        self.lift = mlp(in_channels, 2 * width, width)
        mixers = (
            self.attention(width, heads, tokens, () if mesh else periodic) for _ in range(depth)
        )
        self.blocks = nn.Sequential(*(Block(width, mixer, 2 * width) for mixer in mixers))
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, out_channels))
        self.apply(start_small)

    @staticmethod
    def attention(width: int, heads: int, slices: int, periodic: Sequence[bool]) -> SliceAttention:
        return PhysicsAttention(width, heads, slices, periodic)

    def forward(self, features: Field) -> Field:
        output: Field = self.project(self.blocks(self.lift(features)))
        return output


class EideticAttention(SliceAttention):
    """Each point has its own temperature, and in training draws its slices by Gumbel-softmax."""

    def __init__(self, width: int, heads: int, slices: int) -> None:
        super().__init__(width, heads, slices)
        self.read = nn.Linear(width, width)
        self.warming = mlp(width // heads, slices, 1).append(nn.GELU())

    def slice(self, field: Field) -> tuple[SliceWeights, Heads]:
        values = split_heads(self.read(field).flatten(1, -2), self.heads)
        logits = self.assign(values)
        if self.training:
            logits = logits - (-torch.rand_like(logits).clamp(1e-8, 1 - 1e-7).log()).log()
        temperature = (self.temperature + self.warming(values)).clamp(min=0.01)
        return (logits / temperature).softmax(dim=-1), values


class TransolverPlus(Transolver):
    """Transolver++ (Luo et al., 2025). It lacks the authors' constant `placeholder` vector. Gumbel
    noise is drawn only in training, so that a rollout repeats."""

    @staticmethod
    def attention(width: int, heads: int, slices: int, periodic: Sequence[bool]) -> SliceAttention:
        return EideticAttention(width, heads, slices)
