"""Frequencies and growth rates under noise, beside PyDMD's BOPDMD and plain DMD. And forecasts from
one short, smooth run, beside DMD and operator inference."""

import math
from typing import Any

import h5py
import numpy as np
import pydmd

import orthosolver
from benchmarks import runner
from benchmarks.meshes.runs import classical, cylinder_file, trained
from orthosolver.datasets.simulators import cylinder

FREQUENCIES, GROWTH_RATES = np.array([0.3, 0.77, 1.31]), np.array([-0.05, -0.12, -0.2])
TIME_STEP, NOISE, SEEDS = 0.05, 0.1, range(5)
SHORT = 100  # frames
SETTINGS = ({"K": 16}, {"K": 32, "steps": 100}, {"K": 64, "steps": 100})  # as the peers tune a rank


def damped_waves(frames: int = 300) -> np.ndarray:
    """(time, x)."""
    x, t = np.linspace(0, 1, 128), TIME_STEP * np.arange(frames)[:, None, None]
    shapes = np.exp(2j * np.pi * np.outer((1, 2.5, 4), x)) * np.array([1, 0.7, 0.5])[:, None]
    rates = (GROWTH_RATES + 2j * np.pi * FREQUENCIES)[:, None]
    return np.asarray((shapes * np.exp(rates * t)).real.sum(axis=1))


def misses(rates: np.ndarray) -> dict[str, float]:
    """The largest relative ones, of the rate nearest to each true one."""
    true = GROWTH_RATES + 2j * np.pi * FREQUENCIES
    nearest = rates[np.abs(rates[:, None] - true).argmin(axis=0)]
    ratios = {"frequency": nearest.imag / true.imag, "growth_rate": nearest.real / true.real}
    return {name: float(np.abs(each - 1).max()) for name, each in ratios.items()}


def under_noise() -> dict[str, Any]:
    """The peers are told the rank, and get the frames that we train on."""
    clean, found = damped_waves(), dict[str, list[dict[str, float]]]()
    for seed in SEEDS:
        noisy = clean + NOISE * clean.std() * np.random.default_rng(seed).normal(size=clean.shape)
        settings: dict[str, Any] = {
            "model": "compact",
            "steps": 1,
            "frames_read": 1,
            "verbose": False,
        }
        ours = orthosolver.fit(noisy, time_step=TIME_STEP, **settings).eigenmodes()
        known = noisy[: round(0.9 * len(noisy))].T
        times, rank = TIME_STEP * np.arange(known.shape[1]), 2 * len(FREQUENCIES)
        rates = {
            "ours": (ours.growth_rates + 2j * np.pi * ours.frequencies).numpy()[: len(FREQUENCIES)],
            "BOPDMD": pydmd.BOPDMD(svd_rank=rank).fit(known, times).eigs,
            "DMD": np.log(pydmd.DMD(svd_rank=rank).fit(known).eigs) / TIME_STEP,
        }
        for name, each in rates.items():
            found.setdefault(name, []).append(misses(each))
    worst = {name: {key: max(e[key] for e in own) for key in own[0]} for name, own in found.items()}
    return {"seeds": [*SEEDS], "worst": worst}


def short_runs() -> dict[str, Any]:
    with h5py.File(cylinder_file()) as file:
        wake = np.stack([file[name][2, :SHORT] for name in cylinder.EQUATION.channels], axis=-1)
    x, t = np.linspace(-5, 5, 200), np.linspace(0, 12, SHORT)[:, None]
    breathing = (1 + 0.3 * np.sin(2.3 * t)) / np.cosh(x - np.sin(1.1 * t))
    mesh: dict[str, Any] = dict(zip(("points", "cells"), cylinder.mesh(), strict=True))
    runs: dict[str, Any] = {
        "damped waves": (damped_waves(SHORT), {}),
        "swaying pulse": (breathing, {}),
    }
    found = {}
    for name, (values, reading) in (runs | {"cylinder": (wake, mesh)}).items():
        reading = reading | {"validation": 0.15, "test": 0.15, "frames_in": 3, "frames_out": 12}
        source = values.astype(np.float32)
        tried = (trained(source, model="compact", **reading, **each)[1] | each for each in SETTINGS)
        found[name] = {"compact": min(tried, key=lambda each: each["validation"] or math.inf)}
        found[name] |= dict(classical(source, reading))
    return found


def main() -> None:
    parts = {"noise": under_noise, "short": short_runs}
    runner.run("frequencies", parts, runner.parser(__doc__).parse_args())


if __name__ == "__main__":
    main()
