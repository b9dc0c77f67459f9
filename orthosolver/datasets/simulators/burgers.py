"""Viscous Burgers on the periodic unit interval: u_t + (u^2 / 2)_x = (nu / pi) u_xx.

Shocks are about one cell wide, so the scheme shapes the data. This is PDEBench's: upwind finite
volumes with the MC limiter, and midpoint steps.
"""

import math
from collections.abc import Iterator

import torch

from orthosolver.datasets.simulators.equation import Equation, random_waves
from orthosolver.datasets.simulators.finite_volumes import (
    Cells,
    Faces,
    around_faces,
    march,
    midpoint_step,
)
from orthosolver.utils.shapes import Field, PerSample

NU = 0.001
FRAME_INTERVAL = 0.01
CFL = 0.25


def evolve(start: Field, nu: float = NU) -> Iterator[Field]:
    dx, diffusivity = 1 / start.shape[1], nu / math.pi

    def longest_step(u: Cells) -> PerSample:
        return (CFL * dx / u.abs().amax(dim=1)).clamp(max=CFL * dx**2 / (2 * diffusivity))

    def flux(u: Cells) -> Faces:
        left, right, left_cell, right_cell = around_faces(u, axis=1)
        dissipation = (left + right).abs_().mul_(right - left)
        carried = left.square_().add_(right.square_()).sub_(dissipation).mul_(0.25)
        return carried.sub_((right_cell - left_cell).mul_(diffusivity / dx))

    frames = march(
        start[..., 0], FRAME_INTERVAL, longest_step, lambda u, dt: midpoint_step(u, dt, dx, flux)
    )
    return (u[..., None] for u in frames)


EQUATION = Equation(
    layout="tensor",
    channels=("u",),
    domain=(0, 1),
    grid=(1024,),
    frame_interval=FRAME_INTERVAL,
    draw=lambda x, rng: random_waves(x, rng)[:, None],
    evolve=evolve,
    dtype=torch.float32,
    batch=128,
    stream=0,
    attributes={"Nu": NU},
)
