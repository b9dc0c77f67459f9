"""Kuramoto-Sivashinsky, which is chaotic: u_t + u u_x + u_xx + u_xxxx = 0, periodic on [0, 64]."""

from collections.abc import Iterator

import torch

from orthosolver.datasets.simulators.equation import Equation
from orthosolver.datasets.simulators.spectral import evolve_waves, long_waves
from orthosolver.utils.shapes import Field

LENGTH = 64
FRAME_INTERVAL = 0.5
STEPS_PER_FRAME = 5
SETTLING_FRAMES = 200  # until a random start has reached the attractor


def evolve(start: Field) -> Iterator[Field]:
    return evolve_waves(start, LENGTH, lambda k: k**2 - k**4 + 0j, FRAME_INTERVAL, STEPS_PER_FRAME)


EQUATION = Equation(
    layout="plain",
    channels=("u",),
    domain=(0, LENGTH),
    grid=(256,),
    frame_interval=FRAME_INTERVAL,
    draw=lambda x, rng: long_waves(x, rng, harmonics=10, height=1),
    evolve=evolve,
    dtype=torch.float64,
    batch=128,
    stream=9,
    settling_frames=SETTLING_FRAMES,
)
