"""Train a local network on tiles of a large grid, so that a step need not cost a whole frame.

A tile has a halo as wide as the network's reach. The network reads the halo, and its prediction
counts only inside that, where it is the same as on the whole frame.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np
import torch
from jaxtyping import Bool, Int

from orthosolver.nn.geometry import Grid
from orthosolver.nn.patches import patch_shape
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.utils.errors import SettingError

# Indices along each axis, which broadcast to (batch, *space).
Places: TypeAlias = list[Int[np.ndarray, "batch *space"]]

PATCHES_PER_TILE = (2048, 1600, 8000)  # with the halo, in 1D, 2D and 3D
WORTH_TILING = 4  # tiles' worth of patches in a frame


@dataclass(frozen=True)
class Tiling:
    """In points, along each axis. An axis that is taken whole has no halo."""

    grid: Grid
    patch: tuple[int, ...]
    sides: tuple[int, ...]
    halos: tuple[int, ...]

    @classmethod
    def of(cls, model: FieldSurrogate, side: int) -> "Tiling | None":
        """For tiles whose inside has at least that `side`. None if it is 0, or if they would be
        whole frames."""
        if side and (cause := obstacle_to_tiles(model)):
            raise SettingError("train.tile", f"must be 0, since {cause}")
        grid, axes = model.grid, []
        for points, patch, wraps in zip(grid.shape, model.patch, grid.periodic, strict=True):
            halo = patch * _reach(model, patch)
            whole = patch * math.ceil(side / patch) + 2 * halo
            # A ring that patches do not divide is interpolated, which takes all of it.
            is_cut = side and whole < points and not (wraps and points % patch)
            axes.append((whole, halo) if is_cut else (points, 0))
        sides, halos = zip(*axes, strict=True)
        return cls(grid, model.patch, sides, halos) if sides != grid.shape else None

    def around(
        self, centres: Int[np.ndarray, "batch axis"]
    ) -> tuple[Places, Bool[np.ndarray, "batch *space"]]:
        """The tiles of whole patches around these points, and which of their points count."""
        places, counted = [], []
        for axis, (points, wraps) in enumerate(
            zip(self.grid.shape, self.grid.periodic, strict=True)
        ):
            patch, side, halo = self.patch[axis], self.sides[axis], self.halos[axis]
            # A wall's last patch is filled up with its last point, as on a whole frame.
            last = 0 if side == points else patch * math.ceil(points / patch) - side
            start = (centres[:, axis, None] - (side - patch) // 2) // patch * patch
            start = start if wraps and last else start.clip(0, last)
            line, offsets = start + np.arange(side), np.arange(side)
            past_the_first = (offsets >= halo) | ((start == 0) & (not wraps))
            before_the_last = (offsets < side - halo) | ((start == last) & (not wraps))
            shape = (-1, *(side if each == axis else 1 for each in range(len(self.sides))))
            places.append((line % points if wraps else line.clip(max=points - 1)).reshape(shape))
            counts = past_the_first & before_the_last & (wraps | (line < points))
            counted.append(counts.reshape(shape))
        return places, reduce(np.logical_and, counted)


def obstacle_to_tiles(model: FieldSurrogate) -> str | None:
    if model.reach is None:
        return "this network reads the whole field"
    return "scale_by_activity measures whole frames" if model.config.amplitude else None


def usual_side(config: ModelConfig) -> int:
    """Of the inside of a tile that costs about as much as a batch of a small grid. It is 0 where
    whole frames cost little more, or where the model needs them."""
    grid = config.data.grid
    patch = patch_shape(grid, config.encoding.patch, padded=config.padded)
    lengths = sorted(math.ceil(points / side) for points, side in zip(grid, patch, strict=True))
    room: float = PATCHES_PER_TILE[len(grid) - 1]
    if config.own_class or math.prod(lengths) <= WORTH_TILING * room:
        return 0
    with torch.device("meta"):
        model = FieldSurrogate(config)
    if obstacle_to_tiles(model):
        return 0
    for left, length in zip(range(len(lengths), 0, -1), lengths, strict=True):
        side = round(room ** (1 / left))
        room /= min(side, length)  # a short axis leaves more to the others
    halos = 2 * _reach(model, max(model.patch))
    inside = max(side - halos, halos)
    patches = math.prod(min(length, inside + halos) for length in lengths)
    return inside * max(model.patch) if math.prod(lengths) > WORTH_TILING * patches else 0


def _reach(model: FieldSurrogate, patch: int) -> int:
    """In patches: the network's, that of a reference's stencil, or the damping's."""
    stencil = model.reference.shape.kernel_size // 2 if model.reference else 0
    return max(model.reach or 0, math.ceil(stencil / patch), 2)
