"""The paper's form, trained alike with and without its modes in order."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr

import orthosolver
from benchmarks import one_call, study
from benchmarks.measure import seconds_in_turns
from orthosolver.api.forecaster import Forecaster
from orthosolver.surrogate.scoring import relative_l2
from orthosolver.utils.devices import describe

DATASETS = ("burgers", "ns1d")
# Local layers, of which the first two modes already have enough to reach as far as a frame needs.
SETTINGS: dict[str, Any] = {"fourier_modes": 0, "depth": 2, "width": 48, "dilations": [2, 1, 2, 1]}
TRAINING: dict[str, Any] = {"steps": 1500, "lr": 0.004, "input_noise": 0.003, "seed": 0}
TRAINING |= {"conserve": False, "damping": 0}
FRAMES_IN, TIMED = 10, 32


def measure(dataset: str) -> dict[str, Any]:
    values = one_call.array_of(dataset)
    test = torch.from_numpy(values[-round(one_call.TEST_SHARE * len(values)) :])
    record: dict[str, Any] = study.provenance() | {"hardware": describe(torch.device("cpu"))}
    for name, ordered in {"plain": False, "ordered": True}.items():
        model = orthosolver.fit(
            values, test=one_call.TEST_SHARE, ordered=ordered, device="cpu", **SETTINGS | TRAINING
        )
        validation = model.scores["validation"]["rel_l2"]
        scores = _scores(model, test, is_timed=ordered)
        record[name] = {"settings": model.settings, "validation": validation, **scores}
    return record


@torch.no_grad()
def _scores(model: Forecaster, test: torch.Tensor, *, is_timed: bool) -> dict[str, Any]:
    history, truth, counts = (
        test[:, :FRAMES_IN],
        test[:, FRAMES_IN:],
        range(1, model.surrogate.mode_count + 1),
    )

    def rollout(modes: int, runs: int | None = None) -> torch.Tensor:
        with warnings.catch_warnings(action="ignore"):
            frames: torch.Tensor = model.rollout(history[:runs], truth.shape[1], modes=modes)
            return frames

    found = model.decompose(history)
    missed = found.base + found.contributions.sum(dim=1) - truth[:, 0]
    sizes = (each.flatten(1).norm(dim=1) for each in (found.contributions[:, -1], missed))
    seconds = seconds_in_turns(*(partial(rollout, k, TIMED) for k in counts)) if is_timed else []
    return {
        "test_by_modes": [relative_l2(rollout(k), truth).mean().item() for k in counts],
        "time_by_modes": (np.array(seconds) / seconds[-1:]).tolist(),
        "spearman_of_last_mode": float(spearmanr(*sizes).statistic),
    }
