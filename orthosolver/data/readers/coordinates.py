"""Find the coordinates of an array's axes: attached to it, or in arrays such as x and t."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from orthosolver.data.readers import cf
from orthosolver.data.readers.arrays import Array, Arrays
from orthosolver.data.readers.dimensions import role_by_attributes
from orthosolver.data.readers.hdf5 import text
from orthosolver.description.coordinate import INDEX_NAME, Coordinate

_SPELLINGS = ("{}", "{}-coordinate", "grid/{}", "{0}{0}", "{}s", "{}_coordinate", "{}_grid")
NAMES = {
    "time": (*(form.format("t") for form in _SPELLINGS), "time", "times", "Time", "T", "tspan"),
    "x": (*(form.format("x") for form in _SPELLINGS), "X", "lon", "longitude"),
    "y": (*(form.format("y") for form in _SPELLINGS), "Y", "lat", "latitude"),
    "z": (*(form.format("z") for form in _SPELLINGS), "Z"),
}
_ROLE_OF = {name: role for role, names in NAMES.items() for name in names}


def attached(array: Array, axis: int, otherwise: str) -> Coordinate:
    """The dimension's name and its own coordinates. `otherwise` names one that has none."""
    name = array.dimensions[axis] if array.dimensions else otherwise
    scale = array.scale(axis)
    if scale is None or scale.shape[:1] != array.shape[axis : axis + 1]:
        return Coordinate(name)
    if scale.dtype.kind in "SUOT":
        return Coordinate(name, _labels(scale.whole()))
    return _coordinate(name, scale, scale.whole()) if len(scale.shape) == 1 else Coordinate(name)


def space_coordinate(arrays: Arrays, array: Array, axis: int, role: str) -> Coordinate:
    own = attached(array, axis, role)
    if own.values is not None:
        return own if own.values.dtype.kind in "fiu" else Coordinate(own.name)
    for other in _beside(arrays, array, axis, role):
        values = line_of(other)
        if values is not None and len(values) == array.shape[axis]:
            steps = np.diff(values.astype(np.float64))
            if (steps > 0).all() or (steps < 0).all():
                return _coordinate(own.name, other, values)
    return own


def time_coordinates(
    arrays: Arrays, array: Array, axis: int | None, count: int
) -> tuple[Coordinate, ...]:
    """One for all `count` trajectories, or one for each. Without an `axis`, of a single frame."""
    frames = 1 if axis is None else array.shape[axis]
    own = Coordinate("time") if axis is None else attached(array, axis, "time")
    if own.values is not None and own.values.dtype.kind not in "fiu":
        own = Coordinate(own.name)
    for other in _beside(arrays, array, axis, "time") if " since " not in own.units else ():
        is_dated = " since " in other.text("units")
        if own.measured is not None and not is_dated:
            continue
        if other.shape == (count, frames) and count > 1 and other.name != "T":
            rows = other.whole()
            if not (rows == rows[:, :1]).all() or frames == 1:
                rows = rows[:1] if (rows == rows[0]).all() else rows
                return tuple(_coordinate(own.name, other, row) for row in rows)
        values = line_of(other)
        extra = other.name == "t-coordinate"  # PDEBench's has an entry too many
        if values is not None and len(values) in (frames, frames + extra):
            return (_coordinate(own.name, other, values[:frames]),)
    return (own,)


def line_of(array: Array) -> np.ndarray | None:
    """The values of a vector, or of a mesh that changes along one axis alone."""
    if array.dtype.kind not in "fiu" or not array.is_numeric:
        return None
    if len(array.squeezed) <= 1:
        # A vector named T is as likely to be a temperature.
        return None if array.name == "T" else array.whole().ravel()
    lines = []
    for axis in range(len(array.shape)):
        first, middle, last = (
            array.load(_through(array.shape, axis, share)).ravel() for share in (0, 0.5, 1)
        )
        if not (np.array_equal(first, middle) and np.array_equal(first, last)):
            if np.ptp(first) or np.ptp(middle) or np.ptp(last):
                return None
        elif np.ptp(first):
            lines.append(first)
    return lines[0] if len(lines) == 1 else None


def fields_among(arrays: Sequence[Array]) -> list[Array]:
    """Without the coordinates, and without what CF's attributes mark as being about others."""
    referred = {
        word for array in arrays for key in cf.REFERENCES for word in array.text(key).split()
    }
    return [
        array
        for array in arrays
        if array.is_numeric and array.squeezed and array.dimensions != (array.name,)
        if array.name.rpartition("/")[2] not in referred and not _is_coordinate(array)
    ]


def vector_length(arrays: Arrays, role: str, but_not: str = "") -> int:
    """Of the vector that is named for an axis, such as x. It is 0 if there is none."""
    lines = (
        line_of(each) for name in NAMES[role] if (each := arrays.get(name)) and name != but_not
    )
    return next((len(line) for line in lines if line is not None), 0)


def roles_by_length(arrays: Arrays, array: Array) -> tuple[str, ...]:
    """Where each axis is as long as just one of the vectors x, y, z and t beside the array."""
    lengths = {role: vector_length(arrays, role, but_not=array.name) for role in NAMES}
    fitting = [[role for role in lengths if lengths[role] == n > 1] for n in array.shape]
    if any(len(roles) != 1 for roles, n in zip(fitting, array.shape, strict=True) if n > 1):
        return ()
    roles = tuple(each[0] if each else "channel" for each in fitting)
    named = [role for role in roles if role != "channel"]
    return roles if "time" in named and len(set(named)) == len(named) > 1 else ()


def _is_coordinate(array: Array) -> bool:
    name = array.name if array.name in _ROLE_OF else array.name.rpartition("/")[2]
    if name not in _ROLE_OF:
        return False
    return len(array.squeezed) == 1 or line_of(array) is not None


def _beside(arrays: Arrays, array: Array, axis: int | None, role: str) -> Iterator[Array]:
    dimension = array.dimensions[axis] if array.dimensions and axis is not None else None
    group = array.name.rpartition("/")[0]
    listed = [arrays.get(name) for name in array.text("coordinates").split()]
    listed = [each for each in listed if each and role_by_attributes(each) == role]
    names = [name for name in (dimension, *NAMES[role]) if name and name != array.name]
    paths = [f"{group}/{name}" for name in names if group] + names
    for other in chain(listed, map(arrays.get, paths)):
        if other and (not (dimension and other.dimensions) or dimension in other.dimensions):
            yield other


def _coordinate(name: str, array: Array, values: np.ndarray) -> Coordinate:
    """Values that were never written, or never set, say nothing."""
    attributes = cf.meaning_of(array)
    if attributes.get("long_name") == INDEX_NAME.format(name):
        return Coordinate(name)
    is_usable = values.dtype.kind in "fiu" and np.isfinite(values).all()
    if not is_usable or (len(values) > 1 and not np.ptp(values)):
        return Coordinate(name, None, attributes)
    native = values.astype(values.dtype.newbyteorder("="))
    return Coordinate(name, native, attributes)


def _labels(values: np.ndarray) -> np.ndarray:
    """NetCDF-3 has a row of characters for each."""
    rows = values.tolist() if values.ndim == 1 else [b"".join(row) for row in values.tolist()]
    return np.array(list(map(text, rows)))


def _through(shape: tuple[int, ...], axis: int, share: float) -> tuple[slice, ...]:
    places = (math.floor(share * (length - 1)) for length in shape)
    return tuple(slice(None) if a == axis else slice(at, at + 1) for a, at in enumerate(places))
