"""Read PDEBench's three HDF5 layouts, a trajectory at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from io import RawIOBase
from pathlib import Path
from typing import Literal, TypeAlias

import h5py
import numpy as np
from jaxtyping import Float

from orthosolver.support.errors import OrthoSolverError

Trajectory: TypeAlias = Float[np.ndarray, "time *space channel"]
Layout: TypeAlias = Literal["tensor", "fields", "groups"]
Selection: TypeAlias = tuple[slice, ...]  # time, then each space axis


@dataclass(frozen=True)
class Trajectories:
    """An open file. `read(index, selection)` loads only the frames and points selected."""

    layout: Layout
    count: int
    frames: int
    grid: tuple[int, ...]
    channels: tuple[str, ...]
    read: Callable[[int, Selection], Trajectory]


def open_trajectories(path: Path) -> AbstractContextManager[Trajectories]:
    if not path.is_file():
        raise OrthoSolverError(f"{path}: no such file")
    return read_layout(path, str(path))


@contextmanager
def read_layout(source: Path | RawIOBase, place: str) -> Iterator[Trajectories]:
    """`place` names the source in messages."""
    with ExitStack() as stack:
        try:
            trajectories = _recognize(stack.enter_context(h5py.File(source, "r")))
        except (OSError, RuntimeError) as error:  # h5py raises either for damaged metadata
            raise OrthoSolverError(f"{place}: not a whole HDF5 file ({error})") from None
        yield trajectories


def _recognize(file: h5py.File) -> Trajectories:
    if "tensor" in file:
        return _from_arrays(file, "tensor", {"u": "tensor"})
    if "density" in file or "Vx" in file:
        fields = ("density", "pressure", *("Vx", "Vy", "Vz")[: _dimensions(file, "density")])
        return _from_arrays(file, "fields", {name: name for name in fields})
    if any(name.isdecimal() for name in file):
        return _from_groups(file)
    raise OrthoSolverError(
        f"{file.filename}: not a PDEBench layout. Expected `tensor`, or `density`, `pressure` and "
        f"`Vx`, or groups `0000`, `0001`, ...; found {list(file)[:8]}"
    )


def _from_arrays(file: h5py.File, layout: Layout, names: dict[str, str]) -> Trajectories:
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
    return Trajectories(layout, math.prod(leading), frames, tuple(grid), tuple(names), read)


def _from_groups(file: h5py.File) -> Trajectories:
    """The `groups` layout: a numbered group for each trajectory, with (time, *space, channel)."""
    groups = sorted((name for name in file if name.isdecimal()), key=int)
    for number, name in enumerate(groups, start=int(groups[0])):
        if int(name) != number:
            raise OrthoSolverError(f"{file.filename}: trajectory group {number:04} is missing")
    first = _array(file, f"{groups[0]}/data")
    shape = first.shape
    if not 3 <= len(shape) <= 5:
        raise OrthoSolverError(
            f"{file.filename}: {groups[0]}/data has shape {shape}; expected time, one to three "
            "space axes and channel"
        )

    def read(index: int, selection: Selection) -> Trajectory:
        # Checked only now: in a remote file, each array that is opened costs several requests.
        array = _array(file, f"{groups[index]}/data")
        _common_shape(file, [first, array])
        return _read(array, selection)

    channels = ("u", "v")[: shape[-1]] if shape[-1] <= 2 else _numbered(shape[-1])
    return Trajectories("groups", len(groups), shape[0], shape[1:-1], channels, read)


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
