"""Fold blocks of grid points into channels, so that a network runs on a coarser grid."""

from collections.abc import Sequence

import torch

from orthosolver.support.shapes import Field

FEWEST_PATCHES = 4  # along an axis that is padded


def patch_shape(grid: Sequence[int], longest: int, *, padded: bool = False) -> tuple[int, ...]:
    """For each axis, the longest side up to `longest` that divides it. If `padded`, an axis that
    would lose half of that or more, as one of prime length does, gets `longest` anyway."""
    sides = (max(n for n in range(1, longest + 1) if points % n == 0) for points in grid)
    return tuple(
        longest if padded and 2 * side <= longest <= points // FEWEST_PATCHES else side
        for side, points in zip(sides, grid, strict=True)
    )


def pad(field: Field, patch: Sequence[int], periodic: Sequence[bool]) -> Field:
    """To whole patches. A periodic axis is interpolated, and any other repeats its last point."""
    for axis, (side, wraps) in enumerate(zip(patch, periodic, strict=True), start=1):
        points = field.shape[axis]
        if extra := -points % side:
            if wraps:
                field = _interpolate(field, axis, points + extra)
            else:
                field = torch.cat([field, *[field.narrow(axis, points - 1, 1)] * extra], axis)
    return field


def crop(field: Field, grid: Sequence[int], periodic: Sequence[bool]) -> Field:
    """The inverse of `pad`."""
    for axis, (points, wraps) in enumerate(zip(grid, periodic, strict=True), start=1):
        if field.shape[axis] != points:
            field = _interpolate(field, axis, points) if wraps else field.narrow(axis, 0, points)
    return field


def _interpolate(field: Field, axis: int, points: int) -> Field:
    waves = torch.fft.rfft(field, dim=axis, norm="forward")
    resampled: Field = torch.fft.irfft(waves, points, dim=axis, norm="forward")
    return resampled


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
