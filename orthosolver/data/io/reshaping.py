"""Arrays that hold a field in another shape: complex values, a snapshot matrix with each frame
flattened, and numbered arrays such as u_0000 and u_0001."""

import math
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.arrays import (
    PARTS,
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
from orthosolver.data.io.coordinates import vector_length
from orthosolver.data.io.dimensions import known_roles
from orthosolver.data.io.joining import NUMBER
from orthosolver.data.io.query import Query
from orthosolver.utils.errors import OrthoSolverError

ROUND_OFF = 1e-6  # of the real part's range; a float32 would not hold much less
MOST_POINTS_PROBED = 64  # along each axis

FEWEST_UNPADDED = 4  # u_0, u_1 and u_2 may as well be a vector


def without_complex(
    array: xr.DataArray, axes: Sequence[str], *, keeps_parts: bool
) -> tuple[xr.DataArray, tuple[str, ...]]:
    """A real array and its axes. The parts are a last channel axis."""
    if array.dtype.kind != "c" and not array.encoding.get("from_matlab"):
        return array, tuple(axes)
    if (probe := load(array, _probe(array, axes))).dtype.kind != "c":
        return array, tuple(axes)
    dimensions, scales = [*map(str, array.dims)], {n: scale_of(array, n) for n in range(array.ndim)}

    def read_real(where: Where) -> np.ndarray:
        if not is_round_off(values := load(array, where), probe):
            raise OrthoSolverError(
                f"{place_of(array)}: `{array.name}` is real in its first trajectory, and complex "
                "elsewhere; save its real and imaginary parts as two arrays"
            )
        return np.asarray(values.real)

    def read_parts(where: Where) -> np.ndarray:
        values = load(array, where[:-1])
        return np.stack([values.real, values.imag], axis=-1)[..., where[-1]]

    read, shape, encoding = read_real, array.shape, array.encoding
    if keeps_parts or not is_round_off(probe, probe):
        read, shape, axes = read_parts, (*shape, 2), (*axes, "channel")
        encoding = encoding | {"grain": (*grain_of(array), 2), "is_complex": True}
        dimensions.append(PARTS)
        scales[array.ndim] = xr.DataArray(["real", "imag"])
    real = lazy(array.name, shape, probe.real.dtype, read, dimensions, array.attrs, **encoding)
    return along(real, scales), tuple(axes)


def _probe(array: xr.DataArray, axes: Sequence[str]) -> Where:
    """Points from all over the first trajectory, whose first frame alone may well be real."""
    return tuple(
        slice(1) if axis == "sample" else slice(None, None, (length // MOST_POINTS_PROBED) | 1)
        for axis, length in zip(axes, array.shape, strict=True)
    )


def is_round_off(values: np.ndarray, probe: np.ndarray) -> bool:
    real = np.concatenate([each.real[np.isfinite(each)] for each in (values, probe)])
    if not real.size:
        return True
    noise = ROUND_OFF * np.ptp(real) + 100 * np.finfo(real.dtype).eps * np.abs(real).max()
    return not (np.abs(values.imag) > noise).any()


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


def with_numbered_joined(arrays: Arrays, query: Query) -> Arrays | None:
    """Each series under its common name, along a new first axis. None if there is no series."""
    if query.wanted and all(name in arrays for name in query.wanted):
        return None
    families: dict[str, dict[float, str]] = {}
    for name in arrays.names():
        if found := re.fullmatch(rf"(.*?)(?:[_= ](-?{NUMBER})|-?({NUMBER}))", name):
            stem = found[1].rstrip("/") or "u"
            families.setdefault(stem, {})[float(found[2] or found[3])] = name
    joined, used = [], set[str]()
    for stem, family in families.items():
        numbers, names = zip(*sorted(family.items()), strict=True)
        is_padded = any(re.search(r"(?<![\d.])0\d+$", name) for name in names)
        if len(names) >= (2 if is_padded else FEWEST_UNPADDED) and stem not in arrays:
            members = arrays.among(names)
            if len(members) == len(names) and _are_frames(members, arrays, query):
                _require_even(numbers, names, arrays.place, query)
                joined.append(_stacked(stem, members))
                used.update(names)
    others = Arrays(arrays.place, lambda: [n for n in arrays.names() if n not in used], arrays.get)
    return (
        Arrays.merged(arrays.place, [Arrays.of(arrays.place, joined), others]) if joined else None
    )


def _are_frames(members: Sequence[xr.DataArray], arrays: Arrays, query: Query) -> bool:
    first = members[0]
    if not (is_numeric(first) and squeezed(first)) or any(e.shape != first.shape for e in members):
        return False
    if query.axes:
        return first.ndim == len(query.axes) - ("time" in query.axes)
    # In a file that is one frame, as its single time says, t_500 and t_850 are levels.
    is_one_frame = any(each.size == 1 for each in arrays.among(["time", "t", "valid_time"]))
    return "time" not in known_roles(first, query.model) and not is_one_frame


def _require_even(numbers: Sequence[float], names: Sequence[str], place: str, query: Query) -> None:
    steps = np.diff(numbers)
    if steps.max() > 1.5 * steps.min() and not query.time_step:
        at = int(steps.argmax())
        raise OrthoSolverError(
            f"{place}: its numbered arrays are read as frames, but some are missing between "
            f"`{names[at]}` and `{names[at + 1]}`; state `time_step` to take them as even, or name "
            "the `variables` if they are no frames"
        )


def _stacked(name: str, members: Sequence[xr.DataArray]) -> xr.DataArray:
    first, named = members[0], dimensions_of(members[0])

    def read(where: Where) -> np.ndarray:
        return np.stack([load(each, where[1:]) for each in members[where[0]]])

    encoding = first.encoding | {"grain": (1, *grain_of(first)), "is_numbered": True}
    shape, dimensions = (len(members), *first.shape), named and ("time", *named)
    array = lazy(name, shape, first.dtype, read, dimensions, first.attrs, **encoding)
    return along(array, {axis + 1: scale_of(first, axis) for axis in range(first.ndim)})
