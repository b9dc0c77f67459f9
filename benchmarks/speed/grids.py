"""What `fit` costs on small and large grids: until its first step is done, and for a step."""

import time
from contextlib import suppress
from itertools import accumulate
from statistics import fmean
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.profiler import profile

import orthosolver
from orthosolver.training.loop import Loop

GRIDS = ("64x64", "512x512", "32x32x32", "64x64x64", "128x128x128")
RUNS, FRAMES, TIMED_STEPS = 5, 8, range(21, 41)


class _EnoughError(Exception):
    pass


def fronts(grid: list[int]) -> np.ndarray:
    """Made-up runs of a field that diffuses and separates, as (run, time, *grid, 1)."""
    axes, generator = [*range(1, 1 + len(grid))], torch.Generator().manual_seed(0)
    field, frames = 3 * torch.randn(RUNS, *grid, generator=generator), list[torch.Tensor]()
    for step in range(FRAMES + 12):
        around = torch.stack([field.roll(n, axis) for n in (-1, 1) for axis in axes]).mean(dim=0)
        field = (field + around) / 2
        field = field if step < 12 else field + 0.2 * (field - field**3)
        frames = [*frames, field][-FRAMES:]
    return torch.stack(frames, dim=1)[..., None].numpy()


def cost_on(grid: str) -> dict[str, float]:
    """In processor time. The memory is the most that a step's tensors take at once."""
    runs, found = fronts([*map(int, grid.split("x"))]), dict[str, float]()

    def timed(_: Loop, take: Any, *others: Any) -> None:
        moments = []
        for step in range(1, TIMED_STEPS.stop):
            take(step)
            moments.append(time.process_time())
        with profile(profile_memory=True) as profiled:
            take(TIMED_STEPS.stop)
        events = profiled.profiler.kineto_results.events()
        sizes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
        found["seconds_to_the_first_step"] = moments[0] - began
        found["step_ms"] = 1e3 * fmean(np.diff(moments)[-len(TIMED_STEPS) :])
        found["step_mb"] = max(accumulate(size for _, size in sizes)) / 1e6
        raise _EnoughError

    with mock.patch.object(Loop, "fit", timed), suppress(_EnoughError):
        began = time.process_time()
        orthosolver.fit(runs, device="cpu", verbose=False)
    return found
