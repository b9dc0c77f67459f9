"""All that a model knows about the data that it was trained on."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import dropwhile
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from jaxtyping import Bool, Float, Int64

from orthosolver.config.parsing import Number, Storable
from orthosolver.config.schema import SPACE, Cycle
from orthosolver.data.metadata.axes import Axis
from orthosolver.data.metadata.climatology import Season
from orthosolver.data.metadata.clock import Clock
from orthosolver.data.metadata.layout import Form, Layout, layout_of
from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.metadata.restorer import Restorer
from orthosolver.data.metadata.statistics import Statistics
from orthosolver.utils.errors import SettingError, suggest

# For each vector, its channel along each space axis, or "" where the data lacks that component.
# A matrix has one for each pair of axes, row by row.
Vectors: TypeAlias = tuple[tuple[str, ...], ...]

_COMPASS = {"eastward": "x", "northward": "y", "upward": "z"}

CYCLES: tuple[str, ...] = get_args(Cycle)  # in the order of a date's phases
DEVIATIONS = 5  # around the mean, as the range of a model that did not store one

LABEL, MESH, RESTORER = "label_", "mesh_", "restorer_"


def named_vectors(
    channels: Sequence[str], standard_names: Sequence[str], axes: Sequence[str]
) -> Vectors | None:
    """From names such as Vx, velocity_x and stress_x_y, and from CF's standard names, such
    as eastward_wind. None if there is none: u and v may as well be two concentrations.
    """
    found: dict[str, dict[str, str]] = {}
    matrices: dict[str, dict[str, str]] = {}
    for channel, standard in zip(channels, standard_names, strict=True):
        if match := re.fullmatch(r"(.+)_([xyz])_([xyz])", channel):
            matrices.setdefault(match[1], {})[match[2] + match[3]] = channel
            continue
        words = standard.split("_")
        directions = [word for word in words if word in (*_COMPASS, *_COMPASS.values())]
        if len(directions) == 1:
            axis = _COMPASS.get(directions[0], directions[0])
            family = "_".join(word for word in words if word != directions[0])
        elif match := re.fullmatch(r"(.|.+[_-]|vel)([xyz])", channel, re.IGNORECASE):
            family, axis = match[1], match[2].lower()
        else:
            continue
        # The same component may come again, at the next level.
        repeat = sum(name.startswith(f"{family} ") and axis in own for name, own in found.items())
        found.setdefault(f"{family} {repeat}", {})[axis] = channel
    vectors = [tuple(own.get(axis, "") for axis in axes) for own in found.values()]
    # Along one axis, a matrix is a scalar.
    for own in matrices.values() if len(axes) > 1 else ():
        vectors.append(tuple(own.get(row + column, "") for row in axes for column in axes))
    return tuple(vector for vector in vectors if any(vector)) or None


def among(vectors: Vectors, channels: Sequence[str]) -> Vectors:
    """With the components that are not among `channels` left blank."""
    kept = (tuple(name if name in channels else "" for name in vector) for vector in vectors)
    return tuple(vector for vector in kept if any(vector))


@dataclass(frozen=True)
class Label:
    """A coordinate of the grid or the channels, or a grid mapping. Its numbers are in `Maps`."""

    name: str
    dimensions: tuple[str, ...]
    attributes: dict[str, Storable]
    texts: tuple[str, ...] = ()  # its values, if they are no numbers


@dataclass(frozen=True)
class Input:
    """A number or a field that is given beside the frames, as it was in the training split."""

    name: str
    is_parameter: bool  # one number, and not a field
    low: Number
    high: Number
    logarithmic: bool
    # Of the logarithm, if that is what a network reads. A deviation of 0 marks a constant.
    mean: Number
    std: Number
    changes: bool = False  # so it is given for each frame to predict, and not once
    is_cycle: bool = False  # a share of the year or the day, read as a sine and a cosine


def cycle_input(name: str) -> Input:
    return Input(name, True, 0, 1, False, 0, 1, changes=True, is_cycle=True)


@dataclass(frozen=True)
class Metadata:
    origin: str
    channels: tuple[str, ...]
    grid: tuple[int, ...]
    strides: tuple[int, ...]
    periodic: tuple[bool, ...]
    frames_in: int
    frames_out: int
    trajectories: dict[str, int]  # the windows of `frames_in` and `frames_out` in each split
    statistics: Statistics
    first_frame: int = 0
    time_stride: int = 1
    # Parameters come first, then static fields, forcings and cycles.
    inputs: tuple[Input, ...] = ()
    gap: int | None = None  # between the splits, in the source's frames, if they are in time
    whole_frames: int | None = None  # in all training runs together, if those are used whole
    mask: Literal["fixed", "varying"] | None = None  # the same in every run, or not
    doubles: bool = False  # physical values need float64
    # The defaults of all the rest stand for unknown, which is all that the earliest formats can
    # say.
    axes: tuple[Axis, ...] = ()  # of the grid in use, after any stride
    clock: Clock | None = None  # between the frames in use, after any stride
    vectors: Vectors | None = None
    seasons: tuple[Season, ...] = ()  # that the climatology follows
    # For each channel:
    units: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    low: tuple[float, ...] = ()  # in the training split
    high: tuple[float, ...] = ()
    # How the source was read, since files to predict from are likely to be alike:
    variables: tuple[str, ...] = ()
    fill_value: float | None = None
    mask_name: str | None = None
    input_units: tuple[tuple[str, ...], ...] = ()  # the name and units of each input that has any
    forms: tuple[Form, ...] = ()
    labels: tuple[Label, ...] = ()
    mesh_axes: tuple[str, ...] = ()  # that the points of a mesh span; its `grid` is their count
    weighted: bool = False  # by the cells' sizes, in the losses and the modes

    def __post_init__(self) -> None:
        counts = [*self.grid, *self.strides, *self.trajectories.values(), len(self.channels)]
        if min(self.frames_in, self.frames_out, self.time_stride, len(self.grid), *counts) < 1:
            raise SettingError("", "a count is below 1")
        scales = vars(self.statistics).values()
        known = filter(None, (self.units, self.aliases, self.low, self.high))
        if any(len(each) != len(self.channels) for each in (*scales, *known)):
            raise SettingError("channels", "each needs its own statistics, units and range")
        if any(
            len(each) != len(self.grid)
            for each in (self.strides, self.periodic, self.axes or self.grid)
        ):
            raise SettingError("grid", "each axis needs its own stride, boundary and coordinates")
        if min(*self.statistics.std, *self.statistics.step) <= 0:
            raise SettingError("statistics", "a scale is not above 0")

    def shape(self, split: str) -> tuple[int, ...]:
        frames = self.frames_in + self.frames_out
        return (self.trajectories[split], frames, *self.grid, len(self.channels))

    def channel_indices(self, names: Sequence[str], key: str) -> list[int]:
        """Where the channels are that the setting `key` names."""
        numbers = {name: i for each in (self.aliases, self.channels) for i, name in enumerate(each)}
        for name in names:
            if name not in numbers:
                raise SettingError(
                    key, f"no channel is named {name}; {suggest(name, self.channels)}"
                )
        return [numbers[name] for name in names]

    @property
    def ranges(self) -> list[tuple[float, float]]:
        """Of each channel in the training split."""
        if self.low:
            return list(zip(self.low, self.high, strict=True))
        scales = zip(self.statistics.mean, self.statistics.std, strict=True)
        return [(mean - DEVIATIONS * std, mean + DEVIATIONS * std) for mean, std in scales]

    @property
    def roles(self) -> tuple[str, ...]:
        """Of the grid's axes."""
        return tuple(axis.role for axis in self.axes) or SPACE[: len(self.grid)]

    @property
    def layout(self) -> Layout:
        """Of the training data. The earliest formats took only the standard one."""
        if self.forms:
            return layout_of(self.forms)
        return Layout(("sample", "time", *self.roles, "channel"), self.shape("train"))

    @property
    def batch_layout(self) -> Layout:
        """(sample, time, *space, channel), with space in the order of the training data."""
        space, sizes = self.layout.space, dict(zip(self.roles, self.grid, strict=True))
        shape = (1, 1, *(sizes[axis] for axis in space), len(self.channels))
        return Layout(("sample", "time", *space, "channel"), shape)

    def without_inputs(self, names: Collection[str]) -> "Metadata":
        return replace(self, inputs=tuple(each for each in self.inputs if each.name not in names))

    def with_only(self, form: Form | None) -> "Metadata":
        """As if it had one of its variables alone, or else its first channel."""
        count = len(form.channels) if form else 1
        first = (
            self.channels.index(form.channels[0])
            if form and form.channels[0] in self.channels
            else 0
        )
        own = slice(first, first + count)
        statistics = Statistics(*(each[own] for each in vars(self.statistics).values()))
        return self.bare(
            channels=self.channels[own],
            statistics=statistics,
            axes=self.axes,
            clock=self.clock,
            forms=(form,) if form else (),
        )

    def bare(self, **known: Any) -> "Metadata":
        """With all that may be unknown left so, but for what is `known`."""
        unknown = dropwhile(lambda each: each.name != "axes", fields(self))
        defaults: dict[str, Any] = {each.name: each.default for each in unknown}
        return replace(self, **defaults | known)

    def units_of_input(self, name: str) -> str:
        return next((pair[-1] for pair in self.input_units if pair[:1] == (name,)), "")

    @property
    def inputs_change(self) -> bool:
        return any(each.changes for each in self.inputs)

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
        return self.clock is not None and self.clock.calendar is not None


