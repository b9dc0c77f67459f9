"""The latent spectral model, LSM (Wu et al., 2023).

`depth` sets the levels, which the authors fix at four. It reads coordinates only if `coordinates`
says so.
"""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import nn
from torch.nn import functional

from orthosolver.config.schema import Depth, HeadCount, TokenCount, Width, WindowSize
from orthosolver.nn.attention import Tokens, merge_heads, split_heads
from orthosolver.nn.convolution import double_conv, max_pool
from orthosolver.nn.geometry import crop, pad_to_multiple, resample
from orthosolver.nn.modules import mlp
from orthosolver.nn.patches import fold, unfold
from orthosolver.utils.shapes import Field

FREQUENCIES = 12
PROJECTION_WIDTH = 128


class LatentSpectralBlock(nn.Module):
    """Each window of points goes to a few latent tokens, through a learned series, and back."""

    def __init__(
        self, width: int, periodic: Sequence[bool], heads: int, tokens: int, window: int
    ) -> None:
        super().__init__()
        self._periodic, self._heads, self._window = tuple(periodic), heads, window
        self.latent = nn.Parameter(torch.rand(tokens, width) / width)
        self.series = nn.Parameter(torch.rand(width, 2 * FREQUENCIES) / width)
        self.key, self.value, self.query = (nn.Linear(width, width) for _ in range(3))

    def forward(self, field: Field) -> Field:
        block = (self._window,) * len(self._periodic)
        folded = fold(pad_to_multiple(field, self._window, self._periodic), block)
        points = folded.flatten(0, -2).unflatten(-1, (-1, field.shape[-1]))
        latent = self.latent.expand(points.shape[0], -1, -1)
        latent = self.solve(latent + self._attend(latent, self.key(points), self.value(points)))
        update = self._attend(self.query(points), latent, latent).reshape(folded.shape)
        return field + crop(unfold(update, block), field)

    def solve(self, latent: Tokens) -> Tokens:
        """Add to each channel a trigonometric series in its own value."""
        frequencies = torch.arange(FREQUENCIES, device=latent.device) * torch.pi / FREQUENCIES
        angles = latent[..., None] * frequencies
        return latent + (torch.cat([angles.sin(), angles.cos()], dim=-1) * self.series).sum(dim=-1)

    def _attend(self, *arguments: Tokens) -> Tokens:
        query, key, value = (split_heads(each, self._heads) for each in arguments)
        return merge_heads(functional.scaled_dot_product_attention(query, key, value, scale=1))


class LSM(nn.Module):
    """A U-Net of `depth` levels, with a latent spectral block on the skip of every scale."""

    by_dimension: ClassVar = {"width": (32, 24, 8)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 24,
        depth: Depth = 2,
        heads: HeadCount = 4,
        tokens: TokenCount = 4,
        window: WindowSize = 4,
    ) -> None:
        super().__init__()
        self._periodic = tuple(periodic)
        widths = [width << min(level, depth - 1) for level in range(depth + 1)]
        pairs = list(zip([width, *widths], widths, strict=False))
        self.lift = nn.Linear(in_channels, width)
        self.encoders = nn.ModuleList(
            double_conv((before, own, own), periodic, nn.ReLU) for before, own in pairs
        )
        self.blocks = nn.ModuleList(
            LatentSpectralBlock(own, periodic, heads, tokens, window) for own in widths
        )
        self.decoders = nn.ModuleList(
            double_conv((2 * own, own, before), periodic, nn.ReLU) for before, own in pairs[-2::-1]
        )
        self.out = nn.Linear(width, width)
        self.project = mlp(width, PROJECTION_WIDTH, out_channels)

    def forward(self, features: Field) -> Field:
        state = pad_to_multiple(features, 2 ** len(self.decoders), self._periodic, fewest=2)
        state, solved = self.lift(state), list[Field]()
        for encoder, block in zip(self.encoders, self.blocks, strict=True):
            state = encoder(max_pool(state) if solved else state)
            solved.append(block(state))
        state = solved.pop()
        for decoder, skip in zip(self.decoders, reversed(solved), strict=True):
            state = decoder(
                torch.cat([skip, resample(state, skip.shape[1:-1], self._periodic)], -1)
            )
        return crop(self.project(self.out(state)), features)
