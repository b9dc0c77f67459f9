"""The order of an array's axes, and the way to the standard order and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeVar

from orthosolver.config.schema import SPACE

STANDARD = ("sample", "time", *SPACE, "channel")

Values = TypeVar("Values", bound=Any)  # an array or a tensor


@dataclass(frozen=True)
class Layout:
    """`axes` has a role from `STANDARD` for each axis. Several `sample` or `channel` axes count as
    one. `shape` counts the parts of a complex number, and a flattened grid's own axes."""

    axes: tuple[str, ...]
    shape: tuple[int, ...]
    flattened: Literal["C", "F"] | None = None  # the order in which the grid shares one axis
    is_complex: bool = False  # then the last axis is the real and the imaginary part

    def lengths(self, role: str) -> list[int]:
        return [n for own, n in zip(self.axes, self.shape, strict=True) if own == role]

    def size(self, role: str) -> int:
        return math.prod(self.lengths(role))

    @property
    def space(self) -> tuple[str, ...]:
        return tuple(axis for axis in self.axes if axis in SPACE)

    @property
    def grid(self) -> tuple[int, ...]:
        """In the standard order."""
        return tuple(map(self.size, sorted(self.space)))

    def without(self, *roles: str) -> Self:
        kept = [n for n, axis in enumerate(self.axes) if axis not in roles]
        axes, shape = tuple(self.axes[n] for n in kept), tuple(self.shape[n] for n in kept)
        return replace(self, axes=axes, shape=shape)

    def after(self, *roles: str) -> Self:
        """With more axes in front, each of length 1."""
        return replace(self, axes=(*roles, *self.axes), shape=(*[1] * len(roles), *self.shape))

    def of_shape(self, shape: Sequence[int]) -> Self | None:
        """For an array of another shape. None if that cannot have these axes."""
        shape = [*shape, *[2] * self.is_complex]
        if self.flattened:
            at, grid = self.axes.index(self.space[0]), [*map(self.size, self.space)]
            if shape[at : at + 1] != [math.prod(grid)]:
                return None
            shape[at : at + 1] = grid
        return replace(self, shape=tuple(shape)) if len(shape) == len(self.axes) else None

    def standard(self, values: Values) -> Values:
        """As (sample, time, *space, channel). A complex array comes with its parts apart."""
        axes = self._in_memory
        lengths = dict(zip(self.space, map(self.size, self.space), strict=True))
        values = values.reshape([lengths.get(a, n) for a, n in zip(axes, self.shape, strict=True)])
        shape = (self.size("sample"), self.size("time"), *self.grid, self.size("channel"))
        return permuted(values, _standard_order(axes)).reshape(shape)  # type: ignore[no-any-return]

    def restored(self, values: Values) -> Values:
        """The inverse of `standard`, for any number of frames and any grid."""
        axes, (count, frames, *grid, _) = self._in_memory, values.shape
        samples = [count] if self.axes.count("sample") == 1 else self.lengths("sample")
        shape = [*samples, *[frames] * ("time" in axes), *grid, *self.lengths("channel")]
        order = _standard_order(axes)
        values = permuted(values.reshape(shape), sorted(range(len(axes)), key=order.__getitem__))
        if self.flattened:
            at = self.axes.index(self.space[0])
            values = values.reshape(*values.shape[:at], -1, *values.shape[at + len(grid) :])
        return values[..., 0] + 1j * values[..., 1] if self.is_complex else values  # type: ignore[no-any-return]

    @property
    def stated(self) -> tuple[str, ...]:
        """The `axes` that a user would name."""
        return self.axes[: len(self.axes) - self.is_complex]

    def __str__(self) -> str:
        return ",".join(self.stated)

    @property
    def _in_memory(self) -> tuple[str, ...]:
        """Down the columns is along the rows with the axes in reverse."""
        space = iter(self.space[::-1] if self.flattened == "F" else self.space)
        return tuple(next(space) if axis in SPACE else axis for axis in self.axes)


