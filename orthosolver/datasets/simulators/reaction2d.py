"""FitzHugh-Nagumo on [-1, 1]^2, from white noise, with no flux through the walls.

u_t = u - u^3 - k - v + D_u lap(u), and v_t = u - v + D_v lap(v).
"""

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.datasets.simulators.equation import Equation
from orthosolver.datasets.simulators.runge_kutta import integrate
from orthosolver.utils.shapes import Field

K = 0.005
D_U = 0.001
D_V = 0.005
FRAME_INTERVAL = 0.05


def rate(state: Field) -> Field:
    u, v = state.unbind(-1)
    return torch.stack(
        [u - u**3 - K - v + D_U * _laplacian(u), u - v + D_V * _laplacian(v)], dim=-1
    )


def _laplacian(field: Float[Tensor, "batch y x"]) -> Float[Tensor, "batch y x"]:
    """The five-point stencil. A ghost cell repeats the cell at the wall."""
    total = torch.zeros_like(field)
    for axis in (1, 2):
        first, last = field.narrow(axis, 0, 1), field.narrow(axis, -1, 1)
        total += field.diff(2, axis, first, last) * (field.shape[axis] / 2) ** 2
    return total


EQUATION = Equation(
    layout="groups",
    channels=("u", "v"),
    domain=(-1, 1),
    grid=(128, 128),
    frame_interval=FRAME_INTERVAL,
    draw=lambda x, rng: rng.standard_normal((len(x), len(x), 2)),
    evolve=lambda start: integrate(rate, start, FRAME_INTERVAL, fuse=False),  # too few steps to pay
    dtype=torch.float64,
    batch=4,
    stream=6,
)
