"""Split a file, and normalize it with the statistics of its training trajectories."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from orthosolver.config.by_dataset import for_dataset
from orthosolver.config.schema import Data, Size
from orthosolver.data.readers import Trajectory, open_trajectories
from orthosolver.data.split import split_trajectories, stride_for
from orthosolver.data.window import Window
from orthosolver.prepared import Description, measure, write_prepared
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.progress import progress

MOST_POINTS_PER_AXIS = 2**24
MOST_VALUES_PER_TRAJECTORY = 2**28
LARGEST_MAGNITUDE = 1e15  # the losses sum squares in float32


def prepare(
    path: Path, folder: Path, *, name: str, origin: str, periodic: bool, data: Data, size: Size
) -> None:
    """Stream `path` into `folder`, with one trajectory in memory at a time."""
    with open_trajectories(path) as file:
        dimensions = len(file.grid)
        frames = Window.of(data, name, dimensions).frames(file.frames, path)
        strides = _strides(path, file.grid, name, periodic, data, size)
        grid = tuple(math.ceil(n / stride) for n, stride in zip(file.grid, strides, strict=True))
        _check_size(path, len(frames) * math.prod(grid) * len(file.channels))
        in_time = slice(frames.start, frames.stop, frames.step)
        selection = (in_time, *(slice(None, None, stride) for stride in strides))
        at_most = for_dataset(size.trajectories, name, dimensions)
        parts = split_trajectories(file.count, data.split, at_most, path)

        with progress(
            f"preprocess {name}", len(parts["train"]) + sum(map(len, parts.values()))
        ) as bar:

            def read(part: str) -> Iterator[Trajectory]:
                for index in parts[part]:
                    trajectory = file.read(index, selection)
                    place = f"{path}: trajectory {index}"
                    check_values(trajectory, frames, data.frames_in, file.channels, place)
                    yield trajectory
                    bar.update()

            description = Description(
                origin=origin,
                channels=file.channels,
                grid=grid,
                strides=strides,
                periodic=(periodic,) * dimensions,
                frames_in=data.frames_in,
                frames_out=len(frames) - data.frames_in,
                trajectories={part: len(indices) for part, indices in parts.items()},
                statistics=measure(read("train"), data.frames_in),
                first_frame=frames.start,
                time_stride=frames.step,
            )
            write_prepared(folder, description, read)


def _strides(
    path: Path, grid: tuple[int, ...], name: str, periodic: bool, data: Data, size: Size
) -> tuple[int, ...]:
    if max(grid) > MOST_POINTS_PER_AXIS:
        raise OrthoSolverError(
            f"{path}: grid {grid} is past the limit of {MOST_POINTS_PER_AXIS:,} points an axis"
        )
    if data.space_stride is None:
        return tuple(stride_for(n, for_dataset(size.points, name, len(grid))) for n in grid)
    stride = for_dataset(data.space_stride, name, len(grid))
    if stride > 1 and stride >= min(grid):
        raise OrthoSolverError(
            f"{path}: data.space_stride {stride} leaves one point on an axis of the grid {grid}"
        )
    if periodic and any(points % stride for points in grid):
        raise OrthoSolverError(
            f"{path}: data.space_stride {stride} does not divide the periodic grid {grid}, so it "
            "would leave an uneven gap where an axis wraps"
        )
    return (stride,) * len(grid)


def _check_size(path: Path, values: int) -> None:
    if values > MOST_VALUES_PER_TRAJECTORY:
        raise OrthoSolverError(
            f"{path}: a trajectory would have {values:,} values, past the limit of "
            f"{MOST_VALUES_PER_TRAJECTORY:,}; lower the profile's size.points, or raise a stride"
        )


def check_values(
    trajectory: Trajectory, frames: range, frames_in: int, channels: tuple[str, ...], place: str
) -> None:
    """Messages number the frames as the file does."""
    peaks = np.abs(trajectory).reshape(len(frames), -1).max(axis=1)
    for frame, values, peak in zip(frames, trajectory, peaks.tolist(), strict=True):
        if peak == 0 and frame >= frames[frames_in]:
            raise OrthoSolverError(
                f"{place}, frame {frame} is zero everywhere, so its relative error is undefined"
            )
        if peak <= LARGEST_MAGNITUDE:
            continue
        channel = channels[np.abs(values).argmax() % len(channels)]
        if not math.isfinite(peak):
            raise OrthoSolverError(
                f"{place}, frame {frame} has NaN or infinite values in {channel}"
            )
        raise OrthoSolverError(
            f"{place}, frame {frame} reaches {peak:.3g} in {channel}, past the limit of "
            f"{LARGEST_MAGNITUDE:g}; use larger units"
        )
