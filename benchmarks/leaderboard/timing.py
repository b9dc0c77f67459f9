"""Time an entry's fit, its steps and its rollouts."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from statistics import median
from typing import TypeAlias, TypeVar

import torch

from benchmarks import study
from benchmarks.leaderboard.protocol import Entry
from benchmarks.leaderboard.runs import Record
from orthosolver.api.forecaster import Forecaster
from orthosolver.config.schema import Train
from orthosolver.data.prepared import read_split
from orthosolver.evaluation.scores import persistence
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import stored_cases
from orthosolver.surrogate.storage import build
from orthosolver.training import field
from orthosolver.training.compact import train_compact
from orthosolver.training.config import make_plan
from orthosolver.training.field import fit_closed_form
from orthosolver.training.samples import fit_scales
from orthosolver.training.soap import REFRESH_PERIOD
from orthosolver.utils.devices import use_device
from orthosolver.utils.errors import OrthoSolverWarning
from orthosolver.utils.memory import keep_freed_memory

Key = TypeVar("Key")
Timer: TypeAlias = Callable[[], float]  # does a job, and returns its seconds

ROUNDS = 7


@dataclass(frozen=True)
class Timers:
    model: Surrogate
    settings: Train
    fit: Timer  # in closed form, or the whole run of the compact form, whose parts train in turn
    training: Timer  # all the steps, at the pace of a few
    rollout: Timer  # of one trajectory, in a batch of the training's size


def timers_of(entry: Entry, record: Record) -> Timers:
    params = entry.settings(**record.changes)
    device = use_device(params.device)
    keep_freed_memory()  # as a training does
    with study.workspace(params, entry.dataset) as prepared:
        run = study.run_config(params, entry.dataset, entry.architecture, prepared)
    training, train = run.training, read_split(prepared, "train")
    torch.manual_seed(0)
    model = build(run.model).to(device)
    history, truth, inputs = stored_cases(model, train, slice(training.batch_size))

    def timer(job: Callable[[], object], factor: float = 1) -> Timer:
        def seconds() -> float:
            began = time.perf_counter()
            job()
            if device.type == "cuda":
                torch.cuda.synchronize()
            return factor * (time.perf_counter() - began)

        return seconds

    @torch.no_grad()
    def rollout() -> None:
        forecast = persistence if entry.model == "persistence" else Forecaster(model.eval()).rollout
        # The weights are untrained, so a rollout may blow up.
        with warnings.catch_warnings(action="ignore", category=OrthoSolverWarning):
            forecast(history, truth.shape[1], inputs)
        model.train()

    def fit() -> None:
        if not isinstance(model, FieldSurrogate):
            train_compact(run, prepared, str(entry))
        elif entry.model != "persistence":
            fit_closed_form(model, prepared, training, 0)

    fit_scales(model, train)
    without_steps = Timers(model, training, timer(fit), lambda: 0, timer(rollout, 1 / len(history)))
    if not entry.has_steps or not isinstance(model, FieldSurrogate):
        return without_steps
    plan, steps = make_plan(training, run.model), count(1)
    take, _ = field.stepper(run, model, prepared)

    def period() -> None:  # SOAP refreshes its basis once in each
        for _ in range(REFRESH_PERIOD):
            take(min(next(steps), plan.steps))

    return replace(without_steps, training=timer(period, plan.steps / REFRESH_PERIOD))


def in_rounds(timers: Mapping[Key, Timer]) -> dict[Key, float]:
    """Medians, after a round to warm up. A shared machine's speed drifts from minute to minute, and
    taking turns spreads that over all alike."""
    _, *rounds = ({key: timer() for key, timer in timers.items()} for _ in range(1 + ROUNDS))
    return {key: median(each[key] for each in rounds) for key in timers}
