"""Fold blocks of grid points into channels, so that a network runs on a coarser grid."""

from collections.abc import Sequence

import torch

from orthosolver.nn.geometry import Grid
from orthosolver.utils.shapes import Field

FEWEST_PATCHES = 4  # along an axis that is padded


def patch_shape(grid: Sequence[int], longest: int, *, padded: bool = False) -> tuple[int, ...]:
    """For each axis, the longest side up to `longest` that divides it. If `padded`, an axis that
    would lose half of that or more, as one of prime length does, gets `longest` anyway."""
    sides = (max(n for n in range(1, longest + 1) if points % n == 0) for points in grid)
    return tuple(
        longest if padded and 2 * side <= longest <= points // FEWEST_PATCHES else side
        for side, points in zip(sides, grid, strict=True)
    )


def to_patches(field: Field, patch: Sequence[int], grid: Grid) -> Field:
    """Folded, once a periodic axis is interpolated to whole patches, and any other has repeated its
    last point as far."""
    for axis, (side, is_periodic) in enumerate(zip(patch, grid.periodic, strict=True), start=1):
        points = field.shape[axis]
        if (extra := -points % side) and is_periodic:
            field = _interpolate(field, axis, points + extra)
        elif extra:
            field = torch.cat([field, *[field.narrow(axis, points - 1, 1)] * extra], axis)
    return fold(field, patch)


def from_patches(folded: Field, patch: Sequence[int], grid: Grid) -> Field:
    """The inverse of `to_patches`."""
    field = unfold(folded, patch)
    for axis, (points, is_periodic) in enumerate(zip(grid.shape, grid.periodic, strict=True), 1):
        if field.shape[axis] != points:
            field = (
                _interpolate(field, axis, points) if is_periodic else field.narrow(axis, 0, points)
            )
    return field


def _interpolate(field: Field, axis: int, points: int) -> Field:
    waves = torch.fft.rfft(field, dim=axis, norm="forward")
    if field.device.type != "cpu" and points % 2 == 0 and points < field.shape[axis]:
        # A CPU ignores the imaginary part at the Nyquist wavenumber, where cuFFT needs it to be 0.
        lower, nyquist = waves.narrow(axis, 0, points // 2), waves.narrow(axis, points // 2, 1)
        waves = torch.cat([lower, nyquist.real.to(waves.dtype)], axis)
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
