"""Korteweg-de Vries, which is dispersive: u_t + u u_x + u_xxx = 0, periodic on [0, 64]."""

from collections.abc import Iterator

import torch

from orthosolver.datasets.simulators.equation import Equation
from orthosolver.datasets.simulators.spectral import evolve_waves, long_waves
from orthosolver.utils.shapes import Field

LENGTH = 64
FRAME_INTERVAL = 0.4
STEPS_PER_FRAME = 20


def evolve(start: Field) -> Iterator[Field]:
    return evolve_waves(start, LENGTH, lambda k: 1j * k**3, FRAME_INTERVAL, STEPS_PER_FRAME)


EQUATION = Equation(
    layout="plain",
    channels=("u",),
    domain=(0, LENGTH),
    grid=(256,),
    frame_interval=FRAME_INTERVAL,
    draw=lambda x, rng: long_waves(x, rng, harmonics=5, height=rng.uniform(1, 2)),
    evolve=evolve,
    dtype=torch.float64,
    batch=128,
    stream=10,
)
