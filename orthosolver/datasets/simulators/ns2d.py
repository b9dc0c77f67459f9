"""Compressible Navier-Stokes on the periodic unit square, at Mach 0.1. gas.py has the scheme."""

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.datasets.simulators.equation import Centres, Equation, Start, window
from orthosolver.datasets.simulators.gas import ETA, GAMMA, ZETA, evolve_gas

FRAME_INTERVAL = 0.05
MACH = 0.1
THINNEST = 0.01  # of the density and pressure at rest
WAVENUMBERS = 2 * np.pi * np.array([-4, -3, -2, -1, 1, 2, 3, 4])


def draw(x: Centres, rng: np.random.Generator) -> Start:
    """Random waves on a gas at rest. Half of the time they are confined to a window."""
    density, temperature = rng.uniform(0.1, 10, 2)
    rest = np.array([density, density * temperature, 0, 0])
    waves = np.stack([_random_field(x, rng) for _ in rest], axis=-1)
    scalars, velocity = waves[..., :2], waves[..., 2:]
    scalars *= rest[:2] * rng.uniform(0.01, 0.2, 2) / np.abs(scalars).mean(axis=(0, 1))
    velocity *= MACH * np.sqrt(GAMMA * temperature) / np.linalg.norm(velocity, axis=-1).mean()
    # PDEBench takes the chance of a window and its place along x from one random number.
    along_x, along_y = rng.random(2)
    if along_x < 0.5:
        waves *= np.outer(window(x, along_x), window(x, along_y))[..., None]
    start: Start = rest + waves
    # About three draws in a thousand dip to a vacuum or below, which no scheme can follow.
    return start if (start[..., :2] > THINNEST * rest[:2]).all() else draw(x, rng)


def _random_field(x: Centres, rng: np.random.Generator) -> Float[np.ndarray, "x y"]:
    """The sum of |k|^(-1/2) sin(k . x + phase), which factors into one product for each axis."""
    amplitudes = np.hypot.outer(WAVENUMBERS, WAVENUMBERS) ** -0.5
    coefficients = amplitudes * np.exp(2j * np.pi * rng.random(amplitudes.shape))
    along_axis = np.exp(1j * np.outer(x, WAVENUMBERS))
    field: np.ndarray = (along_axis @ coefficients @ along_axis.T).imag
    return field


EQUATION = Equation(
    layout="fields",
    channels=("density", "pressure", "Vx", "Vy"),
    domain=(0, 1),
    grid=(128, 128),
    frame_interval=FRAME_INTERVAL,
    draw=draw,
    evolve=lambda start: evolve_gas(start, 1, FRAME_INTERVAL),
    dtype=torch.float32,
    batch=2,
    stream=5,
    attributes={"eta": ETA, "zeta": ZETA, "M": MACH},
    nonnegative=("density", "pressure"),
)
