"""Erwin (Zhdanov et al., 2025): attention inside the balls of a ball tree.

It has two levels. A line cannot be rotated, so in 1D the second tree shifts by half a ball.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.config.schema import Depth, HeadCount, TokenCount, Width
from orthosolver.nn.attention import Attention, Tokens, start_small
from orthosolver.nn.convolution import BatchNorm
from orthosolver.nn.geometry import crop, pad_to_power_of_two, windows
from orthosolver.nn.modules import GatedMLP, mlp
from orthosolver.utils.shapes import Field

EXPANSION = 4
MESSAGE_STEPS = 3


def tree_order(points: Float[np.ndarray, "point axis"]) -> Int[np.ndarray, "point"]:
    """Halve every ball along its widest axis, down to single points. Each ball is then a run."""
    order = np.arange(len(points))[None]
    while order.shape[1] > 1:
        balls = points[order]
        widest = np.ptp(balls, axis=1).argmax(axis=1)
        ranks = balls[np.arange(len(balls)), :, widest].argsort(axis=1, kind="stable")
        order = np.take_along_axis(order, ranks, axis=1).reshape(2 * len(balls), -1)
    return order.ravel()


def _rotated_order(points: Float[np.ndarray, "point axis"], ball: int) -> Int[np.ndarray, "point"]:
    """Of the tree of the points turned by 45 degrees. A line cannot turn, so its balls shift."""
    if points.shape[1] == 1:
        return np.roll(np.arange(len(points)), ball // 2)
    turned = points.copy()
    for axis in range(points.shape[1] - 1):
        a, b = turned[:, axis].copy(), turned[:, axis + 1].copy()
        turned[:, axis], turned[:, axis + 1] = (a - b) / 2**0.5, (a + b) / 2**0.5
    return tree_order(turned)


class Level(NamedTuple):
    places: Float[Tensor, "point axis"]  # in the tree's order, and in units of a ball's side
    rotation: Int[Tensor, "point"]


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # the cached tree must also serve later training
def ball_tree(
    grid: tuple[int, ...], ball: int, dtype: torch.dtype, device: torch.device
) -> tuple[Int[Tensor, "point"], Level, Level]:
    """The order of a grid's points, and the fine and the coarse level. Sizes are powers of two."""
    points = np.indices(grid).reshape(len(grid), -1).T.astype(float)
    order = tree_order(points)
    fine = points[order]
    coarse = fine.reshape(-1, 2 ** len(grid), len(grid)).mean(axis=1) / 2

    def level(places: np.ndarray) -> Level:
        scaled = torch.tensor(places / ball ** (1 / len(grid)), dtype=dtype, device=device)
        return Level(scaled, torch.tensor(_rotated_order(places, ball), device=device))

    return torch.tensor(order, device=device), level(fine), level(coarse)


def _from_centres(
    places: Float[Tensor, "point axis"], size: int
) -> Float[Tensor, "ball size axis"]:
    balls = places.unflatten(0, (-1, size))
    offsets: Tensor = balls - balls.mean(dim=1, keepdim=True)
    return offsets


class MessagePassing(nn.Module):
    """Among each point and its neighbours on the grid, diagonal ones too."""

    def __init__(self, width: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        self._periodic = tuple(periodic)
        self.sender = nn.Linear(width, width, bias=False)
        self.receiver = nn.Linear(width, width)
        self.offset = nn.Linear(len(periodic), width, bias=False)
        self.message = nn.Sequential(nn.GELU(), nn.LayerNorm(width))
        self.update = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width))

    def forward(self, field: Field) -> Field:
        steps = [torch.arange(-1, 2, dtype=field.dtype, device=field.device)] * len(self._periodic)
        offsets = torch.stack(torch.meshgrid(steps, indexing="ij"), dim=-1).flatten(0, -2).flip(-1)
        senders = windows(self.sender(field), 3, self._periodic) + self.offset(offsets)
        received = self.message(senders + self.receiver(field).unsqueeze(-2)).mean(dim=-2)
        update: Field = self.update(torch.cat([field, received], dim=-1))
        return field + update


