"""Compressible Navier-Stokes on the periodic interval [-1, 1]. gas.py has the scheme."""

import numpy as np
import torch

from orthosolver.datasets.simulators.equation import (
    Centres,
    Equation,
    Line,
    Start,
    random_waves,
    to_unit_range,
)
from orthosolver.datasets.simulators.gas import ETA, ZETA, evolve_gas

FRAME_INTERVAL = 0.01


def draw(x: Centres, rng: np.random.Generator) -> Start:
    def waves() -> Line:
        return random_waves(x, rng, harmonics=3, window_chance=0.5)

    def positive(lowest: float) -> Line:
        base, height = lowest * 10 ** rng.random(2)  # log-uniform over a decade
        field: Line = base + height * to_unit_range(waves())
        return field

    return np.stack([positive(1), positive(10), waves()], axis=-1)


EQUATION = Equation(
    layout="fields",
    channels=("density", "pressure", "Vx"),
    domain=(-1, 1),
    grid=(1024,),
    frame_interval=FRAME_INTERVAL,
    draw=draw,
    evolve=lambda start: evolve_gas(start, 2, FRAME_INTERVAL),
    dtype=torch.float32,
    batch=32,
    stream=2,
    attributes={"eta": ETA, "zeta": ZETA},
    nonnegative=("density", "pressure"),
)
