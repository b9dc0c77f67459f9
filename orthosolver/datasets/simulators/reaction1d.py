"""Fisher-KPP on the periodic unit interval: u_t = nu u_xx + rho u (1 - u).

Strang splitting of two exact steps: diffusion in Fourier space, and logistic growth. PDEBench's
data carries float32 rounding from its tiny time steps, which this does not imitate.
"""

import math
from collections.abc import Iterator

import torch

from orthosolver.datasets.simulators.equation import Equation, random_waves, to_unit_range
from orthosolver.utils.shapes import Field

NU = 0.5
RHO = 1.0
FRAME_INTERVAL = 0.01
STEPS_PER_FRAME = 32


def evolve(start: Field, steps_per_frame: int = STEPS_PER_FRAME) -> Iterator[Field]:
    points, dt = start.shape[1], FRAME_INTERVAL / steps_per_frame
    spectrum = torch.fft.rfft(start[..., 0])
    wavenumbers = (
        2 * math.pi * torch.arange(points // 2 + 1, dtype=start.dtype, device=start.device)
    )
    half_diffusion = torch.exp(-NU * wavenumbers**2 * dt / 2)
    growth = math.expm1(RHO * dt)
    while True:
        for _ in range(steps_per_frame):
            u = torch.fft.irfft(spectrum * half_diffusion, points)
            spectrum = torch.fft.rfft(u * (1 + growth) / (1 + growth * u)) * half_diffusion
        yield torch.fft.irfft(spectrum, points)[..., None]


EQUATION = Equation(
    layout="tensor",
    channels=("u",),
    domain=(0, 1),
    grid=(1024,),
    frame_interval=FRAME_INTERVAL,
    draw=lambda x, rng: to_unit_range(random_waves(x, rng))[:, None],
    evolve=evolve,
    dtype=torch.float64,
    batch=64,
    stream=4,
    attributes={"Nu": NU, "rho": RHO},
    nonnegative=("u",),
)
