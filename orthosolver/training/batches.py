"""Training batches. Each depends on the seed and the step alone, so a run can resume anywhere."""

import math
from functools import lru_cache

import numpy as np
import torch
from jaxtyping import Int

from orthosolver.config import schema
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.prepared import StoredSplit
from orthosolver.support import processes
from orthosolver.support.shapes import Frames
from orthosolver.training.symmetry import Symmetries

RESIDENT_SHARE = 0.5  # of a GPU's free memory


class Batches:
    """Normalized windows of `frames_read` true frames and, last, the target after them."""

    def __init__(
        self, split: StoredSplit, model: Forecaster, settings: schema.Train, seed: int
    ) -> None:
        self._split, self._model, self._settings, self._seed = split, model, settings, seed
        self._data, self._device = model.blueprint.data, model.mean.device
        self._symmetries = Symmetries(settings, self._data)
        self._offsets = self._data.frames_in + np.arange(-model.blueprint.network.frames_read, 1)
        stored = self._data.statistics
        self._mean, self._std = model.mean.new_tensor([stored.mean, stored.std])
        self._resident = _to_device(split, self._device) if _fits(split, self._device) else None

    def draw(self, step: int) -> tuple[Frames, torch.Generator]:
        """This process's part of batch `step`, from 1, and the step's source of random numbers."""
        size, model = self._settings.batch_size, self._model
        share = size // processes.count()
        own = slice(processes.rank() * share, (processes.rank() + 1) * share)
        rng = np.random.default_rng([self._seed, step, 1])
        generator = torch.Generator(self._device).manual_seed(int(rng.integers(2**32)))

        physical = self._read(self._targets(step)[own]) * self._std + self._mean
        window = model.normalize(self._symmetries.apply(physical, rng))
        if self._settings.input_noise:
            # A network that reads noisy frames learns to damp the errors of its own rollout.
            shape = (size, *window[0, :-1].shape)
            noise = torch.randn(shape, generator=generator, device=self._device)[own]
            window[:, :-1] += noise * (self._settings.input_noise * model.step / model.std)
        return window, generator

    def _targets(self, step: int) -> Int[np.ndarray, "batch"]:
        """Shuffled epochs, end to end, so that every batch is full."""
        size, total = self._settings.batch_size, len(self._split) * self._data.frames_out
        places = (divmod(place, total) for place in range((step - 1) * size, step * size))
        return np.array([_shuffled(total, self._seed, epoch)[i] for epoch, i in places])

    def _read(self, targets: Int[np.ndarray, "batch"]) -> Frames:
        trajectory, target = np.divmod(targets[:, None], self._data.frames_out)
        if self._resident is None:
            return self._send(self._split[trajectory, target + self._offsets])
        return self._resident[self._send(trajectory), self._send(target + self._offsets)]

    def _send(self, values: np.ndarray) -> torch.Tensor:
        """A copy from pinned memory is the only kind that does not wait for the GPU."""
        tensor = torch.from_numpy(values)
        pinned = tensor.pin_memory() if self._device.type == "cuda" else tensor
        return pinned.to(self._device, non_blocking=True)


@lru_cache(maxsize=2)
def _shuffled(total: int, seed: int, epoch: int) -> Int[np.ndarray, "total"]:
    return np.random.default_rng([seed, epoch, 2]).permutation(total)


def _fits(split: StoredSplit, device: torch.device) -> bool:
    """On a CPU the data stays on disk, where the page cache serves it."""
    size = split.dtype.itemsize * math.prod(split.shape)
    return device.type == "cuda" and size < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]


def _to_device(split: StoredSplit, device: torch.device) -> Frames:
    resident = torch.empty(split.shape, device=device)
    for index, trajectory in enumerate(resident):
        trajectory.copy_(torch.from_numpy(split[index]))
    return resident
