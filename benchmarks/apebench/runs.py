"""Train one model within APEBench's budget, and test it."""

import time
from pathlib import Path
from typing import Any

import torch

import orthosolver
from benchmarks import study
from benchmarks.apebench.scenarios import (
    PROBLEMS,
    errors_by_frame,
    runs_of,
    scenario_of,
    score,
)
from orthosolver.config.schema import without_auto
from orthosolver.models.registry import shipped_class
from orthosolver.nn.modules import count_weights
from orthosolver.surrogate.guards import Limits
from orthosolver.surrogate.scoring import rollout_batch_size
from orthosolver.utils.devices import describe

MOST_WEIGHTS = {1: 30_000, 2: 60_000, 3: 60_000}  # by dimension; in 3D we keep to the limit of 2D
PATCH, DILATIONS = 2, (2, 2, 1, 1)
# The rest is as `fit` has it, or finds it in the data. It damps only our own stencil unasked.
TRAINING: dict[str, Any] = {
    "batch_size": 20,
    "patch": PATCH,
    "frames_read": 1,
    "damping": 0.5,
    "damping_slack": 0,
    "validations": 5,
}
TRAINING |= {"schedule": "cosine", "lr": 0.004, "input_noise": 0.03, "noisy_share": 0.25}
NETWORKS: dict[str, dict[str, Any]] = {
    "orthosolver": {"fourier_modes": 0, "dilations": DILATIONS},
    "resnet": {"fourier_modes": 0, "dilations": DILATIONS},
    "ffno": {"fourier_modes": 2, "dilations": DILATIONS},
    "unet": {},
}
LARGE_PATCH, LARGE_BATCH = 4, 4
VOLUME = {"batch_size": 1, "dilations": (1,), "damping": "auto", "lr": 0.006, "validations": 1}
# Chosen on the validation runs. Short trials favour less noise, with which a full run blows up.
TUNED: dict[str, dict[str, Any]] = {
    "gray_scott": {"lr": 0.004, "input_noise": 0.1, "damping": 0.2, "schedule": "linear"}
    | {"patch": 2, "dilations": (1,), "tile": 32, "batch_size": 2, "floor": "none"}
    | {"symmetries": ("shift", "mirror", "swap"), "vectors": (), "coordinates": "nonperiodic"},
    "kolmogorov": {"lr": 0.008, "input_noise": 1, "fourier_modes": 6, "dilations": DILATIONS},
}
CHECKED_FRAMES = (1, 10, 50, 100, 200)


def model_path(name: str, network: str, seed: int) -> Path:
    return study.WORK / "apebench" / f"{name}-{network}-{seed}.safetensors"


def settings_for(name: str, network: str) -> dict[str, Any]:
    """Keywords of `fit`, without those that the network does not take."""
    shared, changes = TRAINING | NETWORKS[network], TUNED.get(name, {})
    if PROBLEMS[name].is_large:
        large = {"patch": LARGE_PATCH, "batch_size": LARGE_BATCH}
        changes = large | {"damping": "auto", "dilations": "auto"} | changes
    if PROBLEMS[name].dimensions == 3:
        changes = VOLUME | changes
    of_networks = {key for own in NETWORKS.values() for key in own} - NETWORKS[network].keys()
    return {key: value for key, value in (shared | changes).items() if key not in of_networks}


def train_and_test(name: str, network: str, seed: int) -> dict[str, Any]:
    problem, record = PROBLEMS[name], study.provenance()
    train, began = runs_of(name, "train"), time.process_time()
    model = orthosolver.fit(
        train,
        model=network,
        periodic=True,
        steps=problem.steps,
        seed=seed,
        device="cpu",
        frames_in=1,
        frames_out=train.shape[1] - 1,
        width=widest(name, network, train.shape[-1]),
        compile=problem.steps > 5000,
        **settings_for(name, network),
    )
    record["cpu_seconds"] = round(time.process_time() - began)
    model_path(name, network, seed).parent.mkdir(parents=True, exist_ok=True)
    model.save(model_path(name, network, seed))
    test = runs_of(name, "test")[:, : 1 + problem.frames]
    start, truth = torch.from_numpy(test).tensor_split([1], dim=1)
    with torch.no_grad():
        batches = start.split(rollout_batch_size(model.surrogate, problem.frames))
        predicted = torch.cat([model.surrogate.rollout(each, problem.frames) for each in batches])
    kept = (Limits(model.surrogate, start, truth).first_outside(predicted) == 0).numpy()
    record |= {
        "hardware": describe(torch.device("cpu")),
        "weights": count_weights(model),
        "settings": model.settings,
        "invariants": list(map(str, model.config.invariants)),
        "floor": str(model.config.reference or ""),
        "validation_by_step": model.curves["validation"],
        "runaways": int((~kept).sum()),
    }
    if not predicted.isfinite().all():
        return record
    errors = errors_by_frame(scenario_of(problem), predicted.numpy(), test[:, 1:])
    return record | {
        "score": score(errors),
        "by_frame": {n: errors[n - 1] for n in CHECKED_FRAMES if n <= problem.frames},
    }


def widest(name: str, network: str, channels: int) -> int:
    """The even width that has the most weights within the budget."""
    problem, kind, settings = PROBLEMS[name], shipped_class(network), settings_for(name, network)
    dimensions, own = (
        problem.dimensions,
        without_auto({key: settings[key] for key in NETWORKS[network]}),
    )
    points = settings["patch"] ** dimensions
    coordinates = dimensions * (
        problem.is_large and "coordinates" not in settings
    )  # which `fit` may find that it needs
    sizes = (channels + coordinates) * points, channels * points

    def weights(width: int) -> int:
        with torch.device("meta"):
            built = kind(*sizes, [True] * dimensions, width=width, **own)
        return count_weights(built)

    return max(width for width in range(2, 66, 2) if weights(width) <= MOST_WEIGHTS[dimensions])
