"""Each model on each problem. Errors weigh each point by its share of the domain.

On the dye, ours trains once. Each other network trains twice for as many steps, and the one of the
two that validates better is scored.
"""

import math
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import orthosolver
from benchmarks import study
from benchmarks.meshes import dye
from benchmarks.meshes.peers import Peers
from benchmarks.meshes.splits import splits_of
from orthosolver.datasets.simulators import cylinder
from orthosolver.datasets.simulators.run import simulate_at
from orthosolver.utils.errors import DivergedError

PEERS = ("meshgraphnets", "transolver", "gnot")
REYNOLDS = (70, 85, 100, 115, 130, 145, 160, 122, 93, 138)  # train, then validation and two tests
FRAMES, PROBE = 211, (4, 2)  # over ten periods
COMPACT = dict[str, Any](model="compact", K=8, steps=3000, lr=0.003, input_noise=0.001)


def trained(data: Any, **settings: Any) -> tuple[Any, dict[str, Any]]:
    began = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            model = orthosolver.fit(data, device="cpu", verbose=False, **settings)
    except DivergedError:
        return None, {
            "validation": None,
            "test": None,
            "seconds": round(time.process_time() - began),
        }
    errors = {split: scores["rel_l2"] for split, scores in model.scores.items()}
    found = {key: model.settings.get(key) for key in ("steps", "lr", "input_noise", "frames_read")}
    found |= {"seconds": round(time.process_time() - began), "reference": model.reference}
    return model, errors | found | {"persistence": model.scores["test"]["persistence_rel_l2"]}


def best_of(data: Any, tries: list[dict[str, Any]], **settings: Any) -> dict[str, Any]:
    """`floor="none"` keeps the network, so that a failure shows."""
    found = [trained(data, floor="none", frames_read=1, **settings, **each)[1] for each in tries]
    return min(found, key=lambda each: each["validation"] or math.inf)


def on_dye() -> dict[str, Any]:
    series, (points, cells) = dye.series(50, 0), dye.uneven_mesh()
    shares: dict[str, Any] = {"validation": 4 / 50, "test": 10 / 50}
    values, mesh = dye.at_points(series, points), shares | {"points": points, "cells": cells}
    models = {"lean": trained(values, **mesh)[1]}
    models["lean, on a grid"] = trained(dye.on_grid(series), **shares)[1]
    for name in PEERS:
        tries = [{"lr": 0.015}, {"lr": 0.004}]
        models[name] = best_of(values, tries, model=name, **mesh)
    return {"data": "benchmarks/meshes/dye.py", "models": models}


def cylinder_file() -> Path:
    if not (path := study.WORK / "meshes" / "cylinder.h5").exists():
        simulate_at("cylinder", path, {"Re": REYNOLDS}, frames=FRAMES, seed=0)
    return path


def on_cylinder() -> dict[str, Any]:
    path, reading = cylinder_file(), dict[str, Any](parameters=["Re"], validation=0.1, test=0.2)
    reading |= {"frames_in": 1, "frames_out": FRAMES - 1}
    model, compact = trained(path, **reading | COMPACT)
    with h5py.File(path) as file:
        runs = np.stack([file[name][:] for name in model.config.data.channels], axis=-1)
    across = model.config.data.channels.index("v")
    forecasts = model.rollout(runs[-2:, :1], FRAMES - 1, {"Re": REYNOLDS[-2:]}).numpy()
    numbers = {
        Re: {"true": strouhal(run[..., across])} for Re, run in zip(REYNOLDS, runs, strict=True)
    }
    for Re, run in zip(REYNOLDS[-2:], forecasts, strict=True):
        numbers[Re]["compact"] = strouhal(run[..., across])
    models = {"compact": compact, **dict(classical(path, reading))}
    tries = [{"input_noise": 0.1, "noisy_share": 0.25}, {"input_noise": 1, "noisy_share": 0.5}]
    for name in ("lean", "meshgraphnets"):
        lr = 0.015 if name == "lean" else 0.004
        models[name] = best_of(path, tries, model=name, steps=500, lr=lr, **reading)
    return {"data": "our simulator", "models": models, "strouhal": numbers}


def on_kratos(folder: Path) -> dict[str, Any]:
    """With every default."""
    reading = {"points": str(folder / "pts.npy"), "cells": str(folder / "cells.npy"), "test": 0.2}
    reading |= {"join": "variables"}
    models = {form: trained(folder, model=form, **reading)[1] for form in ("compact", "lean")}
    models |= dict(classical(folder, reading))
    return {"data": "a Kratos run, from mathLab/EZyRB", "models": models}


def classical(source: Any, reading: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    peers = Peers(splits_of(source, reading))
    yield "DMD", peers.tuned(peers.dmd())
    yield "operator inference", peers.tuned(peers.operator_inference())


def strouhal(cross_flow: np.ndarray) -> float:
    """From when the cross flow behind the cylinder rises through its mean."""
    across = cross_flow[:, np.linalg.norm(cylinder.VERTICES - PROBE, axis=1).argmin()]
    across = across - across.mean()
    before = np.flatnonzero((across[:-1] < 0) & (across[1:] >= 0))
    frames = before - across[before] / np.diff(across)[before]
    return float((len(frames) - 1) / np.ptp(frames) / cylinder.FRAME_INTERVAL)
