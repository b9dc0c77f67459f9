"""The universal physics transformer, UPT (Alkin et al., 2024).

Unlike the authors', its supernodes are evenly spaced, it starts from torch's default weights, and
it has neither the losses for latent rollouts nor conditioning on time.
"""

from collections.abc import Sequence
from typing import ClassVar

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.config.schema import Depth, HeadCount, TokenCount, Width, WindowSize
from orthosolver.nn.attention import Attention, Block, Tokens
from orthosolver.nn.geometry import positions, windows
from orthosolver.nn.modules import mlp
from orthosolver.utils.shapes import Field

EXPANSION = 4
DOMAIN_LENGTH = 200  # the paper's scale for positions, which suits the waves of their embedding
LONGEST_WAVE = 10_000


def embedded_positions(field: Field, width: int) -> Float[Tensor, "*space width"]:
    places = DOMAIN_LENGTH * positions(field)
    count = width // (2 * places.shape[-1])
    angles = places[..., None] * LONGEST_WAVE ** (-torch.arange(count, device=field.device) / count)
    waves = torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(-2).to(field.dtype)
    return functional.pad(waves, (0, width - waves.shape[-1]))


class SupernodePooling(nn.Module):
    """Every `spacing`th point takes the mean of the messages from the points around it."""

    def __init__(self, inputs: int, width: int, spacing: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        self._window = (2 * (spacing // 2) + 1, tuple(periodic), spacing)
        self.lift, self.message = nn.Linear(inputs, width), mlp(2 * width, width, width)

    def forward(self, field: Field) -> Tokens:
        points = self.lift(field) + embedded_positions(field, self.lift.out_features)
        senders = windows(points, *self._window).flatten(1, -3)
        receivers = senders[:, :, senders.shape[2] // 2, None].expand_as(senders)
        pooled: Tokens = self.message(torch.cat([senders, receivers], dim=-1)).mean(dim=2)
        return pooled


class Perceiver(nn.Module):
    """The same queries for every sample, attending to its tokens."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.block = Block(width, Attention(width, heads), EXPANSION * width)

    def forward(self, queries: Float[Tensor, "query width"], tokens: Tokens) -> Tokens:
        output: Tokens = self.block(queries.expand(tokens.shape[0], -1, -1), self.norm(tokens))
        return output


class UPT(nn.Module):
    """The field passes through `tokens` latent tokens, and is read out by position alone.

    The encoder, the approximator and the decoder each have `depth` blocks.
    """

    by_dimension: ClassVar = {"tokens": (32, 64, 64), "window": (1, 2, 2)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 48,
        depth: Depth = 1,
        heads: HeadCount = 4,
        tokens: TokenCount = 64,
        window: WindowSize = 2,
    ) -> None:
        super().__init__()

        def blocks() -> nn.Sequential:
            mixers = (Attention(width, heads) for _ in range(depth))
            return nn.Sequential(*(Block(width, mixer, EXPANSION * width) for mixer in mixers))

        self.encoder, self.approximator, self.decoder = blocks(), blocks(), blocks()
        self.latent = nn.Parameter(torch.randn(tokens, width))
        self.compress, self.read = Perceiver(width, heads), Perceiver(width, heads)
        self.query = mlp(width, width, width)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, out_channels))
        self.pool = SupernodePooling(in_channels, width, window, periodic)

    def encode(self, features: Field) -> Tokens:
        latent: Tokens = self.compress(self.latent, self.encoder(self.pool(features)))
        return latent

    def forward(self, features: Field) -> Field:
        latent = self.decoder(self.approximator(self.encode(features)))
        queries = self.query(embedded_positions(features, latent.shape[-1]).flatten(0, -2))
        output: Field = self.project(self.read(queries, latent)).unflatten(1, features.shape[1:-1])
        return output
