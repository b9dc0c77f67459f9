"""The length of a run, and its batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float

from orthosolver.config import schema
from orthosolver.prepared import Description, StoredSplit
from orthosolver.support.shapes import Frames


@dataclass(frozen=True)
class Plan:
    steps: int
    steps_per_epoch: int
    batch_size: int


def make_plan(settings: schema.Train, dataset: str, data: Description) -> Plan:
    """An epoch has each predicted frame of each training trajectory as a target once."""

    def value(setting: schema.PerDataset) -> int:
        return schema.for_dataset(setting, dataset, len(data.grid))

    batch_size = value(settings.batch_size)
    steps_per_epoch = math.ceil(data.trajectories["train"] * data.frames_out / batch_size)
    steps = value(settings.steps or 0) + value(settings.epochs or 0) * steps_per_epoch
    return Plan(steps, steps_per_epoch, batch_size)


def windows(
    split: StoredSplit,
    frames_in: int,
    frames_read: int,
    batch_size: int,
    noise: Float[np.ndarray, "channel"],
    seed: int,
) -> Iterator[Frames]:
    """Endless shuffled batches of `frames_read` true frames and, last, the target after them.

    The frames to read get Gaussian noise of deviation `noise`, so that a network learns to damp
    the errors that a rollout feeds back to it.
    """
    rng = np.random.default_rng(seed)
    targets = split.shape[1] - frames_in
    offsets = frames_in + np.arange(-frames_read, 1)
    while True:
        order = rng.permutation(len(split) * targets)
        for first in range(0, len(order), batch_size):
            trajectory, target = np.divmod(order[first : first + batch_size, None], targets)
            batch = split[trajectory, target + offsets]
            if noise.any():
                batch[:, :-1] += noise * rng.standard_normal(batch[:, :-1].shape, np.float32)
            yield torch.from_numpy(batch)