@dataclass(frozen=True, eq=False)
class Maps:
    mask: Bool[np.ndarray, "*space channel"] | None = None  # true where every run lacks values
    weights: Float[np.ndarray, "*space"] | None = None  # of the cells, with a mean of 1
    climatology: Float[np.ndarray, "term *space channel"] | None = None  # normalized
    trained: Int64[np.ndarray, " step"] | None = None  # fingerprints, as in data/fingerprints.py
    labels: tuple[np.ndarray, ...] = ()  # the values of each `Label` that has numbers
    mesh: Mesh | None = None
    # In the compact form: POD's coefficients over some training runs.
    series: Float[np.ndarray, "run time coefficient"] | None = None
    restorer: Restorer | None = None  # if the training data had gaps or noise

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Maps":
        """The inverse of `present`."""
        others = {
            n: each for n, each in arrays.items() if not n.startswith((LABEL, MESH, RESTORER))
        }
        labels, mesh, restorer = (
            {n.removeprefix(start): each for n, each in arrays.items() if n.startswith(start)}
            for start in (LABEL, MESH, RESTORER)
        )
        return cls(
            **others,
            labels=tuple(labels[str(n)] for n in range(len(labels))),
            mesh=Mesh.among(mesh) if mesh else None,
            restorer=Restorer(**restorer) if restorer else None,
        )

    def present(self) -> dict[str, np.ndarray]:
        named = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        if self.mesh is not None:
            named |= {MESH + name: each for name, each in self.mesh.arrays().items()}
        if self.restorer is not None:
            named |= {RESTORER + name: each for name, each in self.restorer.arrays().items()}
        return named | {f"{LABEL}{number}": each for number, each in enumerate(self.labels)}

    def fit(self, grid: tuple[int, ...], channels: int, terms: int) -> bool:
        shapes = {
            "mask": (*grid, channels),
            "weights": grid,
            "climatology": (terms, *grid, channels),
            "trained": (np.size(() if self.trained is None else self.trained),),
        }
        if self.restorer and not self.restorer.fits(math.prod(grid) * channels, channels):
            return False
        return (self.mesh is None or (len(self.mesh),) == grid) and all(
            each.shape == shapes.get(name, each.shape) for name, each in self.present().items()
        )
