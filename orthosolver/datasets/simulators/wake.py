"""Vortex shedding behind a cylinder in a channel: case 2D-2 of Schäfer and Turek (1996), at any
Reynolds number. Lengths are in diameters, and speeds in the mean speed of the inflow.

Its channel is 10 long, where theirs is 22.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from orthosolver.datasets.simulators.equation import Centres, Equation, Start
from orthosolver.datasets.simulators.lattice import Channel, Lattice
from orthosolver.utils.shapes import Field, PerSample

LENGTH, HEIGHT, CENTRE = 10, 4.1, 2  # theirs is 22 long
CELLS_PER_POINT = 2  # along each axis
SPEED = 1 / 15  # on the lattice
FRAME_INTERVAL = 1 / 6  # about a twentieth of a period
SETTLING_FRAMES = 240


def evolve(start: Field, Re: PerSample, settling: int = SETTLING_FRAMES) -> Iterator[Field]:
    """The first frame is from after the shedding has set in."""
    cells = start.movedim(-1, 1)
    cells = functional.interpolate(cells, scale_factor=CELLS_PER_POINT, mode="bilinear")
    length, height = cells.shape[2:]
    diameter = length / LENGTH
    channel = Channel(length, height, (CENTRE * diameter,) * 2, diameter / 2, SPEED)
    lattice = Lattice(channel, SPEED * diameter / Re)
    moments, frames = lattice.at_equilibrium(cells * SPEED), settling
    while True:
        for _ in range(round(frames * FRAME_INTERVAL * diameter / SPEED)):
            moments = lattice.step(moments)
        yield functional.avg_pool2d(moments[:, 1:3], CELLS_PER_POINT).movedim(1, -1) / SPEED
        frames = 1


def draw(x: Centres, rng: np.random.Generator) -> Start:
    """The parabola, with an eddy behind the cylinder that starts the shedding."""
    x, y = np.meshgrid(x, x[x < HEIGHT], indexing="ij")
    dx, dy = x - CENTRE - rng.uniform(1, 2.5), y - CENTRE
    eddy = np.exp(-2 * (dx**2 + dy**2)) * 2
    return np.stack([6 * y * (HEIGHT - y) / HEIGHT**2 - dy * eddy, dx * eddy], axis=-1)


EQUATION = Equation(
    layout="plain",
    channels=("u", "v"),
    domain=(0, LENGTH),
    grid=(100, 41),
    frame_interval=FRAME_INTERVAL,
    draw=draw,
    evolve=evolve,
    dtype=torch.float32,
    batch=1,
    stream=8,
    parameters={"Re": (70, 160)},
    keeps_start=False,
)
