"""Choose the frames and points of a file to train on, and describe them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from orthosolver.config.schema import Data, LocalFile, Size, for_dataset
from orthosolver.data.axis_matching import common_clock
from orthosolver.data.io import Segment, Trajectories
from orthosolver.data.io.formats import require_truth
from orthosolver.data.labels import kept_labels
from orthosolver.data.metadata.axes import Axis, cell_sizes
from orthosolver.data.metadata.climatology import seasons_for
from orthosolver.data.metadata.clock import Clock, lag_of
from orthosolver.data.metadata.dataset import Input, Metadata, Vectors, cycle_input
from orthosolver.data.metadata.mesh import COORDINATES
from orthosolver.data.metadata.statistics import Statistics
from orthosolver.data.periodicity import repeats_end
from orthosolver.data.regridding import AxisMap
from orthosolver.data.segments import FEWEST_RUNS, Rule, rule_for, split_segments
from orthosolver.data.windows import Window, seems_padded, stride_for, without_padding
from orthosolver.utils.errors import OrthoSolverError, note, warn
from orthosolver.utils.paths import PARAMS


def describe(
    parts: Mapping[str, Sequence[Segment]],
    rule: Rule,
    axis_maps: tuple[AxisMap, ...],
    periodic: tuple[bool, ...],
    entry: LocalFile,
    name: str,
    origin: str,
    vectors: Vectors | None,
) -> Metadata:
    """All that is known before the values are read. A survey then measures the scales."""
    train, window = parts["train"], parts["validation"][0].frames
    file, clock = train[0].source, common_clock(each for own in parts.values() for each in own)
    clock = clock and replace(clock, lag=lag_of(file.times_of(train[0].trajectory)))
    spanned = max(each.frames[-1] - rule.window.first for each in train) // window.step + 1
    numbers, ones = (*file.parameters, *file.uniform), (1.0,) * len(file.channels)
    inputs = [
        Input(each, each in numbers, 0, 0, False, 0, 0, changes=each in file.forcing)
        for each in (*file.parameters, *file.static, *file.forcing)
    ]
    return Metadata(
        origin=origin,
        channels=file.channels,
        grid=file.grid,
        strides=tuple(along.read.step for along in axis_maps),
        periodic=periodic,
        frames_in=rule.window.frames_in,
        frames_out=len(window) - rule.window.frames_in,
        trajectories={},
        statistics=Statistics(ones, ones, ones),
        first_frame=rule.window.first,
        time_stride=window.step,
        inputs=(*inputs, *cycles_of(entry, clock, name)),
        gap=rule.gap,
        whole_frames=sum(len(each.frames) for each in train) if rule.is_whole else None,
        axes=_axes(file, axis_maps, entry.path),
        clock=clock,
        vectors=vectors,
        seasons=seasons_for(clock, spanned),
        units=file.units,
        aliases=file.aliases,
        variables=tuple(form.name for form in file.forms),
        fill_value=entry.fill_value,
        mask_name=entry.mask,
        input_units=file.input_units,
        forms=file.forms,
        labels=kept_labels(file)[0],
        mesh_axes=() if file.mesh is None else tuple(COORDINATES[n] for n in file.mesh.axes),
    )


def periodic_axes(
    file: Trajectories, entry: LocalFile, otherwise: bool, name: str
) -> tuple[bool, ...]:
    if isinstance(entry.periodic, bool):
        return (entry.periodic,) * len(file.axes)
    flags = dict(zip(file.axes, file.periodic or (otherwise,) * len(file.axes), strict=True))
    for axis, given in (entry.periodic or {}).items():
        if axis not in flags:
            raise OrthoSolverError(
                f"{PARAMS}: data.local.{name}.periodic.{axis}: {entry.path} has only the space "
                f"axes {', '.join(file.axes)}"
            )
        flags[axis] = given
    return tuple(flags.values())


def points_to_use(
    segment: Segment, path: Path, name: str, periodic: tuple[bool, ...], data: Data, size: Size
) -> tuple[AxisMap, ...]:
    """Without a repeated end point, which `segment` shows, and thinned as the settings ask."""
    file = segment.source
    if file.mesh is not None:
        if any(periodic):
            raise OrthoSolverError(f"{path}: is on a mesh, which cannot be `periodic`")
        if for_dataset(data.space_stride or 1, name, 1) > 1:
            raise OrthoSolverError(f"{path}: is on a mesh, which data.space_stride cannot thin")
        return (AxisMap(range(len(file.mesh))),)
    drops = [
        flags and repeats_end(file, axis, segment.trajectory, segment.frames)
        for axis, flags in enumerate(periodic)
    ]
    for coordinate in (own for own, drop in zip(file.coordinates, drops, strict=True) if drop):
        note(f"{path}: left out the last point along {coordinate.name}, which repeats the first")
    grid = tuple(points - drop for points, drop in zip(file.grid, drops, strict=True))
    strides = _strides(path, grid, name, periodic, data, size)
    return tuple(
        AxisMap(range(0, points, stride), drops_end=drop)
        for points, stride, drop in zip(grid, strides, drops, strict=True)
    )


def _axes(file: Trajectories, axis_maps: tuple[AxisMap, ...], path: str) -> tuple[Axis, ...]:
    axes = tuple(
        Axis.of(role, coordinate, repeats_end=along.drops_end)
        for role, coordinate, along in zip(file.axes, file.coordinates, axis_maps, strict=True)
    )
    for axis in (axis for axis in axes if axis.coordinates):
        warn(
            f"{path}: {axis.name} is stretched, with a spacing of {axis.steps}. A model takes the "
            "points as evenly spaced, so it holds for this grid alone"
        )
    return axes


def cycles_of(entry: LocalFile, clock: Clock | None, name: str) -> tuple[Input, ...]:
    if entry.cycles and (clock is None or clock.calendar is None):
        raise OrthoSolverError(
            f"{PARAMS}: data.local.{name}.cycles: the times of {entry.path} have no dates; state "
            "their `units`, such as time: days since 2000-01-01"
        )
    return tuple(map(cycle_input, entry.cycles))


def weights_of(
    file: Trajectories, data: Metadata, mask: Bool[np.ndarray, "*space channel"], path: Path
) -> Float[np.ndarray, "*space"] | None:
    """The file's own, else those that its mesh or its coordinates imply."""
    if file.weights is None and file.mesh is not None:
        file = replace(file, weights=file.mesh.sizes)
    if file.weights is None:
        sizes = cell_sizes(data.axes, data.grid, file.positions)
        return None if sizes is None else sizes.astype(np.float32)
    masked = mask.all(axis=-1)
    weights = np.where(masked & np.isnan(file.weights), 0, file.weights)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights[~masked].any()):
        raise OrthoSolverError(
            f"{path}: its cell weights must be finite, at least 0, and not all 0"
        )
    return np.asarray(weights / weights.mean(), np.float32)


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
    if any(flags and points % stride for points, flags in zip(grid, periodic, strict=True)):
        raise OrthoSolverError(
            f"{path}: data.space_stride {stride} does not divide the periodic grid {grid}, so it "
            "would leave an uneven gap where an axis wraps"
        )
    return (stride,) * len(grid)


