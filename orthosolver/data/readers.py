"""Read PDEBench's three HDF5 layouts, a trajectory at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np
from jaxtyping import Float

from orthosolver.support.errors import OrthoSolverError

Trajectory: TypeAlias = Float[np.ndarray, "time *space channel"]
Selection: TypeAlias = tuple[slice, ...]  # time, then each space axis


@dataclass(frozen=True)
class Trajectories:
    """An open file. `read(index, selection)` loads only the frames and points selected."""

    count: int
    frames: int
    grid: tuple[int, ...]
    channels: tuple[str, ...]
    read: Callable[[int, Selection], Trajectory]


@contextmanager
def open_trajectories(path: Path) -> Iterator[Trajectories]:
    if not path.is_file():
        raise OrthoSolverError(f"{path}: no such file")
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise OrthoSolverError(f"{path}: not a whole HDF5 file ({error})") from None
    with file:
        if "tensor" in file:
            yield _from_arrays(file, {"u": "tensor"})
        elif "density" in file or "Vx" in file:
            velocities = ("Vx", "Vy", "Vz")[: _dimensions(file, "density")]
            yield _from_arrays(file, {name: name for name in ("density", "pressure", *velocities)})
        elif any(name.isdecimal() for name in file):
            yield _from_groups(file)
        else:
            raise OrthoSolverError(
                f"{path}: not a PDEBench layout. Expected `tensor`, or `density`, `pressure` and "
                f"`Vx`, or groups `0000`, `0001`, ...; found {list(file)[:8]}"
            )


def _from_arrays(file: h5py.File, names: dict[str, str]) -> Trajectories:
    """The `tensor` and `fields` layouts: an array (trajectory, time, *space) for each channel."""
    arrays = [_array(file, name) for name in names.values()]
    shape, dimensions = _common_shape(file, arrays), _dimensions(file, arrays[0].name)
    # PDEBench's generators split the trajectories over devices, along one more leading axis.
    leading = shape[: -dimensions - 1]
    if not (1 <= dimensions <= 3 and len(leading) in (1, 2)):
        raise OrthoSolverError(
            f"{file.filename}: {arrays[0].name} has shape {shape}; expected (trajectory, time) and "
            "one to three space axes, each with its `x-`, `y-` or `z-coordinate`"
        )

    def read(index: int, selection: Selection) -> Trajectory:
        where = (*np.unravel_index(index, leading), *selection)
        return np.stack([_read(array, where) for array in arrays], axis=-1)

    frames, *grid = shape[len(leading) :]
    return Trajectories(math.prod(leading), frames, tuple(grid), tuple(names), read)


def _from_groups(file: h5py.File) -> Trajectories:
    """The `groups` layout: a numbered group for each trajectory, with (time, *space, channel)."""
    groups = sorted((name for name in file if name.isdecimal()), key=int)
    for number, name in enumerate(groups, start=int(groups[0])):
        if int(name) != number:
            raise OrthoSolverError(f"{file.filename}: trajectory group {number:04} is missing")
    # Each array is closed again at once, since thousands of open ones would fill the memory.
    shape = _common_shape(file, (_array(file, f"{name}/data") for name in groups))
    if not 3 <= len(shape) <= 5:
        raise OrthoSolverError(
            f"{file.filename}: {groups[0]}/data has shape {shape}; expected time, one to three "
            "space axes and channel"
        )

    def read(index: int, selection: Selection) -> Trajectory:
        return _read(file[groups[index]]["data"], selection)

    channels = ("u", "v")[: shape[-1]] if shape[-1] <= 2 else _numbered(shape[-1])
    return Trajectories(len(groups), shape[0], shape[1:-1], channels, read)


def _numbered(channels: int) -> tuple[str, ...]:
    return tuple(f"u{number}" for number in range(channels))


def _dimensions(file: h5py.File, name: str) -> int:
    """The coordinates tell a space axis from an extra leading one. Without them, there is none."""
    listed = sum(np.size(file.get(f"{axis}-coordinate", 0)) > 1 for axis in "xyz")
    return int(listed or _array(file, name).ndim - 2)


def _array(file: h5py.File, name: str) -> h5py.Dataset:
    array = file.get(name)
    if not isinstance(array, h5py.Dataset):
        raise OrthoSolverError(f"{file.filename}: the array `{name}` is missing")
    if array.dtype.kind not in "fiu" or not array.size:
        raise OrthoSolverError(
            f"{file.filename}: `{name}` must hold real numbers, but has type {array.dtype} and "
            f"shape {array.shape}"
        )
    return array


def _common_shape(file: h5py.File, arrays: Iterable[h5py.Dataset]) -> tuple[int, ...]:
    shapes = {array.shape: array.name for array in arrays}
    if len(shapes) > 1:
        found = ", ".join(f"{name} is {shape}" for shape, name in list(shapes.items())[:3])
        raise OrthoSolverError(f"{file.filename}: arrays differ in shape: {found}")
    return tuple(next(iter(shapes)))


def _read(array: h5py.Dataset, where: tuple[object, ...]) -> np.ndarray:
    try:
        return np.asarray(array[where], dtype=np.float64)
    except OSError as error:
        raise OrthoSolverError(
            f"{array.file.filename}: {array.name} is damaged ({error})"
        ) from None
