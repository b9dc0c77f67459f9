"""Trajectories from whatever a caller holds: a path, an array, a labelled object, or a list."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from orthosolver.config.schema import Reading
from orthosolver.data.io.arrays import ONLY_NAME, Arrays, Where, lazy, load
from orthosolver.data.io.dimensions import role_by_name
from orthosolver.data.io.folders import files_at, read_files, split_glob
from orthosolver.data.io.groups import read_arrays
from orthosolver.data.io.joining import Member, joined
from orthosolver.data.io.query import Query
from orthosolver.data.io.tables import Table, is_table
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.data.io.xarrays import dataset_arrays
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.utils.errors import OrthoSolverError, warn

Source: TypeAlias = Any


def place_of(source: Source, otherwise: str = "data") -> str:
    return os.fspath(source) if is_path(source) else otherwise


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def is_labelled(source: Source) -> bool:
    return isinstance(source, xr.Dataset | xr.DataArray) or is_table(source)


def is_array(source: Source) -> bool:
    """Or a list of arrays of one shape, which is one array too."""
    if not isinstance(source, list | tuple):
        return not (is_path(source) or is_labelled(source) or isinstance(source, Mapping))
    if not (source and all(map(is_array, source))):
        return False
    return len({each.shape if hasattr(each, "shape") else np.shape(each) for each in source}) == 1


@contextmanager
def open_source(
    source: Source,
    reading: Reading,
    model: Metadata | None = None,
    name: str = "data",
    *,
    given: Collection[str] = (),
) -> Iterator[Trajectories]:
    """`model` describes the data of the model that it is for. `name` is the argument's. The inputs
    that are `given` beside it are not read from it."""
    query, is_list = (
        replace(Query.of(reading, model), given=tuple(given)),
        isinstance(source, list | tuple),
    )
    if is_list and not source:
        raise OrthoSolverError(f"{name}: is an empty list")
    with ExitStack() as stack:
        if all(map(is_path, paths := source if is_list else [source])):
            files = [file for each in paths for file in _files(each, reading.glob)]
            place = Path(name) if is_list else split_glob(Path(source).expanduser())[0]
            found = read_files(
                place, files, query, stack, is_listed=is_list and len(files) == len(source)
            )
        elif is_list and not is_array(source):
            found = _read_list(source, name, query, stack)
        else:
            found = _read(source, name, _with_list_axis(source, query) if is_list else query)
        for remark in found.remarks:
            warn(remark)
        yield found


def as_dataset(source: Source, place: str, apart: Sequence[str] = ()) -> xr.Dataset:
    """Of a labelled object, with any stacked grid unstacked."""
    if is_table(source):
        return Table.of(source, place, apart).dataset
    dataset = source if isinstance(source, xr.Dataset) else source.to_dataset(name=name_of(source))
    for dimension, levels in stacked_in(dataset).items():
        if _are_runs(dimension, levels):
            dataset = dataset.reset_index(dimension)
        else:
            order = [
                name
                for each in _fullest(dataset).dims
                for name in (levels if each == dimension else [each])
            ]
            dataset = dataset.unstack(dimension).transpose(*order, ...)
    return dataset


def restacked(result: xr.Dataset, source: xr.Dataset | xr.DataArray, time: str) -> xr.Dataset:
    """The inverse of `as_dataset`, for a result with other times."""
    for dimension, levels in stacked_in(source).items():
        if _are_runs(dimension, levels):
            result = result.set_index(**{dimension: levels})  # type: ignore[arg-type]
        elif set(levels) <= set(result.dims):
            result = result.stack({dimension: levels})
            if time not in levels:
                at = result.indexes[dimension].get_indexer(source.indexes[dimension])
                result = result.isel({dimension: at[at >= 0]})
            result = result.transpose(*_fullest(source).dims, ..., missing_dims="ignore")
    return result


def stacked_in(source: xr.Dataset | xr.DataArray) -> dict[str, list[str]]:
    indexes = {str(name): source.indexes[name] for name in source.dims if name in source.indexes}
    return {
        name: [*map(str, each.names)]
        for name, each in indexes.items()
        if isinstance(each, pd.MultiIndex)
    }


def name_of(array: xr.DataArray) -> str:
    return str(array.name) if array.name and array.name not in array.coords else ONLY_NAME


def as_array(values: Any, name: str, place: str) -> xr.DataArray:
    """It is not copied, so a memory map stays on disk."""
    if (
        isinstance(values, list | tuple)
        and values
        and all(getattr(e, "ndim", 0) for e in values)
        and is_array(values)
    ):
        parts = [as_array(each, name, place) for each in values]

        def read_parts(where: Where) -> np.ndarray:
            return np.stack([load(each, where[1:]) for each in parts[where[0]]])

        dtype = np.result_type(*{each.dtype for each in parts})
        return lazy(name, (len(parts), *parts[0].shape), dtype, read_parts, source=place)
    if hasattr(values, "detach"):  # a tensor, and NumPy has no bfloat16
        values = values.detach().cpu()
        values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
    try:
        values = np.asanyarray(values)
    except ValueError as error:
        raise OrthoSolverError(f"{place}: is no array of numbers ({error})") from None

    def read(where: Where) -> np.ndarray:
        part = values[where]
        if np.ma.is_masked(part):
            return np.asarray(part.astype(np.result_type(part, np.float32)).filled(np.nan))
        return np.array(part)

    return lazy(name, values.shape, values.dtype, read, source=place)


def _fullest(source: xr.Dataset | xr.DataArray) -> xr.DataArray:
    arrays = source.data_vars.values() if isinstance(source, xr.Dataset) else [source]
    return max(arrays, key=lambda each: each.ndim)


def _are_runs(dimension: str, levels: Sequence[str]) -> bool:
    roles = {*map(role_by_name, levels)}
    return role_by_name(dimension) in ("sample", "channel") or (
        "sample" in roles and roles <= {"sample", ""}
    )


def _files(source: str | os.PathLike[str], glob: str | None) -> list[Path]:
    path, own = split_glob(Path(source).expanduser())
    return files_at(path, own or glob)


def _with_list_axis(items: Sequence[Source], query: Query) -> Query:
    """`axes` may leave the list out. It is then time if they lack that, and else the runs."""
    axes, rank = query.axes, as_array(items[0], "", "").ndim
    if not axes:
        return query
    if len(axes) > rank and not query.shape:
        role = (
            axes[0] if axes[0] in ("sample", "time") else "sample" if "sample" in axes else "time"
        )
        at = axes.index(role) if role in axes else 0
        return replace(query, axes=(axes[at], *axes[:at], *axes[at + 1 :]))
    is_time = "time" not in axes and query.join != "runs"
    return replace(query, axes=("time" if is_time else "sample", *axes))


def _read_list(items: Sequence[Source], name: str, query: Query, stack: ExitStack) -> Trajectories:
    members, is_frames = [], False
    for number, item in enumerate(items):
        place, own = f"{name}[{number}]", replace(query, is_one_run=True)
        if is_path(item):
            found = read_files(Path(item), _files(item, query.glob), query, stack)
        else:
            counts_list = query.axes[:1] == ("sample",) and getattr(item, "ndim", 9) < len(
                query.axes
            )
            found = _read(item, place, replace(own, axes=query.axes[counts_list:]))
        is_frames = not any("time" in form.axes for form in found.forms)
        members.append(Member(place, partial(_held, found)))
    return joined(
        members, query.join or ("frames" if is_frames else "runs"), name, stack, is_listed=True
    )


@contextmanager
def _held(found: Trajectories) -> Iterator[Trajectories]:
    yield found


def _read(source: Source, place: str, query: Query) -> Trajectories:
    if is_labelled(source):
        arrays = dataset_arrays(as_dataset(source, place, query.not_fields), place)
    elif isinstance(source, Mapping) and any(map(is_labelled, source.values())):
        arrays = Arrays.merged(
            place, [_named(each, str(key), place) for key, each in source.items()]
        )
    else:
        named = source if isinstance(source, Mapping) else {ONLY_NAME: source}
        arrays = Arrays.of(place, [as_array(each, str(key), place) for key, each in named.items()])
    return read_arrays(arrays, replace(query, is_in_memory=True))


def _named(values: Source, name: str, place: str) -> Arrays:
    if not is_labelled(values):
        return Arrays.of(place, [as_array(values, name, place)])
    dataset = as_dataset(values, place)
    only = {*dataset.data_vars} if len(dataset.data_vars) == 1 else ()
    return dataset_arrays(dataset.rename(dict.fromkeys(only, name)), place)
