"""Arrays whose axes the user names, or whose dimensions or coordinates leave no doubt."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.arrays import (
    MOST_NAMES_SHOWN,
    Arrays,
    dimensions_of,
    is_numeric,
    load,
    place_of,
    shown,
    squeezed,
)
from orthosolver.data.io.coordinates import fields_among, roles_by_length
from orthosolver.data.io.dimensions import known_roles, roles_of
from orthosolver.data.io.gathering import Contents, gather
from orthosolver.data.io.query import Query
from orthosolver.data.io.reshaping import (
    stated_grid,
    unflattened,
    with_numbered_joined,
    without_complex,
)
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.data.io.unlabelled import layouts_for, likeliest, usual_axes
from orthosolver.data.io.variables import Variable
from orthosolver.data.metadata.layout import Layout
from orthosolver.utils.errors import OrthoSolverError


class AmbiguousError(OrthoSolverError):
    """The file is whole, but only its owner can tell how to read it."""

    def __init__(self, message: str, candidates: Sequence[xr.DataArray]) -> None:
        super().__init__(message)
        self.candidates = candidates  # the arrays that may be the fields


def read_plain(arrays: Arrays, query: Query) -> Trajectories:
    if joined := with_numbered_joined(arrays, query):
        others = (axis for axis in query.axes if axis != "time")
        arrays, query = joined, replace(query, axes=query.axes and ("time", *others))
    remarks: list[str] = []
    chosen = [arrays.numeric(name) for name in query.variables] or _expected(arrays, query)
    chosen = chosen or _candidates(arrays, query, remarks)
    fullest, model = max(chosen, key=lambda array: array.ndim), query.model
    axes: tuple[str, ...] = (
        query.axes or roles_of(fullest, model) or roles_by_length(arrays, fullest)
    )
    trained = _as_trained(fullest, chosen, axes, query)
    if trained and trained.flattened:
        axes, shape = trained.stated, tuple(map(trained.size, trained.space))
    else:
        axes, shape = _flattening(
            arrays, fullest, trained.stated if trained else axes, query, remarks
        )
    if not axes and query.is_in_memory and not dimensions_of(fullest):
        is_one_run = query.is_one_run or fullest.encoding.get("is_numbered", False)
        axes = usual_axes(fullest, len(model.grid) if model else 0, is_one_run=is_one_run)
    if not axes:
        raise AmbiguousError(
            f"{arrays.place}: {shown(fullest)}, and the order of its axes is ambiguous; name each "
            "in `axes`, as one of sample, time, x, y, z and channel",
            chosen,
        )
    by_name = (
        {} if shape else dict(zip(dimensions_of(fullest), _fitted(fullest, axes), strict=False))
    )

    def variable(array: xr.DataArray) -> Variable:
        if shape:
            array, own = unflattened(array, axes, shape, trained.flattened if trained else None)
        elif dimensions_of(array) and set(array.dims) <= set(by_name):
            own = tuple(by_name[name] for name in dimensions_of(array))
        else:
            own = _fitted(array, (not query.axes and roles_of(array, model)) or axes)
        keeps_parts = any(name.endswith("_imag") for name in (model.channels if model else ()))
        array, own = without_complex(array, own, keeps_parts=keeps_parts)
        return Variable(array, own, is_alone=len(chosen) == 1)

    return gather(arrays, Contents("plain", list(map(variable, chosen)), remarks=remarks), query)


def _as_trained(
    array: xr.DataArray, chosen: Sequence[xr.DataArray], axes: Sequence[str], query: Query
) -> Layout | None:
    """The model's own layout, for an array whose `axes` are unknown or hide a flattened grid."""
    model = query.model
    is_flat = model and model.layout.flattened and sum(axis in SPACE for axis in axes) == 1
    if (
        not model
        or query.shape
        or (axes and not is_flat)
        or not (model.forms or query.is_in_memory)
    ):
        return None
    # Labels that are not understood may be in any order, so they get only the usual one.
    is_labelled = bool(dimensions_of(array)) and not is_flat
    if is_labelled and not (query.is_in_memory and array.ndim == len(model.batch_layout.axes)):
        return None
    if len(chosen) > 1:  # then each has only its own channels
        own = [form for form in model.forms if form.name == array.name]
        model = model.with_only(own[0] if own else None)
    is_complex = model.layout.is_complex and (
        array.dtype.kind == "c" or "from_matlab" in array.encoding
    )
    kinds = {
        "is_complex": is_complex,
        "is_usual": query.is_in_memory,
        "is_one_run": query.is_one_run,
    }
    layouts = layouts_for(model, array.shape, **kinds, axes=axes)
    if is_labelled:
        known = known_roles(array, model)
        usual = model.batch_layout.axes
        fits = all(own in ("", role) for own, role in zip(known, usual, strict=True))
        layouts = [each for each in layouts if each.axes == usual and fits]
    return likeliest(layouts, model, partial(load, array), place_of(array)) if layouts else None


def _expected(arrays: Arrays, query: Query) -> list[xr.DataArray]:
    """The model's variables, if the file has them all."""
    fewest = min(2, len(query.axes) or 2)
    usable = [
        each for each in arrays.among(query.wanted) if is_numeric(each) and each.ndim >= fewest
    ]
    return usable if len(usable) == len(query.wanted) else []


