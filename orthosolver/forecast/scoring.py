"""The paper's relative L2, and rollouts over a stored split."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.forecast.forecaster import Forecaster
from orthosolver.prepared import StoredSplit
from orthosolver.support.shapes import Field, Frames, PerSample

POINTS_PER_BATCH = 2**13


def relative_l2(predicted: Frames | Field, truth: Frames | Field) -> PerSample:
    """Eq. 20 for each sample, over all of its frames, points and channels together."""
    miss, size = (torch.linalg.vector_norm(x.flatten(1), dim=1) for x in (predicted - truth, truth))
    ratio: PerSample = miss / size
    return ratio


def histories_and_truths(
    model: Forecaster, split: StoredSplit | Float[np.ndarray, "trajectory time *space channel"]
) -> Iterator[tuple[Frames, Frames]]:
    """Batches of the frames that are given and the frames to predict, in physical units."""
    data = model.blueprint.data
    size = max(1, POINTS_PER_BATCH // math.prod(data.grid))
    for first in range(0, len(split), size):
        frames = model.to_physical(
            torch.tensor(split[first : first + size], device=model.mean.device)
        )
        yield frames[:, : data.frames_in], frames[:, data.frames_in :]


@torch.no_grad()
def rollout_error(model: Forecaster, split: StoredSplit) -> float:
    """The mean relative L2 of free rollouts. It is not finite if any of them blew up."""
    errors = [
        relative_l2(model.rollout(history, truth.shape[1]), truth)
        for history, truth in histories_and_truths(model, split)
    ]
    return torch.cat(errors).double().mean().item()
