"""The one form that all data takes: lazy xarray arrays, looked up by name.

Beside xarray's own `source`, an array's `encoding` may have these:

- `grain`: for each axis, how many entries are stored so close that reading one reads them all.
- `roles`: the meaning of each axis, where the format fixes it.
- `from_matlab`: true if MATLAB's conventions hold for it.
"""

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from orthosolver.data.metadata.mesh import Mesh
from orthosolver.utils.errors import OrthoSolverError, one_line, suggest
from orthosolver.utils.memory import require_memory

Where: TypeAlias = tuple[slice, ...]

MOST_NAMES_SHOWN = 12
ONLY_NAME = "u"  # of an array that has none
PARTS = "complex"  # the dimension along which a complex array has its real and imaginary parts


@dataclass(frozen=True)
class Arrays:
    """A Dataset would have to open every array, and in a remote file each costs several requests.
    Nor would it let unnamed axes differ in length."""

    place: str  # the file, for messages
    names: Callable[[], list[str]]
    get: Callable[[str], xr.DataArray | None]
    mesh: Mesh | None = None  # that they lie on, where the format has one

    @classmethod
    def of(cls, place: str, arrays: Sequence[xr.DataArray], mesh: Mesh | None = None) -> "Arrays":
        by_name = {str(array.name): array for array in arrays}
        return cls(place, lambda: list(by_name), by_name.get, mesh)

    @classmethod
    def merged(cls, place: str, parts: Sequence["Arrays"]) -> "Arrays":
        """A name that several have, such as a coordinate's, is the first one's."""
        return cls(
            place,
            lambda: list(dict.fromkeys(name for part in parts for name in part.names())),
            lambda name: next((each for part in parts for each in part.among([name])), None),
        )

    def within(self, group: str, names: list[str]) -> "Arrays":
        """The arrays `names` of a group. Others are also looked for in the groups around it."""
        parts, place = group.split("/"), f"{self.place}, group {group}"

        def get(name: str) -> xr.DataArray | None:
            for depth in range(len(parts), -1, -1):
                for found in self.among(["/".join([*parts[:depth], name])]):
                    return described(found, name=name, source=place)
            return None

        return Arrays(place, lambda: names, get)

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def among(self, names: Sequence[str]) -> list[xr.DataArray]:
        return [array for array in map(self.get, names) if array is not None]

    def all(self) -> list[xr.DataArray]:
        return self.among(self.names())

    def numeric(self, name: str) -> xr.DataArray:
        array = self.get(name)
        if array is None:
            advice = suggest(name, self.names(), MOST_NAMES_SHOWN)
            raise OrthoSolverError(f"{self.place}: the array `{name}` is missing; {advice}")
        if not is_numeric(array):
            raise OrthoSolverError(
                f"{self.place}: `{name}` must hold numbers, but has type {array.dtype} and "
                f"shape {array.shape}"
            )
        return array


class _Loader(BackendArray):
    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], read: Callable[[Where], np.ndarray]
    ) -> None:
        self.shape, self.dtype, self._read = shape, dtype, read

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return np.asarray(indexing.explicit_indexing_adapter(key, self.shape, support, self._part))

    def _part(self, key: tuple[int | slice, ...]) -> np.ndarray:
        where = tuple(each if isinstance(each, slice) else slice(each, each + 1) for each in key)
        kept = tuple(slice(None) if isinstance(each, slice) else 0 for each in key)
        return np.asarray(np.asarray(self._read(where))[kept])


def lazy(
    name: object,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    read: Callable[[Where], np.ndarray],
    dimensions: Sequence[str] = (),
    attributes: Mapping[Any, Any] | None = None,
    **encoding: Any,
) -> xr.DataArray:
    """An array of which `read` is asked for just the slices that are used."""
    values = indexing.LazilyIndexedArray(_Loader(shape, dtype, read))
    array = xr.DataArray(values, dims=distinct(dimensions) or None, name=name, attrs=attributes)
    array.encoding = encoding
    return array


