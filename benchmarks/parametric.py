"""From parameters to a field, beside POD with radial basis functions, as EZyRB has it.

Both train and validate on the same runs, and then interpolate between all of those.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import torch

import orthosolver
from benchmarks import runner, study
from orthosolver.datasets.simulators.run import simulate
from orthosolver.training.parametric import held_out

TEST, VALIDATION, INFLOW_RUNS, SEEDS = 0.2, 0.1, 100, (0, 1, 2)
KERNELS = ("thin_plate_spline", "cubic", "quintic")
SHAPED, EPSILONS = ("gaussian", "inverse_multiquadric", "multiquadric"), (0.3, 1, 3, 10, 30)


class Problem(NamedTuple):
    values: np.ndarray  # (run, ..., channel)
    mu: np.ndarray  # (run, component)
    reading: dict[str, Any]
    source: str


def from_smithers(name: str) -> Problem:
    spec = find_spec("smithers")
    assert spec is not None, "pip install smithers"
    folder = Path(str(spec.origin)).parent / "dataset" / "datasets" / name
    values, mu, points, cells = (
        np.load(folder / f"{each}.npy") for each in ("snapshots", "params", "coords", "triangles")
    )
    values = np.stack(np.split(values, 3, axis=1), -1) if values.ndim == 2 else values[..., None]
    return Problem(values, mu, {"points": points, "cells": cells}, "the smithers package")


def inflow() -> Problem:
    if not (path := study.WORK / "parametric" / "inflow.h5").exists():
        size = {"trajectories": INFLOW_RUNS, "frames": 100}
        simulate("inflow", path, **size, seed=0, device=torch.device("cpu"))
    with h5py.File(path) as file:
        mu = np.stack([file["mu1"][:], file["mu2"][:]], axis=1)
        return Problem(file["w"][:][..., None].astype(float), mu, {}, "our simulator, seed 0")


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "unsteady_heat": lambda: from_smithers("unsteady_heat"),
    "navier_stokes": lambda: from_smithers("navier_stokes"),
    "inflow": inflow,
}


def errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The plain relative L2 of each run."""
    miss, size = (
        np.linalg.norm(e.reshape(len(truth), -1), axis=1) for e in (predicted - truth, truth)
    )
    return np.asarray(miss / size)


def peer_settings() -> Iterator[dict[str, Any]]:
    shaped = ({"kernel": k, "epsilon": e} for k, e in product(SHAPED, EPSILONS))
    kernels: list[dict[str, Any]] = [*({"kernel": k} for k in KERNELS), *shaped]
    for own, is_logarithmic in product(kernels, (False, True)):
        yield own | {"logarithmic": is_logarithmic}


def pod_rbf(rows: np.ndarray, mu: np.ndarray, is_held: np.ndarray, new: np.ndarray) -> Any:
    """At full rank, with the kernel and the scale of the parameters that validate best."""
    import ezyrb

    pod = ezyrb.POD("svd", rank=-1).fit(rows.T)
    coefficients = pod.transform(rows.T).T

    def predicted(settings: dict[str, Any], known: np.ndarray, at: np.ndarray) -> np.ndarray:
        both, own = np.concatenate([mu, at]), dict(settings)
        both = (
            np.where(both.min(0) > 0, np.log(np.abs(both)), both)
            if own.pop("logarithmic")
            else both
        )
        both = (both - both[: len(mu)].min(axis=0)) / np.ptp(both[: len(mu)], axis=0)
        rbf = ezyrb.RBF(**own)
        rbf.fit(both[: len(mu)][known], coefficients[known])
        return np.asarray(rbf.predict(both[len(mu) :]))

    def validated(settings: dict[str, Any]) -> float:
        try:
            found = predicted(settings, ~is_held, mu[is_held])
        except np.linalg.LinAlgError:
            return np.inf
        return float(errors(found, coefficients[is_held]).mean())

    with warnings.catch_warnings(action="ignore"):
        best = min(peer_settings(), key=validated)
        return pod.inverse_transform(predicted(best, np.ones(len(mu), bool), new).T).T, best


def measure(problem: Problem, seed: int) -> dict[str, Any]:
    order = np.random.default_rng(seed).permutation(len(problem.mu))
    test, known = np.split(order, [round(TEST * len(order))])
    values, mu, truth = problem.values[known], problem.mu[known], problem.values[test]
    began = time.process_time()
    model = orthosolver.fit(
        values,
        model="parametric",
        parameters={"mu": mu},
        seed=seed,
        verbose=False,
        **problem.reading,
    )
    seconds = time.process_time() - began
    frames, low, high = model.predict({"mu": torch.tensor(problem.mu[test])}, interval=0.9)
    is_held = held_out(
        torch.tensor((mu - mu.min(0)) / np.ptp(mu, axis=0)), VALIDATION, seed
    ).numpy()
    theirs, settings = pod_rbf(values.reshape(len(mu), -1), mu, is_held, problem.mu[test])

    def summary(predicted: np.ndarray) -> dict[str, float]:
        each = errors(predicted.reshape(truth.shape), truth)
        return {"median": float(np.median(each)), "mean": float(each.mean())}

    ours = {"seconds": round(seconds), "corrected": model.surrogate.config.corrected}
    is_inside = (low.numpy() - 1e-12 <= truth) & (truth <= high.numpy() + 1e-12)
    return {
        "ours": summary(frames.numpy()) | ours | {"coverage": float(is_inside.mean())},
        "pod_rbf": summary(theirs) | settings,
    }


def over_splits(name: str) -> dict[str, Any]:
    problem = PROBLEMS[name]()
    return {"data": problem.source, "seeds": {seed: measure(problem, seed) for seed in SEEDS}}


def main() -> None:
    parts = {name: partial(over_splits, name) for name in PROBLEMS}
    runner.run("parametric", parts, runner.parser(__doc__).parse_args())


if __name__ == "__main__":
    main()
