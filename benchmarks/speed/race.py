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
from orthosolver.support import layout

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


def race(dataset: str, earlier: Path, work: Path) -> dict[str, Any]:
    """Each lap has a new process. All read the same file, and as many frames as `full` does."""
    full = study.full_profile()
    quick = replace(full, profile="quick")
    with study.workspace(quick, dataset):
        source = layout.source_folder(dataset).absolute()
    read = study.frames_needed(full, dataset)
    usual, laps = study.recipe_of(quick, dataset).steps or 0, list[Lap]()

    def run(tree: Path, network: str, steps: int) -> Lap:
        out = work / "lap.json"
        order = {"dataset": dataset, "network": network, "rollouts": steps == usual}
        order |= {"changes": {"steps": steps, "frames_read": read}, "source": str(source)}
        order |= {"work": str(work / f"{tree.name}-{dataset}"), "out": str(out)}
        script = Path(__file__).with_name("lap.py")
        run_python("-P", script, json.dumps(order), folder=tree, PYTHONPATH=str(tree))
        return dict(json.loads(out.read_text(encoding="utf-8")))

    @cache
    def ours(steps: int) -> Lap:
        laps.append(run(ROOT, "orthosolver", steps))
        return laps[-1]

    own = ours(usual)
    rivals = {"ffno": run(ROOT, "ffno", usual), "earlier": run(earlier, "orthosolver", usual)}
    ratios = {}
    for name, rival in rivals.items():
        seconds = seconds_to(rival["validation"], ours, usual)
        ratios[name] = {
            "training": seconds and seconds / rival["seconds"],
            "step": own["seconds"] / rival["seconds"],
            "rollout": own["rollout_ms"] / rival["rollout_ms"],
            "compiled_rollout": own["compiled_rollout_ms"]
            / rival.get("compiled_rollout_ms", rival["rollout_ms"]),
            "memory": own["peak_mb"] / rival["peak_mb"],
        }
    return {"ratios": ratios, "orthosolver": laps, **rivals}
