"""The arrays of a file, whatever its format, before their axes have a meaning."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from orthosolver.support.errors import OrthoSolverError, suggest
from orthosolver.support.memory import require_memory

Where: TypeAlias = tuple[slice, ...]

MOST_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Array:
    place: str  # the file, for messages
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[Where], np.ndarray]
    # For each axis, how many entries are stored so close that reading one reads them all.
    grain: tuple[int, ...]
    dimensions: tuple[str, ...] = ()  # the axes' names, where the file has them
    attributes: Mapping[str, Any] = field(default_factory=dict)  # those of the CF conventions
    scale: Callable[[int], "Array | None"] = lambda axis: None  # an axis's coordinates or labels
    roles: tuple[str, ...] = ()  # the axes' meanings, where the format fixes them
    from_matlab: bool = False

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "fiubc" and 0 not in self.shape

    @property
    def squeezed(self) -> tuple[int, ...]:
        """MATLAB gives even a number two axes."""
        return tuple(length for length in self.shape if length > 1)

    def whole(self) -> np.ndarray:
        return self.load((slice(None),) * len(self.shape))

    def text(self, attribute: str) -> str:
        return str(self.attributes.get(attribute, "")).strip()

    def __str__(self) -> str:
        named = f" along ({', '.join(self.dimensions)})" if self.dimensions else ""
        return f"`{self.name}` has shape {self.shape}{named}"


@dataclass(frozen=True)
class Arrays:
    """Both lookups are lazy: in a remote file, each array that is opened costs several requests."""

    place: str
    names: Callable[[], list[str]]
    get: Callable[[str], Array | None]

    @classmethod
    def of(cls, place: str, arrays: list[Array]) -> "Arrays":
        by_name = {array.name: array for array in arrays}
        return cls(place, lambda: list(by_name), by_name.get)

    @classmethod
    def merged(cls, place: str, parts: Sequence["Arrays"]) -> "Arrays":
        """A name that several have, such as a coordinate's, is the first one's."""
        return cls(
            place,
            lambda: list(dict.fromkeys(name for part in parts for name in part.names())),
            lambda name: next(filter(None, (part.get(name) for part in parts)), None),
        )

    def within(self, group: str, names: list[str]) -> "Arrays":
        """The arrays `names` of a group. Others are also looked for in the groups around it."""
        parts, place = group.split("/"), f"{self.place}, group {group}"

        def get(name: str) -> Array | None:
            paths = ("/".join([*parts[:depth], name]) for depth in range(len(parts), -1, -1))
            found = next(filter(None, map(self.get, paths)), None)
            return found and replace(found, place=place, name=name)

        return Arrays(place, lambda: names, get)

    def all(self) -> list[Array]:
        return [array for name in self.names() if (array := self.get(name))]

    def numeric(self, name: str) -> Array:
        array = self.get(name)
        if array is None:
            advice = suggest(name, self.names(), MOST_NAMES_SHOWN)
            raise OrthoSolverError(f"{self.place}: the array `{name}` is missing; {advice}")
        if not array.is_numeric:
            raise OrthoSolverError(
                f"{self.place}: `{name}` must hold numbers, but has type {array.dtype} and "
                f"shape {array.shape}"
            )
        return array


def contiguous_grain(shape: tuple[int, ...]) -> tuple[int, ...]:
    """In C order, every axis but the slowest is interleaved with the others."""
    return tuple(n if math.prod(shape[:axis]) > 1 else 1 for axis, n in enumerate(shape))


def at_hand(place: str, name: str, values: np.ndarray) -> Array:
    """A small array that is already read, such as an attribute."""
    return Array(place, name, values.shape, values.dtype, values.__getitem__, values.shape)


def held_in_memory(
    place: str,
    name: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    load: Callable[[], np.ndarray],
) -> Array:
    """An array that its format lets us read only whole. It is loaded on first use."""

    @functools.cache
    def whole() -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        advice = "save it as .npy, HDF5 or MATLAB's -v7.3, which are read in parts"
        require_memory(size, f"{place}: `{name}`", advice)
        return load()

    return Array(place, name, shape, dtype, lambda where: whole()[where], (1,) * len(shape))
