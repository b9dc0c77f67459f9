"""The scales of a dataset's channels, and a warning for values far outside their ranges."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from jaxtyping import Float

from orthosolver.utils.errors import warn

if TYPE_CHECKING:
    from torch import Tensor

SMALLEST_STEP = 1e-6  # of the deviation
# Of the mean. A float32 then keeps under three digits of a change.
NEEDS_DOUBLES_BELOW = 1e-4

MARGIN = 0.5  # of the training range's width, on each side of it
ROUNDING = 2e-7  # of a float32, which may hold what was a float64 in training

Range = tuple[float, float]
Ends = TypeVar("Ends", float, "Tensor")


@dataclass(frozen=True)
class Statistics:
    """One value for each channel, in physical units, from the training split."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    step: tuple[float, ...]  # the RMS change from one frame to the next


def measure(
    trajectories: Iterable[Float[np.ndarray, "time *space channel"]], frames_in: int
) -> Statistics:
    """Per channel: mean, standard deviation, and RMS change into each predicted frame.

    Masked points, which are NaN, do not count.
    """
    moments = []
    for trajectory in trajectories:
        axes, points = tuple(range(trajectory.ndim - 1)), ~np.isnan(trajectory[0])
        mean, var = (np.mean, np.var) if points.all() else (np.nanmean, np.nanvar)
        change = np.diff(trajectory[frames_in - 1 :], axis=0)
        counts = [len(each) * points.sum(axes[:-1]) for each in (trajectory, change)]
        moments.append(
            [mean(trajectory, axes), var(trajectory, axes), mean(np.square(change), axes), *counts]
        )
    means, variances, changes, values, steps = np.stack(moments, axis=1)
    values, steps = values / values.max(axis=0), steps / steps.max(axis=0)
    centre = np.average(means, 0, values)
    spread = np.average(variances, 0, values) + np.average(np.square(means - centre), 0, values)
    # A constant channel's deviation is only rounding, which must not be magnified.
    std = np.where(np.sqrt(spread) > 1e-12 * np.abs(centre), np.sqrt(spread), 1.0)
    step = np.maximum(np.sqrt(np.average(changes, 0, steps)), SMALLEST_STEP * std)
    return Statistics(*(tuple(each.tolist()) for each in (centre, std, step)))


def needs_doubles(statistics: Statistics) -> bool:
    """Whether a channel changes too little beside its mean for float32 to follow it."""
    return any(
        SMALLEST_STEP * std < step < NEEDS_DOUBLES_BELOW * abs(mean)
        for mean, std, step in zip(statistics.mean, statistics.std, statistics.step, strict=True)
    )


def limits_around(low: Ends, high: Ends, *, logarithmic: bool = False) -> tuple[Ends, Ends]:
    if logarithmic:
        return low * (low / high) ** MARGIN, high * (high / low) ** MARGIN
    margin = MARGIN * (high - low) + ROUNDING * (abs(low) + abs(high))
    return low - margin, high + margin


class RangeWatch:
    """For one file or one call, which messages name as `place`. It warns once of each name."""

    def __init__(self, place: object) -> None:
        self._place = place
        self._warned: set[str] = set()

    def see(self, name: str, seen: Range, trained: Range, *, logarithmic: bool = False) -> None:
        (least, most), (low, high) = seen, trained
        limits = limits_around(low, high, logarithmic=logarithmic)
        if (least < limits[0] or most > limits[1]) and name not in self._warned:
            self._warned.add(name)
            warn(
                f"{self._place}: {name} reaches {least if least < limits[0] else most:.6g}, far "
                f"outside its usual range in training, {low:.6g} to {high:.6g}"
            )
