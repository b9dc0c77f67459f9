"""Train for a given processor time. Steps counted from a measured pace would miss it, since a
machine's speed drifts, so the learning rate follows the clock."""

import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import torch

from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training import optimizers
from orthosolver.training.config import RunConfig
from orthosolver.training.field import new_model, stepper

TICKS = 10_000  # into which the schedule is cut


@dataclass(frozen=True)
class Timed:
    model: FieldSurrogate
    steps: int
    seconds: float


def train_by_the_clock(run: RunConfig, prepared: Path, seconds: float, share: float = 1) -> Timed:
    """Any closed-form fit counts too. The steps get `share` of the time that it leaves."""
    torch.optim.SGD([torch.zeros(1)]).step()  # whose first use imports for seconds
    began = time.process_time()
    model, steps = new_model(run, prepared, torch.device("cpu")), 0
    if any(each.requires_grad for each in model.parameters()):
        take, _ = stepper(run, model.train(), prepared)
        first, schedule = time.process_time(), optimizers.schedule
        allowed = share * (began + seconds - first)
        while (spent := time.process_time() - first) < allowed:
            rate = schedule(run.training, 1 + int(TICKS * spent / allowed), TICKS)
            with mock.patch.object(optimizers, "schedule", lambda *_, rate=rate: rate):
                _, gradient_norm = take(steps := steps + 1)
            if not gradient_norm.isfinite():
                break
    return Timed(model.eval(), steps, time.process_time() - began)
