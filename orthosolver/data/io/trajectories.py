"""The trajectories of an open file or folder, and what it says that they mean."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal, TypeAlias

import numpy as np
import xarray as xr
from jaxtyping import Float

from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.dataset import Vectors
from orthosolver.data.metadata.layout import Form
from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.metadata.positions import Positions, positions_in

Trajectory: TypeAlias = Float[np.ndarray, "time *space channel"]
FileLayout: TypeAlias = Literal["tensor", "fields", "groups", "incompressible", "well", "plain"]
Selection: TypeAlias = tuple[slice, ...]  # time, then each space axis

MOST_TRAJECTORIES = 10**7
MOST_FRAMES = 10**8
MOST_POINTS_PER_AXIS = 2**24


@dataclass(frozen=True)
class Batch:
    """Trajectories of one length, as one file or one group has them."""

    count: int
    frames: int
    times: tuple[Coordinate, ...]  # one for all, or one for each
    split: str | None = None  # train, validation or test, if its group is named so


@dataclass(frozen=True)
class Trajectories:
    """`read(index, selection)` loads only the frames and points selected, with NaN where masked.

    `read_inputs` takes the same, and gives (*space, input): the parameters, then the static fields.
    """

    layout: FileLayout
    batches: tuple[Batch, ...]
    axes: tuple[str, ...]  # of space
    grid: tuple[int, ...]
    coordinates: tuple[Coordinate, ...]  # along each
    periodic: tuple[bool, ...] | None  # None where the file does not say
    channels: tuple[str, ...]
    aliases: tuple[str, ...]  # each channel's name by its number, which is also accepted
    units: tuple[str, ...]
    vectors: Vectors | None
    forms: tuple[Form, ...]
    labels: xr.Dataset  # all other coordinates that do not change in time, bounds and grid mapping
    weights: Float[np.ndarray, "*space"] | None  # of the cells, where the file has them
    parameters: tuple[str, ...]
    static: tuple[str, ...]
    forcing: tuple[str, ...]
    uniform: tuple[str, ...]  # those of `forcing` that are one number a frame
    read: Callable[[int, Selection], Trajectory]
    read_inputs: Callable[[int, Selection], Float[np.ndarray, "*space input"]]
    read_forcing: Callable[[int, Selection], Float[np.ndarray, "time *space forcing"]]
    name_of: Callable[[int], str]  # a trajectory, in messages
    remarks: tuple[str, ...] = ()  # on what was made of the file, for its owner to check
    forecast: str | None = None  # the place of any part that a model predicted
    input_units: tuple[tuple[str, str], ...] = ()  # the name and units of each input that has any
    mesh: Mesh | None = None  # whose points are then the one axis of space

    @property
    def positions(self) -> Positions | None:
        """Of the points, if the grid is curvilinear or rotated."""
        return positions_in(self.grid_labels, [each.name for each in self.coordinates])

    @property
    def grid_labels(self) -> xr.Dataset:
        """`labels`, with the coordinates along each space axis."""
        known = (each for each in self.coordinates if each.values is not None)
        along = {each.name: (each.name, each.values, dict(each.attributes)) for each in known}
        return self.labels.assign_coords(xr.Coordinates(along, indexes={}))

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(batch.count for batch in self.batches)

    @property
    def count(self) -> int:
        return self._starts[-1]

    @cached_property
    def frames(self) -> int:
        """Of the shortest trajectory."""
        return min(batch.frames for batch in self.batches)

    @property
    def most_frames(self) -> int:
        return max(batch.frames for batch in self.batches)

    def batch_of(self, index: int) -> Batch:
        return self.batches[self.locate(index)[0]]

    def frames_of(self, index: int) -> int:
        return self.batch_of(index).frames

    def times_of(self, index: int) -> Coordinate:
        number, own = self.locate(index)
        times = self.batches[number].times
        return times[own if len(times) > 1 else 0]

    def locate(self, index: int) -> tuple[int, int]:
        """The number of a trajectory's batch, and its own number in that."""
        number = bisect_right(self._starts, index) - 1
        return number, index - self._starts[number]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(self.counts)]


@dataclass(frozen=True)
class Segment:
    """Some frames of one trajectory."""

    source: Trajectories
    trajectory: int
    frames: range
