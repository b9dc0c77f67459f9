"""Write HDF5 in a layout of PDEBench or as plain arrays, a block of frames at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import h5py
import numpy as np
from jaxtyping import Float

from orthosolver.data.io import FileLayout
from orthosolver.utils.files import atomic

Block: TypeAlias = Float[np.ndarray, "trajectory time *space channel"]
Write: TypeAlias = Callable[[int, int, Block], None]  # the first trajectory, the first frame


@contextmanager
def new_hdf5(path: Path, track_order: bool = False) -> Iterator[h5py.File]:
    """Written atomically. HDF5's own driver and cache would report a full disk late, while
    closing, and Python's file raises at the write that fails."""
    with (
        atomic(path) as draft,
        draft.open("w+b") as stream,
        h5py.File(stream, "w", rdcc_nbytes=0, track_order=track_order) as file,
    ):
        yield file


def writer(
    file: h5py.File,
    layout: FileLayout,
    channels: tuple[str, ...],
    shape: tuple[int, ...],
    *,
    sparse: bool = False,
) -> Write:
    """`shape` is (trajectory, time, *space). In a `sparse` file, what is not written takes no
    room and reads as NaN."""
    count, frames, *grid = shape
    if layout == "groups":
        return _groups_writer(file, count, (frames, *grid, len(channels)))
    storage: dict[str, Any] = {"chunks": (1, 1, *grid), "fillvalue": np.nan} if sparse else {}
    names = ("tensor",) if layout == "tensor" else channels
    arrays = [file.create_dataset(name, shape, np.float32, **storage) for name in names]
    for array in arrays if layout == "plain" else ():
        for axis, label in zip(array.dims, ("sample", "time", *"xyz"), strict=False):
            axis.label = label

    def write(trajectory: int, frame: int, block: Block) -> None:
        where = np.s_[trajectory : trajectory + len(block), frame : frame + block.shape[1]]
        for channel, array in enumerate(arrays):
            array[where] = block[..., channel]

    return write


def _groups_writer(file: h5py.File, count: int, shape: tuple[int, ...]) -> Write:
    for index in range(count):
        file.create_dataset(
            f"{index:04}/data",
            shape,
            np.float32,
            chunks=(1, *shape[1:]),
            compression="lzf",
            fillvalue=np.nan,
        )

    def write(trajectory: int, frame: int, block: Block) -> None:
        for index, values in enumerate(block, start=trajectory):
            file[f"{index:04}/data"][frame : frame + len(values)] = values

    return write


def write_parameters(file: h5py.File, parameters: Mapping[str, Sequence[float]]) -> None:
    for name, values in parameters.items():
        file.create_dataset(name, data=np.array(values, float)).dims[0].label = "sample"


def write_coordinates(
    file: h5py.File,
    layout: FileLayout,
    axes: list[Float[np.ndarray, "points"]],
    frames: int,
    frame_interval: float,
) -> None:
    coordinates = dict(zip("xyz", axes, strict=False))
    if layout == "groups":
        coordinates["t"] = frame_interval * np.arange(frames)
        places = [f"{group}/grid/{{}}" for group in file]
    elif layout == "plain":
        coordinates["time"], places = frame_interval * np.arange(frames), ["{}"]
    else:
        coordinates["t"] = frame_interval * np.arange(frames + 1)  # PDEBench's has one too many
        places = ["{}-coordinate"]
    for place in places:
        for name, values in coordinates.items():
            file[place.format(name)] = values.astype(np.float32)
