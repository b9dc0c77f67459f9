"""An array whose axes have a meaning, read in the order (time, *space, channel)."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from jaxtyping import Float

from orthosolver.config.schema import SPACE
from orthosolver.data.readers.arrays import Array, Where
from orthosolver.data.readers.coordinates import attached
from orthosolver.data.readers.dimensions import role_by_name
from orthosolver.description.coordinate import Coordinate
from orthosolver.support.errors import OrthoSolverError

MOST_CHANNELS = 1024
BLOCK_BYTES = 2**28

_ORDER = ("sample", "time", *SPACE, "channel")


class Variable:
    """`axes` has an entry of `_ORDER` for each axis. Several `sample` or `channel` axes count as
    one. Along an axis that it lacks, or that has length 1, a variable is constant."""

    def __init__(
        self,
        array: Array,
        axes: Sequence[str],
        channels: Sequence[str] = (),
        *,
        is_alone: bool = False,
    ) -> None:
        self.array, self.axes = array, tuple(axes)
        self.sizes = {axis: math.prod(self._lengths(axis)) for axis in _ORDER}
        if (count := self.sizes["channel"]) > MOST_CHANNELS:
            raise OrthoSolverError(
                f"{array.place}: {array}, and so {count:,} channels, past the limit of "
                f"{MOST_CHANNELS:,}; check the order of the axes"
            )
        numbered = [f"{array.name}_{number}" for number in range(count)]
        self.aliases = tuple(channels or (numbered if count > 1 else [array.name]))
        self.channels = tuple(channels or self._labelled(is_alone) or self.aliases)
        self._block: tuple[Where, np.ndarray] | None = None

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
                f"{self.array.place}: `{self.array.name}` is complex; name its `axes` to read its "
                "real and imaginary parts"
            )
        order = sorted(range(values.ndim), key=lambda position: _ORDER.index(self.axes[position]))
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
            names = ["_".join([self.array.name, *parts]) for parts in product(*each)]
        return names if len(set(names)) == len(names) else []

    def _lengths(self, axis: str) -> list[int]:
        return [n for own, n in zip(self.axes, self.array.shape, strict=True) if own == axis]

    def _load(self, index: int, where: list[slice]) -> np.ndarray:
        """Where samples are interleaved, as MATLAB's are, reading one takes a pass over them all.
        So a block of them is read at once, and kept."""
        positions = [position for position, axis in enumerate(self.axes) if axis == "sample"]
        if not positions:
            return self.array.load(tuple(where))
        indices = list(map(int, np.unravel_index(index, self._lengths("sample"))))
        for position, own in zip(positions, indices, strict=True):
            where[position] = slice(own, own + 1)
        each = math.prod(len(range(n)[s]) for n, s in zip(self.array.shape, where, strict=True))
        last, own = positions[-1], indices[-1]
        length = min(self.array.grain[last], BLOCK_BYTES // (each * self.array.dtype.itemsize))
        if length <= 1:
            return self.array.load(tuple(where))
        first = own - own % length
        where[last] = slice(first, first + length)
        if self._block is None or self._block[0] != tuple(where):
            self._block = None  # so that only one is held at a time
            self._block = (tuple(where), self.array.load(tuple(where)))
        return self._block[1][(*[slice(None)] * last, slice(own - first, own - first + 1))]


def _labels(coordinate: Coordinate) -> list[str]:
    values = coordinate.values
    if values is not None and values.dtype.kind == "U":
        return [label.strip() for label in values.tolist()]
    is_level = values is not None and role_by_name(coordinate.name) != "channel"
    return [f"{value:g}" for value in np.asarray(values).tolist()] if is_level else []


def _names_a_field(label: str) -> bool:
    return label[:1].isalpha() and label not in (*SPACE, "real", "imag")


def like(template: Variable, array: Array, kept: Sequence[str]) -> Variable:
    """`array` as one value, or one field, for all of `template`'s samples or for each.

    It has those of the template's axes that are `kept`, in their order or by their names.
    """
    if array.dtype.kind == "c":
        raise OrthoSolverError(f"{array.place}: `{array.name}` must hold real numbers, not complex")
    by_name = dict(zip(template.array.dimensions, template.axes, strict=False))
    lengths = zip(array.dimensions, array.shape, strict=False)
    named = [by_name.get(name, "") if length > 1 else "channel" for name, length in lengths]
    if named and all(a in kept for a, n in zip(named, array.shape, strict=True) if n > 1):
        return Variable(array, named)
    own = [
        (axis, length)
        for axis, length in zip(template.axes, template.array.shape, strict=True)
        if axis in kept and length > 1
    ]
    options = [own, [(axis, length) for axis, length in own if axis != "sample"]]
    if "time" in kept:  # a forcing may be one number a frame
        options += [[pair for pair in option if pair[0] not in SPACE] for option in options]
    shapes = [tuple(length for _, length in option) for option in options]
    if array.squeezed not in shapes or (by_name and array.dimensions):
        raise OrthoSolverError(
            f"{array.place}: {array}, but {template.array}; expected {shapes[0]} for one "
            f"{'field' if len(kept) > 1 else 'value'} a trajectory, or {shapes[1]} for one in all"
        )
    axes = (axis for axis, _ in options[shapes.index(array.squeezed)])
    return Variable(array, [next(axes) if length > 1 else "channel" for length in array.shape])