def read_whole(
    place: str,
    name: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    read: Callable[[], np.ndarray],
    **encoding: Any,
) -> xr.DataArray:
    """An array that its format lets us read only whole. It is loaded on first use."""

    @functools.cache
    def whole() -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        advice = "save it as .npy, HDF5 or MATLAB's -v7.3, which are read in parts"
        require_memory(size, f"{place}: `{name}`", advice)
        return read()

    return lazy(name, shape, dtype, lambda where: whole()[where], source=place, **encoding)


def at_hand(place: str, name: str, values: np.ndarray) -> xr.DataArray:
    """It is not copied, so a memory map stays on disk."""
    return lazy(name, values.shape, values.dtype, values.__getitem__, source=place)


def described(array: xr.DataArray, name: object = None, **encoding: Any) -> xr.DataArray:
    """The same values, under another name or with more in their `encoding`."""
    array = array.copy(deep=False)
    array.name, array.encoding = name or array.name, array.encoding | encoding
    return array


def along(array: xr.DataArray, scales: Mapping[int, xr.DataArray | None]) -> xr.DataArray:
    """With coordinates for these axes. They get no index, which would load and convert them."""
    fitting = {
        array.dims[axis]: scale.rename({scale.dims[0]: array.dims[axis]}).variable
        for axis, own in scales.items()
        if own is not None and own.shape == array.shape[axis : axis + 1]
        for scale in [own.drop_vars(own.coords)]
    }
    return array.assign_coords(xr.Coordinates(fitting, indexes={})) if fitting else array


def scale_of(array: xr.DataArray, axis: int) -> xr.DataArray | None:
    """The coordinates that are attached to an axis."""
    name = array.dims[axis]
    return described(array.coords[name], source=place_of(array)) if name in array.coords else None


def load(array: xr.DataArray, where: Where = ()) -> np.ndarray:
    try:
        return np.asarray(array.variable[where].values)
    except (OrthoSolverError, MemoryError):
        raise
    except Exception as error:  # each library and codec has its own type for damage
        raise OrthoSolverError(
            f"{place_of(array)}: {array.name} is damaged ({one_line(error)})"
        ) from None


def place_of(array: xr.DataArray) -> str:
    return str(array.encoding.get("source", "data"))


def grain_of(array: xr.DataArray) -> tuple[int, ...]:
    return tuple(array.encoding.get("grain") or (1,) * array.ndim)


def contiguous_grain(shape: tuple[int, ...]) -> tuple[int, ...]:
    """In C order, every axis but the slowest is interleaved with the others."""
    return tuple(n if math.prod(shape[:axis]) > 1 else 1 for axis, n in enumerate(shape))


def is_named(dimension: object) -> bool:
    """xarray and NetCDF make up names for axes that have none."""
    return not re.fullmatch(r"(phony_)?dim_\d+", str(dimension))


def dimensions_of(array: xr.DataArray) -> tuple[str, ...]:
    """Empty if they have no names."""
    names = tuple(map(str, array.dims))
    return names if any(is_named(name) and name != PARTS for name in names) else ()


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name + "_" * names[:number].count(name) for number, name in enumerate(names))


def is_numeric(array: xr.DataArray) -> bool:
    return array.dtype.kind in "fiubc" and 0 not in array.shape


def squeezed(array: xr.DataArray) -> tuple[int, ...]:
    """MATLAB gives even a number two axes."""
    return tuple(length for length in array.shape if length > 1)


def text(value: object) -> str:
    """h5py gives text as bytes, or as an array of one string."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def attribute(array: xr.DataArray, key: str) -> str:
    return text(array.attrs.get(key, "")).strip()


def shown(array: xr.DataArray) -> str:
    named = f" along ({', '.join(names)})" if (names := dimensions_of(array)) else ""
    return f"`{array.name}` has shape {array.shape}{named}"
