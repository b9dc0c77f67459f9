"""`orthosolver inspect`: what a file holds, how it would be read, and its entry in params.yaml."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from orthosolver.commands.entry import datasets_text, entry_text, fitting_frames, with_periodic
from orthosolver.commands.project import shipped_params
from orthosolver.config.by_dataset import for_dataset
from orthosolver.config.schema import LocalFile
from orthosolver.data.readers import Trajectories, open_trajectories
from orthosolver.data.readers.folders import files_at
from orthosolver.data.readers.plain import AmbiguousError
from orthosolver.data.readers.recognize import list_arrays
from orthosolver.data.split import stride_for
from orthosolver.support.errors import OrthoSolverError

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
        entry = replace(entry, variables=tuple(array.name for array in error.candidates))
        blanks = "_" * max(len(array.shape) for array in error.candidates)
        unknown = "" if entry.axes else f"      axes: [{', '.join(blanks)}]\n"
        yield f"{datasets_text(name)}data:\n{entry_text(entry, name)}{unknown}".rstrip()


def _reading(file: Trajectories) -> Iterator[tuple[str, str]]:
    yield "layout", LAYOUTS[file.layout]
    yield "trajectories", f"{file.count:,}"
    yield "frames", f"{file.frames:,}"
    yield "grid", ", ".join(f"{a}: {n:,}" for a, n in zip(file.axes, file.grid, strict=True))
    if file.periodic is not None:
        wrapping = [axis for axis, wraps in zip(file.axes, file.periodic, strict=True) if wraps]
        yield "periodic", ", ".join(wrapping) or "none"
    points = (MOST_VALUES_SAMPLED / len(file.channels)) ** (1 / len(file.grid))
    selection = (slice(1), *(slice(None, None, math.ceil(n / points)) for n in file.grid))
    groups = {"channel": file.channels, "parameter": file.parameters, "static field": file.static}
    values = np.concatenate([file.read(0, selection)[0], file.read_inputs(0, selection)], axis=-1)
    columns = iter(np.moveaxis(values, -1, 0))
    for kind, names in groups.items():
        for name, column in zip(names, columns, strict=False):
            span = " to ".join(dict.fromkeys(f"{end:.4g}" for end in (column.min(), column.max())))
            yield kind, f"{name} ({span} in the first frame)"


def _use(file: Trajectories, entry: LocalFile, name: str) -> Iterator[str]:
    params, settings = shipped_params(), ""
    yield f"\nWith the `{params.profile}` profile"
    try:
        data, parts = fitting_frames(file, entry, name, params)
    except OrthoSolverError as error:
        yield f"  it can only be tested on or predicted from: {error}"
    else:
        points = for_dataset(params.active.size.points, name, len(file.grid))
        yield f"  {'grid':<13} {' x '.join(str(n // stride_for(n, points)) for n in file.grid)}"
        for part, pieces in parts.items():
            first, last = min(p.frames[0] for p in pieces), max(p.frames[-1] for p in pieces)
            size = f"{data.frames_in} + {data.frames_out} frames"
            yield f"  {part:<13} {len(pieces):,} of {size}, from frames {first:,} to {last:,}"
        if 2 * last < file.frames:
            yield "  To use the later frames too, set data.frames_out: rest, or add split: time."
        if data != params.data:
            settings = f"  frames_in: {data.frames_in}\n  frames_out: {data.frames_out}\n"
    yield "\nIn params.yaml, set these keys. Check which axes are periodic.\n"
    yield f"{datasets_text(name)}data:\n{entry_text(entry, name)}{settings}".rstrip()
