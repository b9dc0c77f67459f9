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
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.loading import load
from orthosolver.model import solver
from orthosolver.simulate import EQUATIONS
from orthosolver.support.allocator import keep_freed_memory
from orthosolver.training.plan import Plan
from orthosolver.training.request import Request
from orthosolver.training.run import trainer_for
from orthosolver.training.soap import REFRESH_PERIOD

LARGER_GRIDS = {"burgers": (10_240,), "ns2d": (160, 256)}  # ten times the points
MATRIX_SIDE = 1024


def jobs_of(
    dataset: str, K: int | None = None, grid: tuple[int, ...] | None = None
) -> dict[str, Callable[[], object]]:
    """A few steps, which hold one refresh of SOAP's basis, and a rollout. Neither is compiled."""
    keep_freed_memory()
    full, blueprint = study.full_profile(), load(dataset).blueprint
    data = replace(blueprint.data, grid=grid or blueprint.data.grid)
    settings = blueprint.settings | ({"K": K} if K else {})
    model = Forecaster(replace(blueprint, data=data, settings=settings))
    recipe = replace(study.recipe_of(full, dataset), compile=False)
    request = Request(model.blueprint, recipe, 0, objective=full.active.objective)
    trainer = trainer_for(request, model, Plan(10**6, 10**3, recipe.batch_size))
    frames, steps = blueprint.framing.frames_read + 1, count(1)
    window = torch.randn(recipe.batch_size, frames, *data.grid, len(data.channels))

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
        with mock.patch.object(solver, "WIDEST_ABREAST", 0), FlopCounterMode(display=False) as work:
            job()
        record[name] = work.get_total_flops() / seconds / rate
    return record


def growth(dataset: str) -> dict[str, dict[str, float]]:
    """The factors on the time."""
    usual = {name: seconds_each(job) for name, job in jobs_of(dataset).items()}
    larger = {
        "ten times the points": jobs_of(dataset, grid=LARGER_GRIDS[dataset]),
        "ten times K": jobs_of(dataset, K=10 * load(dataset).mode_count),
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
    data = model.blueprint.data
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
