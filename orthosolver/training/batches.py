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
from orthosolver.support.shapes import Field, Frames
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
        self._frames = _Rows(split, self._device)
        self._inputs = None if split.inputs is None else _Rows(split.inputs, self._device)

    def draw(self, step: int) -> tuple[Frames, torch.Generator, Field | None]:
        """This process's part of batch `step`, from 1; the step's source of random numbers; and
        the batch's inputs, in physical units."""
        size, model = self._settings.batch_size, self._model
        share = size // processes.count()
        own = slice(processes.rank() * share, (processes.rank() + 1) * share)
        rng = np.random.default_rng([self._seed, step, 1])
        generator = torch.Generator(self._device).manual_seed(int(rng.integers(2**32)))

        trajectory, target = np.divmod(self._targets(step)[own, None], self._data.frames_out)
        physical = self._frames.take(trajectory, target + self._offsets) * self._std + self._mean
        if self._inputs is None:
            physical, conditions = self._symmetries.apply(physical, rng), None
        else:
            inputs = self._inputs.take(trajectory)
            physical, conditions = self._symmetries.apply_with_inputs(physical, inputs, rng)
        window = model.normalize(physical)
        if self._settings.input_noise:
            # A network that reads noisy frames learns to damp the errors of its own rollout.
            shape = (size, *window[0, :-1].shape)
            noise = torch.randn(shape, generator=generator, device=self._device)[own]
            window[:, :-1] += noise * (self._settings.input_noise * model.step / model.std)
        return window, generator, conditions

    def _targets(self, step: int) -> Int[np.ndarray, "batch"]:
        """Shuffled epochs, end to end, so that every batch is full."""
        size, total = self._settings.batch_size, len(self._split) * self._data.frames_out
        places = (divmod(place, total) for place in range((step - 1) * size, step * size))
        return np.array([_shuffled(total, self._seed, epoch)[i] for epoch, i in places])


class _Rows:
    """A stored array to index from the device, and kept there if it fits."""

    def __init__(self, stored: StoredSplit, device: torch.device) -> None:
        self._stored, self._device = stored, device
        self._resident = _to_device(stored, device) if _fits(stored, device) else None

    def take(self, *indices: Int[np.ndarray, "batch time"]) -> Frames:
        if self._resident is None:
            return self._send(self._stored[indices])
        return self._resident[tuple(map(self._send, indices))]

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
