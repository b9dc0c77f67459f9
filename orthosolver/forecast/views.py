"""The views from which a rollout takes its steps.

A network that learned a symmetry from its batches keeps it only nearly. From one fixed view, it
would make the same error at the same place in every step. From changing views, those errors cancel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, permutations, product

from orthosolver.config.schema import Symmetry
from orthosolver.forecast.turning import Components, turned
from orthosolver.support.shapes import Frames

# Irrational, so that any few steps in a row spread evenly over the places in a patch.
SHIFT_RATES = ((5**0.5 - 1) / 2, 2**0.5 - 1, 3**0.5 - 1)


@dataclass(frozen=True)
class View:
    """The axes are put in `order`, some are reversed, and the result is shifted."""

    order: tuple[int, ...] | None
    mirrored: tuple[int, ...]
    shifts: tuple[int, ...]

    @property
    def turns(self) -> bool:
        return bool(self.order or self.mirrored)

    def of(self, frames: Frames, vectors: Sequence[Components]) -> Frames:
        """Frames that have `vectors` are in physical units."""
        frames = turned(frames, vectors, self.order, self.mirrored) if self.turns else frames
        return _rolled(frames, self.shifts)

    def undone(self, frames: Frames, vectors: Sequence[Components]) -> Frames:
        frames = _rolled(frames, [-shift for shift in self.shifts])
        if not self.order:
            return turned(frames, vectors, None, self.mirrored) if self.mirrored else frames
        back = [self.order.index(axis) for axis in range(len(self.order))]
        return turned(frames, vectors, back, [self.order[axis] for axis in self.mirrored])


def views(
    symmetries: Sequence[Symmetry], patch: Sequence[int], periodic: Sequence[bool]
) -> Iterator[View]:
    """One for each step. The first changes nothing."""
    axes = range(len(patch))
    orders = [None, *[*permutations(axes)][1:]] if "swap" in symmetries else [None]
    mirrors = range(2 ** len(axes) if "mirror" in symmetries else 1)  # a bit for each axis
    turns = [*product(orders, mirrors)]
    sides = [
        side * (wraps and "shift" in symmetries)
        for side, wraps in zip(patch, periodic, strict=True)
    ]
    for step in count():
        order, bits = turns[step % len(turns)]
        shifts = (
            int(step * rate % 1 * side) for rate, side in zip(SHIFT_RATES, sides, strict=False)
        )
        yield View(order, tuple(axis for axis in axes if bits >> axis & 1), tuple(shifts))


def _rolled(frames: Frames, shifts: Sequence[int]) -> Frames:
    return frames.roll([*shifts], [*range(2, 2 + len(shifts))]) if any(shifts) else frames
