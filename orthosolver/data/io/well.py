"""The layout of The Well (Ohana et al., 2024), whose files say what each axis means."""

from itertools import product

import h5py
import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.arrays import Arrays, along, described, lazy, shown, text
from orthosolver.data.io.gathering import Contents, gather
from orthosolver.data.io.query import Query
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.data.io.variables import Variable
from orthosolver.utils.errors import OrthoSolverError

_FIELD_GROUPS = ("t0_fields", "t1_fields", "t2_fields")  # scalars, vectors and matrices


def read_well(file: h5py.File, arrays: Arrays, query: Query) -> Trajectories | None:
    """None for another layout. A scalar that varies in time is no parameter, and is left out."""
    if "dimensions" not in file or not any(group in file for group in _FIELD_GROUPS):
        return None
    try:
        contents = _contents(file, arrays)
    except KeyError as error:
        raise OrthoSolverError(
            f"{arrays.place}: lacks a part of The Well's layout ({error})"
        ) from None
    return gather(arrays, contents, query)


def _contents(file: h5py.File, arrays: Arrays) -> Contents:
    space = _texts(file["dimensions"].attrs["spatial_dims"])
    if not 1 <= len(space) <= len(SPACE):
        raise OrthoSolverError(f"{arrays.place}: has {len(space)} space axes; one to three work")

    def variables(group: str, space: list[str], order: int) -> list[Variable]:
        names = _texts(file[group].attrs["field_names"]) if group in file else []
        return [_variable(file, arrays, group, name, space, order) for name in names]

    fields = [
        v for order, group in enumerate(_FIELD_GROUPS) for v in variables(group, space, order)
    ]
    if not (moving := [field for field in fields if "time" in field.axes]):
        raise OrthoSolverError(f"{arrays.place}: has no field that varies in time")
    wrapping = {
        name
        for boundary in file.get("boundary_conditions", {}).values()
        if text(boundary.attrs["bc_type"]).lower() == "periodic"
        for name in _texts(boundary.attrs["associated_dims"])
    }
    # Along one axis, a matrix is a scalar.
    groups = [group for group in _FIELD_GROUPS[1 : 2 + (len(space) > 1)] if group in file]
    directed = [name for group in groups for name in _texts(file[group].attrs["field_names"])]
    return Contents(
        "well",
        moving,
        parameters=[each for each in variables("scalars", [], 0) if "time" not in each.axes],
        static=[field for field in fields if "time" not in field.axes],
        periodic=tuple(name in wrapping for name in space),
        frame=_frame(file, arrays, space, moving[0].array),
        vectors=tuple(field.channels for field in fields if field.name in directed),
    )


def _frame(file: h5py.File, arrays: Arrays, space: list[str], like: xr.DataArray) -> Variable:
    scales = [arrays.numeric(f"dimensions/{name}") for name in ("time", *space)]
    count = np.asarray(file.attrs["n_trajectories"], int).item()
    shape, names = (count, *(scale.shape[-1] for scale in scales)), ("sample", "time", *space)
    empty = lazy(
        "dimensions/all", shape, like.dtype, lambda _: np.empty(0), names, source=arrays.place
    )
    array = along(empty, dict(enumerate(scales, start=1)))
    return Variable(array, ("sample", "time", *SPACE[: len(space)]))


def _variable(
    file: h5py.File, arrays: Arrays, group: str, name: str, space: list[str], order: int
) -> Variable:
    array, attributes = arrays.numeric(f"{group}/{name}"), file[group][name].attrs
    leading = [axis for axis in ("sample", "time") if attributes[f"{axis}_varying"]]
    channels = [f"{name}_{''.join(d)}" if d else name for d in product(space, repeat=order)]
    # The Well's loader keeps a constant axis with length 1, and its specification drops it.
    every = SPACE[: len(space)]
    varying = [a for a, v in zip(every, attributes.get("dim_varying", ()), strict=False) if v]
    for own in (every, varying):
        axes = [*leading, *own]
        if len(axes) <= len(array.shape) and np.prod(array.shape[len(axes) :]) == len(channels):
            axes += ["channel"] * (len(array.shape) - len(axes))
            return Variable(described(array, name), axes, channels)
    raise OrthoSolverError(
        f"{arrays.place}: {shown(array)}, but its attributes call for the axes "
        f"({', '.join([*leading, *every])}) and {len(channels)} components"
    )


def _texts(attribute: object) -> list[str]:
    return [text(value) for value in np.atleast_1d(np.asarray(attribute))]
