"""How long the lean form takes to reach the validation error that a rival has after its own run.

The trainings of a seed take turns, so that all meet the same drift in the machine's speed.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch

from benchmarks import study
from benchmarks.speed.rollouts import beside_resnet
from orthosolver.config.architectures import PAPER
from orthosolver.data.prepared import read_split
from orthosolver.surrogate.scoring import rollout_error
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.auto.resolving import resolve
from orthosolver.training.config import RunConfig, make_plan
from orthosolver.training.field import new_model, stepper
from orthosolver.utils.devices import use_device

DATASETS, SEEDS = ("burgers", "ns1d", "ks", "reaction2d"), (0, 1, 2)
SHORTER, LONGER = 0.5, 1.2  # the lean form's two runs, in the steps of a rival's
TURNS = 30


class Runner:
    def __init__(self, run: RunConfig, diagnostics: Diagnostics) -> None:
        self.model = new_model(run, diagnostics.prepared, use_device("cpu"))
        self._take, _ = stepper(run, self.model, diagnostics.prepared)
        self._steps, self.seconds = make_plan(run.training, run.model).steps, 0.0

    def take_turn(self, turn: int) -> None:
        began = time.process_time()
        for step in range(turn * self._steps // TURNS, (turn + 1) * self._steps // TURNS):
            self._take(step + 1)
        self.seconds += time.process_time() - began


def race(dataset: str) -> dict[str, Any]:
    """Under `quick`, with as many frames read as `full` has, and no reference forecast."""
    quick = replace(study.full_profile(), profile="quick")
    in_paper = study.in_form(quick, PAPER)
    entries = {
        "shorter": (study.stated_for(quick, dataset), SHORTER),
        "longer": (study.stated_for(quick, dataset), LONGER),
        "resnet": (study.stated_for(quick, dataset, "resnet"), 1),
        "paper": (study.stated_for(in_paper, dataset), 1),
    }
    with study.workspace(quick, dataset) as prepared:
        diagnostics, runs = Diagnostics(prepared), {}
    for name, (stated, share) in entries.items():
        steps = round(share * stated.training["steps"])
        changes = {"steps": steps, "frames_read": study.frames_needed(quick, dataset)}
        runs[name] = resolve(stated.changed(changes), diagnostics)
    torch.optim.SGD([torch.zeros(1)]).step()  # whose first use imports for seconds
    laps: dict[str, list[dict[str, float]]] = {name: [] for name in runs}
    for seed in SEEDS:
        runners = {name: Runner(replace(run, seed=seed), diagnostics) for name, run in runs.items()}
        for turn in range(TURNS):
            for runner in runners.values():
                runner.take_turn(turn)
        for name, runner in runners.items():
            error = rollout_error(runner.model.eval(), read_split(prepared, "validation"))
            laps[name].append({"seconds": runner.seconds, "validation": error})
    ratios = {rival: time_to(laps, rival) for rival in ("paper", "resnet")}
    ratios |= beside_resnet(runners["longer"].model, runners["resnet"].model, prepared)
    steps_of = {name: run.training.steps for name, run in runs.items()}
    return {"ratios": ratios, "steps": steps_of, "seeds": SEEDS, "laps": laps}


def time_to(laps: Mapping[str, Sequence[Mapping[str, float]]], rival: str) -> float:
    """Over the rival's own time. Through the means of our two runs, the error is taken to fall as a
    power of the time."""
    shorter, longer, theirs = (
        np.log(
            [geometric_mean(lap[key] for lap in laps[name]) for key in ("validation", "seconds")]
        )
        for name in ("shorter", "longer", rival)
    )
    ours = shorter + (longer - shorter) * (theirs[0] - shorter[0]) / (longer[0] - shorter[0])
    return float(np.exp(ours[1] - theirs[1]))
