"""An array whose axes have a meaning, read in the order (time, *space, channel)."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from orthosolver.config.schema import SPACE
from orthosolver.data.readers.arrays import Array, Where
from orthosolver.support.errors import OrthoSolverError

MOST_CHANNELS = 1024
BLOCK_BYTES = 2**28

_ORDER = ("sample", "time", *SPACE, "channel")


class Variable:
    """`axes` has an entry of `_ORDER` for each axis. Several `sample` or `channel` axes count as
    one. Along an axis that it lacks, or that has length 1, a variable is constant."""

    def __init__(self, array: Array, axes: Sequence[str], channels: Sequence[str] = ()) -> None:
        self.array, self.axes = array, tuple(axes)
        self.sizes = {axis: math.prod(self._lengths(axis)) for axis in _ORDER}
        if (count := self.sizes["channel"]) > MOST_CHANNELS:
            raise OrthoSolverError(
                f"{array.place}: {array}, and so {count:,} channels, past the limit of "
                f"{MOST_CHANNELS:,}; check the order of the axes"
            )
        numbered = [f"{array.name}_{number}" for number in range(count)]
        self.channels = tuple(channels or (numbered if count > 1 else [array.name]))
        self._block: tuple[Where, np.ndarray] | None = None

    def read(
        self, index: int, selection: Mapping[str, slice]
    ) -> Float[np.ndarray, "time x y z channel"]:
        where = [
            selection.get(axis, slice(None)) if length > 1 else slice(None)
            for axis, length in zip(self.axes, self.array.shape, strict=True)
        ]
        values = self._load(index if self.sizes["sample"] > 1 else 0, where)
        order = sorted(range(values.ndim), key=lambda position: _ORDER.index(self.axes[position]))
        lengths = dict(zip(self.axes, values.shape, strict=True))
        shape = [lengths.get(axis, 1) for axis in ("time", *SPACE)]
        return values.transpose(order).astype(np.float64, order="C").reshape(*shape, -1)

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


def like(template: Variable, array: Array, kept: Sequence[str]) -> Variable:
    """`array` as one value, or one field, for all of `template`'s samples or for each.

    It has those of the template's axes that are `kept`, in their order or by their names.
    """
    by_name = dict(zip(template.array.dimensions, template.axes, strict=False))
    if array.dimensions and all(by_name.get(name) in kept for name in array.dimensions):
        return Variable(array, [by_name[name] for name in array.dimensions])
    own = [
        (axis, length)
        for axis, length in zip(template.axes, template.array.shape, strict=True)
        if axis in kept and length > 1
    ]
    options = [own, [(axis, length) for axis, length in own if axis != "sample"]]
    shapes = [tuple(length for _, length in option) for option in options]
    # MATLAB gives even a number two axes, so those of length 1 are passed over.
    squeezed = tuple(length for length in array.shape if length > 1)
    if squeezed not in shapes or (by_name and array.dimensions):
        raise OrthoSolverError(
            f"{array.place}: {array}, but {template.array}; expected {shapes[0]} for one "
            f"{'field' if len(kept) > 1 else 'value'} a trajectory, or {shapes[1]} for one in all"
        )
    axes = (axis for axis, _ in options[shapes.index(squeezed)])
    return Variable(array, [next(axes) if length > 1 else "channel" for length in array.shape])
