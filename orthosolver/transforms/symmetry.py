"""Shifts, mirrors and swaps of the axes, which augment the training batches and the steps of a
rollout.

A network that learned a symmetry from its batches keeps it only nearly, and would make the same
error at the same place in every step. In a mean over several group actions, those errors cancel.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from orthosolver.config import schema
from orthosolver.config.schema import Symmetry
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.nn.geometry import Grid
from orthosolver.transforms.scaling import Scaling
from orthosolver.utils.errors import SettingError, warn
from orthosolver.utils.shapes import Field, Frames

# A vector's or a matrix's channels, by the axes that each points along.
Components = dict[tuple[int, ...], int]


@dataclass(frozen=True)
class GroupAction:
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

    def sources(self, places: Sequence[np.ndarray], shape: Sequence[int]) -> list[np.ndarray]:
        """For indices along each axis of a frame after the action, those of the frame before."""
        found = {}
        for axis, (index, points) in enumerate(zip(places, shape, strict=True)):
            index = (index - self.shifts[axis]) % points
            source = self.order[axis] if self.order else axis
            found[source] = points - 1 - index if axis in self.mirrored else index
        return [found[axis] for axis in range(len(shape))]

    def undone(self, frames: Frames, vectors: Sequence[Components]) -> Frames:
        frames = _rolled(frames, [-shift for shift in self.shifts])
        if not self.order:
            return turned(frames, vectors, None, self.mirrored) if self.mirrored else frames
        back = [self.order.index(axis) for axis in range(len(self.order))]
        return turned(frames, vectors, back, [self.order[axis] for axis in self.mirrored])


@dataclass(frozen=True)
class Averaging:
    """Test-time augmentation: a step is taken after each action, and the mean of them is kept."""

    actions: Sequence[GroupAction]
    scaling: Scaling
    vectors: Sequence[Components]

    def around(
        self,
        predict: Callable[[Frames, Field | None], list[Field]],
        recent: Frames,
        conditions: Field | None,
    ) -> list[Field]:
        """What `predict` gives, with all the actions in one batch. Frames are normalized."""
        seen = [self.moved(action, recent, conditions) for action in self.actions]
        beside = None if conditions is None else torch.cat([c for _, c in seen if c is not None])
        frames = torch.stack(predict(torch.cat([each for each, _ in seen]), beside), dim=1)
        by_action = torch.unflatten(frames, 0, (len(seen), -1)).unbind()
        back = [
            self.moved(action, each, inputs, undo=True)[0]
            for action, each, (_, inputs) in zip(self.actions, by_action, seen, strict=True)
        ]
        return [*(sum(back[1:], back[0]) / len(back)).unbind(1)]

    def moved(
        self, action: GroupAction, frames: Frames, conditions: Field | None, *, undo: bool = False
    ) -> tuple[Frames, Field | None]:
        move = action.undone if undo else action.of
        if not (action.turns and self.vectors):
            return move(frames, []), None if conditions is None else move(conditions[:, None], [])[
                :, 0
            ]
        physical = self.scaling.decode(frames)
        if conditions is not None:
            beside = conditions[:, None].expand(*physical.shape[:-1], -1)
            physical = torch.cat([physical, beside], dim=-1)
        moved, inputs = move(physical, self.vectors).tensor_split([frames.shape[-1]], dim=-1)
        return self.scaling.encode(moved), None if conditions is None else inputs[:, 0].to(
            conditions
        )


def group_actions(
    symmetries: Sequence[Symmetry], patch: Sequence[int], grid: Grid, *, every_shift: bool
) -> list[GroupAction]:
    """The identity, and an action that is turned and shifted by half a patch, or with `every_shift`
    one for each place in a patch."""
    axes = tuple(range(len(patch)))
    sides = [
        side if is_periodic and "shift" in symmetries else 1
        for side, is_periodic in zip(patch, grid.periodic, strict=True)
    ]
    if every_shift and max(sides) > 1:
        return [GroupAction(None, (), shifts) for shifts in product(*map(range, sides))]
    mirrored = axes if "mirror" in symmetries else ()
    order = axes[::-1] if "swap" in symmetries and not mirrored and len(axes) > 1 else None
    plain, other = (
        GroupAction(None, (), (0,) * len(axes)),
        GroupAction(order, mirrored, (*(n // 2 for n in sides),)),
    )
    return [plain] if other == plain else [plain, other]


def _rolled(frames: Frames, shifts: Sequence[int]) -> Frames:
    return frames.roll([*shifts], [*range(2, 2 + len(shifts))]) if any(shifts) else frames


def turned(
    physical: Frames,
    vectors: Sequence[Components],
    order: Sequence[int] | None,
    mirrored: Sequence[int],
) -> Frames:
    """With the axes put in `order`, and then some of them reversed."""
    frames = turned_vectors(physical, vectors, order, mirrored)
    frames = frames.permute(0, 1, *(2 + axis for axis in order), -1) if order else frames
    return frames.flip([2 + axis for axis in mirrored]).contiguous()


def turned_vectors(
    physical: Frames,
    vectors: Sequence[Components],
    order: Sequence[int] | None,
    mirrored: Sequence[int],
) -> Frames:
    """What `turned` does to the channels, with each point left where it is."""
    if not vectors:
        return physical
    channels = list(physical.unbind(-1))
    if order:
        before = channels.copy()
        for vector in vectors:
            for along, channel in vector.items():
                channels[channel] = before[vector[tuple(order[axis] for axis in along)]]
    for along, channel in (pair for vector in vectors for pair in vector.items()):
        if sum(axis in mirrored for axis in along) % 2:
            channels[channel] = -channels[channel]
    return torch.stack(channels, dim=-1)


def vectors_of(data: Metadata, stated: Sequence[str]) -> list[Components]:
    """Those of the data's metadata, and the `stated` velocity. Inputs follow the channels."""
    axes, velocity = range(len(data.grid)), data.channel_indices(stated, "train.velocity")
    if len(velocity) not in (0, len(axes)):
        raise SettingError("train.velocity", f"must name one channel for each of {len(axes)} axes")
    names, found = [*data.channels, *(each.name for each in data.inputs)], []
    for vector in data.vectors or ():
        directions = product(axes, repeat=1 if len(vector) == len(axes) else 2)
        found.append({d: names.index(n) for d, n in zip(directions, vector, strict=True) if n})
    others = [each for each in found if not set(each.values()) & set(velocity)]
    declared: Components = {(axis,): channel for axis, channel in enumerate(velocity)}
    return [*others, declared] if velocity else others


