"""The scales of a dataset's channels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

SMALLEST_STEP = 1e-6  # of the deviation
# Of the mean. A float32 then keeps under three digits of a change.
NEEDS_DOUBLES_BELOW = 1e-4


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
