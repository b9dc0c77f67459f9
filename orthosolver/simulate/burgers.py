"""Viscous Burgers on the periodic unit interval: u_t + (u^2 / 2)_x = (nu / pi) u_xx.

Shocks are about one cell wide, so the scheme shapes the data. This is PDEBench's: upwind finite
volumes with the MC limiter, and midpoint steps.
"""

import math
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.simulate.initial import random_waves
from orthosolver.support.progress import progress

State: TypeAlias = Float[Tensor, "batch points"]

NU = 0.001
POINTS = 1024
FRAME_INTERVAL = 0.01
CFL = 0.25
BATCH = 128  # small enough for a step's temporaries to stay in the CPU's cache


def simulate(path: Path, trajectories: int, frames: int, seed: int) -> None:
    """Write a file in PDEBench's `tensor` layout. Trajectory i depends on `seed` and i alone."""
    x = (np.arange(POINTS) + 0.5) / POINTS
    with h5py.File(path, "w") as file, progress("simulate burgers", trajectories) as bar:
        file.attrs["Nu"] = NU
        file["x-coordinate"] = x.astype(np.float32)
        # PDEBench's time axis has one entry more than there are frames.
        file["t-coordinate"] = (FRAME_INTERVAL * np.arange(frames + 1)).astype(np.float32)
        tensor = file.create_dataset("tensor", (trajectories, frames, POINTS), np.float32)
        for first in range(0, trajectories, BATCH):
            last = min(first + BATCH, trajectories)
            start = [random_waves(x, np.random.default_rng([seed, i])) for i in range(first, last)]
            tensor[first:last] = solve(torch.from_numpy(np.stack(start)).float(), frames).numpy()
            bar.update(last - first)


@torch.inference_mode()
def solve(start: State, frames: int, nu: float = NU) -> Float[Tensor, "batch frames points"]:
    """Frames `FRAME_INTERVAL` apart, `start` first. Each trajectory takes its own time steps."""
    dx, diffusivity = 1 / start.shape[1], nu / math.pi
    longest_step = CFL * dx**2 / (2 * diffusivity)
    saved = [start]
    for _ in range(frames - 1):
        state = saved[-1].clone()
        time_left = torch.full_like(state[:, 0], FRAME_INTERVAL)
        while len(running := (time_left > 0).nonzero()[:, 0]):
            u = state.index_select(0, running)
            dt = (CFL * dx / u.abs().amax(dim=1)).clamp(max=longest_step)
            dt = torch.minimum(dt, time_left[running])
            ratio = dt[:, None] / dx
            midpoint = u - 0.5 * ratio * _net_outflow(u, diffusivity / dx)
            state.index_copy_(0, running, u - ratio * _net_outflow(midpoint, diffusivity / dx))
            time_left[running] -= dt
        saved.append(state)
    return torch.stack(saved, dim=1)


def _net_outflow(u: State, conductance: float) -> State:
    """The flux through each cell's right face minus that through its left."""
    padded = torch.cat([u[:, -2:], u, u[:, :2]], dim=1)
    jump = padded.diff(dim=1)
    behind, ahead = jump[:, :-1], jump[:, 1:]
    # The MC limiter: the central slope, within twice each one-sided slope, and 0 at an extremum.
    half_slope = (
        (behind + ahead)
        .mul_(0.25)
        .clamp_(
            torch.maximum(behind, ahead).clamp_(max=0), torch.minimum(behind, ahead).clamp_(min=0)
        )
    )
    left = padded[:, 1:-2] + half_slope[:, :-1]
    right = padded[:, 2:-1] - half_slope[:, 1:]
    dissipation = (left + right).abs_().mul_(right - left)
    flux = left.square_().add_(right.square_()).sub_(dissipation).mul_(0.25)
    return flux.sub_(conductance * jump[:, 1:-1]).diff(dim=1)