def _candidates(arrays: Arrays, query: Query, remarks: list[str]) -> list[xr.DataArray]:
    """The arrays that can be the fields. From a file, several are taken only on the word of their
    dimensions."""
    every = [array for array in arrays.all() if array.name not in query.not_fields]
    if len(every) == 1:
        return [arrays.numeric(str(every[0].name))]  # or say why it cannot be
    fields = fields_among(every)
    usable = [array for array in fields if array.ndim >= min(2, len(query.axes) or 2)]
    if not query.axes and (named := _by_dimensions(fields, query, remarks)):
        return named
    if not usable:
        raise OrthoSolverError(
            f"{arrays.place}: has no array of numbers with a time axis and a space axis"
            + "".join(f"; {shown(a)} and type {a.dtype}" for a in every[:MOST_NAMES_SHOWN])
        )
    if len(query.axes) != 1:  # MATLAB's vectors have two axes
        usable = [array for array in usable if len(squeezed(array)) > 1] or usable
    most = max(array.ndim for array in usable)
    rank = len(query.axes) if any(array.ndim == len(query.axes) for array in usable) else most
    shapes = {array.shape for array in usable if array.ndim == rank}
    found = [
        each for each in usable if any(_is_beside(each.shape, own, query.axes) for own in shapes)
    ]
    is_whole = query.is_in_memory and len(shapes) == 1 and max(each.ndim for each in found) == rank
    if len(found) > 1 and not is_whole:
        listed = ", ".join(map(shown, found[:MOST_NAMES_SHOWN]))
        wanted = "`variables`" if query.axes else "`variables`, and their order of `axes`"
        if len({str(array.name).rpartition("/")[2] for array in found}) < len(found):
            wanted += ", or if each group is a run, state `join: runs`"
        raise AmbiguousError(
            f"{arrays.place}: it is ambiguous which arrays are the fields: {listed}; name the "
            f"{wanted}",
            found[:MOST_NAMES_SHOWN],
        )
    return found


def _is_beside(shape: tuple[int, ...], field: tuple[int, ...], axes: Sequence[str]) -> bool:
    """Whether two arrays lie on the same frames and points, though one may be a vector."""
    scalar, vector = sorted((shape, field), key=len)
    if len(vector) == len(axes):
        places = [at for at, axis in enumerate(axes) if axis == "channel"]
    else:
        places = [at for at, n in enumerate(vector) if n <= 9 and (axes or at == len(scalar))]
    return shape == field or any(vector[:at] + vector[at + 1 :] == scalar for at in places)


def _by_dimensions(
    fields: Sequence[xr.DataArray], query: Query, remarks: list[str]
) -> list[xr.DataArray]:
    """Those that lie along the same samples, frames and points as the one that has the most."""

    def span(array: xr.DataArray) -> dict[str, str]:
        roles = zip(roles_of(array, query.model), dimensions_of(array), strict=False)
        return {role: name for role, name in roles if role != "channel"}

    spans = [span(array) for array in fields]
    widest = max(spans, key=lambda each: ("time" in each, len(each)), default={})
    rank = max((len(squeezed(array)) for array in fields), default=0)
    chosen = [array for array, own in zip(fields, spans, strict=True) if own == widest and widest]
    # Without time, it may only be a map beside the fields, whose dimensions have other names.
    if not chosen or ("time" not in widest and all(len(squeezed(a)) < rank for a in chosen)):
        return []
    left_out = [
        shown(array)
        for array, own in zip(fields, spans, strict=True)
        if own != widest and widest.get("time") in array.dims and len(squeezed(array)) > 1
        if own or len(squeezed(array)) > 2
    ]
    remarks += [
        f"{place_of(chosen[0])}: {each}, and is left out, since {shown(chosen[0])}; `variables` "
        "chooses others"
        for each in left_out[:MOST_NAMES_SHOWN]
    ]
    return chosen


def _flattening(
    arrays: Arrays, array: xr.DataArray, axes: tuple[str, ...], query: Query, remarks: list[str]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The axes, and the grid if each frame is flattened."""
    space, place = [axis for axis in axes if axis in SPACE], place_of(array)
    if len(space) > 1 and len(axes) <= array.ndim and not query.shape:
        return axes, ()
    grid = {} if query.shape else stated_grid(arrays)
    shape = query.shape or tuple(grid.get(a, 0) for a in (space if len(space) > 1 else grid))
    flat = [axis for axis, length in enumerate(array.shape) if length == math.prod(shape)]
    if not shape or not (flat or query.shape):
        return axes, ()
    if not axes and array.ndim == 2 and len(flat) == 1:
        axes = ("time", "x") if flat[0] else ("x", "time")
    elif len(space) == 1 and not query.shape:
        remarks.append(
            f"{place}: `{array.name}` is read along one space axis, but may be the grid {shape} "
            "flattened; `shape` unfolds it"
        )
        return axes, ()
    if axes and not query.shape:
        remarks.append(f"{place}: unfolded each frame of `{array.name}` to the grid {shape}")
    return axes, shape


def _fitted(array: xr.DataArray, axes: Sequence[str]) -> tuple[str, ...]:
    """Beside a vector field, a scalar one lacks the channel axis."""
    for option in (axes, [axis for axis in axes if axis != "channel"]):
        if len(option) == array.ndim:
            return tuple(option)
    if array.encoding.get("from_matlab") and len(squeezed(array)) == len(axes) == 1:
        return tuple(axes[0] if length > 1 else "channel" for length in array.shape)
    flattened = "; if each frame is flattened, state its `shape`" * (len(axes) > array.ndim)
    raise OrthoSolverError(
        f"{place_of(array)}: {shown(array)}, but `axes` names {len(axes)}: "
        f"{', '.join(axes)}{flattened}"
    )
