"""Check CUDA against the CPU, time a step of each profile, and write the record."""

import math
import time
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from benchmarks import runner, study
from orthosolver.api.forecaster import load_forecaster
from orthosolver.data.prepared import read_split
from orthosolver.surrogate.scoring import stored_cases
from orthosolver.training import replay
from orthosolver.training.config import RunConfig
from orthosolver.training.field import new_model, stepper
from orthosolver.utils.devices import describe, use_device
from orthosolver.utils.errors import OrthoSolverError

DATASET, TRAJECTORIES = "burgers", 50
PROFILES = ("quick", "full", "paper")
WARM_STEPS, TIMED_STEPS = 40, 100
TOLERANCE = 1e-3  # of any relative gap


def main() -> None:
    device = use_device("cuda", "the device")
    record: dict[str, Any] = runner.provenance() | {"cuda": torch.version.cuda}
    record |= {"hardware": describe(device), "profiles": {}}
    for profile in PROFILES:
        params = replace(study.full_profile(), profile=profile, size={"trajectories": TRAJECTORIES})
        with study.workspace(params, DATASET) as prepared:
            run = study.run_config(params, DATASET, "orthosolver", prepared)
        record["profiles"][profile] = found = measured(run, prepared, device)
        print(profile, found, flush=True)
    record["rollout_gap"] = rollout_gap(prepared, device)
    runner.keep("speed", "gpu", record)
    gaps = [v for own in record["profiles"].values() for k, v in own.items() if k.endswith("gap")]
    if not all(each < TOLERANCE for each in (*gaps, record["rollout_gap"])):
        raise OrthoSolverError(f"a gap in that record is past {TOLERANCE}")


def measured(run: RunConfig, prepared: Path, device: torch.device) -> dict[str, float]:
    """A plain step is neither replayed nor compiled."""
    plain = replace(run, training=replace(run.training, compile=False))
    with mock.patch.object(replay, "PLAIN_CALLS", math.inf):
        plain_ms, plain_weights = trained(plain, prepared, device)
    graph_ms, weights = trained(plain, prepared, device)
    found = {"plain_ms": plain_ms, "graph_ms": graph_ms, "graph_gap": gap(weights, plain_weights)}
    if run.training.compile:
        found["compiled_graph_ms"] = trained(run, prepared, device)[0]
    gradients = (first_gradient(plain, prepared, each) for each in (device, torch.device("cpu")))
    return found | {"gradient_gap": gap(*gradients)}


def trained(run: RunConfig, prepared: Path, device: torch.device) -> tuple[float, Tensor]:
    """The milliseconds of a step with its batch, and the weights after the last."""
    model, steps = new_model(run, prepared, device), count(1)
    take, _ = stepper(run, model, prepared)

    def seconds_for(many: int) -> float:
        began = time.perf_counter()
        for _ in range(many):
            take(next(steps))
        torch.cuda.synchronize()
        return time.perf_counter() - began

    seconds_for(WARM_STEPS)
    return 1e3 * seconds_for(TIMED_STEPS) / TIMED_STEPS, parameters_to_vector(model.parameters())


def first_gradient(run: RunConfig, prepared: Path, device: torch.device) -> Tensor:
    """Without noise, since each device draws its own, and on a batch that suits a CPU."""
    run = replace(run, training=replace(run.training, input_noise=0, batch_size=2))
    model = new_model(run, prepared, device)
    stepper(run, model, prepared)[0](1)
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])


@torch.no_grad()
def rollout_gap(prepared: Path, device: torch.device) -> float:
    model = load_forecaster(DATASET).surrogate
    history, truth, _ = stored_cases(model, read_split(prepared, "test"), slice(4))
    on_cpu = model.rollout(history, truth.shape[1])
    return gap(model.to(device).rollout(history.to(device), truth.shape[1]), on_cpu)


def gap(found: Tensor, wanted: Tensor) -> float:
    found, wanted = found.detach().cpu(), wanted.detach().cpu()
    return float((found - wanted).norm() / wanted.norm())


if __name__ == "__main__":
    main()
