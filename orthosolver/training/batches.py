"""Training batches. Each depends on the seed and the step alone, so a run can resume anywhere."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from orthosolver.config import schema
from orthosolver.data.metadata.dataset import CYCLES
from orthosolver.data.prepared import StoredSplit
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.config import first_target
from orthosolver.training.tiles import Places, Tiling
from orthosolver.transforms.symmetry import Augmentation, GroupAction, turned_vectors
from orthosolver.utils import processes
from orthosolver.utils.devices import sent
from orthosolver.utils.shapes import Field, Frames

RESIDENT_SHARE = 0.5  # of a GPU's free memory
VALUES_PER_COPY = 2**24

CANDIDATES, PROBES = 16, 32  # for each sample that is drawn by its change, and points of each
LEAST_CHANGE = 0.05  # of the usual one, so that a state at rest is still drawn now and then


class Batch(NamedTuple):
    window: Frames  # normalized: the `frames_read` true frames and, last, the target after them
    conditions: Field | None = None  # the inputs, in physical units
    seed: int = 0  # below 2**32, for the step's other random numbers
    places: Sequence[Int[Tensor, "batch *space"]] = ()  # of a batch of tiles
    inside: Bool[Tensor, "batch *space 1"] | None = None  # neither in a halo nor in a gap


class Batches:
    def __init__(
        self,
        split: StoredSplit,
        model: Surrogate,
        settings: schema.Train,
        seed: int,
        tiling: Tiling | None = None,
    ) -> None:
        self._model, self._settings, self._seed, self._tiling = model, settings, seed, tiling
        self._data, self._device = model.config.data, model.device
        self._augmentation = Augmentation(settings, self._data)
        self._offsets = np.arange(-model.config.encoding.frames_read, 1)
        stored = self._data.statistics
        self._mean, self._std = model.scaling.mean.new_tensor([stored.mean, stored.std])
        self._flat = flat = split.end_to_end()
        self._frames = _Rows(flat, self._device)
        self._recorded, self._inputs, self._forcing, self._dates = (
            None if each is None else _Rows(each, self._device)
            for each in (
                flat.recorded,
                flat.inputs,
                flat.forcing,
                flat.dates if self._data.cycles else None,
            )
        )
        lengths = np.asarray(flat.lengths)
        given = first_target(settings, model.config)
        # Where each run ends, counted in frames and in targets.
        self._frame_ends, self._target_ends = lengths.cumsum(), (lengths - given).clip(0).cumsum()

    def __len__(self) -> int:
        """The targets in an epoch."""
        return int(self._target_ends[-1])

    def draw(self, step: int) -> Batch:
        """This process's part of batch `step`, from 1."""
        share = self._settings.batch_size // processes.count()
        own = slice(processes.rank() * share, (processes.rank() + 1) * share)
        rng = np.random.default_rng([self._seed, step, 1])
        seed, action = int(rng.integers(2**32)), self._augmentation.drawn(rng)
        targets, centres = (each[own] for each in self._chosen(step, action, rng))
        run, frame = self._located(targets[:, None])
        places, inside = self._tiling.around(centres) if self._tiling else ([], None)
        physical, inputs = self._read(run, frame, self._offsets, action, places)
        window = self._model.normalize(physical)
        if self._settings.input_noise:
            window[:, :-1] = self._noisy(window[:, :-1], step, own, seed)
        on_device = [sent(each, self._device) for each in places]
        counted = None if inside is None else sent(inside[..., None], self._device)
        if self._recorded:
            known = self._known(self._recorded, frame, window[:, -1], action, places)
            counted = known if counted is None else counted & known
        return Batch(window, inputs if self._data.inputs else None, seed, on_device, counted)

    def frames_at(
        self,
        run: Int[np.ndarray, " batch"],
        frame: Int[np.ndarray, " batch"],
        rng: np.random.Generator | None,
    ) -> tuple[Field, Field]:
        """Single frames and their inputs, in physical units. With `rng`, a symmetry turns them."""
        action = self._augmentation.drawn(rng)
        physical, inputs = self._read(run[:, None], frame[:, None], self._offsets[-1:], action, [])
        return physical[:, 0], inputs.float()

    def _chosen(
        self, step: int, action: GroupAction, rng: np.random.Generator
    ) -> tuple[Int[np.ndarray, " batch"], Int[np.ndarray, "batch axis"]]:
        """Each sample's target, and a point for its tile to lie around."""
        size, grid, focus = self._settings.batch_size, self._data.grid, self._settings.focus
        if not focus:
            return self._in_epochs(step), rng.integers(grid, size=(size, len(grid)))
        targets = rng.integers(len(self), size=(size, CANDIDATES))
        centres = rng.integers(grid, size=(size, CANDIDATES, len(grid)))
        weights = (self._changes(targets, centres, action, rng) + LEAST_CHANGE) ** focus
        picked = np.arange(size), (rng.exponential(size=weights.shape) / weights).argmin(axis=1)
        return targets[picked], centres[picked]

    def _changes(
        self,
        targets: Int[np.ndarray, "*batch"],
        centres: Int[np.ndarray, "*batch axis"],
        action: GroupAction,
        rng: np.random.Generator,
    ) -> Float[np.ndarray, "*batch"]:
        """The RMS change into each target at a few points of its tile, over the usual change."""
        grid, scales, tiling = self._data.grid, self._data.statistics, self._tiling
        sides = (
            np.subtract(tiling.sides, np.multiply(2, tiling.halos)) if tiling else np.array(grid)
        )
        points = centres[..., None, :] + rng.integers(sides, size=(PROBES, len(grid))) - sides // 2
        wraps = np.array(self._data.periodic) | (sides == grid)
        points = np.where(wraps, points % grid, points.clip(0, np.subtract(grid, 1)))
        frames = np.add.outer((-1, 0), self._located(targets)[1])[..., None]
        before, after = self._flat[frames, *action.sources([*np.moveaxis(points, -1, 0)], grid)]
        changes = np.nan_to_num(after - before) * np.divide(scales.std, scales.step)
        return np.sqrt(np.square(changes).mean(axis=(-2, -1)))  # type: ignore[no-any-return]

    def _in_epochs(self, step: int) -> Int[np.ndarray, "batch"]:
        """Shuffled epochs, end to end, so that every batch is full."""
        size, total = self._settings.batch_size, len(self)
        places = (divmod(place, total) for place in range((step - 1) * size, step * size))
        return np.array([_shuffled(total, self._seed, epoch)[i] for epoch, i in places])

    def _located(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their runs, and their frames among all."""
        run = np.searchsorted(self._target_ends, targets, side="right")
        return run, self._frame_ends[run] - (self._target_ends[run] - targets)

    def _read(
        self,
        run: Int[np.ndarray, "batch 1"],
        frame: Int[np.ndarray, "batch 1"],
        offsets: Int[np.ndarray, " time"],
        action: GroupAction,
        places: Places,
    ) -> tuple[Frames, Field]:
        """The frames and the inputs in physical units, after the `action`, and at any `places`.
        Inputs that change are those of `frame`."""
        sources = action.sources(places, self._data.grid) if places else []
        both = self._frames.take(frame + offsets, sources) * self._std + self._mean
        stored = ((self._inputs, run), (self._forcing, frame))
        inputs = [rows.take(at, sources) for rows, at in stored if rows]
        if self._dates:
            phases = self._dates.take(frame).view(len(frame), 1, *[1] * len(self._data.grid), -1)
            columns = [CYCLES.index(each.name) for each in self._data.cycles]
            inputs += [phases[..., at : at + 1] for at in columns]
        if inputs:
            both = torch.cat([both, *(each.expand(*both.shape[:-1], -1) for each in inputs)], -1)
        vectors = self._augmentation.vectors
        if places:
            both = turned_vectors(both, vectors, action.order, action.mirrored)
        else:
            both = action.of(both, vectors)
        physical, beside = both.tensor_split([len(self._mean)], dim=-1)
        return physical, beside[:, 0]

    def _known(
        self,
        recorded: "_Rows",
        frame: np.ndarray,
        target: Field,
        action: GroupAction,
        places: Places,
    ) -> Bool[Tensor, "batch *space 1"]:
        """Where the target and the frame before it were both recorded, or are masked."""
        sources = action.sources(places, self._data.grid) if places else []
        missing = recorded.take(frame + self._offsets[-2:], sources).isnan().float()
        missing = missing if places else action.of(missing, ())
        return (missing.amax(dim=1) <= target.isnan()).all(dim=-1, keepdim=True)

    def _noisy(self, frames: Frames, step: int, own: slice, seed: int) -> Frames:
        """A network that reads noisy frames learns to damp the errors of its own rollout."""
        settings, model, size = self._settings, self._model, self._settings.batch_size
        counts = np.floor(np.arange((step - 1) * size, step * size + 1) * settings.noisy_share)
        if not (is_noisy := np.diff(counts) > 0).any():
            return frames
        generator = torch.Generator(self._device).manual_seed(seed)
        noise = torch.randn((size, *frames.shape[1:]), generator=generator, device=self._device)
        noise *= sent(is_noisy, self._device).view(-1, *[1] * (noise.ndim - 1))
        assert isinstance(model, FieldSurrogate)  # the compact form has its noise elsewhere
        noisy = frames + noise[own] * (settings.input_noise * model.unit / model.scaling.std)
        # The model could not undo a change to an invariant.
        return model.conservation.restored(
            noisy.flatten(0, 1), frames.flatten(0, 1), model.grid
        ).view_as(frames)


class _Rows:
    """A stored array to index from the device, and kept there if it fits."""

    def __init__(self, stored: StoredSplit, device: torch.device) -> None:
        self._stored, self._device = stored, device
        self._resident = _to_device(stored, device) if _fits(stored, device) else None

    def take(
        self, rows: Int[np.ndarray, "batch time"], places: Sequence[np.ndarray] = ()
    ) -> Frames:
        where = (rows[..., *[None] * len(places)], *(each[:, None] for each in places))
        if self._resident is None:
            return sent(self._stored[where], self._device)
        return self._resident[tuple(sent(each, self._device) for each in where)]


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
