"""Fold blocks of grid points into channels, so that a network runs on a coarser grid."""

from collections.abc import Sequence

from orthosolver.support.shapes import Field


def patch_shape(grid: Sequence[int], longest: int) -> tuple[int, ...]:
    """For each axis, the longest side up to `longest` that divides it."""
    return tuple(max(n for n in range(1, longest + 1) if points % n == 0) for points in grid)


def fold(field: Field, patch: Sequence[int]) -> Field:
    """(batch, *space, channel) -> (batch, *space / patch, points of a patch * channel)."""
    batch, *grid, channels = field.shape
    split = [n for points, side in zip(grid, patch, strict=True) for n in (points // side, side)]
    coarse, fine = range(1, len(split), 2), range(2, len(split) + 1, 2)
    blocks = field.reshape(batch, *split, channels).permute(0, *coarse, *fine, -1)
    return blocks.flatten(1 + len(grid))


def unfold(field: Field, patch: Sequence[int]) -> Field:
    """The inverse of `fold`."""
    batch, *coarse, _ = field.shape
    order = [axis + half for axis in range(1, 1 + len(patch)) for half in (0, len(patch))]
    grid = [blocks * side for blocks, side in zip(coarse, patch, strict=True)]
    blocks = field.reshape(batch, *coarse, *patch, -1).permute(0, *order, -1)
    return blocks.reshape(batch, *grid, -1)
