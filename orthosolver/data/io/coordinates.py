"""Find the coordinates of an array's axes: attached to it, or in arrays such as x and t."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import xarray as xr

from orthosolver.data.io import cf
from orthosolver.data.io.arrays import (
    Arrays,
    attribute,
    dimensions_of,
    is_named,
    is_numeric,
    load,
    scale_of,
    squeezed,
    text,
)
from orthosolver.data.io.dimensions import is_time, role_by_attributes
from orthosolver.data.metadata.axes import INDEX_NAME, START, Coordinate
from orthosolver.data.metadata.calendars import step_units
from orthosolver.data.metadata.units import factor

_SPELLINGS = ("{}", "{}-coordinate", "grid/{}", "{0}{0}", "{}s", "{}_coordinate", "{}_grid")
NAMES = {
    "time": (*(form.format("t") for form in _SPELLINGS), "time", "times", "Time", "T", "tspan"),
    "x": (*(form.format("x") for form in _SPELLINGS), "X", "lon", "longitude"),
    "y": (*(form.format("y") for form in _SPELLINGS), "Y", "lat", "latitude"),
    "z": (*(form.format("z") for form in _SPELLINGS), "Z"),
}
_ROLE_OF = {name: role for role, names in NAMES.items() for name in names}


def attached(array: xr.DataArray, axis: int, otherwise: str) -> Coordinate:
    """The dimension's name and its own coordinates. `otherwise` names one that has none."""
    name = str(array.dims[axis]) if is_named(array.dims[axis]) else otherwise
    if (scale := scale_of(array, axis)) is None:
        return Coordinate(name)
    if scale.dtype.kind in "SUOT":
        return Coordinate(name, np.array([*map(text, load(scale).tolist())]))
    return _coordinate(name, scale, load(scale))


def space_coordinate(arrays: Arrays, array: xr.DataArray, axis: int, role: str) -> Coordinate:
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
    arrays: Arrays, array: xr.DataArray, axis: int | None, count: int
) -> tuple[Coordinate, ...]:
    """One for all `count` trajectories, or one for each. Without an `axis`, of a single frame."""
    labels = tuple(_time_labels(arrays, array, axis))
    return tuple(replace(each, labels=labels) for each in _times(arrays, array, axis, count))


def line_of(array: xr.DataArray) -> np.ndarray | None:
    """The values of a vector, or of a mesh that changes along one axis alone."""
    if array.dtype.kind not in "fiu" or not is_numeric(array):
        return None
    if len(squeezed(array)) <= 1:
        # A vector named T is as likely to be a temperature.
        return None if array.name == "T" else load(array).ravel()
    lines = []
    for axis in range(array.ndim):
        first, middle, last = (
            load(array, _through(array.shape, axis, share)).ravel() for share in (0, 0.5, 1)
        )
        if not (np.array_equal(first, middle) and np.array_equal(first, last)):
            if np.ptp(first) or np.ptp(middle) or np.ptp(last):
                return None
        elif np.ptp(first):
            lines.append(first)
    return lines[0] if len(lines) == 1 else None


def fields_among(arrays: Sequence[xr.DataArray]) -> list[xr.DataArray]:
    """Without the coordinates, and without what CF's attributes mark as being about others."""
    referred = {
        name for each in arrays for key in cf.REFERENCES for name in cf.named_in(each.attrs, key)
    }
    return [
        array
        for array in arrays
        if is_numeric(array) and squeezed(array) and array.dims != (array.name,)
        if str(array.name).rpartition("/")[2] not in referred and not _is_coordinate(array)
    ]


def vector_length(arrays: Arrays, role: str, but_not: object = "") -> int:
    """Of the vector that is named for an axis, such as x. It is 0 if there is none."""
    lines = map(line_of, arrays.among([name for name in NAMES[role] if name != but_not]))
    return next((len(line) for line in lines if line is not None), 0)


def roles_by_length(arrays: Arrays, array: xr.DataArray) -> tuple[str, ...]:
    """Where each axis is as long as just one of the vectors x, y, z and t beside the array."""
    lengths = {role: vector_length(arrays, role, but_not=array.name) for role in NAMES}
    fitting = [[role for role in lengths if lengths[role] == n > 1] for n in array.shape]
    if any(len(roles) != 1 for roles, n in zip(fitting, array.shape, strict=True) if n > 1):
        return ()
    roles = tuple(each[0] if each else "channel" for each in fitting)
    named = [role for role in roles if role != "channel"]
    return roles if "time" in named and len(set(named)) == len(named) > 1 else ()


def listed_by(arrays: Arrays, array: xr.DataArray, key: str) -> list[xr.DataArray]:
    """The arrays that an attribute names, in the array's group or above it."""
    group = str(array.name).rpartition("/")[0]
    options = ([f"{group}/{n}", n] if group else [n] for n in cf.named_in(array.attrs, key))
    return [found[0] for found in map(arrays.among, options) if found]


