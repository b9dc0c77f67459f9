"""A snapshot matrix, which has each frame flattened into one column or row, on its grid again."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from orthosolver.config.schema import SPACE
from orthosolver.data.readers.arrays import Array, Arrays, Where
from orthosolver.data.readers.coordinates import vector_length
from orthosolver.support.errors import OrthoSolverError


def stated_grid(arrays: Arrays) -> dict[str, int]:
    """The points along each axis, from numbers such as nx or from vectors such as x."""
    grid: dict[str, int] = {}
    for axis in SPACE:
        counts = filter(None, map(arrays.get, (f"n{axis}", f"N{axis}", f"N{axis.upper()}")))
        numbers = (each.whole().item() for each in counts if each.is_numeric and not each.squeezed)
        points = next(numbers, None) or vector_length(arrays, axis)
        if isinstance(points, int | float) and 1 < points < math.inf:
            grid[axis] = int(points)
    return grid if len(grid) > 1 else {}


def unflattened(
    array: Array, axes: Sequence[str], shape: Sequence[int]
) -> tuple[Array, tuple[str, ...]]:
    """`axes` names the flat axis as x, or as the axes that it holds, whose lengths are `shape`.

    It unfolds as `reshape` does in the program that wrote it: MATLAB's runs down the columns.
    """
    space = [axis for axis in axes if axis in SPACE]
    at = axes.index(space[0])
    others = [axis for axis in axes if axis not in SPACE]
    space = space if len(space) > 1 else list(SPACE[: len(shape)])
    fits = len(array.shape) == len(others) + 1 and len(space) == len(shape)
    if not fits or array.shape[at] != math.prod(shape):
        raise OrthoSolverError(
            f"{array.place}: {array}, which is not the grid {tuple(shape)} flattened into the "
            f"place of {space[0]} among the axes {', '.join(axes)}"
        )
    order: Literal["C", "F"] = "F" if array.from_matlab else "C"
    end = at + len(shape)

    def load(where: Where) -> np.ndarray:
        flat = array.load((*where[:at], slice(None), *where[end:]))
        whole = flat.reshape(*flat.shape[:at], *shape, *flat.shape[at + 1 :], order=order)
        return whole[(*[slice(None)] * at, *where[at:end])]

    def scale(axis: int) -> Array | None:
        return None if at <= axis < end else array.scale(axis - (len(shape) - 1) * (axis >= end))

    names = array.dimensions
    unfolded = replace(
        array,
        shape=(*array.shape[:at], *shape, *array.shape[at + 1 :]),
        load=load,
        grain=(*array.grain[:at], *shape, *array.grain[at + 1 :]),
        dimensions=names and (*names[:at], *space, *names[at + 1 :]),
        scale=scale,
    )
    return unfolded, (*others[:at], *space, *others[at:])
