"""Trajectories from whatever a caller holds: a path, an array, xarray's objects, or a list."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from orthosolver.config.schema import SPACE, Reading
from orthosolver.data.readers.arrays import Array, Arrays, Where
from orthosolver.data.readers.folders import open_trajectories, split_glob
from orthosolver.data.readers.groups import read_arrays
from orthosolver.data.readers.joining import Member, joined
from orthosolver.data.readers.numpy_files import ONLY_NAME
from orthosolver.data.readers.plain import AmbiguousError
from orthosolver.data.readers.query import Expected, Query
from orthosolver.data.readers.recognize import open_file
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import warn

Source: TypeAlias = Any

MOST_CHANNELS_UNNAMED = 8  # a longer last axis is taken for space
MOST_COMPARED, SHUFFLES = 64, 2000  # entries of the first axis, and other orders of them
ALIKE_BELOW = 0.7  # the squared distance between neighbours, over that between any two


def place_of(source: Source) -> str:
    return os.fspath(source) if _is_path(source) else "data"


@contextmanager
def open_source(
    source: Source, reading: Reading, expected: Expected | None = None, dimensions: int = 0
) -> Iterator[Trajectories]:
    """`dimensions` are those of the model that it is for."""
    if _is_path(source):
        path, glob = split_glob(Path(source).expanduser())
        with open_trajectories(
            path, replace(reading, glob=glob or reading.glob), expected
        ) as found:
            yield found
        return
    query = Query.of(reading, expected)
    with ExitStack() as stack:
        if not isinstance(source, list | tuple):
            found = _read(source, "data", query, dimensions, is_one_run=False)
        elif not source:
            raise OrthoSolverError("data: is an empty list")
        else:
            members = [_member(each, n, query, dimensions) for n, each in enumerate(source)]
            is_files = all(map(_is_path, source))
            found = joined(members, query.join or (None if is_files else "runs"), "data", stack)
        for remark in found.remarks:
            warn(remark)
        yield found


def _is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def _member(source: Source, number: int, query: Query, dimensions: int) -> Member:
    if _is_path(source):
        if not (path := Path(source).expanduser()).exists():
            raise OrthoSolverError(f"{path}: no such file or folder")
        return Member(str(path), partial(open_file, path, query))
    place = f"data[{number}]"
    if query.axes[:1] == ("sample",) and len(getattr(source, "shape", query.axes)) < len(
        query.axes
    ):
        query = replace(query, axes=query.axes[1:])  # they count the list as an axis
    run = _read(source, place, query, dimensions, is_one_run=True)
    return Member(place, lambda: nullcontext(run))


def _read(
    source: Source, place: str, query: Query, dimensions: int, *, is_one_run: bool
) -> Trajectories:
    if hasattr(source, "coords"):
        from orthosolver.data.readers.xarrays import xarray_arrays  # slow to import

        is_set = hasattr(source, "data_vars")
        dataset = source if is_set else source.to_dataset(name=str(source.name or ONLY_NAME))
        return read_arrays(xarray_arrays(dataset, place), query)
    named = source if isinstance(source, Mapping) else {ONLY_NAME: source}
    arrays = Arrays.of(place, [_array(place, str(name), each) for name, each in named.items()])
    try:
        return read_arrays(arrays, query)
    except AmbiguousError as error:
        if query.axes or len({each.shape for each in error.candidates}) > 1:
            raise
        first, names = error.candidates[0], tuple(each.name for each in error.candidates)
    axes = _usual_axes(first, dimensions, is_one_run=is_one_run)
    # A model's number of dimensions leaves no doubt.
    if not dimensions and axes[0] == "sample" and (movie := _as_one_run(first)) and _runs_on(first):
        raise OrthoSolverError(
            f"{place}: has shape {first.shape}, and its values run on along the first axis, as "
            f'they would in time. If it is one run, state axes="{",".join(movie)}"; if it is many, '
            f'axes="{",".join(axes)}", or these names in the order that it has'
        )
    return read_arrays(arrays, replace(query, axes=axes, variables=names))


def _array(place: str, name: str, values: Any) -> Array:
    """It is not copied, so a memory map stays on disk."""
    if hasattr(values, "detach"):  # a tensor, and NumPy has no bfloat16
        values = values.detach().cpu()
        values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
    try:
        values = np.asanyarray(values)
    except ValueError as error:
        raise OrthoSolverError(f"{place}: is no array of numbers ({error})") from None

    def load(where: Where) -> np.ndarray:
        part = values[where]
        if np.ma.is_masked(part):
            return np.asarray(part.astype(np.result_type(part, np.float32)).filled(np.nan))
        return np.array(part)

    return Array(place, name, values.shape, values.dtype, load, (1,) * values.ndim)


def _usual_axes(array: Array, dimensions: int, *, is_one_run: bool) -> Any:
    """As `rollout` has them. An array of one channel may leave that axis out."""
    rank = len(array.shape)
    first = ("time",) if is_one_run or rank <= max(2, dimensions + 1) else ("sample", "time")
    has_channels = rank > len(first) + 1 and array.shape[-1] <= MOST_CHANNELS_UNNAMED
    space = dimensions or rank - len(first) - has_channels
    if not 1 <= space <= len(SPACE) or rank - len(first) - space not in (0, 1):
        raise OrthoSolverError(
            f"{array.place}: has shape {array.shape}, which is not ({', '.join(first)}, "
            f"{dimensions or '1 to 3'} space axes, channel); name each axis in `axes`"
        )
    return (*first, *SPACE[:space], "channel")[:rank]


def _as_one_run(array: Array) -> tuple[str, ...]:
    """The axes that it would then have, if it can be one."""
    has_channels = array.shape[-1] <= MOST_CHANNELS_UNNAMED
    space = len(array.shape) - 1 - has_channels
    return ("time", *SPACE[:space], *["channel"] * has_channels) if space <= len(SPACE) else ()


def _runs_on(array: Array) -> bool:
    """Whether neighbours along the first axis are more alike than others, and than any shuffle
    makes them, which separate runs are not. Noise can hide a slow change, so it also looks across
    the whole axis."""
    count, *others = array.shape
    rest = [slice(None, None, math.ceil(n / 4096 ** (1 / len(others)))) for n in others]
    for step in {1, math.ceil(count / MOST_COMPARED)} if count > 4 and all(others) else ():
        rows = np.nan_to_num(
            array.load((slice(0, step * MOST_COMPARED, step), *rest)), posinf=0, neginf=0
        )
        rows = rows.reshape(len(rows), -1).astype(np.result_type(rows, np.float64))
        gaps = np.stack([np.square(np.abs(rows - row)).sum(axis=1) for row in rows])
        orders = np.tile(np.arange(len(rows)), (SHUFFLES, 1))
        orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
        near = gaps[orders[:, 1:], orders[:, :-1]].mean(axis=1)
        if near[0] < ALIKE_BELOW * near.mean() and near[0] <= near.min() * (1 + 1e-9):
            return True
    return False
