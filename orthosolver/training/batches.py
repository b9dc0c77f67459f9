"""Training batches. Each depends on the seed and the step alone, so a run can resume anywhere."""

import math
from functools import lru_cache

import numpy as np
import torch
from jaxtyping import Int

from orthosolver.config import schema
from orthosolver.data.metadata.dataset import CYCLES
from orthosolver.data.prepared import StoredSplit
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.config import first_target
from orthosolver.transforms.symmetry import Augmentation
from orthosolver.utils import processes
from orthosolver.utils.devices import sent
from orthosolver.utils.shapes import Field, Frames

RESIDENT_SHARE = 0.5  # of a GPU's free memory
VALUES_PER_COPY = 2**24


class Batches:
    """Normalized windows of `frames_read` true frames and, last, the target after them."""

    def __init__(
        self, split: StoredSplit, model: Surrogate, settings: schema.Train, seed: int
    ) -> None:
        self._model, self._settings, self._seed = model, settings, seed
        self._data, self._device = model.config.data, model.device
        self._augmentation = Augmentation(settings, self._data)
        self._offsets = np.arange(-model.config.encoding.frames_read, 1)
        stored = self._data.statistics
        self._mean, self._std = model.scaling.mean.new_tensor([stored.mean, stored.std])
        flat = split.end_to_end()
        self._frames = _Rows(flat, self._device)
        self._inputs, self._forcing, self._dates = (
            None if each is None else _Rows(each, self._device)
            for each in (flat.inputs, flat.forcing, flat.dates if self._data.cycles else None)
        )
        lengths = np.asarray(flat.lengths)
        given = first_target(settings, model.config)
        # Where each run ends, counted in frames and in targets.
        self._frame_ends, self._target_ends = lengths.cumsum(), (lengths - given).clip(0).cumsum()

    def __len__(self) -> int:
        """The targets in an epoch."""
        return int(self._target_ends[-1])

    def draw(self, step: int) -> tuple[Frames, torch.Generator, Field | None]:
        """This process's part of batch `step`, from 1; the step's source of random numbers; and
        the batch's inputs, in physical units."""
        size, model = self._settings.batch_size, self._model
        share = size // processes.count()
        own = slice(processes.rank() * share, (processes.rank() + 1) * share)
        rng = np.random.default_rng([self._seed, step, 1])
        generator = torch.Generator(self._device).manual_seed(int(rng.integers(2**32)))

        targets = self._targets(step)[own, None]
        run = np.searchsorted(self._target_ends, targets, side="right")
        frame = self._frame_ends[run] - (self._target_ends[run] - targets)
        physical = self._frames.take(frame + self._offsets) * self._std + self._mean
        if self._data.inputs:
            inputs = self._inputs_of(run, frame)
            physical, conditions = self._augmentation.apply_with_inputs(physical, inputs, rng)
        else:
            physical, conditions = self._augmentation.apply(physical, rng), None
        window = model.normalize(physical)
        if self._settings.input_noise:
            window[:, :-1] = self._noisy(window[:, :-1], step, own, generator)
        return window, generator, conditions

    def frames_at(
        self,
        run: Int[np.ndarray, " batch"],
        frame: Int[np.ndarray, " batch"],
        rng: np.random.Generator | None,
    ) -> tuple[Field, Field]:
        """Single frames and their inputs, in physical units. With `rng`, a symmetry turns them."""
        both = self._frames.take(frame[:, None]) * self._std + self._mean
        if self._data.inputs:
            both = torch.cat([both, self._inputs_of(run[:, None], frame[:, None])], dim=-1)
        both = self._augmentation.apply(both, rng) if rng else both
        physical, inputs = both[:, 0].tensor_split([len(self._mean)], dim=-1)
        return physical, inputs.float()

    def _noisy(self, frames: Frames, step: int, own: slice, generator: torch.Generator) -> Frames:
        """A network that reads noisy frames learns to damp the errors of its own rollout."""
        settings, model, size = self._settings, self._model, self._settings.batch_size
        noise = torch.randn((size, *frames.shape[1:]), generator=generator, device=self._device)
        if settings.noisy_share < 1:
            counts = np.floor(np.arange((step - 1) * size, step * size + 1) * settings.noisy_share)
            noise *= sent(np.diff(counts) > 0, self._device).view(-1, *[1] * (noise.ndim - 1))
        assert isinstance(model, FieldSurrogate)  # the compact form has its noise elsewhere
        noisy = frames + noise[own] * (settings.input_noise * model.unit / model.scaling.std)
        # The model could not undo a change to an invariant.
        return model.conservation.restored(
            noisy.flatten(0, 1), frames.flatten(0, 1), model.grid
        ).view_as(frames)

    def _inputs_of(
        self, run: Int[np.ndarray, "batch 1"], frame: Int[np.ndarray, "batch 1"]
    ) -> Frames:
        """Those that change are the target frame's."""
        parts = [
            rows.take(at) for rows, at in ((self._inputs, run), (self._forcing, frame)) if rows
        ]
        if self._dates:
            grid = self._data.grid
            phases = self._dates.take(frame).view(len(frame), 1, *[1] * len(grid), -1)
            columns = [CYCLES.index(each.name) for each in self._data.cycles]
            parts += [phases[..., at : at + 1].expand(-1, 1, *grid, 1) for at in columns]
        return torch.cat(parts, dim=-1)

    def _targets(self, step: int) -> Int[np.ndarray, "batch"]:
        """Shuffled epochs, end to end, so that every batch is full."""
        size, total = self._settings.batch_size, len(self)
        places = (divmod(place, total) for place in range((step - 1) * size, step * size))
        return np.array([_shuffled(total, self._seed, epoch)[i] for epoch, i in places])


class _Rows:
    """A stored array to index from the device, and kept there if it fits."""

    def __init__(self, stored: StoredSplit, device: torch.device) -> None:
        self._stored, self._device = stored, device
        self._resident = _to_device(stored, device) if _fits(stored, device) else None

    def take(self, indices: Int[np.ndarray, "batch time"]) -> Frames:
        if self._resident is None:
            return sent(self._stored[indices], self._device)
        return self._resident[sent(indices, self._device)]


@lru_cache(maxsize=2)
def _shuffled(total: int, seed: int, epoch: int) -> Int[np.ndarray, "total"]:
    return np.random.default_rng([seed, epoch, 2]).permutation(total)


def _fits(split: StoredSplit, device: torch.device) -> bool:
    """On a CPU the data stays on disk, where the page cache serves it."""
    size = split.dtype.itemsize * math.prod(split.shape)
    return device.type == "cuda" and size < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]


def _to_device(split: StoredSplit, device: torch.device) -> Frames:
    resident = torch.empty(split.shape, device=device)
    rows = max(1, VALUES_PER_COPY // math.prod(split.shape[1:]))
    for first in range(0, len(split), rows):
        resident[first : first + rows].copy_(torch.from_numpy(split[first : first + rows]))
    return resident
