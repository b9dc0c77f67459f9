"""The filter on DAPPER's test, on SHRED-ROM's, and in our wake beside PySensors."""

import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import orthosolver
from benchmarks import study
from benchmarks.sensors import ks, shred
from orthosolver.datasets.simulators.run import simulate_at

READINGS, LEFT_OUT, TEST_SEEDS = 600, 100, (1, 2)
SETUPS = {"every point, noise 1": (1, 1.0), "16 sensors, noise 0.1": (8, 0.1)}
LONGER: dict[str, Any] = {"steps": 3000, "patch": 2, "batch_size": 16}

SHRED_MODEL: dict[str, Any] = {"frames_read": 1, "steps": 3000}
SHRED_TESTS, PLACEMENTS = 10, 5

REYNOLDS = (80, 100, 120, 140, 110, 90, 130)  # train, then one each for validation and two tests
WAKE_FRAMES, WAKE_NOISE, PROBES = 150, 0.1, (2, 4, 8)


def fitted(data: Any, **settings: Any) -> tuple[Any, int]:
    began = time.process_time()
    model = orthosolver.fit(data, device="cpu", verbose=False, **settings)
    return model, round(time.process_time() - began)


def on_dapper() -> dict[str, Any]:
    """The score is the mean of each frame's RMSE. The filter starts with no knowledge of the
    state."""
    found: dict[str, Any] = {}
    for name, settings in {"defaults": {}, "longer": LONGER}.items():
        model, seconds = fitted(ks.dapper(20, 100, seed=0), **settings)
        found[name] = {"seconds": seconds, "validation": model.scores["validation"]["rel_l2"]}
        for (setup, (stride, noise)), seed in product(SETUPS.items(), TEST_SEEDS):
            truth = ks.dapper(1, READINGS, seed)[0][..., None]
            readings = np.random.default_rng(seed).normal(truth[:, ::stride], noise)
            result = model.assimilate(readings, np.arange(0, 128, stride), noise=noise)
            frames, low, high = (each.numpy()[LEFT_OUT:] for each in result)
            truth = truth[LEFT_OUT:]
            found[name].setdefault(setup, []).append(
                {
                    "rmse": float(np.sqrt(np.square(frames - truth).mean(axis=1)).mean()),
                    "coverage": float(((low <= truth) & (truth <= high)).mean()),
                    "lost": sum(frame >= LEFT_OUT for frame in result.lost),
                }
            )
    return {"data": "benchmarks/sensors/ks.py", "seeds": TEST_SEEDS, "models": found}


def on_shred() -> dict[str, Any]:
    """We train with each run's viscosity, and estimate it in a test run. The filter is told that a
    run starts as some training run does, which SHRED learns from its padding. SHRED trains for each
    placement, for as long as our one model does."""
    (runs, nu), rows = ks.shred(450 + SHRED_TESTS, seed=0), []
    known = {"parameters": {"nu": nu[:450]}, "validation": 1 / 9, "periodic": True}
    model, seconds = fitted(runs[:450], **known, **SHRED_MODEL)
    starts = runs[:400, :1, :, None]
    for seed in range(PLACEMENTS):
        at, test = np.random.default_rng(seed).choice(100, 2, replace=False), runs[450:]
        results = (
            model.assimilate(run[:, at], at, noise=0, estimate="nu", first=starts) for run in test
        )
        ours = np.stack([each.frames.numpy()[..., 0] for each in results])
        theirs = shred.trained(runs[:400], runs[400:450], at, seconds)(test)
        errors = {"ours": shred.error(ours, test), "SHRED": shred.error(theirs, test)}
        rows.append(errors | {"ours, later half": shred.error(ours[:, 100:], test[:, 100:])})
    medians = {key: float(np.median([row[key] for row in rows])) for key in rows[0]}
    return {
        "data": "benchmarks/sensors/ks.py",
        "seconds": seconds,
        "median": medians,
        "placements": rows,
    }


def wake_file() -> Path:
    if not (path := study.WORK / "sensors" / "wake.h5").exists():
        simulate_at("wake", path, {"Re": REYNOLDS}, frames=WAKE_FRAMES, seed=0)
    return path


def on_wake() -> dict[str, Any]:
    """Of the cross flow. The noise and the errors are shares of its deviation, and the filter is
    not told the Reynolds number."""
    with h5py.File(wake_file()) as file:
        runs = file["v"][:]
    settings: dict[str, Any] = {"model": "compact", "periodic": False, "validation": 0.2}
    model, seconds = fitted(
        runs[:5], parameters={"Re": REYNOLDS[:5]}, axes="sample,time,x,y", **settings
    )
    noise, found = WAKE_NOISE * float(np.nanstd(runs[:4])), {}
    noisy = np.random.default_rng(0).normal(runs, noise)

    def error(frames: Any, true: np.ndarray) -> float:
        return float(
            np.sqrt(np.nanmean((np.reshape(frames, true.shape) - true) ** 2)) / np.nanstd(true)
        )

    for count in PROBES:
        at = model.sensors(count, noise=noise)
        readings = noisy[5:, :, at[:, 0], at[:, 1], None]
        followed = [model.assimilate(run, at, noise=noise, estimate="Re") for run in readings]
        best = min(_pysensors(runs[:4], count, noise), key=lambda f: error(f(noisy[4]), runs[4]))
        found[count] = {
            "PySensors": error(best(noisy[5:]), runs[5:]),
            "frame by frame": error(model.reconstruct(readings, at, noise=noise).numpy(), runs[5:]),
            "through time": error([each.frames.numpy() for each in followed], runs[5:]),
            "Re": [each.parameters["Re"][0, -1].item() for each in followed],
        }
    return {"data": "our simulator", "Re": REYNOLDS[5:], "seconds": seconds, "probes": found}


def _pysensors(train: np.ndarray, count: int, noise: float) -> Iterator[Any]:
    """With each rank, and with and without its prior, about the mean frame."""
    from pysensors.basis import SVD
    from pysensors.reconstruction import SSPOR

    rows = np.nan_to_num(train.reshape(-1, train[0, 0].size))
    mean = rows.mean(axis=0)
    for rank in sorted({2, 4, 6, 8, 12, 16, 32, count}):
        peer = SSPOR(SVD(rank, random_state=0), n_sensors=count).fit(rows - mean, seed=0)
        at = peer.get_selected_sensors()
        for options in ({"method": "unregularized"}, {"noise": noise}):

            def rebuilt(
                frames: np.ndarray, peer: Any = peer, at: Any = at, options: Any = options
            ) -> Any:
                readings = np.nan_to_num(frames.reshape(-1, len(mean))[:, at]) - mean[at]
                return peer.predict(readings, **options) + mean

            yield rebuilt
