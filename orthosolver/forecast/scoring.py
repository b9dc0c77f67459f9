"""The paper's relative L2, and rollouts over a stored split."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.forecast.forecaster import Forecaster
from orthosolver.prepared import StoredSplit
from orthosolver.support.shapes import Field, Frames, PerSample

PATCHES_PER_BATCH = {"cpu": 2**12, "cuda": 2**17}  # on a CPU, few enough to stay in the cache


def relative_l2(predicted: Frames | Field, truth: Frames | Field) -> PerSample:
    """Eq. 20 for each sample, over all of its frames, points and channels together."""
    miss, size = (torch.linalg.vector_norm(x.flatten(1), dim=1) for x in (predicted - truth, truth))
    ratio: PerSample = miss / size
    return ratio


def rollout_batch_size(model: Forecaster) -> int:
    patches = math.prod(model.blueprint.data.grid) // math.prod(model.patch)
    return max(1, PATCHES_PER_BATCH[model.mean.device.type] // patches)


def histories_and_truths(
    model: Forecaster, split: StoredSplit | Float[np.ndarray, "trajectory time *space channel"]
) -> Iterator[tuple[Frames, Frames]]:
    """Batches of the frames that are given and the frames to predict, in physical units."""
    data = model.blueprint.data
    mean, std = model.mean.new_tensor([data.statistics.mean, data.statistics.std])
    size = rollout_batch_size(model)
    for first in range(0, len(split), size):
        frames = torch.tensor(split[first : first + size], device=mean.device) * std + mean
        yield frames[:, : data.frames_in], frames[:, data.frames_in :]


@torch.no_grad()
def rollout_error(model: Forecaster, split: StoredSplit) -> float:
    """The mean relative L2 of free rollouts. It is not finite if any of them blew up."""
    errors = [
        relative_l2(model.rollout(history, truth.shape[1]), truth)
        for history, truth in histories_and_truths(model, split)
    ]
    return torch.cat(errors).double().mean().item()
