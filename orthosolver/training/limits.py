"""Refuse a run that cannot work, before any of it is allocated or trained."""

import math

import torch
from torch import Tensor

from orthosolver.config import schema
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.config import RunConfig
from orthosolver.training.tiles import Tiling
from orthosolver.transforms.step import Step
from orthosolver.utils.errors import OrthoSolverError, TooLargeError
from orthosolver.utils.memory import require_memory

MOST_PARAMETERS = 10**9
COPIES_OF_WEIGHTS = 5  # themselves, their gradient, two moments, and the best so far
COPIES_OF_A_ROLLOUT = 4  # the stored trajectory, and the truth, the prediction and their difference
SMALL_BATCH = 2**12  # points, whose memory is not worth the time that it takes to count it


def check_run(run: RunConfig, label: str, device: torch.device) -> None:
    if run.network_class:
        check_output(FieldSurrogate(run.model, run.network_class))
    else:
        check_size(run.model, run.training, label, device)


def check_size(
    config: ModelConfig, settings: schema.Train, label: str, device: torch.device
) -> None:
    """The memory is a lower bound, so that no run is refused that could finish."""
    sizes = f"the sizes in networks.{config.architecture}"
    with torch.device("meta"):
        model = FieldSurrogate(config)
    require_few_parameters(model, label)
    count = sum(parameter.numel() for parameter in model.parameters())
    on_gpu = device.type == "cuda"
    available = torch.cuda.get_device_properties(device).total_memory if on_gpu else None
    weights = 4 * COPIES_OF_WEIGHTS * count
    require_memory(weights, label, f"lower {sizes}", available)
    batch = settings.batch_size // settings.processes
    grid = tiling.sides if (tiling := Tiling.of(model, settings.tile)) else config.data.grid
    if batch * math.prod(grid) > SMALL_BATCH:
        each = activation_bytes(model) * math.prod(grid) // math.prod(config.data.grid)
        step = batch * each // (2 if settings.precision == "bfloat16" else 1)
        advice = "lower train.batch_size or size.points, or the network's width"
        require_memory(weights + step, f"{label}: a batch of {batch:,}", advice, available)
    rollout = 4 * COPIES_OF_A_ROLLOUT * math.prod(config.data.shape("train")[1:])
    advice = "lower data.frames_out or size.points"
    require_memory(weights + rollout, f"{label}: a rollout", advice, available)


def require_few_parameters(model: Surrogate, label: str) -> None:
    """FNO's weights grow as fourier_modes to the power of the dimension, so a slip is costly."""
    if (count := sum(parameter.numel() for parameter in model.parameters())) > MOST_PARAMETERS:
        raise TooLargeError(
            f"{label}: {count:,} parameters are past the limit of {MOST_PARAMETERS:,}; "
            f"lower the sizes in networks.{model.config.architecture}"
        )


def activation_bytes(model: FieldSurrogate) -> int:
    """What the backward pass keeps for each sample, counted on a model on the meta device."""
    return _kept_bytes(model, 2) - _kept_bytes(model, 1)


def _kept_bytes(model: FieldSurrogate, batch: int) -> int:
    kept = set()

    def keep(tensor: Tensor) -> Tensor:
        kept.add(tensor.untyped_storage())
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model.network(*_blank(model, batch).features)
    return sum(storage.nbytes() for storage in kept)


@torch.no_grad()
def check_output(model: FieldSurrogate) -> None:
    """A user's network of the wrong shape could be broadcast, and train without an error."""
    step = _blank(model, 2)
    (features,), expected = step.features, model.output_for(step.last, step)
    output = model.network(features)
    if (found := getattr(output, "shape", None)) != expected.shape:
        raise OrthoSolverError(
            f"{model.config.own_class}: must map {tuple(features.shape)} to "
            f"{tuple(expected.shape)}, with the channels last, but gives "
            f"{type(output).__name__ if found is None else tuple(found)}"
        )


def _blank(model: FieldSurrogate, batch: int) -> Step:
    data, frames = model.config.data, model.config.encoding.frames_read
    history = model.scaling.std.new_ones(batch, frames, *data.grid, len(data.channels))
    inputs = history.new_ones(batch, *data.grid, len(data.inputs)) if data.inputs else None
    return model.encode(history, inputs)
