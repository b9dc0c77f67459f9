"""Split a dataset, and normalize it with the statistics of its training trajectories."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from orthosolver.config.by_dataset import for_dataset
from orthosolver.config.schema import Data, LocalFile, Size
from orthosolver.data import values
from orthosolver.data.inputs import measure_inputs
from orthosolver.data.pieces import all_pieces, rule_for, split_pieces
from orthosolver.data.readers import Trajectories, Trajectory, open_trajectories
from orthosolver.data.readers.folders import files_at, require_alike
from orthosolver.data.split import stride_for
from orthosolver.prepared import Description, measure, write_prepared
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.layout import PARAMS
from orthosolver.support.memory import require_memory
from orthosolver.support.progress import progress

MOST_VALUES_PER_TRAJECTORY = 2**28
COPIES_IN_MEMORY = 3  # of a trajectory in float64, while it is checked and normalized


def prepare(
    path: Path, folder: Path, *, name: str, origin: str, periodic: bool, data: Data, size: Size
) -> None:
    """Stream `path` into `folder`. `periodic` holds unless the entry or the file says otherwise."""
    entry, test_file = data.local.get(name, LocalFile(str(path))), data.test_files.get(name)
    with ExitStack() as stack:
        file = stack.enter_context(open_trajectories(path, entry))
        rule = rule_for(file, entry, name, data, size)
        parts = split_pieces(file, rule, path, with_test=test_file is None)
        frames = parts["train"][0].frames
        if test_file is not None:
            held_out = stack.enter_context(open_trajectories(Path(test_file), entry))
            require_alike(held_out, test_file, file, path)
            _require_apart(Path(test_file), path, entry)
            window = replace(rule.window, frames_out=len(frames) - data.frames_in)
            parts["test"] = all_pieces(
                held_out, window, test_file, in_time=rule.gap is not None, at_most=rule.at_most
            )
            origin += f"; tested on the local {Path(test_file).absolute().name}"
        wraps = _periodic(file, entry, periodic, name)
        strides = _strides(path, file.grid, name, wraps, data, size)
        grid = tuple(math.ceil(n / stride) for n, stride in zip(file.grid, strides, strict=True))
        _check_size(path, len(frames) * math.prod(grid) * len(file.channels))
        total = len(parts["train"]) + sum(map(len, parts.values()))
        bar = stack.enter_context(progress(f"preprocess {name}", total))

        def read(part: str) -> Iterator[Trajectory]:
            for piece in parts[part]:
                yield values.read_frames(piece, strides, data.frames_in)
                bar.update()

        def read_inputs(part: str) -> Iterator[np.ndarray]:
            return (values.read_inputs(piece, strides) for piece in parts[part])

        description = Description(
            origin=origin,
            channels=file.channels,
            grid=grid,
            strides=strides,
            periodic=wraps,
            frames_in=data.frames_in,
            frames_out=len(frames) - data.frames_in,
            trajectories={part: len(pieces) for part, pieces in parts.items()},
            inputs=measure_inputs(read_inputs("train"), file.parameters, file.static),
            statistics=measure(read("train"), data.frames_in),
            first_frame=frames.start,
            time_stride=frames.step,
            gap=rule.gap,
        )
        write_prepared(folder, description, read, read_inputs)


def _require_apart(test_path: Path, path: Path, entry: LocalFile) -> None:
    trained_on = {file.resolve() for file in files_at(path, entry.glob)}
    for file in files_at(test_path, entry.glob):
        if file.resolve() in trained_on:
            raise OrthoSolverError(f"{file}: is in data.test_files, but is also trained on")


def _periodic(file: Trajectories, entry: LocalFile, otherwise: bool, name: str) -> tuple[bool, ...]:
    if isinstance(entry.periodic, bool):
        return (entry.periodic,) * len(file.axes)
    wraps = dict(zip(file.axes, file.periodic or (otherwise,) * len(file.axes), strict=True))
    for axis, given in (entry.periodic or {}).items():
        if axis not in wraps:
            raise OrthoSolverError(
                f"{PARAMS}: data.local.{name}.periodic.{axis}: {entry.path} has only the space "
                f"axes {', '.join(file.axes)}"
            )
        wraps[axis] = given
    return tuple(wraps.values())


def _strides(
    path: Path, grid: tuple[int, ...], name: str, periodic: tuple[bool, ...], data: Data, size: Size
) -> tuple[int, ...]:
    if data.space_stride is None:
        return tuple(stride_for(n, for_dataset(size.points, name, len(grid))) for n in grid)
    stride = for_dataset(data.space_stride, name, len(grid))
    if stride > 1 and stride >= min(grid):
        raise OrthoSolverError(
            f"{path}: data.space_stride {stride} leaves one point on an axis of the grid {grid}"
        )
    if any(wraps and points % stride for points, wraps in zip(grid, periodic, strict=True)):
        raise OrthoSolverError(
            f"{path}: data.space_stride {stride} does not divide the periodic grid {grid}, so it "
            "would leave an uneven gap where an axis wraps"
        )
    return (stride,) * len(grid)


def _check_size(path: Path, count: int) -> None:
    advice = "lower the profile's size.points or data.frames_out, or raise a stride"
    if count > MOST_VALUES_PER_TRAJECTORY:
        raise OrthoSolverError(
            f"{path}: a trajectory would have {count:,} values, past the limit of "
            f"{MOST_VALUES_PER_TRAJECTORY:,}; {advice}"
        )
    require_memory(8 * COPIES_IN_MEMORY * count, f"{path}: a trajectory", advice)
