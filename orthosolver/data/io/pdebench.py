"""PDEBench's four layouts."""

from dataclasses import replace
from itertools import groupby

import h5py
import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.arrays import Arrays, dimensions_of, shown
from orthosolver.data.io.dimensions import roles_of
from orthosolver.data.io.gathering import Contents, gather
from orthosolver.data.io.query import Query
from orthosolver.data.io.trajectories import Selection, Trajectories, Trajectory
from orthosolver.data.io.variables import MOST_CHANNELS, Variable
from orthosolver.utils.errors import OrthoSolverError


def read_pdebench(file: h5py.File | None, arrays: Arrays, query: Query) -> Trajectories | None:
    """None if the file is in none of them. A NetCDF file has no `file`."""
    if _only_borrows_names(arrays):
        return None
    if "tensor" in arrays:
        return gather(arrays, Contents("tensor", [_scalar(arrays, "tensor", "u")]), query)
    if "Vx" in arrays and ("density" in arrays or "pressure" in arrays):
        return gather(arrays, _compressible(arrays), query)
    if all(name in arrays for name in ("velocity", "particles", "force")):
        return gather(arrays, _incompressible(arrays), query)
    groups = sorted((name for name in file or () if name.isdecimal()), key=int)
    if file and groups and isinstance(file.get(f"{groups[0]}/data"), h5py.Dataset):
        return _groups(file, arrays, groups, query)
    return None


def _only_borrows_names(arrays: Arrays) -> bool:
    """Where the dimensions have names, they may show another order of axes, or other fields."""
    array = next(iter(arrays.among(["tensor", "Vx"])), None)
    if array is not None and array.encoding.get("from_matlab"):  # with the user's own order
        return True
    if array is None or not (roles := roles_of(array)):
        return False
    names = {each.name for each in arrays.all() if dimensions_of(each) == array.dims}
    compressible = {"density", "pressure", *(f"V{axis}" for axis in roles[2:])}
    is_in_order = roles == ("sample", "time", *SPACE)[: len(roles)]
    return not (is_in_order and names in ({"tensor"}, compressible))


def _scalar(arrays: Arrays, name: str, channel: str) -> Variable:
    """An array (trajectory, time, *space). The generators' own files can have a second leading
    axis, or unused space axes of length 1, and a single test case has no leading axis."""
    array = arrays.numeric(name)
    listed = sum(each.size > 1 for each in arrays.among([f"{axis}-coordinate" for axis in SPACE]))
    used = len(array.shape)
    while listed and used > 2 and array.shape[used - 1] == 1:
        used -= 1
    # Without coordinates, nothing tells these apart from the usual shape.
    dimensions = listed or used - 2
    leading = used - dimensions - 1
    if not (1 <= dimensions <= 3 and 0 <= leading <= 2):
        raise OrthoSolverError(
            f"{arrays.place}: {shown(array)}; expected (trajectory, time) and one to three space "
            "axes, each with its `x-`, `y-` or `z-coordinate`. For another order, name the `axes`"
        )
    unused = ["channel"] * (len(array.shape) - used)
    return Variable(array, [*["sample"] * leading, "time", *SPACE[:dimensions], *unused], [channel])


def _compressible(arrays: Arrays) -> Contents:
    density = _scalar(arrays, "density", "density")
    others = ["pressure", *(f"V{axis}" for axis in SPACE if axis in density.axes)]
    return Contents("fields", [density, *(_scalar(arrays, name, name) for name in others)])


def _incompressible(arrays: Arrays) -> Contents:
    def variable(name: str, *leading: str) -> Variable:
        array, axes = arrays.numeric(name), (*leading, "x", "y", "channel")
        channels = [name] if name == "particles" else [f"{name}_x", f"{name}_y"]
        if len(array.shape) != len(axes) or array.shape[-1] != len(channels):
            raise OrthoSolverError(
                f"{arrays.place}: {shown(array)}; PDEBench's has the axes ({', '.join(axes)}) and "
                f"{len(channels)} channels. For another order, name the `axes`"
            )
        return Variable(array, axes, channels)

    fields = [variable(name, "sample", "time") for name in ("velocity", "particles")]
    return Contents("incompressible", fields, static=[variable("force", "sample")])


def _groups(file: h5py.File, arrays: Arrays, groups: list[str], query: Query) -> Trajectories:
    """A numbered group for each trajectory, whose `data` is (time, *space, channel)."""
    for number, name in enumerate(groups, start=int(groups[0])):
        if int(name) != number:
            raise OrthoSolverError(f"{arrays.place}: trajectory group {number:04} is missing")
    first = arrays.numeric(f"{groups[0]}/data")
    if not 3 <= len(first.shape) <= 5:
        raise OrthoSolverError(
            f"{arrays.place}: {shown(first)}; expected time, one to three space axes and channel"
        )
    axes, count = ("time", *SPACE[: len(first.shape) - 2], "channel"), first.shape[-1]
    numbered = [f"u{number}" for number in range(min(count, MOST_CHANNELS))]
    channels = ("u", "v")[:count] if count <= 2 else numbered

    # In a remote file, each array that is opened costs several requests, so all count as alike.
    is_remote = file.driver == "fileobj"

    def alone(array: xr.DataArray, *, is_described: bool = True) -> Trajectories:
        contents = Contents(
            "groups", [Variable(array, axes, channels)], has_coordinates=is_described
        )
        return gather(arrays, contents, query)

    def checked(index: int) -> xr.DataArray:
        array = arrays.numeric(f"{groups[index]}/data")
        if array.shape[1:] != first.shape[1:] or (is_remote and array.shape != first.shape):
            raise OrthoSolverError(
                f"{arrays.place}: arrays differ in shape: {shown(array)}, but {shown(first)}"
            )
        return array

    def read(index: int, selection: Selection) -> Trajectory:
        return alone(checked(index), is_described=False).read(0, selection)

    def timing(group: str) -> object:
        frames, times = (file.get(f"{group}/{name}") for name in ("data", "grid/t"))
        return getattr(frames, "shape", None), times and np.asarray(times).tobytes()

    described, batches, start = alone(first), [], 0
    for _, alike in groupby(groups, (lambda _: None) if is_remote else timing):
        count = len(list(alike))
        own = alone(checked(start)) if start else described
        batches.append(replace(own.batches[0], count=count))
        start += count
    return replace(described, batches=tuple(batches), read=read)
