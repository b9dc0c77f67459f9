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

FORMAT_VERSION = 3
DESCRIPTION = "description.json"


@dataclass(frozen=True)
class Statistics:
    """One value for each channel, in physical units, from the training split."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    step: tuple[float, ...]  # the RMS change from one frame to the next


@dataclass(frozen=True)
class Input:
    """A number or a field that is given for each trajectory, as it was in the training split."""

    name: str
    is_parameter: bool  # one number, and not a static field
    low: float
    high: float
    logarithmic: bool
    # Of the logarithm, if that is what a network reads. A deviation of 0 marks a constant.
    mean: float
    std: float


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
    # From version 3.
    inputs: tuple[Input, ...] = ()
    gap: int | None = None  # between the splits, in the source's frames, if they are in time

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
    read_inputs: Callable[[str], Iterable[Float[np.ndarray, "*space input"]]],
) -> None:
    """Normalize and store the trajectories that `read(split)` yields, and store their inputs."""
    mean, std = description.statistics.mean, description.statistics.std
    arrays: dict[str, tuple[tuple[int, ...], Iterable[np.ndarray]]] = {}
    for split, count in description.trajectories.items():
        arrays[split] = (description.shape(split), ((each - mean) / std for each in read(split)))
        if description.inputs:
            shape = (count, *description.grid, len(description.inputs))
            arrays[f"{split}_inputs"] = (shape, read_inputs(split))
    require_space(folder, sum(4 * math.prod(shape) for shape, _ in arrays.values()))
    with atomic_folder(folder) as draft:
        write_record(draft / DESCRIPTION, FORMAT_VERSION, asdict(description))
        for name, (shape, rows) in arrays.items():
            with (draft / f"{name}.npy").open("wb") as file:
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(row.astype("<f4").tobytes() for row in rows)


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
    inputs: "StoredSplit | None" = None  # (trajectory, *space, input), in physical units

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
    has_inputs = (folder / f"{split}_inputs.npy").exists()
    inputs = read_split(folder, f"{split}_inputs") if has_inputs else None
    return StoredSplit(path, mapped.dtype, mapped.offset, mapped.shape, inputs)
