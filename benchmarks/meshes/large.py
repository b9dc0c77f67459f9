"""The compact form on 100,000 nodes and 1,000 frames, beside scikit-learn's randomized SVD."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import orthosolver
from benchmarks import study
from benchmarks.meshes.dye import uneven_mesh

SIDE, FRAMES, RANK = 317, 1000, 128
SMALL_SIDE = 16  # on which `fit` is all training, since its steps cost the same on any mesh


def waves(side: int) -> Path:
    """Three travelling ridges, whose periods have no common multiple."""
    if not (path := study.WORK / "meshes" / f"waves_{side}.npy").exists():
        (x, y), times = uneven_mesh(side)[0].T, np.arange(FRAMES)
        phases = [
            (7 * x + 2 * y, 0.21),
            (3 * x - 9 * y, 0.13 * 2**0.5),
            (12 * x * y, 0.07 * 3**0.5),
        ]
        frames = (sum(np.exp(2 * np.sin(at - rate * t)) for at, rate in phases) for t in times)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.stack([np.float32(each) for each in frames]))
    return path


def fitted(side: int) -> dict[str, float]:
    values, (points, cells) = np.load(waves(side)), uneven_mesh(side)
    fit, began = orthosolver.fit, time.process_time()
    model = fit(values, points=points, cells=cells, model="compact", device="cpu", verbose=False)
    return {
        "nodes": len(points),
        "seconds": round(time.process_time() - began),
        "gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2),
        "validation": model.scores["validation"]["rel_l2"],
    }


def svd_seconds() -> int:
    from sklearn.utils.extmath import randomized_svd

    values, began = np.load(waves(SIDE)), time.process_time()
    randomized_svd(values - values.mean(axis=0), RANK, random_state=0)
    return round(time.process_time() - began)


def measure() -> dict[str, Any]:
    """Each in a process of its own, so that the peak of memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        svd = pool.submit(svd_seconds).result()
        large, small = pool.map(fitted, (SIDE, SMALL_SIDE))
    return {
        "data": "benchmarks/meshes/large.py",
        "svd_seconds": svd,
        "large": large,
        "small": small,
    }
