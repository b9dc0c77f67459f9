"""Arrays whose axes the user names, or whose dimensions or coordinates leave no doubt."""

import math
from collections.abc import Sequence

from orthosolver.config.schema import SPACE
from orthosolver.data.readers.arrays import MOST_NAMES_SHOWN, Array, Arrays
from orthosolver.data.readers.complex_fields import without_complex
from orthosolver.data.readers.coordinates import fields_among, roles_by_length
from orthosolver.data.readers.dimensions import roles_of
from orthosolver.data.readers.gathering import Contents, gather
from orthosolver.data.readers.query import Query
from orthosolver.data.readers.snapshots import stated_grid, unflattened
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.data.readers.variables import Variable
from orthosolver.support.errors import OrthoSolverError


class AmbiguousError(OrthoSolverError):
    """The file is whole, but only its owner can tell how to read it."""

    def __init__(self, message: str, candidates: Sequence[Array]) -> None:
        super().__init__(message)
        self.candidates = candidates  # the arrays that may be the fields


def read_plain(arrays: Arrays, query: Query) -> Trajectories:
    remarks: list[str] = []
    chosen = [arrays.numeric(name) for name in query.variables] or _expected(arrays, query)
    chosen = chosen or _candidates(arrays, query, remarks)
    fullest = max(chosen, key=lambda array: len(array.shape))
    axes = query.axes or roles_of(fullest, query.expected.roles) or roles_by_length(arrays, fullest)
    axes, shape = _flattening(arrays, fullest, axes, query, remarks)
    if not axes:
        raise AmbiguousError(
            f"{arrays.place}: {fullest}, and the order of its axes is ambiguous; name each in "
            "`axes`, as one of sample, time, x, y, z and channel",
            chosen,
        )
    by_name = {} if shape else dict(zip(fullest.dimensions, _fitted(fullest, axes), strict=False))

    def variable(array: Array) -> Variable:
        if shape:
            array, own = unflattened(array, axes, shape)
        elif array.dimensions and set(array.dimensions) <= set(by_name):
            own = tuple(by_name[name] for name in array.dimensions)
        else:
            own = _fitted(array, (not query.axes and roles_of(array, query.expected.roles)) or axes)
        keeps_parts = any(name.endswith("_imag") for name in query.expected.channels)
        array, own = without_complex(array, own, keeps_parts=keeps_parts)
        return Variable(array, own, is_alone=len(chosen) == 1)

    return gather(arrays, Contents("plain", list(map(variable, chosen)), remarks=remarks), query)


def _expected(arrays: Arrays, query: Query) -> list[Array]:
    """The model's variables, if the file has them all."""
    found = [arrays.get(name) for name in query.expected.variables]
    fewest = min(2, len(query.axes) or 2)
    usable = [each for each in found if each and each.is_numeric and len(each.shape) >= fewest]
    return usable if len(usable) == len(found) else []


def _candidates(arrays: Arrays, query: Query, remarks: list[str]) -> list[Array]:
    """The arrays that can be the fields. Several are taken only on the word of their dimensions."""
    every = [array for array in arrays.all() if array.name not in query.not_fields]
    if len(every) == 1:
        return [arrays.numeric(every[0].name)]  # or say why it cannot be
    fields = fields_among(every)
    usable = [array for array in fields if len(array.shape) >= min(2, len(query.axes) or 2)]
    if not query.axes and (named := _by_dimensions(fields, query, remarks)):
        return named
    if not usable:
        raise OrthoSolverError(
            f"{arrays.place}: has no array of numbers with a time axis and a space axis"
            + "".join(f"; {a} and type {a.dtype}" for a in every[:MOST_NAMES_SHOWN])
        )
    if len(query.axes) != 1:  # MATLAB's vectors have two axes
        usable = [array for array in usable if len(array.squeezed) > 1] or usable
    fitting = [array for array in usable if len(array.shape) == len(query.axes)]
    most = max(len(array.shape) for array in usable)
    found = fitting or [array for array in usable if len(array.shape) == most]
    if len(found) > 1:
        listed = ", ".join(map(str, found[:MOST_NAMES_SHOWN]))
        wanted = "`variables`" if query.axes else "`variables`, and their order of `axes`"
        if len({array.name.rpartition("/")[2] for array in found}) < len(found):
            wanted += ", or if each group is a run, state `join: runs`"
        raise AmbiguousError(
            f"{arrays.place}: it is ambiguous which arrays are the fields: {listed}; name the "
            f"{wanted}",
            found[:MOST_NAMES_SHOWN],
        )
    return found


def _by_dimensions(fields: Sequence[Array], query: Query, remarks: list[str]) -> list[Array]:
    """Those that lie along the same samples, frames and points as the one that has the most."""

    def span(array: Array) -> dict[str, str]:
        roles = zip(roles_of(array, query.expected.roles), array.dimensions, strict=False)
        return {role: name for role, name in roles if role != "channel"}

    spans = [span(array) for array in fields]
    widest = max(spans, key=lambda each: ("time" in each, len(each)), default={})
    rank = max((len(array.squeezed) for array in fields), default=0)
    chosen = [array for array, own in zip(fields, spans, strict=True) if own == widest and widest]
    # Without time, it may only be a map beside the fields, whose dimensions have other names.
    if not chosen or ("time" not in widest and all(len(a.squeezed) < rank for a in chosen)):
        return []
    left_out = [
        str(array)
        for array, own in zip(fields, spans, strict=True)
        if own != widest and widest.get("time") in array.dimensions and len(array.squeezed) > 1
        if own or len(array.squeezed) > 2
    ]
    remarks += [
        f"{chosen[0].place}: {each}, and is left out, since {chosen[0]}; `variables` chooses others"
        for each in left_out[:MOST_NAMES_SHOWN]
    ]
    return chosen


def _flattening(
    arrays: Arrays, array: Array, axes: tuple[str, ...], query: Query, remarks: list[str]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The axes, and the grid if each frame is flattened."""
    space = [axis for axis in axes if axis in SPACE]
    if len(space) > 1 and len(axes) <= len(array.shape) and not query.shape:
        return axes, ()
    grid = {} if query.shape else stated_grid(arrays)
    shape = query.shape or tuple(grid.get(a, 0) for a in (space if len(space) > 1 else grid))
    flat = [axis for axis, length in enumerate(array.shape) if length == math.prod(shape)]
    if not shape or not (flat or query.shape):
        return axes, ()
    if not axes and len(array.shape) == 2 and len(flat) == 1:
        axes = ("time", "x") if flat[0] else ("x", "time")
    elif len(space) == 1 and not query.shape:
        remarks.append(
            f"{array.place}: `{array.name}` is read along one space axis, but may be the grid "
            f"{shape} flattened; `shape` unfolds it"
        )
        return axes, ()
    if axes and not query.shape:
        remarks.append(f"{array.place}: unfolded each frame of `{array.name}` to the grid {shape}")
    return axes, shape


def _fitted(array: Array, axes: Sequence[str]) -> tuple[str, ...]:
    """Beside a vector field, a scalar one lacks the channel axis."""
    for option in (axes, [axis for axis in axes if axis != "channel"]):
        if len(option) == len(array.shape):
            return tuple(option)
    if array.from_matlab and len(array.squeezed) == len(axes) == 1:
        return tuple(axes[0] if length > 1 else "channel" for length in array.shape)
    flattened = "; if each frame is flattened, state its `shape`" * (len(axes) > len(array.shape))
    raise OrthoSolverError(
        f"{array.place}: {array}, but `axes` names {len(axes)}: {', '.join(axes)}{flattened}"
    )
