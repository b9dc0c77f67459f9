"""The pretrained models' steps and rollouts: beside the processor's rate, and the simulators'."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count, islice
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import study
from benchmarks.measure import seconds_each
from orthosolver.api.forecaster import load
from orthosolver.config.parsing import parse
from orthosolver.config.schema import Train
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.models import orthosolver
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.config import Plan, RunConfig
from orthosolver.training.field import trainer_for
from orthosolver.training.soap import REFRESH_PERIOD
from orthosolver.utils.memory import keep_freed_memory

LARGER_GRIDS = {"burgers": (10_240,), "ns2d": (160, 256)}  # ten times the points
MATRIX_SIDE = 1024


def jobs_of(
    dataset: str, K: int | None = None, grid: tuple[int, ...] | None = None
) -> dict[str, Callable[[], object]]:
    """A few steps, which hold one refresh of SOAP's basis, and a rollout. Neither is compiled."""
    keep_freed_memory()
    full, config = study.full_profile(), load(dataset).config
    data = replace(config.data, grid=grid or config.data.grid)
    settings = config.settings | ({"K": K} if K else {})
    model = FieldSurrogate(replace(config, data=data, settings=settings))
    stated = study.stated_for(full, dataset)
    fixed = {"compile": False, "input_noise": 0, "damping": config.damping}  # these need no data
    training = parse(Train, stated.training | fixed)
    run = RunConfig(model.config, training, 0, objective=stated.objective)
    trainer = trainer_for(run, model, Plan(10**6, 10**3, training.batch_size))
    frames, steps = config.encoding.frames_read + 1, count(1)
    window = torch.randn(training.batch_size, frames, *data.grid, len(data.channels))

    def period() -> None:
        for step in islice(steps, REFRESH_PERIOD):
            trainer.step(step, window, torch.Generator())

    @torch.no_grad()
    def rollout() -> None:
        list(islice(model.frames_after(window[:, 1:], []), data.frames_out))

    return {"step": period, "rollout": rollout}


def shares(dataset: str) -> dict[str, float]:
    """Of the rate at which this core multiplies two large matrices."""
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE)
    rate = 2 * MATRIX_SIDE**3 / seconds_each(lambda: matrix @ matrix)
    record = {"matrix_gflops": rate / 1e9}
    for name, job in jobs_of(dataset).items():
        seconds = seconds_each(job)
        # In turn, so that the zeros of the solvers' joint matrices do not count as work.
        with (
            mock.patch.object(orthosolver, "WIDEST_BATCHED", 0),
            FlopCounterMode(display=False) as work,
        ):
            job()
        record[name] = work.get_total_flops() / seconds / rate
    return record


def growth(dataset: str) -> dict[str, dict[str, float]]:
    """The factors on the time."""
    usual = {name: seconds_each(job) for name, job in jobs_of(dataset).items()}
    larger = {
        "ten times the points": jobs_of(dataset, grid=LARGER_GRIDS[dataset]),
        "ten times K": jobs_of(dataset, K=10 * load(dataset).surrogate.mode_count),
    }
    return {
        change: {name: seconds_each(job) / usual[name] for name, job in jobs.items()}
        for change, jobs in larger.items()
    }


@torch.no_grad()
def against_simulator(dataset: str) -> dict[str, float]:
    """Milliseconds for a trajectory's predicted frames, at the simulator's own batch size."""
    keep_freed_memory()
    equation, model = EQUATIONS[dataset], load(dataset)
    data = model.config.data
    starts = np.stack([equation.random_start(1, index) for index in range(equation.batch)])
    given = list(
        islice(equation.evolve(torch.tensor(starts, dtype=equation.dtype)), data.frames_in)
    )
    thinned = tuple(slice(0, None, stride) for stride in (1, 1, *data.strides))
    history, compiled = torch.stack(given, dim=1)[thinned], load(dataset).compile()
    jobs = {
        "simulator_ms": lambda: list(islice(equation.evolve(given[-1]), data.frames_out)),
        "rollout_ms": lambda: model.rollout(history, data.frames_out),
        "compiled_rollout_ms": lambda: compiled.rollout(history, data.frames_out),
    }
    return {name: 1e3 * seconds_each(job) / len(starts) for name, job in jobs.items()}
