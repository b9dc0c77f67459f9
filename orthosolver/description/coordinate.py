"""One dimension of a file, with its values where the file has them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Shaped

INDEX_NAME = "index along {} in the input file"  # the long name of our own stand-in for values
START = "forecast_reference_time"
COARSEST_DIGIT = 0.12  # of a step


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
