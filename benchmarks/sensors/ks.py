"""Kuramoto-Sivashinsky, as the published tests set it up. Frames are a unit of time apart."""

from itertools import islice

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.datasets.simulators.spectral import evolve_waves

Runs = Float[np.ndarray, "run time x"]

STEPS_PER_FRAME, SETTLING_FRAMES = 4, 200


def dapper(runs: int, frames: int, seed: int) -> Runs:
    """128 points on a length of 32 pi, on the attractor."""
    start = np.random.default_rng(seed).normal(0, 0.1, (runs, 128))
    return _evolved(start - start.mean(1, keepdims=True), 32 * np.pi, 1, SETTLING_FRAMES + frames)[
        :, -frames:
    ]


def shred(runs: int, seed: int) -> tuple[Runs, Float[np.ndarray, " run"]]:
    """201 frames of 100 points on a length of 22, and the viscosity of each run."""
    s = 2 * np.pi * np.arange(100) / 100
    drawn = np.random.default_rng(seed).uniform((1, 1), (2, 5), (runs, 2))
    starts = [(np.cos(w * s) * (1 + np.sin(w * s)))[None] for w in drawn[:, 1]]
    each = (_evolved(start, 22, nu, 201) for start, nu in zip(starts, drawn[:, 0], strict=True))
    return np.concatenate([*each]), drawn[:, 0]


def _evolved(start: Float[np.ndarray, "run x"], length: float, nu: float, frames: int) -> Runs:
    first = torch.from_numpy(start)[..., None]
    later = evolve_waves(first, length, lambda k: k**2 - nu * k**4 + 0j, 1, STEPS_PER_FRAME)
    return torch.stack([first, *islice(later, frames - 1)], dim=1)[..., 0].float().numpy()
