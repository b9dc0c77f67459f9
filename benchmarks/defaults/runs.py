"""Train on one problem with no settings, and with its facts stated at a few sizes."""

import time
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np

import orthosolver
from benchmarks.defaults.problems import Problem, Runs
from orthosolver.data.metadata.statistics import limits_around

STEPS = 200
# By the order in time: the frames read, and the patch.
SIZES = {1: ((1, 2), (1, 4), (3, 2)), 2: ((2, 2), (2, 4), (3, 2))}


def outcome(data: tuple[Runs, Runs, Runs], settings: dict[str, Any]) -> dict[str, Any]:
    (train, given, truth), began = data, time.process_time()
    with warnings.catch_warnings(action="ignore", category=orthosolver.OrthoSolverWarning):
        model = orthosolver.fit(train, steps=STEPS, device="cpu", verbose=False, **settings)
        seconds = time.process_time() - began
        forecast = model.rollout(given, truth.shape[1]).detach().numpy()
    error = float(np.linalg.norm(forecast - truth) / np.linalg.norm(truth))
    chosen = ("periodic", "symmetries", "coordinates", "frames_read", "patch")
    return {
        "error": error if np.isfinite(error) else None,
        "blew_up": not _is_within(forecast, train, truth),
        "validation": model.scores["validation"]["rel_l2"],
        "seconds": round(seconds, 1),
        "reference": model.reference,
        "floor": model.config.reference and str(model.config.reference),
        "conserved": bool(model.config.invariants),
    } | {key: model.settings[key] for key in chosen}


def record_of(seed: int) -> dict[str, Any]:
    problem = Problem.drawn(seed)
    sizes = ({"frames_read": frames, "patch": side} for frames, side in SIZES[problem.order])
    data = problem.data()
    stated = [outcome(data, problem.facts() | each) for each in sizes]
    return {"problem": asdict(problem), "fit": outcome(data, {}), "stated": stated}


def _is_within(forecast: Runs, *true: Runs) -> bool:
    low, high = limits_around(min(each.min() for each in true), max(each.max() for each in true))
    return bool(((low <= forecast) & (forecast <= high)).all())