@dataclass(frozen=True)
class Form(Layout):
    """One field, as its source has it."""

    name: str = ""
    dimensions: tuple[str, ...] = ()  # its axes' names, or their roles if they have none
    channels: tuple[str, ...] = ()
    attributes: dict[str, str] = field(default_factory=dict)

    def without(self, *roles: str) -> Self:
        kept = (n for n, axis in zip(self.dimensions, self.axes, strict=True) if axis not in roles)
        return replace(super().without(*roles), dimensions=tuple(kept))

    def after(self, *roles: str) -> Self:
        return replace(super().after(*roles), dimensions=(*roles, *self.dimensions))

    @property
    def unfolded(self) -> Self:
        return replace(self, flattened=None, is_complex=False)


def layout_of(forms: Sequence[Form]) -> Layout:
    """Of one array that has all these fields."""
    form = max(forms, key=lambda each: len(set(each.axes) - {"channel"}))
    layout = Layout(form.axes, form.shape, form.flattened, form.is_complex)
    if len(forms) > 1:
        rest, channels = layout.without("channel"), sum(len(each.channels) for each in forms)
        layout = Layout((*rest.axes, "channel"), (*rest.shape, channels), form.flattened)
    return layout if "time" in layout.axes else layout.after("time")


def input_axes(
    shape: Sequence[int], fields: Layout, kept: Sequence[str], *, frames: int | None = None
) -> tuple[str, ...] | None:
    """Of an unlabelled input along the `kept` roles of `fields`. A spare axis of length 1 counts
    as a channel. With `frames`, it has at least that many, and not those of the fields."""
    options, long = _input_options(fields, kept, frames), [n for n in shape if n > 1]

    def fits(option: Sequence[tuple[str, int]], lengths: Sequence[int]) -> bool:
        return len(option) == len(lengths) and all(
            own >= n if frames and axis == "time" else own == n or (axis, own) == ("sample", 1)
            for (axis, n), own in zip(option, lengths, strict=True)
        )

    if exact := [option for option in options if fits(option, shape)]:
        return tuple(axis for axis, _ in exact[0])
    for option in ([(axis, n) for axis, n in each if n > 1] for each in options):
        if fits(option, long):
            axes = (axis for axis, _ in option)
            return tuple(next(axes) if length > 1 else "channel" for length in shape)
    return None


def input_shapes(fields: Layout, kept: Sequence[str], *, frames: int | None = None) -> str:
    """Those that `input_axes` takes, for messages."""
    options = _input_options(fields, kept, frames)
    shapes = {
        tuple(n for _, n in own): ", ".join(axis for axis, _ in own) for own in reversed(options)
    }
    return " or ".join(
        f"{shape} for ({axes})" if axes else "one number"
        for shape, axes in reversed(shapes.items())
    )


def _input_options(
    fields: Layout, kept: Sequence[str], frames: int | None
) -> list[list[tuple[str, int]]]:
    """In the fields' order or with time before space, and for each sample or for all. One that
    changes in time may be the same everywhere."""
    fields = fields if "time" in fields.axes else fields.after("time")
    pairs = zip(fields.axes, fields.shape, strict=True)
    own = [(axis, frames if frames and axis == "time" else n) for axis, n in pairs if axis in kept]
    usual = sorted(own, key=lambda pair: (pair[0] != "sample", pair[0] != "time"))
    options = [own, usual]
    options += [[pair for pair in option if pair[0] != "sample"] for option in options]
    if "time" in kept:
        options += [[pair for pair in option if pair[0] not in SPACE] for option in options]
    return options


def permuted(values: Values, order: Sequence[int]) -> Values:
    permute = values.permute if hasattr(values, "permute") else values.transpose
    return permute(tuple(order))  # type: ignore[no-any-return]


def _standard_order(axes: Sequence[str]) -> list[int]:
    return sorted(range(len(axes)), key=lambda position: STANDARD.index(axes[position]))
