"""Transolver++ (Luo et al., 2025).

It lacks the authors' constant `placeholder` vector. Gumbel noise is drawn only in training, so that
a rollout repeats.
"""

from collections.abc import Sequence

import torch
from torch import nn

from orthosolver.baselines.transolver import SliceAttention, SliceWeights, Transolver
from orthosolver.layers.attention import Heads, split_heads
from orthosolver.layers.pointwise import mlp
from orthosolver.support.shapes import Field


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
    @staticmethod
    def attention(width: int, heads: int, slices: int, periodic: Sequence[bool]) -> SliceAttention:
        return EideticAttention(width, heads, slices)
