"""Split a file, and normalize it with the statistics of its training trajectories."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from orthosolver.config.schema import Data, Size, for_dataset
from orthosolver.data.readers import Trajectories, Trajectory, open_trajectories
from orthosolver.data.split import split_trajectories, stride_for
from orthosolver.prepared import Description, Statistics, write_prepared
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.progress import progress

MOST_POINTS_PER_AXIS = 2**24
MOST_VALUES_PER_TRAJECTORY = 2**28
LARGEST_MAGNITUDE = 1e15  # the losses sum squares in float32


def prepare(
    path: Path, folder: Path, *, name: str, origin: str, periodic: bool, data: Data, size: Size
) -> None:
    """Stream `path` into `folder`, with one trajectory in memory at a time."""
    frames = data.frames_in + data.frames_out
    with open_trajectories(path) as file:
        dimensions = len(file.grid)
        strides = _strides(path, file, frames, for_dataset(size.points, name, dimensions))
        selection = (slice(frames), *(slice(None, None, stride) for stride in strides))
        at_most = for_dataset(size.trajectories, name, dimensions)
        parts = split_trajectories(file.count, data.split, at_most)
        if not parts["train"]:
            raise OrthoSolverError(
                f"{path}: {min(file.count, at_most)} trajectories are too few to split in three "
                f"(the file has {file.count}; size.trajectories allows {at_most})"
            )

        with progress(
            f"preprocess {name}", len(parts["train"]) + sum(map(len, parts.values()))
        ) as bar:

            def read(part: str) -> Iterator[Trajectory]:
                for index in parts[part]:
                    trajectory = file.read(index, selection)
                    _check_values(trajectory, data.frames_in, f"{path}: trajectory {index}")
                    yield trajectory
                    bar.update()

            description = Description(
                origin=origin,
                channels=file.channels,
                grid=tuple(n // stride for n, stride in zip(file.grid, strides, strict=True)),
                strides=strides,
                periodic=(periodic,) * dimensions,
                frames_in=data.frames_in,
                frames_out=data.frames_out,
                trajectories={part: len(indices) for part, indices in parts.items()},
                statistics=measure(read("train"), data.frames_in),
            )
            write_prepared(folder, description, read)


def measure(trajectories: Iterable[Trajectory], frames_in: int) -> Statistics:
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


def _strides(path: Path, file: Trajectories, frames: int, points: int) -> tuple[int, ...]:
    if file.frames < frames:
        raise OrthoSolverError(
            f"{path}: has {file.frames} frames, but data.frames_in + frames_out is {frames}"
        )
    if max(file.grid) > MOST_POINTS_PER_AXIS:
        raise OrthoSolverError(
            f"{path}: grid {file.grid} is past the limit of {MOST_POINTS_PER_AXIS:,} points an axis"
        )
    strides = tuple(stride_for(length, points) for length in file.grid)
    values = frames * len(file.channels) * math.prod(file.grid) // math.prod(strides)
    if values > MOST_VALUES_PER_TRAJECTORY:
        raise OrthoSolverError(
            f"{path}: a trajectory would have {values:,} values, past the limit of "
            f"{MOST_VALUES_PER_TRAJECTORY:,}; lower the profile's size.points"
        )
    return strides


def _check_values(trajectory: Trajectory, frames_in: int, place: str) -> None:
    peaks = np.abs(trajectory).reshape(len(trajectory), -1).max(axis=1)
    for frame, peak in enumerate(peaks):
        if not np.isfinite(peak):
            raise OrthoSolverError(f"{place}, frame {frame} has NaN or infinite values")
        if peak > LARGEST_MAGNITUDE:
            raise OrthoSolverError(
                f"{place}, frame {frame} reaches {peak:.3g}, past the limit of "
                f"{LARGEST_MAGNITUDE:g}; use larger units"
            )
        if peak == 0 and frame >= frames_in:
            raise OrthoSolverError(
                f"{place}, frame {frame} is zero everywhere, so its relative error is undefined"
            )
