"""Arrays whose axes have a meaning, read side by side as (time, *space, channel)."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import xarray as xr
from jaxtyping import Float

from orthosolver.config.schema import SPACE
from orthosolver.data.io import cf
from orthosolver.data.io.arrays import (
    MOST_NAMES_SHOWN,
    Where,
    dimensions_of,
    distinct,
    grain_of,
    is_named,
    load,
    place_of,
    shown,
)
from orthosolver.data.io.coordinates import attached
from orthosolver.data.io.dimensions import role_by_name
from orthosolver.data.io.trajectories import Selection, Trajectory
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.layout import STANDARD, Form, Layout, input_axes, input_shapes
from orthosolver.utils.errors import OrthoSolverError, suggest

MOST_CHANNELS = 1024
BLOCK_BYTES = 2**28


class Variable:
    """`axes` has an entry of `STANDARD` for each axis. Several `sample` or `channel` axes count as
    one. Along an axis that it lacks, or that has length 1, a variable is constant."""

    def __init__(
        self,
        array: xr.DataArray,
        axes: Sequence[str],
        channels: Sequence[str] = (),
        *,
        is_alone: bool = False,
    ) -> None:
        self.array, self.axes, self.name = array, tuple(axes), str(array.name)
        self.layout = Layout(self.axes, array.shape)
        self.sizes = {axis: self.layout.size(axis) for axis in STANDARD}
        if (count := self.sizes["channel"]) > MOST_CHANNELS:
            raise OrthoSolverError(
                f"{place_of(array)}: {shown(array)}, and so {count:,} channels, past the limit of "
                f"{MOST_CHANNELS:,}; check the order of the axes"
            )
        numbered = [f"{array.name}_{number}" for number in range(count)]
        self.aliases = tuple(channels or (numbered if count > 1 else [self.name]))
        self.channels = tuple(channels or self._labelled(is_alone) or self.aliases)
        self._block: tuple[Where, np.ndarray] | None = None

    @property
    def form(self) -> Form:
        array, encoding = self.array, self.array.encoding
        names = [str(n) if is_named(n) else a for n, a in zip(array.dims, self.axes, strict=True)]
        folds = (encoding.get("flattened"), encoding.get("is_complex", False))
        return Form(
            self.axes,
            array.shape,
            *folds,
            self.name,
            distinct(names),
            self.channels,
            cf.meaning_of(array),
        )

    def read(
        self, index: int, selection: Mapping[str, slice]
    ) -> Float[np.ndarray, "time x y z channel"]:
        where = [
            selection.get(axis, slice(None)) if length > 1 else slice(None)
            for axis, length in zip(self.axes, self.array.shape, strict=True)
        ]
        values = self._load(index if self.sizes["sample"] > 1 else 0, where)
        if values.dtype.kind == "c":
            raise OrthoSolverError(
                f"{place_of(self.array)}: `{self.array.name}` is complex; name its `axes` to read "
                "its real and imaginary parts"
            )
        order = sorted(range(values.ndim), key=lambda position: STANDARD.index(self.axes[position]))
        lengths = dict(zip(self.axes, values.shape, strict=True))
        shape = [lengths.get(axis, 1) for axis in ("time", *SPACE)]
        return values.transpose(order).astype(np.float64, order="C").reshape(*shape, -1)

    def _labelled(self, is_alone: bool) -> list[str]:
        """Names such as temperature_850, or the labels themselves if they name whole fields."""
        along = [
            (attached(self.array, position, "channel"), length)
            for position, (axis, length) in enumerate(zip(self.axes, self.array.shape, strict=True))
            if axis == "channel" and length > 1
        ]
        labels = [_labels(coordinate) for coordinate, _ in along]
        if not any(labels):
            return []
        if is_alone and len(labels) == 1 and all(map(_names_a_field, labels[0])):
            names = labels[0]
        else:
            each = (own or map(str, range(n)) for own, (_, n) in zip(labels, along, strict=True))
            names = ["_".join([self.name, *parts]) for parts in product(*each)]
        return names if len(set(names)) == len(names) else []

    def _load(self, index: int, where: list[slice]) -> np.ndarray:
        """Where samples are interleaved, as MATLAB's are, reading one takes a pass over them all.
        So a block of them is read at once, and kept."""
        positions = [position for position, axis in enumerate(self.axes) if axis == "sample"]
        if not positions:
            return load(self.array, tuple(where))
        indices = list(map(int, np.unravel_index(index, self.layout.lengths("sample"))))
        for position, own in zip(positions, indices, strict=True):
            where[position] = slice(own, own + 1)
        each = math.prod(len(range(n)[s]) for n, s in zip(self.array.shape, where, strict=True))
        last, own = positions[-1], indices[-1]
        length = min(grain_of(self.array)[last], BLOCK_BYTES // (each * self.array.dtype.itemsize))
        if length <= 1:
            return load(self.array, tuple(where))
        first = own - own % length
        where[last] = slice(first, first + length)
        if self._block is None or self._block[0] != tuple(where):
            self._block = None  # so that only one is held at a time
            self._block = (tuple(where), load(self.array, tuple(where)))
        return self._block[1][(*[slice(None)] * last, slice(own - first, own - first + 1))]


class Stack:
    """A name takes a whole variable, or one channel. With no `names`, it takes all."""

    def __init__(
        self,
        place: str,
        variables: Sequence[Variable],
        names: Sequence[str] | None,
        sizes: dict[str, int],
    ) -> None:
        every = [(each, number) for each in variables for number in range(len(each.channels))]
        self._sizes, self.picked = sizes, every if names is None else []
        for name in names or ():
            whole = [(each, number) for each, number in every if each.name == name]
            one = [
                (v, number)
                for v, number in every
                if name in (v.channels[number], v.aliases[number])
            ]
            if not (whole or one):
                offered = [each.channels[number] for each, number in every]
                advice = suggest(name, offered, MOST_NAMES_SHOWN)
                raise OrthoSolverError(f"{place}: has no field `{name}`; {advice}")
            self.picked += whole or one
        self.variables = list(dict.fromkeys(variable for variable, _ in self.picked))
        self.names = tuple(variable.channels[number] for variable, number in self.picked)

    def read(self, index: int, selection: Selection) -> Trajectory:
        slices = dict(zip(self._sizes, selection, strict=False))
        lengths = {a: len(range(n)[slices.get(a, slice(None))]) for a, n in self._sizes.items()}
        loaded = {variable: variable.read(index, slices) for variable in self.variables}
        values = np.empty([*(lengths.get(axis, 1) for axis in ("time", *SPACE)), len(self.names)])
        for column, (variable, number) in enumerate(self.picked):
            values[..., column] = loaded[variable][..., number]
        return values.reshape(*lengths.values(), len(self.names))

    def once(self, index: int, selection: Selection = (slice(1),)) -> np.ndarray:
        """(*space, channel), of variables that do not change in time."""
        return np.asarray(self.read(index, (slice(1), *selection[1:]))[0])


def _labels(coordinate: Coordinate) -> list[str]:
    values = coordinate.values
    if values is not None and values.dtype.kind == "U":
        return [label.strip() for label in values.tolist()]
    is_level = values is not None and role_by_name(coordinate.name) != "channel"
    return [f"{value:g}" for value in np.asarray(values).tolist()] if is_level else []


def _names_a_field(label: str) -> bool:
    return label[:1].isalpha() and label not in (*SPACE, "real", "imag")


def like(template: Variable, array: xr.DataArray, kept: Sequence[str]) -> Variable:
    """`array` as one value, or one field, for all of `template`'s samples or for each.

    It has those of the template's axes that are `kept`, in their order or by their names.
    """
    if array.dtype.kind == "c":
        raise OrthoSolverError(
            f"{place_of(array)}: `{array.name}` must hold real numbers, not complex"
        )
    by_name = dict(zip(dimensions_of(template.array), template.axes, strict=False))
    lengths = zip(dimensions_of(array), array.shape, strict=False)
    named = [by_name.get(name, "") if length > 1 else "channel" for name, length in lengths]
    if named and all(a in kept for a, n in zip(named, array.shape, strict=True) if n > 1):
        return Variable(array, named)
    axes = (
        None if by_name and dimensions_of(array) else input_axes(array.shape, template.layout, kept)
    )
    if axes is None:
        raise OrthoSolverError(
            f"{place_of(array)}: {shown(array)}, but {shown(template.array)}; expected "
            f"{input_shapes(template.layout, kept)}"
        )
    return Variable(array, axes)
