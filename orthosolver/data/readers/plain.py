"""Arrays whose axes the user names, or whose dimensions have names that leave no doubt."""

from collections.abc import Sequence

from orthosolver.config.schema import Reading, unusable_axes
from orthosolver.data.readers.arrays import MOST_NAMES_SHOWN, Array, Arrays
from orthosolver.data.readers.trajectories import Contents, Trajectories, gather
from orthosolver.data.readers.variables import Variable
from orthosolver.support.errors import OrthoSolverError

_NAMES_OF_AXES = {
    "sample": ("sample", "trajectory", "run", "member", "realization", "batch"),
    "time": ("time", "t"),
    "x": ("x", "lon", "longitude"),
    "y": ("y", "lat", "latitude"),
    "z": ("z",),
    "channel": ("channel", "component"),
}
_AXES = {name: axis for axis, names in _NAMES_OF_AXES.items() for name in names}


class AmbiguousError(OrthoSolverError):
    """The file is whole, but only its owner can tell how to read it."""

    def __init__(self, message: str, candidates: Sequence[Array]) -> None:
        super().__init__(message)
        self.candidates = candidates  # the arrays that may be the fields


def read_plain(arrays: Arrays, reading: Reading) -> Trajectories:
    chosen = [arrays.real(name) for name in reading.variables] or _candidates(arrays, reading)
    fullest = max(chosen, key=lambda array: len(array.shape))
    axes = reading.axes or _axes_by_name(fullest)
    if not axes:
        raise AmbiguousError(
            f"{arrays.place}: {fullest}, and the order of its axes is ambiguous; name each in "
            "`axes`, as one of sample, time, x, y, z and channel",
            chosen,
        )
    by_name = dict(zip(fullest.dimensions, _fitted(fullest, axes), strict=False))
    fields = [
        Variable(array, [by_name[name] for name in array.dimensions])
        if array.dimensions and set(array.dimensions) <= set(by_name)
        else Variable(array, _fitted(array, axes))
        for array in chosen
    ]
    return gather(arrays, Contents("plain", fields), reading)


def _candidates(arrays: Arrays, reading: Reading) -> list[Array]:
    """The arrays that can be the fields. Several are taken only on the word of their dimensions."""
    inputs = (*(reading.parameters or ()), *(reading.static or ()))
    every = [array for array in arrays.all() if array.name not in inputs]
    if len(every) == 1:
        return [arrays.real(every[0].name)]  # or say why it cannot be
    real = [array for array in every if array.is_real and len(array.shape) >= 2]
    if not real:
        raise OrthoSolverError(
            f"{arrays.place}: has no array of real numbers with a time axis and a space axis"
            + "".join(f"; {a} and type {a.dtype}" for a in every[:MOST_NAMES_SHOWN])
        )
    fitting = [array for array in real if len(array.shape) == len(reading.axes)]
    if not reading.axes and (named := [array for array in real if _axes_by_name(array)]):
        spans = [set(_axes_by_name(array)) - {"channel"} for array in named]
        return [a for a, span in zip(named, spans, strict=True) if span == max(spans, key=len)]
    most = max(len(array.shape) for array in real)
    found = fitting or [array for array in real if len(array.shape) == most]
    if len(found) > 1:
        listed = ", ".join(map(str, found[:MOST_NAMES_SHOWN]))
        wanted = "`variables`" if reading.axes else "`variables`, and their order of `axes`"
        raise AmbiguousError(
            f"{arrays.place}: it is ambiguous which arrays are the fields: {listed}; name the "
            f"{wanted}",
            found[:MOST_NAMES_SHOWN],
        )
    return found


def _axes_by_name(array: Array) -> tuple[str, ...]:
    axes = tuple(_AXES.get(name.lower(), "") for name in array.dimensions)
    return axes if all(axes) and not unusable_axes(axes) else ()


def _fitted(array: Array, axes: Sequence[str]) -> Sequence[str]:
    """Beside a vector field, a scalar one lacks the channel axis."""
    for option in (axes, [axis for axis in axes if axis != "channel"]):
        if len(option) == len(array.shape):
            return option
    raise OrthoSolverError(
        f"{array.place}: {array}, but `axes` names {len(axes)}: {', '.join(axes)}"
    )