def whole_use(
    file: Trajectories, entry: LocalFile, name: str, data: Data, size: Size, kept: str | None = None
) -> tuple[LocalFile, Data, dict[str, list[Segment]]]:
    """The entry, the `data`, and the splits that they give.

    Windows are shortened until the held-out part of a run, or most runs, hold one. `kept` is
    frames_in or frames_out, if that one is to stay as it is.
    """
    require_truth(file)
    file = without_padding(file) if seems_padded(file) else file
    entry, window = replace(entry, windows="all"), Window.of(data, name, len(file.grid))
    length = int(np.median(np.repeat([batch.frames for batch in file.batches], file.counts)))
    length = len(range(window.first, length, window.stride))
    if entry.split == "time" or (entry.split is None and file.count < FEWEST_RUNS):
        entry = replace(entry, split="time", gap=entry.gap or 0)
        length = round(data.split.validation * length)
    fixed = getattr(data, kept) if kept else 1
    for frames in range(min(window.length, max(fixed + 1, length)), fixed, -1):
        read = {"frames_in": fixed, "frames_out": frames - fixed}[kept] if kept else frames // 2
        data = replace(data, frames_in=read, frames_out=frames - read)
        try:
            rule = rule_for(file, entry, name, data, size)
            parts = split_segments(file, rule, entry.path, with_test=True)
            break
        except OrthoSolverError:
            if frames == fixed + 1:
                raise
    cycles_of(entry, common_clock(segment for own in parts.values() for segment in own), name)
    return entry, data, parts