def _times(arrays: Arrays, array: xr.DataArray, axis: int | None, count: int) -> list[Coordinate]:
    frames = 1 if axis is None else array.shape[axis]
    own = Coordinate("time") if axis is None else attached(array, axis, "time")
    if own.values is not None and own.values.dtype.kind not in "fiu":
        own = Coordinate(own.name)
    is_dated = " since " in own.units and not own.is_start
    # The time for which a forecast holds comes before the time at which it was made.
    others = [] if is_dated else list(_beside(arrays, array, axis, "time"))
    for other in sorted(others, key=_is_start):
        if own.measured is not None and (
            " since " not in attribute(other, "units") or _is_start(other)
        ):
            continue
        if axis is not None and other.ndim > 1 and array.dims[axis] in dimensions_of(other):
            other = other.transpose(*(name for name in array.dims if name in other.dims), ...)
            other = other.transpose(..., array.dims[axis])
        if (
            other.shape[-1:] == (frames,)
            and other.size == count * frames > frames
            and other.name != "T"
        ):
            rows = load(other).reshape(count, frames)
            if not (rows == rows[:, :1]).all() or frames == 1:
                rows = rows[:1] if (rows == rows[0]).all() else rows
                return [_coordinate(own.name, other, row) for row in rows]
        values = line_of(other)
        extra = other.name == "t-coordinate"  # PDEBench's has an entry too many
        if values is not None and len(values) in (frames, frames + extra):
            own = _coordinate(own.name, other, values[:frames])
            break
    return [_with_lead_time(arrays, array, axis, own)]


def _is_start(array: xr.DataArray) -> bool:
    return attribute(array, "standard_name") == START


def _with_lead_time(
    arrays: Arrays, array: xr.DataArray, axis: int | None, own: Coordinate
) -> Coordinate:
    """Where a file has only the start of a forecast and the lead time, its time is their sum."""
    along = () if axis is None else (array.dims[axis],)
    listed = [each for each in listed_by(arrays, array, "coordinates") if each.dims in ((), along)]
    starts = [each for each in listed if _is_start(each)]
    leads = [each for each in listed if attribute(each, "standard_name") == "forecast_period"]
    if not (starts and leads) or (" since " in own.units and not own.is_start):
        return own
    start = _coordinate(own.name, starts[0], load(starts[0]).ravel()[:1])
    if (scale := factor(attribute(leads[0], "units"), step_units(start))) is None:
        return own
    values = np.ravel(load(starts[0]) + scale * load(leads[0]))
    if len(values) != (1 if axis is None else array.shape[axis]):
        return own
    return Coordinate(own.name, values, {**start.attributes, "standard_name": "time"})


def _time_labels(arrays: Arrays, array: xr.DataArray, axis: int | None) -> Iterator[Coordinate]:
    """Those that can be carried on: the dimension's own, dates, durations and their bounds."""
    along = () if axis is None else (array.dims[axis],)
    found = {
        str(each.name): each
        for each in listed_by(arrays, array, "coordinates")
        if each.dims == along
    }
    if axis is not None and dimensions_of(array) and (scale := scale_of(array, axis)) is not None:
        found[str(scale.name)] = scale
    for name, each in found.items():
        if (
            (is_time(each) or (name,) == along)
            and each.dtype.kind in "fiu"
            and np.isfinite(values := load(each).ravel()).all()
        ):
            attributes = cf.meaning_of(each)
            yield Coordinate(name.rpartition("/")[2], values, attributes)
            for bounds in listed_by(arrays, each, "bounds"):
                if bounds.size == 2 * len(values) and bounds.dtype.kind in "fiu":
                    bounds = bounds.transpose(*(d for d in along if d in bounds.dims), ...)
                    counted = {k: attributes[k] for k in ("units", "calendar") if k in attributes}
                    ends, across = load(bounds).reshape(-1, 2), str(bounds.dims[-1])
                    yield Coordinate(
                        attributes["bounds"], ends, counted | cf.meaning_of(bounds), across=across
                    )


def _is_coordinate(array: xr.DataArray) -> bool:
    name = array.name if array.name in _ROLE_OF else str(array.name).rpartition("/")[2]
    if name not in _ROLE_OF:
        return False
    return len(squeezed(array)) == 1 or line_of(array) is not None


def _beside(
    arrays: Arrays, array: xr.DataArray, axis: int | None, role: str
) -> Iterator[xr.DataArray]:
    dimension = str(array.dims[axis]) if dimensions_of(array) and axis is not None else None
    group = str(array.name).rpartition("/")[0]
    listed = [
        each for each in listed_by(arrays, array, "coordinates") if role_by_attributes(each) == role
    ]
    names = [name for name in (dimension, *NAMES[role]) if name and name != array.name]
    paths = [f"{group}/{name}" for name in names if group] + names
    for other in chain(listed, (each for path in paths for each in arrays.among([path]))):
        if not (dimension and dimensions_of(other)) or dimension in other.dims:
            yield other


def _coordinate(name: str, array: xr.DataArray, values: np.ndarray) -> Coordinate:
    """Values that were never written, or never set, say nothing."""
    attributes = cf.meaning_of(array)
    if attributes.get("long_name") == INDEX_NAME.format(name):
        return Coordinate(name)
    is_usable = values.dtype.kind in "fiu" and np.isfinite(values).all()
    if not is_usable or (len(values) > 1 and not np.ptp(values)):
        return Coordinate(name, None, attributes)
    native = values.astype(values.dtype.newbyteorder("="))
    return Coordinate(name, native, attributes)


def _through(shape: tuple[int, ...], axis: int, share: float) -> tuple[slice, ...]:
    places = (math.floor(share * (length - 1)) for length in shape)
    return tuple(slice(None) if a == axis else slice(at, at + 1) for a, at in enumerate(places))
