"""A snapshot matrix, which has each frame flattened into one column or row, on its grid again."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.readers.arrays import (
    Arrays,
    Where,
    along,
    dimensions_of,
    grain_of,
    is_numeric,
    lazy,
    load,
    place_of,
    scale_of,
    shown,
    squeezed,
)
from orthosolver.data.readers.coordinates import vector_length
from orthosolver.support.errors import OrthoSolverError


def stated_grid(arrays: Arrays) -> dict[str, int]:
    """The points along each axis, from numbers such as nx or from vectors such as x."""
    grid: dict[str, int] = {}
    for axis in SPACE:
        counts = arrays.among([f"n{axis}", f"N{axis}", f"N{axis.upper()}"])
        numbers = (load(each).item() for each in counts if is_numeric(each) and not squeezed(each))
        points = next(numbers, None) or vector_length(arrays, axis)
        if isinstance(points, int | float) and 1 < points < math.inf:
            grid[axis] = int(points)
    return grid if len(grid) > 1 else {}


def unflattened(
    array: xr.DataArray, axes: Sequence[str], shape: Sequence[int], order: Literal["C", "F"] | None
) -> tuple[xr.DataArray, tuple[str, ...]]:
    """`axes` names the flat axis as x, or as the axes that it holds, whose lengths are `shape`.

    Without an `order`, it unfolds as `reshape` does in the program that wrote it.
    """
    space = [axis for axis in axes if axis in SPACE]
    at = axes.index(space[0])
    others = [axis for axis in axes if axis not in SPACE]
    space = space if len(space) > 1 else list(SPACE[: len(shape)])
    fits = len(array.shape) == len(others) + 1 and len(space) == len(shape)
    if not fits or array.shape[at] != math.prod(shape):
        raise OrthoSolverError(
            f"{place_of(array)}: {shown(array)}, which is not the grid {tuple(shape)} flattened "
            f"into the place of {space[0]} among the axes {', '.join(axes)}"
        )
    order = order or ("F" if array.encoding.get("from_matlab") else "C")
    end, names, grain = at + len(shape), dimensions_of(array), grain_of(array)

    def read(where: Where) -> np.ndarray:
        flat = load(array, (*where[:at], slice(None), *where[end:]))
        whole = flat.reshape(*flat.shape[:at], *shape, *flat.shape[at + 1 :], order=order)
        return whole[(*[slice(None)] * at, *where[at:end])]

    unfolded = lazy(
        array.name,
        (*array.shape[:at], *shape, *array.shape[at + 1 :]),
        array.dtype,
        read,
        names and (*names[:at], *space, *names[at + 1 :]),
        array.attrs,
        **array.encoding | {"grain": (*grain[:at], *shape, *grain[at + 1 :]), "flattened": order},
    )
    kept = (axis for axis in range(array.ndim) if axis != at)
    scales = {axis + (len(shape) - 1) * (axis > at): scale_of(array, axis) for axis in kept}
    return along(unfolded, scales), (*others[:at], *space, *others[at:])
