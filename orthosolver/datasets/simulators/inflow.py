"""Inviscid Burgers with an inflow and a source: the test of Lee and Carlberg (2020).

w_t + (w^2 / 2)_x = 0.02 exp(mu2 x) on [0, 100], with w(0, t) = mu1 and w(x, 0) = 1. Time and the
two parameters fix a frame, but a shock crosses the domain, so POD needs many modes. The cells are
Godunov's, as theirs are. Our steps are explicit, and theirs implicit.
"""

from collections.abc import Iterator

import numpy as np
import torch

from orthosolver.datasets.simulators.equation import Equation
from orthosolver.utils.shapes import Field, PerSample

LENGTH = 100
FRAME_INTERVAL = 0.35
STEPS_PER_FRAME = 10  # for a CFL number of at most 0.7


def evolve(start: Field, mu1: PerSample, mu2: PerSample) -> Iterator[Field]:
    w, cells, dt = start[..., 0], start.shape[1], FRAME_INTERVAL / STEPS_PER_FRAME
    x = (torch.arange(cells, device=w.device, dtype=w.dtype) + 0.5) * (LENGTH / cells)
    gain, entering = 0.02 * dt * torch.exp(mu2[:, None] * x), mu1[:, None] ** 2
    while True:
        for _ in range(STEPS_PER_FRAME):
            # All speeds are positive, so Godunov's flux is that of the cell upwind.
            outflow = w.square().diff(dim=1, prepend=entering)
            w = (w + gain).sub_(outflow, alpha=dt * cells / (2 * LENGTH))
        yield w[..., None]


EQUATION = Equation(
    layout="plain",
    channels=("w",),
    domain=(0, LENGTH),
    grid=(256,),
    frame_interval=FRAME_INTERVAL,
    draw=lambda x, rng: np.ones((len(x), 1)),
    evolve=evolve,
    dtype=torch.float64,
    batch=128,
    stream=7,
    parameters={"mu1": (4.25, 5.5), "mu2": (0.015, 0.03)},
)