class BallBlock(nn.Module):
    """Attention inside each run of `ball` points, which fades with distance, and then an MLP."""

    def __init__(self, width: int, heads: int, ball: int, dimensions: int) -> None:
        super().__init__()
        self._ball = ball
        self.norm, self.attention = nn.RMSNorm(width), Attention(width, heads)
        self.place = nn.Linear(dimensions, width)
        self.fading = nn.Parameter(0.01 * torch.randn(heads, 1, 1) - 1)
        self.feed_forward = nn.Sequential(
            nn.RMSNorm(width), GatedMLP(width, EXPANSION * width, functional.silu)
        )

    def forward(self, state: Tokens, places: Float[Tensor, "point axis"]) -> Tokens:
        offsets = _from_centres(places, min(self._ball, len(places)))
        distances = (offsets[:, :, None] - offsets[:, None]).square().sum(dim=-1).sqrt()
        balls = self.norm(state).unflatten(1, offsets.shape[:2]) + self.place(offsets)
        state = state + self.attention(balls, bias=self.fading * distances[:, None]).flatten(1, 2)
        return torch.add(state, self.feed_forward(state))


class Stage(nn.ModuleList):
    """Blocks on one level. Every second one uses the rotated tree, which links the balls."""

    def forward(self, state: Tokens, level: Level) -> Tokens:
        places, rotation = level
        for number, block in enumerate(self):
            if number % 2:
                state = block(state[:, rotation], places[rotation])[:, rotation.argsort()]
            else:
                state = block(state, places)
        return state


class Erwin(nn.Module):
    """A fine stage, a coarse one of twice the width, and a fine one, each of `depth` blocks.

    A ball has `tokens` points, rounded down to a power of two.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 32,
        depth: Depth = 2,
        heads: HeadCount = 4,
        tokens: TokenCount = 16,
    ) -> None:
        super().__init__()
        self._periodic, self._ball = tuple(periodic), 1 << (tokens.bit_length() - 1)
        dimensions, stride = len(periodic), 2 ** len(periodic)
        self.lift = nn.Linear(in_channels, width)
        self.embed = nn.Sequential(*(MessagePassing(width, periodic) for _ in range(MESSAGE_STEPS)))
        self.encoder, self.bottleneck, self.decoder = (
            Stage(BallBlock(own, heads, self._ball, dimensions) for _ in range(depth))
            for own in (width, 2 * width, width)
        )
        self.coarsen = nn.Linear(stride * (width + dimensions), 2 * width)
        self.refine = nn.Linear(2 * width + stride * dimensions, stride * width)
        self.coarse_norm, self.fine_norm = BatchNorm(2 * width), BatchNorm(width)
        self.apply(start_small)
        self.project = mlp(width, width, out_channels)

    def forward(self, features: Field) -> Field:
        field = pad_to_power_of_two(self.embed(self.lift(features)), self._periodic, fewest=4)
        grid, stride = tuple(field.shape[1:-1]), 2 ** len(self._periodic)
        order, fine, coarse = ball_tree(grid, self._ball, field.dtype, field.device)
        offsets = _from_centres(fine.places, stride).flatten(1).expand(field.shape[0], -1, -1)

        state = self.encoder(field.flatten(1, -2)[:, order], fine)
        children = state.unflatten(1, (-1, stride)).flatten(2)
        pooled = self.coarse_norm(self.coarsen(torch.cat([children, offsets], dim=-1)))
        refined = self.refine(torch.cat([self.bottleneck(pooled, coarse), offsets], dim=-1))
        state = self.decoder(self.fine_norm(state + refined.view(state.shape)), fine)
        return crop(self.project(state[:, order.argsort()]).unflatten(1, grid), features)
