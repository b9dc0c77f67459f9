"""Numbered arrays in one file, such as u_0000 and u_0001, as the frames of one array."""

import re
from collections.abc import Sequence

import numpy as np
import xarray as xr

from orthosolver.data.readers.arrays import (
    Arrays,
    Where,
    along,
    dimensions_of,
    grain_of,
    is_numeric,
    lazy,
    load,
    scale_of,
    squeezed,
)
from orthosolver.data.readers.dimensions import known_roles
from orthosolver.data.readers.ordering import NUMBER
from orthosolver.data.readers.query import Query
from orthosolver.support.errors import OrthoSolverError

FEWEST_UNPADDED = 4  # u_0, u_1 and u_2 may as well be a vector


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
