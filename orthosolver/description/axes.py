"""A space axis as prepared data and models store it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from orthosolver.description.coordinate import Coordinate
from orthosolver.description.positions import Positions
from orthosolver.description.units import quantity

# Of the spacing. It passes Gaussian latitudes.
EVEN_WITHIN = 0.05


@dataclass(frozen=True)
class Axis:
    role: str  # x, y or z
    name: str  # in the file
    units: str = ""
    first: float | None = None
    spacing: float | None = None  # negative if it descends, and the mean if it is stretched
    coordinates: tuple[float, ...] = ()  # only if it is stretched
    repeats_end: bool = False  # the file has its first point again at the end, and the grid has not

    @classmethod
    def of(cls, role: str, coordinate: Coordinate, *, repeats_end: bool = False) -> "Axis":
        name, units, values = coordinate.name, coordinate.units, coordinate.measured
        if values is None or len(values) < 2:
            return cls(role, name, units, repeats_end=repeats_end)
        if _is_longitude(name, units):
            values = np.unwrap(values, period=360)
        spacing = float(values[-1] - values[0]) / (len(values) - 1)
        off = np.abs(values - values[0] - spacing * np.arange(len(values))).max()
        is_even = off <= EVEN_WITHIN * abs(spacing) + 2 * coordinate.rounding
        first = float(values[0]) if coordinate.has_origin else None
        listed = () if is_even else tuple(values.tolist())
        return cls(role, name, units, first, spacing or None, listed, repeats_end)

    @property
    def is_longitude(self) -> bool:
        return _is_longitude(self.name, self.units)

    @property
    def is_latitude(self) -> bool:
        return _is_angle(self.name, self.units, ("lat", "latitude"), "n(orth)?")

    def circles_the_globe(self, points: int) -> bool:
        spacing = abs(self.spacing or 0)
        return self.is_longitude and abs(points * spacing - 360) < 0.1 * spacing

    def values(self, points: int) -> Float[np.ndarray, " points"] | None:
        if self.coordinates:
            return np.array(self.coordinates)
        if self.spacing is None:
            return None
        return (self.first or 0.0) + self.spacing * np.arange(points)

    @property
    def steps(self) -> str:
        """For messages."""
        if self.coordinates:
            steps = np.abs(np.diff(self.coordinates))
            return f"{steps.min():.6g} to {quantity(steps.max(), self.units)}"
        return quantity(abs(self.spacing or 0), self.units)


def cell_sizes(
    axes: Sequence[Axis], grid: Sequence[int], positions: Positions | None
) -> Float[np.ndarray, "*space"] | None:
    """Relative, from any `positions`, latitudes and stretched axes. None if all cells are alike."""
    sizes = positions.areas if positions else np.ones(())
    for axis, points in [*zip(axes, grid, strict=True)][sizes.ndim :]:
        along, values = np.ones(points), axis.values(points)
        if values is not None and axis.coordinates:
            along = np.abs(np.gradient(values))
        if values is not None and axis.is_latitude and axis.first is not None:
            half = np.abs(np.gradient(values)) / 2
            edges = np.radians(np.clip([values - half, values + half], -90, 90))
            along = np.sin(edges[1]) - np.sin(edges[0]) if np.abs(values).max() < 90.01 else along
        sizes = np.multiply.outer(sizes, along)
    return sizes / sizes.mean() if np.ptp(sizes) else None


def _is_longitude(name: str, units: str) -> bool:
    return _is_angle(name, units, ("lon", "longitude"), "e(ast)?")


def _is_angle(name: str, units: str, names: Sequence[str], direction: str) -> bool:
    by_name = name.lower() in names and (not units or units.lower().startswith("deg"))
    return by_name or bool(re.fullmatch(f"degrees?_?{direction}", units, re.IGNORECASE))
