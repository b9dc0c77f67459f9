"""A dimension of a file with its values, and a space axis as prepared data and models store it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from orthosolver.data.metadata.positions import Positions
from orthosolver.data.metadata.units import quantity

INDEX_NAME = "index along {} in the input file"  # the long name of our own stand-in for values
START = "forecast_reference_time"
COARSEST_DIGIT = 0.12  # of a step

# Of the spacing. It passes Gaussian latitudes.
EVEN_WITHIN = 0.05


@dataclass(frozen=True, eq=False)
class Coordinate:
    name: str
    values: Shaped[np.ndarray, " points"] | None = None  # in the file's own type
    attributes: Mapping[str, Any] = field(default_factory=dict)
    has_origin: bool = True  # not where a user stated only the spacing
    # For time: every label of the source that runs along it, such as its bounds and a lead time.
    labels: tuple["Coordinate", ...] = ()
    across: str = ""  # the second dimension of bounds

    def __getitem__(self, where: slice | range) -> "Coordinate":
        values = None if self.values is None else self.values[as_slice(where)]
        return replace(self, values=values, labels=tuple(each[where] for each in self.labels))

    def label(self, name: object) -> "Coordinate | None":
        return next((each for each in self.labels if each.name == name), None)

    @property
    def units(self) -> str:
        return str(self.attributes.get("units", "")).strip()

    @property
    def is_start(self) -> bool:
        """Whether it is the time at which a forecast was made, and not that for which it holds."""
        return self.attributes.get("standard_name") == START

    @cached_property
    def measured(self) -> Shaped[np.ndarray, " points"] | None:
        """The values as float64, unless they only count the points."""
        values = self.values
        if values is None:
            return None
        counts = values.dtype.kind in "iu" and not self.units and (np.diff(values) == 1).all()
        return None if counts else values.astype(np.float64)

    @cached_property
    def rounding(self) -> float:
        """How far the file's type, or printing with few decimals, may have moved a value."""
        if self.values is None or self.values.dtype.kind != "f":
            return 0.0
        values = self.values
        # Doubles are often copies of floats.
        is_single = values.itemsize <= 4 or (
            (values % 1).any() and (values.astype(np.float32) == values).all()
        )
        by_type = float(
            np.finfo(np.float32 if is_single else np.float64).eps * np.abs(values).max()
        )
        steps = np.abs(np.diff(values.astype(np.float64)))
        if len(steps) < 2 or (spread := np.ptp(steps)) <= 2 * by_type:
            return by_type
        digit = 10 ** np.round(np.log10(spread))  # the last, if it is why the steps differ
        is_printed = (
            np.abs(values / digit - np.round(values / digit)).max() < 0.01 + by_type / digit
        )
        is_small = spread < 1.1 * digit and digit < COARSEST_DIGIT * steps.mean()
        return by_type + (float(digit) / 2 if is_printed and is_small else 0)

    def agrees_with(self, other: "Coordinate") -> bool:
        own, others = self.measured, other.measured
        if own is None or others is None:
            return True
        if own.shape != others.shape:
            return False
        slack = 0.01 * np.ptp(own) / len(own) + self.rounding + other.rounding
        return bool(np.abs(own - others).max() <= slack)

    def __str__(self) -> str:
        if self.values is None:
            return self.name
        return (
            f"{self.name} from {self.values[0]:.6g} to {self.values[-1]:.6g} {self.units}".strip()
        )


def as_slice(where: slice | range) -> slice:
    if isinstance(where, slice):
        return where
    return slice(where.start, where.stop if where.stop >= 0 else None, where.step)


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
