"""The arrays of a NetCDF-3 file: classic, 64-bit offset or 64-bit data."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from orthosolver.data.readers import cf
from orthosolver.data.readers.arrays import Array, Arrays, Where, at_hand, contiguous_grain
from orthosolver.support.errors import OrthoSolverError, one_line


@contextmanager
def netcdf3_arrays(path: Path) -> Iterator[Arrays]:
    try:
        file = netCDF4.Dataset(path)
    except (OSError, ValueError) as error:
        raise OrthoSolverError(f"{path}: not a whole NetCDF file ({one_line(error)})") from None
    with file:
        # The library reads past the end of a file as zeros.
        if (size := path.stat().st_size) < (needed := _least_size(file)):
            raise OrthoSolverError(
                f"{path}: not a whole NetCDF file: it has {size:,} bytes, and needs {needed:,}"
            )
        file.set_auto_maskandscale(False)
        arrays = [_variable(file, name, str(path)) for name in file.variables]
        for name in file.ncattrs():
            values = np.asarray(file.getncattr(name))
            if values.dtype.kind in "fiu" and name not in file.variables:
                arrays.append(at_hand(str(path), name, values))
        yield Arrays.of(str(path), arrays)


def _variable(file: netCDF4.Dataset, name: str, place: str) -> Array:
    variable = file.variables[name]
    variable.set_auto_chartostring(False)
    dimensions, shape = variable.dimensions, variable.shape

    def load(where: Where) -> np.ndarray:
        # Without strides, which the library reads a value at a time; but with the slowest axis's.
        unstrided = (*where[:1], *(slice(each.start, each.stop) for each in where[1:]))
        strides = (*[slice(None)][: len(where)], *(slice(None, None, s.step) for s in where[1:]))
        return np.asarray(np.asarray(variable[unstrided or ...])[strides])

    def scale(axis: int) -> Array | None:
        own = dimensions[axis]
        return _variable(file, own, place) if own in file.variables else None

    attributes = {key: variable.getncattr(key) for key in cf.ATTRIBUTES & set(variable.ncattrs())}
    grain = contiguous_grain(shape)
    array = Array(place, name, shape, variable.dtype, load, grain, dimensions, attributes, scale)
    return cf.decoded(array, is_netcdf=True)


def _least_size(file: netCDF4.Dataset) -> int:
    """Of the header and the values, by the format's specification. Writers may add padding."""
    count = 8 if file.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if file.data_model == "NETCDF3_CLASSIC" else 8

    def counted(value: Any) -> int:
        size = len(value) if isinstance(value, str) else np.asarray(value).nbytes
        return count + 4 * math.ceil(size / 4)

    def attributes(holder: Any) -> int:
        each = (counted(key) + 4 + counted(holder.getncattr(key)) for key in holder.ncattrs())
        return 4 + count + sum(each)

    size = 12 + 3 * count + attributes(file) + sum(counted(d) + count for d in file.dimensions)
    for name, variable in file.variables.items():
        size += counted(name) + count * (variable.ndim + 2) + attributes(variable) + 4 + offset
        size += math.prod(variable.shape) * variable.dtype.itemsize
    return size