class Augmentation:
    """Random actions on training batches, from the symmetries that the data is declared to have."""

    def __init__(self, settings: schema.Train, data: Metadata) -> None:
        self._kinds, self._data = settings.symmetries, data
        self.vectors = vectors_of(data, settings.velocity)
        if "swap" in self._kinds:
            require_swappable(data, self.vectors)

    def drawn(self, rng: np.random.Generator | None) -> GroupAction:
        """One for a whole batch, whose samples are independent anyway. Without `rng`, the
        identity."""
        data, axes = self._data, range(len(self._data.grid))
        if rng is None:
            return GroupAction(None, (), (0,) * len(axes))
        order = tuple(rng.permutation(axes).tolist()) if "swap" in self._kinds else None
        mirrored = tuple(axis for axis in axes if "mirror" in self._kinds and rng.random() < 0.5)
        shifts = (
            int(rng.integers(points)) if wraps and "shift" in self._kinds else 0
            for points, wraps in zip(data.grid, data.periodic, strict=True)
        )
        return GroupAction(order, mirrored, tuple(shifts))


def warn_of_unknown_vectors(settings: schema.Train, data: Metadata) -> None:
    turns = sorted({"mirror", "swap"} & set(settings.symmetries))
    if turns and data.vectors is None and not settings.velocity:
        warn(
            f"train.symmetries: {turns[0]} takes {', '.join(data.channels)} as scalars, since "
            "nothing says which are a vector's components, such as a velocity's. State `vectors` "
            "in the dataset's entry, or `vectors: []` if there is none"
        )


def require_swappable(data: Metadata, vectors: Sequence[Components]) -> None:
    if len(set(zip(data.grid, data.periodic, strict=True))) > 1:
        raise SettingError(
            "train.symmetries", f"swap needs axes that are alike, not the grid {data.grid}"
        )
    known = [axis for axis in data.axes if axis.spacing]
    if any(not math.isclose(a.spacing or 0, known[0].spacing or 0, rel_tol=0.01) for a in known):
        spacings = " and ".join(f"{axis.spacing:.6g} along {axis.name}" for axis in known)
        raise SettingError("train.symmetries", f"swap needs one spacing, not {spacings}")
    if any(len(each) != len(data.grid) ** len(next(iter(each))) for each in vectors):
        raise SettingError("train.symmetries", "swap needs every component of each vector")
