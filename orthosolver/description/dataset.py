"""All that a model knows about the data that it was trained on, but for the maps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from orthosolver.config.schema import SPACE, Cycle
from orthosolver.description.layout import Form, Layout, layout_of
from orthosolver.description.meaning import UNKNOWN, Meaning
from orthosolver.description.statistics import Statistics
from orthosolver.support.errors import SettingError, suggest

CYCLES: tuple[str, ...] = get_args(Cycle)  # in the order of a date's phases
DEVIATIONS = 5  # around the mean, as the range of a model that did not store one


@dataclass(frozen=True)
class Input:
    """A number or a field that is given beside the frames, as it was in the training split."""

    name: str
    is_parameter: bool  # one number, and not a field
    low: float
    high: float
    logarithmic: bool
    # Of the logarithm, if that is what a network reads. A deviation of 0 marks a constant.
    mean: float
    std: float
    changes: bool = False  # so it is given for each frame to predict, and not once
    is_cycle: bool = False  # a share of the year or the day, read as a sine and a cosine


def cycle_input(name: str) -> Input:
    return Input(name, True, 0, 1, False, 0, 1, changes=True, is_cycle=True)


@dataclass(frozen=True)
class Description:
    origin: str
    channels: tuple[str, ...]
    grid: tuple[int, ...]
    strides: tuple[int, ...]
    periodic: tuple[bool, ...]
    frames_in: int
    frames_out: int
    trajectories: dict[str, int]  # the windows of `frames_in` and `frames_out` in each split
    statistics: Statistics
    # Version 1 has neither, and always meant these.
    first_frame: int = 0
    time_stride: int = 1
    # From version 3. Parameters come first, then static fields, forcings and cycles.
    inputs: tuple[Input, ...] = ()
    gap: int | None = None  # between the splits, in the source's frames, if they are in time
    # From version 4.
    whole_frames: int | None = None  # in all training runs together, if those are used whole
    mask: Literal["fixed", "varying"] | None = None  # the same in every run, or not
    doubles: bool = False  # physical values need float64
    meaning: Meaning = UNKNOWN

    def __post_init__(self) -> None:
        counts = [*self.grid, *self.strides, *self.trajectories.values(), len(self.channels)]
        if min(self.frames_in, self.frames_out, self.time_stride, len(self.grid), *counts) < 1:
            raise SettingError("", "a count is below 1")
        meaning, scales = self.meaning, vars(self.statistics).values()
        known = filter(None, (meaning.units, meaning.aliases, meaning.low, meaning.high))
        if any(len(each) != len(self.channels) for each in (*scales, *known)):
            raise SettingError("channels", "each needs its own statistics, units and range")
        if any(
            len(each) != len(self.grid)
            for each in (self.strides, self.periodic, meaning.axes or self.grid)
        ):
            raise SettingError("grid", "each axis needs its own stride, boundary and coordinates")
        if min(*self.statistics.std, *self.statistics.step) <= 0:
            raise SettingError("statistics", "a scale is not above 0")

    def shape(self, split: str) -> tuple[int, ...]:
        frames = self.frames_in + self.frames_out
        return (self.trajectories[split], frames, *self.grid, len(self.channels))

    def channel_indices(self, names: Sequence[str], key: str) -> list[int]:
        """Where the channels are that the setting `key` names."""
        numbers = {
            name: i for each in (self.meaning.aliases, self.channels) for i, name in enumerate(each)
        }
        for name in names:
            if name not in numbers:
                raise SettingError(
                    key, f"no channel is named {name}; {suggest(name, self.channels)}"
                )
        return [numbers[name] for name in names]

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """Of each channel in the training split."""
        if self.meaning.low:
            return list(zip(self.meaning.low, self.meaning.high, strict=True))
        scales = zip(self.statistics.mean, self.statistics.std, strict=True)
        return [(mean - DEVIATIONS * std, mean + DEVIATIONS * std) for mean, std in scales]

    @property
    def roles(self) -> tuple[str, ...]:
        """Of the grid's axes."""
        return tuple(axis.role for axis in self.meaning.axes) or SPACE[: len(self.grid)]

    @property
    def layout(self) -> Layout:
        """Of the training data. The earliest formats took only the standard one."""
        if self.meaning.forms:
            return layout_of(self.meaning.forms)
        return Layout(("sample", "time", *self.roles, "channel"), self.shape("train"))

    @property
    def batch_layout(self) -> Layout:
        """(sample, time, *space, channel), with space in the order of the training data."""
        space, sizes = self.layout.space, dict(zip(self.roles, self.grid, strict=True))
        shape = (1, 1, *(sizes[axis] for axis in space), len(self.channels))
        return Layout(("sample", "time", *space, "channel"), shape)

    def without_inputs(self, names: Collection[str]) -> "Description":
        return replace(self, inputs=tuple(each for each in self.inputs if each.name not in names))

    def with_only(self, form: Form | None) -> "Description":
        """As if it had one of its variables alone, or else its first channel."""
        count = len(form.channels) if form else 1
        first = (
            self.channels.index(form.channels[0])
            if form and form.channels[0] in self.channels
            else 0
        )
        own = slice(first, first + count)
        statistics = Statistics(*(each[own] for each in vars(self.statistics).values()))
        meaning = Meaning(self.meaning.axes, self.meaning.clock, forms=(form,) if form else ())
        return replace(self, channels=self.channels[own], statistics=statistics, meaning=meaning)

    @property
    def constant_inputs(self) -> tuple[Input, ...]:
        return tuple(each for each in self.inputs if not each.changes)

    @property
    def forcings(self) -> tuple[Input, ...]:
        return tuple(each for each in self.inputs if each.changes and not each.is_cycle)

    @property
    def cycles(self) -> tuple[Input, ...]:
        return tuple(each for each in self.inputs if each.is_cycle)

    @property
    def is_dated(self) -> bool:
        return self.meaning.clock is not None and self.meaning.clock.calendar is not None
