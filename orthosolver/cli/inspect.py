"""`orthosolver inspect`: what a file holds, how it would be read, and its entry in params.yaml."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from orthosolver.cli.init import data_lines, datasets_text, default_size, entry_text
from orthosolver.config.schema import Data, LocalFile
from orthosolver.data.describing import periodic_axes, points_to_use, whole_use
from orthosolver.data.io import Trajectories, open_trajectories
from orthosolver.data.io.folders import files_at
from orthosolver.data.io.formats import list_arrays
from orthosolver.data.io.plain import AmbiguousError
from orthosolver.data.metadata.axes import Axis, Coordinate
from orthosolver.data.metadata.calendars import date_text
from orthosolver.data.metadata.clock import usual_clock
from orthosolver.data.metadata.mesh import COORDINATES, Mesh
from orthosolver.data.periodicity import with_periodic
from orthosolver.utils.errors import OrthoSolverError

MOST_ARRAYS_SHOWN = 24
MOST_VALUES_SAMPLED = 2**20
LAYOUTS = {
    "tensor": "PDEBench's, with one array",
    "fields": "PDEBench's for compressible flow",
    "groups": "PDEBench's, with a group for each trajectory",
    "incompressible": "PDEBench's for incompressible flow",
    "well": "The Well's",
    "plain": "arrays with named axes",
}


def inspect(entry: LocalFile, name: str, wrapping: list[str] | None) -> Iterator[str]:
    """Line by line, so that the listing shows even where the reading then fails."""
    first, *others = files_at(Path(entry.path), entry.glob)
    arrays = list_arrays(first)
    yield f"{first}, the first of {len(others) + 1:,} files" if others else str(first)
    yield from (f"  {line}" for line in arrays[:MOST_ARRAYS_SHOWN])
    if len(arrays) > MOST_ARRAYS_SHOWN:
        yield f"  and {len(arrays) - MOST_ARRAYS_SHOWN:,} more"
    try:
        with open_trajectories(Path(entry.path), entry) as file:
            entry = with_periodic(entry, file, wrapping)
            yield "\nIt reads as"
            yield from (f"  {key:<13} {value}" for key, value in _reading(file))
            yield from _use(file, entry, name)
    except AmbiguousError as error:
        yield f"\n{error}."
        yield "Try an order with, for example, --axes sample,time,x. Or complete this entry:\n"
        entry = replace(entry, variables=tuple(str(array.name) for array in error.candidates))
        blanks = "_" * max(array.ndim for array in error.candidates)
        unknown = "" if entry.axes else f"      axes: [{', '.join(blanks)}]\n"
        yield f"{datasets_text(name)}data:\n{entry_text(entry, name)}{unknown}".rstrip()


def _reading(file: Trajectories) -> Iterator[tuple[str, str]]:
    yield "layout", LAYOUTS[file.layout]
    yield "trajectories", f"{file.count:,}"
    lengths = dict.fromkeys((file.frames, file.most_frames))
    yield "frames", " to ".join(f"{length:,}" for length in lengths)
    yield "time step", _time_text(file.times_of(0))
    yield from _grid(file) if file.mesh is None else _mesh(file.mesh)
    for vector in file.vectors or ():
        yield "vector", ", ".join(name or "none" for name in vector)
    if file.periodic is not None and file.mesh is None:
        wrapping = [
            axis for axis, is_periodic in zip(file.axes, file.periodic, strict=True) if is_periodic
        ]
        yield "periodic", ", ".join(wrapping) or "none"
    points = (MOST_VALUES_SAMPLED / len(file.channels)) ** (1 / len(file.grid))
    selection = (slice(1), *(slice(None, None, math.ceil(n / points)) for n in file.grid))
    groups = {"channel": file.channels, "parameter": file.parameters, "static field": file.static}
    groups["forcing"] = file.forcing
    parts = [file.read(0, selection)[0], file.read_inputs(0, selection)]
    values = np.concatenate([*parts, file.read_forcing(0, selection)[0]], axis=-1)
    columns, units = (
        iter(np.moveaxis(values, -1, 0)),
        dict(zip(file.channels, file.units, strict=True)),
    )
    for kind, names in groups.items():
        for name, column in zip(names, columns, strict=False):
            yield kind, f"{name} ({_span(column, units.get(name, ''))} in the first frame)"


def _grid(file: Trajectories) -> Iterator[tuple[str, str]]:
    yield "grid", ", ".join(f"{a}: {n:,}" for a, n in zip(file.axes, file.grid, strict=True))
    for role, coordinate in zip(file.axes, file.coordinates, strict=True):
        axis = Axis.of(role, coordinate)
        yield role, f"{coordinate}, spacing {axis.steps if axis.spacing else 'unknown'}"
    if positions := file.positions:
        yield "points", f"curvilinear, with {positions}"


def _mesh(mesh: Mesh) -> Iterator[tuple[str, str]]:
    yield "mesh", str(mesh)
    for axis in mesh.axes:
        yield COORDINATES[axis], _span(mesh.places[:, axis], "")


def _time_text(times: Coordinate) -> str:
    if (clock := usual_clock(times)) is None:
        return "unknown"
    if clock.calendar is None:
        return f"{clock}, {times}"
    return (
        f"{clock}, from {date_text(times, 0)} to {date_text(times, -1)} ({clock.calendar} calendar)"
    )


def _span(values: np.ndarray, units: str) -> str:
    missing = np.isnan(values)
    ends = (np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None))
    span = f"{' to '.join(dict.fromkeys(f'{end:.4g}' for end in ends))} {units}".strip()
    return f"{span}, and missing at {missing.mean():.0%} of the points," if missing.any() else span


def _use(file: Trajectories, entry: LocalFile, name: str) -> Iterator[str]:
    size, settings = default_size(), ""
    yield "\nIn a new project"
    try:
        entry, data, parts = whole_use(file, entry, name, Data(space_stride=1), size)
        is_periodic = periodic_axes(file, entry, False, name)
        axis_maps = points_to_use(
            parts["train"][0], Path(entry.path), name, is_periodic, data, size
        )
    except OrthoSolverError as error:
        yield f"  it can only be tested on or predicted from: {error}"
    else:
        if file.mesh is None:
            yield f"  {'grid':<13} {' x '.join(str(along.points) for along in axis_maps)}"
        for part, segments in parts.items():
            first, last = min(p.frames[0] for p in segments), max(p.frames[-1] for p in segments)
            count = f"{len(segments):,} of {data.frames_in} + {data.frames_out} frames"
            if part == "train":
                frames = sum(len(each.frames) for each in segments)
                count = f"{len(segments):,} with {frames:,} frames in all"
            yield f"  {part:<13} {count}, from frames {first:,} to {last:,}"
        settings = "".join(data_lines(data).values())
    advice = " Check which axes are periodic." * (file.mesh is None)
    yield f"\nIn params.yaml, set these keys.{advice}\n"
    yield f"{datasets_text(name)}data:\n{entry_text(entry, name)}{settings}".rstrip()
