"""Lattice Boltzmann for a channel with a round obstacle, in lattice units.

It is D2Q9 with He and Luo's incompressible equilibrium. The collision is regularized, so the state
is six moments. Walls bounce back half way, and the obstacle by Bouzidi's linear interpolation.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from orthosolver.utils.shapes import PerSample

# The pressure; two velocities; and the momentum flux, as its trace, xx - yy, and xy.
Moments: TypeAlias = Float[Tensor, "batch 6 x y"]

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
OPPOSITE = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])
WEIGHTS = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
HERMITE = np.stack([CX**0, CX, CY, CX**2 + CY**2 - 2 / 3, CX**2 - CY**2, CX * CY])


@dataclass(frozen=True)
class Channel:
    """Cell (i, j) has its centre at (i + 0.5, j + 0.5)."""

    length: int
    height: int
    centre: tuple[float, float]
    radius: float
    speed: float  # the mean of the parabola that flows in

    def inflow(self, y: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
        return np.asarray(6 * self.speed * y * (self.height - y) / self.height**2)

    @property
    def solid(self) -> Bool[np.ndarray, "x y"]:
        x, y = np.indices((self.length, self.height)) + 0.5
        inside: np.ndarray = np.hypot(x - self.centre[0], y - self.centre[1]) < self.radius
        return inside


class Lattice:
    def __init__(self, channel: Channel, viscosity: PerSample) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            dtype = viscosity.dtype if values.dtype.kind == "f" else None
            return torch.tensor(values, dtype=dtype, device=viscosity.device)

        self._rate = (1 / (3 * viscosity + 0.5)).view(-1, 1, 1)
        self._to_moments = tensor(HERMITE)
        self._to_populations = tensor((WEIGHTS * HERMITE).T / (HERMITE**2 @ WEIGHTS))
        self._origins, self._entering, self._inflow = map(tensor, _streaming(channel))
        self._links, self._sources, self._shares = map(tensor, _obstacle_links(channel))
        self._fluid = tensor((~channel.solid).astype(float))

    def at_equilibrium(self, velocity: Float[Tensor, "batch 2 x y"]) -> Moments:
        u, v = (velocity * self._fluid).unbind(1)
        return torch.stack([0 * u, u, v, u * u + v * v, u * u - v * v, u * v], dim=1)

    def step(self, moments: Moments) -> Moments:
        """`moments` is overwritten."""
        _, u, v, trace, normal, shear = moments.unbind(1)
        uu, vv = u * u, v * v
        torch.add(uu, vv, out=trace)  # relaxed at once, which damps sound
        normal.lerp_(uu.sub_(vv), self._rate)
        shear.lerp_(u * v, self._rate)
        before = (self._to_populations @ moments.flatten(2)).flatten(1)
        after = before.gather(1, self._origins.expand_as(before))
        after[:, self._entering] += self._inflow
        after[:, self._links] = (before[:, self._sources] * self._shares).sum(dim=1)
        moments = (self._to_moments @ after.unflatten(1, (9, -1))).view_as(moments)
        moments[:, :, -1] = moments[:, :, -2]
        moments[:, 0, -1] = 0
        return moments.mul_(self._fluid)


def _streaming(channel: Channel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each population comes from, those that enter the channel, and what they gain."""
    shape = (9, channel.length, channel.height)
    direction, x, y = np.indices(shape)
    from_x, from_y = x - CX[direction], y - CY[direction]
    bounces = (from_x < 0) | (from_y < 0) | (from_y >= channel.height)
    streamed = np.ravel_multi_index((direction, from_x, from_y), shape, mode="clip")
    bounced = np.ravel_multi_index((OPPOSITE[direction], x, y), shape)
    gains = 6 * WEIGHTS[direction] * channel.inflow((y + from_y + 1) / 2)
    return (
        np.where(bounces, bounced, streamed).ravel(),
        np.flatnonzero(from_x < 0),
        gains[from_x < 0],
    )


def _obstacle_links(channel: Channel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The populations that leave the obstacle, the two that each is made of, and their shares."""
    solid, shape = channel.solid, (9, channel.length, channel.height)
    meets = [~solid & np.roll(solid, (-cx, -cy), (0, 1)) for cx, cy in zip(CX, CY, strict=True)]
    towards, x, y = np.nonzero(meets)
    cx, cy, back = CX[towards], CY[towards], OPPOSITE[towards]
    dx, dy = x + 0.5 - channel.centre[0], y + 0.5 - channel.centre[1]
    a, b, c = cx**2 + cy**2, dx * cx + dy * cy, dx**2 + dy**2 - channel.radius**2
    way = (-b - np.sqrt(b**2 - a * c)) / a  # to the surface, as a share of the link

    def at(*index: np.ndarray) -> np.ndarray:
        return np.asarray(np.ravel_multi_index(index, shape))

    other = np.where(way < 0.5, at(towards, x - cx, y - cy), at(back, x, y))
    share = np.where(way < 0.5, 2 * way, 1 / np.maximum(2 * way, 1))
    return at(back, x, y), np.stack([at(towards, x, y), other]), np.stack([share, 1 - share])
