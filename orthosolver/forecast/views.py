"""The views over which a step is averaged.

A network that learned a symmetry from its batches keeps it only nearly. From one view, it would
make the same error at the same place in every step. Over several views, those errors cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from orthosolver.config.schema import Symmetry
from orthosolver.forecast.turning import Components, turned
from orthosolver.support.shapes import Frames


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
    symmetries: Sequence[Symmetry],
    patch: Sequence[int],
    periodic: Sequence[bool],
    *,
    every_shift: bool,
) -> list[View]:
    """The plain one, and one that is turned and shifted by half a patch, or with `every_shift` one
    for each place in a patch."""
    axes = tuple(range(len(patch)))
    sides = [
        side if wraps and "shift" in symmetries else 1
        for side, wraps in zip(patch, periodic, strict=True)
    ]
    if every_shift and max(sides) > 1:
        return [View(None, (), shifts) for shifts in product(*map(range, sides))]
    mirrored = axes if "mirror" in symmetries else ()
    order = axes[::-1] if "swap" in symmetries and not mirrored and len(axes) > 1 else None
    plain, other = (
        View(None, (), (0,) * len(axes)),
        View(order, mirrored, (*(n // 2 for n in sides),)),
    )
    return [plain] if other == plain else [plain, other]


def _rolled(frames: Frames, shifts: Sequence[int]) -> Frames:
    return frames.roll([*shifts], [*range(2, 2 + len(shifts))]) if any(shifts) else frames
