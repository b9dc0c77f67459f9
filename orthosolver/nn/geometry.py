"""A grid of one to three axes, and the operations on its fields that depend on neighbours.

All of it is indexing and products, since torch's own padding and interpolation are not repeatable
on a GPU. Past an edge, an axis wraps if it is periodic, and else repeats its last point.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.utils.shapes import Field, Frames, Uniform


@dataclass(frozen=True)
class Taps:
    """What a layer reads of a point's surroundings: `count` times the field's channels, in all."""

    count: int
    of: Callable[[Field], list[Field]]


@dataclass(frozen=True)
class Grid:
    """The geometry that transforms are given. Fields are (batch, *shape, ...)."""

    shape: tuple[int, ...]
    periodic: tuple[bool, ...]

    def under(self, frames: Frames) -> "Grid":
        """That of these frames, which may be a larger or a smaller domain of the same kind."""
        return Grid(tuple(frames.shape[2:-1]), self.periodic)

    def mean(self, field: Field) -> Uniform:
        return field.mean(tuple(range(1, len(self.shape) + 1)), keepdim=True)

    def coordinates(self, axes: Sequence[int], like: Field) -> list[Field]:
        return [self.coordinate(axis, like) for axis in axes]

    def coordinate(self, axis: int, like: Field) -> Field:
        """Cell centres in (0, 1) along one axis, as a field of one channel."""
        points = self.shape[axis]
        centres = (torch.arange(points, dtype=like.dtype, device=like.device) + 0.5) / points
        return centres.view(-1, *[1] * (len(self.shape) - axis)).expand(*like.shape[:-1], 1)

    def cut(self, maps: Float[Tensor, "map *space channel"]) -> Frames:
        """Maps of the whole domain, at these points, with an axis for the batch before them."""
        return maps[None]

    def extended(self, field: Field, reach: int, axes: Iterable[int] | None = None) -> Field:
        """With `reach` more points past each edge, of all axes or of these."""
        for axis in range(len(self.shape)) if axes is None else axes:
            if reach:
                field = _extended(field, axis + 1, reach, self.periodic[axis])
        return field

    def moving_mean(self, field: Field, sides: Sequence[int]) -> Field:
        """Over a box around each point. An even side takes half of the point at each of its
        ends."""
        for axis, (side, points) in enumerate(zip(sides, self.shape, strict=True), start=1):
            line = self.extended(field, side // 2, [axis - 1])
            if side % 2 == 0:
                length = points + side - 1
                line = (line.narrow(axis, 0, length) + line.narrow(axis, 1, length)) / 2
            first, *others = (line.narrow(axis, offset, points) for offset in range(side))
            field = sum(others, first) / side
        return field

    def fine_detail(self, field: Field, patch: Sequence[int]) -> Field:
        """The part that is finer than a patch: all of any pattern that repeats from patch to patch,
        and of a long wave only a share that falls as the fourth power of its wavenumber."""
        for _ in range(2):
            field = field - self.moving_mean(field, [max(2, side) for side in patch])
        return field

    @property
    def widest_kernel(self) -> int:
        """The largest side of a stencil that leaves points to fit it on."""
        sides = zip(self.shape, self.periodic, strict=True)
        return min(points if is_periodic else points // 2 for points, is_periodic in sides)


@dataclass(frozen=True)
class Tile(Grid):
    """A part of the `whole` grid, which is another for each sample."""

    whole: tuple[int, ...]
    places: Sequence[Int[Tensor, "batch *space"]]  # along each axis; they broadcast to a field

    @classmethod
    def of(cls, grid: Grid, places: Sequence[Int[Tensor, "batch *space"]]) -> "Tile":
        shape = tuple(each.shape[axis] for axis, each in enumerate(places, start=1))
        return cls(shape, grid.periodic, grid.shape, places)

    def coordinate(self, axis: int, like: Field) -> Field:
        centres = (self.places[axis].to(like) + 0.5) / self.whole[axis]
        return centres[..., None].expand(*like.shape[:-1], 1)

    def cut(self, maps: Float[Tensor, "map *space channel"]) -> Frames:
        return maps.movedim(0, -2)[*self.places].movedim(-2, 1)


def positions(field: Field) -> Float[Tensor, "*space axis"]:
    """Cell centres in (0, 1)."""
    lines = [(torch.arange(n, device=field.device) + 0.5) / n for n in field.shape[1:-1]]
    return torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1).to(field.dtype)


def with_positions(field: Field) -> Field:
    return torch.cat(
        [field, positions(field).expand(field.shape[0], *field.shape[1:-1], -1)], dim=-1
    )


def windows(
    field: Field, kernel_size: int, periodic: Sequence[bool], stride: int = 1, beyond: int = 0
) -> Float[Tensor, "batch *space tap channel"]:
    """The block of `kernel_size` points a side around every `stride`th point, to `beyond` the
    end."""
    channels = field.shape[-1]
    offsets = torch.arange(kernel_size, device=field.device) - kernel_size // 2
    for axis, is_periodic in enumerate(periodic, start=1):
        centres = torch.arange(0, field.shape[axis] + beyond, stride, device=field.device)
        taken = _take(field, axis, (centres[:, None] + offsets).flatten(), is_periodic)
        field = taken.unflatten(axis, (-1, kernel_size)).movedim(axis + 1, -2).flatten(-2)
    return torch.unflatten(field, -1, (-1, channels))


def pad(field: Field, grid: Sequence[int], periodic: Sequence[bool]) -> Field:
    """Extend the end of each axis to `grid`."""
    for axis, (points, is_periodic) in enumerate(zip(grid, periodic, strict=True), start=1):
        if points != field.shape[axis]:
            field = _take(field, axis, torch.arange(points, device=field.device), is_periodic)
    return field


def pad_to_multiple(field: Field, side: int, periodic: Sequence[bool], fewest: int = 1) -> Field:
    """To at least `fewest` blocks of `side` points along each axis."""
    return pad(field, [side * max(fewest, -(-n // side)) for n in field.shape[1:-1]], periodic)


def pad_to_power_of_two(field: Field, periodic: Sequence[bool], fewest: int) -> Field:
    return pad(field, [max(fewest, 1 << (n - 1).bit_length()) for n in field.shape[1:-1]], periodic)


def crop(field: Field, like: Field) -> Field:
    return field[(slice(None), *map(slice, like.shape[1:-1]))]


def resample(field: Field, grid: Sequence[int], periodic: Sequence[bool]) -> Field:
    """Linear interpolation between cell centres."""
    for axis, (points, is_periodic) in enumerate(zip(grid, periodic, strict=True), start=1):
        if points == field.shape[axis]:
            continue
        place = (torch.arange(points, device=field.device) + 0.5) * field.shape[axis] / points - 0.5
        below, above = (_take(field, axis, place.floor().long() + n, is_periodic) for n in (0, 1))
        share = (place - place.floor()).view(-1, *[1] * (field.ndim - axis - 1))
        field = torch.lerp(below, above, share.to(field.dtype))
    return field


def _extended(field: Field, axis: int, reach: int, is_periodic: bool) -> Field:
    """Of slices, which a CPU copies many times as fast as it gathers single values."""
    points = field.shape[axis]
    if not is_periodic:
        shape = (*field.shape[:axis], reach, *field.shape[axis + 1 :])
        first, last = (field.narrow(axis, at, 1).expand(shape) for at in (0, -1))
        return torch.cat([first, field, last], axis)
    rounds, rest = divmod(reach, points)
    before, after = field.narrow(axis, points - rest, rest), field.narrow(axis, 0, rest)
    return torch.cat([before, *[field] * (2 * rounds + 1), after], axis)


def _take(field: Field, axis: int, index: Int[Tensor, "point"], is_periodic: bool) -> Field:
    points = field.shape[axis]
    return field.index_select(axis, index % points if is_periodic else index.clamp(0, points - 1))


def along(field: Field, axis: int) -> Float[Tensor, "before points after channel"]:
    """View `field` with the axes before and after space axis `axis` each merged into one."""
    shape = field.shape
    return field.reshape(math.prod(shape[: axis + 1]), shape[axis + 1], -1, shape[-1])
