"""Advection on the periodic unit interval: u_t + beta u_x = 0.

An exact shift would miss the data, which carries the error of PDEBench's scheme. This is that
scheme: upwind finite volumes with the MC limiter, and midpoint steps.
"""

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
from orthosolver.utils.shapes import Field

BETA = 0.1
FRAME_INTERVAL = 0.01
CFL = 0.4


def evolve(start: Field) -> Iterator[Field]:
    dx = 1 / start.shape[1]
    longest_step = start.new_full((len(start),), CFL * dx / BETA)
    frames = march(
        start[..., 0],
        FRAME_INTERVAL,
        lambda _: longest_step,
        lambda u, dt: midpoint_step(u, dt, dx, _flux),
    )
    return (u[..., None] for u in frames)


def _flux(u: Cells) -> Faces:
    upwind, *_ = around_faces(u, axis=1)
    return BETA * upwind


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
    stream=1,
    attributes={"beta": BETA},
)
