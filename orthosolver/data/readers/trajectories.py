"""The trajectories that a file's variables make together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from jaxtyping import Float

from orthosolver.config.schema import SPACE, Reading
from orthosolver.data.readers.arrays import MOST_NAMES_SHOWN, Arrays
from orthosolver.data.readers.variables import MOST_CHANNELS, Variable, like
from orthosolver.support.errors import OrthoSolverError, suggest

Trajectory: TypeAlias = Float[np.ndarray, "time *space channel"]
Layout: TypeAlias = Literal["tensor", "fields", "groups", "incompressible", "well", "plain"]
Selection: TypeAlias = tuple[slice, ...]  # time, then each space axis

MOST_TRAJECTORIES = 10**7
MOST_FRAMES = 10**8
MOST_POINTS_PER_AXIS = 2**24


@dataclass(frozen=True)
class Trajectories:
    """An open file or folder. `read(index, selection)` loads only the frames and points selected.

    `read_inputs` takes the same, and gives (*space, input): the parameters, then the static fields.
    """

    layout: Layout
    counts: tuple[int, ...]  # of trajectories, in each file
    frames: int
    axes: tuple[str, ...]  # of space
    grid: tuple[int, ...]
    periodic: tuple[bool, ...] | None  # None where the file does not say
    channels: tuple[str, ...]
    parameters: tuple[str, ...]
    static: tuple[str, ...]
    read: Callable[[int, Selection], Trajectory]
    read_inputs: Callable[[int, Selection], Float[np.ndarray, "*space input"]]
    name_of: Callable[[int], str]  # a trajectory, in messages

    @property
    def count(self) -> int:
        return sum(self.counts)


@dataclass(frozen=True)
class Contents:
    """What a layout finds in a file by itself."""

    layout: Layout
    fields: Sequence[Variable]
    parameters: Sequence[Variable] = ()
    static: Sequence[Variable] = ()
    periodic: tuple[bool, ...] | None = None
    # Where it states them, since each of its fields may be constant along an axis.
    sizes: dict[str, int] | None = None


def gather(arrays: Arrays, contents: Contents, reading: Reading) -> Trajectories:
    """The variables that `reading` names, and where it names none, all that the layout found."""
    template = max(contents.fields, key=lambda field: len(set(field.axes) - {"channel"}))
    sizes = contents.sizes or {axis: template.sizes[axis] for axis in ("sample", *template.axes)}
    space = tuple(axis for axis in SPACE if axis in sizes)
    _check_limits(template, sizes, space)

    def stack(
        found: Sequence[Variable], names: Sequence[str] | None, kept: Sequence[str] = ()
    ) -> _Stack:
        offered = {name for each in found for name in (each.array.name, *each.channels)}
        others = [name for name in names or () if kept and name not in offered]
        variables = [*found, *(like(template, arrays.real(name), kept) for name in others)]
        return _Stack(arrays.place, variables, names, {a: sizes[a] for a in ("time", *space)})

    fields = stack(contents.fields, reading.variables or None)
    parameters = stack(contents.parameters, reading.parameters, ("sample",))
    static = stack(contents.static, reading.static, ("sample", *space))
    for variable in (*fields.variables, *parameters.variables, *static.variables):
        must_match = variable in fields.variables and contents.sizes is None
        _check_sizes(variable, template, sizes, must_match)
    names = [*fields.names, *parameters.names, *static.names]
    if len(names) > MOST_CHANNELS:
        raise OrthoSolverError(
            f"{arrays.place}: {len(names):,} channels and inputs are past the limit of "
            f"{MOST_CHANNELS:,}; name fewer `variables`"
        )
    if repeated := [name for name in names if names.count(name) > 1]:
        raise OrthoSolverError(f"{arrays.place}: `{repeated[0]}` would be read twice")

    def read_inputs(index: int, selection: Selection) -> np.ndarray:
        once = (slice(1), *selection[1:])
        return np.concatenate([each.read(index, once)[0] for each in (parameters, static)], axis=-1)

    return Trajectories(
        layout=contents.layout,
        counts=(sizes["sample"],),
        frames=sizes["time"],
        axes=space,
        grid=tuple(sizes[axis] for axis in space),
        periodic=contents.periodic,
        channels=fields.names,
        parameters=parameters.names,
        static=static.names,
        read=fields.read,
        read_inputs=read_inputs,
        name_of=lambda index: f"{arrays.place}: trajectory {index}",
    )


class _Stack:
    """Channels of several variables side by side. A name takes a whole variable, or one channel."""

    def __init__(
        self,
        place: str,
        variables: Sequence[Variable],
        names: Sequence[str] | None,
        sizes: dict[str, int],
    ) -> None:
        every = [(each, channel) for each in variables for channel in each.channels]
        self._sizes, self._picked = sizes, every if names is None else []
        for name in names or ():
            whole = [pair for pair in every if pair[0].array.name == name]
            if not (found := whole or [pair for pair in every if pair[1] == name]):
                advice = suggest(name, [channel for _, channel in every], MOST_NAMES_SHOWN)
                raise OrthoSolverError(f"{place}: has no field `{name}`; {advice}")
            self._picked += found
        self.variables = list(dict.fromkeys(variable for variable, _ in self._picked))
        self.names = tuple(channel for _, channel in self._picked)

    def read(self, index: int, selection: Selection) -> Trajectory:
        slices = dict(zip(self._sizes, selection, strict=False))
        lengths = {a: len(range(n)[slices.get(a, slice(None))]) for a, n in self._sizes.items()}
        loaded = {variable: variable.read(index, slices) for variable in self.variables}
        values = np.empty([*(lengths.get(axis, 1) for axis in ("time", *SPACE)), len(self.names)])
        for column, (variable, channel) in enumerate(self._picked):
            values[..., column] = loaded[variable][..., variable.channels.index(channel)]
        return values.reshape(*lengths.values(), len(self.names))


def _check_limits(template: Variable, sizes: dict[str, int], space: Sequence[str]) -> None:
    limits = [("sample", MOST_TRAJECTORIES, "trajectories"), ("time", MOST_FRAMES, "frames")]
    limits += [(axis, MOST_POINTS_PER_AXIS, f"points along {axis}") for axis in space]
    for axis, most, what in limits:
        if sizes[axis] > most:
            raise OrthoSolverError(
                f"{template.array.place}: {sizes[axis]:,} {what} are past the limit of {most:,}; "
                f"{template.array}, so check the order of the axes"
            )


def _check_sizes(
    variable: Variable, template: Variable, sizes: dict[str, int], must_match: bool
) -> None:
    for axis in ("sample", "time", *SPACE):
        own = variable.sizes[axis]
        if own != sizes.get(axis, 1) and (must_match or own > 1):
            raise OrthoSolverError(
                f"{variable.array.place}: arrays differ in shape: {variable.array}, but "
                f"{template.array}, for {sizes.get(axis, 1):,} along {axis}"
            )
