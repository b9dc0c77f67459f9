"""The stored form of prepared data: a description, and a normalized array for each split."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from orthosolver.config.parse import SettingError, parse
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import atomic_folder, read_record, write_record

FORMAT_VERSION = 1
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

    def shape(self, split: str) -> tuple[int, ...]:
        frames = self.frames_in + self.frames_out
        return (self.trajectories[split], frames, *self.grid, len(self.channels))


def write_prepared(
    folder: Path,
    description: Description,
    read: Callable[[str], Iterable[Float[np.ndarray, "time *space channel"]]],
) -> None:
    """Normalize and store the physical trajectories that `read(split)` yields."""
    mean, std = description.statistics.mean, description.statistics.std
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


def read_split(folder: Path, split: str) -> Float[np.ndarray, "trajectory time *space channel"]:
    """Normalized trajectories, mapped from disk."""
    path = folder / f"{split}.npy"
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise OrthoSolverError(f"{path}: damaged ({error})") from None
