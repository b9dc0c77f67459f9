"""The paper's relative L2, and rollouts over a stored split."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from orthosolver.data.prepared import StoredSplit
from orthosolver.forecast.arguments import name_inputs
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.shapes import Field, Frames, PerSample

PATCHES_PER_BATCH = {"cpu": 2**12, "cuda": 2**17}  # on a CPU, few enough to stay in the cache
VALUES_PER_BATCH = 2**25  # so that long rollouts of a small grid go a few at a time


class Cases(NamedTuple):
    """A batch of trajectories to predict, in physical units."""

    history: Frames
    truth: Frames
    inputs: dict[str, Tensor]


def without_masked(predicted: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Both, with 0 where the truth is masked. A NaN anywhere else stays, and so is seen."""
    masked = truth.isnan()
    return predicted.masked_fill(masked, 0), truth.masked_fill(masked, 0)


def relative_l2(predicted: Frames | Field, truth: Frames | Field) -> PerSample:
    """Eq. 20 for each sample, over all of its frames, points and channels together."""
    predicted, truth = without_masked(predicted, truth)
    miss, size = (torch.linalg.vector_norm(x.flatten(1), dim=1) for x in (predicted - truth, truth))
    ratio: PerSample = miss / size
    return ratio


def rollout_batch_size(model: Stepper, steps: int | None = None) -> int:
    data = model.blueprint.data
    patches = math.prod(data.grid) // math.prod(model.patch) * len(model.views)
    frames = data.frames_in + (steps or data.frames_out)
    values = frames * math.prod(data.grid) * len(data.channels)
    return max(
        1, min(PATCHES_PER_BATCH[model.mean.device.type] // patches, VALUES_PER_BATCH // values)
    )


def stored_cases(model: Stepper, split: StoredSplit, where: slice | np.ndarray) -> Cases:
    data, device = model.blueprint.data, model.mean.device
    mean, std = model.mean.new_tensor([data.statistics.mean, data.statistics.std])
    frames = torch.tensor(split[where], device=device) * std + mean

    def beside(stored: StoredSplit | None, first_frame: int = 0) -> Tensor | None:
        return (
            None if stored is None else torch.tensor(stored[where][:, first_frame:], device=device)
        )

    later = (beside(each, data.frames_in) for each in (split.forcing, split.dates))
    inputs = name_inputs(data, beside(split.inputs), *later)
    return Cases(frames[:, : data.frames_in], frames[:, data.frames_in :], inputs)


def cases_of(model: Stepper, split: StoredSplit, at_most: int | None = None) -> Iterator[Cases]:
    size, count = rollout_batch_size(model), min(len(split), at_most or len(split))
    for first in range(0, count, size):
        yield stored_cases(model, split, slice(first, min(first + size, count)))


@torch.no_grad()
def rollout_error(model: Stepper, split: StoredSplit, at_most: int | None = None) -> float:
    """The mean relative L2 of free rollouts. It is not finite if any of them blew up."""
    errors = [
        relative_l2(model.unchecked_rollout(history, truth.shape[1], inputs), truth)
        for history, truth, inputs in cases_of(model, split, at_most)
    ]
    return torch.cat(errors).double().mean().item()
