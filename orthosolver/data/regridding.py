"""A file as seen on other points: thinned, turned round, rotated or resampled along each axis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from orthosolver.data.io import Trajectories
from orthosolver.data.io.trajectories import Selection
from orthosolver.data.metadata.axes import Coordinate, as_slice
from orthosolver.utils.errors import OrthoSolverError

NODES = 4  # of a cubic


@dataclass(frozen=True, eq=False)
class AxisMap:
    """What is done along one axis, in this order."""

    read: range  # of the file's points
    flips: bool = False
    roll: int = 0
    positions: Float[np.ndarray, " points"] | None = None  # to resample at, counted in points
    is_periodic: bool = False
    drops_end: bool = False  # the file's last point is its first again
    order: Int[np.ndarray, " points"] | None = None  # of points that have only names

    @property
    def points(self) -> int:
        return len(self.read if self.positions is None else self.positions)

    def turned(self, points: int) -> "AxisMap":
        """From the other end of the file's `points`."""
        read = range(points - 1 - self.read[-1], points - self.read.start, self.read.step)
        return replace(self, read=read, flips=not self.flips)

    def forward(self, values: np.ndarray, axis: int) -> np.ndarray:
        values = values if self.order is None else values.take(self.order, axis)
        values = np.flip(values, axis) if self.flips else values
        values = np.roll(values, self.roll, axis) if self.roll else values
        return (
            values
            if self.positions is None
            else _cubic(values, axis, self.positions, self.is_periodic)
        )

    def backward(self, values: np.ndarray, axis: int) -> np.ndarray:
        """To the file's order, with its end point. Resampled values stay on their own points."""
        values = np.roll(values, -self.roll, axis) if self.roll else values
        if self.drops_end:
            values = np.concatenate([values, values.take([0], axis)], axis)
        values = np.flip(values, axis) if self.flips else values
        return values if self.order is None else values.take(np.argsort(self.order), axis)

    @property
    def seen_points(self) -> Int[np.ndarray, " points"] | None:
        """Where the file has each point that `forward` gives. None if they are resampled."""
        return None if self.positions is not None else self.forward(np.array(self.read), 0)

    def written_points(self, points: int) -> Int[np.ndarray, " points"] | None:
        """The same for `backward`."""
        return (
            None
            if self.positions is not None
            else self.written(Coordinate("", np.arange(points))).values
        )

    def seen(self, coordinate: Coordinate) -> Coordinate:
        """The coordinates of what `forward` gives."""
        if (values := coordinate[self.read].values) is None:
            return coordinate
        if self.positions is None:
            return replace(coordinate, values=self.forward(values, 0))
        ends = values[[-1, 0] if self.flips else [0, -1]].astype(np.float64)
        return replace(
            coordinate, values=ends[0] + np.diff(ends) * self.positions / (len(values) - 1)
        )

    def written(self, coordinate: Coordinate) -> Coordinate:
        """The coordinates of what `backward` gives."""
        if (values := self.seen(coordinate).values) is None or coordinate.values is None:
            return coordinate
        values = self.backward(values, 0)
        if self.drops_end:
            own, (start, end) = coordinate.values, (-1, 0) if self.flips else (0, -1)
            is_exact = values[start] == own[start]
            values[end] = own[end] if is_exact else values[start] + (own[end] - own[start])
        return replace(coordinate, values=values)


def regridded(file: Trajectories, axis_maps: Sequence[AxisMap]) -> Trajectories:
    """Its reads select only frames, and give the whole of the new grid."""
    points = tuple(as_slice(each.read) for each in axis_maps)
    resamples = any(each.positions is not None for each in axis_maps)

    def moved(values: np.ndarray, first_axis: int) -> np.ndarray:
        for axis, along in enumerate(axis_maps, start=first_axis):
            values = along.forward(values, axis)
        return values

    def reader(
        read: Callable[[int, Selection], np.ndarray], first_axis: int
    ) -> Callable[[int, Selection], np.ndarray]:
        def on_grid(index: int, selection: Selection) -> np.ndarray:
            values = read(index, (selection[0], *points))
            if resamples and np.isnan(values).any():
                raise OrthoSolverError(
                    f"{file.name_of(index)} has NaN, so its grid {file.grid} cannot be resampled "
                    f"to the model's {tuple(each.points for each in axis_maps)}"
                )
            return moved(values, first_axis)

        return on_grid

    return replace(
        file,
        grid=tuple(each.points for each in axis_maps),
        coordinates=tuple(
            each.seen(own) for each, own in zip(axis_maps, file.coordinates, strict=True)
        ),
        labels=labels_at(
            file.labels,
            {
                own.name: each.seen_points
                for own, each in zip(file.coordinates, axis_maps, strict=True)
            },
        ),
        weights=None if file.weights is None else moved(file.weights[points], 0),
        read=reader(file.read, 1),
        read_inputs=reader(file.read_inputs, 0),
        read_forcing=reader(file.read_forcing, 1),
    )


def labels_at(labels: xr.Dataset, places: Mapping[str, np.ndarray | None]) -> xr.Dataset:
    """At these points of each dimension. Bounds and measures hold only if no point is left out."""
    for name, points in places.items():
        if name not in labels.dims or np.array_equal(np.asarray(points), range(labels.sizes[name])):
            continue
        if points is None:
            labels = labels.drop_dims(name)
            continue
        if len(points) < labels.sizes[name] - 1:
            labels = labels.drop_vars(
                [n for n, each in labels.data_vars.items() if name in each.dims]
            )
        labels = labels.isel({name: points})
    return labels


def _cubic(values: np.ndarray, axis: int, positions: np.ndarray, is_periodic: bool) -> np.ndarray:
    """Lagrange's polynomial through the nearest points, so a shock disturbs only its neighbours."""
    points = values.shape[axis]
    count = min(NODES, points)
    first = np.floor(positions).astype(int) - (count - 1) // 2
    first = first if is_periodic else first.clip(0, points - count)
    shape = [-1 if each == axis else 1 for each in range(values.ndim)]
    total = np.zeros(())
    for node in range(count):
        shares = [
            (positions - first - other) / (node - other) for other in range(count) if other != node
        ]
        total = total + np.prod(shares, 0).reshape(shape) * values.take(
            first + node, axis, mode="wrap"
        )
    return total
