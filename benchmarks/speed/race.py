"""How long OrthoSolver takes to reach the validation error that a rival has after its own run."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from benchmarks import study
from benchmarks.measure import ROOT, run_python
from orthosolver.utils import paths

Lap: TypeAlias = dict[str, float]

MOST_DOUBLINGS = 3


def seconds_to(error: float, lap_of: Callable[[int], Lap], steps: int) -> float | None:
    """Each lap is a whole run, with twice or half the steps of the last, until two lie on either
    side of `error`. Between them the error is taken to fall as a power of the time."""
    last = lap_of(steps)
    for _ in range(MOST_DOUBLINGS):
        is_behind = last["validation"] > error
        steps = steps * 2 if is_behind else steps // 2
        lap = lap_of(steps)
        if (lap["validation"] > error) != is_behind:
            errors, seconds = np.log(sorted((x["validation"], x["seconds"]) for x in (last, lap))).T
            return float(np.exp(np.interp(np.log(error), errors, seconds)))
        last = lap
    return None


def race(dataset: str, work: Path) -> dict[str, Any]:
    """Each lap has a new process. All read the same file, and as many frames as `full` does."""
    full = study.full_profile()
    quick = replace(full, profile="quick")
    with study.workspace(quick, dataset):
        source = paths.source_folder(dataset).absolute()
    read = study.frames_needed(full, dataset)
    usual, laps = study.stated_for(quick, dataset).training["steps"], list[Lap]()

    def run(network: str, steps: int) -> Lap:
        out = work / "lap.json"
        order = {"dataset": dataset, "network": network, "rollouts": steps == usual}
        order |= {"changes": {"steps": steps, "frames_read": read}, "source": str(source)}
        order |= {"work": str(work / dataset), "out": str(out)}
        run_python("-m", "benchmarks.speed.lap", json.dumps(order), folder=ROOT)
        return dict(json.loads(out.read_text(encoding="utf-8")))

    @cache
    def ours(steps: int) -> Lap:
        laps.append(run("orthosolver", steps))
        return laps[-1]

    own = ours(usual)
    rival = run("ffno", usual)
    seconds = seconds_to(rival["validation"], ours, usual)
    compared = {"step": "seconds", "rollout": "rollout_ms", "memory": "peak_mb"}
    compared["compiled_rollout"] = "compiled_rollout_ms"
    ratios: dict[str, Any] = {name: own[key] / rival[key] for name, key in compared.items()}
    ratios = {"training": seconds and seconds / rival["seconds"], **ratios}
    return {"ratios": {"ffno": ratios}, "orthosolver": laps, "ffno": rival}
