"""Learn from one run of our Kuramoto-Sivashinsky with gaps or with noise, beside DINEOF."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter

from benchmarks.sensors.following import fitted
from orthosolver.datasets.simulators import ks

Run = Float[np.ndarray, "time x"]

FRAMES, TESTS, HISTORY, AHEAD = 1000, 32, 10, 10
MISSING, BLOB = 0.3, (1.5, 6)  # the deviations of the blobs' smoothing, in frames and in points
NOISES = (0.1, 0.5)


def runs(count: int, frames: int, seed: int) -> Float[np.ndarray, "run time x"]:
    rng, x = np.random.default_rng(seed), np.arange(256) / 4
    start = torch.from_numpy(np.stack([ks.EQUATION.draw(x, rng) for _ in range(count)]))
    later = islice(ks.evolve(start), ks.SETTLING_FRAMES, ks.SETTLING_FRAMES + frames)
    return torch.stack([*later], dim=1)[..., 0].numpy()


def blobs(shape: tuple[int, ...], seed: int) -> Bool[np.ndarray, "*run time x"]:
    field = gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), BLOB, mode="wrap", axes=(-2, -1)
    )
    return np.asarray(field < np.quantile(field, MISSING))


def dineof(run: Run) -> Run:
    """Beckers and Rixen (2003): iterated POD, at the rank that best fills some hidden values."""
    gaps, mean = np.isnan(run), np.nanmean(run, axis=0)
    hidden = blobs(run.shape, seed=9) & ~gaps & (np.arange(len(run)) % 10 == 0)[:, None]

    def filled(rows: Run, unknown: np.ndarray, rank: int) -> Run:
        for _ in range(100):
            modes = np.linalg.eigh(rows.T @ rows).eigenvectors[:, -rank:]
            rows, before = np.where(unknown, rows @ modes @ modes.T, rows), rows
            if np.linalg.norm(rows - before) < 1e-3 * np.linalg.norm(rows[unknown]):
                break
        return rows

    rows, tried = np.where(gaps | hidden, 0, run - mean), []
    for rank in range(2, 41, 2):
        rows = filled(rows, gaps | hidden, rank)
        tried.append((np.linalg.norm((rows + mean - run)[hidden]), rank, rows))
    _, rank, rows = min(tried, key=lambda each: each[0])
    return np.asarray(filled(np.where(gaps, rows, run - mean), gaps, rank) + mean)


def forecast_error(model: Any, histories: np.ndarray, tests: np.ndarray) -> float:
    """The mean relative L2 against the true frames."""
    truth, frames = tests[:, HISTORY:], model.rollout(histories[:, :HISTORY, :, None], AHEAD)
    missed = np.linalg.norm(frames.numpy()[..., 0] - truth, axis=(1, 2))
    return float((missed / np.linalg.norm(truth, axis=(1, 2))).mean())


def with_gaps() -> dict[str, Any]:
    run, tests = runs(1, FRAMES, 0)[0], runs(TESTS, HISTORY + AHEAD, 1)
    gaps, record = blobs(run.shape, 0), np.where(blobs(run.shape, 0), np.nan, run)
    (whole, _), (model, seconds) = fitted(run, periodic=True), fitted(record, periodic=True)
    frames, low, high = (each.numpy() for each in model.fill(record))
    forecasts = {
        "trained on the whole run": forecast_error(whole, tests, tests),
        "trained with gaps": forecast_error(model, tests, tests),
        "and from a history with gaps": forecast_error(
            model, np.where(blobs(tests.shape, 1), np.nan, tests), tests
        ),
    }
    fillings = {"ours": frames, "DINEOF": dineof(record)}
    return {
        "data": "our simulator",
        "seconds": seconds,
        "forecast": forecasts,
        "filling_rmse": {
            n: float(np.sqrt(np.square(e - run)[gaps].mean())) for n, e in fillings.items()
        },
        "coverage": float(((low <= run) & (run <= high))[gaps].mean()),
    }


def with_noise() -> dict[str, Any]:
    run, tests, found = runs(1, FRAMES, 0)[0], runs(TESTS, HISTORY + AHEAD, 1), {}
    for noise in NOISES:
        record, histories = (np.random.default_rng(0).normal(each, noise) for each in (run, tests))
        model, seconds = fitted(record, periodic=True)
        found[noise] = {
            "seconds": seconds,
            "from a noisy history": forecast_error(model, histories, tests),
            "from a clean history": forecast_error(model, tests, tests),
            "with noise=0": forecast_error(
                fitted(record, periodic=True, noise=0)[0], histories, tests
            ),
        }
    return {"data": "our simulator", "noise": found}
