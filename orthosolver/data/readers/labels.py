"""The labels of a file's fields that do not change in time: what a forecast carries over."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.readers import cf
from orthosolver.data.readers.arrays import Arrays, dimensions_of, load, scale_of
from orthosolver.data.readers.coordinates import attached, listed_by
from orthosolver.data.readers.dimensions import is_time
from orthosolver.data.readers.variables import Variable


def labels_of(arrays: Arrays, variables: Sequence[Variable]) -> xr.Dataset:
    """Coordinates, and as variables their bounds, the grid mapping and the cell measures. Those
    along a space dimension alone are left to `Trajectories.coordinates`, unless they are text."""
    coordinates: dict[str, xr.Variable] = {}
    others: dict[str, xr.Variable] = {}
    sizes: dict[str, int] = {}
    for variable in variables:
        array, form = variable.array, variable.form
        roles = dict(zip(form.dimensions, form.axes, strict=True))
        if any(sizes.setdefault(n, own) != own for n, own in zip(roles, form.shape, strict=True)):
            continue  # as unnamed channel axes of different lengths
        scales = {n: scale_of(array, axis) for axis, n in enumerate(roles) if roles[n] != "time"}
        for axis, name in enumerate(roles):
            own = attached(array, axis, name) if scales.get(name) is not None else None
            if (
                own
                and own.values is not None
                and (roles[name] not in SPACE or own.values.dtype.kind == "U")
            ):
                coordinates.setdefault(name, xr.Variable(name, own.values, dict(own.attributes)))
        if not dimensions_of(array):
            continue
        listed = [
            each for each in listed_by(arrays, array, "coordinates") if _name(each) not in roles
        ]
        if "time" not in form.axes:  # a single frame's dates are labels of its time
            listed = [each for each in listed if each.dims or not is_time(each)]
        beside = [each for key in cf.LABELS for each in listed_by(arrays, array, key)]
        bounded = [*listed, *(each for each in scales.values() if each is not None)]
        beside += [each for parent in bounded for each in listed_by(arrays, parent, "bounds")]
        for found, kept in ((listed, coordinates), (beside, others)):
            for each in found:
                if (label := _constant(each, roles, may_add=kept is others)) is not None:
                    kept.setdefault(_name(each), label)
    others = {name: each for name, each in others.items() if name not in coordinates}
    return xr.Dataset(others, xr.Coordinates(coordinates, indexes={}))


def common_labels(one: xr.Dataset, other: xr.Dataset) -> xr.Dataset:
    """Those of `one`, without the coordinates that differ in another part of the same data."""
    differing = [
        name
        for name, own in one.coords.items()
        if name not in other.variables
        or (own.ndim < 2 and not own.variable.equals(other[name].variable))
    ]
    return one.drop_vars(differing)


def _name(array: xr.DataArray) -> str:
    return str(array.name).rpartition("/")[2]


def _constant(array: xr.DataArray, roles: dict[str, str], *, may_add: bool) -> xr.Variable | None:
    """None if it changes in time, or lies along other dimensions. Bounds `may_add` one."""
    extra = [name for name in array.dims if name not in roles]
    if len(extra) > may_add or (array.dims and not dimensions_of(array)):
        return None
    for name in array.dims:
        if roles.get(str(name)) == "time":  # WRF repeats its latitudes in every frame
            first, last = (array.isel({name: end}, drop=True) for end in (0, -1))
            has_space = any(roles.get(str(each)) in SPACE for each in first.dims)
            if not (has_space and np.array_equal(load(first), load(last))):
                return None
            array = first
    label = array.variable.copy(deep=False)
    skipped = (*cf.ENCODING, "coordinates", "source")
    label.attrs, label.encoding = {k: v for k, v in label.attrs.items() if k not in skipped}, {}
    return label
