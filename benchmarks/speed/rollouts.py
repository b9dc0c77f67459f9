"""Rollouts beside the ResNet's, the processor's rate and the simulators."""

from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import study
from benchmarks.measure import seconds_in_turns
from orthosolver.api.forecaster import Forecaster, load_forecaster
from orthosolver.data.prepared import read_split
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import cases_of

MATRIX_SIDE = 1024
# The network of `quick`, trained for longer and on all that the symmetries give.
SMALL = {"steps": 10_000, "lr": 0.004, "targets": "all", "input_noise": 0.01, "noisy_share": 0.25}
SYMMETRIC = {"symmetries": ("shift", "mirror"), "velocity": ("u",), "focus": 1}


@torch.no_grad()
def beside_resnet(ours: FieldSurrogate, resnet: FieldSurrogate, prepared: Path) -> dict[str, float]:
    """Our time over the ResNet's, and our share of the rate of a large matrix product. Both are
    compiled."""
    history, truth, _ = next(cases_of(ours, read_split(prepared, "validation")))
    with FlopCounterMode(display=False) as work:
        ours.rollout(history, truth.shape[1])
    ours.is_compiled = resnet.is_compiled = True
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE)
    rollouts = (partial(each.rollout, history, truth.shape[1]) for each in (ours, resnet))
    own, theirs, product = seconds_in_turns(*rollouts, lambda: matrix @ matrix)
    rate = 2 * MATRIX_SIDE**3 / product
    share = work.get_total_flops() / own / rate
    return {"rollout": own / theirs, "matrix_share": share, "matrix_gflops": rate / 1e9}


def small_model(dataset: str) -> dict[str, float]:
    quick = replace(study.full_profile(), profile="quick")
    trained = study.train(study.changed(quick, "orthosolver", SMALL | SYMMETRIC), dataset)
    error = trained.score("test")["rel_l2"]
    return {"test_error": error} | beside_simulator(
        load_forecaster(trained.path).compile(), dataset
    )


def pretrained(dataset: str) -> dict[str, float]:
    return beside_simulator(load_forecaster(dataset), dataset)


@torch.no_grad()
def beside_simulator(model: Forecaster, dataset: str) -> dict[str, float]:
    """For a trajectory's predicted frames, at the simulator's own batch size."""
    equation, data = EQUATIONS[dataset], model.config.data
    starts = np.stack([equation.random_start(1, index) for index in range(equation.batch)])
    evolving = equation.evolve(torch.tensor(starts, dtype=equation.dtype))
    given = list(islice(evolving, data.frames_in))
    thinned = tuple(slice(0, None, stride) for stride in (1, 1, *data.strides))
    history = torch.stack(given, dim=1)[thinned]
    ours, theirs = seconds_in_turns(
        lambda: model.rollout(history, data.frames_out),
        lambda: list(islice(equation.evolve(given[-1]), data.frames_out)),
    )
    return {"over_simulator": ours / theirs, "simulator_ms": 1e3 * theirs / len(starts)}
