"""Train one model within APEBench's budget."""

import time
from typing import Any

import torch

import orthosolver
from benchmarks.apebench.scenarios import PROBLEMS, runs_of
from benchmarks.records import Record
from orthosolver.api.forecaster import Forecaster
from orthosolver.config.architectures import FORMS
from orthosolver.config.schema import Form, without_auto
from orthosolver.models.registry import shipped_class
from orthosolver.nn.modules import count_weights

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
NETWORK = {"fourier_modes": 0, "dilations": DILATIONS}
LARGE_PATCH, LARGE_BATCH = 4, 4
VOLUME = {"batch_size": 1, "dilations": (1,), "damping": "auto", "lr": 0.006, "validations": 1}
# Chosen on the validation runs. Short trials favour less noise, with which a full run blows up.
TUNED: dict[str, dict[str, Any]] = {
    "gray_scott": {"lr": 0.004, "input_noise": 0.1, "damping": 0.2, "schedule": "linear"}
    | {"patch": 2, "dilations": (1,), "tile": 32, "batch_size": 2, "floor": "none"}
    | {"symmetries": ("shift", "mirror", "swap"), "vectors": (), "coordinates": "nonperiodic"},
    "kolmogorov": {"lr": 0.008, "input_noise": 1, "fourier_modes": 6, "dilations": DILATIONS},
}


def settings_for(name: str) -> dict[str, Any]:
    """Keywords of `fit`."""
    changes = TUNED.get(name, {})
    if PROBLEMS[name].is_large:
        large = {"patch": LARGE_PATCH, "batch_size": LARGE_BATCH}
        changes = large | {"damping": "auto", "dilations": "auto"} | changes
    if PROBLEMS[name].dimensions == 3:
        changes = VOLUME | changes
    return TRAINING | NETWORK | changes


def within_the_rules(name: str, form: Form) -> tuple[Forecaster, Record]:
    problem, train, began = PROBLEMS[name], runs_of(name, "train"), time.process_time()
    model = orthosolver.fit(
        train,
        model=form,
        periodic=True,
        steps=problem.steps,
        device="cpu",
        frames_in=1,
        frames_out=train.shape[1] - 1,
        width=widest(name, FORMS[form], train.shape[-1]),
        compile=problem.steps > 5000,
        **settings_for(name),
    )
    return model, {
        "cpu_seconds": round(time.process_time() - began),
        "parameters": count_weights(model),
        "settings": model.settings,
        "validation_by_step": model.curves["validation"],
    }


def widest(name: str, network: str, channels: int) -> int:
    """The even width that has the most weights within the budget."""
    problem, kind, settings = PROBLEMS[name], shipped_class(network), settings_for(name)
    dimensions, own = problem.dimensions, without_auto({key: settings[key] for key in NETWORK})
    points = settings["patch"] ** dimensions
    # Room is left for them where `fit` may find that it needs them.
    coordinates = dimensions * (problem.is_large and "coordinates" not in settings)
    sizes = (channels + coordinates) * points, channels * points

    def weights(width: int) -> int:
        with torch.device("meta"):
            built = kind(*sizes, [True] * dimensions, width=width, **own)
        return count_weights(built)

    return max(width for width in range(2, 66, 2) if weights(width) <= MOST_WEIGHTS[dimensions])
