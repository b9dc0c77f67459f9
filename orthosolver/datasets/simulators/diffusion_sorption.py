"""Diffusion held back by sorption, on the unit interval: u_t = D / R(u) u_xx.

R is the retardation of a Freundlich isotherm. The solute enters on the left and leaves on the
right. The explicit solver runs at its stability limit, which leaves a faint checkerboard here as
it does in PDEBench's data.
"""

import numpy as np
import torch

from orthosolver.datasets.simulators.equation import Centres, Equation, Start
from orthosolver.datasets.simulators.runge_kutta import integrate
from orthosolver.utils.shapes import Field

D = 5e-4
POROSITY = 0.29
BULK_DENSITY = 2880
FREUNDLICH_K = 3.5e-4
FREUNDLICH_N = 0.874
SORPTION = (1 - POROSITY) / POROSITY * BULK_DENSITY * FREUNDLICH_K * FREUNDLICH_N
FRAME_INTERVAL = 5.0


def rate(u: Field) -> Field:
    dx = 1 / u.shape[1]
    inlet, outlet = torch.ones_like(u[:, :1]), D / dx * (u[:, -2:-1] - u[:, -1:])
    bend = torch.cat([inlet, u, outlet], dim=1).diff(n=2, dim=1)
    # exp and log together are faster than pow.
    retardation = 1 + SORPTION * torch.exp((FREUNDLICH_N - 1) * torch.log(u + 1e-6))
    return D / dx**2 * bend / retardation


def draw(x: Centres, rng: np.random.Generator) -> Start:
    return np.full((len(x), 1), rng.uniform(0, 0.2))


EQUATION = Equation(
    layout="groups",
    channels=("u",),
    domain=(0, 1),
    grid=(1024,),
    frame_interval=FRAME_INTERVAL,
    draw=draw,
    evolve=lambda start: integrate(rate, start, FRAME_INTERVAL, fuse=True),
    dtype=torch.float64,
    batch=20,
    stream=3,
    nonnegative=("u",),
)
