"""Refuse a run that is far too large, before any of it is allocated."""

import math

import torch
from torch import Tensor

from orthosolver.config import schema
from orthosolver.forecast.forecaster import Blueprint, Forecaster
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.memory import require_memory

MOST_PARAMETERS = 10**9
COPIES_OF_WEIGHTS = 5  # themselves, their gradient, two moments, and the best so far
COPIES_OF_A_ROLLOUT = 4  # the stored trajectory, and the truth, the prediction and their difference


def check_size(
    blueprint: Blueprint, settings: schema.Train, label: str, device: torch.device
) -> None:
    """The memory is a lower bound, so that no run is refused that could finish."""
    sizes = f"width, depth or fourier_modes in the profile's networks.{blueprint.architecture}"
    with torch.device("meta"):
        model = Forecaster(blueprint)
    # FNO's weights grow as fourier_modes to the power of the dimension, so a slip is costly.
    count = sum(parameter.numel() for parameter in model.parameters())
    if count > MOST_PARAMETERS:
        raise OrthoSolverError(
            f"{label}: {count:,} parameters are past the limit of {MOST_PARAMETERS:,}; "
            f"lower {sizes}"
        )
    on_gpu = device.type == "cuda"
    available = torch.cuda.get_device_properties(device).total_memory if on_gpu else None
    weights = 4 * COPIES_OF_WEIGHTS * count
    require_memory(weights, label, f"lower {sizes}", available)
    batch = settings.batch_size // settings.processes
    step = batch * activation_bytes(model) // (2 if settings.precision == "bfloat16" else 1)
    advice = "lower the profile's train.batch_size or size.points, or the network's width"
    require_memory(weights + step, f"{label}: a batch of {batch:,}", advice, available)
    rollout = 4 * COPIES_OF_A_ROLLOUT * math.prod(blueprint.data.shape("train")[1:])
    advice = "lower data.frames_out or the profile's size.points"
    require_memory(weights + rollout, f"{label}: a rollout", advice, available)


def activation_bytes(model: Forecaster) -> int:
    """What the backward pass keeps for each sample, counted on a model on the meta device."""
    return _kept_bytes(model, 2) - _kept_bytes(model, 1)


def _kept_bytes(model: Forecaster, batch: int) -> int:
    data, kept = model.blueprint.data, set()

    def keep(tensor: Tensor) -> Tensor:
        kept.add(tensor.untyped_storage())
        return tensor

    shape = (batch, model.blueprint.network.frames_read, *data.grid, len(data.channels))
    history = torch.empty(shape, device="meta")
    conditions = history.new_empty(batch, *data.grid, len(data.inputs)) if data.inputs else None
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model.network(model.features(history, conditions))
    return sum(storage.nbytes() for storage in kept)
