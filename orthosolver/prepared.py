"""The stored form of prepared data: a description, and a normalized array for each split."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from orthosolver.config.parse import parse
from orthosolver.support.errors import OrthoSolverError, SettingError, suggest
from orthosolver.support.files import atomic_folder, read_record, require_space, write_record

FORMAT_VERSION = 2
DESCRIPTION = "description.json"


@dataclass(frozen=True)
class Statistics:
    """One value for each channel, in physical units, from the training split."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    step: tuple[float, ...]  # the RMS change from one frame to the next


@dataclass(frozen=True)
class Description:
    origin: str
    channels: tuple[str, ...]
    grid: tuple[int, ...]
    strides: tuple[int, ...]
    periodic: tuple[bool, ...]
    frames_in: int
    frames_out: int
    trajectories: dict[str, int]
    statistics: Statistics
    # Version 1 has neither, and always meant these.
    first_frame: int = 0
    time_stride: int = 1

    def shape(self, split: str) -> tuple[int, ...]:
        frames = self.frames_in + self.frames_out
        return (self.trajectories[split], frames, *self.grid, len(self.channels))

    def channel_indices(self, names: Sequence[str], key: str) -> list[int]:
        """Where the channels are that the setting `key` names."""
        for name in names:
            if name not in self.channels:
                raise SettingError(
                    key, f"no channel is named {name}; {suggest(name, self.channels)}"
                )
        return [self.channels.index(name) for name in names]


def measure(
    trajectories: Iterable[Float[np.ndarray, "time *space channel"]], frames_in: int
) -> Statistics:
    """Per channel: mean, standard deviation, and RMS change into each predicted frame."""
    moments = []
    for trajectory in trajectories:
        axes = tuple(range(trajectory.ndim - 1))
        change = np.diff(trajectory[frames_in - 1 :], axis=0)
        moments.append([trajectory.mean(axes), trajectory.var(axes), np.square(change).mean(axes)])
    means, variances, changes = np.stack(moments, axis=1)
    mean, std = means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    # A constant channel's deviation is only rounding, which must not be magnified.
    std = np.where(std > 1e-12 * np.abs(mean), std, 1.0)
    step = np.maximum(np.sqrt(changes.mean(axis=0)), 1e-6 * std)
    return Statistics(*(tuple(values.tolist()) for values in (mean, std, step)))


def write_prepared(
    folder: Path,
    description: Description,
    read: Callable[[str], Iterable[Float[np.ndarray, "time *space channel"]]],
) -> None:
    """Normalize and store the physical trajectories that `read(split)` yields."""
    mean, std = description.statistics.mean, description.statistics.std
    require_space(
        folder, sum(4 * math.prod(description.shape(s)) for s in description.trajectories)
    )
    with atomic_folder(folder) as draft:
        write_record(draft / DESCRIPTION, FORMAT_VERSION, asdict(description))
        for split in description.trajectories:
            with (draft / f"{split}.npy").open("wb") as file:
                header = {"descr": "<f4", "fortran_order": False, "shape": description.shape(split)}
                np.lib.format.write_array_header_1_0(file, header)
                for trajectory in read(split):
                    file.write(((trajectory - mean) / std).astype("<f4").tobytes())


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION
    try:
        return parse(Description, read_record(path, FORMAT_VERSION))
    except SettingError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None


@dataclass(frozen=True)
class StoredSplit:
    """Normalized (trajectory, time, *space, channel) on disk. Index it as an array, for a copy."""

    path: Path
    dtype: np.dtype[np.float32]
    offset: int
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, where: Any) -> Float[np.ndarray, "..."]:
        # Mapped anew each time, since every page that a lasting map touched would stay resident.
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[where])


def read_split(folder: Path, split: str) -> StoredSplit:
    path = folder / f"{split}.npy"
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
    return StoredSplit(path, mapped.dtype, mapped.offset, mapped.shape)
