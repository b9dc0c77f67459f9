"""Dedalus's analysis files, versions 2 and 3, as arrays with named dimensions."""

import h5py
import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.arrays import Arrays, along, described, distinct, scale_of


def as_dedalus_means_them(file: h5py.File, arrays: Arrays) -> Arrays:
    """Each task under its own name. Any other file's arrays are returned as they are."""
    if "tasks" not in file or "scales/sim_time" not in file:
        return arrays
    tasks = {
        name: _task(arrays.numeric(f"tasks/{name}"), [axis.label for axis in dataset.dims])
        for name, dataset in file["tasks"].items()
        if dataset.size and np.all(dataset.attrs.get("grid_space", True))  # not coefficients
    }
    return Arrays(
        arrays.place, lambda: list(tasks), lambda n: tasks[n] if n in tasks else arrays.get(n)
    )


def _task(array: xr.DataArray, labels: list[str]) -> xr.DataArray:
    """Time comes first, then a vector's or a tensor's components, which have no label, then
    space."""
    space = [label for label in labels[1:] if label]
    is_cartesian = set(space) <= {*SPACE, "constant"}
    free = iter(space if is_cartesian else SPACE)
    roles = ["time", *(next(free) if label else "channel" for label in labels[1:])]
    roles = [
        "channel" if "constant" in pair else pair[0] for pair in zip(roles, labels, strict=True)
    ]

    def scale(axis: int) -> xr.DataArray | None:
        if not labels[axis] and array.shape[axis] == len(space):
            return xr.DataArray(space)
        return scale_of(array, axis) if roles[axis] != "channel" else None

    named = [
        f"{label or 'component'}{a}" if role == "channel" else label
        for a, (label, role) in enumerate(zip(labels, roles, strict=True))
    ]
    task = array.drop_vars(array.coords).rename(dict(zip(array.dims, distinct(named), strict=True)))
    task = along(task, {axis: scale(axis) for axis in range(array.ndim)})
    return described(task, str(array.name).removeprefix("tasks/"), roles=tuple(roles))
